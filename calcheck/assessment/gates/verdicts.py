"""Evaluation of the user's gates. There are no default gates."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from calcheck.assessment.gates.subgroup_differences import (
    iter_differences_from,
    iter_largest_differences,
)
from calcheck.assessment.gates.syntax import (
    ALERT_GATE_MEASURES,
    ROW_COUNT_MEASURES,
    THRESHOLD_MEASURE_FIELDS,
    GateCondition,
    bound_absolute_difference,
    build_gate_error,
)
from calcheck.messages.numbers import format_exact_percent
from calcheck.results.assess import Named
from calcheck.results.assessment import Assessment, Comparison, Subgroup
from calcheck.results.gates import Gate, GateCheck, Verdict
from calcheck.results.input import MAX_DROPPED_PROPORTION, Input
from calcheck.results.targets import JointComparison
from calcheck.settings.names import format_setting
from calcheck.stats.estimate import Estimate
from calcheck.stats.measures.registry import MEASURES
from calcheck.text import format_list, quote_value

type Subject = list[str]
"""The model, subgroup and threshold that a value describes, where these are ambiguous."""


def evaluate_gate(
    condition: GateCondition,
    models: Sequence[Assessment],
    comparisons: Sequence[Comparison],
    input_summary: Input,
    *,
    use_estimate: bool,
) -> Gate:
    """Return the verdict of `condition` on the `models`, `comparisons` or `input_summary`.

    `use_estimate` tests each point estimate instead of its confidence interval.
    """
    if condition.target is not None or condition.is_joint:
        raise build_gate_error(
            condition.expression,
            "needs several classes, labels or horizons, and this run has one outcome. "
            f"Leave out {'joint' if condition.is_joint else 'target[...]'}.",
        )
    values = iter_gate_values(condition, models, comparisons, input_summary)
    return build_gate(condition, values, use_estimate=use_estimate)


def iter_gate_values(
    condition: GateCondition,
    models: Sequence[Assessment],
    comparisons: Sequence[Comparison],
    input_summary: Input,
) -> Iterator[tuple[Subject, Estimate]]:
    """Yield each value of `models`, `comparisons` or `input_summary` that `condition` tests."""
    if condition.measure in ROW_COUNT_MEASURES:
        yield [], _to_estimate(getattr(input_summary, condition.measure))
    elif condition.is_difference:
        yield from _iter_differences(condition, models, comparisons)
    elif condition.is_subgroup_difference:
        if _selects_columns(condition, models[0]):
            condition = bound_absolute_difference(condition)
        yield from _iter_subgroup_differences(condition, models)
    else:
        yield from _iter_model_values(condition, models)


def build_gate(
    condition: GateCondition, values: Iterable[tuple[Subject, Estimate]], *, use_estimate: bool
) -> Gate:
    """Return the gate that tests `values`, or if `use_estimate` their estimates, by `condition`."""
    checks = [
        GateCheck(
            subject=", ".join(subject) or "overall",
            value=value,
            verdict=_evaluate_interval(
                condition, _to_estimate(value.estimate) if use_estimate else value
            ),
        )
        for subject, value in values
    ]
    return Gate(
        expression=condition.expression,
        verdict=select_worst_verdict(check.verdict for check in checks),
        minimum=condition.minimum.value if condition.minimum else None,
        maximum=condition.maximum.value if condition.maximum else None,
        checks=checks,
    )


def downgrade_gates_for_dropped_rows(
    gates: list[Gate], conditions: Sequence[GateCondition], input_summary: Input
) -> list[Gate]:
    """Change passing `gates` to inconclusive if `input_summary` has a material loss of rows.

    A maximum for `rows_dropped` among `conditions` replaces this rule.
    """
    has_user_limit = any(
        condition.measure == "rows_dropped" and condition.maximum for condition in conditions
    )
    if has_user_limit or not input_summary.has_material_loss:
        return gates
    reason = (
        f"More than {format_exact_percent(MAX_DROPPED_PROPORTION)} of the rows, events or weight "
        "were lost, so no gate passes. Supply what they lack, or add your own limit, as in "
        f"{format_setting('gate', 'rows_dropped<=50')}."
    )
    return [
        replace(gate, verdict="inconclusive", reason=reason) if gate.verdict == "pass" else gate
        for gate in gates
    ]


def select_worst_verdict(verdicts: Iterable[Verdict]) -> Verdict:
    """Return the worst of `verdicts`, in the order fail, inconclusive, pass."""
    return max(verdicts, key=["pass", "inconclusive", "fail"].index, default="pass")


def combine_gate_verdicts(gates: Sequence[Gate]) -> Verdict | None:
    """Return the worst verdict of `gates`, or None if there are no gates."""
    return select_worst_verdict(gate.verdict for gate in gates) if gates else None


def _evaluate_interval(condition: GateCondition, value: Estimate) -> Verdict:
    """Pass if the whole interval satisfies `condition`, and fail if none of it does."""
    if value.lower is None or value.upper is None:
        return "inconclusive"
    low, high = condition.minimum, condition.maximum

    def meets_minimum(number: float) -> bool:
        return low is None or number > low.value or (number == low.value and not low.is_strict)

    def meets_maximum(number: float) -> bool:
        return high is None or number < high.value or (number == high.value and not high.is_strict)

    if meets_minimum(value.lower) and meets_maximum(value.upper):
        return "pass"
    return "inconclusive" if meets_minimum(value.upper) and meets_maximum(value.lower) else "fail"


def _to_estimate(value: Estimate | float | None) -> Estimate:
    """Convert a number to an interval of zero width."""
    return value if isinstance(value, Estimate) else Estimate(value, value, value)


def select_models[T: Named](condition: GateCondition, models: Sequence[T]) -> list[T]:
    """Return those of `models` that `condition` applies to, or raise `CalcheckError`."""
    selected = [model for model in models if _matches_selector(condition.model, model.name)]
    if not selected:
        names = format_list(quote_value(model.name) for model in models)
        raise build_gate_error(condition.expression, f"names no model. The models are {names}.")
    return selected


def _matches_selector(selector: str | None, *names: str) -> bool:
    return not selector or selector.strip().casefold() in {name.casefold() for name in names}


def _iter_model_values(
    condition: GateCondition, models: Sequence[Assessment]
) -> Iterator[tuple[Subject, Estimate]]:
    thresholds = [benefit.threshold for benefit in models[0].net_benefit]
    for model in select_models(condition, models):
        subject = [model.name] if len(models) > 1 else []
        parts: Sequence[tuple[Subject, Assessment]] = [([], model)]
        if condition.subgroup is not None:
            parts = select_subgroups(condition, model.subgroups)
        for subgroup_label, assessment in parts:
            for threshold_label, value in _iter_measure_values(condition, assessment, thresholds):
                yield [*subject, *subgroup_label, *threshold_label], value


def select_subgroups(
    condition: GateCondition, subgroups: Sequence[Subgroup]
) -> list[tuple[Subject, Subgroup]]:
    """Return those of `subgroups` that `condition` selects, with labels, or raise an error."""
    labelled = [(_format_label(group), group) for group in subgroups]
    selected = [
        (name, group)
        for name, group in labelled
        if _matches_selector(condition.subgroup, name, group.column)
    ]
    if not selected:
        names = format_list(name for name, _ in labelled)
        raise build_gate_error(
            condition.expression, f"names no subgroup. The subgroups are {names}."
        )
    return [([name], group) for name, group in selected]


def _format_label(group: Subgroup) -> str:
    return f"{group.column}={group.level}"


def _selects_columns(condition: GateCondition, model: Assessment) -> bool:
    return any(_matches_selector(condition.subgroup, group.column) for group in model.subgroups)


def _iter_subgroup_differences(
    condition: GateCondition, models: Sequence[Assessment]
) -> Iterator[tuple[Subject, Estimate]]:
    thresholds = [benefit.threshold for benefit in models[0].net_benefit]
    for model in select_models(condition, models):
        subject = [model.name] if len(models) > 1 else []
        selected = {label for (label,), _ in select_subgroups(condition, model.subgroups)}
        for column in dict.fromkeys(group.column for group in model.subgroups):
            groups = {_format_label(g): g for g in model.subgroups if g.column == column}
            if labels := [label for label in groups if label in selected]:
                first_labels = [] if _selects_columns(condition, model) else labels
                for pair, value in _compare_subgroups(condition, groups, first_labels, thresholds):
                    yield [*subject, *pair], value


def _compare_subgroups(
    condition: GateCondition,
    groups: dict[str, Subgroup],
    first_labels: list[str],
    thresholds: list[float],
) -> Iterator[tuple[Subject, Estimate]]:
    """Yield each of `first_labels` minus the other `groups`, or if none the largest difference."""
    # The bias of a distance depends on the group's size, so its two margins are added in full.
    is_distance = condition.measure in MEASURES and MEASURES[condition.measure].is_distance
    are_independent = not is_distance and all(group.independent for group in groups.values())
    comparers = [partial(iter_differences_from, label) for label in first_labels]
    series = (_iter_measure_values(condition, group, thresholds) for group in groups.values())
    for entries in zip(*series, strict=True):
        threshold_labels, estimates = zip(*entries, strict=True)
        values = dict(zip(groups, estimates, strict=True))
        for compare in comparers or [partial(iter_largest_differences)]:
            pairs = compare(values, condition.confidence_level, are_independent=are_independent)
            yield from (([pair, *threshold_labels[0]], value) for pair, value in pairs)


def _iter_measure_values(
    condition: GateCondition, assessment: Assessment, thresholds: list[float]
) -> Iterator[tuple[Subject, Estimate]]:
    if field := THRESHOLD_MEASURE_FIELDS.get(condition.measure):
        values = {benefit.threshold: getattr(benefit, field) for benefit in assessment.net_benefit}
        estimates = {threshold: _to_estimate(values.get(threshold)) for threshold in thresholds}
        yield from _select_thresholds(condition, estimates)
    elif condition.measure in ALERT_GATE_MEASURES:
        estimates = {
            value: assessment.get_estimate(condition.measure, value) for value in thresholds
        }
        yield from _select_thresholds(condition, estimates)
    elif condition.is_in_risk_range:
        yield [], _to_estimate(getattr(assessment.risk_range, condition.measure, None))
    elif condition.measure in {"n", "events", "patients", "mean_prediction"}:
        yield [], _to_estimate(getattr(assessment, condition.measure))
    else:
        yield [], assessment.get_estimate(condition.measure)


def _iter_differences(
    condition: GateCondition, models: Sequence[Assessment], comparisons: Sequence[Comparison]
) -> Iterator[tuple[Subject, Estimate]]:
    for subject, comparison, sign in iter_ordered_pairs(condition, models, comparisons):
        values: Iterable[tuple[Subject, Estimate]]
        if condition.measure in THRESHOLD_MEASURE_FIELDS:
            key = "difference" if condition.measure == "net_benefit" else condition.measure
            by_threshold = {
                entry.threshold: getattr(entry, key) for entry in comparison.net_benefit
            }
            values = _select_thresholds(condition, by_threshold)
        elif condition.measure in ALERT_GATE_MEASURES:
            key = condition.measure.removeprefix("alerts.")
            by_threshold = {entry.threshold: Estimate() for entry in comparison.net_benefit}
            by_threshold |= {entry.threshold: getattr(entry, key) for entry in comparison.alerts}
            values = _select_thresholds(condition, by_threshold)
        else:
            values = [([], getattr(comparison, condition.measure))]
        for threshold_label, value in values:
            yield [subject, *threshold_label], value.scale(sign)


def iter_ordered_pairs[T: Comparison | JointComparison](
    condition: GateCondition, models: Sequence[Named], comparisons: Sequence[T]
) -> Iterator[tuple[str, T, int]]:
    """Yield the one of `models` that `condition` names, or else the first, minus each other one.

    Each item is a subject, its entry in `comparisons`, and the sign that puts it in this order.
    """
    if len(models) == 1:
        raise build_gate_error(condition.expression, "needs a second model.")
    name = select_models(condition, models)[0].name
    for comparison in comparisons:
        if comparison.first == name:
            yield f"{name} minus {comparison.second}", comparison, 1
        elif comparison.second == name:
            yield f"{name} minus {comparison.first}", comparison, -1


def _select_thresholds(
    condition: GateCondition, values: dict[float, Estimate]
) -> Iterator[tuple[Subject, Estimate]]:
    for threshold, value in values.items():
        if condition.threshold in {None, threshold}:
            yield [f"at {format_exact_percent(threshold)}"], value
