"""Selecting the rows of the test data that can evaluate an update."""

from dataclasses import replace

import numpy as np

from calcheck.cohort.cohort import Cohort, Target
from calcheck.cohort.columns.covariates import encode_covariates, find_extrapolated_rows
from calcheck.cohort.imputed import list_imputations
from calcheck.cohort.missing_predictions import count_missing_predictions
from calcheck.cohort.term_inputs import encode_term_inputs
from calcheck.errors import CalcheckError
from calcheck.messages.updates import (
    SEPARATE_NUMBERING,
    TEST_IS_UPDATING_SAMPLE,
    build_shared_patients_note,
)
from calcheck.results.notes import Note
from calcheck.results.recalibrate import Recalibrator
from calcheck.stats.arrays import Floats, Ints, Mask
from calcheck.stats.design import count_selected_rows
from calcheck.stats.recalibration.overlap import (
    has_shared_rows,
    is_pairing_uncorrelated,
    iter_at_common_precision,
)
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.stats.sample import Sample
from calcheck.text import strip_control_characters

# Files that each number their patients from 1 share all the smaller one's ids, less dropped rows.
_MIN_RENUMBERED_OVERLAP = 0.8


def select_new_patients(cohort: Cohort, test: Cohort) -> tuple[Cohort | None, list[Note]]:
    """Return the rows of `test` that are not in `cohort` (None if too few remain), and notes."""
    # Of several targets, the one with the most events identifies shared rows best.
    index = int(np.argmax([target.outcome.is_event.sum() for target in cohort.targets]))
    remainder, notes = _drop_shared_ids(cohort, test, index)
    if remainder and _has_overlap(
        *(list_imputations(data)[0].split_by_target()[index] for data in (cohort, remainder))
    ):
        return None, [TEST_IS_UPDATING_SAMPLE]
    return remainder, notes


def encode_supported_rows(
    test: Cohort, recalibrator: Recalibrator
) -> tuple[Cohort, TermMatrix | None]:
    """Return the rows of `test` to which `apply` would give a risk, and their terms.

    The other rows have a value far outside those that fitted `recalibrator`.
    """
    if recalibrator.terms:
        terms, mask, notes = encode_term_inputs(recalibrator, test.features, test.predictions[0])
        return _drop_extrapolated_rows(test, mask, notes), terms[np.flatnonzero(~mask)]
    is_extrapolated, notes = np.zeros(test.design.row_count, bool), list[Note]()
    for covariate, fitted in zip(test.covariates, recalibrator.covariates, strict=True):
        mask, covariate_notes = find_extrapolated_rows(covariate, fitted)
        is_extrapolated |= mask
        notes += covariate_notes
    test = _drop_extrapolated_rows(test, is_extrapolated, notes)
    return test, encode_covariates(test.covariates, recalibrator.covariates)


def _drop_extrapolated_rows(test: Cohort, is_extrapolated: Mask, notes: list[Note]) -> Cohort:
    if not is_extrapolated.any():
        return replace(test, notes=[*test.notes, *notes])
    if (remainder := _drop_rows(test, is_extrapolated, "far_covariate")) is None:
        raise CalcheckError(
            f"{strip_control_characters(test.input.name)}: {notes[0].message} The other rows "
            "cannot judge the update by themselves, so correct these rows or remove them from the "
            "test data."
        )
    (original,) = test.predictions
    updated = replace(original, name="after", risk=np.where(is_extrapolated, np.nan, original.risk))
    missing = count_missing_predictions(
        {}, [updated], test.outcome.is_event, test.design.count, test.patient_keys
    )
    if missing and missing.is_large:
        remainder = replace(remainder, input=replace(remainder.input, without_prediction=missing))
    return replace(remainder, notes=[*remainder.notes, *notes])


def _drop_rows(test: Cohort, is_dropped: Mask, reason: str) -> Cohort | None:
    """Return the other rows, or None if they are a minority or cannot be assessed alone."""
    counts, events = test.design.count, (t.outcome.is_event[~is_dropped] for t in test.targets)
    is_constant = all(is_event.all() or not is_event.any() for is_event in events)
    is_minority = count_selected_rows(~is_dropped, counts) < count_selected_rows(is_dropped, counts)
    needs_all_rows = test.imputed or test.design.known_rate
    if needs_all_rows or is_minority or is_constant:
        return None
    return replace(test.drop_rows(reason, is_dropped), id_keys=None, patient_keys=None)


def _drop_shared_ids(
    cohort: Cohort, test: Cohort, target_index: int
) -> tuple[Cohort | None, list[Note]]:
    if cohort.patient_keys is None or test.patient_keys is None:
        return test, []
    ids, test_ids = (
        np.unique(keys[keys != 0]) for keys in (cohort.patient_keys, test.patient_keys)
    )
    shared_ids = np.intersect1d(ids, test_ids, assume_unique=True)
    if not len(shared_ids):
        return test, []
    may_be_renumbered = len(shared_ids) >= _MIN_RENUMBERED_OVERLAP * min(len(ids), len(test_ids))
    if may_be_renumbered and is_pairing_uncorrelated(
        _compute_patient_means(cohort.targets[target_index], cohort.patient_keys, shared_ids),
        _compute_patient_means(test.targets[target_index], test.patient_keys, shared_ids),
    ):
        return test, [SEPARATE_NUMBERING]
    remainder = _drop_rows(test, np.isin(test.patient_keys, shared_ids), "in_updating_sample")
    note = build_shared_patients_note(
        len(shared_ids), test.design.patient_count, are_excluded=remainder is not None
    )
    return remainder, [note]


def _compute_patient_means(target: Target, row_keys: Ints, sorted_ids: Ints) -> list[Floats]:
    """Return the mean prediction and the mean outcome of each patient in `sorted_ids`."""
    mask = np.isin(row_keys, sorted_ids)
    patient_index = np.searchsorted(sorted_ids, row_keys[mask])
    return [
        np.bincount(patient_index, values[mask]) / np.bincount(patient_index)
        for values in (target.predictions[0].risk, target.outcome.is_event)
    ]


def _has_overlap(first: Cohort, second: Cohort) -> bool:
    """Return whether the cohorts share far more (risk, outcome) pairs than chance would give."""
    rounded_risks = iter_at_common_precision(first.predictions[0].risk, second.predictions[0].risk)
    return any(
        has_shared_rows(
            Sample.from_arrays(first.outcome, first_risk, first.design.unweighted).table,
            Sample.from_arrays(second.outcome, second_risk, second.design.unweighted).table,
        )
        for first_risk, second_risk in rounded_risks
    )
