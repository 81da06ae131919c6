"""All alarms about the supply of predictions, and those for missing and stuck predictions."""

from typing import NamedTuple

import numpy as np

from calcheck.cohort.timeline import Timeline
from calcheck.pipeline.monitor.duplicated_loads import DuplicatedLoads
from calcheck.pipeline.monitor.feed_attribution import (
    ChartedStream,
    attribute_anomalies,
    build_feed_alarm,
)
from calcheck.pipeline.monitor.feed_gaps import iter_stopped_alarms
from calcheck.pipeline.monitor.feed_shifts import iter_score_shift_alarms, iter_volume_alarms
from calcheck.pipeline.monitor.feed_streams import FeedStream
from calcheck.results.monitor import Alarm, FeedDirection
from calcheck.stats.arrays import Floats, Mask, as_array, maximum, minimum
from calcheck.stats.monitoring.feed_anomalies import (
    SIGNAL_LIMIT,
    Anomaly,
    compute_log_likelihood_ratios,
    estimate_earlier_proportion,
    iter_anomalies,
)

# The chart is tuned to the loss of half the predictions, and so ignores a drift of a few percent.
_MISSING_PROPORTION = 0.5
_MIN_MISSING_BASELINE = 0.01  # Applies even if no prediction has been missing so far.
_STUCK_PROPORTION = 1 - 1e-6
# A change of case mix may triple the proportion of a score's modal value, within these bounds.
_CASE_MIX_FACTOR, _STUCK_BASELINE_BOUNDS = 3, (0.1, 0.9)
_MIN_STUCK_DATES = 3  # One date may hold only similar patients, as in a table of counts.
_MIN_RUN_LENGTH = 8  # Fewer consecutive equal predictions cannot reach the limit.
_MIN_STUCK_MAJORITY = 0.8  # A date with a lower proportion is evidence against a stuck value.
_MAX_STUCK_CANDIDATES = 50  # Bounds the work for a score with many distinct values.
_MODE_PATIENT_COUNT = 50  # The first patients, who give the proportion of the modal value.


class _FaultSeries(NamedTuple):
    """One stream's affected and total patient counts, and log likelihood ratios, by date."""

    stream: FeedStream
    affected: Floats
    total: Floats
    log_ratios: Floats


def find_feed_alarms(
    timeline: Timeline, streams: list[FeedStream], duplicates: DuplicatedLoads
) -> list[Alarm]:
    """Return the feed alarms of `timeline` in `streams`, of which the first is the whole file.

    They include those of `duplicates`, whose copies count towards no other change.
    """
    unit = timeline.resolution
    risks = [timeline.unfiltered_rows.prediction.risk[stream.rows] for stream in streams]
    missing = list(map(_build_missing_series, streams, risks, strict=True))
    alarms = [_build_alarm("missing", *fault, unit) for fault in _find_faults(missing, unit)]
    is_stuck = np.zeros(len(duplicates.is_copy), bool)
    for value in _find_stuck_candidates(streams, risks, unit):
        stuck = [
            _build_stuck_series(stream, risk, value, unit)
            for stream, risk in zip(streams, risks, strict=True)
        ]
        for series, anomaly in _find_faults(stuck, unit):
            alarms.append(_build_alarm("stuck", series, anomaly, unit))
            step, rows = series.stream.step, series.stream.rows
            rows = rows[(step >= anomaly.signal) & (step <= (anomaly.recovery or np.inf))]
            is_stuck[rows] |= timeline.unfiltered_rows.prediction.risk[rows] == value
    return [
        *alarms,
        *iter_stopped_alarms(streams, unit),
        *duplicates.alarms,
        *iter_score_shift_alarms(timeline, streams, duplicates.is_copy | is_stuck),
        *iter_volume_alarms(timeline, streams, duplicates.is_copy),
    ]


def _build_missing_series(stream: FeedStream, risk: Floats) -> _FaultSeries:
    """Count missing predictions after the stream's first, when the model was deployed."""
    is_deployed = np.logical_or.accumulate(~np.isnan(risk))
    missing = stream.count_by_date(is_deployed & np.isnan(risk))
    total = stream.total if is_deployed[0] else stream.count_by_date(is_deployed)
    baseline: Floats = np.zeros(len(total))
    if missing.any():
        baseline = estimate_earlier_proportion(missing, total, stream.weekday)
    baseline = maximum(baseline, _MIN_MISSING_BASELINE)
    log_ratios = compute_log_likelihood_ratios(missing, total, baseline, _MISSING_PROPORTION)
    return _FaultSeries(stream, missing, total, log_ratios)


def _find_stuck_candidates(streams: list[FeedStream], risks: list[Floats], unit: str) -> Floats:
    """Return the predictions that have a long run and fill several dates of one stream."""
    date_counts: dict[float, int] = {}
    for stream, risk in zip(streams, risks, strict=True):
        if not (has_risk := ~np.isnan(risk)).any():
            continue
        values, counts = risk[has_risk], stream.patient_counts[has_risk]
        starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
        if len(long_runs := starts[np.add.reduceat(counts, starts) >= _MIN_RUN_LENGTH]):
            is_candidate = np.isin(risk, values[long_runs])
            for value, count in _count_filled_dates(stream, risk, is_candidate).items():
                date_counts[value] = max(date_counts.get(value, 0), count)
    min_count = _MIN_STUCK_DATES if unit == "day" else 1
    candidates = [value for value, count in date_counts.items() if count >= min_count]
    candidates.sort(key=date_counts.__getitem__, reverse=True)
    return as_array(candidates[:_MAX_STUCK_CANDIDATES])


def _count_filled_dates(stream: FeedStream, risk: Floats, is_candidate: Mask) -> dict[float, int]:
    """Return the number of dates on which each `is_candidate` value is nearly every `risk`."""
    values, codes = np.unique(risk[is_candidate], return_inverse=True)
    cells, index = np.unique(stream.step[is_candidate] * len(values) + codes, return_inverse=True)
    total = stream.count_by_date(~np.isnan(risk))[cells // len(values)]
    is_filled = (
        np.bincount(index, stream.patient_counts[is_candidate]) > _MIN_STUCK_MAJORITY * total
    )
    counts = np.bincount(cells[is_filled] % len(values), minlength=len(values))
    return dict(zip(values.tolist(), counts.tolist(), strict=True))


def _estimate_modal_proportions(stream: FeedStream, risk: Floats, total: Floats) -> Floats:
    """Return by step the modal value's proportion among the first patients, or 1 until then."""
    last_step = np.searchsorted(total.cumsum(), _MODE_PATIENT_COUNT)
    rows = np.flatnonzero(~np.isnan(risk[: np.searchsorted(stream.step, last_step, "right")]))
    counts = np.bincount(np.unique(risk[rows], return_inverse=True)[1], stream.patient_counts[rows])
    return np.where(np.arange(len(total)) > last_step, counts.max() / counts.sum(), 1)


def _build_stuck_series(stream: FeedStream, risk: Floats, value: float, unit: str) -> _FaultSeries:
    """Count the predictions equal to `value`. A signal takes `_MIN_STUCK_DATES` daily dates."""
    stuck, total = stream.count_by_date(risk == value), stream.count_by_date(~np.isnan(risk))
    baseline = np.ones(len(total))
    if stuck.any():
        modal_proportions = _estimate_modal_proportions(stream, risk, total)
        min_baseline = np.clip(_CASE_MIX_FACTOR * modal_proportions, *_STUCK_BASELINE_BOUNDS)
        baseline = maximum(estimate_earlier_proportion(stuck, total, stream.weekday), min_baseline)
    log_ratios = compute_log_likelihood_ratios(stuck, total, baseline, _STUCK_PROPORTION)
    max_log_ratio = SIGNAL_LIMIT / (_MIN_STUCK_DATES - 0.5) if unit == "day" else np.inf
    return _FaultSeries(stream, stuck, total, minimum(log_ratios, max_log_ratio))


def _find_faults(all_series: list[_FaultSeries], unit: str) -> list[tuple[_FaultSeries, Anomaly]]:
    """Return each fault once, but none on the last day only, which may not have been scored yet."""
    charted = [
        ChartedStream(stream, log_ratios[None], dict.fromkeys(iter_anomalies(log_ratios), 0))
        for stream, _, _, log_ratios in all_series
    ]
    last_step = len(all_series[0].total) - 1
    return [
        (all_series[index], anomaly)
        for index, anomaly in attribute_anomalies(charted)
        if anomaly.onset < last_step or unit != "day"
    ]


def _build_alarm(
    direction: FeedDirection, series: _FaultSeries, anomaly: Anomaly, unit: str
) -> Alarm:
    size = float(series.affected[anomaly.steps].sum() / series.total[anomaly.steps].sum())
    return build_feed_alarm(direction, series.stream, anomaly, unit, size)
