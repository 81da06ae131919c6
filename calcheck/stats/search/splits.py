"""The conditions that a search can put on one feature, and the multiplicity of each.

Every condition has a weight that is fixed before the outcomes are read, and the weights of all
conditions sum to at most 1. Its `log_count` is minus the logarithm of that weight.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from calcheck.stats.arrays import Floats, Ints, as_array, maximum, minimum
from calcheck.stats.search.binning import MAX_CUT_COUNT, Bins
from calcheck.stats.search.cuts import MIN_ROW_COUNT
from calcheck.stats.search.features import Condition
from calcheck.stats.search.scoring import Scorer

# The relative weights of a numeric feature's conditions with 0 (missingness), 1 and 2 bounds.
_WEIGHT_BY_BOUND_COUNT = np.array([0.25, 0.8, 0.2])
_MISSING_INDEX = MAX_CUT_COUNT + 1
# Each interval of bins as (first, stop, includes_missing). The first is missing values alone.
_INTERVALS = [(0, 0, True)] + [
    (first, stop, includes_missing)
    for includes_missing in (False, True)
    for stop in range(1, _MISSING_INDEX + 1)
    for first in range(stop)
]
_MEMBERSHIP = np.array(
    [[a <= index < b for index in range(_MISSING_INDEX)] + [flag] for a, b, flag in _INTERVALS],
    float,
)


@dataclass(frozen=True, order=True)
class Split:
    """The condition that a feature's code is in `bin_indices`."""

    feature_index: int
    bin_indices: tuple[int, ...]
    log_count: float = field(compare=False)

    def build_condition(self, bins: Bins) -> Condition:
        """Return the same condition on the feature's values, given its `bins`."""
        known = [index for index in self.bin_indices if index < bins.count - 1]
        includes_missing = len(known) < len(self.bin_indices)
        if bins.category_indices is not None or not known:
            indices = tuple((bins.category_indices or ())[index] for index in known)
            return Condition(self.feature_index, None, None, indices, includes_missing)
        bounds = (None, *bins.cuts, None)
        lower, upper = bounds[known[0]], bounds[known[-1] + 1]
        return Condition(self.feature_index, lower, upper, None, includes_missing)


class SplitFinder:
    """Finds each feature's best conditions from a histogram of `BinnedFeatures.sum_bins`."""

    def __init__(self, bins: list[Bins]) -> None:
        self._bins = bins
        self._offsets = np.cumsum([0] + [b.count for b in bins])
        usable = [i for i, b in enumerate(bins) if b.count > 2 or b.has_missing]
        self._log_feature_count = math.log(max(len(usable), 1))
        self._numeric = [i for i in usable if bins[i].category_indices is None]
        self._categorical = [i for i in usable if bins[i].category_indices is not None]
        # Bins that a feature lacks read a column of zeros, appended to the histogram.
        self._columns = np.full((len(self._numeric), _MISSING_INDEX + 1), -1)
        self._log_counts = np.empty((len(self._numeric), len(_INTERVALS)))
        for row, index in enumerate(self._numeric):
            *known, missing = range(self._offsets[index], self._offsets[index + 1])
            self._columns[row, : len(known)], self._columns[row, -1] = known, missing
            self._log_counts[row] = _count_intervals(len(known), bins[index].has_missing)

    def find_splits(
        self, histogram: Floats, scorer: Scorer, max_row_count: float
    ) -> Iterator[tuple[Split, Floats]]:
        """Yield each feature's best split for either sign of the residual, with its three sums.

        A split keeps at most `max_row_count` rows, and removes at least `MIN_ROW_COUNT`.
        """
        row_count = float(histogram[2, : self._offsets[1]].sum())
        max_row_count = min(max_row_count, row_count - MIN_ROW_COUNT)
        sums = np.column_stack([histogram, np.zeros(3)])[:, self._columns] @ _MEMBERSHIP.T
        for row, column in _select_best(sums, self._log_counts, max_row_count, scorer):
            index, (first, stop, includes_missing) = self._numeric[row], _INTERVALS[column]
            members = (*range(first, stop), *[self._bins[index].count - 1] * includes_missing)
            log_count = self._log_feature_count + float(self._log_counts[row, column])
            yield Split(index, members, log_count), sums[:, row, column]
        for index in self._categorical:
            bin_sums = histogram[:, self._offsets[index] : self._offsets[index + 1]]
            yield from self._find_sets(index, bin_sums, scorer, max_row_count)

    def _find_sets(
        self, index: int, bin_sums: Floats, scorer: Scorer, max_row_count: float
    ) -> Iterator[tuple[Split, Floats]]:
        bins = self._bins[index]
        levels = np.array([*range(bins.count - 2), *[bins.count - 1] * bins.has_missing])
        orders = levels[_order_levels(bin_sums[:, levels], scorer)]
        sums = bin_sums[:, orders].cumsum(axis=2).reshape(3, 1, -1)
        log_counts = np.tile(_count_sets(len(levels)), len(orders))
        for _, column in _select_best(sums, log_counts, max_row_count, scorer):
            order, last = divmod(column, len(levels))
            members = tuple(sorted(orders[order, : last + 1].tolist()))
            log_count = self._log_feature_count + float(log_counts[column])
            yield Split(index, members, log_count), sums[:, 0, column]


def _order_levels(sums: Floats, scorer: Scorer) -> Ints:
    """Return orders of the levels whose prefixes are the sets to score.

    A prefix by residual over variance maximises the statistic. A prefix by z score omits small
    levels, which add more multiplicity than evidence.
    """
    excess, variance = scorer.compute_excess(sums), maximum(sums[1], 1e-9)
    keys = np.array([excess / variance, excess / np.sqrt(variance)])
    return np.argsort(np.concatenate([keys, -keys]), axis=1, kind="stable")


def _select_best(
    sums: Floats, log_counts: Floats, max_row_count: float, scorer: Scorer
) -> Iterator[tuple[int, int]]:
    """Yield (row, column) of each row's best penalised statistic, for either sign."""
    merit = scorer.compute_statistic(sums) - 2 * log_counts
    merit[sums[2] > max_row_count] = -np.inf
    is_positive = scorer.compute_excess(sums) > 0
    for has_sign in (is_positive, ~is_positive):
        signed = np.where(has_sign, merit, -np.inf)
        rows = np.flatnonzero(signed.max(axis=1) > -np.inf)
        yield from zip(rows.tolist(), signed.argmax(axis=1)[rows].tolist(), strict=True)


@cache
def _count_intervals(bin_count: int, has_missing: bool) -> Floats:
    """Return the log count of each of `_INTERVALS`, or inf where the feature has no such one."""
    first, stop, includes_missing = np.array(_INTERVALS).T
    bound_count = (first > 0).astype(int) + ((stop > 0) & (stop < bin_count))
    is_everything = (first == 0) & (stop == bin_count) & (includes_missing == has_missing)
    is_valid = (stop <= bin_count) & (includes_missing <= has_missing) & ~is_everything
    class_sizes = np.bincount(bound_count[is_valid], minlength=3)
    shares = _WEIGHT_BY_BOUND_COUNT / _WEIGHT_BY_BOUND_COUNT[class_sizes > 0].sum()
    log_counts = np.log(maximum(class_sizes, 1) / shares)
    return as_array(np.where(is_valid, log_counts[bound_count], np.inf))


@cache
def _count_sets(level_count: int) -> Floats:
    """Return the log count of a set of 1, 2, ... `level_count` levels.

    Sets of one size share a weight, which falls with the size of the set or of its complement.
    """
    sizes = np.arange(1, level_count + 1)
    weights = 1 / maximum(minimum(sizes, level_count - sizes), 1) ** 2
    # The set of all levels differs from all rows only by the rare categories.
    weights[-1] /= 10
    log_binomials = np.cumsum(np.log((level_count - sizes + 1) / sizes))
    return as_array(log_binomials + np.log(weights.sum() / weights))
