"""Evaluating an update of classes without test data, by repeating its procedure in resamples."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from calcheck.assessment.single_sample import build_estimation_context
from calcheck.assessment.top_class import select_top_class
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.imputed import list_imputations
from calcheck.messages.updates import build_failed_folds_note
from calcheck.pipeline.recalibrate.class_fitting import ClassFit
from calcheck.pipeline.recalibrate.cross_validation import (
    CALIBRATION_MEASURES,
    PROPER_SCORES,
    compute_measures,
    replace_ranking_changes,
    widen_calibration_changes,
    widen_calibration_intervals,
    widen_score_changes,
)
from calcheck.pipeline.recalibrate.target_evaluation import (
    build_updated_cohort,
    classify_joint_changes,
    compute_target_risk,
    evaluate_class_update,
)
from calcheck.progress import track_progress
from calcheck.results.notes import Note
from calcheck.results.recalibrate import Evaluation
from calcheck.results.recalibrate_targets import TargetEvaluation
from calcheck.results.targets import TargetResult
from calcheck.settings.fields import Settings
from calcheck.stats.arrays import Floats, Ints, as_array
from calcheck.stats.measures.registry import get_measures
from calcheck.stats.multiclass.measures import CLASS_MEASURES
from calcheck.stats.multiclass.sample import ClassSample
from calcheck.stats.recalibration.classes.procedure import ClassRefitter
from calcheck.stats.recalibration.classes.refit_errors import RefitErrors, TargetRisk
from calcheck.stats.recalibration.refitting import (
    add_refit_variance,
    compute_within_fold_changes,
)
from calcheck.stats.resampling import ResamplingBlocks

# With many targets, each is assessed under fewer refits, down to the minimum.
_MAX_TARGET_REFIT_COUNT = 1000
_MIN_REFIT_COUNT = 20
_MEASURES = [*CALIBRATION_MEASURES.values(), *PROPER_SCORES.values()]


def cross_validate_classes(
    cohort: Cohort, fit: ClassFit, blocks: ResamplingBlocks, settings: Settings
) -> tuple[TargetEvaluation, list[Note]]:
    """Return the out-of-fold evaluation of `fit` on the `blocks` of `cohort`, and its notes.

    Bootstrap refits widen the intervals by the estimation error of the update.
    """
    assert cohort.classes is not None
    refitter, updated = ClassRefitter(fit.procedure, blocks), cohort.classes.predictions[0]
    probabilities, folds, failed_count = updated.probabilities.copy(), [], 0
    for counts, rows in blocks.iter_folds(settings.folds):
        folds.append(rows)
        if update := refitter.refit_fold(counts):
            probabilities[:, rows] = update(probabilities[:, rows])
        failed_count += update is None
    cohort = build_updated_cohort(cohort, probabilities)
    evaluation = replace(evaluate_class_update(cohort, settings), design="cross_validation")

    rng = np.random.default_rng([settings.seed, 1])
    errors = RefitErrors(fit.update, fit.procedure.rows, rng)
    kept_count = max(_MAX_TARGET_REFIT_COUNT // len(evaluation.targets), _MIN_REFIT_COUNT)
    scores, predictions = [], list[Floats]()
    draws = blocks.iter_bootstrap_counts(settings.resamples, rng)
    for refit in filter(None, map(refitter.refit_bootstrap, draws)):
        scores.append(errors.compute_score_changes(refit, predicted := errors.predict(refit)))
        if len(predictions) < kept_count:
            predictions.append(predicted)

    targets = [
        _correct_target(evaluation, index, cohort, folds, (errors, predictions), settings)
        for index in track_progress(range(len(evaluation.targets)), "Targets")
    ]
    evaluation = replace(evaluation, targets=targets)
    if evaluation.verdict != "unchanged":
        evaluation = _widen_joint_changes(evaluation, np.reshape(scores, (-1, 3)), cohort, settings)
        evaluation = _replace_joint_ranking(evaluation, cohort, folds)
    return evaluation, [build_failed_folds_note(failed_count)] if failed_count else []


def _correct_target(
    evaluation: TargetEvaluation,
    index: int,
    cohort: Cohort,
    folds: list[Ints],
    refits: tuple[RefitErrors, list[Floats]],
    settings: Settings,
) -> TargetResult:
    """Return the target `index` of `evaluation`, corrected as a binary outcome's would be."""
    target, first = evaluation.targets[index], list_imputations(cohort)[0]
    before, after = target.models
    is_top_class = target.kind == "top_class"
    single = select_top_class(first, 0) if is_top_class else _select_target(first, index)
    sample = single.to_sample(single.predictions[0])
    compute_risk = _select_top_risk if is_top_class else partial(_select_risk, index)
    changes, scores = np.hsplit(
        _compute_refit_changes(*refits, compute_risk, settings), [len(CALIBRATION_MEASURES)]
    )
    calibration = changes + np.array(
        [getattr(after.metrics, k).estimate for k in CALIBRATION_MEASURES], float
    )
    critical_value = sample.design.compute_critical_value(settings.level)
    contexts = [build_estimation_context(sample, settings)]
    after = widen_calibration_intervals(calibration, critical_value, settings, after, contexts)
    notes = [note for note in target.notes if note.code != "development_data"]
    if is_top_class or evaluation.verdict == "unchanged":
        return replace(target, models=[before, after], notes=notes)
    binary = Evaluation(
        design=evaluation.design,
        input=evaluation.input,
        before=before,
        after=after,
        difference=widen_calibration_changes(target.comparisons[0], changes, critical_value),
        crossings=[],
        verdict=evaluation.verdict,
    )
    binary = widen_score_changes(binary, scores, critical_value, settings.folds)
    binary = _replace_target_ranking(binary, _select_target(cohort, index), folds, settings)
    return replace(
        target, models=[before, binary.after], comparisons=[binary.difference], notes=notes
    )


def _select_target(cohort: Cohort, index: int) -> Cohort:
    return replace(cohort, targets=[cohort.targets[index]])


def _select_risk(index: int, _: Floats, probabilities: Floats) -> Floats:
    return compute_target_risk(index, probabilities)


def _select_top_risk(ranked: Floats, probabilities: Floats) -> Floats:
    return as_array(np.take_along_axis(probabilities, ranked.argmax(axis=0)[None], axis=0)[0])


def _compute_refit_changes(
    errors: RefitErrors, predictions: list[Floats], compute_risk: TargetRisk, settings: Settings
) -> Floats:
    """Return each measure under each of `predictions`, minus that under the fit to all rows."""
    fitted, *refits = (
        compute_measures(_MEASURES, settings, errors.build_sample(probabilities, compute_risk))
        for probabilities in [errors.fitted, *predictions]
    )
    return as_array(np.reshape(refits, (-1, len(_MEASURES))) - fitted)


def _replace_target_ranking(
    evaluation: Evaluation, cohort: Cohort, folds: list[Ints], settings: Settings
) -> Evaluation:
    pairs = (
        (
            cohort.to_sample(cohort.predictions[1], rows),
            cohort.to_sample(cohort.predictions[0], rows),
        )
        for rows in folds
    )
    ranking = get_measures(evaluation.after.metrics, "Discrimination")
    compute = partial(compute_measures, list(ranking.values()), settings)
    return replace_ranking_changes(evaluation, ranking, compute_within_fold_changes(pairs, compute))


def _widen_joint_changes(
    evaluation: TargetEvaluation, refit_scores: Floats, cohort: Cohort, settings: Settings
) -> TargetEvaluation:
    """Add the variance of each column of `refit_scores` to its change, and update the verdict."""
    (comparison,) = evaluation.joint_comparisons
    critical_value = cohort.design.compute_critical_value(settings.level)
    changes = {
        key: add_refit_variance(
            getattr(comparison.metrics, key), scores, critical_value, settings.folds
        )
        for key, scores in zip(("log_loss", "brier", "rps"), refit_scores.T, strict=True)
    }
    comparison = replace(comparison, metrics=replace(comparison.metrics, **changes))
    verdict = classify_joint_changes(comparison.metrics)
    return replace(evaluation, joint_comparisons=[comparison], verdict=verdict)


def _replace_joint_ranking(
    evaluation: TargetEvaluation, cohort: Cohort, folds: list[Ints]
) -> TargetEvaluation:
    """Set the PDI and ORC by their changes within `folds`, as pooling folds biases them down."""
    (before, after), (comparison,) = evaluation.joint, evaluation.joint_comparisons
    values: dict[str, Any] = {}
    changes: dict[str, Any] = {}
    for key in ("pdi", "orc"):
        pooled = getattr(comparison.metrics, key)
        if pooled.estimate is not None and (change := _compute_joint_change(key, cohort, folds)):
            correction = change[0] - pooled.estimate
            values[key] = getattr(after.metrics, key).shift(correction, 0, 1)
            changes[key] = pooled.shift(correction, -1, 1)
    return replace(
        evaluation,
        joint=[before, replace(after, metrics=replace(after.metrics, **values))],
        joint_comparisons=[replace(comparison, metrics=replace(comparison.metrics, **changes))],
    )


def _compute_joint_change(key: str, cohort: Cohort, folds: list[Ints]) -> list[float]:
    """Return the mean change in `key` over the `folds` that hold every class; empty if none do."""
    assert cohort.classes is not None
    changes, estimate = [], CLASS_MEASURES[key].estimator
    for rows in folds:
        classes = cohort.classes.select_rows(rows)
        if np.bincount(classes.class_index, minlength=len(classes.names)).all():
            design = cohort.design.select_rows(rows)
            sample = ClassSample(classes.class_index, len(classes.names), design)
            after, before = (estimate(sample, p.probabilities).value for p in classes.predictions)
            changes.append(after - before)
    return [float(np.mean(changes))] if changes else []
