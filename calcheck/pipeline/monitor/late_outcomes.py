"""Finding the dates whose outcomes are incomplete, overall or in a subgroup."""

from collections.abc import Iterator

import numpy as np

from calcheck.cohort.timeline import UnfilteredRows
from calcheck.pipeline.monitor.feed_streams import FeedStream
from calcheck.stats.arrays import Floats, Mask, maximum, minimum
from calcheck.stats.monitoring.feed_anomalies import (
    Anomaly,
    compute_log_likelihood_ratios,
    estimate_earlier_proportion,
    iter_anomalies,
)

# A chart tuned to this proportion of missing outcomes signals from about a tenth.
_FAULT_PROPORTION, _MIN_BASELINE = 0.3, 0.01


def find_incomplete_rows(unfiltered: UnfilteredRows, streams: list[FeedStream]) -> Mask:
    """Return a mask of `unfiltered` for the dates on which one of `streams` lacks many outcomes.

    It covers all of the stream's rows on those dates, as early outcomes are not a random sample.
    """
    is_incomplete = np.zeros(len(unfiltered.days), bool)
    is_missing = unfiltered.get_omitted_mask("missing_outcome", "missing_follow_up")
    if not is_missing.any():
        return is_incomplete
    is_due = ~unfiltered.is_pending
    for stream in streams:
        missing = stream.count_by_date(is_due[stream.rows] & is_missing[stream.rows])
        if missing.any():
            due = stream.count_by_date(is_due[stream.rows])
            is_anomalous = np.zeros(len(due), bool)
            for anomaly in _iter_outcome_anomalies(unfiltered, stream, missing, due):
                is_anomalous[anomaly.steps] = True
            is_incomplete[stream.rows[is_anomalous[stream.step]]] = True
    return is_incomplete


def _iter_outcome_anomalies(
    unfiltered: UnfilteredRows, stream: FeedStream, missing: Floats, due: Floats
) -> Iterator[Anomaly]:
    """Yield intervals with many `missing`, or with a few that explain a minority-class deficit."""

    def detect(fault_proportion: Floats | float, min_baseline: Floats | float) -> Iterator[Anomaly]:
        null = maximum(baseline, min_baseline)
        log_ratios = compute_log_likelihood_ratios(missing, due, null, fault_proportion)
        return iter_anomalies(log_ratios)

    baseline = estimate_earlier_proportion(missing, due, stream.weekday)
    yield from detect(_FAULT_PROPORTION, _MIN_BASELINE)
    observed, predicted = _count_minority_outcomes(unfiltered, stream)
    if not observed.any():
        return
    half_rate = minimum((observed.cumsum() + 1) / (due.cumsum() + 2) / 2, _FAULT_PROPORTION)
    for anomaly in detect(half_rate, _MIN_BASELINE * half_rate / _FAULT_PROPORTION):
        observed_inside, predicted_inside = observed[anomaly.steps], predicted[anomaly.steps]
        if (predicted_before := predicted[: anomaly.onset].sum()) > 0:
            observed_before = observed[: anomaly.onset].sum()
            expected = predicted_inside.sum() * observed_before / predicted_before
            deficit = expected - observed_inside.sum()
            # The margin is three Poisson standard errors.
            if 0 < deficit <= missing[anomaly.steps].sum() + 3 * np.sqrt(expected):
                yield anomaly


def _count_minority_outcomes(
    unfiltered: UnfilteredRows, stream: FeedStream
) -> tuple[Floats, Floats]:
    """Return the observed and the predicted count of the rarer outcome on each date."""
    is_used, is_event = unfiltered.is_used[stream.rows], unfiltered.is_event[stream.rows]
    risk = np.where(is_used, unfiltered.prediction.risk[stream.rows], 0)
    events, total = stream.count_by_date(is_used & is_event), stream.count_by_date(is_used)
    predicted = np.bincount(stream.step, stream.patient_counts * risk, len(total)).astype(float)
    is_event_rarer = events.sum() <= total.sum() / 2
    return (events, predicted) if is_event_rarer else (total - events, total - predicted)
