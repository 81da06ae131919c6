"""The process that draws the figures."""

import os
import subprocess
import sys

import pytest

from tests.support import CLEAN, read_directory


@pytest.mark.slow
def test_drawing_several_figures_raises_no_warning():
    process = subprocess.run(
        [sys.executable, "-m", "calcheck", "assess", CLEAN],
        env=os.environ | {"PYTHONWARNINGS": "always"},
        capture_output=True,
        text=True,
    )
    assert (process.returncode, process.stderr) == (0, "")
    assert {"calibration.png", "decision_curve.png", "report.html"} <= set(read_directory())
