"""Detecting rows that two samples share, from their predictions and outcomes alone."""

from collections.abc import Iterator, Sequence

import numpy as np

from calcheck.stats.arrays import Floats, maximum, minimum
from calcheck.stats.curves.fitting import SmoothingOptions, fit_curve
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.sample import Sample

# Where 99% of a sample's risks are distinct, chance matches about 2% of another sample's rows.
_MIN_DISTINCT_PROPORTION = 0.99
# In fewer rows than this, even coarsely rounded risks can all be distinct.
_MIN_DISTINCT_COUNT = 50
# A proportion of rows that is several times what chance matches.
_MAX_CHANCE_MATCHES = 0.15
# A risk with fewer rows has too noisy a rate of its own, so the curve gives its variance.
_MIN_ROWS_FOR_RATE = 20
# Sharing half their rows halves the variance of two samples' difference.
_MAX_VARIANCE_RATIO = 0.5
# Separate samples agree so well with a chance under exp(-9), about 1 in 8,000.
_MIN_SURPRISAL = 9
# Keeps a division and a logarithm finite where rates are 0 or 1, or agree exactly.
_EPSILON = 1e-12
# Single precision, and most programs' default formats, keep at least this many decimals.
_MAX_DECIMALS = 6
# With fewer pairs, even a correlation of 0.6 could be chance.
_MIN_PAIR_COUNT = 30
# Unrelated pairs exceed this z once in about 700 times.
_CRITICAL_Z = 3


def iter_at_common_precision(first: Floats, second: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Yield the risks `first` and `second`, then both rounded to the lower of their precisions."""
    yield first, second
    decimals = min(_count_decimals(first), _count_decimals(second))
    first_rounded, second_rounded = first.round(decimals), second.round(decimals)
    if not (np.array_equal(first_rounded, first) and np.array_equal(second_rounded, second)):
        yield first_rounded, second_rounded


def _count_decimals(risk: Floats) -> int:
    for decimals in range(1, _MAX_DECIMALS):
        if np.abs(risk.round(decimals) - risk).max() < _EPSILON:
            return decimals
    return _MAX_DECIMALS


def is_pairing_uncorrelated(first: Sequence[Floats], second: Sequence[Floats]) -> bool:
    """Return whether `first` and `second` have enough pairs to test, and no positive correlation.

    Under random pairing, Pearson's r has mean 0 and variance 1 / (pairs - 1).
    """
    pair_count = len(first[0])
    return pair_count >= _MIN_PAIR_COUNT and all(
        np.corrcoef(x, y)[0, 1] * np.sqrt(pair_count - 1) < _CRITICAL_Z
        for x, y in zip(first, second, strict=True)
        if np.ptp(x) and np.ptp(y)
    )


def has_shared_rows(first: PredictionTable, second: PredictionTable) -> bool:
    """Return whether the unweighted `first` and `second` agree more than independent samples can.

    They do if many risks match that are too finely recorded to match by chance, or if the event
    rates at their common risks differ by less than independent binomial samples allow.
    """
    _, in_first, in_second = np.intersect1d(first.risk, second.risk, return_indices=True)
    if not len(in_first):
        return False
    for source, target, matched in [(first, second, in_second), (second, first, in_first)]:
        min_count = max(_MIN_DISTINCT_COUNT, _MIN_DISTINCT_PROPORTION * float(source.total.sum()))
        is_distinct = len(source) >= min_count
        if is_distinct and target.total[matched].sum() > _MAX_CHANCE_MATCHES * target.total.sum():
            return True
    if len(in_first) == len(first) == len(second) and _list_counts(first) == _list_counts(second):
        return True
    # The default curve, whichever the user chose, so that the answer depends on the data alone.
    smoothed = fit_curve(Sample.from_table(first), SmoothingOptions()).predict(first[in_first])
    return _is_underdispersed(first[in_first], second[in_second], smoothed)


def _list_counts(table: PredictionTable) -> list[list[float]]:
    return [table.events.tolist(), table.total.tolist()]


def _is_underdispersed(first: PredictionTable, second: PredictionTable, smoothed: Floats) -> bool:
    """Return whether the rates at the common risks differ by less than binomial noise allows."""
    total = first.total + second.total
    rate = np.where(total >= _MIN_ROWS_FOR_RATE, (first.events + second.events) / total, smoothed)
    variance = maximum(rate * (1 - rate), _EPSILON)
    size = first.total * second.total / total
    squares = size * (first.events / first.total - second.events / second.total) ** 2 / variance
    # A risk that expects few events carries only part of a degree of freedom.
    df = minimum(4 * size * variance, 1)
    ratio = max(df @ squares / df.sum(), _EPSILON)
    # Chernoff's bound for chi-squared, and the probability that every rate agrees exactly.
    surprisal = min(df.sum() * (ratio - 1 - np.log(ratio)), np.log1p(8 * size * variance).sum()) / 2
    return bool(ratio < _MAX_VARIANCE_RATIO and surprisal > _MIN_SURPRISAL)
