"""Rows and patients that fitted an update are recognised."""

import numpy as np
import pytest

import calcheck
from tests.support import (
    METHODS,
    QUICK,
    list_codes,
    load_columns,
    simulate,
)

DATA = load_columns("flchain")
Y, P = DATA["outcome"], DATA["prediction"]


@pytest.mark.parametrize("rows", [slice(None, None, -1), slice(300)])
def test_the_fitting_rows_are_never_the_test_data(rows):
    outcome, risk = simulate(600)
    result = calcheck.recalibrate(outcome, risk, test=(outcome[rows], risk[rows]), **QUICK)
    assert result.evaluation.design == "cross_validation"
    assert "test_is_updating_sample" in list_codes(result.notes)


@pytest.mark.parametrize("method", METHODS)
def test_assess_detects_the_rows_that_fitted_the_update(method):
    updated = calcheck.recalibrate(Y, P / 2, method=method, **QUICK).apply(P / 2)
    assert "development_data" in list_codes(calcheck.assess(Y, {"p_recalibrated": updated}).notes)


@pytest.mark.slow
@pytest.mark.parametrize("decimals", [1, 2, 4])
def test_rounded_rows_are_recognised_and_new_ones_are_not(decimals):
    def get_design(first, second):
        tests = {"test": (second[0], second[1].round(decimals))}
        return calcheck.recalibrate(
            first[0], first[1].round(decimals), **tests, **QUICK
        ).evaluation.design

    outcome, risk = simulate(2000)
    assert get_design((outcome, risk), (outcome[1:], risk[1:])) == "cross_validation"
    assert {get_design((outcome, risk), simulate(1500, seed=seed)) for seed in range(1, 8)} == {
        "test_data"
    }


@pytest.mark.parametrize(("first_id", "shared"), [(150, "50 of the 200"), (200, None)])
def test_patients_in_both_samples_are_counted(first_id, shared):
    (outcome, risk), (new_outcome, new_risk) = simulate(400), simulate(400, seed=1)
    patient = np.arange(400) // 2
    test = {"outcome": new_outcome, "prediction": new_risk, "id": patient + first_id}
    notes = calcheck.recalibrate(outcome, risk, id=patient, test=test).notes
    prefixes = [note.message[:13] for note in notes if note.code == "test_shares_patients"]
    assert prefixes == ([shared] if shared else [])


@pytest.mark.parametrize("decimals", [2, 3, 4, 7])
def test_a_rounded_and_shuffled_part_of_the_fitting_rows_is_recognised(decimals):
    outcome, risk = simulate(2000)
    rows = np.random.default_rng(1).permutation(2000)[:1600]
    test = (outcome[rows], risk[rows].round(decimals))
    assert calcheck.recalibrate(outcome, risk, test=test, **QUICK).evaluation.design != "test_data"


@pytest.mark.parametrize(
    ("is_same_patients", "design", "note"),
    [
        (True, "cross_validation", "test_shares_patients"),
        (False, "test_data", "separate_numbering"),
    ],
)
def test_shared_ids_are_the_same_patients_unless_their_rows_are_unrelated(
    is_same_patients, design, note
):
    outcome, risk = simulate(400)
    later = (outcome, risk**1.01) if is_same_patients else simulate(400, seed=1)
    data, test = ({"y": y, "p": p, "mrn": np.arange(400)} for y, p in [(outcome, risk), later])
    result = calcheck.recalibrate(data=data, test=test, **QUICK)
    assert result.evaluation.design == design
    assert note in list_codes(result.notes)


def test_returning_patients_are_excluded_from_the_test_data():
    (outcome, risk), (new_outcome, new_risk) = simulate(400), simulate(400, seed=1)
    data = {"y": outcome, "p": risk, "mrn": np.arange(400)}
    test = {"y": new_outcome, "p": new_risk, "mrn": np.arange(300, 700)}
    evaluation = calcheck.recalibrate(data=data, test=test).evaluation
    expected = calcheck.recalibrate(
        outcome, risk, test=(new_outcome[100:], new_risk[100:])
    ).evaluation
    assert evaluation.after.metrics == expected.after.metrics
    assert evaluation.input.dropped["in_updating_sample"] == 100
