"""Synthetic rows with the risks that `apply` gives them, for testing an exported update."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from calcheck.cohort.columns.covariates import get_boolean_coding
from calcheck.cohort.columns.extrapolation import get_supported_range
from calcheck.cohort.columns.missing_codes import select_numeric_codes
from calcheck.cohort.columns.prediction import COMPLEMENT_DECIMALS, Prediction
from calcheck.pipeline.recalibrate.apply import apply_recalibrator
from calcheck.pipeline.recalibrate.cox_horizons import split_recalibrator_by_horizon
from calcheck.pipeline.recalibrate.term_test_cases import choose_term_cells
from calcheck.results.covariates import CovariateTerms
from calcheck.results.recalibrate import Recalibrator
from calcheck.stats.numerics import expit
from calcheck.stats.recalibration.classes.update import softmax
from calcheck.stats.recalibration.terms import TermMatrix

type _Row = dict[str, object]
type _TestCase = tuple[_Row, float | list[float] | None]

_CLASS_DECIMALS = 6
# The extremes and typical values of each scale.
_VALUES_BY_SCALE = {
    "probability": (0, 0.02, 0.1, 0.6, 1),
    "percent": (0, 2, 10, 60, 100),
    "survival": (1, 0.98, 0.9, 0.4, 0),
    "logit": (-4, -2, 0, 1.5, 10),
}


def build_export_test_cases(recalibrator: Recalibrator) -> list[_TestCase]:
    """Return (cells by column, expected risk) for `recalibrator`. The last has no prediction."""
    if recalibrator.classes:
        return _build_class_test_cases(recalibrator)
    originals = list(_iter_predictions(recalibrator))
    build_rows = _iter_term_rows if recalibrator.terms else _iter_covariate_rows
    cases: list[_TestCase] = [
        (row, _compute_expected_risks(recalibrator, original, terms))
        for row, original, terms in build_rows(recalibrator, originals)
    ]
    return [*cases, *((row | {recalibrator.prediction: None}, None) for row, _ in cases[:1])]


def _compute_expected_risks(
    recalibrator: Recalibrator, original: Prediction, terms: TermMatrix | None
) -> float | list[float]:
    risks = [
        float(apply_recalibrator(horizon, original, terms)[0].risk[0])
        for horizon in split_recalibrator_by_horizon(recalibrator)
    ]
    return risks if recalibrator.horizons else risks[0]


def _build_class_test_cases(recalibrator: Recalibrator) -> list[_TestCase]:
    columns, class_count = recalibrator.columns, len(recalibrator.classes)
    ranks = np.arange(class_count, dtype=float)
    weights = np.column_stack([ranks + 1, 2.0**-ranks, ranks, ranks == 0])
    values = (weights / weights.sum(axis=0)).round(_CLASS_DECIMALS)
    probabilities = values / values.sum(axis=0)
    if recalibrator.scale == "logit":
        values = (8 * values - 2).round(_CLASS_DECIMALS)
        probabilities = softmax(values)
    elif recalibrator.scale == "percent":
        values = (100 * values).round(_CLASS_DECIMALS)
    rows = [dict(zip(columns, cells, strict=True)) for cells in values.T.tolist()]
    cases: list[_TestCase] = [
        (row, risks)
        for row, risks in zip(
            rows, recalibrator.class_update(probabilities).T.tolist(), strict=True
        )
        if not any(row[name] in select_numeric_codes(name, recalibrator.missing) for name in row)
    ]
    return [*cases, (rows[0] | {columns[-1]: None}, None)]


def _iter_predictions(recalibrator: Recalibrator) -> Iterator[tuple[_Row, Prediction]]:
    column, class_column = recalibrator.prediction, recalibrator.predicted_class
    missing_codes = select_numeric_codes(column, recalibrator.missing)
    for value, predicted_class in product(_VALUES_BY_SCALE[recalibrator.scale], (1, 0)):
        original = _build_prediction(recalibrator, value, predicted_class)
        matches_class = original.risk[0] >= 0.5 if predicted_class else original.risk[0] <= 0.5
        if value in missing_codes or not (matches_class if class_column else predicted_class):
            continue
        row: _Row = {column: value}
        if class_column:
            row[class_column] = predicted_class
        yield row, original


def _iter_term_rows(
    recalibrator: Recalibrator, originals: list[tuple[_Row, Prediction]]
) -> Iterator[tuple[_Row, Prediction, TermMatrix | None]]:
    for index, cells, terms in choose_term_cells(recalibrator, [pair[1] for pair in originals]):
        row, original = originals[index]
        yield row | cells, original, terms


def _iter_covariate_rows(
    recalibrator: Recalibrator, originals: list[tuple[_Row, Prediction]]
) -> Iterator[tuple[_Row, Prediction, TermMatrix | None]]:
    for row_index, (row, original) in enumerate(originals):
        for covariate in recalibrator.covariates:
            for name, cell in _choose_cells(covariate, row_index, recalibrator.missing).items():
                row.setdefault(name, cell)
        if (terms := _compute_terms(recalibrator, row)) is not None:
            matrix = TermMatrix.from_covariates(np.array(terms)[:, None]) if terms else None
            yield row, original, matrix


def _build_prediction(recalibrator: Recalibrator, value: float, predicted_class: int) -> Prediction:
    name = recalibrator.prediction
    if recalibrator.scale == "logit":
        log_odds = np.array([value if predicted_class else -value], float)
        return Prediction(name, expit(log_odds), log_odds)
    probability = value / 100 if recalibrator.scale == "percent" else value
    if recalibrator.scale == "survival":
        probability = round(1 - value, COMPLEMENT_DECIMALS)
    return Prediction(name, np.array([probability if predicted_class else 1 - probability], float))


def _choose_cells(covariate: CovariateTerms, row_index: int, missing_codes: list[str]) -> _Row:
    """Return the cells of category `row_index` (cyclically), or a round number near the mean."""
    if covariate.combinations:
        indices = covariate.combinations[row_index % len(covariate.combinations)]
        return {
            column: cell
            for factor, index in zip(covariate.inputs, indices, strict=True)
            for column, cell in _choose_cells(factor, index, missing_codes).items()
        }
    column, mean = covariate.column, covariate.mean or 0
    lower, upper = get_supported_range(covariate)
    if covariate.cuts:
        return {column: [lower, *covariate.cuts][row_index % (len(covariate.cuts) + 1)]}
    if covariate.levels is not None:
        return {column: covariate.levels[row_index % len(covariate.levels)]}
    if get_boolean_coding(covariate):
        return {column: row_index % 2}
    value = float(f"{mean:.2g}")
    is_usable = lower <= value <= upper and value not in select_numeric_codes(column, missing_codes)
    return {column: value if is_usable else mean}


def _compute_terms(recalibrator: Recalibrator, row: _Row) -> list[float] | None:
    """Return the terms of `row`, or None if a covariate cannot use its cell."""
    terms: list[float] = []
    for covariate in recalibrator.covariates:
        values = [
            _encode_cell(factor, row[factor.column], recalibrator.missing)
            for factor in covariate.inputs
        ]
        if None in values or (covariate.combinations and values not in covariate.combinations):
            return None
        category_count = len(covariate.levels or ())
        index = covariate.combinations.index(values) if covariate.combinations else values[0]
        terms += [float(index == i) for i in range(1, category_count)] if category_count else values
    return terms


def _encode_cell(covariate: CovariateTerms, cell: Any, missing_codes: list[str]) -> Any:
    """Return the category index of `cell`, or its number; None if it has neither."""
    if covariate.levels is not None and not covariate.cuts:
        return covariate.levels.index(cell) if cell in covariate.levels else None
    if isinstance(cell, str) or cell in select_numeric_codes(covariate.column, missing_codes):
        return None
    return bisect_right(covariate.cuts, cell) if covariate.cuts else cell
