"""The tables of several targets: a row for each, and the joint measures."""

from collections.abc import Collection, Iterator, Sequence

from calcheck.messages.labels import JOINT_INTERCEPT_FOOTNOTE, format_net_benefit_label
from calcheck.messages.numbers import (
    format_estimate,
    format_event_fraction,
    format_interval,
    format_number,
    format_optional_count,
)
from calcheck.messages.targets import format_target_label
from calcheck.output.document import Block, Section, TextTable
from calcheck.output.sections.alerts import iter_model_alert_sections
from calcheck.output.sections.decisions import build_rule_section
from calcheck.output.sections.measures import (
    build_comparison_section,
    build_measures_table,
    build_models_table,
)
from calcheck.output.sections.model import build_risk_groups_section, iter_optional_sections
from calcheck.output.sections.subgroups import (
    format_measure,
    format_risk_cells,
    iter_pooled_difference_sections,
)
from calcheck.results.assessment import Assessment
from calcheck.results.targets import (
    JointAssessment,
    JointComparison,
    JointMetrics,
    TargetAssessments,
    TargetResult,
)
from calcheck.stats.estimate import Estimate
from calcheck.text import quote_value

_MAX_BRIEF_CLASSES = 6  # The multinomial table of more would not fit the screen.
# Each joint measure's label, the sign of an improvement, and its definition.
_JOINT_MEASURES = {
    "log_loss": ("Log loss", -1, ""),
    "brier": ("Brier", -1, "The Brier score is summed over the classes."),
    "pdi": (
        "PDI",
        1,
        "The polytomous discrimination index (PDI) is 1 at best, and one over the number of "
        "classes by chance.",
    ),
    "orc": ("ORC", 1, "The ordinal C statistic (ORC) is 1 at best, and 0.5 by chance."),
    "rps": ("RPS", -1, "The ranked probability score (RPS) is 0 at best."),
    "integrated_brier": (
        "Integrated Brier",
        -1,
        "The integrated Brier score averages the Brier score up to the last horizon.",
    ),
}


def build_brief_targets_table(
    targets: Sequence[TargetResult], model_index: int, marked_ids: Collection[int]
) -> TextTable:
    """Return a row of 80 columns for each of `targets`, under the model at `model_index`.

    An assessment whose `id` is in `marked_ids` gets an asterisk.
    """
    rows = []
    for target in targets:
        model = target.models[model_index]
        label = format_target_label(target) + ("*" if id(model) in marked_ids else "")
        values = (model.metrics.oe_ratio, model.metrics.slope, model.metrics.auc)
        rows.append([label, format_optional_count(model.events), *map(_format_briefly, values)])
    return TextTable(["Target", "Events", "O:E ratio", "Slope", "AUC"], rows, wraps_labels=True)


def iter_target_tables(targets: Sequence[TargetResult], model_index: int) -> Iterator[TextTable]:
    """Yield the tables of risks, measures and any net benefit of `targets` at `model_index`."""
    models = [(format_target_label(target), target.models[model_index]) for target in targets]
    rows = [
        [
            label,
            format_event_fraction(model.events, model.n),
            *format_risk_cells(model.mean_prediction, model.event_rate),
            format_measure(model, "oe_ratio"),
        ]
        for label, model in models
    ]
    header = ["Target", "Events/n", "Predicted (%)", "Observed (%)", "O:E ratio"]
    yield TextTable(header, rows, "Predicted and observed risk of each target", wraps_labels=True)
    labels = {"slope": "Slope", "ici": "ICI", "auc": "AUC"}
    rows = [[label, *(format_measure(model, key) for key in labels)] for label, model in models]
    caption = "Calibration and discrimination for each target"
    yield TextTable(["Target", *labels.values()], rows, caption, wraps_labels=True)
    if table := build_net_benefit_table(targets, model_index):
        yield table


def build_net_benefit_table(targets: Sequence[TargetResult], model_index: int) -> TextTable | None:
    """Return the net benefit of `targets` at `model_index`, or None without thresholds."""
    models = [
        (format_target_label(target), target.models[model_index])
        for target in targets
        if target.kind != "top_class"
    ]
    thresholds = sorted({item.threshold for _, model in models for item in model.net_benefit})
    if not thresholds:
        return None
    rows = [
        [label, *(format_estimate(model.get_estimate("net_benefit", x), 3) for x in thresholds)]
        for label, model in models
    ]
    header = ["Target", *map(format_net_benefit_label, thresholds)]
    return TextTable(header, rows, "Net benefit for each target", wraps_labels=True)


def iter_joint_sections(assessments: TargetAssessments, *, is_brief: bool) -> Iterator[Section]:
    """Yield the joint measures in `assessments` and, unless `is_brief`, all their other tables."""
    joint = assessments.joint
    if not (keys := _list_joint_keys([model.metrics for model in joint])):
        return
    names = [model.name for model in joint] if joint[1:] else ["Value"]
    rows = [
        [_JOINT_MEASURES[key][0], *(_format_joint(model.metrics, key) for model in joint)]
        for key in keys
    ]
    table = TextTable(["Measure", *names], rows)
    classes = [target.name for target in assessments.targets if target.kind == "class"]
    if is_brief:
        has_room = len(joint) == 1 and 0 < len(joint[0].intercepts) < _MAX_BRIEF_CLASSES
        blocks = _describe_multinomial(joint[0], classes) if has_room else []
        yield Section("All targets together", [table, *blocks])
        return
    glossary = " ".join(filter(None, (_JOINT_MEASURES[key][2] for key in keys)))
    yield Section("All targets together", [table, glossary], is_collapsed=False)
    for model in joint:
        suffix = f": {model.name}" if joint[1:] else ""
        if model.intercepts:
            yield Section(f"Multinomial calibration{suffix}", _describe_multinomial(model, classes))
        if model.subgroups:
            table = _build_joint_subgroups_table(model, keys)
            yield Section(f"All targets together, by subgroup{suffix}", [table])
    for comparison in assessments.joint_comparisons:
        yield _build_joint_comparison_section(comparison, keys)


def iter_target_detail_sections(target: TargetResult, confidence_level: float) -> Iterator[Section]:
    """Yield the findings and every table of `target`, with intervals at `confidence_level`."""
    models = target.models
    findings = [
        (finding.prefix_subject(model.name) if models[1:] else finding).message
        for model in models
        for finding in model.findings
    ]
    table = (
        build_models_table(models)
        if models[1:]
        else build_measures_table(models[0], confidence_level)
    )
    yield Section("Measures", [findings, table, JOINT_INTERCEPT_FOOTNOTE])
    yield from iter_model_alert_sections(models)
    for model in models:
        yield from _iter_model_sections(model, f": {model.name}" if models[1:] else "")
    for comparison in target.comparisons:
        yield build_comparison_section(comparison)
        yield from iter_pooled_difference_sections(comparison)
    yield from (build_rule_section(rule, models[0]) for rule in target.rules)


def _iter_model_sections(model: Assessment, suffix: str) -> Iterator[Section]:
    if model.risk_groups:
        yield build_risk_groups_section(model, suffix)
    yield from iter_optional_sections(model, suffix)


def _format_briefly(value: Estimate) -> str:
    """Return `value` to two decimals, as more would not fit a row."""
    if value.estimate is None:
        return "n/a"
    return f"{format_number(value.estimate)} ({format_interval(value, 2)})"


def _list_joint_keys(metrics: Sequence[JointMetrics]) -> list[str]:
    """Return the joint measures that are defined in any of `metrics`."""
    return [key for key in _JOINT_MEASURES if any(getattr(m, key) != Estimate() for m in metrics)]


def _format_joint(metrics: JointMetrics, key: str) -> str:
    return format_estimate(getattr(metrics, key), 3)


def _describe_multinomial(model: JointAssessment, classes: Sequence[str]) -> list[Block]:
    rows = [
        [name, format_estimate(intercept), format_estimate(slope)]
        for name, intercept, slope in zip(classes[1:], model.intercepts, model.slopes, strict=True)
    ]
    return [
        TextTable(["Class", "Intercept", "Slope"], rows, wraps_labels=True),
        f"Multinomial, against class {quote_value(classes[0])}. Ideal: intercept 0, slope 1.",
    ]


def _build_joint_subgroups_table(model: JointAssessment, keys: Sequence[str]) -> TextTable:
    rows = [
        [
            f"{group.column}: {group.level}",
            f"{group.n:,}",
            *(_format_joint(group.metrics, key) for key in keys),
        ]
        for group in model.subgroups
    ]
    return TextTable(["Subgroup", "n", *(_JOINT_MEASURES[key][0] for key in keys)], rows)


def _build_joint_comparison_section(comparison: JointComparison, keys: Sequence[str]) -> Section:
    names = {1: comparison.first, -1: comparison.second, 0: "neither clearly"}
    rows = []
    for key in keys:
        (label, better_sign, _), value = _JOINT_MEASURES[key], getattr(comparison.metrics, key)
        favoured = names[value.compare_to(0) * better_sign] if value.lower or value.upper else "-"
        rows.append([label, format_estimate(value, 3), favoured])
    contrast = f"{comparison.first} minus {comparison.second}"
    return Section(f"Comparison: {contrast}", [TextTable(["Measure", contrast, "Favours"], rows)])
