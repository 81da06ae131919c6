"""Intervals of the ICI, E50 and E90 cover the population's values."""

import numpy as np
import pytest

import calcheck
from benchmarks.curve_shapes import CurveScenario
from benchmarks.curve_study import draw_sample, simulate_curve_coverage, simulate_ici_difference
from calcheck.assessment.single_sample import build_estimation_context
from calcheck.settings.fields import Settings
from calcheck.stats.measures.curve_errors import estimate_errors_in_range
from tests.support import get_interval_width

CLASS_WEIGHTED = CurveScenario("class-weighted", 1500)


@pytest.mark.parametrize(
    "scenario",
    [
        CLASS_WEIGHTED,
        CurveScenario("class-weighted", 1000, "case-control"),
        pytest.param(CurveScenario("class-weighted", 4000, "repeated"), marks=pytest.mark.slow),
        pytest.param(CurveScenario("class-weighted", 1000, "weighted"), marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_class_weighted_model_is_covered(scenario):
    coverage = simulate_curve_coverage(scenario, 60)
    assert min(coverage[key] for key in ("ici", "e50", "e90")) >= 0.9
    assert coverage["ici_ratio"] < 1.5


def test_ici_in_a_risk_range_is_covered():
    rng, covered = np.random.default_rng(2), []
    true_ici = CLASS_WEIGHTED.compute_population_errors(0.05, 0.6)[0]
    for _ in range(60):
        analysis = build_estimation_context(draw_sample(CLASS_WEIGHTED, rng), Settings(draws=300))
        ici = estimate_errors_in_range(analysis, analysis.sample.table.find_slice(0.05, 0.6)).ici
        covered.append(not ici.compare_to(true_ici))
    assert np.mean(covered) >= 0.9


@pytest.mark.slow
def test_difference_from_a_shifted_class_weighted_model_is_covered():
    assert simulate_ici_difference(CLASS_WEIGHTED, "shifted", 40)[0] >= 0.9


def test_ici_has_the_wald_interval_of_a_mean_if_every_risk_is_too_high():
    outcome, risk, _ = CurveScenario("class-weighted", 20_000).draw_rows(np.random.default_rng(0))
    expected_width = 2 * 1.96 * np.std(risk - outcome) / np.sqrt(len(risk))
    ici = calcheck.assess(outcome, risk).metrics.ici
    assert get_interval_width(ici) == pytest.approx(expected_width, rel=0.06)


def test_duplicated_rows_of_a_patient_do_not_narrow_the_interval():
    outcome, risk, _ = CurveScenario("class-weighted", 4000).draw_rows(np.random.default_rng(0))
    expected = calcheck.assess(outcome, risk).metrics
    actual = calcheck.assess(
        outcome.repeat(3), risk.repeat(3), id=np.arange(4000).repeat(3)
    ).metrics
    for key in ("ici", "e50", "e90"):
        assert get_interval_width(getattr(actual, key)) == pytest.approx(
            get_interval_width(getattr(expected, key)), rel=0.15
        )


def test_identical_imputations_keep_the_interval():
    outcome, risk, _ = CLASS_WEIGHTED.draw_rows(np.random.default_rng(0))
    expected = calcheck.assess(outcome, risk).metrics.ici
    actual = calcheck.assess(
        np.tile(outcome, 3), np.tile(risk, 3), imputation=np.arange(1, 4).repeat(len(risk))
    ).metrics.ici
    assert get_interval_width(actual) == pytest.approx(get_interval_width(expected), rel=0.06)
