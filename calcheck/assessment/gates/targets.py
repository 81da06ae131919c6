"""Gates on a result with several targets: on each of them, on one, or on their joint measures."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Protocol

from calcheck.assessment.gates.syntax import (
    ROW_COUNT_MEASURES,
    THRESHOLD_MEASURES,
    GateCondition,
    build_gate_error,
)
from calcheck.assessment.gates.verdicts import (
    Subject,
    build_gate,
    downgrade_gates_for_dropped_rows,
    iter_gate_values,
    iter_ordered_pairs,
    select_models,
    select_subgroups,
)
from calcheck.results.gates import Gate
from calcheck.results.input import Input
from calcheck.results.targets import JointAssessment, TargetAssessments, TargetKind, TargetResult
from calcheck.settings.names import format_setting
from calcheck.stats.estimate import Estimate
from calcheck.stats.measures.registry import MEASURES
from calcheck.text import format_list, quote_value, suggest_closest

type _Values = Iterator[tuple[Subject, Estimate]]

# The kind of target that a joint measure needs, if that is not a class.
_REQUIRED_KINDS = {"orc": "at_least", "rps": "at_least", "integrated_brier": "horizon"}


class NamedTarget(Protocol):
    """A target of a cohort or of a result."""

    @property
    def name(self) -> str | None:
        """The name that a gate selects."""

    @property
    def kind(self) -> TargetKind:
        """The kind of the target."""


def evaluate_target_gates(
    conditions: Sequence[GateCondition],
    assessments: TargetAssessments,
    input_summary: Input,
    *,
    use_estimate: bool,
) -> list[Gate]:
    """Return the gate of each of `conditions` on `assessments`, with a check for each target.

    No gate passes after a material loss of rows, in `input_summary` or in one of its targets.
    `use_estimate` tests each point estimate instead of its confidence interval.
    """
    gates = []
    for condition in conditions:
        targets = select_gate_targets(condition, assessments.targets)
        values = (
            _iter_joint_values(condition, assessments)
            if condition.is_joint
            else _iter_target_values(condition, targets, input_summary)
        )
        gate = build_gate(condition, values, use_estimate=use_estimate)
        for summary in (target.input or input_summary for target in targets):
            (gate,) = downgrade_gates_for_dropped_rows([gate], conditions, summary)
        gates.append(gate)
    return gates


def select_gate_targets[T: NamedTarget](condition: GateCondition, targets: Sequence[T]) -> list[T]:
    """Return those of `targets` that `condition` applies to, or raise `CalcheckError`.

    A gate that names no target covers the top class only for measures of calibration. Its AUC
    and its events describe correct classifications, so a limit for the classes does not suit them.
    """
    if condition.is_joint:
        _require_joint_measure(condition, {target.kind for target in targets})
        return list(targets)
    if condition.target is None:
        is_calibration = (
            condition.measure in MEASURES and MEASURES[condition.measure].group == "Calibration"
        )
        covers_top_class = is_calibration and _exists_for_top_class(condition)
        return [target for target in targets if covers_top_class or target.kind != "top_class"]
    selected = _find_targets(condition, condition.target.strip(), targets)
    if selected[0].kind == "top_class" and not _exists_for_top_class(condition):
        raise build_gate_error(
            condition.expression,
            "does not apply to the top class, which has no thresholds, risk range or paired "
            "differences: its outcome differs by model. Name a class instead.",
        )
    return selected


def _exists_for_top_class(condition: GateCondition) -> bool:
    has_threshold = condition.measure in THRESHOLD_MEASURES
    return not (has_threshold or condition.is_difference or condition.is_in_risk_range)


def _find_targets[T: NamedTarget](
    condition: GateCondition, name: str, targets: Sequence[T]
) -> list[T]:
    """Match `name` exactly, or else in any case, or else as a number."""
    spellings = {name.casefold()}
    with suppress(ValueError):
        spellings.add(f"{float(name):g}")
    selected = [target for target in targets if target.name == name] or [
        target for target in targets if str(target.name).casefold() in spellings
    ]
    if selected:
        return selected
    names = [str(target.name) for target in targets]
    raise build_gate_error(
        condition.expression,
        f"names no target.{suggest_closest(name, names)} "
        f"The targets are {format_list(map(quote_value, names))}.",
    )


def _require_joint_measure(condition: GateCondition, kinds: set[TargetKind]) -> None:
    kind = _REQUIRED_KINDS.get(condition.measure, "class")
    if kind not in kinds:
        requirement = {
            "class": "an outcome with several classes",
            "at_least": f"ordered classes, with {format_setting('ordinal')}",
            "horizon": f"several horizons, each given as {format_setting('at', ...)}",
        }[kind]
        raise build_gate_error(condition.expression, f"needs {requirement}.")


def _iter_target_values(
    condition: GateCondition, targets: Sequence[TargetResult], input_summary: Input
) -> _Values:
    if condition.measure in ROW_COUNT_MEASURES and not any(target.input for target in targets):
        yield from iter_gate_values(condition, [], [], input_summary)
        return
    for target in targets:
        summary = target.input or input_summary
        values = iter_gate_values(condition, target.models, target.comparisons, summary)
        yield from (([target.label, *subject], value) for subject, value in values)


def _iter_joint_values(condition: GateCondition, assessments: TargetAssessments) -> _Values:
    if not assessments.joint:
        yield ["joint"], Estimate()
    elif condition.is_difference:
        pairs = iter_ordered_pairs(condition, assessments.joint, assessments.joint_comparisons)
        for label, comparison, sign in pairs:
            yield ["joint", label], getattr(comparison.metrics, condition.measure).scale(sign)
    else:
        for model in select_models(condition, assessments.joint):
            prefix = ["joint", model.name] if len(assessments.joint) > 1 else ["joint"]
            for subject, value in _iter_joint_model_values(condition, model, assessments.targets):
                yield [*prefix, *subject], value


def _iter_joint_model_values(
    condition: GateCondition, model: JointAssessment, targets: Sequence[TargetResult]
) -> _Values:
    if condition.measure in {"intercept", "slope"}:
        _, *classes = (target for target in targets if target.kind == "class")
        values = getattr(model, f"{condition.measure}s") or [Estimate()] * len(classes)
        yield from (([target.label], value) for target, value in zip(classes, values, strict=True))
    elif condition.subgroup is None:
        yield [], getattr(model.metrics, condition.measure)
    else:
        # A subgroup without joint measures must be inconclusive, so the target lists them.
        metrics = {(group.column, group.level): group.metrics for group in model.subgroups}
        for label, group in select_subgroups(condition, targets[0].models[0].subgroups):
            source = metrics.get((group.column, group.level))
            yield label, getattr(source, condition.measure, Estimate())
