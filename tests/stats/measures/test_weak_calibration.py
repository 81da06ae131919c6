"""The calibration intercept and slope."""

import pytest
import statsmodels.api as sm
from scipy.special import logit

import calcheck
from tests.support import simulate


def test_a_large_sample_matches_statsmodels():
    outcome, risk = simulate(80_000, intercept=-0.3, slope=0.8)
    fit = sm.Logit(outcome, sm.add_constant(logit(risk))).fit(disp=False)
    metrics = calcheck.assess(outcome, risk).metrics
    for actual, expected, limits in zip(
        [metrics.joint_intercept, metrics.slope], fit.params, fit.conf_int(), strict=True
    ):
        assert actual.estimate == pytest.approx(expected, abs=1e-7)
        # At this size, profile and Wald limits agree to about 1e-4.
        assert [actual.lower, actual.upper] == pytest.approx(limits, abs=2e-4)
