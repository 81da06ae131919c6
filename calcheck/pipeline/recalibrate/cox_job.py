"""The `recalibrate` job for several horizons: one Cox update for all of them."""

from collections.abc import Sequence
from dataclasses import replace

from calcheck.assessment.disclosure.joint import protect_joint_measures
from calcheck.assessment.horizons import get_censored_outcome
from calcheck.assessment.run_summary import collect_model_notes
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.imputed import cluster_imputations_by_patient, stack_imputations
from calcheck.messages.cautions import iter_few_events_notes
from calcheck.messages.equation import format_horizons_equation
from calcheck.pipeline.recalibrate.cox_evaluation import (
    HorizonEvaluation,
    cross_validate_horizons,
    evaluate_horizons_on_test_data,
    evaluate_jointly,
)
from calcheck.pipeline.recalibrate.fitting import fit_cox_update
from calcheck.pipeline.recalibrate.held_out_data import select_new_patients
from calcheck.pipeline.recalibrate.stored_update import build_recalibrator
from calcheck.pipeline.recalibrate.target_evaluation import combine_evaluations
from calcheck.pipeline.recalibrate.targets_job import build_target_result
from calcheck.results.notes import Note
from calcheck.results.recalibrate import EvaluationVerdict, Recalibrator
from calcheck.results.recalibrate_targets import MultiTargetRecalibrateResult
from calcheck.settings.fields import Settings
from calcheck.stats.estimate import Estimate
from calcheck.stats.recalibration.cox_fitting import CoxProcedure
from calcheck.stats.recalibration.effects import classify_score_changes

_ONLY_CANDIDATE_NOTE = Note(
    "only_cox_update", "Only the Cox update serves several horizons, so no other was tried."
)


def recalibrate_horizons(
    cohort: Cohort, test: Cohort | None, settings: Settings
) -> MultiTargetRecalibrateResult:
    """Return the Cox update of `cohort` under `settings`, evaluated on `test` or out of fold."""
    cohorts = _split_in_order(cohort)
    tests, notes = _select_test_cohorts(cohorts, test) if test else ([], [])
    if settings.method == "auto":
        notes.append(_ONLY_CANDIDATE_NOTE)
    cohorts = list(map(stack_imputations, cohorts))
    if not tests:
        cohorts = list(map(cluster_imputations_by_patient, cohorts))
    last = cohorts[-1]
    fit = fit_cox_update(last, last.to_sample(last.predictions[0]), settings)
    procedure = fit.procedure
    assert isinstance(procedure, CoxProcedure)
    recalibrator = _build_recalibrator(procedure, cohorts, settings)
    if tests:
        results = evaluate_horizons_on_test_data(tests, recalibrator, settings)
        events, row_count = recalibrator.sample.events or 0, recalibrator.sample.n
        notes += iter_few_events_notes(events, row_count, " in the updating sample")
    else:
        results = cross_validate_horizons(cohorts, procedure, settings)
    joint, comparison = evaluate_jointly(results, procedure.horizons, settings)
    evaluation = combine_evaluations(
        [result.cohort.targets[0] for result in results],
        [result.evaluation for result in results],
        joint,
        [comparison],
        _classify_change(comparison.metrics.integrated_brier, results),
    )
    pairs = zip(evaluation.targets, results, strict=True)
    targets = [
        replace(target, notes=[*r.notes, *collect_model_notes(target.models, settings)])
        for target, r in pairs
    ]
    evaluation = replace(evaluation, targets=targets)
    evaluation = protect_joint_measures(evaluation)
    return build_target_result(
        cohort,
        recalibrator,
        evaluation,
        settings,
        coefficients=fit.coefficients,
        notes=[*notes, *fit.notes],
        test=tests[-1] if tests else None,
    )


def _split_in_order(cohort: Cohort) -> list[Cohort]:
    parts = cohort.split_by_target()
    return sorted(parts, key=lambda part: get_censored_outcome(part.targets[0]).horizon)


def _select_test_cohorts(
    cohorts: Sequence[Cohort], test: Cohort
) -> tuple[list[Cohort], list[Note]]:
    """Return each horizon's new patients in `test`, or none if too few are new, and notes."""
    selected, notes = [], list[Note]()
    for cohort, part in zip(cohorts, _split_in_order(test), strict=True):
        remainder, notes = select_new_patients(cohort, part)
        if remainder is None:
            return [], notes
        selected.append(stack_imputations(remainder))
    return selected, notes


def _build_recalibrator(
    procedure: CoxProcedure, cohorts: Sequence[Cohort], settings: Settings
) -> Recalibrator:
    stored = build_recalibrator(procedure.update, cohorts[-1], procedure.sample, settings)
    names = [cohort.targets[0].name or "" for cohort in cohorts]
    formulas = [update.formula for update in procedure.update.split_by_horizon()]
    equation = format_horizons_equation(stored.equation, dict(zip(names, formulas, strict=True)))
    column = stored.prediction
    if (layout := cohorts[-1].layout) and not stored.model:
        column = layout.models[0].columns[layout.names.index(names[-1])]
    return replace(stored, prediction=column, horizons=names, equation=equation)


def _classify_change(change: Estimate, results: Sequence[HorizonEvaluation]) -> EvaluationVerdict:
    """Return the verdict of the integrated `change`. It is not better if any horizon is worse."""
    if change.estimate is None:
        return "unclear"
    verdict = classify_score_changes(change, change)
    has_worse_horizon = any(result.evaluation.verdict == "worse" for result in results)
    return "unclear" if verdict == "better" and has_worse_horizon else verdict
