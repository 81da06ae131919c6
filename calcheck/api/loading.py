"""Loading a stored result as the object that its function returned."""

from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from calcheck.api.results import (
    AnyResult,
    InteractiveAssessResult,
    InteractiveAuditResult,
    InteractiveMonitorResult,
    InteractiveMultiTargetMonitorResult,
    InteractiveMultiTargetRecalibrateResult,
    InteractiveMultiTargetResult,
    InteractiveRecalibrateResult,
    InteractiveSampleSizeResult,
)
from calcheck.assessment.gates.alarms import build_alarm_gate
from calcheck.assessment.gates.verdicts import combine_gate_verdicts
from calcheck.messages.headline.audit import build_audit_headline
from calcheck.messages.headline.jobs import build_assess_headline, build_recalibrate_headline
from calcheck.messages.headline.monitor import build_version_1_monitor_headline
from calcheck.messages.sample_size import build_protocol_paragraph
from calcheck.results.base import GatedResult
from calcheck.results.gates import ALARM_GATE_EXPRESSION
from calcheck.results.monitor_targets import MultiTargetMonitorResult
from calcheck.results.recalibrate_targets import MultiTargetRecalibrateResult
from calcheck.results.targets import MultiTargetResult
from calcheck.storage.result import read_result

# By command: the result type, its summary field, and the function that builds that field.
_RESULT_TYPES: dict[str, tuple[type[AnyResult], str, Any]] = {
    "assess": (InteractiveAssessResult, "headline", build_assess_headline),
    "audit": (InteractiveAuditResult, "headline", build_audit_headline),
    "recalibrate": (InteractiveRecalibrateResult, "headline", build_recalibrate_headline),
    "monitor": (InteractiveMonitorResult, "headline", build_version_1_monitor_headline),
    "samplesize": (InteractiveSampleSizeResult, "protocol", build_protocol_paragraph),
}
_MULTI_TARGET_TYPES: dict[type, type[AnyResult]] = {
    MultiTargetResult: InteractiveMultiTargetResult,
    MultiTargetRecalibrateResult: InteractiveMultiTargetRecalibrateResult,
    MultiTargetMonitorResult: InteractiveMultiTargetMonitorResult,
}


def load_result(path: Path) -> AnyResult:
    """Return the result at `path`, deriving the verdict and summary that version 1 lacked."""
    stored = read_result(path)
    if multi_target_type := _MULTI_TARGET_TYPES.get(type(stored)):
        return multi_target_type(**vars(stored))
    result_type, field, build_summary = _RESULT_TYPES[stored.command]
    result: Any = result_type(**vars(stored))
    if isinstance(stored, GatedResult):
        result = _complete_verdict(result)
    summary = getattr(result, field) or build_summary(result)
    return cast(AnyResult, replace(result, **{field: summary}))


def _complete_verdict(result: Any) -> Any:
    """Derive the verdict. Version 2 omitted alarms from it, and it from the recalibrator."""
    gates = result.gates
    has_alarm_gate = any(gate.expression == ALARM_GATE_EXPRESSION for gate in gates)
    if result.settings.get("fail_on_alarm") and not has_alarm_gate:
        gates = [*gates, build_alarm_gate(result.alarms)]
    result = replace(result, gates=gates, verdict=combine_gate_verdicts(gates))
    if not isinstance(result, InteractiveRecalibrateResult):
        return result
    evaluation = result.evaluation.verdict if result.evaluation else None
    recalibrator = replace(result.recalibrator, verdict=result.verdict, evaluation=evaluation)
    return replace(result, recalibrator=recalibrator)
