"""Recognising a subgroup that takes over the rows of another, as a new version or name does."""

import numpy as np

from calcheck.cohort.columns.groups import MISSING_CATEGORY
from calcheck.pipeline.monitor.feed_streams import FeedStream
from calcheck.stats.monitoring.feed_anomalies import Anomaly

_HISTORY_DAYS = 180  # Long enough to include the start of a gradual rollout.
_MIN_START_LAG_DAYS = 14  # Subgroups that start closer together were launched together.
_MIN_TRANSFERRED_PROPORTION = 0.5


def has_replacement(streams: list[FeedStream], stream: FeedStream, onset: int, signal: int) -> bool:
    """Return whether `stream` lost its rows to newer `streams`, or gained them from older ones.

    The change is that from the earlier steps to the steps from `onset` to `signal`.
    """
    start = int(np.searchsorted(stream.days, stream.days[onset] - _HISTORY_DAYS))
    start = min(start, onset - 1)

    def compute_change(entry: FeedStream) -> float:
        return float(entry.total[onset : signal + 1].mean() - entry.total[start:onset].mean())

    change, first_day = compute_change(stream), stream.days[stream.step[0]]
    transferred = sum(
        compute_change(other)
        for other in streams
        if other.column == stream.column
        and other.category != MISSING_CATEGORY
        and (first_day - other.days[other.step[0]]) * np.sign(change) >= _MIN_START_LAG_DAYS
    )
    return bool(-transferred * np.sign(change) > _MIN_TRANSFERRED_PROPORTION * abs(change))


def is_new_majority(stream: FeedStream, overall: FeedStream, anomaly: Anomaly) -> bool:
    """Return whether `stream` started with `anomaly` in `overall`, and has most of its rows."""
    steps = slice(anomaly.onset, anomaly.signal + 1)
    is_new = stream.days[stream.step[0]] > stream.days[anomaly.onset] - _MIN_START_LAG_DAYS
    has_majority = stream.total[steps].sum() > overall.total[steps].sum() / 2
    return bool(is_new and has_majority and stream.category != MISSING_CATEGORY)
