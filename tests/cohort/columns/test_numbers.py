"""Reading numbers and risks."""

import pytest

import calcheck
from tests.support import list_codes

Y, P = [0, 1, 0, 1, 1, 0], [0.1, 0.8, 0.4, 0.3, 0.6, 0.2]


def test_rounding_errors_move_to_the_bound():
    result = calcheck.assess(Y, [-1e-6, 1 + 1e-5, *P[2:]])
    assert result.metrics == calcheck.assess(Y, [0, 1, *P[2:]]).metrics
    assert "2 predictions" in result.notes[list_codes(result.notes).index("moved_to_bound")].message


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ("1,200", "point", 1200),
        ("1,200", "comma", 1.2),
        ("1.200", "comma", 1200),
        ("1,200.5", None, 1200.5),
    ],
)
def test_thousands_marks(text, decimal, expected):
    result = calcheck.assess(Y, P, weight=[text, "3"] * 3, decimal=decimal)
    assert result.metrics == calcheck.assess(Y, P, weight=[expected, 3] * 3).metrics
