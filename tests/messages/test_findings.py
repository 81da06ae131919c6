"""Findings follow the confidence intervals."""

import numpy as np
import pytest
import statsmodels.api as sm

import calcheck
from tests.support import CASES, FLCHAIN, list_codes, simulate


def join_findings(result):
    return " ".join(finding.message for finding in result.findings)


@pytest.mark.parametrize(
    ("shape", "auc"),
    [
        ({"intercept": -0.5, "slope": 0.63, "sd": 4}, 0.91),
        ({"intercept": -0.4, "slope": 0.71, "sd": 2.3}, 0.84),
    ],
)
def test_strong_discrimination_with_risks_too_high_and_too_extreme(shape, auc):
    result = calcheck.assess(*simulate(3000, mean=-0.8, **shape))
    assert result.metrics.auc.estimate == pytest.approx(auc, abs=0.02)
    assert {"overprediction", "too_extreme", "location", "against_mean"} <= set(
        list_codes(result.findings)
    )
    observed, expected = (
        round(100 * result.event_rate.estimate),
        round(100 * result.mean_prediction),
    )
    assert f"{observed} in 100 had the event where the model expected {expected}" in join_findings(
        result
    )


def test_mild_miscalibration_is_bounded_without_a_quality_judgement():
    result = calcheck.assess(*simulate(800, intercept=0.0, slope=0.97, sd=1.25, seed=3))
    assert result.metrics.auc.estimate == pytest.approx(0.78, abs=0.03)
    assert "any error in the average is under" in join_findings(result)
    assert "does not confirm" in join_findings(result)
    for verdict in ("well calibrated", "good", "poor", "bad", "acceptable", "treat"):
        assert verdict not in join_findings(result)


def test_halved_risks_keep_the_auc_and_lose_calibration():
    outcome, risk = simulate(4000)
    original, halved = calcheck.assess(outcome, risk), calcheck.assess(outcome, risk / 2)
    assert halved.metrics.auc == original.metrics.auc
    assert "against_none" in list_codes(original.findings)
    assert {"underprediction", "against_mean"} <= set(list_codes(halved.findings))
    assert {departure.direction for departure in halved.departures} == {"too_low"}


def test_nonlinearity_contradicts_only_moderate_calibration():
    rng = np.random.default_rng(0)
    score = rng.normal(0, 1.2, 6000)
    outcome = rng.random(6000) < 1 / (1 + np.exp(1.5 - score - 0.4 * score**2))
    fitted = sm.Logit(outcome, sm.add_constant(score)).fit(disp=False).predict()
    result = calcheck.assess(outcome, fitted.round(3))
    assert "does not reach the moderate level" in join_findings(result)
    assert "development_data" in list_codes(result.notes)


def test_the_largest_error_is_located_with_its_patients():
    result = calcheck.assess(data=FLCHAIN)
    largest = result.largest_error
    risk = np.loadtxt(FLCHAIN, delimiter=",", skiprows=1, usecols=1)
    assert largest.observed.estimate - largest.predicted == pytest.approx(
        result.metrics.emax.estimate,
        abs=0.001,  # The published risk is rounded to this.
    )
    count_bounds = [
        ((risk >= largest.low - margin) & (risk <= largest.high + margin)).sum()
        for margin in (-1e-3, 1e-3)
    ]
    assert count_bounds[0] <= largest.n <= count_bounds[1]
    assert f"{largest.n} patients" in join_findings(result)
    assert not result.notes


def test_reversed_ranking_is_reported_first(run_cli):
    process = run_cli(
        "assess",
        CASES / "wrong_class.csv",
        "--outcome=died_30d",
        "--prediction=pred_0",
        "--no-plots",
    )
    assert process.stdout.startswith("The AUC is 0.34, clearly below 0.5")
