"""How the real process behaves: pipes, exit codes, imports and interrupts."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support import CLEAN, COMMAND, OUTPUT_DIRECTORY, read_directory, run_shell


def test_piped_data_and_json_through_the_real_process():
    Path("tmp").mkdir()
    process = run_shell(
        f"cat {CLEAN} | {COMMAND} assess --json",
        env=os.environ | {"TMPDIR": str(Path("tmp").resolve())},
    )
    assert (process.returncode, process.stderr) == (0, "")
    assert process.stdout == (OUTPUT_DIRECTORY / "result.json").read_text()
    assert {"calibration.png", "decision_curve.png"} <= set(read_directory())
    assert not list(Path("tmp").iterdir())


@pytest.mark.slow
def test_an_unusable_home_gives_the_figures_and_leaves_no_cache():
    Path("tmp").mkdir()
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": os.devnull,
        "TMPDIR": str(Path("tmp").resolve()),
    }
    process = run_shell(f"{COMMAND} assess {CLEAN} --figure-format pdf", env=environment)
    assert process.returncode == 0, process.stderr
    assert {"calibration.png", "decision_curve.pdf"} <= set(read_directory())
    assert not list(Path("tmp").iterdir())


def test_a_closed_pipe_keeps_the_exit_code():
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [COMMAND, "assess", CLEAN, "--no-plots", "--gate=slope>1.4"]
    process = subprocess.run(command, stdout=write_end, stderr=subprocess.PIPE)
    os.close(write_end)
    assert (process.returncode, process.stderr) == (3, b"")


def test_a_fault_exits_with_4(run_cli, monkeypatch):
    monkeypatch.setattr("calcheck.cli.assess.assess_cohort", lambda *_: 1 / 0)
    process = run_cli("assess", CLEAN, "--no-plots")
    assert process.exit_code == 4
    assert "fault in calcheck" in process.stderr


@pytest.mark.parametrize(
    ("args", "forbidden"),
    [
        ("--help", {"numpy"}),
        (f"assess {CLEAN}", {"scipy", "pandas", "statsmodels"}),
    ],
)
def test_slow_libraries_stay_unloaded(args, forbidden):
    process = run_shell(f"{sys.executable} -X importtime -m calcheck {args}")
    assert process.returncode == 0
    loaded = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & forbidden


def has_a_working_copy(process, directory):
    with suppress(OSError):
        files = list(Path(f"/proc/{process.pid}/fd").iterdir())
        return any(f.readlink().parent == directory and f.stat().st_size > 1000 for f in files)
    return False


@pytest.mark.skipif(sys.platform != "linux", reason="watches the open files in /proc")
@pytest.mark.parametrize(
    ("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_an_interrupted_run_leaves_nothing_behind(number, code):
    Path("big.csv").write_text("y,p\n" + "0,0.25\n1,0.75\n" * 1_500_000)
    scratch = Path("tmp").resolve()
    scratch.mkdir()
    options = {"env": os.environ | {"TMPDIR": str(scratch)}, "stderr": subprocess.PIPE}
    with subprocess.Popen([COMMAND, "assess", "big.csv"], **options) as process:
        while process.poll() is None and not has_a_working_copy(process, scratch):
            time.sleep(0.01)
        process.send_signal(number)
        assert process.communicate()[1] == b""
    assert process.returncode == code
    assert not [path for path in scratch.rglob("*") if path.is_file()]
    assert not OUTPUT_DIRECTORY.exists()
