"""Tables of measures and of their paired differences, for one model or several."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from calcheck.messages.labels import format_net_benefit_label
from calcheck.messages.numbers import (
    choose_decimals,
    format_estimate,
    format_exact_percent,
    format_number,
)
from calcheck.output.document import Section, TextTable
from calcheck.output.sections.alerts import build_alert_difference_rows
from calcheck.output.sections.subgroups import build_pooling_rows, format_measure
from calcheck.results.assessment import Assessment, Comparison
from calcheck.stats.measures.declaration import Measure
from calcheck.stats.measures.registry import MEASURES, get_measures

GLOSSARY = (
    "A negative intercept means risks too high on average; a slope below 1, risks too extreme. "
    "The ICI is the mean gap between predicted and observed risk (0.01 is one percentage point), "
    "and its noise floor is what a perfect model would show on these data. "
    "No measure has a universal cut-off."
)


CORE_MEASURES: tuple[str, ...] = (
    "auc",
    "harrell_c",
    "intercept",
    "oe_ratio",
    "slope",
    "ici",
    "brier",
)
"""The measures that every summary gives, beside the net benefit."""


def build_measures_table(
    model: Assessment, confidence_level: float, keys: Collection[str] | None = None
) -> TextTable:
    """Return `model`'s measures in `keys`, or all, with `confidence_level` intervals and ideals."""

    rows = []
    for group, members in _group_measures(model, keys):
        rows.append([group])
        for key, measure in members:
            label = measure.label
            if key == "ici":
                label += f" (noise floor {_format_noise_floor(model)})"
            ideal = "-" if measure.ideal is None else f"{measure.ideal:g}"
            rows.append([label, format_measure(model, key), ideal])
    if benefits := _build_net_benefit_rows([model], "Net benefit"):
        rows += [["Clinical utility"], *([*row, "-"] for row in benefits)]
    return TextTable(["", f"Value ({format_exact_percent(confidence_level)} CI)", "Ideal"], rows)


def build_models_table(models: Sequence[Assessment]) -> TextTable:
    """Return a table of every measure, with a column for each of `models`."""
    rows = []
    for group, members in _group_measures(models[0]):
        rows.append([group])
        for key, measure in members:
            rows.append([measure.label, *(format_measure(model, key) for model in models)])
            if key == "ici":
                rows.append(["  its noise floor", *map(_format_noise_floor, models)])
    if benefits := _build_net_benefit_rows(models, "Net benefit"):
        rows += [["Clinical utility"], *benefits]
    return TextTable(["Measure", *(model.name for model in models)], rows)


def build_core_measures_table(models: Sequence[Assessment], confidence_level: float) -> TextTable:
    """Return the core measures of `models` at `confidence_level`, with short labels."""
    rows = [
        [measure.label.partition(" (")[0], *(format_measure(model, key) for model in models)]
        for key, measure in get_measures(models[0].metrics).items()
        if key in CORE_MEASURES
    ]
    header = [f"({format_exact_percent(confidence_level)} CI)", *(model.name for model in models)]
    rows += _build_net_benefit_rows(models, "NB") + build_pooling_rows(models)
    return TextTable(header, rows)


def _group_measures(
    model: Assessment, keys: Collection[str] | None = None
) -> Iterator[tuple[str, Iterator[tuple[str, Measure]]]]:
    items = (item for item in get_measures(model.metrics).items() if not keys or item[0] in keys)
    return groupby(items, lambda item: item[1].group)


def _format_noise_floor(model: Assessment) -> str:
    decimals = choose_decimals(model.metrics.ici, MEASURES["ici"].decimals)
    return format_number(model.ici_noise_floor, decimals)


def _build_net_benefit_rows(models: Sequence[Assessment], label: str) -> list[list[str]]:
    rows = []
    for benefits in zip(*(model.net_benefit for model in models), strict=True):
        cells = (format_estimate(benefit.model, 3) for benefit in benefits)
        rows.append([f"{label} at {format_exact_percent(benefits[0].threshold)}", *cells])
    return rows


def build_comparison_section(comparison: Comparison) -> Section:
    """Return a table of the paired differences in `comparison`, and the model that each favours."""
    differences = [
        (measure.label, getattr(comparison, key), measure.better)
        for key, measure in get_measures(comparison).items()
    ]
    for entry in comparison.net_benefit:
        differences.append((format_net_benefit_label(entry.threshold), entry.difference, 1))
    names = {1: comparison.first, -1: comparison.second, 0: "neither clearly"}
    rows = []
    for label, value, better_sign in differences:
        can_rank = better_sign and (value.lower or value.upper)
        favoured = names[value.compare_to(0) * better_sign] if can_rank else "-"
        rows.append([label, format_estimate(value, 3), favoured])
    rows += build_alert_difference_rows(comparison.alerts)
    contrast = f"{comparison.first} minus {comparison.second}"
    return Section(f"Comparison: {contrast}", [TextTable(["Measure", contrast, "Favours"], rows)])
