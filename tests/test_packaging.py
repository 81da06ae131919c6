"""The built package."""

import os
import shutil
import sys

import pytest

from tests.support import CLEAN, ROOT, read_directory, run_shell


@pytest.mark.slow
def test_a_built_wheel_runs_outside_the_checkout():
    shutil.copytree(ROOT / "calcheck", "source/calcheck")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "source")
    built = run_shell(f"{sys.executable} -m pip install -q --no-deps --target site ./source")
    assert built.returncode == 0, built.stderr
    script = "import calcheck.cli.launch as a; assert '/site/' in a.__file__; a.main()"
    process = run_shell(
        f'{sys.executable} -c "{script}" assess {CLEAN}', env=os.environ | {"PYTHONPATH": "site"}
    )
    assert process.returncode == 0, process.stderr
    assert "calibration.png" in read_directory()
