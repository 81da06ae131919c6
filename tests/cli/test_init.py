"""`init` writes a config to start from."""

import shutil
from pathlib import Path

import pytest

from tests.support import CASES, CLEAN, FLCHAIN

CONFIG = Path("calcheck.yaml")


@pytest.mark.parametrize(
    ("path", "n"),
    [(FLCHAIN, 6482), (CASES / "repeated_rows.csv", 1402), (CASES / "workbook.xlsx", 40)],
)
def test_init_writes_a_config_that_runs_and_never_replaces_one(
    path, n, run_cli, run_json, run_refused
):
    shutil.copy(path, "my: data#1")
    assert run_cli("init", "my: data#1").exit_code == 0
    assert run_json()["models"][0]["n"] == n
    text = CONFIG.read_text()
    assert "horizon:" in text
    assert "already exists" in run_refused(CLEAN, command="init")
    assert CONFIG.read_text() == text


@pytest.mark.parametrize(
    ("name", "hint"), [("outcome_1_2.csv", "--event"), ("outcome_yes_no.csv", "readmitted_flag")]
)
def test_init_leaves_choices_to_the_user(name, hint, run_cli, run_refused):
    assert "settle" in run_cli("init", CASES / name).stdout
    assert hint in CONFIG.read_text()
    assert run_refused("--no-plots")
