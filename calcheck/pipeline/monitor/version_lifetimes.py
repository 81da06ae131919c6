"""When each model version ran, whether it is retired, and its part of the false-alarm budget."""

from dataclasses import replace

import numpy as np

from calcheck.cohort.columns.dates import Days
from calcheck.cohort.columns.groups import Grouping
from calcheck.cohort.timeline import Timeline
from calcheck.pipeline.monitor.periods import MAX_DAYS_BY_UNIT, compute_period_stop, format_date
from calcheck.results.monitor import Alarm
from calcheck.results.monitor_targets import ModelVersion

_RECENT_DATE_COUNT = 60
_MIN_SILENT_DAYS = 6  # A version that runs beside another is retired after a week without rows.


def compute_version_budget(false_alarm: float, index: int) -> float:
    """Return the part of `false_alarm` for the version at `index`, in order of release.

    The proportions 1/2, 1/6, 1/12, ... sum to 1, so a later release changes no earlier part.
    """
    return false_alarm / ((index + 1) * (index + 2))


def describe_lifetimes(
    timeline: Timeline, grouping: Grouping, false_alarm: float
) -> list[ModelVersion]:
    """Return each version of `grouping` with dates in `timeline`, and its part of `false_alarm`."""
    days = timeline.unfiltered_rows.days
    dates_by_name = {
        name: dates
        for code, name in enumerate(grouping.categories)
        if len(dates := np.unique(days[(grouping.codes == code) & ~np.isnat(days)]))
    }
    all_dates = list(dates_by_name.values())
    return [
        ModelVersion(
            name=name,
            start=str(dates[0]),
            end=str(dates[-1]),
            retired=_is_retired(dates, all_dates, MAX_DAYS_BY_UNIT[timeline.resolution]),
            false_alarm=compute_version_budget(false_alarm, index),
        )
        for index, (name, dates) in enumerate(dates_by_name.items())
    ]


def _is_retired(dates: Days, all_dates: list[Days], unit_days: int) -> bool:
    """Return whether a successor began as `dates` ended, or others ran on for unusually long."""
    if any(other[0] >= dates[-1] and other[-1] > dates[-1] for other in all_dates):
        return True
    silent_days = int((max(other[-1] for other in all_dates) - dates[-1]).astype(int))
    gaps = np.sort(np.diff(dates[-_RECENT_DATE_COUNT:]).astype(int))
    usual_gap = int(gaps[-2]) if len(gaps) > 1 else 0  # The longest gap may precede a rollback.
    return silent_days > max(_MIN_SILENT_DAYS, 2 * usual_gap, unit_days - 1)


def close_episode(alarm: Alarm, version: ModelVersion, unit: str) -> Alarm:
    """Return `alarm` as past, and ended by the retirement of `version`, dated in `unit`."""
    retirement = format_date(compute_period_stop(np.datetime64(version.end), unit), unit)
    return replace(alarm, ended=alarm.ended or retirement, past=True)
