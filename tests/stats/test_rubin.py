import numpy as np
import pytest
from scipy import stats

from calcheck.stats.estimate import Estimate, Significance
from calcheck.stats.intervals import Scale
from calcheck.stats.rubin import RubinRules

RULES = RubinRules(patient_count=10**9, confidence_level=0.95)


def test_wald_intervals_follow_rubins_formula():
    values, errors = np.array([1.0, 1.4, 0.7]), np.array([0.3, 0.2, 0.4])
    margins = stats.norm.ppf(0.975) * errors
    within, added = np.mean(errors**2), 4 / 3 * values.var(ddof=1)
    expected = stats.t.interval(
        0.95, 2 * (1 + within / added) ** 2, values.mean(), np.sqrt(within + added)
    )
    pooled = RULES.pool_estimates(
        list(map(Estimate, values, values - margins, values + margins, strict=True))
    )
    assert (pooled.lower, pooled.upper) == pytest.approx(expected)


def test_a_value_undefined_in_one_imputation_is_undefined_when_pooled():
    defined = Estimate(0.8, 0.7, 0.9)
    assert RULES.pool_estimates([defined, Estimate()]) == Estimate()
    assert RULES.pool_estimates([defined, Estimate(1.0)], Scale.LOGIT) == Estimate(0.9)


def test_pooled_p_value_is_unchanged_only_if_the_imputations_agree():
    unanimous = RULES.pool_tests([Significance(7.0, 2)] * 5)
    assert unanimous.p == pytest.approx(stats.chi2.sf(7, 2), rel=0.01)
    assert RULES.pool_tests([Significance(statistic, 2) for statistic in (2.0, 7.0, 12.0)]).p > 0.2
    assert RULES.pool_tests([Significance(2.0)] * 5).p == pytest.approx(2 * stats.norm.sf(2))
