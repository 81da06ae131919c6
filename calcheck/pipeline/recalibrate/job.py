"""The `recalibrate` job."""

from dataclasses import replace

from calcheck.assessment.gates.preparation import prepare_gates
from calcheck.assessment.gates.syntax import GateCondition
from calcheck.assessment.gates.verdicts import (
    downgrade_gates_for_dropped_rows,
    evaluate_gate,
)
from calcheck.assessment.run_summary import build_study_context, collect_run_notes
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.imputed import (
    cluster_imputations_by_patient,
    stack_imputations,
)
from calcheck.cohort.stages.join import share_unmatched_outcomes
from calcheck.cohort.stages.unstack import require_one_stacked_model
from calcheck.errors import CalcheckError
from calcheck.messages.cautions import iter_few_events_notes
from calcheck.messages.checklist import build_checklist
from calcheck.messages.headline.jobs import build_recalibrate_headline
from calcheck.messages.sampling import build_not_evaluated_note, build_prior_correction_finding
from calcheck.messages.updates import (
    GATED_ON_INTERVAL,
    SCORE_AS_LOG_ODDS,
    iter_update_findings,
)
from calcheck.pipeline.recalibrate.acceptance import is_true_by_construction, record_verdict
from calcheck.pipeline.recalibrate.apply import apply_recalibrator
from calcheck.pipeline.recalibrate.cross_validation import cross_validate
from calcheck.pipeline.recalibrate.evaluation import evaluate_update, remove_new_centre_ranges
from calcheck.pipeline.recalibrate.fitting import (
    build_prior_correction,
    check_update_settings,
    compute_risk_mapping,
    fit_requested_update,
)
from calcheck.pipeline.recalibrate.held_out_data import encode_supported_rows, select_new_patients
from calcheck.pipeline.recalibrate.replay_checks import select_replayed_rows
from calcheck.pipeline.recalibrate.stored_update import build_recalibrator
from calcheck.results.gates import Gate
from calcheck.results.notes import Note
from calcheck.results.recalibrate import Evaluation, RecalibrateResult, Recalibrator
from calcheck.results.recalibrate_targets import MultiTargetRecalibrateResult
from calcheck.settings.fields import EstimationSettings, GateSettings, Settings
from calcheck.settings.names import format_setting
from calcheck.stats.recalibration.update import Update
lazy from calcheck.pipeline.recalibrate.characteristics import add_characteristics
lazy from calcheck.pipeline.recalibrate.class_job import recalibrate_classes
lazy from calcheck.pipeline.recalibrate.cox_job import recalibrate_horizons
lazy from calcheck.pipeline.recalibrate.leave_centre_out import (
    check_held_out_design,
    evaluate_held_out_centres,
    remove_centre_feature,
)
lazy from calcheck.pipeline.recalibrate.replay import replay_policies


def recalibrate_cohort(
    cohort: Cohort, test: Cohort | None, settings: Settings
) -> RecalibrateResult | MultiTargetRecalibrateResult:
    """Return the update fitted to `cohort`, evaluated on `test` or else by cross-validation."""
    check_update_settings(settings)
    for data in filter(None, [cohort, test]):
        require_one_stacked_model(data, "recalibrate updates")
    conditions, settings = prepare_gates(settings, is_paired=True)
    if settings.leave_centre_out:
        check_held_out_design(cohort, test, settings)
    if test:
        cohort, test = share_unmatched_outcomes(cohort, test)
    if settings.every:
        cohort = select_replayed_rows(cohort, settings)
    result = _update_cohort(cohort, test, conditions, settings)
    return add_characteristics(result, cohort, test) if cohort.described else result


def _update_cohort(
    cohort: Cohort, test: Cohort | None, conditions: list[GateCondition], settings: Settings
) -> RecalibrateResult | MultiTargetRecalibrateResult:
    if len(cohort.targets) > 1:
        return _recalibrate_targets(cohort, test, settings)
    if correction := build_prior_correction(settings):
        cohort = stack_imputations(cohort)
        return _finalise(_run_prior_correction(correction, cohort, test, conditions, settings))
    test, overlap_notes = select_new_patients(cohort, test) if test else (None, [])
    cohort = stack_imputations(cohort)
    if test is None:
        cohort = cluster_imputations_by_patient(cohort)
    if settings.leave_centre_out:
        cohort = remove_centre_feature(cohort)
    sample = cohort.to_sample(cohort.predictions[0])
    fit = fit_requested_update(cohort, sample, settings)
    update, covariates = fit.update, fit.covariates
    recalibrator = build_recalibrator(update, cohort, sample, settings, fit.expressions)
    if settings.leave_centre_out:
        evaluation, notes = evaluate_held_out_centres(cohort, sample, fit, settings)
    elif test is None:
        fitted = fit.procedure, update
        evaluation, notes = cross_validate(cohort, sample, covariates, fitted, settings)
    else:
        evaluation, notes = _evaluate_on_test_data(stack_imputations(test), recalibrator, settings)
    evaluation = remove_new_centre_ranges(evaluation, cohort, test)
    notes += overlap_notes
    if recalibrator.scale == "logit":
        notes.append(SCORE_AS_LOG_ODDS)
    gates, gate_notes = _evaluate_gates(conditions, evaluation, settings)
    models = [evaluation.before, evaluation.after]
    findings = iter_update_findings(update, evaluation, is_auto_selected=bool(fit.candidates))
    result = RecalibrateResult(
        settings=settings.to_record("recalibrate"),
        notes=[*notes, *fit.notes, *gate_notes, *collect_run_notes(cohort, models, settings)],
        input=cohort.input,
        context=build_study_context(settings),
        method=update.method,
        parameters=update.parameters,
        equation=recalibrator.equation,
        coefficients=fit.coefficients,
        candidates=fit.candidates,
        mapping=compute_risk_mapping(update, cohort, sample, covariates),
        evaluation=evaluation,
        findings=[*fit.findings, *findings],
        gates=gates,
        checklist=build_checklist(models[::-1], settings, is_updated=update.changes_risks),
        recalibrator=recalibrator,
    )
    if settings.every:
        replay, notes = replay_policies(cohort, covariates, evaluation.before.subgroups, settings)
        result = replace(result, replay=replay, notes=[*result.notes, *notes])
    return _finalise(result)


def _recalibrate_targets(
    cohort: Cohort, test: Cohort | None, settings: Settings
) -> MultiTargetRecalibrateResult:
    if cohort.classes:
        return recalibrate_classes(cohort, test, settings)
    if cohort.targets[0].kind != "horizon":
        raise CalcheckError(
            f"recalibrate updates one label at a time, and these data have {len(cohort.targets)}. "
            f"Run it for each, with one {format_setting('outcome')} and that label's "
            f"{format_setting('prediction')} column."
        )
    if settings.method in {"cox", "auto"}:
        return recalibrate_horizons(cohort, test, settings)
    raise CalcheckError(
        f"{format_setting('method', settings.method)} updates one horizon, so risks could fall as "
        f"the horizon grows. Use {format_setting('method', 'cox')}, or give one "
        f"{format_setting('at')}."
    )


def _run_prior_correction(
    update: Update,
    cohort: Cohort,
    test: Cohort | None,
    conditions: list[GateCondition],
    settings: Settings,
) -> RecalibrateResult:
    """Evaluate `update`, which no rows fitted, on `test` or `cohort` if that has outcomes."""
    sample = cohort.to_sample(cohort.predictions[0])
    recalibrator = build_recalibrator(update, cohort, sample, settings)
    recalibrator = replace(recalibrator, sample=replace(recalibrator.sample, events=None))
    recorded_settings = settings.to_record("recalibrate")
    result = RecalibrateResult(
        settings=recorded_settings,
        notes=[build_not_evaluated_note(), *cohort.notes],
        input=cohort.input,
        context=build_study_context(settings),
        method=update.method,
        parameters=update.parameters,
        equation=recalibrator.equation,
        coefficients=[],
        candidates=[],
        mapping=compute_risk_mapping(update, cohort, sample, None),
        evaluation=None,
        findings=[build_prior_correction_finding(recorded_settings)],
        gates=[],
        checklist=[],
        recalibrator=recalibrator,
    )
    test = stack_imputations(test) if test else replace(cohort, notes=[])
    if not test.input.outcome:
        if conditions:
            raise CalcheckError(
                "Without outcomes there is nothing for a gate to judge. Name them with "
                f"{format_setting('outcome')}, add {format_setting('test', ...)}, or drop the "
                "gates."
            )
        return result
    evaluation, notes = _evaluate_on_test_data(test, recalibrator, settings)
    gates, gate_notes = _evaluate_gates(conditions, evaluation, settings)
    models = [evaluation.before, evaluation.after]
    findings = iter_update_findings(update, evaluation, is_auto_selected=False)
    return replace(
        result,
        notes=[*notes, *gate_notes, *collect_run_notes(cohort, models, settings)],
        evaluation=evaluation,
        findings=[*result.findings, *findings],
        gates=gates,
        checklist=build_checklist(models[::-1], settings, is_updated=True),
    )


def _finalise(result: RecalibrateResult) -> RecalibrateResult:
    """Store the verdict in `result` and in its recalibrator, and add the headline."""
    result = record_verdict(result, result.evaluation.verdict if result.evaluation else None)
    return replace(result, headline=build_recalibrate_headline(result))


def _evaluate_on_test_data(
    test: Cohort, recalibrator: Recalibrator, settings: EstimationSettings
) -> tuple[Evaluation, list[Note]]:
    test, covariates = encode_supported_rows(test, recalibrator)
    (original,) = test.predictions
    updated, notes = apply_recalibrator(recalibrator, original, covariates)
    notes += [note.prefix_subject("Test data") for note in test.notes]
    if (training := recalibrator.sample).events is not None:
        notes += iter_few_events_notes(training.events, training.n, " in the updating sample")
    return evaluate_update(test, test.to_sample(original), updated, settings), notes


def _evaluate_gates(
    conditions: list[GateCondition], evaluation: Evaluation, settings: GateSettings
) -> tuple[list[Gate], list[Note]]:
    """Evaluate `conditions`, each on the updated model unless it names the original."""
    gates, notes = [], []
    for condition in conditions:
        use_estimate = settings.gate_on == "estimate"
        if use_estimate and is_true_by_construction(condition, evaluation.after, evaluation.design):
            use_estimate, notes = False, [GATED_ON_INTERVAL]
        gate = evaluate_gate(
            replace(condition, model=condition.model or "after"),
            [evaluation.after, evaluation.before],
            [evaluation.difference],
            evaluation.input,
            use_estimate=use_estimate,
        )
        gates.append(gate)
    return downgrade_gates_for_dropped_rows(gates, conditions, evaluation.input), notes
