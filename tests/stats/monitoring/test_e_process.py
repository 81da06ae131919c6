"""The e-process follows its recursion, and its start weights bound the false alarms."""

import numpy as np
import pytest

from calcheck.stats.monitoring.e_process import (
    compute_log_evidence,
    compute_log_start_weights,
    find_change_start,
)


def test_the_vectorised_evidence_equals_the_recursion():
    rng = np.random.default_rng(0)
    ratios, weights = rng.lognormal(size=(3, 50)), rng.random(50) / 50
    evidence, expected = np.zeros(3), []
    for ratio, weight in zip(ratios.T, weights, strict=True):
        evidence = (evidence + weight) * ratio
        expected.append(evidence)
    actual = compute_log_evidence(np.log(ratios), np.log(weights))
    assert actual == pytest.approx(np.log(expected).T)


def test_start_weights_sum_to_under_one_and_ignore_later_steps():
    days = np.random.default_rng(0).integers(1, 400, 1000).cumsum()
    weights = compute_log_start_weights(days)
    assert 0.99 < np.exp(weights).sum() < 1
    assert compute_log_start_weights(days[:10]).tolist() == weights[:10].tolist()


def test_null_evidence_reaches_its_limit_at_most_at_the_nominal_rate():
    log_ratios = np.random.default_rng(0).normal(-(0.3**2) / 2, 0.3, (1000, 520))
    evidence = compute_log_evidence(log_ratios, compute_log_start_weights(7 * np.arange(520)))
    assert 0.02 < (evidence.max(axis=1) >= -np.log(0.1)).mean() <= 0.1


def test_the_start_is_where_the_log_ratios_turn_positive():
    assert find_change_start(np.array([[1.0, -3, -1, 2, 1]]), np.zeros(5)) == 3
