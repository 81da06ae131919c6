"""The headline of `monitor` for several targets, which leads with the worst one."""

import math
from dataclasses import replace

from calcheck.messages.alarm_priority import compute_alarm_severity
from calcheck.messages.findings import format_sentence
from calcheck.messages.headline.all_clear import describe_checks, describe_power
from calcheck.messages.headline.jobs import MAX_SENTENCE_COUNT
from calcheck.messages.headline.monitor import add_main_detail, arrange_alarm_sentences
from calcheck.messages.headline.opening import build_opening_sentences
from calcheck.messages.monitoring_targets import describe_target_alarm
from calcheck.messages.monitoring_versions import describe_version_comparison, describe_versions
from calcheck.messages.targets import describe_target, format_target_count
from calcheck.results.monitor_targets import MonitoredTarget, MultiTargetMonitorResult
from calcheck.text import format_list

_MAX_NAMED_TARGETS = 4  # The table of targets lists them all.


def build_targets_headline(result: MultiTargetMonitorResult) -> list[str]:
    """Return sentences on `result`: the most severe alarms, warnings, gates and other targets."""
    # Each label has its own rows, so the target that lost most of them is the one to report.
    source = max(_select_live(result, result.targets), key=_count_lost_rows)
    opening = build_opening_sentences(
        source.input, result.notes, result.gates, pending_count=_count_pending_rows(source)
    )
    has_reference = bool(result.settings["reference_until"])
    alarms = sorted(result.alarms, key=compute_alarm_severity, reverse=True)
    sentences = [
        add_main_detail(
            describe_target_alarm(alarm, result.targets, has_reference=has_reference), alarm
        )
        for alarm in alarms
    ]
    charted = [target for target in result.targets if target.monitored]
    if not alarms:
        sentences = _describe_no_target_drift(result, charted)
    sentences = arrange_alarm_sentences(alarms, sentences, opening, result.notes)
    if result.versions:
        sentences.append(describe_versions(result.versions))
    sentences += map(describe_version_comparison, result.comparisons[-1:])
    alarmed = {alarm.target for alarm in alarms if alarm.kind != "feed"}
    if alarms and (others := [target for target in charted if target.name not in alarmed]):
        names = format_list(map(describe_target, others), max_count=_MAX_NAMED_TARGETS)
        sentences.append(f"No drift was detected for {names}, which does not confirm calibration.")
    return sentences[:MAX_SENTENCE_COUNT]


def rank_targets(result: MultiTargetMonitorResult) -> list[MonitoredTarget]:
    """Return the targets of `result`, from the one with the most severe alarm of its own."""
    alarms = sorted(result.alarms, key=compute_alarm_severity, reverse=True)
    names = [*(alarm.target for alarm in alarms), *(target.name for target in result.targets)]
    return sorted(result.targets, key=lambda target: names.index(target.name))


def _select_live(
    result: MultiTargetMonitorResult, targets: list[MonitoredTarget]
) -> list[MonitoredTarget]:
    """Return `targets` without the retired versions of `result`."""
    retired = {version.name for version in result.versions if version.retired}
    return [target for target in targets if target.version not in retired]


def _count_pending_rows(target: MonitoredTarget) -> int:
    return sum(period.set_aside for period in target.periods)


def _count_lost_rows(target: MonitoredTarget) -> int:
    return target.input.rows_dropped - _count_pending_rows(target)


def _describe_no_target_drift(
    result: MultiTargetMonitorResult, targets: list[MonitoredTarget]
) -> list[str]:
    """Describe the checks of the charted `targets` of `result`, and the least sensitive's power."""
    intervals = [(target.monitored, target) for target in targets if target.monitored]
    if not intervals:
        return []
    live_names = {target.name for target in _select_live(result, targets)}
    weakest, target = max(
        intervals,
        key=lambda pair: (pair[1].name in live_names, pair[0].detectable_odds or math.inf),
    )
    span = replace(
        weakest,
        start=min(interval.start for interval, _ in intervals),
        end=max(interval.end for interval, _ in intervals),
    )
    count = format_target_count(targets) if result.versions else f"{len(targets)} targets"
    scope = f" in any of the {count}" if targets[1:] else f" for {describe_target(target)}"
    periods = [period for target in targets for period in target.periods]
    subject = f"for {describe_target(target)}, " if targets[1:] else ""
    uncharted = [describe_target(target) for target in result.targets if not target.monitored]
    return [
        describe_checks(span, result.settings, periods, result.notes, scope, uncharted),
        format_sentence(subject + describe_power(weakest)),
    ]
