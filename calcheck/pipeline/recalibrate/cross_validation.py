"""Evaluating an update without test data, by repeating the whole procedure in resamples."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from calcheck import limits
from calcheck.assessment.centres import add_pooled_differences
from calcheck.assessment.precision import assess_precision
from calcheck.assessment.single_sample import build_estimation_context
from calcheck.cohort.cohort import Cohort
from calcheck.errors import CalcheckError
from calcheck.messages.findings import build_findings
from calcheck.messages.updates import TOO_FEW_REFITS, build_failed_folds_note
from calcheck.pipeline.recalibrate.apply import build_updated_prediction
from calcheck.pipeline.recalibrate.evaluation import AssessedUpdate, assess_updates, compare_update
from calcheck.results.assessment import Assessment, CensoredComparison, Comparison
from calcheck.results.notes import Note
from calcheck.results.recalibrate import Evaluation
from calcheck.settings.fields import EstimationSettings, UpdateSettings
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats
from calcheck.stats.design import Design
from calcheck.stats.estimate import Estimate
from calcheck.stats.hierarchy import find_contradicted_levels
from calcheck.stats.measures.curve_errors import compute_smoothing_allowance
from calcheck.stats.measures.declaration import EstimationContext, Measure
from calcheck.stats.measures.inference import compute_point_estimates
from calcheck.stats.measures.registry import Metrics, get_measures
from calcheck.stats.multicalibration.refitting import SearchRefitter
from calcheck.stats.multicalibration.selection import TermSelector
from calcheck.stats.numerics import expit
from calcheck.stats.recalibration.cox_fitting import CoxProcedure, CoxRefitter
from calcheck.stats.recalibration.effects import classify_score_changes
from calcheck.stats.recalibration.procedure import UpdateProcedure
from calcheck.stats.recalibration.refitting import (
    ProcedureRefitter,
    Refitter,
    add_refit_variance,
    build_row_sort_keys,
    extend_limits_to_refits,
)
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.stats.recalibration.update import Update, build_row_table
from calcheck.stats.resampling import MIN_BLOCK_COUNT, ResamplingBlocks, split_counts_into_blocks
from calcheck.stats.sample import Sample

# Refits are binned and have no follow-up times, so they give only the measures of a binary outcome.
CALIBRATION_MEASURES = get_measures(Metrics, "Calibration")
PROPER_SCORES = {
    key: measure
    for key, measure in get_measures(Metrics, "Overall accuracy").items()
    if measure.is_paired
}


def cross_validate(
    cohort: Cohort,
    sample: Sample,
    covariates: TermMatrix | None,
    fitted: tuple[UpdateProcedure | TermSelector | CoxProcedure, Update],
    settings: UpdateSettings,
) -> tuple[Evaluation, list[Note]]:
    """Return the out-of-fold evaluation of the `fitted` procedure on `cohort`, and its notes.

    `sample` and `covariates` are the data that fitted it. Bootstrap refits widen the intervals by
    the estimation error of the update.
    """
    procedure, update = fitted
    apparent_changes = None
    if isinstance(procedure, TermSelector):
        apparent_changes = _compute_apparent_changes(update, sample, covariates, settings)
    rng = np.random.default_rng(settings.seed)
    cohort, sample, refitter = _build_refitter(cohort, sample, covariates, fitted, rng)
    log_odds = refitter.predict_out_of_fold(settings.folds)
    updated = build_updated_prediction(cohort.predictions[0], log_odds)
    (assessed,) = assess_updates([(cohort, sample, updated)], settings)
    return evaluate_refits(assessed, sample, (refitter, update), settings, apparent_changes)


def evaluate_refits(
    assessed: AssessedUpdate,
    sample: Sample,
    fitted: tuple[Refitter, Update],
    settings: UpdateSettings,
    apparent_changes: Floats | None = None,
) -> tuple[Evaluation, list[Note]]:
    """Return the evaluation of `assessed`, the `fitted` refitter's risks for `sample`, and notes.

    `settings` give the resamples. The intervals of the proper scores reach any `apparent_changes`.
    """
    (refitter, update), log_odds = fitted, assessed.updated.log_odds
    assert log_odds is not None
    measures = [*CALIBRATION_MEASURES.values(), *PROPER_SCORES.values()]
    refits = refitter.iter_bootstrap_refits(settings.resamples)
    refit_values = [compute_measures(measures, settings, refit) for refit in refits]
    calibration, scores = np.hsplit(
        np.reshape(refit_values, (-1, len(measures))), [len(CALIBRATION_MEASURES)]
    )
    critical_value = sample.design.compute_critical_value(settings.level)
    widen = partial(widen_calibration_intervals, calibration, critical_value, settings)
    evaluation = compare_update(assessed, settings, widen)
    if evaluation.verdict != "unchanged":
        after = [getattr(evaluation.after.metrics, key).estimate for key in CALIBRATION_MEASURES]
        errors = calibration - np.array(after, float)
        difference = widen_calibration_changes(evaluation.difference, errors, critical_value)
        evaluation = replace(evaluation, difference=_include_unchanged_slope(difference, update))
    evaluation = widen_score_changes(evaluation, scores, critical_value, settings.folds)
    if apparent_changes is not None and (update.changes_risks or evaluation.verdict != "unchanged"):
        evaluation = _extend_score_changes(evaluation, apparent_changes)
    ranking = get_measures(sample, "Discrimination")
    changes: Floats | None = np.zeros(len(ranking))
    if not (update.preserves_ranking and refitter.updates_own_risks):
        compute = partial(compute_measures, list(ranking.values()), settings)
        changes = refitter.compute_within_fold_changes(settings.folds, log_odds, compute)
    evaluation = replace_ranking_changes(evaluation, ranking, changes)
    models = [evaluation.before, evaluation.after]
    difference = add_pooled_differences(evaluation.difference, models, settings.level)
    evaluation = replace(evaluation, difference=difference)
    failed_count = refitter.failed_fold_count
    return evaluation, [build_failed_folds_note(failed_count)] if failed_count else []


def _build_refitter(
    cohort: Cohort,
    sample: Sample,
    covariates: TermMatrix | None,
    fitted: tuple[UpdateProcedure | TermSelector | CoxProcedure, Update],
    rng: np.random.Generator,
) -> tuple[Cohort, Sample, Refitter]:
    """Return the refitter, after the cohort and sample whose rows it resamples."""
    (procedure, update), blocks = fitted, None
    if cohort.design.count is not None:
        cohort, covariates, blocks = split_counted_rows(cohort, sample, covariates, rng)
        sample = cohort.to_sample(cohort.predictions[0])
    if isinstance(procedure, CoxProcedure):
        procedure = CoxProcedure(sample, procedure.horizons) if blocks else procedure
        blocks = blocks or procedure.assign_blocks(rng)
        return cohort, sample, CoxRefitter(procedure, 0, sample, blocks, rng)
    if isinstance(procedure, UpdateProcedure):
        refitter = ProcedureRefitter(sample, covariates, (procedure, update), rng, blocks)
        return cohort, sample, refitter
    selector = TermSelector(sample, cohort.features) if blocks else procedure
    return cohort, sample, SearchRefitter(sample, selector, rng, blocks)


def compute_measures(
    measures: list[Measure], settings: EstimationSettings, sample: Sample
) -> Floats:
    """Return the point estimates of `measures` in `sample`, under `settings`."""
    return compute_point_estimates(measures, build_estimation_context(sample, settings))


def require_splittable_counts(design: Design) -> None:
    """Raise `CalcheckError` if the table of counts in `design` is too large to resample."""
    if min(design.expanded_row_count, design.row_count * MIN_BLOCK_COUNT) > limits.ROWS:
        raise CalcheckError(
            f"A table of more than {limits.ROWS:,} patients can be cross-validated in up to "
            f"{limits.ROWS // MIN_BLOCK_COUNT:,} rows. Round the risks to merge rows, or use "
            f"{format_setting('test')}."
        )


def split_counted_rows(
    cohort: Cohort, sample: Sample, covariates: TermMatrix | None, rng: np.random.Generator
) -> tuple[Cohort, TermMatrix | None, ResamplingBlocks]:
    """Split each row of a table of counts into rows whose patients are in one resampling block."""
    design = cohort.design
    require_splittable_counts(design)
    sort_keys = build_row_sort_keys(sample, covariates)
    sort_keys += [feature.values for feature in cohort.features]
    rows, counts, blocks = split_counts_into_blocks(sample.design, sort_keys, rng)
    split_cohort = replace(
        cohort,
        targets=[target.select_rows(rows) for target in cohort.targets],
        design=design.split_counts(rows, counts),
        groupings=[grouping.select_rows(rows) for grouping in cohort.groupings],
        covariates=[covariate.select_rows(rows) for covariate in cohort.covariates],
        features=[feature.select_rows(rows) for feature in cohort.features],
    )
    return split_cohort, None if covariates is None else covariates[rows], blocks


def widen_score_changes(
    evaluation: Evaluation, refit_scores: Floats, critical_value: float, fold_count: int
) -> Evaluation:
    """Add the variance of each column of `refit_scores` to its change, and update the verdict."""
    if evaluation.verdict == "unchanged":
        return evaluation
    difference = evaluation.difference
    changes: dict[str, Any] = {
        key: add_refit_variance(getattr(difference, key), scores, critical_value, fold_count)
        for key, scores in zip(PROPER_SCORES, refit_scores.T, strict=True)
    }
    difference = replace(difference, **changes)
    verdict = classify_score_changes(difference.brier, difference.log_loss)
    return replace(evaluation, difference=difference, verdict=verdict)


def _compute_apparent_changes(
    update: Update, sample: Sample, covariates: TermMatrix | None, settings: EstimationSettings
) -> Floats:
    """Return the change in each proper score under `update`, on the `sample` that fitted it."""
    if not update.changes_risks:
        return np.zeros(len(PROPER_SCORES))
    log_odds = update(build_row_table(sample, None).log_odds, covariates)
    updated = Sample.from_arrays(sample.outcome, expit(log_odds), sample.sampling, log_odds)
    compute = partial(compute_measures, list(PROPER_SCORES.values()), settings)
    return compute(updated) - compute(sample)


def _extend_score_changes(evaluation: Evaluation, apparent_changes: Floats) -> Evaluation:
    """Extend the interval of each change in a proper score to its value in `apparent_changes`.

    A term near its critical value is selected in some folds only, and in those whose held-out
    rows support it least. The folds then understate the update that was fitted to all rows.
    """
    difference = evaluation.difference
    changes: dict[str, Any] = {
        key: replace(change, lower=min(change.lower, value), upper=max(change.upper, value))
        for key, value in zip(PROPER_SCORES, apparent_changes.tolist(), strict=True)
        if (change := getattr(difference, key)).lower is not None and np.isfinite(value)
    }
    difference = replace(difference, **changes)
    verdict = classify_score_changes(difference.brier, difference.log_loss)
    verdict = "unclear" if verdict == "unchanged" else verdict
    return replace(evaluation, difference=difference, verdict=verdict)


def replace_ranking_changes(
    evaluation: Evaluation, keys: Iterable[str], changes: Floats | None
) -> Evaluation:
    """Return `evaluation` with the measures `keys` set by their finite within-fold `changes`."""
    for key, change in zip(keys, [] if changes is None else changes.tolist(), strict=False):
        if np.isfinite(change):
            evaluation = _replace_ranking_change(evaluation, key, change)
    return evaluation


def _replace_ranking_change(evaluation: Evaluation, key: str, change: float) -> Evaluation:
    """Set the measure `key` by its within-fold `change`, as pooling the folds biases it down."""
    pooled = getattr(evaluation.difference, key)
    correction = change - (pooled.estimate or 0)

    def correct[T: Assessment](after: T, before: Assessment) -> T:
        value = (
            getattr(after.metrics, key).shift(correction, 0, 1)
            if change
            else getattr(before.metrics, key)
        )
        notes = [note for note in after.notes if change or note.code != "auc_below_half"]
        return replace(after, metrics=replace(after.metrics, **{key: value}), notes=notes)

    after, before = evaluation.after, evaluation.before
    subgroups = list(map(correct, after.subgroups, before.subgroups, strict=True))
    is_zero = not change and pooled.estimate is not None
    difference: Any = Estimate(0.0, 0.0, 0.0) if is_zero else pooled.shift(correction)
    return replace(
        evaluation,
        after=replace(correct(after, before), subgroups=subgroups),
        difference=replace(evaluation.difference, **{key: difference}),
    )


def widen_calibration_intervals(
    refit_values: Floats,
    critical_value: float,
    settings: EstimationSettings,
    after: Assessment,
    contexts: Sequence[EstimationContext],
) -> Assessment:
    """Extend each calibration interval of `after` to cover its column of `refit_values`."""
    if (ici := after.metrics.ici).upper is not None:
        upper = min(ici.upper + fmean(map(compute_smoothing_allowance, contexts)), 1.0)
        after = replace(after, metrics=replace(after.metrics, ici=replace(ici, upper=upper)))
    widened = {
        key: extend_limits_to_refits(estimate, values, critical_value)
        for key, values in zip(CALIBRATION_MEASURES, refit_values.T, strict=True)
        if (estimate := getattr(after.metrics, key)).lower is not None
    }
    notes = [note for note in after.notes if note.code != "development_data"]
    if any(estimate.lower is None for estimate in widened.values()):
        notes.append(TOO_FEW_REFITS)
    after = replace(after, metrics=replace(after.metrics, **widened), notes=notes)
    if not find_contradicted_levels(after.metrics, settings.level):
        after = replace(after, percentile_risks=[])
    findings = build_findings(after, settings.level)
    return replace(after, findings=findings, precision=assess_precision(after, settings))


def widen_calibration_changes[C: Comparison | CensoredComparison](
    difference: C, refit_changes: Floats, critical_value: float
) -> C:
    """Extend each paired change in calibration to cover its column of `refit_changes`."""
    widened: dict[str, Any] = {
        key: extend_limits_to_refits(value, value.estimate + changes, critical_value)
        for key, changes in zip(CALIBRATION_MEASURES, refit_changes.T, strict=True)
        if (value := getattr(difference, key, None)) and value.estimate is not None
    }
    return replace(difference, **widened)


def _include_unchanged_slope[C: Comparison | CensoredComparison](
    difference: C, update: Update
) -> C:
    """Extend the change in slope to 0 if `update` at most shifts the log odds.

    Its true change is then 0, but pooling folds with different shifts lowers the slope.
    """
    slope = difference.slope
    if update.method not in {"none", "intercept"} or slope.lower is None or slope.upper is None:
        return difference
    extended = Estimate(slope.estimate, min(slope.lower, 0), max(slope.upper, 0))
    return replace(difference, slope=extended)
