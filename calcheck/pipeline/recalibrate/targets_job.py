"""The gates, findings and verdict of an update of several targets."""

from collections.abc import Sequence
from dataclasses import replace

from calcheck.assessment.gates.preparation import prepare_gates
from calcheck.assessment.gates.syntax import GateCondition
from calcheck.assessment.gates.targets import evaluate_target_gates
from calcheck.assessment.run_summary import build_study_context, collect_target_notes
from calcheck.cohort.cohort import Cohort
from calcheck.messages.checklist import build_checklist
from calcheck.messages.headline.targets import build_targets_recalibrate_headline
from calcheck.messages.updates import GATED_ON_INTERVAL, iter_target_update_findings
from calcheck.pipeline.recalibrate.acceptance import is_true_by_construction, record_verdict
from calcheck.pipeline.recalibrate.evaluation import (
    remove_new_centre_differences,
    remove_new_centre_range,
)
from calcheck.results.gates import Gate
from calcheck.results.notes import Note
from calcheck.results.recalibrate import Candidate, Recalibrator, Term
from calcheck.results.recalibrate_targets import MultiTargetRecalibrateResult, TargetEvaluation
from calcheck.settings.fields import GateSettings, Settings


def build_target_result(
    cohort: Cohort,
    recalibrator: Recalibrator,
    evaluation: TargetEvaluation,
    settings: Settings,
    *,
    coefficients: Sequence[Term],
    notes: Sequence[Note],
    findings: Sequence[Note] = (),
    candidates: Sequence[Candidate] = (),
    test: Cohort | None = None,
) -> MultiTargetRecalibrateResult:
    """Return the result for `recalibrator`, fitted to `cohort`, with the gates in `settings`.

    `evaluation` used the cohort `test`, if any. `notes` and `findings` precede those added here.
    """
    targets = [
        replace(
            target,
            models=[before, remove_new_centre_range(after, cohort, test)],
            comparisons=[
                remove_new_centre_differences(entry, cohort, test) for entry in target.comparisons
            ],
        )
        for target in evaluation.targets
        for before, after in [target.models]
    ]
    evaluation = replace(evaluation, targets=targets)
    conditions, _ = prepare_gates(settings, is_paired=True)
    gates, gate_notes = _evaluate_gates(conditions, evaluation, settings)
    models = [model for target in targets for model in target.models[::-1]]
    changes_risks = recalibrator.changes_risks
    result = MultiTargetRecalibrateResult(
        settings=settings.to_record("recalibrate"),
        notes=[*notes, *gate_notes, *collect_target_notes(cohort, evaluation)],
        input=cohort.input,
        context=build_study_context(settings),
        method=recalibrator.method,
        parameters=recalibrator.parameters,
        equation=recalibrator.equation,
        coefficients=list(coefficients),
        candidates=list(candidates),
        evaluation=evaluation,
        findings=[*findings, *iter_target_update_findings(evaluation, changes_risks=changes_risks)],
        gates=gates,
        checklist=build_checklist(models, settings, is_updated=changes_risks),
        recalibrator=recalibrator,
    )
    result = record_verdict(result, evaluation.verdict)
    return replace(result, headline=build_targets_recalibrate_headline(result))


def _evaluate_gates(
    conditions: list[GateCondition], evaluation: TargetEvaluation, settings: GateSettings
) -> tuple[list[Gate], list[Note]]:
    """Evaluate `conditions`, each on the updated model unless it names the original."""
    conditions = [replace(condition, model=condition.model or "after") for condition in conditions]
    use_estimate = settings.gate_on == "estimate"
    gates = evaluate_target_gates(
        conditions, evaluation, evaluation.input, use_estimate=use_estimate
    )
    after = evaluation.targets[0].models[1]
    is_fitted = [is_true_by_construction(c, after, evaluation.design) for c in conditions]
    if not (use_estimate and any(is_fitted)):
        return gates, []
    on_intervals = evaluate_target_gates(
        conditions, evaluation, evaluation.input, use_estimate=False
    )
    choices = zip(is_fitted, on_intervals, gates, strict=True)
    return [strict if is_strict else gate for is_strict, strict, gate in choices], [
        GATED_ON_INTERVAL
    ]
