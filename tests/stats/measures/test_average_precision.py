"""Average precision equals scikit-learn's, and its standard error the jackknife's."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import calcheck
from tests.support import load_columns, simulate


@pytest.mark.parametrize("name", ["flchain", "ties", "score", "small"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_average_precision_matches_scikit_learn(name, is_weighted):
    outcome, risk = load_columns(name)["outcome"], load_columns(name)["prediction"]
    weight = np.random.default_rng(0).uniform(1, 9, len(risk)) if is_weighted else None
    actual = calcheck.assess(outcome, risk, weight=weight).metrics.average_precision
    expected = average_precision_score(outcome, risk, sample_weight=weight)
    assert actual.estimate == pytest.approx(expected, abs=1e-12)
    assert actual.lower < expected < actual.upper


@pytest.mark.slow
def test_standard_error_matches_the_jackknife():
    outcome, risk = simulate(400, mean=-0.5)
    risk = risk.round(1)
    leave_one_out = [
        average_precision_score(outcome[mask], risk[mask]) for mask in ~np.eye(400, dtype=bool)
    ]
    actual = calcheck.assess(outcome, risk).standard_errors["average_precision"]
    # The jackknife adds second-order terms, of about 1 in the number of rows at the top.
    assert actual == pytest.approx(np.std(leave_one_out) * np.sqrt(399), rel=0.03)
