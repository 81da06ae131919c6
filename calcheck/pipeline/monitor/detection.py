"""Running every detector of `monitor` on one target of one model."""

from typing import NamedTuple

from calcheck.cohort.cohort import Cohort
from calcheck.cohort.timeline import Timeline
from calcheck.errors import CalcheckError
from calcheck.pipeline.monitor.auc_alarms import add_auc_alarms
from calcheck.pipeline.monitor.chart_input import ChartInput, drop_stuck_rows, reweight_chart_input
from calcheck.pipeline.monitor.drift_alarms import DriftReport, find_drift_alarms
from calcheck.pipeline.monitor.duplicated_loads import find_duplicated_loads
from calcheck.pipeline.monitor.feed_alarms import find_feed_alarms
from calcheck.pipeline.monitor.feed_streams import FeedStream, build_feed_streams
from calcheck.pipeline.monitor.outcome_alarms import inspect_outcomes
from calcheck.pipeline.monitor.staleness import find_stale_alarms, find_unscored_alarms
from calcheck.pipeline.monitor.treatment_alarms import mark_possible_treatment
from calcheck.results.monitor import Alarm
from calcheck.settings.fields import Settings
from calcheck.stats.arrays import Mask
from calcheck.stats.sample import Sample


class FeedReport(NamedTuple):
    """The feed's streams and alarms, and the unfiltered rows that lack outcomes or are copies."""

    streams: list[FeedStream]
    alarms: list[Alarm]
    is_incomplete: Mask
    is_copy: Mask


class AlarmReport(NamedTuple):
    """All `alarms` of a cohort, by signal time, and what they were derived from.

    `complete` and its `sample` are the rows `is_complete` of the cohort.
    """

    alarms: list[Alarm]
    feed: FeedReport
    drift: DriftReport
    charted: ChartInput
    is_complete: Mask
    complete: Cohort
    sample: Sample


def inspect_feed(timeline: Timeline, settings: Settings) -> FeedReport:
    """Return the feed alarms of `timeline` under `settings`."""
    streams = build_feed_streams(timeline.unfiltered_rows)
    outcome_alarms, is_incomplete = inspect_outcomes(timeline, streams, settings)
    duplicates = find_duplicated_loads(timeline, streams)
    alarms = [
        *find_feed_alarms(timeline, streams, duplicates),
        *outcome_alarms,
        *find_unscored_alarms(timeline),
        *find_stale_alarms(timeline, settings),
    ]
    return FeedReport(streams, alarms, is_incomplete, duplicates.is_copy)


def detect_alarms(
    cohort: Cohort, settings: Settings, is_incomplete: Mask | None = None
) -> AlarmReport:
    """Return every alarm of the single-target, single-model `cohort` under `settings`.

    For a part of a feed, `is_incomplete` marks the unfiltered rows whose dates lack outcomes.
    """
    assert cohort.timeline
    feed = inspect_feed(cohort.timeline, settings)
    if is_incomplete is not None:
        feed = feed._replace(is_incomplete=is_incomplete)
    is_complete = ~feed.is_incomplete[cohort.timeline.unfiltered_rows.is_used]
    complete = _select_complete_dates(cohort, is_complete)
    if (is_copy := feed.is_copy[cohort.timeline.unfiltered_rows.is_used] & is_complete).any():
        complete = complete.drop_rows("duplicated", is_copy[is_complete])
        is_complete &= ~is_copy
    assert complete.timeline
    sample = complete.to_sample(complete.predictions[0])
    chart_input = reweight_chart_input(
        ChartInput(sample, complete.timeline.days, complete.timeline.resolution, complete.groupings)
    )
    drift = find_drift_alarms(chart_input, settings, feed.alarms)
    charted = drop_stuck_rows(chart_input, feed.alarms)
    alarms = add_auc_alarms(drift.alarms, charted, cohort.timeline.unfiltered_rows, settings)
    alarms = mark_possible_treatment(alarms, charted, settings)
    return AlarmReport(alarms, feed, drift, charted, is_complete, complete, sample)


def _select_complete_dates(cohort: Cohort, is_complete: Mask) -> Cohort:
    if not is_complete.any():
        raise CalcheckError(
            "Every date with an outcome lacks many others, so calibration cannot be monitored. "
            "Check for outcomes that were left blank."
        )
    return cohort if is_complete.all() else cohort.drop_rows("incomplete_date", ~is_complete)
