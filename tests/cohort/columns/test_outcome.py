"""Reading the outcome."""

import pytest

import calcheck

Y, P = [0, 1, 0, 1, 1, 0], [0.1, 0.8, 0.4, 0.3, 0.6, 0.2]


@pytest.mark.parametrize(
    ("outcome", "event"),
    [
        (["no", "YES", "No ", "yes", "Yes", "NO"], None),
        (["FALSE", "true", "0", "1.0", "T", "n"], None),
        ([1, 0, 1, 0, 0, 1], False),
        (["a", "Dead", "A", "dead", "DEAD", "a"], "dead"),
        ([-1, 1, -1, 1, 1, -1], "1.0"),
    ],
)
def test_outcome_spellings(outcome, event):
    assert calcheck.assess(outcome, P, event=event).metrics == calcheck.assess(Y, P).metrics
