"""Tables of accuracy and net benefit at decision thresholds."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import batched

from calcheck.messages.decisions import ACCURACY_LABELS
from calcheck.messages.labels import STRATEGY_LABELS, format_net_benefit_label
from calcheck.messages.numbers import (
    format_estimate,
    format_event_fraction,
    format_exact_percent,
    format_optional_count,
)
from calcheck.output.document import Section, TextTable
from calcheck.results.assessment import Accuracy, Assessment, NetBenefit
from calcheck.results.rules import Rule

_THRESHOLD_ROWS = [
    ("Net benefit", "model", 3),
    ("  of treating everyone", "treat_all", 3),
    ("  gain over the best default", "gain", 3),
    ("  standardised", "standardised", 2),
    *((label, key, 3) for key, label in ACCURACY_LABELS.items()),
    ("True positives per 100", "true_positives_per_100", 1),
    ("False positives per 100", "false_positives_per_100", 1),
    ("Interventions avoided per 100", "avoided_per_100", 1),
    ("Value of perfect information", "evpi", 5),
    ("Observed risk at the threshold", "observed_risk", 3),
    ("Share on the wrong side of it", "wrong_side_share", 3),
]
_WRONG_SIDE_LABELS = {
    "overtreated": "  treated, curve below it",
    "undertreated": "  untreated, curve above it",
}
SCORE_FOOTNOTE = "These measures count every score, and not encounters or alerts."
_GROUP_COLUMNS = {**ACCURACY_LABELS, "ppv": "PPV", "npv": "NPV", "model": "Net benefit"}


def build_decisions_section(model: Assessment, suffix: str = "") -> Section:
    """Return `model`'s tables of two thresholds each, to fit a terminal, titled with `suffix`."""
    pairs = batched(model.net_benefit, 2, strict=False)
    tables = [_build_decision_table(pair, model) for pair in pairs]
    return Section(f"Decisions{suffix}", [*tables, *([SCORE_FOOTNOTE] if model.alerts else [])])


def build_rule_section(rule: Rule, model: Assessment) -> Section:
    """Return a table of `rule`'s accuracy and net benefit. `model` supplies the patient count."""
    rows = [[name, format_estimate(getattr(rule, key), 3)] for key, name in ACCURACY_LABELS.items()]
    rows += _build_flagged_patient_rows([rule], model)
    for benefit in rule.net_benefit:
        label = format_net_benefit_label(benefit.threshold)
        rows.append([label, format_estimate(benefit.model, 3)])
        rows.append(["  gain over the best default", format_estimate(benefit.gain, 3)])
        for pair in benefit.differences:
            label = f"  {pair.first} minus {pair.second}"
            rows.append([label, format_estimate(pair.difference, 3)])
    table = TextTable(["Treat if positive", "Value"], rows)
    return Section(f"Decisions by the rule {rule.name}", [table])


def iter_accuracy_sections(column: str, groups: Mapping[str, Assessment]) -> Iterator[Section]:
    """Yield a table per threshold, with a row for each of `column`'s `groups` with measures."""
    by_group = {name: group.net_benefit for name, group in groups.items() if group.net_benefit}
    for benefits in zip(*by_group.values(), strict=True):
        rows = [
            [name, *(format_estimate(getattr(benefit, key)) for key in _GROUP_COLUMNS)]
            for name, benefit in zip(by_group, benefits, strict=True)
        ]
        heading = f"Decisions at {format_exact_percent(benefits[0].threshold)} by {column}"
        yield Section(heading, [TextTable([column, *_GROUP_COLUMNS.values()], rows)])


def _build_decision_table(benefits: Sequence[NetBenefit], model: Assessment) -> TextTable:
    rows = [
        [label, *(format_estimate(getattr(benefit, key), decimals) for benefit in benefits)]
        for label, key, decimals in _THRESHOLD_ROWS
    ]
    rows.insert(2, ["  best default", *(STRATEGY_LABELS[item.best_default] for item in benefits)])
    for key, label in _WRONG_SIDE_LABELS.items():
        rows.append([label, *(format_optional_count(getattr(item, key)) for item in benefits)])
    rows += _build_flagged_patient_rows(benefits, model)
    thresholds = (format_exact_percent(benefit.threshold) for benefit in benefits)
    return TextTable(["Treat at a risk of at least", *thresholds], rows)


def _build_flagged_patient_rows(columns: Sequence[Accuracy], model: Assessment) -> list[list[str]]:
    """Return no row if each patient has one row, as the proportion treated is then the same."""
    cells = (format_event_fraction(column.patients_flagged, model.patients) for column in columns)
    return [] if model.patients == model.n else [["Patients ever flagged", *cells]]
