"""Which levels of the calibration hierarchy the data contradict (Van Calster et al. 2016)."""

from functools import partial
from itertools import chain
from math import inf
from statistics import NormalDist

from calcheck.stats.estimate import Estimate
from calcheck.stats.mean_error import select_mean_measure
from calcheck.stats.measures.registry import Metrics

_HIERARCHY_LEVELS = ("mean", "weak", "moderate")


def find_contradicted_levels(metrics: Metrics, confidence_level: float) -> list[str]:
    """Return the hierarchy levels that `metrics` contradict; each implies those after it.

    The three tests share the error rate `1 - confidence_level`, so at least one must be significant
    after Bonferroni's correction. The uncorrected intervals then select the levels.
    """
    tests = _list_tests(metrics)
    compare = partial(compare_with_bonferroni, confidence_level=confidence_level)
    if not any(compare(*pair, comparison_count=len(tests)) for pair in chain(*tests)):
        return []
    is_contradicted = [any(value.compare_to(ideal) for value, ideal in test) for test in tests]
    return list(_HIERARCHY_LEVELS[is_contradicted.index(True) :])


def has_calibration_interval(metrics: Metrics) -> bool:
    """Return whether `metrics` has an interval that `find_contradicted_levels` can test."""
    values = (value for value, _ in chain(*_list_tests(metrics)))
    return any(value.lower is not None or value.upper is not None for value in values)


def compute_test_statistic(metrics: Metrics, confidence_level: float) -> tuple[float, float]:
    """Return the largest absolute z score of the tests on `metrics`, and its critical value.

    Each z score is derived from the limit at `confidence_level` on the side of the ideal value.
    """
    quantile, tail, tests = NormalDist().inv_cdf, (1 + confidence_level) / 2, _list_tests(metrics)
    ratios = [_compute_margin_ratio(value, ideal) for test in tests for value, ideal in test]
    return max(ratios) * quantile(tail), quantile(1 - (1 - tail) / len(tests))


def _compute_margin_ratio(value: Estimate, ideal: float) -> float:
    """Return the distance to `ideal` over that to the limit, or 0 if the interval contains it."""
    limit = {1: value.lower, -1: value.upper}.get(value.compare_to(ideal))
    if value.estimate is None or limit is None:
        return 0
    return (value.estimate - ideal) / (value.estimate - limit) if limit != value.estimate else inf


def _list_tests(metrics: Metrics) -> list[list[tuple[Estimate, float]]]:
    """Return the estimates and ideal values for each level of the hierarchy."""
    return [
        [select_mean_measure(metrics)],
        [(metrics.slope, 1)],
        [(metrics.ici, 0), (metrics.emax, 0)],
    ]


def compare_with_bonferroni(
    value: Estimate, ideal: float, *, comparison_count: int, confidence_level: float
) -> int:
    """Return `value.compare_to(ideal)` after Bonferroni's correction for `comparison_count` tests.

    `confidence_level` is that of the uncorrected interval.
    """
    if value.estimate is None:
        return 0
    quantile, tail = NormalDist().inv_cdf, (1 - confidence_level) / 2
    inflation = quantile(tail / comparison_count) / quantile(tail)
    return value.shift(-value.estimate).scale(inflation).compare_to(ideal - value.estimate)
