"""Monitoring: periods, notes, exit code and files."""

from pathlib import Path

import numpy as np
import pytest

import calcheck
from tests.support import (
    FLCHAIN,
    list_codes,
    load_columns,
    simulate_drift,
    tabulate_metrics,
    write_csv,
)


def test_a_period_equals_its_rows_assessed_alone():
    data = load_columns("flchain")
    rows = data[data["sample_year"] == 1998]
    period = calcheck.monitor(data=FLCHAIN, time="sample_year").periods[2]
    assert period.period == "1998"
    assert tabulate_metrics(period.metrics) == pytest.approx(
        tabulate_metrics(calcheck.assess(rows["outcome"], rows["prediction"]).metrics)
    )


def test_exit_code_and_files(run_cli):
    outcome, risk, time = simulate_drift(0.6)
    args = ["monitor", write_csv(y=outcome, p=risk, day=time), "--time=day", "--every=quarter"]
    assert run_cli(*args, "--no-plots").exit_code == 0
    assert run_cli(*args, "--fail-on-alarm").exit_code == 1
    written = {path.name for path in Path("calcheck-results/monitor").iterdir()}
    assert written == {
        "result.json",
        "over_time.png",
        "cusum.png",
        "episode_curves.png",
        "report.html",
        "report.md",
        "measures.csv",
    }


def test_late_outcomes_get_a_note():
    outcome, risk, time = simulate_drift(0)
    recorded = np.where((time >= np.datetime64("2022-10-01")) & (outcome == 0), np.nan, outcome)
    result = calcheck.monitor(recorded, risk, time=time, every="quarter")
    assert list_codes(result.notes)[0] == "outcomes_incomplete"
    assert "2022-Q4" in result.notes[0].message
    assert result.periods[-1].missing_outcomes == np.isnan(recorded).sum()
