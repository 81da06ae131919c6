"""Detecting a few rows that are dated far before or after all the others."""

import numpy as np

from calcheck.stats.arrays import Floats, Ints, Mask

_MIN_ROW_COUNT = 20
_MAX_DATE_COUNT, _MAX_PROPORTION = 5, 0.01  # At each end. One row is always allowed.
# An exponential gap exceeds 5 times the largest of 20 others with probability 1 / C(25, 5).
_GAP_MULTIPLE, _ADJACENT_GAP_COUNT = 5, 20
_MIN_GAP_DAYS = 14
# A date with a tenth of the median row count is a resumed feed, unless its year is wrong.
_MAX_RELATIVE_COUNT, _WRONG_YEAR_DAYS = 0.1, 300


def find_stray_days(days: Ints, counts: Floats | None, unit_days: int) -> Mask:
    """Return the mask of the `days` that are isolated at either end of their range.

    `counts` is the number of patients in each row, and `unit_days` the resolution of `days`.
    """
    if len(days) < 2:
        return np.zeros(len(days), bool)
    first_day = days.min()
    totals = np.bincount(days - first_day, counts).astype(float)
    distinct = np.flatnonzero(totals)
    if totals.sum() < _MIN_ROW_COUNT:
        return np.zeros(len(days), bool)
    totals, gaps = totals[distinct], np.diff(distinct)
    late_count = _count_leading_strays(totals[::-1], gaps[::-1], unit_days)
    stop = len(distinct) - late_count
    early_count = _count_leading_strays(totals[:stop], gaps[: stop - 1], unit_days)
    is_stray = np.zeros(len(days), bool)
    if early_count:
        is_stray |= days < first_day + distinct[early_count]
    if late_count:
        is_stray |= days > first_day + distinct[stop - 1]
    return is_stray


def _count_leading_strays(totals: Floats, gaps: Ints, unit_days: int) -> int:
    """Return how many of the first dates, with row counts `totals`, precede an abnormal gap."""
    max_total = max(1.0, _MAX_PROPORTION * float(totals.sum()))
    for count in range(min(_MAX_DATE_COUNT, len(gaps)), 0, -1):
        gap, adjacent_gaps = gaps[count - 1], gaps[count : count + _ADJACENT_GAP_COUNT]
        max_gap = max(_MIN_GAP_DAYS, _GAP_MULTIPLE * int(adjacent_gaps.max(initial=unit_days)))
        if gap <= max_gap or totals[:count].sum() > max_total:
            continue
        max_count = max(2.0, _MAX_RELATIVE_COUNT * float(np.median(totals[count:])))
        if totals[:count].max() <= max_count or (count == 1 and gap > _WRONG_YEAR_DAYS):
            return count
    return 0
