"""Comparing the original and the updated predictions on rows that did not fit the update."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from calcheck.assessment.centres import add_pooled_differences
from calcheck.assessment.disclosure.redaction import redact_comparison
from calcheck.assessment.imputations.assessment import ScoredCohort
from calcheck.assessment.models import (
    AssessedModel,
    assess_model,
    compare_models,
    finalise_models,
)
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.groups import MISSING_CATEGORY
from calcheck.cohort.columns.prediction import Prediction
from calcheck.cohort.imputed import list_imputation_rows, list_imputations
from calcheck.results.assessment import Assessment, Comparison
from calcheck.results.notes import Note
from calcheck.results.recalibrate import Evaluation, ThresholdCrossing
from calcheck.settings.fields import EstimationSettings
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats
from calcheck.stats.estimate import Estimate
from calcheck.stats.measures.declaration import EstimationContext
from calcheck.stats.recalibration.effects import classify_score_changes, count_threshold_crossings
from calcheck.stats.sample import Sample


class AssessedUpdate(NamedTuple):
    """The `updated` risks of `cohort`, and the models before and after, raw and as `published`."""

    cohort: Cohort
    updated: Prediction
    assessed: Sequence[AssessedModel]
    published: Sequence[Assessment]


def assess_updates(
    targets: Sequence[tuple[Cohort, Sample, Prediction]], settings: EstimationSettings
) -> list[AssessedUpdate]:
    """Assess each of `targets`, a cohort with its sample and updated risks, under `settings`.

    They have the same rows, and share one disclosure pass.
    """
    assessed = []
    for cohort, sample, updated in targets:
        before = _split_imputations(cohort, replace(cohort.predictions[0], name="before"), sample)
        after = _split_imputations(cohort, replace(updated, name="after"))
        assessed.append([assess_model(imputations, settings) for imputations in (before, after)])
    results = finalise_models(assessed, settings)
    return [
        AssessedUpdate(cohort, updated, models, published)
        for (cohort, _, updated), models, published in zip(targets, assessed, results, strict=True)
    ]


def evaluate_update(
    cohort: Cohort, sample: Sample, updated: Prediction, settings: EstimationSettings
) -> Evaluation:
    """Return `updated` against the `sample` of the test data `cohort`, under `settings`."""
    return compare_update(assess_updates([(cohort, sample, updated)], settings)[0], settings)


def compare_update(
    update: AssessedUpdate,
    settings: EstimationSettings,
    widen_intervals: Callable[[Assessment, Sequence[EstimationContext]], Assessment] | None = None,
) -> Evaluation:
    """Return the comparison of the models in `update`, under `settings`.

    Out-of-fold predictions need `widen_intervals`, which adds the update's estimation error.
    """
    cohort, updated, (old, new), (before, after) = update
    original = cohort.predictions[0]
    after = widen_intervals(after, new.contexts) if widen_intervals else after
    difference = redact_comparison(compare_models(new, old, settings), [before, after])
    difference = add_pooled_differences(difference, [before, after], settings.level)
    return Evaluation(
        design="cross_validation" if widen_intervals else "test_data",
        input=cohort.input,
        before=before,
        after=after,
        difference=difference,
        crossings=list_threshold_crossings(cohort, original.risk, updated.risk, settings),
        verdict=classify_score_changes(difference.brier, difference.log_loss),
    )


def list_threshold_crossings(
    cohort: Cohort, old: Floats, new: Floats, settings: EstimationSettings
) -> list[ThresholdCrossing]:
    """Return the rows of `cohort` that cross each threshold in `settings`, from `old` to `new`."""
    crossings = []
    for threshold in settings.threshold:
        totals = count_threshold_crossings(old, new, threshold, cohort.design.count)
        upward, downward = (round(total / len(list_imputations(cohort))) for total in totals)
        crossings.append(
            ThresholdCrossing(threshold=threshold, newly_treated=upward, no_longer_treated=downward)
        )
    return crossings


def _split_imputations(
    cohort: Cohort, prediction: Prediction, sample: Sample | None = None
) -> list[ScoredCohort]:
    """Split a `prediction` for the stacked imputations of `cohort` into one for each imputation."""
    if cohort.imputed is None:
        return [ScoredCohort(cohort, prediction, sample or cohort.to_sample(prediction))]
    pairs = zip(list_imputations(cohort), list_imputation_rows(cohort), strict=True)
    return [
        ScoredCohort.from_prediction(imputation, prediction.select_rows(rows))
        for imputation, rows in pairs
    ]


def remove_new_centre_ranges(
    evaluation: Evaluation, updating_cohort: Cohort, test_cohort: Cohort | None
) -> Evaluation:
    """Return `evaluation` without ranges in a new centre, unless its centres were held out.

    `updating_cohort` and `test_cohort` are as in `remove_new_centre_range`.
    """
    if evaluation.design == "leave_centre_out":
        return evaluation
    after = remove_new_centre_range(evaluation.after, updating_cohort, test_cohort)
    difference = remove_new_centre_differences(evaluation.difference, updating_cohort, test_cohort)
    return replace(evaluation, after=after, difference=difference)


def remove_new_centre_differences[C: Comparison](
    comparison: C, updating_cohort: Cohort, test_cohort: Cohort | None
) -> C:
    """Return `comparison` without `pooled[].new_centre`, as `remove_new_centre_range` does."""
    if _are_centres_new(updating_cohort, test_cohort):
        return comparison
    pooled = [replace(entry, new_centre=Estimate()) for entry in comparison.pooled]
    return replace(comparison, pooled=pooled)


def remove_new_centre_range(
    after: Assessment, updating_cohort: Cohort, test_cohort: Cohort | None
) -> Assessment:
    """Return `after` without `pooled[].new_centre`, unless its centres are all new.

    They are new only if `test_cohort` shares none with `updating_cohort`. Cross-validation, where
    `test_cohort` is None, splits the patients within centres.
    """
    if all(entry.new_centre.estimate is None for entry in after.pooled):
        return after
    if _are_centres_new(updating_cohort, test_cohort):
        return after
    note = Note(
        "no_new_centre_range",
        "No range in a new centre is given, because the centres in the evaluation also fitted the "
        f"update. To estimate it, use {format_setting('leave_centre_out')} or give "
        f"{format_setting('test')} data from other centres, with an "
        "update that does not use the centre as a covariate.",
    )
    pooled = [replace(entry, new_centre=Estimate()) for entry in after.pooled]
    return replace(after, pooled=pooled, notes=[*after.notes, note])


def _are_centres_new(updating_cohort: Cohort, test_cohort: Cohort | None) -> bool:
    if test_cohort is None or not (fitted_centres := _get_centre_names(updating_cohort)):
        return False
    return fitted_centres.isdisjoint(_get_centre_names(test_cohort))


def _get_centre_names(cohort: Cohort) -> set[str]:
    return {
        grouping.categories[code]
        for grouping in cohort.groupings
        if grouping.is_centre
        for code in np.unique(grouping.codes)
    } - {MISSING_CATEGORY}
