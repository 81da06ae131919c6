"""Weighted logistic regression on functions of the predicted log odds.

The model is logit P(event) = coefficients @ basis, fitted by maximum likelihood (McCullagh and
Nelder 1989, Generalized Linear Models, chapter 4). Weights count as repeated independent rows, so
sampling weights and repeated patients need a sandwich covariance on top of these fits.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from calcheck.stats.arrays import Floats, maximum
from calcheck.stats.newton import MAX_ITERATIONS, LikelihoodPoint, maximise_likelihood
from calcheck.stats.numerics import MIN_DIVISOR
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.undefined import UndefinedError, UndefinedReason

type Basis = Callable[[PredictionTable], Floats]
"""Maps a table to its transposed design matrix, with one row for each coefficient."""

# Freeing a coefficient with a smaller score statistic gains about 1e-10 in log likelihood.
_MIN_SCORE_STATISTIC = 1e-5


def build_line_basis(table: PredictionTable) -> Floats:
    """Return the basis of `a + b * log_odds` for the predictions in `table`."""
    columns = np.empty((2, len(table)))
    columns[0], columns[1] = 1, table.log_odds
    return columns


def compute_binomial_terms(
    log_odds: Floats, events: Floats, total: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the log likelihood of `events` in `total` trials, its residuals and its variances.

    For y events in n trials with risk p = expit(`log_odds`), these are the sum over the last axis
    of y log(p) + (n - y) log(1 - p), each y - n p, and each n p (1 - p).
    """
    # Computing with the less likely outcome keeps full precision for risks near 1. Arrays are
    # overwritten, as allocating them takes as long as the arithmetic.
    is_positive, magnitude = log_odds > 0, np.abs(log_odds)
    observed = np.where(is_positive, total - events, events)
    linear_term = np.vecdot(observed, magnitude)
    odds = np.exp(np.negative(magnitude, out=magnitude), out=magnitude)
    log_partition = np.log1p(odds)
    log_likelihood = -linear_term - np.vecdot(total, log_partition)
    partition = np.add(odds, 1, out=log_partition)
    expected = np.multiply(np.divide(odds, partition, out=odds), total, out=odds)
    residuals = np.subtract(observed, expected, out=observed)
    np.negative(residuals, out=residuals, where=is_positive)
    return log_likelihood, residuals, np.divide(expected, partition, out=expected)


def evaluate_columns(
    columns: Floats, events: Floats, total: Floats, coefficients: Floats
) -> LikelihoodPoint:
    """Return the likelihood of `events` in `total` trials, at log odds `coefficients @ columns`.

    Leading axes of the arguments broadcast, and index independent problems.
    """
    log_odds = np.vecmat(coefficients, columns)
    log_likelihood, residuals, variances = compute_binomial_terms(log_odds, events, total)
    weighted = columns * variances[..., None, :]
    if columns.shape[-2] > 2:
        information = weighted @ columns.mT
    else:  # For a line, four dot products take half the time of a matrix product.
        information = np.vecdot(weighted[..., None, :], columns[..., None, :, :])
    return LikelihoodPoint(coefficients, log_likelihood, np.matvec(columns, residuals), information)


def evaluate_likelihood(
    table: PredictionTable, basis: Basis, coefficients: Floats
) -> LikelihoodPoint:
    """Return the likelihood of `table` at log odds `coefficients @ basis`, in bounded memory."""
    terms = [
        evaluate_columns(basis(block), block.events, block.total, coefficients)[1:]
        for block in table.iter_blocks()
    ]
    sums = (reduce(np.add, values) for values in zip(*terms, strict=True))
    return LikelihoodPoint(coefficients, *sums)


def fit_logistic(
    table: PredictionTable, basis: Basis, start: Floats, free: Sequence[int]
) -> LikelihoodPoint:
    """Return the maximum likelihood fit of `basis` to `table`; only `free` indices leave `start`.

    No maximum exists if the basis separates the outcomes (Albert and Anderson 1984, Biometrika
    71:1), which callers must rule out. Raises `UndefinedError` if the search does not converge.
    """
    evaluate = partial(evaluate_likelihood, table, basis)
    result = maximise_likelihood(evaluate, evaluate(start), free)
    if np.isnan(result.step).any():
        raise UndefinedError(UndefinedReason.NO_CONVERGENCE)
    return result.optimum


def fit_nonnegative_logistic(
    table: PredictionTable, basis: Basis, start: Floats
) -> LikelihoodPoint:
    """Return the fit of `basis` to `table` with every coefficient but the first at least 0.

    This is the active set method of Lawson and Hanson (1974, Solving Least Squares Problems,
    chapter 23), applied to the likelihood. A coefficient that would become negative is fixed at 0,
    and is freed again if its score is positive. `start` must meet the constraints.
    """
    free, coefficients = list(range(len(start))), start
    for _ in range(MAX_ITERATIONS):
        fit = fit_logistic(table, basis, coefficients, free)
        step = fit.coefficients - coefficients
        if negative := [index for index in free[1:] if fit.coefficients[index] < 0]:
            fraction, blocking_index = min((coefficients[i] / -step[i], i) for i in negative)
            coefficients = coefficients + fraction * step
            coefficients[blocking_index] = 0
            free.remove(blocking_index)
            continue
        score_statistic = fit.score / np.sqrt(maximum(np.diag(fit.information), MIN_DIVISOR))
        score_statistic[free] = 0
        if score_statistic.max() < _MIN_SCORE_STATISTIC:
            return fit
        free, coefficients = sorted([*free, int(score_statistic.argmax())]), fit.coefficients
    raise UndefinedError(UndefinedReason.NO_CONVERGENCE)
