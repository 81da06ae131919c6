"""The limits of the curve's errors, and of the difference between two models."""

import numpy as np
import pytest

import calcheck
from benchmarks.curve_shapes import CurveScenario
from benchmarks.curve_study import ERRORS, simulate_curve_coverage, simulate_ici_difference
from calcheck.stats.curves.errors import estimate_curve_errors, estimate_smoothing_bias
from calcheck.stats.curves.fitting import SmoothingOptions, fit_curve
from calcheck.stats.design import Design
from calcheck.stats.estimate import Estimate
from calcheck.stats.numerics import expit
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.sample import Sample
from tests.support import get_interval_width, list_codes, simulate


@pytest.mark.slow
@pytest.mark.parametrize(
    "scenario", [CurveScenario("perfect", 300), CurveScenario("plateau", 3000)], ids=str
)
def test_errors_are_covered_where_the_curve_is_mostly_calibrated(scenario):
    coverage = simulate_curve_coverage(scenario, 40)
    assert min(coverage[key] for key in ERRORS) >= 0.9
    assert coverage["ici_ratio"] < 1.3


@pytest.mark.slow
def test_quantiles_that_noise_lowers_are_still_covered():
    coverage = simulate_curve_coverage(CurveScenario("label noise", 600_000), 20)
    assert min(coverage["e50"], coverage["e90"]) >= 0.9


def test_an_unchanged_model_differs_by_exactly_0_and_passes_its_gate():
    outcome, risk = simulate(500)
    result = calcheck.assess(outcome, {"new": risk, "old": risk}, gate="difference.ici<=0")
    assert (result.comparisons[0].ici, result.gates[0].verdict) == (Estimate(0, 0, 0), "pass")


@pytest.mark.slow
def test_similar_models_have_a_narrow_interval_that_covers():
    coverage, relative_width = simulate_ici_difference(
        CurveScenario("perfect", 1000), "similar", 20
    )
    assert coverage >= 0.9
    assert relative_width < 0.35


@pytest.mark.slow
def test_difference_from_a_calibrated_model_is_covered():
    assert simulate_ici_difference(CurveScenario("perfect", 1000), "shifted", 30)[0] >= 0.9


def test_large_difference_has_a_narrow_covering_interval():
    outcome, risk = simulate(5000)
    difference = calcheck.assess(outcome, {"a": risk, "b": risk / 2}).comparisons[0].ici
    assert difference.compare_to(-risk.mean() / 2) == 0
    assert get_interval_width(difference) < 0.04


def test_a_group_of_eight_has_errors_but_no_limits():
    result = calcheck.assess([0, 0, 1, 0, 0, 1, 0, 1], np.linspace(0.1, 0.8, 8))
    assert result.metrics.ici.estimate > 0
    assert result.metrics.ici.lower is None
    assert "too_few_for_interval" in list_codes(result.notes)


@pytest.mark.slow
def test_upper_limit_covers_a_purely_nonlinear_error():
    rng, covered = np.random.default_rng(17), []
    for _ in range(120):
        log_odds = rng.normal(-1.6, 1.3, 1500)
        risk, truth = expit(log_odds), expit(log_odds + 0.45 * np.cos(2.2 * log_odds))
        outcome = Outcome(rng.random(1500) < truth)
        curve = fit_curve(Sample.from_arrays(outcome, risk, Design(1500)), SmoothingOptions())
        deviates = curve.draw_deviates(300, 0.95, rng)
        upper = estimate_curve_errors(curve, slice(None), deviates, confidence_level=0.95).ici.upper
        error = np.abs(truth - risk).mean()
        covered.append(
            [
                upper >= error,
                upper + estimate_smoothing_bias(curve, deviates, confidence_level=0.95) >= error,
            ]
        )
    unadjusted, adjusted = np.mean(covered, axis=0)
    assert adjusted >= 0.94
    assert adjusted > unadjusted
