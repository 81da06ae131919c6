"""The cross-validated changes in slope and intercept, against those in the population."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit
from scipy.stats import norm

import calcheck
from tests.support import simulate

LOG_ODDS = norm.ppf((np.arange(500) + 0.5) / 500, -1.5, 1.3)


def compute_true_calibration(log_odds, true_risk):
    family = sm.families.Binomial()
    intercept = sm.GLM(true_risk, np.ones(len(log_odds)), family, offset=log_odds).fit().params[0]
    return np.array(
        [intercept, sm.GLM(true_risk, sm.add_constant(log_odds), family).fit().params[1]]
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Perfect separation")  # The true risks are fitted exactly.
@pytest.mark.parametrize(
    ("method", "intercept", "slope"),
    [("logistic", 0, 1), ("logistic", -0.5, 0.7), ("intercept", 0, 1)],
)
def test_intervals_cover_the_true_changes(method, intercept, slope):
    true_risk, is_covered = expit(intercept + slope * LOG_ODDS), []
    before = compute_true_calibration(LOG_ODDS, true_risk)
    for seed in range(15):
        sample = simulate(400, intercept=intercept, slope=slope, seed=seed)
        result = calcheck.recalibrate(*sample, method=method, resamples=20, draws=100)
        after = compute_true_calibration(result.recalibrator.update(LOG_ODDS), true_risk)
        changes = result.evaluation.difference.intercept, result.evaluation.difference.slope
        pairs = zip(changes, (after - before).round(9), strict=True)
        is_covered.append([change.compare_to(truth) == 0 for change, truth in pairs])
    assert np.mean(is_covered, axis=0).min() >= 0.8
