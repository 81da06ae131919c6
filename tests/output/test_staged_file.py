"""Atomic writes: symbolic links, permissions and SIGKILL."""

import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from calcheck.output.staged_file import stage_file
from tests.support import CLEAN, OUTPUT_DIRECTORY, ROOT, read_directory

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX links and modes")
RECALIBRATOR = ROOT / "tests/stored/v1/logistic.recalibrator.json"
KILL_AFTER_COPY = """
import shutil, signal
from calcheck.cli.launch import main
copy_file = shutil.copyfile
def copy_and_kill(*paths):
    copy_file(*paths)
    signal.raise_signal(signal.SIGKILL)
shutil.copyfile = copy_and_kill
main()
"""


@pytest.fixture(params=["unnamed", "named"])
def _staging_mode(request, monkeypatch):
    if request.param == "named":
        monkeypatch.setattr("calcheck.output.staged_file._DESCRIPTOR_DIRECTORY", Path("absent"))


@pytest.fixture(autouse=True)
def _input_file():
    Path("new.csv").write_text("id,prediction\npatient-1,0.2\npatient-2,0.4\n")


def get_mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.usefixtures("_staging_mode")
@pytest.mark.parametrize("target_exists", [True, False])
def test_output_to_a_symbolic_link_writes_its_target(run_cli, target_exists):
    target = Path("shared/scores.csv")
    target.parent.mkdir()
    if target_exists:
        target.touch(0o640)
    Path("link.csv").symlink_to(target)
    assert run_cli("apply", RECALIBRATOR, "new.csv", "--output=link.csv").exit_code == 0
    assert Path("link.csv").readlink() == target
    assert target.read_text().startswith("id,prediction,prediction_recalibrated\npatient-1,")
    assert get_mode(target) == (0o640 if target_exists else get_mode("new.csv"))
    assert list(target.parent.iterdir()) == [target]


def test_result_files_are_written_through_symbolic_links(run_json):
    OUTPUT_DIRECTORY.mkdir(parents=True)
    (OUTPUT_DIRECTORY / "report.md").symlink_to(Path("published.md").resolve())
    Path("link.xml").symlink_to("junit.xml")
    run_json(CLEAN, "--gate=auc>0.5", "--junit=link.xml")
    assert "PASS" in Path("published.md").read_text("utf-8")
    assert "<testsuite" in Path("junit.xml").read_text("utf-8")


def test_links_to_an_input_and_link_loops_are_refused(run_refused):
    Path("input.csv").symlink_to("new.csv")
    Path("loop.csv").symlink_to("loop.csv")
    assert "is an input" in run_refused(
        RECALIBRATOR, "new.csv", "--output=input.csv", command="apply"
    )
    assert "loop of" in run_refused(RECALIBRATOR, "new.csv", "--output=loop.csv", command="apply")


@pytest.mark.usefixtures("_staging_mode")
def test_uncommitted_content_is_private_and_then_removed(tmp_path):
    with stage_file(tmp_path / "scores.csv", b"patient-1"):
        assert {get_mode(path) for path in tmp_path.glob(".*")} <= {0o700}
    assert list(Path().iterdir()) == [Path("new.csv")]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs O_TMPFILE")
def test_sigkill_during_apply_leaves_no_patient_rows(tmp_path):
    Path("scores.csv").write_text("earlier")
    arguments = ["apply", RECALIBRATOR, "new.csv", "--output=scores.csv"]
    process = subprocess.run(
        [sys.executable, "-c", KILL_AFTER_COPY, *arguments],
        env=os.environ | {"TMPDIR": str(tmp_path)},
    )
    assert process.returncode == -signal.SIGKILL
    assert set(read_directory(Path())) == {"new.csv", "scores.csv"}
    assert Path("scores.csv").read_text() == "earlier"
