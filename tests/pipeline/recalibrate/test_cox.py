import csv
import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy.optimize import minimize_scalar

from calcheck.stats.design import Design
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.recalibration.cox_fitting import CoxProcedure
from calcheck.stats.sample import Sample
from calcheck.stats.survival.breslow import BreslowModel
from tests.support import ROOT, write_csv

DATA = ROOT / "tests/data/reference/targets/gbsg_horizons.csv"
EXPECTED = json.loads(DATA.with_suffix(".expected.json").read_text())["cox_update"]
OUTPUT_DIRECTORY = Path("calcheck-results/recalibrate")
COX = ["--method", "cox", "--follow-up", "time", "--resamples", 20, "--draws", 100]
HORIZONS = ["--at", 1, "--at", 3, "--at", 5]
MODEL = """\
baseline_survival:
  1 year: 0.95
  3 years: 0.85
  5 years: 0.8
mean_score: 0.3
terms:
  x: 1.4
"""


def simulate_follow_up(row_count, seed=0):
    """A hazard of 0.1 exp(0.7 x), under uniform censoring."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=row_count)
    event_time = rng.exponential(10 * np.exp(-0.7 * x))
    censoring_time = rng.uniform(0, 12, row_count)
    time, status = np.minimum(event_time, censoring_time), event_time <= censoring_time
    return {"x": x, "time": time, "status": status.astype(int)}


def apply_file(run_cli, update, data):
    process = run_cli("apply", update, data, "--output", "applied.csv")
    assert process.exit_code == 0, process.output
    with Path("applied.csv").open() as applied, Path(data).open() as original:
        rows, column_count = list(csv.reader(applied)), len(next(csv.reader(original)))
    Path("applied.csv").unlink()
    return np.array([row[column_count:] for row in rows[1:]], float)


@pytest.mark.parametrize(
    ("options", "first_index"),
    [
        (["--at", 5, "--prediction", "risk_5"], 2),
        (["--at", 5, "--at", 1, "--at", 3, "--prediction", "risk_{}"], 0),
    ],
)
def test_update_matches_r(run_json, run_cli, options, first_index):
    result = run_json(DATA, *COX, *options, command="recalibrate")
    assert result["parameters"]["b"] == pytest.approx(EXPECTED["slope"], abs=1e-6)
    risks = apply_file(run_cli, next(OUTPUT_DIRECTORY.glob("recalibrator*.json")), DATA)
    assert risks[0] == pytest.approx(EXPECTED["first_row_risks"][first_index:], abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("options", "horizons"), [(HORIZONS, [1, 3, 5]), (["--at", 3], [3])])
def test_updated_model_file_reproduces_the_update(run_json, run_cli, options, horizons):
    data = write_csv(**simulate_follow_up(3000))
    Path("cox.yaml").write_text(MODEL)
    result = run_json(data, *COX, *options, "--model", "cox.yaml", command="recalibrate")
    assert result["evaluation"]["verdict"] == "better"
    model = yaml.safe_load((OUTPUT_DIRECTORY / "model.yaml").read_text())
    assert model["terms"]["x"] == pytest.approx(0.7, abs=0.1)
    risks = apply_file(run_cli, OUTPUT_DIRECTORY / "model.yaml", data)
    assert risks == pytest.approx(apply_file(run_cli, OUTPUT_DIRECTORY / "recalibrator.json", data))
    hazard = 0.1 * np.exp(0.7 * simulate_follow_up(3000)["x"])
    assert np.abs(risks + np.expm1(-np.outer(hazard, horizons))).mean() < 0.015


@pytest.mark.slow
def test_each_horizon_is_evaluated_on_test_data(run_json):
    data = write_csv(**simulate_follow_up(2000))
    test = write_csv("test.csv", **simulate_follow_up(1500, seed=1))
    Path("cox.yaml").write_text(MODEL)
    options = [*COX, *HORIZONS, "--model", "cox.yaml", "--test", test]
    evaluation = run_json(data, *options, command="recalibrate")["evaluation"]
    assert evaluation["design"] == "test_data"
    assert evaluation["joint_comparisons"][0]["metrics"]["integrated_brier"]["upper"] < 0
    for target in evaluation["targets"]:
        before, after = (model["metrics"]["slope"]["estimate"] for model in target["models"])
        assert before < 0.7
        assert after == pytest.approx(1, abs=0.3)


@pytest.mark.slow
def test_competing_events_recover_the_fine_gray_model(run_json):
    # The simulation of Fine and Gray (1999): F(t) = 1 - (1 - 0.4 (1 - exp(-t))) ^ exp(0.6 x).
    rng = np.random.default_rng(2)
    x, uniform = rng.normal(size=6000), rng.random(6000)
    base_risk = 1 - (1 - uniform) ** np.exp(-0.6 * x)
    is_event = base_risk < 0.4
    event_time = -np.log1p(-np.where(is_event, base_risk / 0.4, rng.random(6000)))
    censoring_time = rng.uniform(0, 3, 6000)
    data = write_csv(
        time=np.minimum(event_time, censoring_time),
        status=np.where(event_time < censoring_time, 2 - is_event, 0),
        prediction=1 - 0.8 ** np.exp(x),
    )
    result = run_json(data, *COX, "--at", 2, "--competing", 2, command="recalibrate")
    assert "fine_gray_update" in [note["code"] for note in result["notes"]]
    slope = result["coefficients"][0]["value"]
    assert slope["lower"] < 0.6 < slope["upper"] < slope["lower"] + 0.15
    expected_survival = (1 - 0.4 * (1 - np.exp(-2))) ** np.exp(0.6 * x.mean())
    assert result["parameters"]["baseline_survival"] == pytest.approx([expected_survival], abs=0.02)


def test_weighted_fine_gray_fit_maximises_the_written_out_likelihood():
    rng = np.random.default_rng(3)
    time, status = rng.integers(1, 9, 80).astype(float), rng.integers(0, 3, 80)
    x, weight = rng.normal(size=80), rng.uniform(0.5, 2, 80)

    def compute_uncensored_probability(limit):
        probability = 1
        for at in np.unique(time[time < limit]):
            censored = weight[(time == at) & (status == 0)].sum()
            probability *= 1 - censored / (censored + weight[time > at].sum())
        return probability

    uncensored = np.array(list(map(compute_uncensored_probability, time)))
    at_risk = np.where(time >= time[:, None], 1, (status == 2) * uncensored[:, None] / uncensored)

    def compute_loss(slope):
        return -(weight * (status == 1)) @ (
            slope * x - np.log(at_risk @ (weight * np.exp(slope * x)))
        )

    outcome = CensoredOutcome.from_follow_up(
        time, status == 1, status == 2, horizon=8, score=x, by_risk=False
    )
    fit = BreslowModel(outcome, x, weight).fit()
    assert fit.coefficient == pytest.approx(minimize_scalar(compute_loss).x, abs=1e-6)
    assert weight @ fit.scores == pytest.approx(0, abs=1e-5)


@pytest.mark.slow
def test_counts_and_weights_give_the_same_update(run_json):
    columns, count = simulate_follow_up(300), np.tile([1, 2, 3], 100)
    Path("cox.yaml").write_text(MODEL)
    options = [*COX, "--at", 3, "--at", 5, "--model", "cox.yaml"]
    counted = run_json(
        write_csv(**columns, n=count), *options, "--count", "n", command="recalibrate"
    )
    weighted = run_json(
        write_csv(**columns, w=count), *options, "--weight", "w", command="recalibrate"
    )
    for name in ("b", "baseline_survival"):
        assert counted["parameters"][name] == pytest.approx(weighted["parameters"][name])


def test_cox_needs_follow_up(run_refused):
    options = ["--method", "cox", "--prediction", "risk_5", "--complete-follow-up"]
    assert "Add --follow-up" in run_refused(DATA, *options, command="recalibrate")


def test_one_step_bootstrap_refit_is_near_the_exact_one():
    x, time, status = simulate_follow_up(21_000).values()
    outcome = CensoredOutcome.from_follow_up(
        time, status == 1, status == 2, horizon=5, score=x, by_risk=False
    )
    sample = Sample.from_arrays(outcome, 1 - 0.8 ** np.exp(x), Design(len(x)))
    procedure, rng = CoxProcedure(sample, [1, 5]), np.random.default_rng(0)
    blocks = procedure.assign_blocks(rng)
    (counts,) = blocks.iter_bootstrap_counts(1, rng)
    approximate = procedure.refit(blocks, counts, is_fold=False).parameters
    exact = CoxProcedure(sample, [1, 5]).refit(blocks, counts, is_fold=True).parameters
    assert abs(exact["b"] - procedure.update.parameters["b"]) > 3e-3
    for name in ("b", "baseline_survival"):
        assert approximate[name] == pytest.approx(exact[name], abs=5e-4)


def test_worked_example_follows_the_equation(run_json):
    options = ["--at", 5, "--prediction", "risk_5", "--threshold", 0.3]
    parameters = run_json(DATA, *COX, *options, command="recalibrate")["parameters"]
    z = parameters["b"] * (np.log(-np.log(0.7)) - parameters["mean_score"])
    risk = 1 - parameters["baseline_survival"][0] ** np.exp(z)
    expected = f"z = {z:.3f} and a new risk of {100 * risk:.4g}%"
    assert expected in (OUTPUT_DIRECTORY / "report.md").read_text()
