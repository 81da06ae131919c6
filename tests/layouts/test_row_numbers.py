"""A column that only numbers the rows is not taken for follow-up."""

import numpy as np
import pytest

import calcheck
from tests.support import simulate


@pytest.mark.parametrize("block_size", [1, 3])
def test_a_counter_in_a_file_sorted_by_outcome_is_not_refused(block_size):
    outcome, risk = simulate(600)
    order = np.argsort(-outcome, kind="stable")
    data = {"seq": 1 + np.arange(600) // block_size, "y": outcome[order], "risk": risk[order]}
    assert calcheck.assess(data=data, draws=100, detect_id=False).n == 600


def test_follow_up_in_a_file_sorted_by_it_is_refused():
    rng = np.random.default_rng(3)
    event_day, censoring_day = rng.exponential(700, 2000), rng.uniform(0, 365, 2000)
    days = np.ceil(np.minimum(event_day, censoring_day))
    order = np.argsort(days)
    data = {"x7": days[order], "y": (event_day < censoring_day)[order], "risk": rng.random(2000)}
    with pytest.raises(calcheck.CalcheckError, match="'x7' looks like follow-up"):
        calcheck.assess(data=data, draws=100)
