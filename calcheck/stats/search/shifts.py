"""The likelihood ratio test of one term, against other rows at the same predicted risk."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats, Ints, as_array
from calcheck.stats.newton import (
    LikelihoodFunction,
    LikelihoodPoint,
    find_profile_distances,
    maximise_likelihood,
)
from calcheck.stats.numerics import expit
from calcheck.stats.search.baseline import Baseline, CellTable
from calcheck.stats.search.censoring import estimate_weights_by_level
from calcheck.stats.search.design_effect import estimate_design_effect

_ADJUSTMENT_LEVEL_COUNT = 12
# A term that varies less than this proportion within strata is a function of the predicted risk.
_MIN_WITHIN_STRATUM_PROPORTION = 0.03


class Term(NamedTuple):
    """The `columns` of an error in the log odds, which are nearly constant in each `level`.

    The coefficient of the last column is the shift that is tested.
    """

    level: Ints
    columns: list[Floats]


@dataclass(frozen=True)
class ShiftFit:
    """The `optimum` of the curve plus a `term`, whose columns are the last rows of `matrix`."""

    baseline: Baseline
    term: Term
    weight: Floats
    cells: CellTable
    matrix: Floats
    evaluate: LikelihoodFunction
    null: LikelihoodPoint
    optimum: LikelihoodPoint

    @property
    def shift(self) -> float:
        """The estimated log odds ratio."""
        return float(self.optimum.coefficients[-1])

    @property
    def deviance(self) -> float:
        """The likelihood ratio statistic of all the term's columns, over the design effect."""
        gain = float(self.optimum.log_likelihood - self.null.log_likelihood)
        return 2 * gain / self.design_effect

    @property
    def is_identified(self) -> bool:
        """Whether rows at the same predicted risk differ in the tested column."""
        variance, column = self._null_variance, self.matrix[-1]
        if not variance.sum() > 0:
            return False
        total = variance @ (column - np.average(column, weights=variance)) ** 2
        within = variance @ self._contrast**2
        return bool(within > max(_MIN_WITHIN_STRATUM_PROPORTION * total, 1e-9))

    @cached_property
    def design_effect(self) -> float:
        """The divisor of the likelihood ratio statistic (Rao and Scott 1984)."""
        if self.baseline.sample.design.is_simple or not self.is_identified:
            return 1
        cell = self.cells.cell
        risks = (expit(fit.coefficients @ self.matrix)[cell] for fit in (self.null, self.optimum))
        contrast = self._contrast[cell]
        return estimate_design_effect(self.baseline.sample, self.weight, contrast, *risks)

    def compute_limits(self, critical_value: float) -> Floats:
        """Return the shift and its profile likelihood limits at `critical_value`."""
        free, root = range(len(self.matrix)), critical_value * np.sqrt(self.design_effect)
        distances = [
            find_profile_distances(self.evaluate, self.optimum, free, index=free[-1], roots=roots)
            for roots in (np.array(-root), np.array(root))
        ]
        return as_array(self.shift + np.array([0, *distances]))

    @property
    def term_coefficients(self) -> Floats:
        """The coefficients of the term's columns."""
        return self.optimum.coefficients[-len(self.term.columns) :]

    def compute_curve(self) -> Floats:
        """Return each row's log odds without the term."""
        curve = self.baseline.evaluate_curve(self.optimum.coefficients)
        index = len(self.baseline.coefficients)  # That of the stratum mean.
        stratum_effect = self.optimum.coefficients[index] * self.matrix[index]
        return as_array(curve + stratum_effect[self.cells.cell])

    def compute_effect(self) -> Floats:
        """Return the term's part of each row's log odds."""
        return as_array(self.term_coefficients @ np.array(self.term.columns))

    @cached_property
    def _null_variance(self) -> Floats:
        risk = expit(self.null.coefficients @ self.matrix)
        return self.cells.total * risk * (1 - risk)

    @cached_property
    def _contrast(self) -> Floats:
        column = self.matrix[-1]
        return as_array(column - self.cells.average_by_stratum(column, self._null_variance))


def fit_shift(baseline: Baseline, term: Term, adjustment: Floats | None = None) -> ShiftFit:
    """Return the fit of `term` on top of `baseline` and of the other findings' `adjustment`.

    The tested column's mean in each stratum is a covariate, so that a shared error which the curve
    does not follow still cancels.
    """
    weight = estimate_weights_by_level(baseline, term.level)
    level, columns = term
    if adjustment is not None:
        level = level * _ADJUSTMENT_LEVEL_COUNT + _assign_levels(adjustment)
        columns = [adjustment, *columns]
    cells = baseline.tabulate(level, columns, weight)
    stratum_mean = cells.average_by_stratum(cells.columns[-1], cells.total)
    matrix = np.vstack([baseline.build_basis(cells.log_odds), stratum_mean, cells.columns])
    evaluate = baseline.build_likelihood(cells, matrix)
    start = np.r_[baseline.coefficients, np.zeros(len(columns) + 1)]
    null = _maximise(evaluate, start, len(matrix) - len(term.columns))
    optimum = _maximise(evaluate, null.coefficients, len(matrix))
    return ShiftFit(baseline, term, weight, cells, matrix, evaluate, null, optimum)


def fit_log_odds(baseline: Baseline, adjustment: Floats | None) -> Floats:
    """Return each row's log odds under `baseline`, refitted with the findings' `adjustment`."""
    if adjustment is None:
        return baseline.evaluate_curve(baseline.coefficients)
    cells = baseline.tabulate(_assign_levels(adjustment), [adjustment], baseline.weight)
    matrix = np.vstack([baseline.build_basis(cells.log_odds), cells.columns])
    evaluate = baseline.build_likelihood(cells, matrix)
    coefficients = _maximise(evaluate, np.r_[baseline.coefficients, 0], len(matrix)).coefficients
    return as_array(baseline.evaluate_curve(coefficients) + coefficients[-1] * adjustment)


def _assign_levels(values: Floats) -> Ints:
    scale = (_ADJUSTMENT_LEVEL_COUNT - 1) / (np.ptp(values) or 1)
    return as_array(np.rint((values - values.min()) * scale).astype(np.intp))


def _maximise(evaluate: LikelihoodFunction, start: Floats, free_count: int) -> LikelihoodPoint:
    """Return the maximum over the first `free_count` coefficients."""
    return maximise_likelihood(evaluate, evaluate(start), range(free_count)).point
