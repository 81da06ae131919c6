"""The `monitor` job for model versions: each one's own charts, and one feed for all."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from calcheck.assessment.gates.alarms import build_alarm_gate
from calcheck.assessment.gates.syntax import GateCondition
from calcheck.assessment.gates.targets import select_gate_targets
from calcheck.assessment.gates.verdicts import combine_gate_verdicts
from calcheck.assessment.run_summary import build_study_context, sort_notes
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.groups import Grouping
from calcheck.cohort.versions import select_unfiltered_rows
from calcheck.errors import CalcheckError
from calcheck.messages.headline.monitor_targets import build_targets_headline
from calcheck.messages.monitoring_targets import iter_target_findings
from calcheck.messages.monitoring_versions import (
    build_no_reference_note,
    build_uncharted_version_note,
    iter_version_findings,
)
from calcheck.messages.target_notes import merge_target_notes
from calcheck.pipeline.monitor.detection import inspect_feed
from calcheck.pipeline.monitor.drift_alarms import sort_and_mark_past
from calcheck.pipeline.monitor.feed_series import build_feed_series
from calcheck.pipeline.monitor.feed_streams import build_feed_streams
from calcheck.pipeline.monitor.gates import merge_gates, prepare_period_gates
from calcheck.pipeline.monitor.job import monitor_cohort
from calcheck.pipeline.monitor.outcome_alarms import inspect_outcomes
from calcheck.pipeline.monitor.period_assessment import assess_periods, build_empty_assessment
from calcheck.pipeline.monitor.periods import build_calendar, parse_date_range
from calcheck.pipeline.monitor.target_gates import (
    evaluate_shared_alarm_gate,
    evaluate_target_period_gates,
)
from calcheck.pipeline.monitor.targets import build_target, get_feed_key
from calcheck.pipeline.monitor.version_lifetimes import close_episode, describe_lifetimes
from calcheck.pipeline.monitor.version_overlap import (
    compare_versions,
    find_overlaps,
    find_repeated_scores,
)
from calcheck.progress import track_progress
from calcheck.results.episodes import FeedSeries
from calcheck.results.gates import Gate
from calcheck.results.monitor import Alarm, MonitorResult
from calcheck.results.monitor_targets import (
    ModelVersion,
    MonitoredTarget,
    MultiTargetMonitorResult,
    TargetAlarm,
)
from calcheck.results.notes import Note
from calcheck.settings.fields import Settings
from calcheck.stats.arrays import Mask

# A release moves rows between versions, so these are faults of the whole feed only.
_SHARED_DIRECTIONS = {"stopped", "volume", "stale", "outcomes_stopped", "outcomes_pending"}


class _MonitoredVersion(NamedTuple):
    """A `version`, with the rows and the results of each target under the target's own name."""

    version: ModelVersion
    cohorts: list[Cohort]
    targets: list[MonitoredTarget]


def monitor_versions(
    cohort: Cohort, grouping: Grouping, settings: Settings
) -> MultiTargetMonitorResult:
    """Return the periods, charts and alarms of each version in `grouping`, and the gates.

    `grouping` covers the unfiltered rows of `cohort`. The gates of `settings` judge live versions.
    """
    assert cohort.timeline
    conditions, settings = prepare_period_gates(settings)
    for condition in conditions:
        select_gate_targets(condition, cohort.targets)
    parts, rows = cohort.split_by_target(), cohort.timeline.unfiltered_rows
    versions = describe_lifetimes(cohort.timeline, grouping, settings.false_alarm)
    incomplete_masks = [_find_incomplete_rows(part, settings) for part in parts]
    monitored = [
        _monitor_version(parts, incomplete_masks, grouping, version, settings)
        for version in track_progress(versions, "Versions")
    ]
    if not any(target.monitored for entry in monitored for target in entry.targets):
        raise CalcheckError(
            f"No version can be charted. {monitored[0].targets[0].notes[-1].message}"
        )
    overlaps = list(find_overlaps(rows, grouping))
    feeds = [
        _inspect_shared_feed(part, find_repeated_scores(overlaps, rows), settings) for part in parts
    ]
    targets = [target for entry in monitored for target in _name_targets(entry, feeds)]
    alarms = _merge_alarms(targets, feeds, settings.since)
    comparisons = [
        comparison
        for overlap in overlaps
        for part in parts
        if (comparison := compare_versions(part, overlap, settings))
    ]
    gates = _evaluate_gates(conditions, monitored, alarms, settings)
    result = MultiTargetMonitorResult(
        settings=settings.to_record("monitor"),
        notes=sort_notes([*_select_input_notes(cohort, targets), *merge_target_notes(targets)]),
        input=cohort.input,
        context=build_study_context(settings),
        every=build_calendar(cohort.timeline, settings.every).every,
        targets=targets,
        alarms=alarms,
        findings=[
            *iter_version_findings(versions, comparisons),
            *iter_target_findings(targets, alarms, settings),
        ],
        gates=gates,
        verdict=combine_gate_verdicts(gates),
        versions=versions,
        comparisons=comparisons,
    )
    return replace(result, headline=build_targets_headline(result))


def _select_input_notes(cohort: Cohort, targets: Sequence[MonitoredTarget]) -> list[Note]:
    """Omit the note on repeated rows if patients repeat only between the versions of `targets`."""
    has_repeats = any(target.overall.patients != target.overall.n for target in targets)
    return [note for note in cohort.notes if has_repeats or note.code != "repeated_rows"]


def _find_incomplete_rows(cohort: Cohort, settings: Settings) -> Mask:
    """Use the whole feed, as a new version has no earlier rows to show that outcomes are late."""
    assert cohort.timeline
    streams = build_feed_streams(cohort.timeline.unfiltered_rows)
    return inspect_outcomes(cohort.timeline, streams, settings).is_incomplete


def _monitor_version(
    parts: Sequence[Cohort],
    incomplete_masks: Sequence[Mask],
    grouping: Grouping,
    version: ModelVersion,
    settings: Settings,
) -> _MonitoredVersion:
    is_member = grouping.codes == grouping.categories.index(version.name)
    cohorts = [select_unfiltered_rows(part, is_member) for part in parts]
    false_alarm = version.false_alarm / len(parts)
    own_settings = replace(settings, gate=(), fail_on_alarm=False, false_alarm=false_alarm)
    targets = []
    for cohort, is_incomplete in zip(cohorts, incomplete_masks, strict=True):
        assert cohort.timeline
        result = _monitor_rows(cohort, is_incomplete[is_member], own_settings)
        alarms = [alarm for alarm in result.alarms if alarm.direction not in _SHARED_DIRECTIONS]
        if version.retired:
            alarms = [close_episode(alarm, version, cohort.timeline.resolution) for alarm in alarms]
            result = replace(result, notes=[replace(n, severity="detail") for n in result.notes])
        is_gated = bool(settings.gate) and not version.retired
        target = build_target(
            cohort, replace(result, alarms=alarms), false_alarm, is_gated=is_gated
        )
        targets.append(target)
    return _MonitoredVersion(version, cohorts, targets)


def _monitor_rows(cohort: Cohort, is_incomplete: Mask, settings: Settings) -> MonitorResult:
    """Monitor one version's `cohort`, which may lack a reference period or any outcome."""
    if not cohort.design.row_count:
        return _monitor_feed_only(cohort, settings, "None of its rows has a usable outcome.")
    try:
        return monitor_cohort(cohort, settings, is_incomplete)
    except CalcheckError as error:
        if settings.reference_until is None:
            return _monitor_feed_only(cohort, settings, str(error))
    result = _monitor_rows(cohort, is_incomplete, replace(settings, reference_until=None))
    return replace(result, notes=[build_no_reference_note(), *result.notes])


def _monitor_feed_only(cohort: Cohort, settings: Settings, reason: str) -> MonitorResult:
    """Return the feed alarms and the periods' predictions of `cohort`, uncharted for `reason`."""
    assert cohort.timeline
    feed, calendar = (
        inspect_feed(cohort.timeline, settings),
        build_calendar(cohort.timeline, settings.every),
    )
    empty = cohort.select_rows(np.zeros(cohort.design.row_count, bool))
    rows = cohort.timeline.unfiltered_rows
    return MonitorResult(
        settings={},
        notes=[build_uncharted_version_note(reason)],
        input=cohort.input,
        context=build_study_context(settings),
        every=calendar.every,
        overall=build_empty_assessment(cohort),
        periods=list(assess_periods(empty, calendar, feed.is_incomplete, settings)),
        cusum=[],
        alarms=sort_and_mark_past(feed.alarms, settings.since),
        findings=[],
        feed_series=build_feed_series(feed.alarms, rows, feed.streams, calendar),
    )


class _SharedFeed(NamedTuple):
    alarms: list[Alarm]
    series: list[FeedSeries]


def _inspect_shared_feed(cohort: Cohort, is_repeated: Mask, settings: Settings) -> _SharedFeed:
    """Return the faults of the feed of `cohort`, in which `is_repeated` scores add no volume."""
    timeline = select_unfiltered_rows(cohort, ~is_repeated).timeline
    assert timeline
    feed, calendar = inspect_feed(timeline, settings), build_calendar(timeline, settings.every)
    alarms = [alarm for alarm in feed.alarms if alarm.direction in _SHARED_DIRECTIONS]
    return _SharedFeed(
        alarms, build_feed_series(alarms, timeline.unfiltered_rows, feed.streams, calendar)
    )


def _name_targets(
    entry: _MonitoredVersion, feeds: Sequence[_SharedFeed]
) -> Iterator[MonitoredTarget]:
    """Yield the targets of `entry` under unique names, with the series of the shared `feeds`."""
    version = entry.version.name
    for target, feed in zip(entry.targets, feeds, strict=True):
        shared = {(series.column, series.level) for series in feed.series}
        own = [s for s in target.feed_series if (s.column, s.level) not in shared]
        yield replace(
            target,
            name=f"{target.name} ({version})" if feeds[1:] else version,
            kind=target.kind if feeds[1:] and target.kind != "top_class" else "outcome",
            version=version,
            feed_series=[*feed.series, *own],
        )


def _merge_alarms(
    targets: Sequence[MonitoredTarget], feeds: Sequence[_SharedFeed], since: str | None
) -> list[TargetAlarm]:
    shared = {get_feed_key(alarm): alarm for feed in feeds for alarm in feed.alarms}
    alarms = [
        TargetAlarm(**vars(alarm), target=None)
        for alarm in sort_and_mark_past(list(shared.values()), since)
    ]
    alarms += [
        TargetAlarm(**vars(alarm), target=target.name, version=target.version)
        for target in targets
        for alarm in target.alarms
    ]
    return sorted(alarms, key=lambda alarm: parse_date_range(alarm.time) or ())


def _evaluate_gates(
    conditions: Sequence[GateCondition],
    monitored: Sequence[_MonitoredVersion],
    alarms: Sequence[TargetAlarm],
    settings: Settings,
) -> list[Gate]:
    """Return the gates of `conditions` and of `alarms`, on the live versions in `monitored`."""
    by_version = []
    for version, cohorts, targets in monitored:
        if not version.retired:
            gates = evaluate_target_period_gates(conditions, cohorts, targets, settings)
            by_version.append([_label_with_version(gate, version, targets) for gate in gates])
    merged = [merge_gates(gates) for gates in zip(*by_version, strict=True)]
    if not settings.fail_on_alarm:
        return merged
    # A new version has no charts until its first outcomes are due, which is no fault.
    alarm_gates = [
        evaluate_shared_alarm_gate(alarms, conditions, cohorts, targets, settings)
        for version, cohorts, targets in monitored
        if not version.retired
        and any(cohort.ledger.used.rows or cohort.ledger.dropped.rows for cohort in cohorts)
    ]
    unpassed = (gate for gate in alarm_gates if gate.verdict != "pass")
    return [*merged, next(unpassed, build_alarm_gate(alarms))]


def _label_with_version(
    gate: Gate, version: ModelVersion, targets: Sequence[MonitoredTarget]
) -> Gate:
    prefix = "" if targets[1:] else f"{targets[0].label}, "
    checks = [
        replace(check, subject=f"version {version.name}, {check.subject.removeprefix(prefix)}")
        for check in gate.checks
    ]
    return replace(gate, checks=checks)
