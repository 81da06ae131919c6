"""The headline of `monitor`: each alarm's kind, subgroup, onset and end."""

from collections.abc import Sequence
from itertools import islice

from calcheck.messages.alerts import describe_alerts
from calcheck.messages.findings import format_sentence
from calcheck.messages.headline.all_clear import describe_checks, describe_power
from calcheck.messages.headline.jobs import MAX_SENTENCE_COUNT
from calcheck.messages.headline.miscalibration import describe_miscalibration
from calcheck.messages.headline.opening import build_opening_sentences, extract_first_clause
from calcheck.messages.monitoring import describe_alarm, iter_alarm_details
from calcheck.results.monitor import Alarm, MonitorResult
from calcheck.results.notes import Note
from calcheck.text import format_count


def build_monitor_headline(result: MonitorResult) -> list[str]:
    """Return sentences on `result`: open alarms, warnings, gates, ended alarms, the whole span."""
    pending_count = sum(period.set_aside for period in result.periods)
    opening = build_opening_sentences(
        result.input, result.notes, result.gates, pending_count=pending_count
    )
    has_reference = bool(result.settings["reference_until"])
    alarms = sorted(result.alarms, key=_compute_priority)
    alarms.reverse()  # Of equal priority, the latest leads.
    sentences = [
        add_main_detail(describe_alarm(alarm, result.monitored, has_reference=has_reference), alarm)
        for alarm in alarms
    ]
    if not sentences and result.monitored:
        sentences = [
            describe_checks(result.monitored, result.settings, result.periods, result.notes),
            format_sentence(describe_power(result.monitored)),
        ]
    sentences = arrange_alarm_sentences(alarms, sentences, opening, result.notes)
    error = describe_miscalibration(result.overall, result.settings["level"])
    sentences.append(f"{_describe_scope(result)}, {error.removeprefix('overall, ')}.")
    if alerts := describe_alerts(result.overall, "the model"):
        sentences.append(format_sentence(alerts))
    return sentences[:MAX_SENTENCE_COUNT]


def arrange_alarm_sentences(
    alarms: Sequence[Alarm], descriptions: list[str], opening: list[str], notes: Sequence[Note]
) -> list[str]:
    """Return as many `descriptions` of `alarms` as fit, with `opening` after the open alarms.

    `alarms` lists the open ones first. If one of `notes` is critical, `opening` leads.
    """
    sentences, capacity = list(descriptions), MAX_SENTENCE_COUNT - len(opening)
    leading_count = sum(map(_is_open, alarms))
    if any(note.severity == "critical" for note in notes):
        leading_count = 0  # The alarms may only reflect that mistake.
    if len(sentences) > capacity:
        leading_count = min(leading_count, capacity - 1)
        omitted = alarms[capacity - 1 :]
        open_count = sum(map(_is_open, omitted))
        count = format_count(len(omitted), "more alarm")
        sentences[capacity - 1 :] = [f"The findings have {count}, {open_count or 'none'} lasting."]
    if alarms and not any(map(_is_open, alarms)):
        sentences.append("No alarm is still open.")
    sentences[leading_count:leading_count] = opening
    return sentences


def add_main_detail(clause: str, alarm: Alarm) -> str:
    """Return the sentence of `alarm`'s `clause`, and then its most important detail, if any."""
    return " ".join([format_sentence(clause), *islice(iter_alarm_details(alarm), 1)])


def _describe_scope(result: MonitorResult) -> str:
    """Name the rows of `result.overall`, lest a reader take it to cover a recent feed fault."""
    if result.settings.get("treated"):
        return "Among untreated patients"
    is_partial = any(period.set_aside or period.outcomes_not_due for period in result.periods)
    return "Where outcomes are in" if is_partial else "Over the whole span"


def _is_open(alarm: Alarm) -> bool:
    return alarm.ended is None and not alarm.past


def _compute_priority(alarm: Alarm) -> tuple[bool, bool, bool]:
    """Rank open alarms first, then overall ones, then feed faults, which can cause the others."""
    return _is_open(alarm), alarm.column is None, alarm.kind == "feed" and alarm.column is None


def build_version_1_monitor_headline(result: MonitorResult) -> list[str]:
    """Return the headline of a version 1 `result`, whose alarms have no onset or end."""
    sentences = build_opening_sentences(result.input, result.notes, [])
    findings = [note for note in result.findings if note.code.endswith(("prediction", "no_alarm"))]
    if findings:
        sentences.append(format_sentence(*map(extract_first_clause, findings)))
    error = describe_miscalibration(result.overall, result.settings["level"])
    return [*sentences, format_sentence(error)]
