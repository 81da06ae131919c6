from itertools import combinations, product

import pytest

from tests.combination.covering_array import build_covering_array
from tests.combination.factors import FACTORS, FORBIDDEN, draw_supported_cases


def is_forbidden(row, forbidden):
    return any(all(row.get(name) in entry[name] for name in entry) for entry in forbidden)


def collect_tuples(rows, strength):
    return {levels for row in rows for levels in combinations(row.items(), strength)}


@pytest.mark.parametrize("strength", [1, 2, 3])
def test_array_covers_exactly_the_feasible_tuples(strength):
    factors = {name: [0, 1, 2] for name in "abcde"}
    # Together, the first two entries also forbid a = 0 with c = 0.
    forbidden = [{"a": [0], "b": [0, 1]}, {"b": [2], "c": [0]}, {"c": [1], "d": [1], "e": [1, 2]}]
    all_rows = [dict(zip(factors, levels, strict=True)) for levels in product(*factors.values())]
    feasible_rows = [row for row in all_rows if not is_forbidden(row, forbidden)]
    rows = build_covering_array(factors, forbidden, strength)
    assert all(row in feasible_rows for row in rows)
    assert collect_tuples(rows, strength) == collect_tuples(feasible_rows, strength)
    assert rows == build_covering_array(factors, forbidden, strength)


def test_every_level_but_the_empty_file_occurs_in_a_case_that_runs():
    rows = [vars(case) for case in draw_supported_cases(strength=2, candidate_count=1)]
    assert not any(is_forbidden(row, FORBIDDEN) for row in rows)
    all_levels = {level for levels in FACTORS.values() for level in levels}
    assert all_levels - {level for row in rows for level in row.values()} == {"empty_file"}


def test_level_names_are_unique_across_factors():
    """Test ids and `build_settings` identify a level by its name alone."""
    levels = [level for levels in FACTORS.values() for level in levels]
    assert len(levels) == len(set(levels))
