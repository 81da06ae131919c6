"""Round cut points of a numeric feature, chosen without the outcomes."""

import math
from itertools import pairwise

import numpy as np

from calcheck.stats.arrays import Floats

# The fewest rows on either side of a condition: four times the disclosure minimum.
MIN_ROW_COUNT = 20
_MAX_SIGNIFICANT_DIGITS = 15


def find_cuts(values: Floats, windows: Floats, count: Floats | None) -> dict[float, float]:
    """Return ascending cut points of `values`, each mapped to the step that it is a multiple of.

    `windows` has one row of (lower, upper) quantile levels for each cut point, which is the
    roundest number between those quantiles. With few distinct values, every gap has a cut point.
    Each value stands for `count` rows, if it is given.
    """
    ordered, ranks = _sort_finite(values, count)
    if ranks[-1] < 2 * MIN_ROW_COUNT:
        return {}
    is_new = ordered[1:] != ordered[:-1]
    is_discrete = np.count_nonzero(is_new) <= len(windows)
    if is_discrete:
        gaps = list(pairwise([ordered[0], *ordered[1:][is_new]]))
    else:
        gaps = [_find_gap(ordered, ranks, window) for window in np.floor(windows * (ranks[-1] - 1))]
    cuts_by_rank: dict[int, tuple[float, float]] = {}
    for cut, step in sorted(_round_between(float(a), float(b)) for a, b in gaps if a < b):
        index = ordered.searchsorted(cut)
        rank, value = int(ranks[index]), float(ordered[index])
        # Between the coded values 45 and 55, a bound of 55 is clearer than one of 50.
        is_short = is_discrete and value == float(f"{value:.3g}")
        if MIN_ROW_COUNT <= rank <= ranks[-1] - MIN_ROW_COUNT:
            cuts_by_rank.setdefault(rank, (value if is_short else cut, step))
    return dict(cuts_by_rank.values())


def _sort_finite(values: Floats, count: Floats | None) -> tuple[Floats, Floats]:
    """Return the finite `values` in order, and the number of rows before each, then the total."""
    if count is None:
        ordered = np.sort(values)
        ordered = ordered[ordered.searchsorted(-np.inf, "right") : ordered.searchsorted(np.inf)]
        return ordered, np.arange(len(ordered) + 1.0)
    rows = np.flatnonzero(np.isfinite(values) & (count > 0))
    rows = rows[np.argsort(values[rows])]
    return values[rows], np.concatenate([[0.0], np.cumsum(count[rows])])


def _find_gap(ordered: Floats, ranks: Floats, window: Floats) -> tuple[float, float]:
    """Return the values at the two ranks of `window`, or around the nearer end of their tie."""
    first, last = ranks.searchsorted(window, "right") - 1
    value = ordered[first]
    if value < ordered[last]:
        return value, ordered[last]
    start, stop = ordered.searchsorted(value), ordered.searchsorted(value, "right")
    if stop == len(ordered) or (start > 0 and window[0] - ranks[start] < ranks[stop] - window[1]):
        return ordered[start - 1], value
    return value, ordered[stop]


def _round_between(lower: float, upper: float) -> tuple[float, float]:
    """Return the roundest number in (`lower`, `upper`], and its step (1 or 5 times 10**k)."""
    magnitude = min(math.ceil(math.log10(max(abs(lower), abs(upper), 1e-290))), 307)
    for exponent in range(magnitude, magnitude - _MAX_SIGNIFICANT_DIGITS, -1):
        for multiplier in (5, 1):
            step = multiplier * 10.0**exponent
            # The multiple nearest the midpoint may be `lower` itself, which is excluded.
            nearest = round((lower / 2 + upper / 2) / step)
            for multiple in (nearest, nearest + 1):
                cut = float(f"{multiple * multiplier}e{exponent}")
                if lower < cut <= upper:
                    return cut, step
    return upper, upper - lower
