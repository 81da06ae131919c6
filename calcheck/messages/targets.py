"""The labels of targets, and their ranking by miscalibration."""

from collections.abc import Sequence
from math import inf, sqrt
from statistics import NormalDist
from typing import NamedTuple

from calcheck.results.assessment import Assessment
from calcheck.results.targets import TargetResult
from calcheck.stats.estimate import Estimate
from calcheck.stats.hierarchy import compute_test_statistic
from calcheck.text import format_count, quote_value
lazy from calcheck.results.monitor_targets import MonitoredTarget

type _Target = TargetResult | MonitoredTarget

_MIN_P_VALUE = 1e-300  # `inv_cdf` is undefined at 0.
_MIN_SD = 1e-9  # For a target whose predictions are all 0 or all 1.


class TargetError(NamedTuple):
    """The test of `model` for `target`. `is_significant` allows for the number of tests."""

    target: TargetResult
    model: Assessment
    z_score: float
    is_significant: bool


def format_target_label(target: _Target) -> str:
    """Return the label of `target` in a table or a figure."""
    if getattr(target, "version", None):
        return target.name
    labels = {"top_class": "Top class", "horizon": f"Horizon {target.name}"}
    if target.kind == "class" and target.name.isdigit():  # A bare number would look like a value.
        return f"Class {target.name}"
    return labels.get(target.kind, target.name)


def describe_target(target: _Target) -> str:
    """Return a noun phrase for `target`, such as `class 'urgent'`."""
    if getattr(target, "version", None) == target.name:
        return f"version {quote_value(target.name)}"
    return {
        "class": f"class {quote_value(target.name)}",
        "at_least": f"grade {quote_value(target.name.removeprefix('>='))} or higher",
        "top_class": "the most probable class",
        "horizon": f"horizon {target.name}",
        "outcome": quote_value(target.name),
    }[target.kind]


def format_target_count(targets: Sequence[_Target]) -> str:
    """Return the number of `targets` with their noun, such as `3 horizons`."""
    if versions := {getattr(target, "version", None) for target in targets} - {None}:
        return format_count(len(versions), "version")
    if all(target.kind == "class" for target in targets):
        return f"{len(targets):,} classes"
    kind = targets[0].kind
    return format_count(len(targets), kind if kind in {"horizon", "outcome"} else "target")


def remove_redundant_targets(targets: Sequence[TargetResult]) -> list[TargetResult]:
    """Return `targets` without the first and last cumulative grades.

    The first is the complement of the lowest class, and the last is the highest class.
    """
    grades = [target for target in targets if target.kind == "at_least"]
    redundant_ids = set(map(id, grades[:1] + grades[-1:]))
    return [target for target in targets if id(target) not in redundant_ids]


def rank_target_errors(
    targets: Sequence[TargetResult], confidence_level: float, model_index: int | None = None
) -> list[TargetError]:
    """Return the test of each model, or of `model_index`, for each of `targets`, worst first.

    The tests share the error rate `1 - confidence_level` (Bonferroni). Significant errors come
    first, by descending ICI over the outcome's expected SD. The others follow by z score.
    """
    pairs = [
        (target, model)
        for target in targets
        for model in (target.models if model_index is None else [target.models[model_index]])
    ]
    errors = [evaluate_target_error(*pair, confidence_level, len(pairs)) for pair in pairs]
    return sorted(errors, key=_compute_severity, reverse=True)


def select_worst_targets(
    targets: Sequence[TargetResult], confidence_level: float, max_count: int
) -> list[TargetResult]:
    """Return `targets` or, if there are over `max_count`, that many of the worst, worst first."""
    if len(targets) <= max_count:
        return list(targets)
    errors = rank_target_errors(targets, confidence_level)
    return list({id(error.target): error.target for error in errors}.values())[:max_count]


def evaluate_target_error(
    target: TargetResult, model: Assessment, confidence_level: float, test_count: int
) -> TargetError:
    """Return the calibration test of `model` for `target`, as one of `test_count` tests."""
    z_score, _ = compute_test_statistic(model.metrics, confidence_level)
    z_score = max(z_score, _compute_constant_outcome_z_score(model, confidence_level))
    adjusted_level = 1 - (1 - confidence_level) / test_count
    _, critical_value = compute_test_statistic(model.metrics, adjusted_level)
    return TargetError(target, model, z_score, z_score > critical_value)


def _compute_constant_outcome_z_score(model: Assessment, confidence_level: float) -> float:
    """Return the z score of the binomial test for an event rate of 0 or 1, and otherwise 0.

    Such a target has no intercept. The width of its Wilson interval gives the effective size.
    """
    rate, predicted = model.event_rate, model.mean_prediction
    if rate.estimate not in {0, 1} or rate.lower is None or rate.upper is None or predicted is None:
        return 0
    quantile, width = NormalDist().inv_cdf, rate.upper - rate.lower
    size = quantile((1 + confidence_level) / 2) ** 2 * (1 - width) / width if width else 0
    p_value = (predicted if rate.estimate else 1 - predicted) ** size
    return -quantile(min(max(p_value, _MIN_P_VALUE), 0.5))


def _compute_distance(value: Estimate) -> float:
    """Return the distance of `value` from 1 in half-widths of its interval, or 0 without one."""
    if value.estimate is None or value.lower is None or value.upper is None:
        return 0
    return 2 * abs(value.estimate - 1) / (value.upper - value.lower or inf)


def _compute_severity(error: TargetError) -> tuple[bool, float]:
    if not error.is_significant:
        metrics = error.model.metrics
        # A z score of 0 is a tie between all the targets whose intervals contain their ideals.
        return False, error.z_score or max(
            map(_compute_distance, (metrics.oe_ratio, metrics.slope))
        )
    model = error.model
    mean_error = abs((model.event_rate.estimate or 0) - (model.mean_prediction or 0))
    risk = model.mean_prediction or 0
    # Without the scaling, the commonest class would nearly always be the worst.
    return True, (model.metrics.ici.estimate or mean_error) / max(sqrt(risk * (1 - risk)), _MIN_SD)
