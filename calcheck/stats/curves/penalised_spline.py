"""A natural cubic spline with ridge-penalised nonlinear terms, and its logistic fits."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats, as_array, maximum
from calcheck.stats.logistic import evaluate_columns
from calcheck.stats.newton import LikelihoodPoint, maximise_likelihood
from calcheck.stats.numerics import logit
from calcheck.stats.prediction_table import PredictionTable

NONLINEARITY_SCALES = np.geomspace(0.01, 16, 16)
"""The prior SDs of the nonlinear terms: typical distances from a straight line, in log odds."""

# Priors with SD 100 on the intercept and 10 on the standardised slope keep separated fits finite.
_LINE_PENALTY = (1e-4, 1e-2)
# A step that gains less log-likelihood ends within about 0.01 standard errors of the maximum.
_MIN_GAIN = 0.01


@dataclass(frozen=True)
class SplineBasis:
    """A constant, the standardised log odds, and one nonlinear term for each inner knot.

    Each term changes the slope smoothly between the neighbouring knots, so a ridge penalty on the
    terms penalises changes of slope. Subtracting their `projection` on the line makes them
    uncorrelated with it. Coefficients with SD s move the curve by s from the line, as a root mean
    square over the rows.
    """

    knots: Floats
    mean: float
    sd: float
    projection: Floats
    scale: float = 1

    @classmethod
    def from_bins(cls, bins: PredictionTable, knot_count: int) -> SplineBasis:
        """Return a basis of at most `knot_count` knots, spaced by both rank and log odds of `bins`.

        Equal steps in rank alone would leave the tails linear, and steps in log odds the centre.
        """
        x, proportion = bins.log_odds, bins.total / bins.total.sum()
        rank = np.cumsum(proportion) - proportion / 2
        position = (rank - rank[0]) / np.ptp(rank) + (x - x[0]) / np.ptp(x)
        knots = np.unique(np.interp(np.linspace(0, 2, knot_count), position, x))
        mean = float(proportion @ x)
        sd = float(np.sqrt(proportion @ (x - mean) ** 2))
        raw = cls(knots, mean, sd, np.zeros((2, len(knots) - 2)))(x)
        line, nonlinear = raw[:, :2], raw[:, 2:]
        projection = (line.T * proportion) @ nonlinear
        scale = np.sqrt((proportion @ (nonlinear - line @ projection) ** 2).sum())
        return cls(knots, mean, sd, projection, float(scale))

    def __call__(self, log_odds: Floats) -> Floats:
        """Return the design matrix at `log_odds`, which is constant beyond the outer knots."""
        x = log_odds.clip(self.knots[0], self.knots[-1])
        functions = np.empty((len(self.knots), len(x)))
        functions[0], functions[1] = 1, (x - self.mean) / self.sd
        functions[2:] = (
            _build_nonlinear_terms(self.knots[:, None], x) - self.projection.T @ functions[:2]
        ) / self.scale
        return functions.T


def _build_nonlinear_terms(knots: Floats, x: Floats) -> Floats:
    """Return functions whose second derivative is a triangle of area 1 over three knots."""
    low, middle, high = knots[:-2], knots[1:-1], knots[2:]
    rising, falling, width = maximum(x - low, 0), maximum(high - x, 0), 3 * (high - low)
    before = rising * rising * rising / (width * (middle - low))
    after = falling * falling * falling / (width * (high - middle))
    return as_array(np.where(x <= middle, before, after + (x - (low + middle + high) / 3)))


class PenalisedFit(NamedTuple):
    """The posterior mode and covariance, and the log marginal likelihood by Laplace's method."""

    mode: LikelihoodPoint
    covariance: Floats
    log_evidence: float


def iter_penalised_fits(columns: Floats, bins: PredictionTable) -> Iterator[PenalisedFit]:
    """Yield the fit of `columns` to `bins` for each of `NONLINEARITY_SCALES` (Wood 2011)."""
    start: Floats = np.zeros(columns.shape[1])
    start[0] = logit(float((bins.events.sum() + 0.5) / (bins.total.sum() + 1)))
    point = evaluate_columns(columns.T, bins.events, bins.total, start)
    penalties = np.outer(NONLINEARITY_SCALES**-2, np.ones(len(start)))
    penalties[:, :2] = _LINE_PENALTY
    for penalty in penalties:
        fit = fit_penalised(columns, bins, penalty, point)
        point = fit.mode
        yield fit


def fit_penalised(
    columns: Floats, bins: PredictionTable, penalty: Floats, start: LikelihoodPoint
) -> PenalisedFit:
    """Return the ridge fit of `columns` to `bins` under `penalty`, from the unpenalised `start`."""

    def evaluate(coefficients: Floats) -> LikelihoodPoint:
        return evaluate_columns(columns.T, bins.events, bins.total, coefficients)

    point, covariance, step = maximise_likelihood(
        lambda coefficients: evaluate(coefficients).penalise(penalty),
        start.penalise(penalty),
        range(len(penalty)),
        is_converged=lambda point, step: point.score @ step / 2 < _MIN_GAIN,
    )
    mode = evaluate(point.coefficients + step)
    log_occam_factor = (np.log(penalty).sum() + np.linalg.slogdet(covariance)[1]) / 2
    log_evidence = mode.penalise(penalty).log_likelihood + log_occam_factor
    return PenalisedFit(mode, covariance, float(log_evidence))
