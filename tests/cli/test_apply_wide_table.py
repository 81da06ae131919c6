"""`apply` to a table with 10,000 columns."""

from pathlib import Path

import pytest

from tests.support import ROOT


@pytest.mark.slow
def test_every_cell_of_a_wide_table_is_preserved(run_cli):
    header = ",".join(["prediction", *(f"v{index}" for index in range(10_000))])
    rows = [",".join([risk, *["007", ""] * 5000]) for risk in ("0.2", "0.4")]
    Path("wide.csv").write_text("\n".join([header, *rows]) + "\n")
    process = run_cli("apply", ROOT / "tests/stored/v1/logistic.recalibrator.json", "wide.csv")
    assert [line.rpartition(",")[0] for line in process.stdout.splitlines()] == [header, *rows]
