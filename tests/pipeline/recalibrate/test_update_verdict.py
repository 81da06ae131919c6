"""An update is better or worse only where an interval shows it."""

import numpy as np
import pandas as pd
import pytest

import calcheck
from calcheck.stats.estimate import Estimate
from calcheck.stats.recalibration.effects import classify_score_changes
from tests.support import QUICK, ROOT, simulate

INCREASE, SMALL_INCREASE = Estimate(2, 1, 3), Estimate(1, -1, 3)
DECREASE, SMALL_DECREASE = INCREASE.scale(-1), SMALL_INCREASE.scale(-1)


def simulate_frame(row_count, **options):
    outcome, risk = simulate(row_count, **options)
    return pd.DataFrame({"outcome": outcome, "risk": risk})


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (INCREASE, SMALL_INCREASE, "worse"),
        (INCREASE, SMALL_DECREASE, "worse"),
        (INCREASE, DECREASE, "unclear"),
        (SMALL_INCREASE, SMALL_INCREASE, "unclear"),
        (Estimate(1), Estimate(1), "unclear"),
        (SMALL_DECREASE, SMALL_DECREASE, "unclear"),
        (DECREASE, SMALL_INCREASE, "unclear"),
        (DECREASE, SMALL_DECREASE, "better"),
    ],
)
def test_the_verdict_follows_the_intervals(first, second, expected):
    assert (
        classify_score_changes(first, second) == classify_score_changes(second, first) == expected
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["small_update.csv", "sixty.csv"])
def test_intervals_that_span_zero_are_unclear(run_json, name):
    result = run_json(ROOT / "tests/data/faults" / name, command="recalibrate")
    assert result["evaluation"]["verdict"] == "unclear"
    assert "worse" not in " ".join(result["headline"])


@pytest.mark.parametrize(("test_intercept", "expected"), [(0, "worse"), (1, "better")])
def test_test_data_show_harm_and_benefit(test_intercept, expected):
    data = simulate_frame(1000, intercept=1)
    test = simulate_frame(1000, intercept=test_intercept, seed=1)
    assert calcheck.recalibrate(data=data, test=test, draws=100).evaluation.verdict == expected


def test_cross_validation_shows_the_harm_of_overfitting():
    noise = np.random.default_rng(1).normal(size=(30, 400))
    covariates = {f"x{index}": values for index, values in enumerate(noise)}
    result = calcheck.recalibrate(*simulate(400), method="revision", covariate=covariates, **QUICK)
    assert result.evaluation.verdict == "worse"


@pytest.mark.slow
def test_an_update_that_is_nearly_the_identity_is_not_worse():
    """The sandwich variance alone is near 0 here, and gives a z score of about 3."""
    samples = (simulate(500, seed=seed) for seed in range(200))
    outcome, risk = min(samples, key=lambda sample: abs(np.subtract(*sample).sum()))
    result = calcheck.recalibrate(outcome, risk, method="intercept", draws=100)
    assert result.evaluation.verdict == "unclear"


@pytest.mark.slow
@pytest.mark.parametrize("method", ["intercept", "logistic"])
def test_a_harmless_update_is_rarely_worse(method):
    results = (
        calcheck.recalibrate(*simulate(600, seed=seed), method=method, resamples=50, draws=100)
        for seed in range(200)
    )
    assert sum(result.evaluation.verdict == "worse" for result in results) <= 10
