"""The automatic choice of an update."""

import pytest

import calcheck
from tests.support import (
    QUICK,
    simulate,
)


@pytest.mark.parametrize(
    ("shape", "method"),
    [
        ({}, "none"),
        ({"intercept": -0.6}, "intercept"),
        ({"intercept": -0.5, "slope": 0.6}, "logistic"),
    ],
)
def test_auto_chooses_the_simplest_update(shape, method):
    result = calcheck.recalibrate(*simulate(3000, **shape), method="auto", **QUICK)
    assert result.method == method
    assert [candidate.method for candidate in result.candidates] == [
        "none",
        "intercept",
        "logistic",
        "beta",
        "spline",
    ]
