"""The values that headlines and findings quote are not inflated by selection."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit
from scipy.stats import norm

import calcheck
from benchmarks.headline_study import simulate_quoted_risks
from calcheck.stats.percentile_risks import compute_shrinkage
from tests.support import list_codes, simulate

FAULTS = Path(__file__).parents[1] / "data" / "faults"


def test_quoted_risks_are_near_the_truth(run_json):
    result = run_json(FAULTS / "headline.csv")
    model = result["models"][0]
    _, risk, truth = np.loadtxt(FAULTS / "headline.csv", delimiter=",", skiprows=1).T
    order = risk.argsort()
    assert [point["percentile"] for point in model["percentile_risks"]] == [10, 50, 90]
    for point in model["percentile_risks"]:
        predicted, observed = point["predicted"], point["observed"]
        assert predicted == pytest.approx(np.percentile(risk, point["percentile"]), rel=0.05)
        true_risk = np.interp(predicted, risk[order], truth[order])
        assert observed["lower"] < true_risk < observed["upper"]
        assert observed["estimate"] == pytest.approx(true_risk, abs=0.03)
    assert "a predicted 3.2% means about 4.5%" in result["headline"][0]
    assert not model["counted_errors"]


@pytest.mark.parametrize(
    ("scenario", "run_count"),
    [
        ("slope 0.6", 80),
        pytest.param("slope 0.85", 900, marks=pytest.mark.slow),
        pytest.param("odds times 0.8", 400, marks=pytest.mark.slow),
    ],
)
def test_stated_gaps_average_within_a_quarter_of_the_true_ones(scenario, run_count):
    _, stated_gap, true_gap, coverage = simulate_quoted_risks(scenario, run_count)
    assert stated_gap == pytest.approx(true_gap, rel=0.25)
    assert coverage >= 0.9


@pytest.mark.parametrize("z_score", [2.5, 3, 4, 9])
def test_shrinkage_maximises_the_truncated_normal_likelihood(z_score):
    def compute_deviance(mean):
        return np.log(norm.sf(2.4, mean) + norm.cdf(-2.4, mean)) - norm.logpdf(z_score, mean)

    expected = minimize_scalar(compute_deviance, bounds=(0, 20)).x / z_score
    assert compute_shrinkage(z_score, 2.4) == pytest.approx(expected, abs=0.003)


def test_calibrated_model_has_no_quoted_risks():
    result = calcheck.assess(*simulate(4000))
    assert not result.percentile_risks
    assert "means about" not in result.headline[0]


def test_uniform_shift_is_described_over_the_whole_range():
    result = calcheck.assess(*simulate(20_000, intercept=-0.8))
    assert "(risks too high)" in result.headline[0]
    assert "for predictions of" not in result.headline[0]
    pairs = re.findall(r"a predicted ([\d.]+)% means about ([\d.]+)%", result.headline[0])
    predicted, observed = np.array(pairs, float).T / 100
    assert observed == pytest.approx(expit(logit(predicted) - 0.8), rel=0.15)


def test_local_errors_are_located_without_their_size():
    rng = np.random.default_rng(1)
    risk = rng.uniform(0.1, 0.9, 20_000)
    truth = risk + 0.16 * (abs(risk - 0.5) < 0.1) - 0.16 * (abs(abs(risk - 0.5) - 0.15) < 0.05)
    result = calcheck.assess(rng.random(20_000) < truth, risk)
    pattern = r"too low for predictions of (\d+)% to (\d+)%"
    assert list(map(int, re.search(pattern, result.headline[0]).groups())) == pytest.approx(
        [40, 60], abs=2
    )
    assert "too high for predictions of" in result.headline[0]
    assert {"location", "percentile_risks"} <= set(list_codes(result.findings))


def test_bump_is_named_although_the_intercept_and_slope_are_off():
    rng = np.random.default_rng(1)
    risk = expit(rng.normal(-1.2, 1.2, 6000))
    result = calcheck.assess(rng.random(6000) < risk + 0.15 * (abs(risk - 0.5) < 0.2), risk)
    assert result.metrics.intercept.lower > 0
    limits = re.search(r"too low for predictions of (\d+)% to (\d+)%", result.headline[0]).groups()
    assert list(map(int, limits)) == pytest.approx([30, 70], abs=5)


def test_direction_agrees_with_the_quoted_rates_under_censoring(run_json):
    arguments = "--follow-up", "time", "--at", 5, "--prediction", "A", "--prediction", "B"
    result = run_json(FAULTS / "two_models_17.csv", *arguments)
    findings = [finding["message"] for model in result["models"] for finding in model["findings"]]
    pattern = r"([\d.]+) in 100 had the event where the model expected ([\d.]+)([^;.]*)"
    matches = re.findall(pattern, " ".join(result["headline"] + findings))
    assert matches
    for observed, expected, direction in matches:
        contradiction = "too high" if float(observed) > float(expected) else "too low"
        assert contradiction not in direction
