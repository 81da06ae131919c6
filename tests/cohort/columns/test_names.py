"""Finding the columns."""

import re

import pytest

from tests.support import write_csv

Y, P = [0, 1, 0, 1, 1, 0], [0.1, 0.8, 0.4, 0.3, 0.6, 0.2]


@pytest.mark.parametrize(
    ("names", "args", "pattern"),
    [
        (["y", "label", "p"], [], "'y' or 'label'. Choose one with --outcome"),
        (["died", "a", "p"], [], "--outcome COLUMN. Its columns are 'died', 'a' and 'p'"),
        (["died", "a", "p"], ["--outcome=dead_"], "no column 'dead_'"),
        (["y", "a", "p"], ["--weight=aa"], "Did you mean 'a'"),
        (["y", "a", "p"], ["--prediction=y"], "both --outcome and --prediction"),
        (["y", "mrn", "p"], ["--by=mrn"], "identifies patients"),
    ],
)
def test_columns_are_never_guessed(names, args, pattern, run_refused):
    write_csv(**dict(zip(names, [Y, Y, P], strict=True)))
    assert re.search(pattern, run_refused("data.csv", *args, "--no-plots"))
