"""The `monitor` job for several targets: the single-target job on each, with one verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from calcheck.assessment.gates.targets import select_gate_targets
from calcheck.assessment.gates.verdicts import combine_gate_verdicts
from calcheck.cohort.cohort import Cohort
from calcheck.errors import CalcheckError
from calcheck.messages.headline.monitor_targets import build_targets_headline
from calcheck.messages.monitoring_targets import (
    build_uncharted_note,
    iter_target_findings,
)
from calcheck.messages.target_notes import merge_target_notes
from calcheck.pipeline.monitor.gates import prepare_period_gates
from calcheck.pipeline.monitor.job import check_monitor_settings, monitor_cohort
from calcheck.pipeline.monitor.periods import parse_date_range
from calcheck.pipeline.monitor.staleness import find_stale_alarms
from calcheck.pipeline.monitor.target_gates import (
    evaluate_shared_alarm_gate,
    evaluate_target_period_gates,
)
from calcheck.progress import track_progress
from calcheck.results.monitor import Alarm, MonitorResult
from calcheck.results.monitor_targets import MonitoredTarget, MultiTargetMonitorResult, TargetAlarm
from calcheck.settings.fields import Settings
from calcheck.text import quote_value


def monitor_targets(cohort: Cohort, settings: Settings) -> MultiTargetMonitorResult:
    """Return each target's periods, charts and alarms in `cohort`, and the gates of `settings`.

    The targets share `settings.false_alarm` equally (Bonferroni), whatever their dependence.
    """
    check_monitor_settings(settings)
    conditions, settings = prepare_period_gates(settings)
    for condition in conditions:  # A mistyped target is refused before the simulations.
        select_gate_targets(condition, cohort.targets)
    cohorts = cohort.split_by_target()
    target_settings = replace(
        settings, gate=(), fail_on_alarm=False, false_alarm=settings.false_alarm / len(cohorts)
    )
    results = _monitor_each_target(cohorts, target_settings)
    targets = [
        build_target(part, result, target_settings.false_alarm, is_gated=bool(conditions))
        for part, result in zip(cohorts, results, strict=True)
    ]
    alarms = merge_target_alarms(targets)
    if cohort.timeline and not settings.as_of:  # Only `fail_on_alarm` makes it default to today.
        stale = find_stale_alarms(cohort.timeline, settings)
        alarms += [TargetAlarm(**vars(alarm), target=None) for alarm in stale]
    gates = evaluate_target_period_gates(conditions, cohorts, targets, settings)
    if settings.fail_on_alarm:
        gates.append(evaluate_shared_alarm_gate(alarms, conditions, cohorts, targets, settings))
    merged = MultiTargetMonitorResult(
        settings=settings.to_record("monitor"),
        notes=sorted(merge_target_notes(targets), key=lambda note: note.severity != "critical"),
        input=cohort.input,
        context=results[0].context,
        every=results[0].every,
        targets=targets,
        alarms=alarms,
        findings=list(iter_target_findings(targets, alarms, settings)),
        gates=gates,
        verdict=combine_gate_verdicts(gates),
    )
    return replace(merged, headline=build_targets_headline(merged))


def _monitor_each_target(cohorts: Sequence[Cohort], settings: Settings) -> list[MonitorResult]:
    """Return a result for each of `cohorts`. An error that all of them raise is the run's."""
    results: dict[int, MonitorResult] = {}
    errors: dict[int, CalcheckError] = {}
    for index, cohort in enumerate(track_progress(cohorts, "Targets")):
        try:
            results[index] = monitor_cohort(cohort, settings)
        except CalcheckError as error:
            errors[index] = error
    if not results:
        raise errors[0]
    for index, cause in errors.items():
        results[index] = _monitor_without_charts(cohorts[index], settings, str(cause))
    return [results[index] for index in range(len(cohorts))]


def _monitor_without_charts(cohort: Cohort, settings: Settings, reason: str) -> MonitorResult:
    """Return the periods and feed alarms of a `cohort` that has no usable reference period."""
    try:
        result = monitor_cohort(cohort, replace(settings, reference_until=None))
    except CalcheckError as error:
        raise CalcheckError(f"For {quote_value(cohort.targets[0].name)}: {error}") from error
    return replace(
        result,
        cusum=[],
        slope_cusum=[],
        subgroup_charts=[],
        episode_curves=[],
        monitored=None,
        alarms=[alarm for alarm in result.alarms if alarm.kind == "feed"],
        notes=[build_uncharted_note(reason), *result.notes],
    )


def build_target(
    cohort: Cohort, result: MonitorResult, false_alarm: float, *, is_gated: bool
) -> MonitoredTarget:
    """Return the `result` of the single-target `cohort`, which had the budget `false_alarm`."""
    (target,) = cohort.targets
    assert target.name is not None
    complete_periods = [period.period for period in result.periods if period.complete]
    return MonitoredTarget(
        name=target.name,
        kind=target.kind,
        notes=result.notes,
        input=result.input,
        overall=result.overall,
        periods=result.periods,
        cusum=result.cusum,
        slope_cusum=result.slope_cusum,
        monitored=result.monitored,
        alarms=result.alarms,
        subgroup_charts=result.subgroup_charts,
        episode_curves=result.episode_curves,
        feed_series=result.feed_series,
        false_alarm=false_alarm,
        gated_period=complete_periods[-1] if is_gated and complete_periods else None,
    )


def merge_target_alarms(targets: Sequence[MonitoredTarget]) -> list[TargetAlarm]:
    """Return the alarms of `targets` by signal time, with a feed alarm of all targets only once."""
    shared = {get_feed_key(alarm) for alarm in targets[0].alarms if alarm.kind == "feed"}
    for target in targets[1:]:
        shared &= {get_feed_key(alarm) for alarm in target.alarms}
    alarms = sorted(_iter_target_alarms(targets), key=lambda a: parse_date_range(a.time) or ())
    merged, reported = [], set()
    for alarm in alarms:
        if (key := get_feed_key(alarm)) not in shared:
            merged.append(alarm)
        elif key not in reported:
            reported.add(key)
            merged.append(replace(alarm, target=None))
    return merged


def _iter_target_alarms(targets: Sequence[MonitoredTarget]) -> Iterator[TargetAlarm]:
    for target in targets:
        yield from (TargetAlarm(**vars(alarm), target=target.name) for alarm in target.alarms)


def get_feed_key(alarm: Alarm) -> tuple[str | None, ...]:
    """Identify a fault by its kind, subgroup and span. Its signal time may differ by target."""
    return alarm.kind, alarm.direction, alarm.column, alarm.level, alarm.onset, alarm.ended
