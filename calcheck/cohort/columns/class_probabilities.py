"""Reading a model's probabilities of several classes, which sum to 1 in each row."""

from collections.abc import Sequence

import numpy as np

from calcheck.cohort.columns.prediction import (
    COMPLEMENT_DECIMALS,
    read_prediction,
    reject_class_labels,
)
from calcheck.errors import CalcheckError
from calcheck.readers.table import Column
from calcheck.results.notes import Note
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats, Mask, as_array
from calcheck.text import format_count, format_list, quote_value

_MIN_SUM_TOLERANCE = 1e-4  # Single precision, summed over many classes.
_MAX_SUM_TOLERANCE = 0.25  # However many classes were rounded, a larger error is not rounding.
_HALF_PRECISION_TOLERANCE = 0.005  # A softmax in bfloat16, or three significant digits.
_MAX_DECIMALS = 6
_EXACT_SUM_TOLERANCE = 1e-12  # Such rows are left as they are, so that ties and thresholds hold.


def read_class_probabilities(
    columns: Sequence[Column], settings: DataSettings, *, min_label_count: int = 1
) -> tuple[Floats, list[Note]]:
    """Return the probabilities in `columns` on `settings.scale`, a row for each class, and notes.

    A patient who lacks any of them has NaN for all. Logits are converted by the softmax.
    `min_label_count` is as in `read_prediction`.
    """
    parsed = [read_prediction(column, settings, min_label_count=None) for column in columns]
    notes = [note for _, column_notes in parsed for note in column_notes]
    if sum(note.code == "scale_doubtful" for note in notes) < len(columns):
        notes = [note for note in notes if note.code != "scale_doubtful"]  # A rare class is small.
    if settings.scale == "logit":
        logits = np.stack([p.log_odds for p, _ in parsed if p.log_odds is not None])
        probabilities, logit_notes = _convert_logits(logits, np.stack([p.risk for p, _ in parsed]))
        return probabilities, [*notes, *logit_notes]
    probabilities = np.stack([prediction.risk for prediction, _ in parsed])
    totals = probabilities.sum(axis=0)
    if (is_invalid := find_invalid_sums(probabilities)).any():
        raise _build_sum_error(columns, totals, is_invalid, settings)
    reject_class_labels(columns[0], probabilities.max(axis=0), min_label_count)
    if (is_inexact := ~(np.abs(totals - 1) <= _EXACT_SUM_TOLERANCE)).any():
        probabilities /= np.where(is_inexact, totals, 1)
    if (is_rounded := np.abs(totals - 1) > _MIN_SUM_TOLERANCE).any():
        message = (
            f"In {format_count(int(is_rounded.sum()), 'row')}, rounding left the sum of "
            f"{_format_names(columns)} up to {np.nanmax(np.abs(totals - 1)):.2g} from 1. They "
            "were divided by their sum."
        )
        notes.append(Note("probabilities_normalised", message))
    return probabilities, notes


def find_invalid_sums(probabilities: Floats) -> Mask:
    """Return the mask of the patients whose `probabilities` miss a sum of 1 beyond rounding."""
    errors = np.abs(probabilities.sum(axis=0) - 1)
    rows = np.flatnonzero(errors > _HALF_PRECISION_TOLERANCE)
    is_invalid = np.zeros(len(errors), bool)
    if len(rows):
        tolerance = compute_sum_tolerance(len(probabilities), _count_decimals(probabilities))
        is_invalid[rows] = errors[rows] > tolerance
    return is_invalid


def compute_sum_tolerance(class_count: int, decimals: int) -> float:
    """Return how far from 1 a sum of `class_count` probabilities with `decimals` can be."""
    return min(class_count * 0.5 * 10.0**-decimals, _MAX_SUM_TOLERANCE) + _MIN_SUM_TOLERANCE


def sum_upper_classes(probabilities: Floats) -> Floats:
    """Return the probabilities of each class or a later one, from the class `probabilities`."""
    totals = np.cumsum(probabilities[::-1], axis=0)[::-1]
    # 0.1 + 0.2 differs from 0.3 by a rounding error, which could break a tie.
    totals = np.where(totals > 1e-3, totals.round(COMPLEMENT_DECIMALS - 1), totals)
    return as_array(totals.clip(max=1))


def _count_decimals(probabilities: Floats) -> int:
    """Return the decimals to which the larger `probabilities` were rounded."""
    values = probabilities[probabilities >= 0.1]  # Significant digits give smaller ones more.
    for decimals in range(1, _MAX_DECIMALS):
        if (np.abs(values - values.round(decimals)) < 1e-7).all() and len(values):
            return decimals
    return _MAX_DECIMALS


def _convert_logits(logits: Floats, risks: Floats) -> tuple[Floats, list[Note]]:
    """Return the softmax of `logits`, unless they are the log odds of `risks` that sum to 1."""
    totals = risks.sum(axis=0)
    if not (np.abs(totals - 1) > _HALF_PRECISION_TOLERANCE).any():
        message = "The logits are each class's log odds against the rest, as their risks sum to 1."
        return as_array(risks / totals), [Note("class_log_odds", message)]
    weights = np.exp(logits - logits.max(axis=0))
    return as_array(weights / weights.sum(axis=0)), []


def _format_names(columns: Sequence[Column]) -> str:
    return format_list((quote_value(column.name) for column in columns), max_count=6)


def _build_sum_error(
    columns: Sequence[Column], totals: Floats, is_invalid: Mask, settings: DataSettings
) -> CalcheckError:
    row = int(is_invalid.argmax())
    if is_invalid.mean() < 0.05:
        advice = "Correct the probabilities there."
    elif settings.scale == "percent" and np.nanmax(totals) < 0.02:
        advice = f"If they are not percentages, drop {format_setting('scale', 'percent')}."
    elif (totals[is_invalid] < 1).all():
        advice = (
            "A class seems to be absent: give its column too, and list every class with "
            f"{format_setting('category')}."
        )
    else:
        advice = (
            "Check that they come from one model. If each class has its own model, assess one at "
            f"a time with {format_setting('one_vs_rest')} and {format_setting('event')}."
        )
    return CalcheckError(
        f"The class probabilities {_format_names(columns)} must sum to 1, but differ from it by "
        f"more than rounding in {format_count(int(is_invalid.sum()), 'row')}, such as "
        f"{columns[0].locate_row(row)}, where the sum is {totals[row]:.6g}. {advice}"
    )
