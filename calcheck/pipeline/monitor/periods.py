"""Calendar periods, and the conversion between dates and their labels."""

from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np

from calcheck import limits
from calcheck.assessment.groups import split_rows_by_code
from calcheck.cohort.columns.dates import MAX_DAYS_BY_UNIT as MAX_DAYS_BY_UNIT
from calcheck.cohort.columns.dates import Days, parse_unambiguous_date
from calcheck.cohort.timeline import Timeline, UnfilteredRows
from calcheck.errors import CalcheckError
from calcheck.settings.names import Metavar, format_setting, format_setting_name
from calcheck.stats.arrays import Ints
from calcheck.text import quote_value

_DURATIONS = {
    "day": (1, "D"),
    "week": (7, "D"),
    "month": (1, "M"),
    "quarter": (3, "M"),
    "year": (12, "M"),
}
# ISO weeks begin on a Monday, and NumPy's own weeks on a Thursday.
_ORIGINS = {"D": np.datetime64("1970-01-05"), "M": np.datetime64("1970-01")}


class DateRange(NamedTuple):
    """The days from `start` to before `stop`."""

    start: np.datetime64
    stop: np.datetime64


@dataclass(frozen=True)
class Calendar:
    """Consecutive periods of the unit `every`. `edges` holds each start, then the last stop."""

    every: str
    edges: Days

    @property
    def labels(self) -> list[str]:
        """Each period's label, such as 2021-W05, 2021-02, 2021-Q1 or 2021."""
        return [format_date(day, self.every) for day in self.edges[:-1]]

    def find_period_indices(self, days: Days) -> Ints:
        """Return the index of the period that contains each of `days`."""
        return np.searchsorted(self.edges, days, "right") - 1

    def group_rows_by_period(self, unfiltered: UnfilteredRows) -> list[Ints]:
        """Return, for each period, the indices of its rows in `unfiltered`."""
        dated = unfiltered.dated_indices
        period_indices = self.find_period_indices(unfiltered.days[dated])
        return [dated[rows] for rows in split_rows_by_code(period_indices, len(self.edges) - 1)]

    def count_ended_periods(self, timeline: Timeline) -> int:
        """Return the period count, minus 1 if `timeline` has more rows due in the last period."""
        dates = np.unique(timeline.unfiltered_rows.days[timeline.unfiltered_rows.dated_indices])
        gap = max(estimate_routine_gap(dates), MAX_DAYS_BY_UNIT[timeline.resolution])
        next_date = dates[-1] + np.timedelta64(gap, "D")
        return len(self.edges) - (1 if next_date >= self.edges[-1] else 2)


def estimate_routine_gap(dates: Days) -> int:
    """Return the 90th percentile of the days between consecutive sorted `dates`."""
    gaps = np.diff(dates).astype(int)
    # A fifth of a weekday clinic's gaps are weekends, so this quantile is one of them.
    return int(np.quantile(gaps, 0.9, method="lower")) if len(gaps) else 0


def build_calendar(timeline: Timeline, every: str | None) -> Calendar:
    """Return the periods of the unit `every` that cover `timeline`, including empty ones."""
    resolution = timeline.resolution
    every = every or max("month", resolution, key=MAX_DAYS_BY_UNIT.__getitem__)
    if MAX_DAYS_BY_UNIT[every] < MAX_DAYS_BY_UNIT[resolution]:
        raise CalcheckError(
            f"The dates give only the {resolution}. Use {format_setting('every', resolution)}."
        )
    days = timeline.unfiltered_rows.days[timeline.unfiltered_rows.dated_indices]
    length, unit = _DURATIONS[every]
    origin = _ORIGINS[unit]
    extremes = np.array([days.min(), days.max()]).astype(origin.dtype)
    first, last = (extremes - origin).astype(int) // length
    if last - first >= limits.PERIODS:
        raise CalcheckError(
            f"The dates run from {days.min()} to {days.max()}: more {every}s than the limit of "
            f"{limits.PERIODS:,}. Use a longer {format_setting('every')}, or declare a placeholder "
            f"date with {format_setting('missing', Metavar('DATE'), separator='=')}."
        )
    offsets = (np.arange(first, last + 2) * length).astype(f"m8[{unit}]")
    return Calendar(every, (origin + offsets).astype("M8[D]"))


def format_date(day: np.datetime64, unit: str) -> str:
    """Return the label of the day, week, month, quarter or year (`unit`) that contains `day`."""
    value = day.item()
    assert isinstance(value, date)
    patterns = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}
    return value.strftime(patterns.get(unit, f"%Y-Q{(value.month + 2) // 3}"))


def parse_date_range(label: str | None) -> DateRange | None:
    """Return the days of the date, week, month, quarter or year `label`, or None if it is none."""
    if not (label and (parsed := parse_unambiguous_date(label))):
        return None
    start = np.datetime64(parsed[0])
    return DateRange(start, compute_period_stop(start, parsed[1]))


def compute_period_stop(start: np.datetime64, every: str) -> np.datetime64:
    """Return the day after the period of the unit `every` that begins on `start`."""
    length, unit = _DURATIONS[every]
    stop = start.astype(f"M8[{unit}]") + np.array(length, f"m8[{unit}]")
    return np.datetime64(stop.astype("M8[D]")[()], "D")


def find_last_date(timeline: Timeline) -> np.datetime64:
    """Return the latest date in `timeline`, including the rows that were omitted."""
    return np.datetime64(np.nanmax(timeline.unfiltered_rows.days), "D")


def parse_date_setting(name: str, value: str | None) -> DateRange | None:
    """Return the days that `value` of the setting `name` covers, or None if it is unset."""
    date_range = parse_date_range(value)
    if value is not None and date_range is None:
        raise CalcheckError(
            f"{format_setting_name(name)}: {quote_value(value)} is not a date from 1900 to 2199. "
            "Write it like 2023-06-30, 2023-06, 2023-Q2 or 2023."
        )
    return date_range
