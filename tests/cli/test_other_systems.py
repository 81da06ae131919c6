"""Windows, macOS and restricted hosts, by simulating what differs from Linux."""

import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from calcheck.cli.exits import guard_standard_output
from calcheck.errors import CalcheckError
from calcheck.output.terminal.summary import SummaryWriter
from tests.support import CLEAN, OUTPUT_DIRECTORY, ROOT, read_directory, write_csv

JUPYTER = {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
NO_SEMAPHORES = """
import _multiprocessing, multiprocessing.synchronize
def refuse(*_): raise OSError(38, "Function not implemented")
_multiprocessing.SemLock = refuse
"""
KILLED_WORKER = """
import os, calcheck.cli.render_worker as render_worker
def die(): os._exit(1)
render_worker._preload_libraries = die
"""
NO_FORK = "import calcheck.cli.worker_process as worker; worker._START_METHOD = 'spawn'"
NO_PROCESSES = """
import os
def refuse_fork(): raise BlockingIOError(11, "Resource temporarily unavailable")
os.fork = refuse_fork
"""


def run_python(program, *args, **environment):
    command = [sys.executable, "-c", program, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def run_launcher(preparation, *args, **environment):
    program = f"{preparation}\nfrom calcheck.cli.launch import main\nmain()"
    return run_python(program, *args, **environment)


@pytest.mark.parametrize(
    "host",
    ["", NO_SEMAPHORES, KILLED_WORKER, NO_FORK, NO_PROCESSES],
    ids=["usual", "lambda", "killed", "macos", "process-limit"],
)
@pytest.mark.slow
def test_figures_are_drawn_on_any_host_and_under_jupyter(host):
    process = run_launcher(host, "assess", CLEAN, **JUPYTER)
    assert (process.returncode, process.stderr) == (0, "")
    assert {"calibration.png", "decision_curve.png", "report.html"} <= set(read_directory())


def test_the_caller_keeps_its_backend():
    program = """
from calcheck.output.figures.loading import load_matplotlib
load_matplotlib()
import os, matplotlib
print(matplotlib.get_backend(), os.environ["MPLBACKEND"])
"""
    assert run_python(program, MPLBACKEND="pdf").stdout == "pdf pdf\n"


def test_brackets_in_a_name_are_no_pattern_on_windows():
    # Typer expands patterns on Windows only if it reads sys.argv itself.
    print_arguments = """
import calcheck.cli.launch as launch
launch.build_app = lambda _: lambda arguments, **_: print(arguments)
"""
    process = run_launcher(print_arguments, "assess", "site[1].csv", "--no-plots")
    assert process.stdout == "['assess', 'site[1].csv', '--no-plots']\n", process.stderr


def test_a_closed_pipe_is_an_invalid_argument_only_on_windows(monkeypatch):
    def write_to_closed_pipe(platform):
        with monkeypatch.context() as patch, Path("stdout").open("w") as stream:
            patch.setattr(sys, "platform", platform)
            patch.setattr(sys, "stdout", stream)
            with guard_standard_output():
                raise OSError(errno.EINVAL, "Invalid argument")

    write_to_closed_pipe("win32")
    with pytest.raises(CalcheckError, match="standard output"):
        write_to_closed_pipe("linux")


def test_the_next_command_pastes_on_windows(monkeypatch):
    summary = SummaryWriter()
    monkeypatch.setattr(sys, "platform", "win32")
    words = [r"C:\study\a.csv", "--outcome=died in hospital", "--by=age:60,75", "a&b", "my dir\\"]
    summary.write_command("Next: calcheck", words)
    assert summary.get_text() == (
        r'Next: calcheck C:\study\a.csv "--outcome=died in hospital" "--by=age:60,75" "a&b" '
        '"my dir\\\\"\n'
    )


@pytest.mark.slow
def test_json_is_whole_on_a_windows_code_page():
    horizon = "≥ 30 días"
    args = ("assess", CLEAN, "--no-plots", "--json", "--horizon", horizon)
    process = run_launcher("", *args, PYTHONIOENCODING="cp1252")
    assert json.loads(process.stdout)["context"]["horizon"] == horizon


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize(("system", "directory"), [("Windows_NT", "Scripts"), ("", "bin")])
def test_the_makefile_finds_the_environment(system, directory):
    command = ["make", "--dry-run", "-C", ROOT, f"OS={system}", "demo"]
    assert f".venv/{directory}/calcheck assess" in subprocess.check_output(command, text=True)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGHUP")
@pytest.mark.parametrize(("before", "code"), [("SIG_DFL", 129), ("SIG_IGN", 0)])
def test_closing_the_terminal_removes_a_named_working_copy(before, code):
    Path("tmp").mkdir()
    as_macos = f"""
import pathlib, signal
from calcheck.readers import formats, scratch
signal.signal(signal.SIGHUP, signal.{before})
scratch._OPEN_FILES = pathlib.Path("absent")
read = formats._open_content
def read_and_hang_up(*args, **options):
    table = read(*args, **options)
    assert any(pathlib.Path("tmp").glob("*/*"))
    signal.raise_signal(signal.SIGHUP)
    return table
formats._open_content = read_and_hang_up
"""
    process = run_launcher(
        as_macos, "assess", CLEAN, "--no-plots", TMPDIR=str(Path("tmp").resolve())
    )
    assert (process.returncode, process.stderr) == (code, "")
    assert not list(Path("tmp").iterdir())


@pytest.mark.parametrize("held", ["report.md", "result.json"])
def test_a_result_held_open_leaves_the_earlier_files_whole(
    held, run_json, run_refused, monkeypatch
):
    run_json(CLEAN)
    (OUTPUT_DIRECTORY / "report.html").write_text("Written by calcheck")
    before, replace = read_directory(), Path.replace

    def as_on_windows(source, target):
        if held in {source.name, target.name}:
            raise PermissionError(errno.EACCES, "The file is being used by another process")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    message = run_refused(CLEAN, "--no-plots", "--level=0.8")
    assert held in message
    assert "Close any program" in message
    assert read_directory() == before


def test_names_that_differ_only_in_case_are_one_file(run_refused):
    assert "own files" in run_refused(CLEAN, "--no-plots", "--out=out", "--junit=out/Result.JSON")


def test_a_hint_pastes_on_windows(run_refused, monkeypatch):
    write_csv(y=["sent home", "kept in"] * 2, p=[0.2, 0.3, 0.6, 0.5])
    monkeypatch.setattr("calcheck.text.sys", SimpleNamespace(platform="win32"))
    assert '--event="kept in"' in run_refused("data.csv", "--no-plots")
