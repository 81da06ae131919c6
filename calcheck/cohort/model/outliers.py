"""Finding a predictor's isolated extreme values, where the model file gives no range for it."""

import numpy as np

from calcheck.readers.table import Column
from calcheck.results.notes import Note
from calcheck.stats.arrays import Floats, Mask
from calcheck.text import format_count, quote_value

_MIN_DISTINCT_COUNT = 10  # Fewer values are grades, or too few to show a range.
_MAX_OUTLIER_SHARE = 0.1
_DISTANCE_FACTOR = 2  # As for the covariates of an update, in `columns/extrapolation.py`.


def compute_bulk_range(values: Floats) -> tuple[float, float]:
    """Return the range of `values` without those that lie beyond a wide gap in either tail.

    A gap is wide if it doubles the distance from the median of the distinct values. An upper gap
    must do so on the log scale too, which spares the long tail of a skewed measurement.
    """
    distinct = np.unique(values[np.isfinite(values)])
    if len(distinct) < _MIN_DISTINCT_COUNT:
        return -np.inf, np.inf
    median = distinct[len(distinct) // 2]
    upper, lower = distinct[distinct > median], distinct[distinct < median][::-1]
    is_upper_gap = _find_gaps(upper - median)
    if median > 0:
        is_upper_gap &= _find_gaps(np.log(upper / median))
    tail_count = max(1, int(_MAX_OUTLIER_SHARE * len(distinct)))
    return (
        _find_bound(lower, _find_gaps(median - lower), tail_count),
        _find_bound(upper, is_upper_gap, tail_count),
    )


def _find_gaps(distances: Floats) -> Mask:
    """Return whether a wide gap follows each of the ascending `distances` but the last."""
    return distances[1:] > _DISTANCE_FACTOR * distances[:-1]


def _find_bound(side: Floats, is_gap: Mask, tail_count: int) -> float:
    """Return the first value of `side` that precedes a gap and at most `tail_count` values."""
    bounds = side[:-1][-tail_count:][is_gap[-tail_count:]]
    return float(bounds[0] if len(bounds) else side[-1])


def build_outlier_note(column: Column, rows: Mask, bounds: tuple[float, float]) -> Note:
    """Return the warning for the `rows` of `column` that lie far outside `bounds`."""
    message = (
        f"No risk for {format_count(int(rows.sum()), 'row')} where {quote_value(column.name)} is "
        f"far outside the other rows' {bounds[0]:g} to {bounds[1]:g}: "
        f"{column.format_examples(rows)}. Check its units and missing-value codes. If it is real, "
        "give the column's range under `ranges:` in the model file."
    )
    return Note("extrapolation", message, "warning")
