"""Detecting undeclared counts and rows of totals."""

import numpy as np
import pytest

import calcheck
from calcheck.errors import CalcheckError

RISK = np.array([0.05, 0.1, 0.2, 0.3, 0.4, 0.6])
EVENTS, TOTALS = np.array([6, 9, 17, 20, 21, 18]), np.array([120, 100, 80, 70, 50, 30])
COUNTED = {"y": np.repeat([1, 0], 6), "p": np.tile(RISK, 2), "x1": np.r_[EVENTS, TOTALS - EVENTS]}


def test_counts_are_detected_under_any_name():
    with pytest.raises(CalcheckError, match="count='x1'"):
        calcheck.assess(data=COUNTED)


def test_pairs_matched_on_risk_are_not_counts():
    assert calcheck.assess(data=COUNTED | {"x1": np.tile([61, 70, 58, 66, 75, 80], 2)}).n == 12


def test_totals_of_each_outcome_are_refused_and_filtered():
    totals = {"y": [1, 0], "p": [0.2, 0.2], "x1": [EVENTS.sum(), (TOTALS - EVENTS).sum()]}
    data = {name: np.r_[COUNTED[name], totals[name]] for name in COUNTED}
    data["band"] = [*"abcdef" * 2, "all", "all"]
    with pytest.raises(CalcheckError, match="not band == 'all'"):
        calcheck.assess(data=data, count="x1")
    assert calcheck.assess(data=data, count="x1", where="not band == 'all'").n == TOTALS.sum()


def test_a_row_that_sums_only_the_patients_is_no_total():
    data = {"y": [2, 30, 20], "p": [0.05, 0.3, 0.4], "x1": [50, 100, 50]}
    assert calcheck.assess(data=data, total="x1").n == 200
