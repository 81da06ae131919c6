"""The terminal summary and report sections of `monitor`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from calcheck.messages import methods
from calcheck.messages.feed_alarms import format_feed_alarm_size
from calcheck.messages.labels import get_episode_label
from calcheck.messages.monitoring_methods import describe_monitoring_methods
from calcheck.messages.next_steps import list_next_steps
from calcheck.messages.numbers import (
    format_estimate,
    format_event_fraction,
    format_exact_percent,
    format_number,
    format_optional_count,
    format_percent,
)
from calcheck.output.document import Section, TextTable
from calcheck.output.report.structure import iter_closing_sections, iter_opening_sections
from calcheck.output.sections.alerts import iter_alert_sections, iter_model_alert_sections
from calcheck.output.sections.context import describe_sample
from calcheck.output.sections.decisions import SCORE_FOOTNOTE
from calcheck.output.sections.measures import GLOSSARY
from calcheck.output.sections.subgroups import format_measure
from calcheck.results.monitor import Alarm, MonitorResult, Period
from calcheck.stats.estimate import Estimate
lazy from calcheck.output.terminal.summary import SummaryWriter

TITLE = "Calibration over time"
_MAX_PERIODS, _MAX_PERIODS_IF_CROWDED = 12, 4  # Crowded: other tables share the screen.
_MAX_EPISODES = 6  # With the periods, these fill a screen.
_DECISION_COLUMNS = {"sensitivity": "Sensitivity", "ppv": "PPV", "model": "Net benefit"}
INCOMPLETE_FOOTNOTE = "* The period has not ended, or its outcomes are not all in."
_SHIFT_FOOTNOTE = (
    "Shift is the change in the mean log odds of the predictions since the first periods, in "
    "standard deviations."
)


def write_summary(result: MonitorResult, writer: SummaryWriter) -> None:
    """Write the headline, episodes, gates and latest periods of `result` to `writer`."""
    writer.write_opening(result, describe_sample(result.input, result.overall))
    if alarms := result.alarms if writer.details else result.select_priority_alarms(_MAX_EPISODES):
        suffix = f": {len(alarms)} of {len(result.alarms)}" if alarms != result.alarms else ""
        writer.write_sections(Section(f"Episodes{suffix}", [build_episodes_table(alarms)]))
        writer.write_sections(*iter_next_step_sections(result.alarms))
    writer.write_gates(result.gates, result.settings["gate_on"])
    if writer.details:
        writer.write_sections(*iter_all_period_sections(result))
        writer.write_findings(result.findings)
    else:
        writer.write_sections(*_iter_latest_period_sections(result))
    writer.write_closing(result)


def _iter_latest_period_sections(result: MonitorResult) -> Iterator[Section]:
    """Yield measures up to the last period that has any, and predictions for later periods."""
    periods, thresholds = result.periods, result.settings["threshold"][:1]
    stop = max((index + 1 for index, period in enumerate(periods) if period.n), default=0)
    pending = periods[stop:][-_MAX_PERIODS_IF_CROWDED:]
    is_crowded = result.alarms or result.gates or thresholds or pending
    latest = periods[:stop][-(_MAX_PERIODS_IF_CROWDED if is_crowded else _MAX_PERIODS) :]
    title = f"By {result.every}"
    if len(latest) < stop:
        title += f": the latest {len(latest)} of {stop}"
    yield _build_calibration_section(title, latest, with_ici=False)
    if result.overall.alerts:
        groups = {format_period(item): replace(item, alerts=item.alerts[:1]) for item in latest}
        yield from iter_alert_sections(
            f"Alerts by {result.every}", "Period", groups, with_counts=False
        )
    else:
        yield from _iter_decision_sections(result.every, latest, thresholds)
    if pending:
        yield _build_predictions_section("Since then, without usable outcomes", pending)


def iter_all_period_sections(result: MonitorResult) -> Iterator[Section]:
    """Yield the tables of all periods of `result`."""
    periods, every = result.periods, result.every
    calibration = _build_calibration_section(f"Calibration by {every}", periods, with_ici=True)
    yield replace(calibration, blocks=[*calibration.blocks, GLOSSARY])
    yield Section(f"Case mix by {every}", [_build_case_mix_table(periods)])
    yield _build_predictions_section(f"Predictions by {every}", periods)
    yield from iter_model_alert_sections([result.overall])
    groups = {format_period(period): period for period in periods}
    yield from iter_alert_sections(f"Alerts by {every}", "Period", groups)
    yield from _iter_decision_sections(every, periods, result.settings.get("threshold", []))


def iter_sections(result: MonitorResult) -> Iterator[Section]:
    """Yield the report sections of `result`: episodes, findings, figures, periods, then methods."""
    if result.alarms:
        yield Section("Episodes", [build_episodes_table(result.alarms)], is_collapsed=False)
    yield from iter_next_step_sections(result.alarms)
    yield from iter_opening_sections(result, describe_sample(result.input, result.overall))
    yield Section("Findings", [[finding.message for finding in result.findings]])
    yield Section("Figures", [], has_figures=True)
    yield from iter_all_period_sections(result)
    text = methods.describe_assessment_methods(result, [result.overall, *result.periods])
    text += f" {describe_monitoring_methods(result)}"
    yield from iter_closing_sections(result, text)


def iter_next_step_sections(alarms: Sequence[Alarm]) -> Iterator[Section]:
    """Yield a section on what to do, if any of `alarms` is open."""
    if steps := list_next_steps(alarms):
        yield Section("Next steps", [*steps], is_collapsed=False)


def build_episodes_table(alarms: Sequence[Alarm]) -> TextTable:
    """Return a table of the kind, subgroup, dates and size of each of `alarms`."""
    rows = [
        [
            get_episode_label(alarm.kind, alarm.direction),
            f"{alarm.column}={alarm.level}" if alarm.column else "overall",
            alarm.onset or "n/a",
            alarm.time,
            _format_alarm_end(alarm),
            _format_alarm_size(alarm),
        ]
        for alarm in alarms
    ]
    return TextTable(["Episode", "Where", "Onset", "Signalled", "Ended", "Size"], rows)


def _format_alarm_end(alarm: Alarm) -> str:
    if alarm.ended or not alarm.onset:  # Format version 1 has neither date.
        return alarm.ended or "n/a"
    return "retired" if alarm.past else "ongoing"


def _format_alarm_size(alarm: Alarm) -> str:
    if alarm.size is None:
        return ""
    if alarm.kind == "feed":
        return format_feed_alarm_size(alarm)
    if alarm.direction == "auc_drop":
        return f"{format_number(alarm.auc_before)} to {format_number(alarm.auc_after)}"
    suffix = f", odds x{format_number(alarm.odds_ratio)}" if alarm.odds_ratio else ""
    return f"{'odds x' if alarm.kind == 'level' else 'slope '}{format_number(alarm.size)}{suffix}"


def _build_calibration_section(title: str, periods: Sequence[Period], *, with_ici: bool) -> Section:
    """Return the section `title`: each of `periods`' intercept, slope and, if `with_ici`, ICI."""
    labels = {"intercept": "Intercept", "slope": "Slope", **({"ici": "ICI"} if with_ici else {})}
    rows = []
    for period in periods:
        cells = (format_measure(period, key) for key in labels)
        counts = format_event_fraction(period.events, period.n)
        rows.append([format_period(period), counts, *cells])
    footnotes = [INCOMPLETE_FOOTNOTE] if any(item.complete is False for item in periods) else []
    return Section(title, [TextTable(["Period", "Events/n", *labels.values()], rows), *footnotes])


def _build_case_mix_table(periods: Sequence[Period]) -> TextTable:
    """Return the event rate, mean prediction and AUC in the complete rows of each of `periods`."""
    rows = []
    for period in periods:
        rates = map(format_percent, [period.event_rate.estimate, period.mean_prediction])
        rows.append([format_period(period), *rates, format_estimate(period.metrics.auc, 3)])
    return TextTable(["Period", "Event rate", "Mean prediction", "AUC"], rows)


def _build_predictions_section(title: str, periods: Sequence[Period]) -> Section:
    """Return the section `title`: the statistics of `periods` that need no outcomes."""
    flagged = [entry for period in periods for entry in period.predictions.flagged][:1]
    rows = [
        [
            format_period(period),
            format_optional_count(period.volume),
            f"{period.missing_outcomes:,}",
            f"{period.missing_predictions:,}",
            format_percent(period.predictions.mean),
            *(format_percent(period.get_alert_rate(entry.threshold)) for entry in flagged),
            format_number(period.predictions.shift),
        ]
        for period in periods
    ]
    header = ["Period", "Rows", "No outcome", "No prediction", "Mean risk"]
    header += [f"At {format_exact_percent(entry.threshold)}+" for entry in flagged]
    return Section(title, [TextTable([*header, "Shift"], rows), _SHIFT_FOOTNOTE])


def _iter_decision_sections(
    every: str, periods: Sequence[Period], thresholds: Sequence[float]
) -> Iterator[Section]:
    """Yield a table of `periods`, of length `every`, for each of `thresholds`."""
    footnotes = [SCORE_FOOTNOTE] if any(period.alerts for period in periods) else []
    for threshold in thresholds:
        rows = []
        for period in periods:
            benefit = period.get_net_benefit(threshold)
            alert_rate = format_percent(period.get_alert_rate(threshold))
            values = (getattr(benefit, key) if benefit else Estimate() for key in _DECISION_COLUMNS)
            rows.append([format_period(period), alert_rate, *map(format_estimate, values)])
        table = TextTable(["Period", "Alert rate", *_DECISION_COLUMNS.values()], rows)
        yield Section(
            f"Decisions at {format_exact_percent(threshold)} by {every}", [table, *footnotes]
        )


def format_period(period: Period) -> str:
    """Return the label of `period`, with an asterisk if it is incomplete."""
    return f"{period.period}*" if period.complete is False else period.period
