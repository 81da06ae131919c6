"""Counting the rows and events for which a model gave no prediction."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from calcheck.cohort.columns.prediction import Prediction
from calcheck.cohort.ledger import MasksByReason
from calcheck.results.input import (
    MAX_DROPPED_PROPORTION,
    MissingPredictionCounts,
    MissingPredictions,
)
from calcheck.results.notes import Note
from calcheck.stats.arrays import Floats, Ints, Mask
from calcheck.stats.design import count_selected_rows
from calcheck.stats.risk_groups import MIN_GROUP_PATIENT_COUNT
from calcheck.text import format_count, quote_value


def count_missing_predictions(
    masks_by_reason: MasksByReason,
    predictions: Sequence[Prediction],
    is_event: Mask | None,
    count: Floats | None,
    patient_keys: Ints | None = None,
) -> MissingPredictions | None:
    """Count the rows, and `is_event`, that lack `predictions` but have no other `masks_by_reason`.

    Returns None if there are none. `count` or `patient_keys` determine the number of patients.
    """
    masks = {prediction.name: np.isnan(prediction.risk) for prediction in predictions}
    if not (lacks_any := np.logical_or.reduce(list(masks.values()))).any():
        return None
    is_eligible = np.ones_like(lacks_any)
    for reason, reason_masks in masks_by_reason.items():
        if reason_masks and not reason.startswith(("missing_prediction", "missing_predictor")):
            is_eligible &= ~np.logical_or.reduce(reason_masks)
    if not (lacks_any & is_eligible).any():
        return None
    events = None if is_event is None else is_eligible & is_event

    def count_among(rows: Mask, denominator: Mask) -> tuple[int, float]:
        row_count = count_selected_rows(rows & denominator, count)
        return row_count, row_count / max(count_selected_rows(denominator, count), 1)

    def is_small(rows: Mask) -> bool:
        return (
            0 < _count_patients(rows & is_eligible, count, patient_keys) < MIN_GROUP_PATIENT_COUNT
        )

    # Two published event counts must not differ by the rows of a few patients.
    mask_pairs = combinations([lacks_any, *masks.values()], 2)
    has_small_difference = any(is_small(first ^ second) for first, second in mask_pairs)

    def summarise_rows(rows: Mask) -> MissingPredictionCounts:
        row_count, row_share = count_among(rows, is_eligible)
        is_withheld = is_small(rows) or (has_small_difference and rows is not lacks_any)
        event_count, event_share = (
            (None, None) if events is None or is_withheld else count_among(rows, events)
        )
        return MissingPredictionCounts(
            rows=row_count, events=event_count, row_share=row_share, event_share=event_share
        )

    denominators = [is_eligible] if events is None else [is_eligible, events]
    return MissingPredictions(
        models={name: summarise_rows(rows) for name, rows in masks.items()},
        any_model=summarise_rows(lacks_any),
        is_large=any(count_among(lacks_any, d)[1] > MAX_DROPPED_PROPORTION for d in denominators),
    )


def _count_patients(rows: Mask, count: Floats | None, patient_keys: Ints | None) -> int:
    if patient_keys is None:
        return count_selected_rows(rows, count)
    keys = patient_keys[rows]
    return len(np.unique(keys[keys != 0])) + int(np.count_nonzero(keys == 0))


def build_missing_prediction_notes(missing: MissingPredictions | None) -> list[Note]:
    """Return a note for each model that lacks predictions according to `missing`."""
    if missing is None:
        return []
    return [
        Note(
            "predictions_missing",
            f"Model {quote_value(name)} has no prediction for {_format_counts(counts)}. The "
            "results describe only the other rows.",
            "warning" if missing.is_large else "info",
        )
        for name, counts in missing.models.items()
        if counts.rows
    ]


def _format_counts(counts: MissingPredictionCounts) -> str:
    rows = f"{format_count(counts.rows, 'row')} ({100 * counts.row_share:.3g}%)"
    if counts.events is None or counts.event_share is None:
        return rows
    events = format_count(counts.events, "event")
    return f"{rows}, which hold {events} ({100 * counts.event_share:.3g}%)"
