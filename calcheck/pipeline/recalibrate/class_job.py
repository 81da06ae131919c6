"""The `recalibrate` job for an outcome with several classes."""

from dataclasses import replace

import numpy as np

from calcheck.cohort.cohort import Cohort
from calcheck.cohort.imputed import cluster_imputations_by_patient, stack_imputations
from calcheck.messages.class_updates import build_class_selection_finding
from calcheck.pipeline.recalibrate.class_cross_validation import cross_validate_classes
from calcheck.pipeline.recalibrate.class_fitting import check_class_settings, fit_class_update
from calcheck.pipeline.recalibrate.cross_validation import require_splittable_counts
from calcheck.pipeline.recalibrate.held_out_data import select_new_patients
from calcheck.pipeline.recalibrate.target_evaluation import (
    build_updated_cohort,
    evaluate_class_update,
)
from calcheck.pipeline.recalibrate.targets_job import build_target_result
from calcheck.results.recalibrate_targets import MultiTargetRecalibrateResult
from calcheck.settings.fields import Settings
from calcheck.stats.resampling import ResamplingBlocks, split_counts_into_blocks


def recalibrate_classes(
    cohort: Cohort, test: Cohort | None, settings: Settings
) -> MultiTargetRecalibrateResult:
    """Return the update of the classes of `cohort`, evaluated on `test` or by cross-validation."""
    check_class_settings(cohort, settings)
    test, notes = select_new_patients(cohort, test) if test else (None, [])
    cohort = stack_imputations(cohort)
    if test is None:
        cohort, blocks = _assign_blocks(cohort, np.random.default_rng(settings.seed))
        fit = fit_class_update(cohort, settings)
        evaluation, evaluation_notes = cross_validate_classes(cohort, fit, blocks, settings)
    else:
        fit, test = fit_class_update(cohort, settings), stack_imputations(test)
        assert test.classes is not None
        updated = fit.update(test.classes.predictions[0].probabilities)
        evaluation = evaluate_class_update(build_updated_cohort(test, updated), settings)
        evaluation_notes = [note.prefix_subject("Test data") for note in test.notes]
    return build_target_result(
        cohort,
        fit.recalibrator,
        evaluation,
        settings,
        coefficients=fit.coefficients,
        notes=[*evaluation_notes, *notes, *fit.notes],
        findings=[build_class_selection_finding(fit.update)] if fit.candidates else [],
        candidates=fit.candidates,
        test=test,
    )


def _assign_blocks(cohort: Cohort, rng: np.random.Generator) -> tuple[Cohort, ResamplingBlocks]:
    """Return the resampling blocks, after `cohort` with its counts split among them."""
    if cohort.imputed:
        first_target = replace(cohort.split_by_target()[0], design=cohort.design)
        cohort = replace(cohort, design=cluster_imputations_by_patient(first_target).design)
    classes, design = cohort.classes, cohort.design
    assert classes is not None
    sort_keys = [classes.class_index, *classes.predictions[0].probabilities]
    if design.count is None:
        return cohort, ResamplingBlocks.assign_patients(design, sort_keys, rng)
    require_splittable_counts(design)
    rows, counts, blocks = split_counts_into_blocks(design, sort_keys, rng)
    return replace(cohort.select_rows(rows), design=design.split_counts(rows, counts)), blocks
