"""Synthetic cells that exercise the terms of a multicalibration update."""

from collections.abc import Iterator, Sequence

import numpy as np

from calcheck.cohort.columns.extrapolation import get_supported_range
from calcheck.cohort.columns.missing_codes import select_numeric_codes
from calcheck.cohort.columns.prediction import Prediction
from calcheck.cohort.term_inputs import encode_term_inputs
from calcheck.formula.terms import parse_term
from calcheck.formula.tree import Constant, Node, Operation, iter_column_uses
from calcheck.results.covariates import CovariateTerms
from calcheck.results.recalibrate import Recalibrator
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.stats.search.features import Feature

_CANDIDATE_ROW_COUNT = 4096


def choose_term_cells(
    recalibrator: Recalibrator, predictions: Sequence[Prediction]
) -> Iterator[tuple[int, dict[str, object], TermMatrix]]:
    """Yield rows for `recalibrator` as an index in `predictions`, the cells, and their terms.

    There is a row for each prediction, and one in which each term is not 0.
    Cells are drawn independently from stored levels, rounded means and the constants of
    the terms, so no row is a patient's.
    """
    rng = np.random.default_rng(0)
    indices = np.arange(_CANDIDATE_ROW_COUNT) % len(predictions)
    features = [_draw_feature(recalibrator, fitted, rng) for fitted in recalibrator.covariates]
    risk = np.concatenate([prediction.risk for prediction in predictions])[indices]
    log_odds = [x.log_odds for x in predictions if x.log_odds is not None]
    original = Prediction("", risk, np.concatenate(log_odds)[indices] if log_odds else None)
    terms, _, _ = encode_term_inputs(recalibrator, features, original)
    # At a risk of 0 or 1, a wrong term would not change the result.
    is_active = (terms.numeric_values != 0) & (risk > 0) & (risk < 1)
    rows = [*range(len(predictions)), *is_active.argmax(axis=1).tolist()]
    for row in dict.fromkeys(rows):
        cells = {feature.name: _get_cell(feature, row) for feature in features}
        yield int(indices[row]), cells, terms[row : row + 1]


def _draw_feature(
    recalibrator: Recalibrator, fitted: CovariateTerms, rng: np.random.Generator
) -> Feature:
    choices = list(map(float, range(len(fitted.levels or ()))))
    if fitted.levels is None:
        trees = map(parse_term, recalibrator.terms)
        constants = [x for tree in trees for x in _iter_constants(tree, fitted.column)]
        step = float(f"{(fitted.sd or 0) / 2:.1g}")
        centres = [float(f"{fitted.mean or 0:.2g}"), *constants]
        choices = [float(f"{x + sign * step:.12g}") for x in centres for sign in (-1, 0, 1)]
        lower, upper = get_supported_range(fitted)
        codes = select_numeric_codes(fitted.column, recalibrator.missing)
        choices = [x for x in choices if lower <= x <= upper and x not in codes]
    return Feature(
        fitted.column, rng.choice([*choices, np.nan], _CANDIDATE_ROW_COUNT), fitted.levels
    )


def _iter_constants(node: Node, column: str) -> Iterator[float]:
    """Yield the constants of `node` that are combined with `column` alone."""
    if isinstance(node, Operation):
        is_single_column = {use.column for use in iter_column_uses(node)} == {column}
        for operand in node.operands:
            if is_single_column and isinstance(operand, Constant):
                yield float(operand.value)
            yield from _iter_constants(operand, column)


def _get_cell(feature: Feature, row: int) -> object:
    if np.isnan(value := float(feature.values[row])):
        return None
    return value if feature.categories is None else feature.categories[int(value)]
