"""The feed alarm for outcomes that are due but missing, overall and by subgroup."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from calcheck.cohort.timeline import Timeline
from calcheck.pipeline.monitor.feed_attribution import (
    ChartedStream,
    attribute_anomalies,
    build_feed_alarm,
)
from calcheck.pipeline.monitor.feed_streams import FeedStream
from calcheck.pipeline.monitor.staleness import UNDECLARED_DELAY_DAYS, get_declared_delay
from calcheck.results.monitor import Alarm
from calcheck.settings.fields import Settings
from calcheck.stats.arrays import Floats, Mask, as_array, maximum, minimum
from calcheck.stats.monitoring.feed_anomalies import (
    SIGNAL_LIMIT,
    compute_log_likelihood_ratios,
    estimate_earlier_proportion,
    iter_anomalies,
)

# The charts signal from about 45% missing or, if no delay is declared, from about 80%.
_FAULT_PROPORTION, _UNDECLARED_FAULT_PROPORTION = 0.9, 1 - 1e-6
_MIN_BASELINE, _MIN_BASELINE_COUNT = 0.05, 20
_MIN_DATE_COUNT = 4  # Outcomes that are late by a long weekend raise no alarm.


class _MissingSeries(NamedTuple):
    """One stream's missing and due outcomes and log likelihood ratios, by date."""

    stream: FeedStream
    missing: Floats
    due: Floats
    log_ratios: Floats


def find_overdue_alarms(
    timeline: Timeline, streams: list[FeedStream], settings: Settings
) -> list[Alarm]:
    """Return the `outcomes_stopped` alarms of `timeline` in `streams`, the first being all rows.

    Unless `settings` declare a delay, an outcome is due a month after the other rows' outcomes.
    """
    unfiltered, unit = timeline.unfiltered_rows, timeline.resolution
    is_due = ~unfiltered.is_pending
    is_missing = is_due & unfiltered.get_omitted_mask("missing_outcome", "missing_follow_up")
    if not is_missing.any():
        return []
    is_declared = get_declared_delay(settings) is not None
    proportion = _FAULT_PROPORTION if is_declared else _UNDECLARED_FAULT_PROPORTION
    max_log_ratio = SIGNAL_LIMIT / (_MIN_DATE_COUNT - 0.5) if unit == "day" else np.inf
    all_series: list[_MissingSeries] = []
    for stream in streams:
        missing, due = (stream.count_by_date(mask[stream.rows]) for mask in (is_missing, is_due))
        log_ratios = minimum(_compute_log_ratios(stream, missing, due, proportion), max_log_ratio)
        all_series.append(_MissingSeries(stream, missing, due, log_ratios))
    if not is_declared:
        all_series = [_omit_pending_dates(series, all_series[0]) for series in all_series]
    return list(_iter_alarms(all_series, unit))


def _iter_alarms(all_series: list[_MissingSeries], unit: str) -> Iterator[Alarm]:
    charted = [
        ChartedStream(stream, log_ratios[None], dict.fromkeys(iter_anomalies(log_ratios), 0))
        for stream, _, _, log_ratios in all_series
    ]
    for index, anomaly in attribute_anomalies(charted):
        stream, missing, due, _ = all_series[index]
        size = float(missing[anomaly.steps].sum() / due[anomaly.steps].sum())
        yield build_feed_alarm("outcomes_stopped", stream, anomaly, unit, size)


def _compute_log_ratios(
    stream: FeedStream, missing: Floats, due: Floats, fault_proportion: float
) -> Floats:
    baseline = maximum(estimate_earlier_proportion(missing, due, stream.weekday), _MIN_BASELINE)
    return compute_log_likelihood_ratios(missing, due, baseline, fault_proportion)


def _omit_pending_dates(series: _MissingSeries, overall: _MissingSeries) -> _MissingSeries:
    """Return `series` without evidence of a fault on dates whose outcomes may just be pending."""
    missing, due, dates = overall.missing, overall.due, series.stream.dates
    if series is not overall and (due - series.due).sum() >= _MIN_BASELINE_COUNT:
        missing, due = maximum(missing - series.missing, 0), maximum(due - series.due, 0)
    log_ratios = _compute_log_ratios(series.stream, missing, due, _FAULT_PROPORTION)
    open_onsets = [a.onset for a in iter_anomalies(log_ratios) if a.end is None]
    end = dates[open_onsets[0] if open_onsets else -1]
    is_pending: Mask = dates > end - np.timedelta64(UNDECLARED_DELAY_DAYS, "D")
    is_ignored = is_pending & (series.log_ratios > 0)
    return series._replace(log_ratios=as_array(np.where(is_ignored, 0, series.log_ratios)))
