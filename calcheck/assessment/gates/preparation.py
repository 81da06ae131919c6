"""Validation of gates against the settings, before any data are read."""

from collections.abc import Iterator
from dataclasses import replace

from calcheck import limits
from calcheck.assessment.gates.syntax import (
    ALERT_GATE_MEASURES,
    THRESHOLD_MEASURES,
    GateCondition,
    build_gate_error,
    parse_gate,
)
from calcheck.errors import CalcheckError
from calcheck.settings.fields import Settings
from calcheck.settings.names import format_setting
from calcheck.stats.measures.registry import MEASURES, CensoredMetrics, get_measures
from calcheck.text import format_list

_SURVIVAL_MEASURES = get_measures(CensoredMetrics).keys() - MEASURES.keys()


def prepare_gates(
    settings: Settings, *, is_paired: bool = False
) -> tuple[list[GateCondition], Settings]:
    """Return the parsed gates of `settings`, and `settings` with the gates' thresholds added.

    `is_paired` is true for a job that compares two models even with one prediction column.
    """
    conditions = [
        replace(parse_gate(expression), confidence_level=settings.level)
        for expression in settings.gate
    ]
    gate_thresholds = [condition.threshold for condition in conditions if condition.threshold]
    thresholds = tuple(dict.fromkeys([*settings.threshold, *gate_thresholds]))
    if len(thresholds) > limits.THRESHOLDS:
        raise CalcheckError(
            f"The gates and {format_setting('threshold')} name {len(thresholds):,} "
            f"thresholds, and the limit is {limits.THRESHOLDS}. Give fewer, or divide them among "
            "several runs."
        )
    settings = replace(settings, threshold=thresholds)
    has_several_models = len(settings.prediction) + len(settings.model) > 1
    has_comparison = is_paired or has_several_models or bool(settings.model_column)
    for condition in conditions:
        if missing := list(_iter_missing_settings(condition, settings, has_comparison)):
            raise build_gate_error(condition.expression, f"needs {format_list(missing)}.")
    return conditions, settings


def _iter_missing_settings(
    condition: GateCondition, settings: Settings, has_comparison: bool
) -> Iterator[str]:
    if condition.is_in_risk_range and not settings.risk_range:
        yield format_setting("risk_range", ...)
    if condition.subgroup is not None and not (settings.by or settings.centre):
        yield format_setting("by", ...)
    if condition.measure in _SURVIVAL_MEASURES and not settings.follow_up:
        yield format_setting("follow_up", ...)
    if condition.is_difference and not has_comparison:
        yield f"a second {format_setting('prediction')}"
    if condition.measure in ALERT_GATE_MEASURES and not settings.event_time:
        yield from (format_setting(name, ...) for name in ("event_time", "within"))
    if condition.measure in THRESHOLD_MEASURES and not settings.threshold:
        yield f"a threshold, as in {condition.measure}@0.1"
