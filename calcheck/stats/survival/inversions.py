"""Weighted inversion counts of a sequence, in O(n log n)."""

from collections.abc import Sequence

import numpy as np

from calcheck.stats.arrays import Floats, Ints


def count_inversions(
    key: Ints, larger_weights: Sequence[Floats], smaller_weights: Sequence[Floats]
) -> list[Floats]:
    """Return, for each item of `key`, the weight of the items that it forms an inversion with.

    Each of `larger_weights` is summed over the earlier items with a larger key, and then each of
    `smaller_weights` over the later items with a smaller key.

    This is a wavelet matrix (Claude, Navarro and Ordonez 2015). The items are partitioned stably on
    each bit of the key, from the highest. Items with a common prefix stay together in a run, and a
    pair is counted at the first bit where it differs.
    """
    counters = [_InversionCounter(weight, is_larger=True) for weight in larger_weights]
    counters += [_InversionCounter(weight, is_larger=False) for weight in smaller_weights]
    indices, bounds = np.arange(len(key), dtype=np.int32), np.array([0, len(key)])
    for bit in reversed(range(int(key.max()).bit_length())):
        partition = _BitPartition(key, bit, bounds)
        for counter in counters:
            counter.add_partition(partition)
        key, indices = key.take(partition.order), indices.take(partition.order)
        bounds = partition.bounds
    return [counters.pop(0).get_totals(indices, np.diff(bounds)) for _ in range(len(counters))]


class _BitPartition:
    """A stable partition into the items whose `bit` is clear (low) and those where it is set."""

    def __init__(self, key: Ints, bit: int, bounds: Ints) -> None:
        is_high = (key & (1 << bit)) != 0
        low, high = np.flatnonzero(~is_high), np.flatnonzero(is_high)
        self.order, self.low_count = np.concatenate([low, high]), len(low)
        self.low_bounds = np.searchsorted(low, bounds)
        self.high_bounds = bounds - self.low_bounds
        self.bounds = np.concatenate([self.low_bounds[:-1], len(low) + self.high_bounds])
        low -= np.arange(len(low))
        high -= np.arange(len(high))
        self.highs_before_low, self.lows_before_high = low, high


class _InversionCounter:
    """One weight vector and its inversion totals, in the current order of the items.

    Prefix sums cross the bounds of runs. The excess is constant within a run, so it is stored by
    run and subtracted once, at the end.
    """

    def __init__(self, weight: Floats, *, is_larger: bool) -> None:
        self._weight, self._is_larger = weight, is_larger
        self._total, self._excess = np.zeros(len(weight)), np.zeros(1)

    def add_partition(self, partition: _BitPartition) -> None:
        self._weight = self._weight.take(partition.order)
        self._total = self._total.take(partition.order)
        low_count, excess = partition.low_count, self._excess
        if self._is_larger:
            prefix_sums = compute_prefix_sums(self._weight[low_count:])
            self._total[:low_count] += prefix_sums.take(partition.highs_before_low)
            self._excess = np.r_[excess + prefix_sums[partition.high_bounds[:-1]], excess]
        else:
            prefix_sums = compute_prefix_sums(self._weight[:low_count])
            self._total[low_count:] -= prefix_sums.take(partition.lows_before_high)
            self._excess = np.r_[excess, excess - prefix_sums[partition.low_bounds[1:]]]

    def get_totals(self, indices: Ints, run_sizes: Ints) -> Floats:
        totals = np.empty(len(indices))
        totals[indices] = self._total - np.repeat(self._excess, run_sizes)
        return totals


def compute_prefix_sums(weight: Floats) -> Floats:
    """Return the sum of `weight` before each index, followed by the total."""
    prefix_sums = np.zeros(len(weight) + 1)
    np.cumsum(weight, out=prefix_sums[1:])
    return prefix_sums
