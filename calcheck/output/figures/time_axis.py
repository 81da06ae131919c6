"""The horizontal axis of the monitoring figures."""

from collections.abc import Iterable, Sequence
from datetime import date
from math import ceil

import numpy as np
from matplotlib.axes import Axes

from calcheck.results.monitor import Period
from calcheck.stats.arrays import Floats

_MAX_LABEL_COUNT = 4  # As many dates as fit side by side.
# Periods per label, chosen to align with calendar quarters and years.
_LABEL_STEPS = (1, 2, 3, 4, 6, 12)


def to_day_numbers(dates: Sequence[str]) -> Floats:
    """Return the ISO `dates` as days since 1970-01-01."""
    return np.array(dates, "datetime64[D]").astype(float)


def parse_period_start(label: str) -> float:
    """Return the day number on which `label` starts: a date, week, month, quarter or year."""
    year, _, suffix = label.partition("-")
    if suffix.startswith("W"):
        label = date.fromisocalendar(int(year), int(suffix[1:]), 1).isoformat()
    elif suffix.startswith("Q"):
        label = f"{year}-{3 * int(suffix[1:]) - 2:02}"
    return float(to_day_numbers([label])[0])


def compute_midpoints(periods: Sequence[Period]) -> Floats:
    """Return the day number at the middle of each of `periods`."""
    starts = to_day_numbers([period.start for period in periods])
    return (starts + to_day_numbers([period.end for period in periods])) / 2


def merge_periods(period_lists: Iterable[Sequence[Period]]) -> list[Period]:
    """Return one period for each start in `period_lists`, in order. Versions differ in span."""
    by_start = {period.start: period for periods in period_lists for period in periods}
    return [by_start[start] for start in sorted(by_start)]


def label_periods(axes: Axes, periods: Sequence[Period], *, show_labels: bool = True) -> None:
    """Fit the x axis of `axes` to `periods`, with ticks at period starts and `show_labels`."""
    min_step = ceil(len(periods) / _MAX_LABEL_COUNT)
    step = next((step for step in _LABEL_STEPS if step >= min_step), ceil(min_step / 12) * 12)
    tick_periods = periods[::step]
    labels = [period.period if show_labels else "" for period in tick_periods]
    axes.set_xticks(to_day_numbers([period.start for period in tick_periods]), labels)
    axes.set_xlim(*to_day_numbers([periods[0].start, periods[-1].end]))
