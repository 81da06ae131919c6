"""The setting `treated`, and treatment as a possible cause of an alarm."""

import numpy as np
import pytest
from scipy.special import expit

from calcheck.stats.design import Design
from calcheck.stats.monitoring.threshold_step import find_threshold_step
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.sample import Sample
from tests.support import write_csv

ROW_COUNT, THRESHOLD = 12_000, 0.3


@pytest.fixture
def treated_count():
    """Write data.csv, in which treatment halves every risk from `THRESHOLD`."""
    generator = np.random.default_rng(8)
    risk = expit(generator.normal(-1.5, 1, ROW_COUNT))
    is_treated = risk >= THRESHOLD
    write_csv(
        date=(np.datetime64("2024-01-01") + (np.arange(ROW_COUNT) // 100).astype("m8[D]")).astype(
            str
        ),
        risk=risk,
        y=(generator.random(ROW_COUNT) < np.where(is_treated, risk / 2, risk)).astype(int),
        rx=np.where(is_treated, "yes", "no"),
    )
    return int(is_treated.sum())


def map_notes(result):
    return {note["code"]: note["message"] for note in result["notes"]}


def test_declared_treatment_is_excluded_and_is_not_drift(run_json, treated_count):
    result = run_json("data.csv", "--time", "date", "--treated", "rx", command="monitor")
    assert not result["alarms"]
    assert result["input"]["excluded"]["treated"] == treated_count
    assert (result["input"]["rows_dropped"], result["input"]["has_material_loss"]) == (0, False)
    assert sum(period["volume"] for period in result["periods"]) == ROW_COUNT
    assert "conditional exchangeability" in map_notes(result)["untreated_only"]


@pytest.mark.usefixtures("treated_count")
def test_undeclared_treatment_is_named(run_json):
    result = run_json("data.csv", "--time", "date", command="monitor")
    assert result["alarms"][0]["treatment_threshold"] == pytest.approx(THRESHOLD, abs=0.02)
    assert "treatment" in " ".join(result["headline"])


@pytest.mark.slow
@pytest.mark.parametrize("command", ["assess", "audit", "recalibrate"])
def test_other_commands_use_the_untreated_rows(run_json, treated_count, command):
    result = run_json("data.csv", "--treated", "rx", command=command)
    assert result["input"]["rows_used"] == ROW_COUNT - treated_count
    assert "above 30%" in map_notes(result)["no_untreated_rows"]


@pytest.mark.slow
@pytest.mark.usefixtures("treated_count")
def test_assess_suggests_no_update_for_a_step_at_the_threshold(run_cli):
    output = run_cli("assess", "data.csv", "--threshold", THRESHOLD, "--no-plots").stdout
    assert "--treated" in output
    assert "calcheck recalibrate" not in output


@pytest.mark.parametrize(
    "transform",
    [lambda x: x - 0.5, lambda x: 0.6 * x - 0.9, lambda x: x - 0.15 * (x + 2) ** 2],
    ids=["level", "slope", "curvature"],
)
def test_smooth_drift_is_no_step(transform):
    generator = np.random.default_rng(2)
    log_odds = generator.normal(-1.5, 1, 50_000)
    outcome = Outcome(generator.random(len(log_odds)) < expit(transform(log_odds)))
    design = Design.from_arrays(len(log_odds), None, None)
    sample = Sample.from_arrays(outcome, expit(log_odds), design)
    assert find_threshold_step(sample, [THRESHOLD]) is None


def test_unknown_status_is_dropped_and_other_values_are_refused(run_json, run_refused):
    columns = {"y": [0, 1] * 20, "risk": np.linspace(0.1, 0.9, 40)}
    write_csv(**columns, rx=["0"] * 37 + ["1", "NA", "NA"])
    summary = run_json("data.csv", "--treated", "rx")["input"]
    assert (summary["dropped"]["missing_treatment"], summary["rows_excluded"]) == (2, 1)
    write_csv(**columns, rx=["0"] * 39 + ["aspirin"])
    assert "'aspirin'" in run_refused("data.csv", "--treated", "rx")
