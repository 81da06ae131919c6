"""Reading predictions. Percentages, logits, codes and class labels are never inferred."""

from dataclasses import dataclass

import numpy as np

from calcheck.cohort.columns.numbers import (
    COMMON_MISSING_CODES,
    MULTI_DIGIT_MISSING_CODES,
    describe_missing_code,
    format_missing_setting,
    read_numbers,
    reject_missing_codes,
)
from calcheck.errors import CalcheckError
from calcheck.readers.table import Column, NumberFormat
from calcheck.results.notes import Note
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import format_command, format_setting
from calcheck.stats.arrays import Floats, Ints, Mask
from calcheck.stats.design import count_selected_rows
from calcheck.stats.numerics import expit
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.prediction_table import compute_finite_log_odds
from calcheck.text import format_count, quote_value

# How far rounding in an export can put a risk outside 0 to 1, allowing for 1.00001 as a double.
RISK_ROUNDING_TOLERANCE = 1e-5 + 1e-12
MAX_LOG_ODDS = 1e12  # Beyond this, a double loses the decimals of an added intercept.
# 1 - 0.9 differs from 0.1 by a rounding error, which could move it across a threshold.
COMPLEMENT_DECIMALS = 15
_RANK_MARGIN = 1e-6  # Keeps infinite log odds ranked beyond every finite value.
# So few out-of-range values are more likely data-entry errors than the tail of another scale.
_MAX_ERROR_COUNT, _MAX_ERROR_PROPORTION = 3, 0.05
_MAX_MEDIAN_RELATIVE_HAZARD = 3
# Programs order these after 0, false and no. Spark orders other labels by frequency.
_SECOND_CLASS_LABELS = {"1", "1.0", "true", "t", "yes", "y"}


@dataclass(frozen=True)
class Prediction:
    """One model's risks, NaN where missing, with their log odds if those were the input."""

    name: str
    risk: Floats
    log_odds: Floats | None = None

    def select_rows(self, rows: Ints | Mask) -> Prediction:
        """Return the prediction restricted to `rows`."""
        log_odds = None if self.log_odds is None else self.log_odds[rows]
        return Prediction(self.name, self.risk[rows], log_odds)


def read_prediction(
    column: Column, settings: DataSettings, *, min_label_count: int | None = 1
) -> tuple[Prediction, list[Note]]:
    """Return the prediction in `column` on `settings.scale`, and notes on how it was read.

    At least `min_label_count` values that are all 0 or 1 are rejected as class labels, unless
    it is None.
    """
    if {"true", "false", "yes", "no"} & set(map(str.casefold, column.cells.text_by_key.values())):
        raise _build_class_labels_error(column, column.cells.keys != 0)
    notes = _check_vector_format(column, settings)
    values, name = read_numbers(column, settings.decimal), quote_value(column.name)
    reject_class_labels(column, values, min_label_count)
    if settings.scale == "logit":
        return _read_log_odds(column, values)
    is_percent = settings.scale == "percent"
    risk = _convert_percentages(column, values, is_percent=is_percent)
    is_outside = (risk < -RISK_ROUNDING_TOLERANCE) | (risk > 1 + RISK_ROUNDING_TOLERANCE)
    if is_outside.any():
        advice = _diagnose_censored_range(values, is_outside, settings) or _diagnose_range(
            column, values, is_outside
        )
        raise column.build_error(
            f"has {format_count(int(is_outside.sum()), 'value')} outside the range of a risk, such "
            f"as {column.format_examples(is_outside)}. "
            f"{advice}"
        )
    if is_percent and not ((np.abs(values) > 1) | column.match_format(NumberFormat.PERCENT)).any():
        notes.append(_build_scale_note(f"{name} is at most 1, yet they are read as percentages"))
    if clipped_count := int(np.count_nonzero((risk < 0) | (risk > 1))):
        risk = np.clip(risk, 0, 1)
        message = (
            f"{format_count(clipped_count, 'prediction')} in {name} lay within 0.00001 outside "
            "0 to 1 and moved to the bound."
        )
        notes.append(Note("moved_to_bound", message))
    reject_class_labels(column, risk, min_label_count)
    if settings.scale == "survival":
        risk = (1 - risk).round(COMPLEMENT_DECIMALS)
    return Prediction(column.name, risk), notes


def build_exact_bounds_notes(
    prediction: Prediction, outcome: Outcome, count: Floats | None
) -> list[Note]:
    """Return a note on any risks of exactly 0 or 1 in `prediction`, and those `outcome` refutes.

    `count` is the number of patients in each row.
    """
    is_zero, is_one = prediction.risk == 0, prediction.risk == 1
    if prediction.log_odds is not None or not (is_zero.any() or is_one.any()):
        return []
    is_refuted = (is_zero & outcome.is_event) | (is_one & outcome.is_non_event)
    zeros, ones, refuted = (count_selected_rows(m, count) for m in (is_zero, is_one, is_refuted))
    message = (
        f"In {quote_value(prediction.name)}, {zeros:,} predictions are exactly 0 and {ones:,} "
        f"exactly 1; the outcome contradicts {refuted:,} of them. All are kept, and moved "
        "slightly inward where a logit is needed."
    )
    return [Note("exact_0_or_1", message)]


def _build_scale_note(problem: str) -> Note:
    remedy = f"If they are probabilities, add {format_setting('scale', 'probability')}."
    return Note("scale_doubtful", f"Every value in {problem}. {remedy}", "warning")


def _check_vector_format(column: Column, settings: DataSettings) -> list[Note]:
    """Return a note on how vectors or stars were read. Rejects a vector with an unclear event."""
    name = quote_value(column.name)
    is_vector = column.cells.match_text(lambda text: text.endswith(("]", "}")) and "." in text)
    if is_vector.any():
        raise column.build_error(
            f"has {column.format_examples(is_vector, 1)}, which is not two class probabilities "
            "that sum to 1. Export the event's probability as a column. For several classes, list "
            f"them in the vector's order with {format_setting('category')}."
        )
    if column.match_format(NumberFormat.STAR).any():
        return [
            Note("starred", f"In {name}, a leading * marks the predicted class and is ignored.")
        ]
    if not column.match_format(NumberFormat.PAIR).any():
        return []
    if settings.scale != "probability":
        setting = format_setting("scale", "probability")
        raise column.build_error(f"holds two-class probabilities. Add {setting}.")
    if (settings.event or "1").strip().casefold() not in _SECOND_CLASS_LABELS:
        raise column.build_error(
            "holds two probabilities, and does not say which is that of "
            f"{quote_value(settings.event)}. Give the event's probability alone, such as a column "
            "of predict_proba(X)."
        )
    message = f"{name} holds two-class vectors: the second element is taken as the risk of label 1."
    return [Note("probability_vector", message)]


def reject_class_labels(column: Column, values: Floats, min_count: int | None) -> None:
    """Reject `column` if it has at least `min_count` known `values`, and all are 0 or 1."""
    if min_count is None:
        return
    is_known = ~np.isnan(values)
    if is_known.sum() >= min_count and ((values == 0) | (values == 1) | ~is_known).all():
        rows = np.unique([np.nanargmin(values), np.nanargmax(values)])
        raise _build_class_labels_error(column, rows)


def _build_class_labels_error(column: Column, rows: Ints | Mask) -> CalcheckError:
    return column.build_error(
        f"holds class labels, such as {column.format_examples(rows)}, not risks. Give "
        f"{format_setting('prediction')} the predicted probabilities (predict_proba, not predict)."
    )


def _convert_percentages(column: Column, values: Floats, *, is_percent: bool) -> Floats:
    """Return `values` as proportions, dividing by 100 if `is_percent` or if they have a % sign."""
    has_sign = column.match_format(NumberFormat.PERCENT)
    if not is_percent and not has_sign.any():
        return values
    if not is_percent and (lacks_sign := ~has_sign & (np.abs(values) > 0)).any():
        raise column.build_error(
            f"mixes percentages, such as {column.format_examples(has_sign, 1)}, with plain "
            f"numbers, such as {column.format_examples(lacks_sign, 1)}. If all are percentages, "
            f"add {format_setting('scale', 'percent')}; if the plain ones mark missing values, add "
            f"{format_missing_setting()}; otherwise write all alike."
        )
    proportions = values / 100
    # 7.3 / 100 differs from 0.073 by a rounding error, which could move it across a threshold.
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = proportions.round(15)
        is_adjacent = np.abs(rounded - proportions) <= np.spacing(proportions)
    return np.where(is_adjacent, rounded, proportions)


def _read_log_odds(column: Column, values: Floats) -> tuple[Prediction, list[Note]]:
    setting = format_setting("scale", "logit")
    if (has_sign := column.match_format(NumberFormat.PERCENT)).any():
        examples = column.format_examples(has_sign)
        raise column.build_error(f"holds percentages, such as {examples}. Drop {setting}.")
    is_finite, is_code = np.isfinite(values), np.isin(values, MULTI_DIGIT_MISSING_CODES)
    if (is_huge := is_finite & (np.abs(values) > MAX_LOG_ODDS)).any():
        raise column.build_error(
            f"has {column.format_examples(is_huge)}: too large for log odds. "
            f"Check {format_setting('scale')}."
        )
    max_magnitude = np.abs(values[is_finite & ~is_code]).max(initial=0)
    reject_missing_codes(column, is_code & (np.abs(values) > 2 * max_magnitude))
    risk = expit(values)
    if (is_infinite := np.isinf(values)).any():
        clipped = compute_finite_log_odds(np.nan_to_num(risk, nan=0.5))
        lower = np.minimum(clipped, values[is_finite].min(initial=0) - _RANK_MARGIN)
        upper = np.maximum(clipped, values[is_finite].max(initial=0) + _RANK_MARGIN)
        values = np.where(is_infinite, np.where(values < 0, lower, upper), values)
    problem = (
        f"{quote_value(column.name)} lies between 0 and 1, yet {setting} reads them as log odds"
    )
    notes = [] if ((values < 0) | (values > 1)).any() else [_build_scale_note(problem)]
    return Prediction(column.name, risk, values), notes


def _diagnose_censored_range(
    values: Floats, is_outside: Mask, settings: DataSettings
) -> str | None:
    """Return advice if `values` are hazards or survival percentages, which no scale converts."""
    known = values[np.isfinite(values) & ~np.isin(values, COMMON_MISSING_CODES)]
    outlier_count = len(np.intersect1d(known, values[is_outside]))
    if outlier_count <= min(_MAX_ERROR_COUNT, _MAX_ERROR_PROPORTION * len(known)):
        return None
    if settings.scale == "survival":
        return "Survival probabilities lie from 0 to 1: divide percentages by 100."
    if not settings.follow_up or settings.scale == "percent":
        return None
    # A Cox model centres its linear predictor, so relative hazards have a median near 1.
    if known.min() < 0:
        content, term, alternative = "log hazard ratios, which are not log odds", "", "log odds"
    elif np.median(known) < _MAX_MEDIAN_RELATIVE_HAZARD:
        content, term, alternative = "relative hazards", "logarithm of the ", "percentages"
    else:
        return None
    scale = "logit" if known.min() < 0 else "percent"
    return (
        f"With censored data, these are probably a Cox model's {content}. A risk also needs the "
        "baseline survival at the horizon: write a model file with "
        f"baseline_survival, whose linear predictor is the {term}column, and give it as "
        f"{format_setting('model', ...)}. Only if they are {alternative} of the event by the "
        f"horizon, set {format_setting('scale')} to {scale}."
    )


def _diagnose_range(column: Column, values: Floats, is_outside: Mask) -> str:
    """Return advice for the most likely cause of the `is_outside` values."""
    percent, logit = format_setting("scale", "percent"), format_setting("scale", "logit")
    is_code = is_outside & np.isin(values, COMMON_MISSING_CODES)
    outliers, known = values[is_outside & ~is_code], values[~np.isnan(values) & ~is_code]
    if set(np.unique(values[~np.isnan(values)])[:3]) <= {-1, 1, 2}:
        setting = format_setting("prediction")
        return f"They look like class labels. Give {setting} the predicted probabilities."
    if np.isinf(outliers).any():
        return f"Correct them. For log odds, add {logit}."
    if not len(outliers):
        return describe_missing_code(column, is_code)
    if len(outliers) <= min(_MAX_ERROR_COUNT, _MAX_ERROR_PROPORTION * len(known)):
        return (
            "Look for a typing error or a row of totals, and correct or remove it. For a "
            f"missing-value code, add {format_missing_setting()}. Add {percent} or {logit} only "
            "if the whole column is on that scale."
        )
    if known.min() < -RISK_ROUNDING_TOLERANCE and len(np.unique(outliers)) > 1:
        return f"They look like logits (log odds) or scores. For log odds, add {logit}."
    if not (known.min() >= 0 and 1.5 < known.max() <= 100):
        return (
            f"Correct them, declare a missing-value code with {format_missing_setting()}, or "
            f"declare the scale with {percent} or {logit}."
        )
    advice = f"They look like percentages: if they are, add {percent}."
    if (known == np.rint(known)).all():
        advice += (
            " If they are the points of a score, give each its risk, or fit the risks with "
            f"`{format_command('recalibrate', scale='logit')}`."
        )
    is_code &= (values < 0) | (values > 100)
    return f"{advice} {describe_missing_code(column, is_code)}" if is_code.any() else advice
