"""The rules by which any update is accepted or rejected."""

from dataclasses import replace

from calcheck.assessment.gates.syntax import GateCondition
from calcheck.assessment.gates.verdicts import combine_gate_verdicts
from calcheck.results.assessment import Assessment
from calcheck.results.notes import Note
from calcheck.results.recalibrate import EvaluationVerdict, UpdateResult
from calcheck.stats.measures.registry import get_measures


def record_verdict[R: UpdateResult](result: R, evaluation: EvaluationVerdict | None) -> R:
    """Return `result` with its gates' verdict, stored with `evaluation` in its recalibrator."""
    verdict = combine_gate_verdicts(result.gates)
    recalibrator = replace(result.recalibrator, verdict=verdict, evaluation=evaluation)
    notes = list(result.notes)
    if reason := recalibrator.rejection_reason:
        message = (
            f"The update is rejected, because {reason}. It is saved only as "
            "recalibrator.rejected.json, and any earlier recalibrator.json stays in use."
        )
        notes.insert(0, Note("update_rejected", message))
    return replace(result, recalibrator=recalibrator, verdict=verdict, notes=notes)


def is_true_by_construction(condition: GateCondition, after: Assessment, design: str) -> bool:
    """Return whether `design` puts the estimate of `condition` in `after` at its ideal value."""
    is_overall = condition.subgroup is None and not (
        condition.is_in_risk_range or condition.is_difference
    )
    measure = get_measures(after.metrics, "Calibration").get(condition.measure)
    is_fitted = measure is not None and not measure.is_distance
    return design != "test_data" and is_overall and is_fitted
