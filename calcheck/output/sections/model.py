"""The tables of one model other than its measures."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from calcheck.messages.imputations import describe_missing_information
from calcheck.messages.labels import TEST_LABELS, format_criterion_label
from calcheck.messages.numbers import (
    format_estimate,
    format_event_fraction,
    format_number,
    format_percent_range,
)
from calcheck.output.document import Section, TextTable
from calcheck.output.sections.alerts import iter_subgroup_alert_sections
from calcheck.output.sections.decisions import build_decisions_section, iter_accuracy_sections
from calcheck.output.sections.subgroups import (
    build_pooling_table,
    build_subgroups_section,
    format_risk_cells,
)
from calcheck.results.assessment import Assessment, Precision
from calcheck.stats.estimate import Significance


def iter_optional_sections(model: Assessment, suffix: str = "") -> Iterator[Section]:
    """Yield the sections of `model` that settings requested. `suffix` ends each title."""
    if sentence := describe_missing_information(model):
        yield Section(f"Imputations{suffix}", [sentence])
    if model.net_benefit:
        yield build_decisions_section(model, suffix)
    if risk_range := model.risk_range:
        rows = [
            ["Events/n", format_event_fraction(risk_range.events, risk_range.n)],
            ["O:E ratio", format_estimate(risk_range.oe_ratio)],
            ["Mean error (ICI)", format_estimate(risk_range.ici, 3)],
            ["Largest error (Emax)", format_estimate(risk_range.emax, 3)],
        ]
        limits = format_percent_range(risk_range.low, risk_range.high)
        yield Section(f"Risk range{suffix}", [TextTable(["Predicted risk", limits], rows)])
    if model.subgroups:
        yield build_subgroups_section(model, suffix)
        for column, groups in groupby(model.subgroups, lambda group: group.column):
            for section in iter_accuracy_sections(column, {group.level: group for group in groups}):
                yield replace(section, title=section.title + suffix)
        yield from iter_subgroup_alert_sections(model, suffix)
    if model.pooled:
        yield Section(f"Random-effects pooling{suffix}", [build_pooling_table(model.pooled)])
    if model.precision:
        yield Section(f"Precision reached{suffix}", [_build_precision_table(model.precision)])
    if model.significance_tests:
        yield _build_tests_section(model.significance_tests, suffix)


def build_risk_groups_section(model: Assessment, suffix: str = "") -> Section:
    """Return predicted and observed risk in `model`'s risk groups. `suffix` ends the title."""
    rows = []
    for rank, group in enumerate(model.risk_groups, 1):
        risks = format_risk_cells(group.predicted, group.observed)
        rows.append([str(rank), format_event_fraction(group.events, group.n), *risks])
    header = ["Group", "Events/n", "Predicted (%)", "Observed (%)"]
    return Section(f"Risk groups{suffix}", [TextTable(header, rows)])


def _build_precision_table(entries: Sequence[Precision]) -> TextTable:
    rows = []
    for entry in entries:
        label, count = format_criterion_label(entry.measure, entry.threshold), entry.more_patients
        needed = {None: "n/a", 0: "none: target met"}.get(count) or f"about {count:,}"
        rows.append([label, format_number(entry.width, 3), f"{entry.target_width:g}", needed])
    return TextTable(["Interval width", "Reached", "Target", "More patients needed"], rows)


def _build_tests_section(tests: dict[str, Significance], suffix: str) -> Section:
    rows = []
    for key, test in tests.items():
        p_value = "<0.001" if test.p is not None and test.p < 0.001 else format_number(test.p, 3)
        rows.append([TEST_LABELS[key], format_number(test.statistic), str(test.df or "-"), p_value])
    caveat = (
        "A non-significant test cannot show that a model is calibrated. A p-value gives no "
        "direction, size or location; it misses large errors in small samples and flags trivial "
        "ones in large samples. Hosmer-Lemeshow also depends on arbitrary groups."
    )
    table = TextTable(["", "Statistic", "df", "p"], rows)
    return Section(f"Significance tests{suffix}", [table, caveat])
