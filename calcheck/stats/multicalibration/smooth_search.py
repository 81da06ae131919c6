"""Screening linear, hinge and product terms by their score statistics."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import log

import numpy as np
from numpy.typing import NDArray

from calcheck.stats.arrays import Floats, as_array, maximum
from calcheck.stats.design import select_at_ranks
from calcheck.stats.multicalibration.terms import (
    Factor,
    ProductTerm,
    Ramp,
    evaluate_factor,
    round_to_resolution,
)
from calcheck.stats.search.features import Condition, Feature

type _Singles = NDArray[np.float32]

# Single ramps, products and hinged products each have an equal share of the significance level.
_KIND_COUNT = 3
_KNOT_QUANTILES = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
# A ramp is constant beyond this proportion and number of rows, so no bound is an extreme value.
_TAIL_PROPORTION, _MIN_TAIL_COUNT = 0.002, 20
# Bounds and knots are rounded to at most this proportion of the range between the bounds.
_RELATIVE_RESOLUTION = 0.04
# Rarer categories are left to the rules.
_MIN_CATEGORY_PROPORTION = 0.05
# The cost of the products is quadratic in the number of factors.
_MAX_PAIRED_FACTOR_COUNT = 80
# The hinges of this many rows fit in the CPU cache.
_BLOCK_SIZE = 1024
# With less of its information left by the fitted terms, a score is single-precision noise.
_MIN_INFORMATION_PROPORTION = 1e-3


class SmoothSearch:
    """The smooth terms of `features`, whose rows each stand for `count` patients if it is given.

    The terms depend on the features alone, so every fold of a cross-validation shares them.
    """

    def __init__(self, features: Sequence[Feature], count: Floats | None) -> None:
        self._features = features
        self._factors: list[Factor] = []
        self._variants: dict[Factor, list[Ramp]] = {}
        for index, feature in enumerate(features):
            for factor, variants in _iter_factors(index, feature, count):
                self._factors.append(factor)
                self._variants[factor] = variants
        self._values = np.empty((len(self._factors), len(features[0].values)), np.float32)
        self._ramps, self._ramp_rows, bounds = list[Ramp](), list[int](), list[Floats]()
        for row, factor in enumerate(self._factors):
            if isinstance(factor, Condition):
                self._values[row] = evaluate_factor(factor, features)
                continue
            width = factor.upper - factor.lower
            self._values[row] = evaluate_factor(factor, features) / width
            for ramp in [factor, *self._variants[factor]]:
                self._ramps.append(ramp)
                self._ramp_rows.append(row)
                constants = np.array([ramp.lower, ramp.upper, ramp.centre])
                bounds.append((constants - factor.centre) / width)
        self._bounds = np.array(bounds, np.float32).reshape(-1, 3).T[..., None]
        is_known = [~np.isnan(features[factor.feature_index].values) for factor in self._factors]
        self._is_known = np.array(is_known, bool).reshape(self._values.shape)
        self._incomplete_ramps = np.flatnonzero(~self._is_known.all(axis=1)[self._ramp_rows])
        self._incomplete_rows = np.array(self._ramp_rows, int)[self._incomplete_ramps]

    def find_terms(self, columns: Floats, residual: Floats, variance: Floats) -> list[ProductTerm]:
        """Return the best single ramp, the best product, and that product's best hinged variant.

        `residual` and `variance` are each row's weighted values under the fit of the transposed
        design matrix `columns`, for which Rao's score statistics are adjusted.
        """
        if not self._ramps:
            return []
        weights = _build_score_weights(columns, residual, variance)
        ramp_statistics, statistics = self._score_ramps(weights), np.zeros(len(self._factors))
        np.maximum.at(statistics, self._ramp_rows, ramp_statistics)
        best_ramp = self._ramps[int(ramp_statistics.argmax())]
        terms = [ProductTerm((best_ramp,), log(_KIND_COUNT * len(self._ramps)))]
        rows = np.sort(np.argsort(-statistics, kind="stable")[:_MAX_PAIRED_FACTOR_COUNT])
        values = self._values if len(rows) == len(self._values) else self._values[rows]
        first, second = (self._factors[rows[i]] for i in _find_best_pair(values, values, weights))
        pair_count = len(self._factors) * (len(self._factors) + 1) / 2
        terms.append(ProductTerm((first, second), log(_KIND_COUNT * pair_count)))
        terms.append(self._find_hinged_product(first, second, weights, pair_count))
        # A product of two conditions is left to the search for rules.
        return [term for term in terms if term.ramps]

    def _score_ramps(self, weights: _Singles) -> Floats:
        sums, squares = np.zeros((len(weights) - 1, len(self._ramps))), np.zeros(len(self._ramps))
        lower, upper, centre = self._bounds
        for block in _iter_blocks(weights.shape[1]):
            values = self._values[self._ramp_rows, block]
            np.maximum(values, lower, out=values)
            np.minimum(values, upper, out=values)
            values -= centre
            values[self._incomplete_ramps] *= self._is_known[self._incomplete_rows, block]
            sums += weights[1:, block] @ values.T
            squares += np.square(values, out=values) @ weights[0, block]
        return _compute_score_statistics(sums, squares)

    def _find_hinged_product(
        self, first: Factor, second: Factor, weights: _Singles, pair_count: float
    ) -> ProductTerm:
        variants: list[list[Factor]] = [[x, *self._variants[x]] for x in (first, second)]
        left, right = (
            np.array([self._evaluate_scaled(factor) for factor in factors]) for factors in variants
        )
        row, column = _find_best_pair(left, right, weights)
        count = _KIND_COUNT * pair_count * len(left) * len(right)
        return ProductTerm((variants[0][row], variants[1][column]), log(count))

    def _evaluate_scaled(self, factor: Factor) -> _Singles:
        width = factor.upper - factor.lower if isinstance(factor, Ramp) else 1
        return (evaluate_factor(factor, self._features) / width).astype(np.float32)


def _iter_factors(
    index: int, feature: Feature, count: Floats | None
) -> Iterator[tuple[Factor, list[Ramp]]]:
    """Yield the common categories of `feature`, or its linear ramp, each with its variants."""
    is_known = ~np.isnan(feature.values)
    values, count = feature.values[is_known], None if count is None else count[is_known]
    total = len(values) if count is None else round(count.sum())
    if total <= 2 * _MIN_TAIL_COUNT:
        return
    if feature.categories is not None:
        proportions = np.bincount(values.astype(int), count) / total
        for category in np.flatnonzero(proportions >= _MIN_CATEGORY_PROPORTION).tolist():
            yield Condition(index, category_indices=(category,)), []
        return
    tail_count = max(_MIN_TAIL_COUNT, int(_TAIL_PROPORTION * total))
    ranks = np.r_[tail_count, total - 1 - tail_count, (_KNOT_QUANTILES * total).astype(int)]
    ordered_count = None if count is None else count[np.argsort(values)]
    quantiles = select_at_ranks(np.sort(values), ordered_count, ranks)
    if not 0 < quantiles[1] - quantiles[0] < np.inf:
        return
    if np.isin(values, quantiles[:2]).all():
        cut = float(quantiles[1])
        yield from [(Condition(index, upper=cut), []), (Condition(index, lower=cut), [])]
        return
    yield _build_ramps(index, quantiles)


def _build_ramps(index: int, quantiles: Floats) -> tuple[Ramp, list[Ramp]]:
    """Return the linear ramp and its variants, from two bounds and the knots in `quantiles`."""
    width = quantiles[1] - quantiles[0]
    # In a skewed feature, the distance between the outer knots is far less than the width.
    resolution = _RELATIVE_RESOLUTION * min(width, 3 * (quantiles[-1] - quantiles[2]) or width)
    lower, upper, *knots = (round_to_resolution(value, resolution) for value in quantiles)
    inner_knots = sorted({knot for knot in knots if lower < knot < upper})
    hinges = [Ramp(index, knot, upper, knot) for knot in inner_knots]
    hinges += [Ramp(index, lower, knot, knot) for knot in inner_knots]
    linear = Ramp(index, lower, upper, knots[len(knots) // 2])
    # These follow a covariate whose effect levels off at both ends, or in a long tail.
    bounds = [(knots[0], knots[-1]), (knots[1], knots[-2]), (lower, knots[-1]), (knots[0], upper)]
    clipped = [replace(linear, lower=low, upper=high) for low, high in bounds if low < high]
    return linear, [ramp for ramp in dict.fromkeys(hinges + clipped) if ramp != linear]


def _build_score_weights(columns: Floats, residual: Floats, variance: Floats) -> _Singles:
    """Return the rows `variance`, `residual`, and `variance` times the orthonormal `columns`."""
    weighted = columns * variance
    eigenvalues, eigenvectors = np.linalg.eigh(weighted @ columns.T)
    is_identified = eigenvalues > 1e-10 * eigenvalues[-1]
    whitening = (eigenvectors[:, is_identified] / np.sqrt(eigenvalues[is_identified])).T
    projections = whitening @ weighted
    # A penalised fit leaves a small score for its own columns.
    adjusted = residual - (whitening @ (columns @ residual)) @ projections
    return np.vstack([variance, adjusted, projections], dtype=np.float32)


def _find_best_pair(left: _Singles, right: _Singles, weights: _Singles) -> tuple[int, int]:
    """Return the rows of `left` and `right` whose product has the largest score statistic."""
    sums = np.zeros((len(weights) - 1, len(left), len(right)))
    squares = np.zeros(sums.shape[1:])
    for block in _iter_blocks(weights.shape[1]):
        first, second = left[:, block], right[:, block]
        sums += (first * weights[1:, None, block]) @ second.T
        squares += (np.square(first) * weights[0, block]) @ np.square(second).T
    row, column = divmod(int(_compute_score_statistics(sums, squares).argmax()), len(right))
    return (min(row, column), max(row, column)) if left is right else (row, column)


def _compute_score_statistics(sums: Floats, squares: Floats) -> Floats:
    """Return chi-squared from the score `sums[0]`, the projections `sums[1:]` and `squares`."""
    information = squares - np.square(sums[1:]).sum(axis=0)
    is_identified = information > _MIN_INFORMATION_PROPORTION * squares
    return as_array(is_identified * np.square(sums[0]) / maximum(information, 1e-30))


def _iter_blocks(row_count: int) -> Iterator[slice]:
    return (slice(start, start + _BLOCK_SIZE) for start in range(0, row_count, _BLOCK_SIZE))
