"""The terminal summary and report sections of `monitor` for several targets."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from calcheck.messages import methods
from calcheck.messages.alarm_priority import compute_alarm_severity
from calcheck.messages.headline.monitor_targets import rank_targets
from calcheck.messages.monitoring_methods import describe_monitoring_methods
from calcheck.messages.monitoring_targets import describe_budget_sharing
from calcheck.messages.numbers import format_event_fraction
from calcheck.messages.targets import format_target_count, format_target_label
from calcheck.output.document import Section, TextTable
from calcheck.output.report.structure import iter_closing_sections, iter_opening_sections
from calcheck.output.sections.measures import GLOSSARY, build_comparison_section
from calcheck.output.sections.subgroups import format_measure
from calcheck.output.views import monitor
from calcheck.results.monitor import Period
from calcheck.results.monitor_targets import MonitoredTarget, MultiTargetMonitorResult, TargetAlarm
lazy from calcheck.output.terminal.summary import SummaryWriter

TITLE = monitor.TITLE
_MAX_TARGET_COUNT, _MAX_EPISODE_COUNT = 12, 6  # Together, these fill a screen.
_ALARMS_FOOTNOTE = "Alarms are those still open, of all that were raised."


def write_summary(result: MultiTargetMonitorResult, writer: SummaryWriter) -> None:
    """Write the headline, targets, episodes and gates of `result` to `writer`."""
    writer.write_opening(result, _describe_sample(result))
    targets, alarms = result.targets, result.alarms
    if not writer.details:
        names = {target.name for target in rank_targets(result)[:_MAX_TARGET_COUNT]}
        targets = [target for target in targets if target.name in names]
        severe = sorted(alarms, key=compute_alarm_severity, reverse=True)[:_MAX_EPISODE_COUNT]
        alarms = [alarm for alarm in alarms if alarm in severe]
    writer.write_sections(_build_targets_section(result, targets))
    if alarms:
        suffix = f": {len(alarms)} of {len(result.alarms)}" if alarms != result.alarms else ""
        writer.write_sections(Section(f"Episodes{suffix}", [_build_episodes_table(result, alarms)]))
        writer.write_sections(*monitor.iter_next_step_sections(result.alarms))
    writer.write_gates(result.gates, result.settings["gate_on"])
    if writer.details:
        writer.write_sections(*_iter_comparison_sections(result))
        writer.write_sections(*_iter_period_sections(result))
        writer.write_findings(result.findings)
    writer.write_closing(result)


def iter_sections(result: MultiTargetMonitorResult) -> Iterator[Section]:
    """Yield the report sections of `result`: targets, episodes, figures, periods, then methods."""
    section = _build_targets_section(result, result.targets)
    yield replace(section, blocks=[*section.blocks, GLOSSARY], is_collapsed=False)
    if result.alarms:
        yield Section(
            "Episodes", [_build_episodes_table(result, result.alarms)], is_collapsed=False
        )
    yield from monitor.iter_next_step_sections(result.alarms)
    yield from _iter_comparison_sections(result)
    yield from iter_opening_sections(result, _describe_sample(result))
    yield Section("Findings", [[finding.message for finding in result.findings]])
    yield Section("Figures", [], has_figures=True)
    yield from _iter_period_sections(result)
    assessments = [item for target in result.targets for item in (target.overall, *target.periods)]
    first = result.build_single_result(result.targets[0])
    yield from iter_closing_sections(
        result,
        f"{methods.describe_assessment_methods(first, assessments)} "
        f"{describe_monitoring_methods(first)} {_describe_target_methods(result)}",
    )


def _describe_target_methods(result: MultiTargetMonitorResult) -> str:
    subject = "version" if result.versions else "target"
    sharing = describe_budget_sharing(result.targets)
    return f"Each {subject} had its own charts, for a binary outcome. {sharing}"


def _iter_comparison_sections(result: MultiTargetMonitorResult) -> Iterator[Section]:
    """Yield a table for each pair of versions in `result` that ran side by side."""
    for comparison in result.comparisons:
        section = build_comparison_section(comparison.differences)
        rows = (
            "the same patients"
            if comparison.paired
            else "different patients, so case mix can also cause a difference"
        )
        yield replace(
            section,
            title=section.title + (f", for {comparison.target}" if comparison.target else ""),
            blocks=[*section.blocks, f"From {comparison.start} to {comparison.end}, on {rows}."],
        )


def _describe_sample(result: MultiTargetMonitorResult) -> str:
    return f"n = {result.input.rows_used:,}; {format_target_count(result.targets)}"


def _build_targets_section(
    result: MultiTargetMonitorResult, targets: Sequence[MonitoredTarget]
) -> Section:
    """Return a row for each of `targets`: its alarm counts, and its latest period's measures."""
    latest = [_get_latest_period(target) for target in targets]
    labels = [monitor.format_period(period) for period in latest]
    has_one_period = len(set(labels)) == 1
    rows = [
        [
            format_target_label(target),
            _format_alarm_counts(target),
            *([] if has_one_period else [label]),
            format_event_fraction(period.events, period.n),
            *(format_measure(period, key) for key in ("intercept", "slope")),
        ]
        for target, period, label in zip(targets, latest, labels, strict=True)
    ]
    header = [_get_target_heading(result), "Alarms", *([] if has_one_period else ["Period"])]
    table = TextTable([*header, "Events/n", "Intercept", "Slope"], rows)
    span = labels[0] if has_one_period else f"their latest {result.every}"
    title = f"{_get_target_heading(result)}s in {span}"
    if len(targets) < len(result.targets):
        title += f": {len(targets)} of {len(result.targets)}"
    footnotes = [_ALARMS_FOOTNOTE] if result.alarms else []
    footnotes += [] if all(period.complete for period in latest) else [monitor.INCOMPLETE_FOOTNOTE]
    return Section(title, [table, *footnotes])


def _get_target_heading(result: MultiTargetMonitorResult) -> str:
    return "Version" if result.versions else "Target"


def _get_latest_period(target: MonitoredTarget) -> Period:
    """Return the period that gates use or, if none is complete, the latest with usable rows."""
    return max(target.periods, key=lambda item: (bool(item.complete), bool(item.n), item.start))


def _format_alarm_counts(target: MonitoredTarget) -> str:
    if not target.alarms:
        return "none" if target.monitored else "n/a"
    open_count = sum(alarm.ended is None and not alarm.past for alarm in target.alarms)
    return f"{open_count} of {len(target.alarms)}"


def _build_episodes_table(
    result: MultiTargetMonitorResult, alarms: Sequence[TargetAlarm]
) -> TextTable:
    table = monitor.build_episodes_table(alarms)
    labels: dict[str | None, str] = {None: "All"}
    labels.update((target.name, format_target_label(target)) for target in result.targets)
    rows = [[labels[alarm.target], *row] for alarm, row in zip(alarms, table.rows, strict=True)]
    return TextTable([_get_target_heading(result), *table.header], rows)


def _iter_period_sections(result: MultiTargetMonitorResult) -> Iterator[Section]:
    """Yield one section for each target, which holds all the tables of its periods."""
    for target in result.targets:
        blocks = [
            replace(block, caption=section.title) if isinstance(block, TextTable) else block
            for section in monitor.iter_all_period_sections(result.build_single_result(target))
            for block in section.blocks
            if block != GLOSSARY
        ]
        yield Section(f"{format_target_label(target)}: by {result.every}", blocks)
