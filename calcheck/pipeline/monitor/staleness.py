"""Detecting an extract, or the period of a gate, that is older than it should be."""

from datetime import date, datetime
from math import ceil

import numpy as np

from calcheck.cohort.timeline import Timeline
from calcheck.messages.headline.opening import STALE_PERIOD_PREFIX
from calcheck.pipeline.monitor.periods import (
    MAX_DAYS_BY_UNIT,
    compute_period_stop,
    estimate_routine_gap,
    find_last_date,
    format_date,
)
from calcheck.results.monitor import Alarm
from calcheck.settings.durations import SECONDS_PER_DAY, parse_seconds
from calcheck.settings.fields import Settings
from calcheck.settings.names import Metavar, format_setting

UNDECLARED_DELAY_DAYS = 31
"""How long outcomes may be pending if no setting declares their delay."""

_MIN_ALLOWED_DAYS = 6  # A daily feed is stale after a week.
_MAX_HOLIDAY_DAYS = 18
_MIN_EXPECTED_ROWS = 16  # A Poisson process has such a gap with probability exp(-16).
_RECENT_DATE_COUNT = 60


def resolve_as_of(settings: Settings) -> np.datetime64 | None:
    """Return the day of `settings.as_of`, which defaults to today under `fail_on_alarm`.

    The default is not stored in `settings`, where it would make an old extract's outcomes due.
    """
    if settings.as_of:
        return np.datetime64(datetime.fromisoformat(settings.as_of).date())
    return np.datetime64(date.today()) if settings.fail_on_alarm else None


def get_declared_delay(settings: Settings) -> int | None:
    """Return the days until an outcome is due by `outcome_delay` or `within` in `settings`."""
    if seconds := parse_seconds(settings.within or ""):
        # A score may be late in its day, and the end of follow-up early in its own.
        return max(ceil(seconds / SECONDS_PER_DAY) + 1, settings.outcome_delay or 0)
    return settings.outcome_delay


def find_stale_alarms(timeline: Timeline, settings: Settings) -> list[Alarm]:
    """Return an alarm, as a list, if `timeline` ends too long before the `as_of` of `settings`.

    Its `size` is the age of the last row in days.
    """
    if (as_of := resolve_as_of(settings)) is None:
        return []
    last_date, unit = find_last_date(timeline), timeline.resolution
    age_days, allowed_days = int((as_of - last_date).astype(int)), _compute_allowed_age(timeline)
    if age_days <= allowed_days:
        return []
    onset = format_date(compute_period_stop(last_date, unit), unit)
    time = format_date(last_date + np.timedelta64(allowed_days + 1, "D"), unit)
    return [Alarm(kind="feed", direction="stale", onset=onset, time=time, size=float(age_days))]


def find_unscored_alarms(timeline: Timeline) -> list[Alarm]:
    """Return an alarm, as a list, if joined outcomes continue after the scores of `timeline`."""
    lags, unit = timeline.unscored_lags, timeline.resolution
    if lags is None:
        return []
    lags = lags[_MIN_EXPECTED_ROWS - 1 :]
    if not len(lags := lags[lags > _compute_allowed_age(timeline)]):
        return []
    last_date = find_last_date(timeline)
    onset = format_date(compute_period_stop(last_date, unit), unit)
    time = format_date(last_date + np.timedelta64(int(lags[0]), "D"), unit)
    return [Alarm(kind="feed", direction="stopped", onset=onset, time=time)]


def _compute_allowed_age(timeline: Timeline) -> int:
    """Return the longest age of the last row, in days, that the gaps between dates explain."""
    rows, unit_days = timeline.unfiltered_rows, MAX_DAYS_BY_UNIT[timeline.resolution]
    days = rows.days[rows.dated_indices]
    totals = np.bincount((days - days.min()).astype(int), rows.row_counts[rows.dated_indices])
    offsets = np.flatnonzero(totals)
    recent = offsets[-_RECENT_DATE_COUNT:]
    routine_gap = max(estimate_routine_gap(days.min() + recent.astype("m8[D]")), unit_days)
    # The longest gap may be an outage. One that has occurred twice is a holiday.
    gaps = np.sort(np.diff(offsets))
    holiday_gap = min(int(gaps[-2]), _MAX_HOLIDAY_DAYS) if len(gaps) > 1 else 0
    days_per_row = (recent[-1] - recent[0] + unit_days) / totals[recent].sum()
    sparse_gap = ceil(_MIN_EXPECTED_ROWS * days_per_row)
    return max(_MIN_ALLOWED_DAYS, 2 * routine_gap, holiday_gap, sparse_gap) + unit_days - 1


def explain_stale_period(
    timeline: Timeline, stop: str, every: str, settings: Settings, *, needs_outcomes: bool
) -> str | None:
    """Return why the period of the unit `every` that ends at `stop` is stale, or else None.

    It is stale if the next period of `timeline` should be available by now: ended and, if the
    gate `needs_outcomes`, past the delay that `settings` declare.
    """
    last_date, declared_delay = find_last_date(timeline), get_declared_delay(settings)
    next_last_day = compute_period_stop(np.datetime64(stop), every) - np.timedelta64(1, "D")
    delay = UNDECLARED_DELAY_DAYS if declared_delay is None else declared_delay
    due_date = next_last_day + np.timedelta64(delay if needs_outcomes else 0, "D")
    as_of = resolve_as_of(settings)
    is_due = as_of is None or not settings.as_of or due_date <= as_of
    if needs_outcomes and is_due and due_date <= last_date:
        return (
            f"{STALE_PERIOD_PREFIX}: the rows run to {last_date}, but their outcomes are "
            f"incomplete from {stop}. Supply them or, if they take longer than {delay:,} days, "
            f"give {format_setting('outcome_delay', Metavar('DAYS'))}."
        )
    if as_of is None or as_of < due_date or not find_stale_alarms(timeline, settings):
        return None
    return (
        f"{STALE_PERIOD_PREFIX}: the last row is dated {last_date}, and "
        f"{format_setting('as_of')} is {as_of}. Supply a current extract, or give the date of this "
        f"one as {format_setting('as_of', Metavar('DATE'))}."
    )
