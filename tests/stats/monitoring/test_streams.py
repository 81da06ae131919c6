"""Binned counts give the same results as the individual rows."""

from itertools import product

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from scipy.stats import bernoulli

from calcheck.stats.monitoring.likelihood_ratios import (
    LOG_ALTERNATIVE_WEIGHTS,
    compute_log_ratios,
    find_detectable_odds_ratio,
)
from calcheck.stats.monitoring.streams import BinnedCounts
from tests.support import simulate


def bin_rows(outcome, risk, step):
    return BinnedCounts.from_arrays(
        step, logit(risk), np.asarray(outcome, float), np.ones(len(risk))
    )


def test_a_binned_fit_agrees_with_statsmodels_on_the_rows():
    outcome, risk = simulate(5000, intercept=0.5)
    fitted = bin_rows(outcome, risk, np.zeros(5000, int)).fit()
    rows = sm.Logit(outcome, sm.add_constant(logit(risk))).fit(disp=0)
    # The bins and two pseudo-patients move a coefficient by a tenth of its standard error.
    assert [fitted.intercept, fitted.slope] == pytest.approx(rows.params, abs=0.01)


def test_the_increments_are_log_likelihood_ratios():
    risk, step = np.array([0.05, 0.3, 0.8]), np.zeros(3, int)
    mean_ratio = np.zeros(10)
    for outcome in product([0, 1], repeat=3):
        increments = compute_log_ratios(bin_rows(outcome, risk, step), 1, 2**1.5)[:, 0]
        null_probability = bernoulli.pmf(outcome, risk).prod()
        alternative_probability = bernoulli.pmf(outcome, 2 * risk / (1 + risk)).prod()
        assert increments[0] == pytest.approx(np.log(alternative_probability / null_probability))
        mean_ratio += null_probability * np.exp(increments)
    assert mean_ratio == pytest.approx(1)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_detectable_shift_is_detected(sign):
    rng, risk, step = np.random.default_rng(0), simulate(2000)[1], np.arange(2000) // 100
    limit = 12
    odds_ratio = find_detectable_odds_ratio(bin_rows(risk, risk, step), limit, 1.5)
    truth = expit(logit(risk) + sign * np.log(odds_ratio))
    totals = [
        compute_log_ratios(bin_rows(rng.random(2000) < truth, risk, step), 20, 1.5).sum(axis=1)
        for _ in range(200)
    ]
    weighted = np.array(totals) + LOG_ALTERNATIVE_WEIGHTS.T
    assert 0.86 < (weighted.max(axis=1) > limit).mean() < 0.99
