"""The findings and notes of `monitor` for several targets."""

from collections.abc import Iterator, Sequence

from calcheck.messages.monitoring import build_alarm_finding, describe_alarm, iter_closing_findings
from calcheck.messages.targets import describe_target
from calcheck.results.monitor_targets import MonitoredTarget, TargetAlarm
from calcheck.results.notes import Note
from calcheck.settings.fields import MonitoringSettings
from calcheck.text import quote_value


def describe_target_alarm(
    alarm: TargetAlarm, targets: Sequence[MonitoredTarget], *, has_reference: bool
) -> str:
    """Return a clause on `alarm` that names its target among `targets`."""
    target = next((target for target in targets if target.name == alarm.target), None)
    monitored = target.monitored if target else None
    clause = describe_alarm(alarm, monitored, has_reference=has_reference)
    if target is None and targets[0].version:  # It is about the whole feed, or one version.
        return f"for version {quote_value(alarm.version)}, {clause}" if alarm.version else clause
    return f"for {describe_target(target) if target else 'all targets'}, {clause}"


def iter_target_findings(
    targets: Sequence[MonitoredTarget], alarms: list[TargetAlarm], settings: MonitoringSettings
) -> Iterator[Note]:
    """Yield a finding for each of the `alarms` of `targets`, then the false-alarm `settings`."""
    for alarm in alarms:
        clause = describe_target_alarm(alarm, targets, has_reference=bool(settings.reference_until))
        yield build_alarm_finding(alarm, clause, alarms)
    yield from iter_closing_findings(alarms, settings, describe_budget_sharing(targets))


def describe_budget_sharing(targets: Sequence[MonitoredTarget]) -> str:
    """Return a sentence on how `targets` share the probability of a false alarm."""
    if targets[0].version:
        return "The first version has half of the false-alarm budget, the next a sixth, and so on."
    return f"The {len(targets)} targets share the false-alarm budget equally."


def build_uncharted_note(reason: str) -> Note:
    """Return the warning that a target has no control charts, because of `reason`."""
    return Note("target_uncharted", f"Drift could not be monitored. {reason}", "warning")
