"""The expected value of perfect information (EVPI) in a validation (Sadatsafavi et al. 2023).

It is the net benefit that is expected to be lost by choosing among the model, treating all and
treating none from this sample. The asymptotic method takes their net benefits as jointly normal.
"""

from collections.abc import Sequence
from functools import cache
from itertools import combinations
from math import asin, pi, sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats
from calcheck.stats.estimate import Estimate

_NORMAL = NormalDist()
# A variance below this fraction of the largest one is rounding error.
_VARIANCE_TOLERANCE = 1e-12
_NODE_COUNT = 32


class StrategyMoments(NamedTuple):
    """The net benefits of treating none, of the model and of treating all, and their covariance."""

    mean: Floats
    covariance: Floats


def pool_strategy_moments(imputations: Sequence[StrategyMoments]) -> StrategyMoments:
    """Return the mean and the total covariance of two or more `imputations`, by Rubin's rules."""
    means = np.array([moments.mean for moments in imputations])
    within = np.mean([moments.covariance for moments in imputations], axis=0)
    return StrategyMoments(means.mean(axis=0), within + (1 + 1 / len(means)) * np.cov(means.T))


def estimate_evpi(moments: StrategyMoments) -> Estimate:
    """Return E[max] - max E of the net benefits in `moments`, or null if they are not finite.

    By Stein's lemma, E[max] has a term for each strategy and one for each pair of strategies.
    """
    if not np.isfinite(moments.covariance).all():
        return Estimate()
    means: list[float] = (moments.mean - moments.mean.max()).tolist()
    diagonal = moments.covariance.diagonal()
    # The variance of the difference between each pair of strategies.
    variances: list[list[float]] = (diagonal[:, None] + diagonal - 2 * moments.covariance).tolist()
    tolerance = _VARIANCE_TOLERANCE * max(map(max, variances))
    # Of two strategies with a known difference, the worse is never chosen.
    candidates: list[int] = []
    for index in sorted(range(3), key=means.__getitem__, reverse=True):
        if all(variances[index][other] > tolerance for other in candidates):
            candidates.append(index)

    def compare_strategies(first: int, second: int) -> float:
        return (means[first] - means[second]) / sqrt(variances[first][second])

    def correlate_differences(first: int, second: int, third: int) -> float:
        left, right = variances[first][second], variances[first][third]
        correlation = (left + right - variances[second][third]) / (2 * sqrt(left * right))
        return min(max(correlation, _VARIANCE_TOLERANCE - 1), 1 - _VARIANCE_TOLERANCE)

    value = 0.0
    for first in candidates[1:]:  # The best strategy's centred mean is 0.
        rivals = [other for other in candidates if other != first]
        scores = [compare_strategies(first, other) for other in rivals]
        if len(rivals) == 1:
            value += means[first] * _NORMAL.cdf(scores[0])
        else:
            correlation = correlate_differences(first, rivals[0], rivals[1])
            value += means[first] * _compute_bivariate_cdf(scores[0], scores[1], correlation)
    for first, second in combinations(candidates, 2):
        score = compare_strategies(first, second)
        term = sqrt(variances[first][second]) * _NORMAL.pdf(score)
        for third in set(candidates) - {first, second}:
            correlation = correlate_differences(first, second, third)
            margin = compare_strategies(first, third) - correlation * score
            term *= _NORMAL.cdf(margin / sqrt(1 - correlation**2))
        value += term
    return Estimate(max(value, 0.0))


def _compute_bivariate_cdf(first: float, second: float, correlation: float) -> float:
    """Return the standard bivariate normal CDF, by integrating its derivative in `correlation`."""
    nodes, weights = _build_quadrature_rule()
    max_angle = asin(correlation)
    sines = np.sin(max_angle * nodes)
    exponents = (first - second * sines) ** 2 / (1 - sines**2) + second**2
    integral = max_angle * float(weights @ np.exp(-exponents / 2))
    return _NORMAL.cdf(first) * _NORMAL.cdf(second) + integral / (2 * pi)


@cache
def _build_quadrature_rule() -> tuple[Floats, Floats]:
    """Return nodes and weights on [0, 1], dense near 1, where the integrand can fall steeply."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODE_COUNT)
    distances = (1 - nodes) / 2
    return 1 - distances**2, weights * distances
