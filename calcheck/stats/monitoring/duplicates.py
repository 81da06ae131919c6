"""Recognising rows that copy earlier rows, from hashes of rows in date order."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from calcheck.stats.arrays import Floats, Ints, Mask, as_array, maximum, minimum
from calcheck.stats.monitoring.adaptive_charts import (
    ChartRun,
    accumulate_steps,
    run_adaptive_charts,
)
from calcheck.stats.monitoring.feed_anomalies import compute_log_likelihood_ratios

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # Odd, so multiplication is a bijection on 64 bits.
# Coarse or sorted scores repeat no sequence with this many distinct values, rises and falls.
_SEQUENCE_LENGTH, _MIN_DISTINCT_COUNT, _MIN_TURN_COUNT = 12, 8, 3
_MIN_COVERAGE = 0.9  # The proportion of a date's rows that another date must repeat.
_MIN_COARSE_COUNT = 20  # Fewer distinct coarse scores may recur on another date by chance.
_FAULT_PROPORTION, _MIN_BASELINE = 0.3, 0.02
_ROUTINE_REPEAT_FACTOR = 3  # Routine repeats, as of a patient's unchanged score, vary this much.
_REFERENCE_DATE_COUNT, _MIN_REFERENCE_DATE_COUNT = 28, 3
_INDIVISIBLE_LOG_RATIO = -1.0  # For each distinct row of a date without a common divisor.


def hash_columns(columns: Sequence[Ints | Mask]) -> Ints:
    """Return a 64-bit hash of each row of `columns`."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes ^= column.astype(np.uint64, copy=False)
        hashes ^= hashes >> 32
        hashes *= _MULTIPLIER
    return hashes


class Occurrences(NamedTuple):
    """For each row: the previous equal row's step or -1, and its rank and count in its step.

    A row `is_new` if no earlier step has an equal row.
    """

    source_step: Ints
    rank: Ints
    multiplicity: Ints
    is_new: Mask


def _sort_hashes(hashes: Ints) -> tuple[Ints, Mask]:
    """Return a stable order of `hashes`, and whether each in that order equals the one before."""
    # Sorting values with the index in their low bits is several times faster than `argsort`.
    bit_count = len(hashes).bit_length()
    packed = np.sort(hashes >> bit_count << bit_count | np.arange(len(hashes), dtype=np.uint64))
    order, prefixes = (packed & ((1 << bit_count) - 1)).astype(np.intp), packed >> bit_count
    return order, np.r_[False, prefixes[1:] == prefixes[:-1]]


def index_occurrences(hashes: Ints, step: Ints) -> Occurrences | None:
    """Return the occurrences of `hashes` at the sorted indices `step`, or None if all differ."""
    order, is_repeat = _sort_hashes(hashes)
    if not is_repeat.any():
        return None
    step = step[order]
    starts = np.flatnonzero(~is_repeat | (np.diff(step, prepend=-1) != 0))
    sizes = np.diff(starts, append=len(order))
    source_step, rank, multiplicity = np.empty((3, len(order)), np.int32)
    source_step[order] = np.where(is_repeat, np.roll(step, 1), -1)
    rank[order] = np.arange(len(order)) - np.repeat(starts, sizes)
    multiplicity[order] = np.repeat(sizes, sizes)
    is_new = np.empty(len(order), bool)
    is_new[order] = np.repeat(~is_repeat[starts], sizes)
    return Occurrences(source_step, rank, multiplicity, is_new)


def find_repeated_sequences(hashes: Ints, risk: Floats) -> Mask:
    """Return a mask of the rows in a varied sequence of `hashes` and `risk` that came earlier."""
    is_copy, count = np.zeros(len(hashes), bool), len(hashes) - _SEQUENCE_LENGTH + 1
    if count < 2:
        return is_copy
    shifted = [hashes[offset : offset + count] for offset in range(_SEQUENCE_LENGTH)]
    order, is_repeat = _sort_hashes(hash_columns(shifted))
    starts = order[is_repeat]
    windows = sliding_window_view(risk, _SEQUENCE_LENGTH)[starts]
    changes = np.diff(windows)
    turn_count = minimum((changes > 0).sum(axis=1), (changes < 0).sum(axis=1))
    distinct_count = 1 + (np.diff(np.sort(windows)) > 0).sum(axis=1)
    starts = starts[(turn_count >= _MIN_TURN_COUNT) & (distinct_count >= _MIN_DISTINCT_COUNT)]
    for offset in range(_SEQUENCE_LENGTH):
        is_copy[starts + offset] = True
    return is_copy


def find_repeated_dates(source_step: Ints, step: Ints, is_specific: Mask) -> Mask:
    """Return a mask of the rows whose `step` repeats nearly all rows of their `source_step`.

    Each earlier row needs its own distinct match, which a coarse score does not provide. Rows that
    are not `is_specific` may be equal by chance, so more of them are required.
    """
    rows = np.flatnonzero((source_step >= 0) & (source_step < step))
    row_counts = np.bincount(step)
    pairs = source_step[rows].astype(np.int64) * len(row_counts) + step[rows]
    values, counts = np.unique(pairs, return_counts=True)
    is_covered = counts >= _MIN_COVERAGE * row_counts[values // max(len(row_counts), 1)]
    is_copy = np.zeros(len(step), bool)
    for min_count, is_eligible in ((_MIN_DISTINCT_COUNT, is_specific), (_MIN_COARSE_COUNT, True)):
        is_copy[rows[np.isin(pairs, values[is_covered & (counts >= min_count)])]] = True
        is_copy &= is_eligible
    return is_copy


def find_repeated_new_rows(occurrences: Occurrences, step: Ints) -> Mask:
    """Return a mask of the repeats of new rows, if the `step` before also has some.

    A discrete or stuck score has repeats too, but its values are new on its first date only.
    """
    is_first, is_new = occurrences.rank == 0, occurrences.is_new
    is_copy = is_new & ~is_first
    new, distinct, copies = (np.bincount(step, m) for m in (is_new & is_first, is_first, is_copy))
    has_copies = (new >= maximum(_MIN_COVERAGE * distinct, _MIN_DISTINCT_COUNT)) & (copies > 0)
    return as_array(is_copy & (has_copies & np.r_[False, has_copies[:-1]])[step])


def compute_common_divisors(multiplicity: Ints, step: Ints, step_count: int) -> Ints:
    """Return the greatest common divisor of `multiplicity` at each sorted `step`, or 1."""
    divisors, starts = np.ones(step_count, np.intp), np.flatnonzero(np.diff(step, prepend=-1))
    if len(starts):
        divisors[step[starts]] = np.gcd.reduceat(multiplicity, starts)
    return divisors


@dataclass(frozen=True)
class RepeatSeries:
    """By step: all patients, those in `copies`, and those in `repeats`, which may be routine.

    `reloads` are the copies that are never routine, even from the first step.
    `divisors` is the greatest common divisor of the multiplicities of the `distinct` rows.
    """

    total: Floats
    copies: Floats
    repeats: Floats
    reloads: Floats
    distinct: Floats
    divisors: Ints

    def run_chart(self) -> ChartRun:
        """Return one chart, of the strongest evidence from `copies`, `reloads` or `divisors`."""
        return run_adaptive_charts(
            self._estimate_reference, self._compute_log_ratios, len(self.total)
        )

    def _estimate_reference(self, is_usable: Mask) -> Floats:
        """Return the earlier proportions of repeats, and of rows on dates with a common divisor."""
        steps = np.flatnonzero(is_usable & (self.total > 0))
        divisible = self.distinct * (self.divisors > 1)
        values = np.array([self.repeats, self.total, divisible, self.distinct])
        sums, stop = accumulate_steps(values[:, steps]), np.arange(len(self.total))
        stop = np.searchsorted(steps, stop)
        window = sums[:, stop] - sums[:, maximum(stop - _REFERENCE_DATE_COUNT, 0)]
        proportions = _ROUTINE_REPEAT_FACTOR * window[::2] / maximum(window[1::2], 1)
        # A chance multiplicity is even at most half of the time.
        proportions = np.clip(proportions, [[_MIN_BASELINE], [0.5]], 1)
        return as_array(np.where(stop >= _MIN_REFERENCE_DATE_COUNT, proportions, 1))

    def _compute_log_ratios(self, reference: Floats) -> Floats:
        baselines = np.array([reference[0], np.full(len(self.total), _MIN_BASELINE)])
        by_copies = compute_log_likelihood_ratios(
            np.array([self.copies, self.reloads]), self.total, baselines, _FAULT_PROPORTION
        ).max(axis=0)
        by_divisors = np.where(
            self.divisors > 1,
            -(self.distinct - 1) * np.log(reference[1]),
            self.distinct * _INDIVISIBLE_LOG_RATIO,
        )
        return as_array(maximum(by_copies, by_divisors)[None])
