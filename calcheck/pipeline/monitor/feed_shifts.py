"""Feed alarms for an abrupt change in the scores or in the number of rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from calcheck.cohort.columns.groups import MISSING_CATEGORY
from calcheck.cohort.timeline import Timeline
from calcheck.pipeline.monitor.feed_attribution import (
    ChartedStream,
    attribute_anomalies,
    build_feed_alarm,
)
from calcheck.pipeline.monitor.feed_streams import FeedStream
from calcheck.pipeline.monitor.replaced_subgroups import has_replacement, is_new_majority
from calcheck.results.monitor import Alarm
from calcheck.stats.arrays import Mask
from calcheck.stats.monitoring.adaptive_charts import ChartRun
from calcheck.stats.monitoring.score_shift import ScoreSeries
from calcheck.stats.monitoring.volume import VolumeSeries
from calcheck.stats.numerics import logit

_MIN_RISK = 1e-6  # A fixed bound for risks of 0 and 1, as one from the data would use later rows.


def iter_score_shift_alarms(
    timeline: Timeline, streams: list[FeedStream], is_excluded: Mask
) -> Iterator[Alarm]:
    """Yield the `score_shift` alarms of `streams`, without the `is_excluded` rows of `timeline`."""
    risk = timeline.unfiltered_rows.prediction.risk
    is_scored = ~(np.isnan(risk) | is_excluded)
    log_odds = logit(np.where(is_scored, risk, 0.5).clip(_MIN_RISK, 1 - _MIN_RISK))
    series = [
        ScoreSeries.from_rows(
            stream.days,
            stream.step,
            log_odds[stream.rows],
            stream.patient_counts * is_scored[stream.rows],
        )
        for stream in streams
    ]
    runs = [entry.run_charts() for entry in series]
    for index, anomaly in attribute_anomalies(list(map(_attach_run, streams, runs, strict=True))):
        if index == 0 and any(is_new_majority(s, streams[0], anomaly) for s in streams[1:]):
            continue
        shift, spread_ratio = series[index].measure_change(anomaly.steps, runs[index].reference)
        alarm = build_feed_alarm("score_shift", streams[index], anomaly, timeline.resolution, shift)
        yield replace(alarm, spread_ratio=spread_ratio)


def iter_volume_alarms(
    timeline: Timeline, streams: list[FeedStream], is_excluded: Mask
) -> Iterator[Alarm]:
    """Yield the `volume` alarms of `streams`, without the `is_excluded` rows of `timeline`."""
    row_counts = timeline.unfiltered_rows.row_counts * ~is_excluded
    # A change in the number of missing labels is not a change of volume.
    streams = [stream for stream in streams if stream.category != MISSING_CATEGORY]
    series = []
    for stream in streams:
        counts = np.bincount(stream.step, row_counts[stream.rows], len(stream.dates)).astype(float)
        counts[-1] = 0  # The last date may be incomplete.
        series.append(VolumeSeries(stream.days, stream.weekday, counts, stream.total))
    runs = [entry.run_charts() for entry in series]
    for index, anomaly in attribute_anomalies(list(map(_attach_run, streams, runs, strict=True))):
        if has_replacement(streams, streams[index], anomaly.onset, anomaly.signal):
            continue
        ratio = series[index].measure_change(anomaly.steps, runs[index].reference)
        yield build_feed_alarm("volume", streams[index], anomaly, timeline.resolution, ratio)


def _attach_run(stream: FeedStream, run: ChartRun) -> ChartedStream:
    return ChartedStream(stream, run.log_ratios, run.chart_by_anomaly)
