"""The feed alarm for rows that stopped arriving."""

from collections.abc import Iterator

import numpy as np

from calcheck.cohort.columns.groups import MISSING_CATEGORY
from calcheck.pipeline.monitor.feed_streams import FeedStream
from calcheck.pipeline.monitor.periods import MAX_DAYS_BY_UNIT, format_date
from calcheck.pipeline.monitor.replaced_subgroups import has_replacement
from calcheck.results.monitor import Alarm
from calcheck.stats.arrays import Ints, minimum
from calcheck.stats.monitoring.feed_anomalies import find_annual_gap_end, iter_arrival_gaps

_MAX_GAP_INCREASE_DAYS = 3  # From a weekday to a weekend, or from February to March.


def iter_stopped_alarms(streams: list[FeedStream], unit: str) -> Iterator[Alarm]:
    """Yield the `stopped` alarms of `streams`, the whole file first, with dates of the `unit`."""
    overall, *subgroups = streams
    yield from _iter_gap_alarms(streams, overall, overall.days, unit)
    # The subgroups' clock pauses while the whole file has no rows, for a holiday or a fault.
    gaps = np.diff(overall.days, prepend=overall.days[0])
    clock = minimum(gaps, np.r_[0, gaps[:-1]] + _MAX_GAP_INCREASE_DAYS).cumsum()
    for stream in subgroups:
        if stream.category != MISSING_CATEGORY:  # An end to missing labels is not a fault.
            yield from _iter_gap_alarms(streams, stream, clock, unit)


def _iter_gap_alarms(
    streams: list[FeedStream], stream: FeedStream, clock: Ints, unit: str
) -> Iterator[Alarm]:
    """Yield an alarm for each abnormal gap. `clock` is the elapsed days at each of the dates."""
    active, days = np.flatnonzero(stream.total), stream.days
    for last, delay in iter_arrival_gaps(clock[active], stream.total[active], clock[-1]):
        step, has_resumed = int(active[last]), last + 1 < len(active)
        onset_day = days[step] + MAX_DAYS_BY_UNIT[unit]
        signal_day = max(
            onset_day,
            int(np.interp(clock[step] + delay, clock, days)),
            find_annual_gap_end(days[active[: last + 1]], days[step]),
        )
        if signal_day >= (days[active[last + 1]] if has_resumed else days[-1] + 1):
            continue
        if not has_replacement(streams, stream, step + 1, int(np.searchsorted(days, signal_day))):
            yield Alarm(
                kind="feed",
                direction="stopped",
                onset=format_date(np.datetime64(int(onset_day), "D"), unit),
                time=format_date(np.datetime64(int(signal_day), "D"), unit),
                ended=format_date(stream.dates[active[last + 1]], unit) if has_resumed else None,
                column=stream.column,
                level=stream.category,
            )
