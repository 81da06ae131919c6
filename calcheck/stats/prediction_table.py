"""Distinct predictions with their weights, on which every estimate is computed."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calcheck.stats.arrays import Floats, Ints, Mask, as_array
from calcheck.stats.numerics import (
    BLOCK_SIZE,
    apply_blockwise,
    compute_ranked_quantiles,
    iter_block_slices,
    logit,
    sum_products_by_bin,
)

# Half a percentage point: the maximum error of rounding to two decimals.
_MAX_BOUNDARY_MARGIN = 0.005


@dataclass(frozen=True)
class PredictionTable:
    """Distinct predictions in ascending order, with the weight of events and of all rows."""

    risk: Floats
    log_odds: Floats
    events: Floats
    total: Floats

    def __len__(self) -> int:
        return len(self.risk)

    def __getitem__(self, selection: slice | Mask | Ints) -> PredictionTable:
        arrays = (self.risk, self.log_odds, self.events, self.total)
        return PredictionTable(*(array[selection] for array in arrays))

    def iter_blocks(self) -> Iterable[PredictionTable]:
        """Yield consecutive slices of at most `BLOCK_SIZE` predictions, sized for the CPU cache."""
        if len(self) <= BLOCK_SIZE:
            return [self]
        return map(self.__getitem__, iter_block_slices(len(self)))

    @property
    def non_events(self) -> Floats:
        """The weight of the rows without the event."""
        return self.total - self.events

    @property
    def minority_weight(self) -> float:
        """The total weight of the rarer outcome."""
        events = float(self.events.sum())
        return min(events, float(self.total.sum()) - events)

    def build_grid(self, risk: Floats) -> PredictionTable:
        """Return a zero-weight table at `risk`, with log odds clipped to this table's range."""
        log_odds, zeros = np.clip(logit(risk), *self.log_odds[[0, -1]]), np.zeros(len(risk))
        return PredictionTable(risk, log_odds, zeros, zeros)

    @cached_property
    def rows_before(self) -> Floats:
        """The cumulative weight below each prediction, then the total, rounded to whole rows."""
        row_counts = np.zeros(len(self) + 1)
        self.total.cumsum(out=row_counts[1:])
        return np.rint(row_counts, out=row_counts)

    @property
    def ranks(self) -> Floats:
        """The number of rows up to and including each prediction."""
        return self.rows_before[1:]

    def compute_quantiles(self, probabilities: Floats) -> Floats:
        """Return the weighted quantiles of the risks at `probabilities`."""
        return compute_ranked_quantiles(self.risk, self.ranks, probabilities)

    def find_slice(self, low: float, high: float) -> slice:
        """Return the slice of predictions from `low` to `high` inclusive."""
        start = np.searchsorted(self.risk, low)
        return slice(int(start), int(np.searchsorted(self.risk, high, "right")))

    def compute_bin_starts(self, resolution: int) -> Ints:
        """Return the start indices of bins that are narrow in rank, risk and log odds.

        There are about `resolution` quantile bins, and further cuts on the other two scales.
        """
        if len(self) <= 1.5 * resolution:
            return np.arange(len(self))
        scales = (self.ranks, self.risk, self.log_odds)
        cuts = [
            np.searchsorted(scale, np.linspace(scale[0], scale[-1], count, endpoint=False))
            for scale, count in zip(scales, resolution // np.array([1, 2, 4]), strict=True)
        ]
        # The extremes keep their own bins, as the largest error is often there.
        starts = np.sort(np.concatenate([*cuts, [0, 1, len(self) - 1]]))
        is_new = np.diff(starts, prepend=-1) > 0  # `np.unique` is ten times slower.
        return as_array(starts[is_new])

    def merge_bins(self, starts: Ints) -> PredictionTable:
        """Return one entry for each bin that begins at `starts`, at its mean risk and log odds."""
        if len(starts) == len(self):
            return self
        bins = self.sum_bins(starts)
        risk = sum_products_by_bin(self.total, self.risk, starts) / bins.total
        log_odds = sum_products_by_bin(self.total, self.log_odds, starts) / bins.total
        return PredictionTable(risk, log_odds, bins.events, bins.total)

    def sum_bins(self, starts: Ints) -> PredictionTable:
        """Return one entry for each bin that begins at `starts`, at its lowest risk."""
        events, total = (np.add.reduceat(weight, starts) for weight in (self.events, self.total))
        return PredictionTable(self.risk[starts], self.log_odds[starts], events, total)


def tabulate_unweighted(risk: Floats, is_event: Mask) -> PredictionTable:
    """Return the table of distinct `risk` values, counting each row and its `is_event` once.

    The bits of a positive float sort as it does. Dropping its sign leaves room for the outcome in
    the lowest bit, so a plain sort carries the outcomes along.
    """
    keys = np.asarray(risk, float).view(np.uint64) << 1
    keys |= is_event
    keys.sort()
    outcomes = keys.astype(np.uint8) & 1
    keys >>= 1
    risks, is_new = keys.view(float), keys[1:] != keys[:-1]
    if is_new.all():
        ones = np.broadcast_to(1.0, len(keys))  # Takes no memory.
        return PredictionTable(risks, compute_finite_log_odds(risks), outcomes.astype(float), ones)
    starts = np.flatnonzero(np.r_[True, is_new])
    distinct_risks, events = (risks[starts], np.add.reduceat(outcomes, starts, dtype=float))
    del keys, risks  # Frees their memory for the next arrays.
    total = np.diff(starts, append=len(risk)).astype(float)
    return PredictionTable(distinct_risks, compute_finite_log_odds(distinct_risks), events, total)


def compute_dense_ranks(values: Floats | Ints) -> tuple[Ints, Ints]:
    """Return one row index for each distinct element of `values`, and each row's dense rank."""
    order = np.argsort(values)
    sorted_values = values[order]
    is_new = np.r_[True, sorted_values[1:] != sorted_values[:-1]]
    rank = np.empty(len(values), np.int32)
    rank[order] = np.cumsum(is_new, dtype=np.int32) - 1
    return order[is_new], rank


def compute_finite_log_odds(risk: Floats) -> Floats:
    """Return the log odds of `risk`, with exact 0 and 1 moved inward.

    Those values are below the file's resolution, so they move by half the distance to the nearest
    other prediction, and by at most 0.005.
    """
    log_odds = apply_blockwise(logit, risk)
    if (is_zero := risk == 0).any():
        log_odds[is_zero] = logit(_compute_boundary_margin(risk[~is_zero]))
    if (is_one := risk == 1).any():
        log_odds[is_one] = -logit(_compute_boundary_margin(1 - risk[~is_one]))
    return log_odds


def _compute_boundary_margin(distances: Floats) -> float:
    nearest = float(distances.min(initial=1))
    return float(np.clip(nearest / 2, np.finfo(float).smallest_subnormal, _MAX_BOUNDARY_MARGIN))
