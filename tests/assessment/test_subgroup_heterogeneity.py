"""Which subgroups the heterogeneity test names."""

import numpy as np
import pytest
from scipy.stats import chi2

import calcheck
from calcheck.stats.outliers import (
    SubgroupDeviation,
    compute_chi_squared_tail,
    find_outlying_errors,
)
from tests.support import ROOT, simulate


def find_indices(errors, variances=1.0):
    deviations = list(
        map(SubgroupDeviation, errors, np.broadcast_to(variances, len(errors)), strict=True)
    )
    return sorted(
        find_outlying_errors(deviations, range(len(errors)), family_count=2, confidence_level=0.95)
    )


@pytest.mark.parametrize("degrees_of_freedom", [1, 2, 3, 10, 499])
def test_the_chi_squared_tail_matches_scipy(degrees_of_freedom):
    statistics = degrees_of_freedom * np.array([0, 0.3, 1, 1.2, 8])
    tails = [compute_chi_squared_tail(value, degrees_of_freedom) for value in statistics]
    assert tails == pytest.approx(chi2.sf(statistics, degrees_of_freedom))


def test_opposite_errors_under_hormone_therapy_are_named(run_json):
    path = ROOT / "tests/data/faults/gbsg_hormon.csv"
    result = run_json(path, "--follow-up", "time", "--at", 5, "--by", "hormon")
    directions = [group["stands_out"] for group in result["models"][0]["subgroups"]]
    assert directions == ["too_low", "too_high"]
    assert "no subgroup" not in " ".join(result["headline"]).lower()


@pytest.mark.parametrize(
    ("errors", "expected"),
    [
        ([2.2, -2.2], [0, 1]),
        ([2.1, 2.2, -2.1, -2.2], [1, 3]),  # Only Q is significant.
        ([6, 0, 0, 0, 0, -2.1], [0]),  # One outlier does not lower the criterion for the rest.
        ([9, 4], [0]),
        ([5, 5, 5], []),
        ([1.5, -1.5], []),
        ([9], []),
    ],
)
def test_outlying_subgroups_are_located(errors, expected):
    assert find_indices(errors) == expected


@pytest.mark.parametrize(("group_count", "shared_error"), [(2, 0), (3, 0), (10, 0), (5, 3)])
def test_at_most_five_percent_of_homogeneous_columns_name_a_subgroup(group_count, shared_error):
    variances = np.linspace(0.3, 3, group_count)
    draws = np.random.default_rng(1).normal(shared_error, variances**0.5, (600, group_count))
    # The intercept and the slope each have half of the error rate.
    assert np.mean([bool(find_indices(errors, variances)) for errors in draws]) <= 0.025


@pytest.mark.slow
def test_a_known_prevalence_does_not_inflate_the_error_rate():
    named_count = 0
    for seed in range(200):
        outcome, risk = simulate(6000, mean=-3, seed=seed)
        rows = np.flatnonzero((outcome == 1) | (np.arange(6000) % 8 == 0))
        result = calcheck.assess(
            outcome[rows],
            risk[rows],
            by={"site": rows // 3000},
            population_prevalence=outcome.mean(),
            draws=100,
        )
        named_count += any(group.stands_out for group in result.subgroups)
    assert named_count <= 10
