"""Tables of the alerts that early-warning scores raise at each threshold."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from calcheck.messages.alerts import ALERT_DIFFERENCE_LABELS, ALERT_LABELS
from calcheck.messages.numbers import (
    format_estimate,
    format_exact_percent,
    format_optional_count,
)
from calcheck.output.document import Section, TextTable
from calcheck.results.alerts import AlertMeasures, Alerts
from calcheck.results.assessment import Assessment
from calcheck.stats.estimate import Estimate

_COUNT_LABELS = {"encounters": "Encounters", "event_encounters": "Events", "alert_count": "Alerts"}
_PROPORTIONS = ("sensitivity", "ppv")
_LEGEND = "Events caught, true alerts, alerts per 100 patient-days, and median lead time."


def _format_measure(key: str, value: Estimate) -> str:
    """Return `value` of the alert measure `key`, or of its difference, in `ALERT_LABELS`' unit."""
    if key in _PROPORTIONS:
        value = value.scale(100)
    return format_estimate(value, 0 if abs(value.estimate or 0) >= 10 and "lead" not in key else 1)


def iter_model_alert_sections(
    models: Sequence[Assessment], *, with_counts: bool = True
) -> Iterator[Section]:
    """Yield the alerts of `models`, if they have any; `with_counts`, their denominators too."""
    if len(models) > 1:
        groups = {model.name: model for model in models}
        yield from iter_alert_sections("Alerts", "Model", groups, with_counts=with_counts)
    elif entries := [(format_exact_percent(item.threshold), item) for item in models[0].alerts]:
        yield _build_section("Alerts", "Threshold", entries, with_counts=with_counts)


def iter_subgroup_alert_sections(model: Assessment, suffix: str) -> Iterator[Section]:
    """Yield the alerts in `model`'s subgroups, column by column. `suffix` ends each title."""
    for column, members in groupby(model.subgroups, lambda group: group.column):
        groups = {group.level: group for group in members}
        yield from iter_alert_sections(f"Alerts by {column}{suffix}", column, groups)


def iter_alert_sections(
    title: str, label: str, groups: Mapping[str, Assessment], *, with_counts: bool = True
) -> Iterator[Section]:
    """Yield the section `title` if any of `groups` has alerts, with a row per threshold and group.

    `label` heads the column of the groups' names. `with_counts` adds a table of counts.
    """
    entries = [(name, entry) for name, group in groups.items() for entry in group.alerts]
    if not entries:
        return
    entries.sort(key=lambda item: item[1].threshold)
    if entries[0][1].threshold == entries[-1][1].threshold:
        title = _append_threshold(title, entries[0][1])
    else:
        entries = [(_append_threshold(name, entry), entry) for name, entry in entries]
    yield _build_section(title, label, entries, with_counts=with_counts)


def _build_section(
    title: str, label: str, entries: Sequence[tuple[str, Alerts]], *, with_counts: bool
) -> Section:
    rows = [
        [name, *(_format_measure(key, getattr(entry, key)) for key in ALERT_LABELS)]
        for name, entry in entries
    ]
    table = TextTable([label, *ALERT_LABELS.values()], rows)
    counts = [_build_counts_table(label, entries)] if with_counts else []
    return Section(title, [table, _LEGEND, *counts])


def build_alert_difference_rows(differences: Sequence[AlertMeasures]) -> list[list[str]]:
    """Return a comparison table's rows for `differences`.

    None favours a model, since lower risks alone trade events caught for fewer alerts.
    """
    return [
        [
            _append_threshold(label, entry),
            _format_measure(key, getattr(entry, key)),
            "-",
        ]
        for entry in differences
        for key, label in ALERT_DIFFERENCE_LABELS.items()
    ]


def _append_threshold(text: str, entry: AlertMeasures) -> str:
    return f"{text} at {format_exact_percent(entry.threshold)}"


def _build_counts_table(label: str, entries: Sequence[tuple[str, Alerts]]) -> TextTable:
    rows = [
        [name, *(format_optional_count(getattr(entry, key)) for key in _COUNT_LABELS)]
        for name, entry in entries
    ]
    return TextTable([label, *_COUNT_LABELS.values()], rows, "The counts behind those measures")
