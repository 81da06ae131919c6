"""Logistic regression on covariates, fast enough for every resample of a model revision."""

from dataclasses import replace
from itertools import count

import numpy as np

from calcheck.stats.arrays import Floats, as_array
from calcheck.stats.logistic import compute_binomial_terms
from calcheck.stats.newton import LikelihoodPoint, maximise_likelihood
from calcheck.stats.numerics import iter_block_slices
from calcheck.stats.recalibration.update import RowTable
from calcheck.stats.undefined import UndefinedError, UndefinedReason

# A correlation matrix with a smaller eigenvalue has an inverse with under six correct digits.
_MIN_EIGENVALUE = 1e-10
# A resample usually needs four or five steps, so only a longer search is checked for separation.
_SEPARATION_CHECK_ITERATION = 5
# The maximum remaining error in any row's log odds.
_TOLERANCE = 1e-9
# Until a row's log odds change by this much, cached information gains nearly two digits a step.
_MAX_DRIFT = 0.02


class CovariateRegression:
    """The regression of the outcomes of `rows` on 1, their log odds and their covariate terms.

    Numeric terms are centred, so that a large mean costs no precision. A row's weight in the
    information changes by a factor of at most exp(d) when its log odds drift by d (Bach 2010,
    Electron J Stat 4:384). So the information is cached while the drift is small, and a Newton
    step leaves an error of about its size times the drift.
    """

    def __init__(self, rows: RowTable) -> None:
        self._rows = rows
        self._means = np.zeros(rows.terms.term_count + 2)
        self._means[1] = rows.log_odds.mean()
        self._means[rows.terms.numeric_indices + 2] = rows.terms.numeric_values.mean(axis=1)
        self._blocks = []
        for block in map(rows.__getitem__, iter_block_slices(len(rows))):
            terms = block.terms.prepend_terms(np.ones(len(block)), block.log_odds)
            terms.numeric_values[:] -= self._means[terms.numeric_indices, None]
            self._blocks.append(replace(block, terms=terms))
        self._cached_log_odds, self._drift = np.full(len(rows), np.inf), np.inf

    def fit_from(self, start: Floats) -> Floats:
        """Return the maximum likelihood coefficients, searching from `start`.

        Raises `UndefinedError` if the terms are collinear or separate the outcomes.
        """
        iterations = count()

        def is_converged(_: LikelihoodPoint, step: Floats) -> bool:
            if next(iterations) == _SEPARATION_CHECK_ITERATION and self._is_separated:
                raise UndefinedError(UndefinedReason.NO_CONVERGENCE)
            step_size = float(np.abs(self._compute_log_odds(step)).max())
            return step_size * (step_size + self._drift) < _TOLERANCE

        point = self._evaluate(np.append(start[0] + self._means @ start, start[1:]))
        if _is_singular(point.information) and self._is_collinear:
            raise UndefinedError(UndefinedReason.COLLINEAR)
        point, _, step = maximise_likelihood(self._evaluate, point, range(len(start)), is_converged)
        # If several covariates jointly separate the outcomes, rounding can end the search.
        if np.isnan(step).any() or _is_singular(point.information):
            raise UndefinedError(UndefinedReason.NO_CONVERGENCE)
        centred = point.coefficients + step
        return np.append(centred[0] - self._means @ centred, centred[1:])

    @property
    def _is_separated(self) -> bool:
        """Whether a single covariate separates the outcomes."""
        rows = self._rows
        return rows.terms.has_separation(rows.events > 0, rows.events < rows.total)

    @property
    def _is_collinear(self) -> bool:
        return _is_singular(self._sum_products([np.ones(len(block)) for block in self._blocks]))

    def _evaluate(self, centred: Floats) -> LikelihoodPoint:
        log_odds = self._compute_log_odds(centred)
        log_likelihood, score, variances = np.zeros(()), np.zeros(len(centred)), []
        for block, rows in zip(self._blocks, iter_block_slices(len(log_odds)), strict=True):
            value, residuals, variance = compute_binomial_terms(
                log_odds[rows], block.events, block.total
            )
            log_likelihood += value
            score += block.terms.sum_terms(residuals)
            variances.append(variance)
        self._drift = float(np.abs(log_odds - self._cached_log_odds).max())
        if self._drift > _MAX_DRIFT:
            self._information = self._sum_products(variances)
            self._cached_log_odds, self._drift = log_odds, 0
        return LikelihoodPoint(centred, log_likelihood, score, self._information)

    def _compute_log_odds(self, centred: Floats) -> Floats:
        return np.concatenate(
            [block.terms.compute_linear_predictor(centred) for block in self._blocks]
        )

    def _sum_products(self, weights: list[Floats]) -> Floats:
        pairs = zip(self._blocks, weights, strict=True)
        return as_array(sum(block.terms.sum_term_products(weight) for block, weight in pairs))


def _is_singular(matrix: Floats) -> bool:
    """Return whether `matrix`, scaled to a unit diagonal, has an eigenvalue below the minimum."""
    try:
        np.linalg.cholesky(matrix - _MIN_EIGENVALUE * np.diag(np.diag(matrix)))
    except np.linalg.LinAlgError:
        return True
    return False
