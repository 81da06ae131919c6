"""Internal-external cross-validation: each centre is assessed under an update fitted without it.

The design is that of Royston, Parmar and Sylvester (2004, Stat Med 23:907).
"""

from dataclasses import replace

import numpy as np

from calcheck.assessment.groups import split_rows_by_category
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.covariates import encode_covariates
from calcheck.cohort.columns.groups import MISSING_CATEGORY, Grouping
from calcheck.cohort.columns.prediction import Prediction
from calcheck.cohort.imputed import list_imputation_rows
from calcheck.cohort.term_inputs import encode_term_inputs
from calcheck.errors import CalcheckError
from calcheck.messages.centres import build_held_out_notes
from calcheck.pipeline.recalibrate.apply import apply_recalibrator, build_updated_prediction
from calcheck.pipeline.recalibrate.centre_jackknife import widen_for_centres
from calcheck.pipeline.recalibrate.evaluation import assess_updates, compare_update
from calcheck.pipeline.recalibrate.fitting import UpdateFit, fit_requested_update
from calcheck.pipeline.recalibrate.stored_update import build_recalibrator
from calcheck.progress import track_progress
from calcheck.results.notes import Note
from calcheck.results.recalibrate import Evaluation
from calcheck.settings.fields import Settings
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats, Ints, Mask
from calcheck.stats.pooling.pool import MIN_CENTRE_COUNT
from calcheck.stats.sample import Sample
from calcheck.text import format_count, quote_value


def check_held_out_design(cohort: Cohort, test: Cohort | None, settings: Settings) -> None:
    """Raise `CalcheckError` unless the centres of `cohort` can be held out.

    `test` and `settings` must not request another evaluation.
    """
    setting = format_setting("leave_centre_out")
    if not any(grouping.is_centre for grouping in cohort.groupings):
        raise CalcheckError(f"{setting} needs {format_setting('centre', ...)}, each row's centre.")
    for name, value, reason in [
        ("test", test, "each is a separate evaluation"),
        ("every", settings.every, "the replay holds out periods"),
        ("training_prevalence", settings.training_prevalence, "no rows fit that update"),
    ]:
        if value:
            raise CalcheckError(
                f"{setting} cannot be combined with {format_setting(name)}: {reason}. Remove one "
                "of them."
            )
    if len(cohort.targets) > 1:
        raise CalcheckError(
            f"{setting} takes one target, and these data have {len(cohort.targets)} classes, "
            f"horizons or outcomes. Give one, or give other centres as {format_setting('test')}."
        )
    grouping = _get_centre_grouping(cohort)
    column = quote_value(grouping.column)
    if (centre_count := len(_list_centre_rows(grouping))) < MIN_CENTRE_COUNT:
        raise CalcheckError(
            f"{setting} needs at least {MIN_CENTRE_COUNT} centres, and {column} has "
            f"{format_count(centre_count, 'centre')}. Remove it, or give another centre's data "
            f"as {format_setting('test')}."
        )
    parts = [part for covariate in cohort.covariates for part in (covariate, *covariate.crossed)]
    if any(part.name == grouping.column for part in parts):
        raise CalcheckError(
            f"{setting} cannot be combined with {column} as a {format_setting('covariate')}: a "
            "held-out centre would have no coefficient. Remove one of them."
        )


def remove_centre_feature(cohort: Cohort) -> Cohort:
    """Return `cohort` without the centre among its features, as a new centre would have no term."""
    column = _get_centre_grouping(cohort).column
    features = [feature for feature in cohort.features if feature.name != column]
    return replace(cohort, features=features)


def evaluate_held_out_centres(
    cohort: Cohort, sample: Sample, fit: UpdateFit, settings: Settings
) -> tuple[Evaluation, list[Note]]:
    """Return the evaluation of the procedure in `settings` in held-out centres, and its notes.

    `fit` is its result on `sample`, which holds all the stacked rows of `cohort`.
    """
    grouping = _get_centre_grouping(cohort)
    centres = _list_centre_rows(grouping)
    has_centre = np.zeros(cohort.design.row_count, bool)
    has_centre[np.concatenate(list(centres.values()))] = True
    log_odds, has_shared_patients = np.empty(len(has_centre)), False
    for name, rows in track_progress(split_rows_by_category(grouping), "Centres"):
        is_held_out = _mask_patient_rows(cohort, rows)
        has_shared_patients |= int(is_held_out.sum()) > len(rows)
        # A row without a centre could belong to the held-out one.
        is_training = has_centre & ~is_held_out
        log_odds[rows] = _predict_centre(cohort, is_training, rows, name, settings)
    updated = build_updated_prediction(cohort.predictions[0], log_odds)
    (assessed,) = assess_updates([(cohort, sample, updated)], settings)
    evaluation = replace(compare_update(assessed, settings), design="leave_centre_out")
    recalibrator = build_recalibrator(fit.update, cohort, sample, settings, fit.expressions)
    apparent, _ = apply_recalibrator(recalibrator, cohort.predictions[0], fit.covariates)
    evaluation = widen_for_centres(evaluation, assessed, apparent, centres, settings)
    notes = build_held_out_notes(
        len(centres), has_missing=not has_centre.all(), has_shared_patients=has_shared_patients
    )
    return evaluation, notes


def _get_centre_grouping(cohort: Cohort) -> Grouping:
    return next(grouping for grouping in cohort.groupings if grouping.is_centre)


def _list_centre_rows(grouping: Grouping) -> dict[str, Ints]:
    pairs = split_rows_by_category(grouping)
    return {name: rows for name, rows in pairs if name != MISSING_CATEGORY}


def _mask_patient_rows(cohort: Cohort, rows: Ints) -> Mask:
    """Return the mask of every row, in any centre, of the patients in `rows`."""
    patient = cohort.design.patient
    keys = np.arange(cohort.design.row_count) if patient is None else patient
    return np.isin(keys, keys[rows])


def _select_stacked_rows(cohort: Cohort, mask: Mask) -> Cohort:
    """Return the rows in `mask` of the stacked `cohort`, and of each of its imputations."""
    selected = cohort.select_rows(mask)
    if cohort.imputed is None:
        return selected
    pairs = zip(cohort.imputed.cohorts, list_imputation_rows(cohort), strict=True)
    cohorts = [imputation.select_rows(mask[rows]) for imputation, rows in pairs]
    return replace(selected, imputed=replace(cohort.imputed, cohorts=cohorts))


def _predict_centre(
    cohort: Cohort, is_training: Mask, rows: Ints, name: str, settings: Settings
) -> Floats:
    """Return the log odds of `rows`, the centre `name`, under the fit to `is_training`."""
    context = f"{format_setting('leave_centre_out')}, without centre {quote_value(name)}"
    if not is_training.any():
        raise CalcheckError(
            f"{context}: no rows remain, as every patient was also seen there. Give each patient "
            "one centre."
        )
    training = _select_stacked_rows(cohort, is_training)
    if not training.outcome.is_estimable:
        raise CalcheckError(
            f"{context}: nobody was followed to the horizon. Use an earlier {format_setting('at')}."
        )
    try:
        updated = _fit_and_apply(training, cohort, rows, settings)
    except CalcheckError as error:
        raise CalcheckError(f"{context}: {error}") from None
    assert updated.log_odds is not None
    return updated.log_odds


def _fit_and_apply(training: Cohort, cohort: Cohort, rows: Ints, settings: Settings) -> Prediction:
    sample = training.to_sample(training.predictions[0])
    fit = fit_requested_update(training, sample, settings)
    # The features of all rows give only the supported ranges, so every held-out row has a risk.
    described = replace(training, features=cohort.features)
    recalibrator = build_recalibrator(fit.update, described, sample, settings, fit.expressions)
    held_out = cohort.select_rows(rows)
    (original,) = held_out.predictions
    covariates = (
        encode_term_inputs(recalibrator, held_out.features, original)[0]
        if recalibrator.terms
        else encode_covariates(held_out.covariates, recalibrator.covariates)
    )
    return apply_recalibrator(recalibrator, original, covariates)[0]
