"""Adjustments to intervals for skewness, weights and repeated rows."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

import calcheck
from calcheck.stats.design import Design
from calcheck.stats.measures.registry import Metrics, get_paired_measures
from tests.support import estimate_interval, get_interval_width, simulate


def test_scaled_brier_limits_agree_with_a_bca_bootstrap_and_follow_its_skew():
    def compute_scaled_brier(outcome, risk, axis):
        return 1 - ((outcome - risk) ** 2).mean(axis) / outcome.var(axis)

    outcome, risk = simulate(600, mean=-3.5)
    expected = stats.bootstrap(
        (outcome, risk), compute_scaled_brier, paired=True, n_resamples=4000, rng=0
    )
    actual = estimate_interval("brier_scaled", outcome, risk)
    assert actual.estimate == pytest.approx(compute_scaled_brier(outcome, risk, 0))
    assert [actual.lower, actual.upper] == pytest.approx(
        expected.confidence_interval, abs=0.3 * expected.standard_error
    )
    # On the log scale of the score ratio, the interval is longer towards the longer tail.
    assert stats.skew(np.log1p(-expected.bootstrap_distribution)) < 0
    lower_arm, upper_arm = -np.diff(
        np.log1p(-np.array([actual.lower, actual.estimate, actual.upper]))
    )
    assert upper_arm > 1.1 * lower_arm


def test_weighted_oe_has_the_standard_error_of_a_ratio():
    outcome, risk = simulate(400)
    weight = np.random.default_rng(1).lognormal(0, 1, 400)
    # Weighted least squares through the origin estimates the ratio of the weighted totals.
    expected = sm.WLS(outcome, risk, weights=weight / risk).fit(cov_type="HC0")
    result = calcheck.assess(outcome, risk, weight=weight, draws=100)
    assert result.metrics.oe_ratio.estimate == pytest.approx(expected.params[0])
    assert result.standard_errors["oe_ratio"] == pytest.approx(expected.bse[0])


@pytest.mark.parametrize(("event_count", "effective_count"), [(1, 5), (5, 5), (12, 12)])
@pytest.mark.parametrize(
    "design", [{"weight": np.repeat([1.0, 2], 50)}, {"patient": np.r_[:99, 98]}]
)
def test_degrees_of_freedom_follow_the_rarer_outcome_down_to_four(
    design, event_count, effective_count
):
    critical_value = (
        Design.from_arrays(100, **design)
        .bind_outcome(np.arange(100) < event_count)
        .compute_critical_value(0.95)
    )
    assert critical_value == pytest.approx(
        stats.t.ppf(0.975, effective_count - 1) * np.sqrt(effective_count / (effective_count - 1))
    )


def test_a_rate_has_wilsons_limits_at_the_size_that_its_variance_implies():
    # Ten of 50 patients have an event in one of their two rows. The rate of 0.1 then has a
    # variance of 0.2 x 0.8 / (4 x 50), as it would in 112.5 independent rows.
    outcome, risk = np.arange(100) < 10, np.linspace(0.1, 0.4, 100)
    result = calcheck.assess(outcome, risk, id=np.arange(100) % 50, draws=100)
    tail = stats.norm.sf(stats.t.ppf(0.975, 9) * np.sqrt(10 / 9))
    rate = result.models[0].event_rate
    assert (rate.lower, rate.upper) == pytest.approx(
        proportion_confint(11.25, 112.5, 2 * tail, "wilson")
    )


def test_unsampled_high_risk_rows_of_large_weight_widen_the_brier_difference():
    outcome, risk = simulate(20_000, mean=-4.5)
    rows = (outcome == 1) | ((np.arange(20_000) % 50 == 0) & (risk < 0.1))
    outcome, risk, weight = outcome[rows], risk[rows], np.where(outcome[rows], 1.0, 50)
    result = calcheck.assess(outcome, {"a": risk, "b": risk * 1.2}, weight=weight, draws=100)
    score_differences = (outcome - risk) ** 2 - (outcome - risk * 1.2) ** 2
    sandwich = (
        np.linalg.norm(weight * (score_differences - np.average(score_differences, weights=weight)))
        / weight.sum()
    )
    assert get_interval_width(result.comparisons[0].brier) > 1.1 * 2 * 1.96 * sandwich


@pytest.mark.parametrize("design", [{}, {"weight": 1.0 + np.arange(300) % 3}])
def test_identical_models_differ_by_exactly_zero(design):
    outcome, risk = simulate(300)
    result = calcheck.assess(outcome, {"a": risk, "b": risk}, threshold=0.2, draws=100, **design)
    (comparison,) = result.comparisons
    differences = [getattr(comparison, key) for key in get_paired_measures(Metrics) if key != "ici"]
    for difference in (*differences, comparison.net_benefit[0].difference):
        assert (difference.estimate, difference.lower, difference.upper) == (0, 0, 0)
