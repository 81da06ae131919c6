import json
from pathlib import Path

import numpy as np
import pytest

from calcheck.stats.design import Design
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.survival.integrated_brier import IntegratedBrier
from tests.pipeline.recalibrate.test_cox import (
    DATA,
    HORIZONS,
    MODEL,
    apply_file,
    simulate_follow_up,
)
from tests.support import write_csv

FOLLOW_UP = ["--follow-up", "time", "--draws", 100]


def get_integrated_brier(joint):
    return joint["metrics"]["integrated_brier"]


def test_integrated_brier_matches_r_in_any_order_of_horizons(run_json):
    options = ["--at", 3, "--at", 5, "--at", 1, "--censoring", "independent"]
    (joint,) = run_json(DATA, *FOLLOW_UP, *options, "--prediction", "risk_{}")["joint"]
    expected = json.loads(DATA.with_suffix(".expected.json").read_text())["integrated_brier"]
    assert get_integrated_brier(joint)["estimate"] == pytest.approx(expected, abs=1e-5)
    assert not joint["notes"]


def test_standard_error_matches_the_jackknife():
    columns, horizons = simulate_follow_up(120), [1, 3, 5]

    def estimate(rows):
        x, time, status = (values[rows] for values in columns.values())
        outcomes = [
            CensoredOutcome.from_follow_up(
                time, status == 1, status == 2, horizon=at, score=x, by_risk=False
            )
            for at in horizons
        ]
        risks = [[-np.expm1(-0.1 * at * np.exp(b * x)) for b in (0.7, 2)] for at in horizons]
        scores = IntegratedBrier(outcomes, risks, Design(len(x)))
        return scores.estimate_difference(0, 1, 0.95), scores.design.compute_critical_value(0.95)

    values = [estimate(np.delete(np.arange(120), row))[0].estimate for row in range(120)]
    difference, critical_value = estimate(np.arange(120))
    error = (difference.upper - difference.estimate) / critical_value
    assert error == pytest.approx(np.sqrt(119 * np.var(values)), rel=0.03)


def test_falling_risks_are_named(run_json):
    columns = simulate_follow_up(400)
    early, late = (-np.expm1(-0.1 * at * np.exp(0.7 * columns["x"])) for at in (1, 5))
    late[:30] = early[:30] / 2
    data = write_csv(**columns, risk_1=early, risk_5=late)
    result = run_json(data, *FOLLOW_UP, "--at", 1, "--at", 5, "--prediction", "risk_{}")
    (note,) = result["joint"][0]["notes"]
    assert "30 rows from 1 to 5" in note["message"]


@pytest.mark.slow
def test_model_files_are_compared_and_a_short_subgroup_is_null(run_json):
    columns = simulate_follow_up(1200)
    site = np.where((np.arange(1200) < 400) & (columns["time"] < 4), "short", "long")
    Path("steep.yaml").write_text(MODEL)
    Path("true.yaml").write_text(
        "baseline_survival: {1: 0.905, 3: 0.741, 5: 0.607}\nterms: {x: 0.7}"
    )
    models = ["--model", "steep.yaml", "--model", "true.yaml"]
    result = run_json(
        write_csv(**columns, site=site), *FOLLOW_UP, *HORIZONS, *models, "--by", "site"
    )
    assert [joint["name"] for joint in result["joint"]] == ["steep", "true"]
    assert get_integrated_brier(result["joint_comparisons"][0])["lower"] > 0
    subgroups = {s["level"]: get_integrated_brier(s) for s in result["joint"][0]["subgroups"]}
    assert subgroups["short"]["estimate"] is None
    assert subgroups["long"]["lower"] > 0


def test_apply_gives_each_horizon_of_a_model_file(run_cli):
    Path("cox.yaml").write_text(MODEL)
    risks = apply_file(run_cli, "cox.yaml", write_csv(x=[0, 1]))
    expected = 1 - np.array([0.95, 0.85, 0.8]) ** np.exp(1.4 * np.array([[0], [1]]) - 0.3)
    assert risks == pytest.approx(expected)


@pytest.mark.parametrize("units_per_year", [1, 12, 365])
def test_a_duration_is_selected_in_any_unit(run_json, units_per_year):
    columns = simulate_follow_up(300)
    columns["time"] *= units_per_year
    Path("cox.yaml").write_text(MODEL)
    options = ["--model", "cox.yaml", "--at", 3 * units_per_year]
    (model,) = run_json(write_csv(**columns), *FOLLOW_UP, *options)["models"]
    expected = np.mean(1 - 0.85 ** np.exp(1.4 * columns["x"] - 0.3))
    assert model["mean_prediction"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("baseline", "expected"),
    [
        ("{1: 0.9, 3: 0.8}", "--at is 5"),
        ("{1: 0.1, 5: 0.3}", "rises from 0.1"),
        ("{1: 0.9, 5 years: 0.8}", "a unit for every horizon"),
        ("{soon: 0.9}", "should be a positive number"),
        ("{1 year: 0.9, 12 months: 0.9}", "same horizon"),
        ("{1 month: 0.99, 5 months: 0.95, 1 year: 0.9, 5 years: 0.7}", "depends on the unit"),
        ("0.8", "gives risks at one horizon"),
    ],
)
def test_unusable_baselines_are_refused(run_refused, baseline, expected):
    Path("cox.yaml").write_text(f"baseline_survival: {baseline}\nterms: {{x: 1}}")
    options = [*FOLLOW_UP, "--at", 1, "--at", 5, "--model", "cox.yaml"]
    assert expected in run_refused(write_csv(**simulate_follow_up(100)), *options)
