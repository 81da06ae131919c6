"""The findings and notes of `monitor`: alarms, feed anomalies and incomplete outcomes."""

from collections.abc import Iterator, Sequence

from calcheck.messages.feed_alarms import describe_feed_alarm
from calcheck.messages.findings import format_sentence
from calcheck.messages.next_steps import describe_next_step
from calcheck.messages.numbers import format_exact_percent, format_number, format_percent
from calcheck.results.monitor import Alarm, MonitoredInterval, Period
from calcheck.results.monitor_targets import TargetAlarm
from calcheck.results.notes import Note
from calcheck.settings.fields import MonitoringSettings
from calcheck.settings.names import Metavar, format_setting
from calcheck.text import format_count, format_list, quote_value

_DIRECTION_PHRASES = {
    "underprediction": "too low",
    "overprediction": "too high",
    "too_extreme": "too extreme",
    "too_moderate": "too moderate",
}
# Limits the sentence's length. The table of periods lists them all.
_MAX_NAMED_PERIODS = 4


def describe_alarm(
    alarm: Alarm, monitored: MonitoredInterval | None, *, has_reference: bool
) -> str:
    """Return a clause on `alarm`, such as `risks have been too extreme since 2023-07-02`.

    An onset on the first date of `monitored` reads "the start", unless the run `has_reference`.
    """
    if alarm.kind == "feed":
        return describe_feed_alarm(alarm)
    location = f"in {alarm.column} {quote_value(alarm.level)}, " if alarm.column else ""
    is_closed = alarm.ended or alarm.past  # A retired version's episode has no end.
    is_from_start = monitored and alarm.onset == monitored.start and not has_reference
    onset = "the start" if is_from_start else alarm.onset
    span = f"{'from' if is_from_start or is_closed else 'since'} {onset}"
    span += f" until {alarm.ended}" if alarm.ended else ""
    if alarm.direction == "auc_drop":
        verb = "was" if is_closed else "has been"
        return f"{location}the AUC {verb} lower {span} ({_format_auc_change(alarm)})"
    subject, fault = "risks", _DIRECTION_PHRASES[alarm.direction]
    if alarm.kind == "discrimination":
        is_reversed = (alarm.size or 0) < -0.5  # The slope is nearer to -1 than to 0.
        fault = "reversed" if is_reversed else "of little or no use in ranking patients"
    elif has_reference:
        subject = "against the reference period, risks"
    verb = "were" if is_closed else "have been"
    is_constant = is_from_start and not is_closed and not alarm.changed
    suffix = ", with no change seen since" if is_constant else ""
    return f"{location}{subject} {verb} {fault} {span}{_format_effect_size(alarm)}{suffix}"


def iter_alarm_details(alarm: Alarm) -> Iterator[str]:
    """Yield a sentence on each aspect of `alarm` that its own clause leaves out."""
    if alarm.treatment_threshold is not None:
        yield (
            f"The error begins at a risk of {format_percent(alarm.treatment_threshold)}, so "
            "treatment of flagged patients may be the cause."
        )
    if alarm.odds_ratio:
        side = "low" if alarm.odds_ratio > 1 else "high"
        yield f"On average, risks were too {side} as well ({_format_odds_ratio(alarm.odds_ratio)})."
    if alarm.auc_after is not None and alarm.direction != "auc_drop":
        yield f"The AUC was {_format_auc_change(alarm)}."
    if alarm.changed:
        yield f"That size holds from a further change at {alarm.changed}."


def build_unmonitored_subgroups_note(
    subgroups: Sequence[tuple[str, str]], *, has_reference: bool
) -> Note:
    """Return the note that `subgroups`, pairs of column and category, are too small to chart."""
    lacking = "patients, or outcomes in the reference period," if has_reference else "patients"
    names = format_list(f"{column} {quote_value(category)}" for column, category in subgroups)
    return Note(
        "subgroups_unwatched",
        f"There are too few {lacking} to chart {names}. Their rows count in the overall charts.",
    )


def _format_effect_size(alarm: Alarm) -> str:
    if alarm.size is None:
        return ""
    slope = f"slope {format_number(alarm.size)}"
    return f" ({_format_odds_ratio(alarm.size) if alarm.kind == 'level' else slope})"


def _format_odds_ratio(ratio: float) -> str:
    return f"event odds {format_number(ratio)} times those expected"


def _format_auc_change(alarm: Alarm) -> str:
    return f"{format_number(alarm.auc_after)}, against {format_number(alarm.auc_before)} before"


def iter_monitor_findings(
    alarms: Sequence[Alarm], monitored: MonitoredInterval | None, settings: MonitoringSettings
) -> Iterator[Note]:
    """Yield a finding for each of `alarms` in `monitored`, then the false-alarm `settings`."""
    for alarm in alarms:
        clause = describe_alarm(alarm, monitored, has_reference=bool(settings.reference_until))
        yield build_alarm_finding(alarm, clause, alarms)
    yield from iter_closing_findings(alarms, settings)


def build_alarm_finding(alarm: Alarm, clause: str, alarms: Sequence[Alarm]) -> Note:
    """Return the finding on `alarm`, one of `alarms`: its `clause`, details and next step."""
    sentences = [format_sentence(clause), *iter_alarm_details(alarm)]
    sentences.append(f"The alarm was signalled at {alarm.time}.")
    if alarm.past:
        is_version = isinstance(alarm, TargetAlarm) and alarm.version
        cause = "It is past" if is_version else f"It ended before {format_setting('since')}"
        sentences.append(f"{cause}, and does not set the exit code.")
    elif not alarm.ended:
        sentences.append(describe_next_step(alarm, alarms))
    return Note("feed" if alarm.kind == "feed" else alarm.direction, " ".join(sentences))


def iter_closing_findings(
    alarms: Sequence[Alarm], settings: MonitoringSettings, sharing: str = ""
) -> Iterator[Note]:
    """Yield a finding if there are no `alarms`, and one on the false-alarm `settings`.

    `sharing` is a sentence on how targets or versions share that probability.
    """
    if not alarms:
        yield Note("no_alarm", "No alarm was raised. That does not confirm calibration.")
    subject = "An unchanged" if settings.reference_until else "A calibrated"
    sentences = [
        f"{subject} model has at most a {format_exact_percent(settings.false_alarm)} chance of "
        "ever raising an alarm, however often this is run.",
        sharing,
        "A change of case mix moves the event rate and the mean prediction together; a shift in "
        "calibration moves them apart.",
    ]
    yield Note("false_alarm", " ".join(filter(None, sentences)))


def build_empty_period_note() -> Note:
    """Return the note for a period without usable rows."""
    return Note("no_rows", "No usable rows.")


def iter_incomplete_outcome_notes(periods: Sequence[Period]) -> Iterator[Note]:
    """Yield a warning if incomplete outcomes exclude rows of `periods` from drift detection."""
    if affected := [period for period in reversed(periods) if period.set_aside]:
        names = format_list((period.period for period in affected), max_count=_MAX_NAMED_PERIODS)
        rows = format_count(sum(period.set_aside for period in affected), "row")
        yield Note(
            "outcomes_incomplete",
            f"Outcomes are incomplete in {names}, so {rows} cannot raise a calibration alarm. "
            "The overall measures leave them out too. Those periods' own measures may mislead, as "
            "events and non-events often become known at different times. If outcomes take a "
            f"known time to arrive, give it as {format_setting('outcome_delay', Metavar('DAYS'))}.",
            "warning",
        )
