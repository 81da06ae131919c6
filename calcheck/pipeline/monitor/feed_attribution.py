"""Reporting a feed fault once: in its subgroups if the others are unaffected, and else overall.

Each decision uses the steps up to its signal only, so later rows cannot change it.
"""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from calcheck.pipeline.monitor.feed_streams import FeedStream
from calcheck.pipeline.monitor.periods import format_date
from calcheck.results.monitor import Alarm, FeedDirection
from calcheck.stats.arrays import Floats
from calcheck.stats.monitoring.feed_anomalies import SIGNAL_LIMIT, Anomaly

# The log likelihood ratios at which a subgroup counts as affected, and the others as unaffected.
_AFFECTED_LOG_RATIO, _UNAFFECTED_LOG_RATIO = SIGNAL_LIMIT / 2, -SIGNAL_LIMIT / 4


class ChartedStream(NamedTuple):
    """A stream's log likelihood ratios by chart and step, and the chart index of each anomaly."""

    stream: FeedStream
    log_ratios: Floats
    chart_by_anomaly: dict[Anomaly, int]

    def find_open_anomaly(self, step: int) -> Anomaly | None:
        """Return the anomaly that is open at `step`, if there is one."""
        return next((anomaly for anomaly in self.chart_by_anomaly if anomaly.is_open(step)), None)


class _Signal(NamedTuple):
    """Ordered by step, then with the whole file first, then by decreasing evidence."""

    step: int
    is_subgroup: bool
    negative_log_ratio: float
    stream_index: int
    chart: int
    anomaly: Anomaly


def attribute_anomalies(charted: list[ChartedStream]) -> list[tuple[int, Anomaly]]:
    """Return the anomalies to report, with their indices in `charted`, where 0 is overall."""
    queue = sorted(
        _build_signal(charted, index, chart, anomaly)
        for index, entry in enumerate(charted)
        for anomaly, chart in entry.chart_by_anomaly.items()
    )
    reported: list[tuple[int, Anomaly]] = []
    while queue:
        signal = heapq.heappop(queue)
        column = charted[signal.stream_index].stream.column
        covering = [
            anomaly
            for index, anomaly in reported
            if anomaly.is_open(signal.step)
            and (index == 0 or (signal.is_subgroup and charted[index].stream.column != column))
        ]
        if covering:
            for deferred in _iter_deferred_signal(charted, signal, covering[0]):
                heapq.heappush(queue, deferred)
        elif not signal.is_subgroup:
            columns = {e.stream.column for e in charted[1:] if e.find_open_anomaly(signal.step)}
            if not any(_is_confined(charted, signal, name) for name in columns):
                reported.append((0, signal.anomaly))
        elif (overall := charted[0].find_open_anomaly(signal.step)) and not _is_confined(
            charted, signal, column
        ):  # A fault that began in other subgroups has reached the rest.
            onset = max(signal.anomaly.onset, overall.onset)
            if onset < (overall.end or np.inf):
                reported.append((0, overall._replace(onset=onset, signal=signal.step)))
        else:
            reported.append((signal.stream_index, signal.anomaly))
    return reported


def _build_signal(
    charted: list[ChartedStream], index: int, chart: int, anomaly: Anomaly
) -> _Signal:
    log_ratio = float(charted[index].log_ratios[chart, anomaly.onset : anomaly.signal + 1].sum())
    return _Signal(anomaly.signal, index > 0, -log_ratio, index, chart, anomaly)


def _iter_deferred_signal(
    charted: list[ChartedStream], signal: _Signal, covering: Anomaly
) -> Iterator[_Signal]:
    """Yield `signal` at a later step if its anomaly has enough evidence after `covering` ends."""
    if covering.end is None or covering.recovery is None:
        return
    anomaly, onset = signal.anomaly, max(covering.end, signal.anomaly.onset)
    log_ratios = charted[signal.stream_index].log_ratios[signal.chart, onset : anomaly.recovery]
    steps = onset + np.flatnonzero(log_ratios.cumsum() >= SIGNAL_LIMIT)
    if len(steps := steps[steps >= covering.recovery]):
        anomaly = anomaly._replace(onset=onset, signal=int(steps[0]))
        yield _build_signal(charted, signal.stream_index, signal.chart, anomaly)


def _is_confined(charted: list[ChartedStream], signal: _Signal, column: str | None) -> bool:
    """Return whether there is evidence against `signal` in the other subgroups of `column`."""
    steps = slice(signal.anomaly.onset, signal.step + 1)
    log_ratios = [
        float(entry.log_ratios[signal.chart, steps].sum())
        for entry in charted
        if entry.stream.column == column
    ]
    return sum(ratio for ratio in log_ratios if ratio < _AFFECTED_LOG_RATIO) <= (
        _UNAFFECTED_LOG_RATIO
    )


def build_feed_alarm(
    direction: FeedDirection, stream: FeedStream, anomaly: Anomaly, unit: str, size: float
) -> Alarm:
    """Return the alarm of `direction` and `size` for `anomaly` in `stream`, dated by `unit`."""
    end = None if anomaly.end is None else max(anomaly.end, anomaly.signal + 1)
    return Alarm(
        kind="feed",
        direction=direction,
        onset=format_date(stream.dates[anomaly.onset], unit),
        time=format_date(stream.dates[anomaly.signal], unit),
        ended=None if end is None else format_date(stream.dates[end], unit),
        column=stream.column,
        level=stream.category,
        size=size,
    )
