"""The columns that the terms of a multicalibration update read, in the fit and in new data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calcheck.cohort.columns.covariates import Covariate, get_boolean_coding
from calcheck.cohort.columns.extrapolation import find_out_of_range_rows
from calcheck.cohort.columns.numbers import format_missing_setting, read_numbers
from calcheck.cohort.columns.prediction import Prediction
from calcheck.errors import CalcheckError
from calcheck.formula.terms import (
    evaluate_terms,
    find_category_index,
    list_term_columns,
    parse_category,
)
from calcheck.readers.column_spec import ColumnSpec
from calcheck.readers.table import Column, ColumnKind
from calcheck.results.covariates import CovariateTerms
from calcheck.results.notes import Note
from calcheck.results.recalibrate import Recalibrator
from calcheck.stats.arrays import Mask
from calcheck.stats.numerics import logit
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.stats.search.features import Feature
from calcheck.text import format_count, format_list, quote_value

# A smaller unit stays inside the supported range, but puts a whole batch this far below the mean.
_UNIT_FACTOR = 4
_MIN_UNIT_CHECK_ROW_COUNT = 20


def describe_term_inputs(terms: Sequence[str], features: Sequence[Feature]) -> list[CovariateTerms]:
    """Return the stored categories or range of each of `features` that `terms` read."""
    feature_by_name = {feature.name.strip(): feature for feature in features}
    return [_describe_feature(feature_by_name[name]) for name in list_term_columns(terms)]


def _describe_feature(feature: Feature) -> CovariateTerms:
    fitted = Covariate(feature.name.strip(), feature.values, feature.categories).terms
    known = feature.values[~np.isnan(feature.values)]
    if fitted.levels is None and get_boolean_coding(fitted) and np.isin(known, (0, 1)).all():
        return CovariateTerms(column=fitted.column, levels=["0", "1"])
    return fitted


def get_column_kind(fitted: CovariateTerms) -> ColumnKind:
    """Return how to read the column of `fitted`. Text gives a statistical file's value labels."""
    has_words = any(
        level.isalpha() or np.isnan(parse_category(level)) for level in fitted.levels or ()
    )
    return ColumnKind.TEXT if has_words else ColumnKind.NUMBERS


def find_text_rows(column: Column, fitted: CovariateTerms) -> tuple[Mask, list[Note]]:
    """Return the mask of the rows where `column` has text but `fitted` is numeric, and a note."""
    is_text = (column.cells.keys != 0) & (fitted.levels is None)
    if not is_text.any():
        return is_text, []
    message = (
        f"No updated risk for {format_count(int(is_text.sum()), 'row')} where "
        f"{quote_value(column.name)} has text in place of a number: "
        f"{column.format_examples(is_text)}. "
        f"Correct it, or if it marks a missing value, declare it with {format_missing_setting()}."
    )
    return is_text, [Note("text_among_numbers", message, "warning")]


def read_term_input(column: Column, fitted: CovariateTerms, decimal: str | None) -> Feature:
    """Return `column` with the type of `fitted`, reading numbers with the `decimal` mark."""
    if fitted.levels is None:
        cells = replace(column.cells, keys=np.zeros_like(column.cells.keys))  # Text is missing.
        return Feature(fitted.column, read_numbers(replace(column, cells=cells), decimal))
    cells = column.cells
    values = np.full(len(cells.keys), np.nan)
    is_text, is_number = cells.keys != 0, ~np.isnan(cells.numbers)
    keys, values[is_text] = np.unique(cells.keys[is_text], return_inverse=True)
    numbers, codes = np.unique(cells.numbers[is_number], return_inverse=True)
    values[is_number] = codes + len(keys)
    labels = [*(cells.text_by_key[key] for key in keys.tolist()), *map(repr, numbers.tolist())]
    return Feature(fitted.column, values, labels)


def encode_term_inputs(
    recalibrator: Recalibrator, features: Sequence[Feature], prediction: Prediction
) -> tuple[TermMatrix, Mask, list[Note]]:
    """Return the terms of `recalibrator` for the new rows of `features` and `prediction`.

    Also returns the mask of the rows with a value that the fit does not support, and notes. Their
    terms are still defined: an unknown category equals no fitted one.
    """
    names = [feature.name for feature in features]
    aligned, is_unsupported, notes = [], np.zeros(len(prediction.risk), bool), list[Note]()
    for fitted in recalibrator.covariates:
        if not (indices := ColumnSpec("covariate", fitted.column).find_candidates(names)):
            raise CalcheckError(
                f"The update reads the column {quote_value(fitted.column)}, which the new data "
                "lack. Add it."
            )
        align = _align_numbers if fitted.levels is None else _align_categories
        feature, mask, feature_notes = align(
            replace(features[indices[0]], name=fitted.column), fitted
        )
        aligned.append(feature)
        is_unsupported |= mask
        notes += feature_notes
    log_odds = logit(prediction.risk) if prediction.log_odds is None else prediction.log_odds
    log_odds = np.clip(log_odds, recalibrator.floor, recalibrator.ceiling)
    terms = evaluate_terms(recalibrator.terms, aligned, prediction.risk, log_odds)
    return terms, is_unsupported, notes


def build_missing_term_notes(features: Sequence[Feature], rows: Mask) -> list[Note]:
    """Return a note on how the missing values in `rows` of `features` enter the terms, if any."""
    counts = {feature.name: int(np.isnan(feature.values[rows]).sum()) for feature in features}
    parts = [f"{quote_value(name)} in {format_count(n, 'row')}" for name, n in counts.items() if n]
    if not parts:
        return []
    message = (
        f"Values are missing for {format_list(parts)}. There, a term that needs the value is 0."
    )
    return [Note("term_input_missing", message)]


def _align_numbers(feature: Feature, fitted: CovariateTerms) -> tuple[Feature, Mask, list[Note]]:
    if feature.categories is not None:
        try:
            numbers = np.array([*feature.categories, np.nan], float)
        except ValueError:
            raise CalcheckError(
                f"Column {quote_value(feature.name)} should hold only numbers, as it did when the "
                "update was fitted."
            ) from None
        feature = Feature(feature.name, numbers[np.nan_to_num(feature.values, nan=-1).astype(int)])
    is_outside, notes = find_out_of_range_rows(feature.values, fitted)
    return feature, is_outside, notes or _check_unit(feature, fitted)


def _check_unit(feature: Feature, fitted: CovariateTerms) -> list[Note]:
    positive, mean = feature.values[feature.values > 0], fitted.mean or 0
    if len(positive) < _MIN_UNIT_CHECK_ROW_COUNT or _UNIT_FACTOR * positive.max() > mean:
        return []
    message = (
        f"Every value of {quote_value(feature.name)} is below {mean / _UNIT_FACTOR:.3g}, but its "
        f"mean was {mean:.3g} when the update was fitted. Check its unit."
    )
    return [Note("unit_doubtful", message, "warning")]


def _align_categories(feature: Feature, fitted: CovariateTerms) -> tuple[Feature, Mask, list[Note]]:
    """Recode `feature` to the levels of `fitted`, and to one more code for any unknown value."""
    levels, is_known = fitted.levels or [], ~np.isnan(feature.values)
    distinct, codes = np.unique(feature.values[is_known], return_inverse=True)
    names = feature.categories
    labels = [repr(value) if names is None else names[int(value)] for value in distinct.tolist()]
    indices = [find_category_index(label, levels) for label in labels]
    values = np.full(len(is_known), np.nan)
    values[is_known] = np.array([len(levels) if i is None else i for i in indices])[codes]
    is_unknown = values == len(levels)
    message = (
        f"No updated risk for {format_count(int(is_unknown.sum()), 'row')} where "
        f"{quote_value(feature.name)} has a category that the update was not fitted on. Its levels "
        f"are {format_list(map(quote_value, levels))}. Correct the value, or declare it with "
        f"{format_missing_setting()}."
    )
    notes = [Note("unknown_category", message, "warning")] if is_unknown.any() else []
    return Feature(feature.name, values, levels), is_unknown, notes
