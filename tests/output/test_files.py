"""Which files are written, replaced, removed and preserved."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

import calcheck
from tests.support import CLEAN, OUTPUT_DIRECTORY, read_directory


@pytest.mark.slow
def test_a_rerun_removes_only_stale_calcheck_files(run_cli):
    assert (
        run_cli("assess", CLEAN, "--by=sex", "--figure-format=svg", "--figure-format=pdf").exit_code
        == 0
    )
    assert {"calibration.pdf", "subgroup_forest.svg", "subgroup_curves.png"} <= set(
        read_directory()
    )
    with Image.open(OUTPUT_DIRECTORY / "calibration.png") as image:
        assert (image.mode, round(image.info["dpi"][0])) == ("RGB", 300)
    shutil.copy(OUTPUT_DIRECTORY / "calibration.png", OUTPUT_DIRECTORY / "kept.png")
    (OUTPUT_DIRECTORY / "decision_curve.svg").write_text("mine")
    assert run_cli("assess", CLEAN, "--no-plots").exit_code == 0
    assert set(read_directory()) - {"report.md", "measures.csv"} == {
        "result.json",
        "kept.png",
        "decision_curve.svg",
    }


def test_a_refusal_leaves_earlier_results_intact(run_cli, run_refused):
    run_cli("assess", CLEAN, "--no-plots")
    before = read_directory()
    run_refused(CLEAN, "--outcome=sex", "--no-plots")
    Path("directory").mkdir()
    run_refused(CLEAN, "--level=0.9", "--junit=directory", "--no-plots")
    run_refused(CLEAN, "--level=0.9", f"--junit={CLEAN}/x.xml", "--no-plots")
    assert read_directory() == before


def test_inputs_and_unsigned_files_are_never_replaced(run_refused):
    shutil.copy(CLEAN, "result.json")
    assert "is an input" in run_refused("result.json", "--out=.", "--no-plots")
    assert "is an input" in run_refused("result.json", "--junit=result.json", "--no-plots")
    assert "did not write it" in run_refused(CLEAN, "--out=.", "--no-plots")
    assert "Cannot write" in run_refused(CLEAN, "--out=result.json", "--no-plots")
    assert read_directory(Path()) == {"result.json": CLEAN.read_bytes()}


@pytest.mark.slow
def test_the_library_prints_nothing_and_writes_only_when_asked(capfd):
    calcheck.assess(data=CLEAN)
    assert not list(Path().iterdir())
    result = calcheck.assess(data=CLEAN, out=Path("here"))
    assert Path("here/result.json").read_text() == result.to_json()
    assert Path("here/decision_curve.png").exists()
    assert capfd.readouterr() == ("", "")
