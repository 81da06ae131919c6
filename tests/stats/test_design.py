"""Standard errors and intervals for weights and repeated rows."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit
from scipy.stats import ttest_1samp

import calcheck
from calcheck.stats.design import Design
from tests.support import QUICK, get_interval_width, load_columns, load_expected

EXTENDED = load_expected("extended")


def test_weighted_clustered_errors_match_sandwich():
    data = load_columns("flchain")
    design = {"weight": np.sqrt(data["age"] - 45), "id": np.arange(len(data)) // 5}
    result = calcheck.assess(data["outcome"], data["prediction"], **design)
    for measure, expected in EXTENDED["weighted_clustered"].items():
        assert getattr(result.metrics, measure).estimate == pytest.approx(
            expected["estimate"], abs=1e-6
        )
        assert result.standard_errors[measure] == pytest.approx(expected["se"], abs=1e-6)


@pytest.mark.parametrize("confidence_level", [0.8, 0.95])
@pytest.mark.parametrize("patient_count", [2, 5, 30])
def test_interval_of_a_mean_matches_the_t_test_on_patient_means(patient_count, confidence_level):
    values = np.random.default_rng(0).normal(size=(patient_count, 4))
    design = Design.from_arrays(values.size, patient=np.arange(patient_count).repeat(4))
    margin = design.compute_critical_value(confidence_level) * design.compute_standard_error(
        values.ravel() - values.mean()
    )
    limits = ttest_1samp(values.mean(axis=1), 0).confidence_interval(confidence_level)
    assert values.mean() + np.array([-margin, margin]) == pytest.approx(limits)


def test_unequal_cluster_sizes_reduce_the_degrees_of_freedom():
    # Four patients of 4 rows and eight of 1 count as 24^2 / 72 = 8. A t table has 2.365 at 7.
    design = Design.from_arrays(24, patient=np.arange(12).repeat([4] * 4 + [1] * 8))
    assert design.compute_critical_value(0.95) == pytest.approx(2.365 * np.sqrt(8 / 7), abs=0.001)


def simulate_equal_patients(affected_count, unaffected_count):
    """Return patients with 200 rows and 40 or 0 events, so the effective count is exact."""
    rng = np.random.default_rng(0)
    outcome = np.zeros((affected_count + unaffected_count, 200), int)
    outcome[:affected_count, :40] = 1
    log_odds = rng.normal(-2, 1, outcome.shape) + 0.7 * outcome
    log_odds += rng.normal(0, 0.1, (len(outcome), 1))
    return outcome.ravel(), log_odds.ravel(), np.arange(len(outcome)).repeat(200)


def compute_cluster_errors(outcome, terms, patient, offset=None):
    model = sm.GLM(outcome, terms, sm.families.Binomial(), offset=offset)
    return model.fit(cov_type="cluster", cov_kwds={"groups": patient, "use_correction": False}).bse


# Patients with events and without, and the 97.5% point of a t table at 9 and at 5 degrees of
# freedom. Patients without an event add none.
KNOWN_DEGREES_OF_FREEDOM = pytest.mark.parametrize(
    ("affected_count", "unaffected_count", "t_quantile"), [(10, 0, 2.262), (6, 6, 2.571)]
)


@pytest.mark.slow
@KNOWN_DEGREES_OF_FREEDOM
def test_revision_of_repeated_rows_has_t_intervals(affected_count, unaffected_count, t_quantile):
    outcome, log_odds, patient = simulate_equal_patients(affected_count, unaffected_count)
    age = np.random.default_rng(1).normal(60, 10, len(outcome))
    result = calcheck.recalibrate(
        outcome, expit(log_odds), method="revision", covariate={"age": age}, id=patient, **QUICK
    )
    errors = compute_cluster_errors(outcome, sm.add_constant(np.c_[log_odds, age]), patient)
    bessel = np.sqrt(affected_count / (affected_count - 1))
    assert [get_interval_width(term.value) / 2 for term in result.coefficients] == pytest.approx(
        t_quantile * bessel * errors, rel=0.001
    )


@KNOWN_DEGREES_OF_FREEDOM
def test_the_intercept_and_slope_of_repeated_rows_have_t_intervals(
    affected_count, unaffected_count, t_quantile
):
    outcome, log_odds, patient = simulate_equal_patients(affected_count, unaffected_count)
    metrics = calcheck.assess(outcome, expit(log_odds), id=patient, draws=100).metrics
    errors = np.r_[
        compute_cluster_errors(outcome, np.ones(len(outcome)), patient, offset=log_odds),
        compute_cluster_errors(outcome, sm.add_constant(log_odds), patient)[1],
    ]
    bessel = np.sqrt(affected_count / (affected_count - 1))
    # These are profile limits, which only approach Wald's.
    assert [
        get_interval_width(metrics.intercept) / 2,
        get_interval_width(metrics.slope) / 2,
    ] == pytest.approx(t_quantile * bessel * errors, rel=0.02)
