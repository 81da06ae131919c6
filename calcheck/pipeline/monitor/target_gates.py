"""The gates of `monitor` for several targets: each target's own gates, merged."""

from collections.abc import Sequence
from dataclasses import replace

from calcheck.assessment.gates.alarms import build_alarm_gate
from calcheck.assessment.gates.syntax import GateCondition
from calcheck.assessment.gates.targets import select_gate_targets
from calcheck.cohort.cohort import Cohort
from calcheck.pipeline.monitor.gates import evaluate_alarm_gate, evaluate_period_gates, merge_gates
from calcheck.results.gates import Gate, GateCheck
from calcheck.results.monitor import Alarm, Period
from calcheck.results.monitor_targets import MonitoredTarget
from calcheck.settings.fields import Settings
from calcheck.stats.estimate import Estimate


def evaluate_target_period_gates(
    conditions: Sequence[GateCondition],
    cohorts: Sequence[Cohort],
    targets: Sequence[MonitoredTarget],
    settings: Settings,
) -> list[Gate]:
    """Return a gate for each of `conditions`, on the latest complete period of its `targets`.

    `cohorts` holds the rows of each target.
    """
    parts: dict[GateCondition, list[Gate]] = {condition: [] for condition in conditions}
    own_conditions = _list_conditions_by_target(list(parts), targets)
    for cohort, target, own in zip(cohorts, targets, own_conditions, strict=True):
        unscoped = [replace(condition, target=None) for condition in own]
        latest = _find_latest_complete_period(target)
        gates = evaluate_period_gates(unscoped, cohort, latest, settings)
        for condition, gate in zip(own, gates, strict=True):
            parts[condition].append(_label_with_target(gate, target))
    return [merge_gates(gates) for gates in parts.values()]


def evaluate_shared_alarm_gate(
    alarms: Sequence[Alarm],
    conditions: Sequence[GateCondition],
    cohorts: Sequence[Cohort],
    targets: Sequence[MonitoredTarget],
    settings: Settings,
) -> Gate:
    """Return the `fail_on_alarm` gate for `alarms`, which are those of all `targets`.

    It cannot pass if a target has no charts, or its cohort lost more rows than `conditions` allow.
    """
    gate = build_alarm_gate(alarms)
    if gate.verdict == "fail":
        return gate
    own_conditions = _list_conditions_by_target(conditions, targets)
    for cohort, target, own in zip(cohorts, targets, own_conditions, strict=True):
        latest = _find_latest_complete_period(target)
        (target_gate,) = evaluate_alarm_gate([], own, cohort, latest, settings)
        if target_gate.reason:
            return target_gate
    undefined = [
        GateCheck(subject=target.label, value=Estimate(), verdict="inconclusive")
        for target in targets
        if not target.monitored
    ]
    if not undefined:
        return gate
    return replace(gate, verdict="inconclusive", checks=[*gate.checks, *undefined])


def _list_conditions_by_target(
    conditions: Sequence[GateCondition], targets: Sequence[MonitoredTarget]
) -> list[list[GateCondition]]:
    """Return, for each of `targets`, the `conditions` that apply to it."""
    by_target: dict[int, list[GateCondition]] = {id(target): [] for target in targets}
    for condition in conditions:
        for target in select_gate_targets(condition, targets):
            by_target[id(target)].append(condition)
    return list(by_target.values())


def _find_latest_complete_period(target: MonitoredTarget) -> Period | None:
    return next((period for period in reversed(target.periods) if period.complete), None)


def _label_with_target(gate: Gate, target: MonitoredTarget) -> Gate:
    checks = [replace(check, subject=f"{target.label}, {check.subject}") for check in gate.checks]
    return replace(gate, checks=checks)
