"""Feed alarms about outcomes: those that are overdue, and pending ones recorded as 0."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from calcheck.cohort.timeline import Timeline, UnfilteredRows
from calcheck.pipeline.monitor.feed_streams import FeedStream
from calcheck.pipeline.monitor.late_outcomes import find_incomplete_rows
from calcheck.pipeline.monitor.overdue_outcomes import find_overdue_alarms
from calcheck.pipeline.monitor.periods import format_date
from calcheck.pipeline.monitor.staleness import get_declared_delay, resolve_as_of
from calcheck.results.monitor import Alarm
from calcheck.settings.fields import Settings
from calcheck.stats.arrays import Floats, Mask, as_array, minimum
from calcheck.stats.monitoring.pending_outcomes import SIGNAL_LIMIT, estimate_recording_delay

# Inflated predictions also make events seem absent, so a date's mean risk is capped.
_MAX_RELATIVE_RISK = 2


class OutcomeReport(NamedTuple):
    """The alarms about outcomes, and the mask of the unfiltered rows whose dates lack outcomes."""

    alarms: list[Alarm]
    is_incomplete: Mask


def inspect_outcomes(
    timeline: Timeline, streams: list[FeedStream], settings: Settings
) -> OutcomeReport:
    """Return the overdue and pending outcomes of `timeline` in `streams`, under `settings`."""
    unfiltered = timeline.unfiltered_rows
    is_incomplete = find_incomplete_rows(unfiltered, streams)
    alarms = find_overdue_alarms(timeline, streams, settings)
    if settings.follow_up:  # Censoring already allows for the short follow-up of recent rows.
        return OutcomeReport(alarms, is_incomplete)
    for stream in streams:
        is_assessed = unfiltered.is_used[stream.rows] & ~is_incomplete[stream.rows]
        for alarm, first_step in _iter_unrecorded_events(timeline, stream, is_assessed, settings):
            alarms.append(alarm)
            is_incomplete[stream.rows[stream.step >= first_step]] = True
    return OutcomeReport(alarms, is_incomplete)


def _iter_unrecorded_events(
    timeline: Timeline, stream: FeedStream, is_assessed: Mask, settings: Settings
) -> Iterator[tuple[Alarm, int]]:
    """Yield an alarm if the last dates of `stream` lack events, with the first step to omit.

    If `settings` declare a delay, those events are overdue. Otherwise `size` is a delay to declare.
    """
    observed, expected = _count_events(timeline.unfiltered_rows, stream, is_assessed)
    if not (observed.any() and expected.any()):
        return
    dates, stop = stream.dates, int(np.flatnonzero(expected)[-1]) + 1
    age = (dates[stop - 1] - dates[:stop]).astype(int)
    daily = (as_array(np.bincount(age, counts[:stop])) for counts in (observed, expected))
    if not (delay := estimate_recording_delay(*daily)):
        return
    onset, first_step = (int(np.argmax(age < days)) for days in (delay.days, delay.upper_days))
    baseline = delay.baseline_ratio * expected[onset:stop]
    deficit = (baseline - observed[onset:stop]).cumsum()
    signal = onset + int(np.argmax(deficit >= min(SIGNAL_LIMIT, float(deficit.max()))))
    is_overdue = get_declared_delay(settings) is not None
    # A delay is counted from an explicit `as_of`, and otherwise from the last date.
    as_of = resolve_as_of(settings) if settings.as_of else None
    end = dates[-1] if as_of is None else max(as_of, dates[-1])
    safe_delay = delay.upper_days + int((end - dates[stop - 1]).astype(int))
    alarm = Alarm(
        kind="feed",
        direction="outcomes_stopped" if is_overdue else "outcomes_pending",
        onset=format_date(dates[onset], timeline.resolution),
        time=format_date(dates[signal], timeline.resolution),
        column=stream.column,
        level=stream.category,
        size=float(deficit[-1] / baseline.sum() if is_overdue else safe_delay),
    )
    yield alarm, first_step


def _count_events(
    unfiltered: UnfilteredRows, stream: FeedStream, is_assessed: Mask
) -> tuple[Floats, Floats]:
    """Return the observed and the expected events on each date, in the `is_assessed` rows."""
    observed = stream.count_by_date(is_assessed & unfiltered.is_event[stream.rows])
    total = stream.count_by_date(is_assessed)
    if not total.any():
        return observed, total
    risk = np.where(is_assessed, unfiltered.prediction.risk[stream.rows], 0)
    predicted = np.bincount(stream.step, stream.patient_counts * risk, len(total)).astype(float)
    median_risk = float(np.median(predicted[total > 0] / total[total > 0]))
    return observed, minimum(predicted, _MAX_RELATIVE_RISK * median_risk * total)
