"""Findings about the calibration hierarchy are corrected for three tests."""

from statistics import NormalDist

import pytest

from calcheck.stats.estimate import Estimate
from calcheck.stats.hierarchy import find_contradicted_levels
from calcheck.stats.measures.registry import Metrics


@pytest.mark.parametrize(("p", "levels"), [(0.04, []), (0.018, []), (0.015, ["weak", "moderate"])])
def test_a_slope_alone_must_be_significant_at_a_third_of_alpha(p, levels):
    estimate = 1 - NormalDist().inv_cdf(p / 2) * 0.1
    slope = Estimate(estimate, estimate - 0.196, estimate + 0.196)
    assert find_contradicted_levels(Metrics(slope=slope), 0.95) == levels


def test_uncorrected_intervals_select_the_levels_once_one_test_is_significant():
    metrics = Metrics(intercept=Estimate(0.21, 0.01, 0.41), slope=Estimate(0.5, 0.4, 0.6))
    assert find_contradicted_levels(metrics, 0.95) == ["mean", "weak", "moderate"]
