"""Intervals that rest on too few patients are null, with the reason."""

import numpy as np
import pytest

import calcheck
from calcheck.stats.design import Design
from calcheck.stats.undefined import UndefinedError
from tests.support import estimate_interval, list_codes


def build_rare_outcome(event_count, row_count=40):
    outcome = np.zeros(row_count, bool)
    outcome[3 : 3 * event_count + 1 : 3] = True
    return outcome, np.linspace(0.4, 0.02, row_count)


@pytest.mark.parametrize(
    ("design", "count"),
    [
        (Design.from_arrays(8), 3),
        (Design.from_arrays(8, patient=np.array([0, 0, 0, 1, 2, 3, 4, 5])), 1),
        (Design.from_arrays(8, weight=np.array([1.0, 1, 4, 1, 1, 1, 1, 1])), 6**2 / 18),
    ],
)
def test_the_rarer_outcome_is_counted_in_effective_patients(design, count):
    outcome = np.arange(8) < 3
    assert (
        design.bind_outcome(outcome).effective_minority_count
        == design.bind_outcome(~outcome).effective_minority_count
        == count
    )


def test_too_few_events_leave_the_estimate_and_its_difference_without_limits():
    outcome, risk = build_rare_outcome(2)
    result = calcheck.assess(outcome, {"a": risk, "b": np.roll(risk, 3)})
    for auc in (result["a"].metrics.auc, result.comparisons[0].auc):
        assert auc.estimate is not None
        assert (auc.lower, auc.upper) == (None, None)
    assert "too_few_for_interval" in list_codes(result.models[0].notes)


@pytest.mark.parametrize(
    ("key", "simple_count", "sandwich_count"),
    [
        ("auc", 5, 5),
        ("average_precision", 5, 5),
        ("brier_scaled", 5, 5),
        ("slope", 1, 4),
        ("joint_intercept", 1, 4),
        ("intercept", 1, 3),
        ("ece", 0, 3),
        ("brier", 1, 1),
        ("log_loss", 1, 1),
    ],
)
def test_limits_begin_at_the_documented_count(key, simple_count, sandwich_count):
    def has_limits(event_count, patient):
        outcome, risk = build_rare_outcome(event_count)
        try:
            return estimate_interval(key, outcome, risk, patient=patient).lower is not None
        except UndefinedError:
            return False

    for min_count, patient in [(simple_count, None), (sandwich_count, np.arange(40) // 2)]:
        assert has_limits(min_count, patient)
        assert min_count == 0 or not has_limits(min_count - 1, patient)


def test_one_affected_patient_leaves_a_slope_gate_inconclusive():
    outcome, risk = build_rare_outcome(6)
    patient = np.where(outcome, -1, np.arange(40))
    result = calcheck.assess(outcome, risk, id=patient, gate=["slope>-100"])
    assert result.metrics.slope.estimate is not None
    assert (result.metrics.slope.lower, result.standard_errors["slope"]) == (None, None)
    assert result.gates[0].verdict == "inconclusive"
    assert "too_few_for_interval" in list_codes(result.notes)


def test_a_difference_can_need_more_patients_than_the_measure():
    outcome, risk = build_rare_outcome(3)
    result = calcheck.assess(outcome, {"a": risk, "b": np.roll(risk, 3)})
    assert result["a"].metrics.slope.lower is not None
    assert result.comparisons[0].slope.lower is None
    assert any("difference in" in note.message and "slope" in note.message for note in result.notes)


@pytest.mark.parametrize("design", [{}, {"id": np.arange(40) // 2}])
def test_without_events_the_rate_and_the_ratio_keep_their_limits(design):
    _, second_group = calcheck.assess(
        *build_rare_outcome(5), by=np.arange(40) // 20, **design
    ).subgroups
    for interval in (second_group.event_rate, second_group.metrics.oe_ratio):
        assert interval.lower == 0 < interval.upper
    assert second_group.metrics.brier.upper is None
