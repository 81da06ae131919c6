"""Fitting one class update by penalised maximum likelihood."""

from dataclasses import dataclass

import numpy as np

from calcheck.stats.arrays import Floats, Mask, as_array
from calcheck.stats.recalibration.classes.likelihood import Likelihood, LikelihoodPoint
from calcheck.stats.recalibration.classes.models import ClassModel
from calcheck.stats.undefined import UndefinedError, UndefinedReason

# Keeps a singular information matrix invertible, and moves an identified fit by under 1e-7.
_MIN_PRECISION = 1e-8
# A coefficient with a larger variance is infinite, or is not identified.
_MAX_VARIANCE = 1e4
_MAX_ITERATION_COUNT = 200
_MAX_HALVING_COUNT = 30
# The Newton decrement is the squared length of the remaining step, in standard errors.
FIT_TOLERANCE = 1e-12
REFIT_TOLERANCE = 1e-3
# The information is computed again after a step that leaves more of the decrement than this.
_MAX_DECREMENT_RATIO = 0.1


@dataclass(frozen=True)
class RegressionFit:
    """The optimum `point` of `model` under `penalty`, and the `information` near it.

    `covariance` is the inverse of the penalised information.
    """

    model: ClassModel
    point: LikelihoodPoint
    information: Floats
    covariance: Floats
    penalty: float

    @property
    def effective_parameter_count(self) -> float:
        """The trace of the hat matrix, which is the parameter count without a penalty."""
        return float(np.vdot(self.covariance, self.information))


def fit_regression(
    model: ClassModel, likelihood: Likelihood, is_rare: Mask, start: RegressionFit | None = None
) -> RegressionFit:
    """Return the fit of `model` to `likelihood`, with priors for each class that `is_rare`.

    A resample begins at `start`, the fit to all rows. A model with several penalties takes the
    one with the lowest AIC (Verweij and van Houwelingen 1994).
    """
    point = likelihood.evaluate(
        start.point.coefficients if start else np.zeros(model.is_free.shape)
    )
    information = start.information if start else likelihood.compute_information(point.coefficients)
    tolerance = REFIT_TOLERANCE if start else FIT_TOLERANCE
    if model.is_block_diagonal:  # Its steps converge only linearly.
        tolerance = REFIT_TOLERANCE * model.class_count
    penalty = model.penalties[0]
    # The expansion that compares penalties holds only near a fit, so a first fit precedes it.
    if len(model.penalties) > 1:
        if start is None:
            pilot = _approximate_fit(model, point, information, is_rare, float(model.class_count))
            pilot = _maximise(pilot, likelihood, is_rare, max(tolerance, REFIT_TOLERANCE))
            point, information = pilot.point, pilot.information
        fits = (_approximate_fit(model, point, information, is_rare, p) for p in model.penalties)
        penalty = min(fits, key=lambda fit: _approximate_aic(fit, is_rare)).penalty
    fit = _approximate_fit(model, point, information, is_rare, penalty)
    fit = _maximise(fit, likelihood, is_rare, tolerance)
    if np.diagonal(fit.covariance, axis1=1, axis2=2).max() > _MAX_VARIANCE:
        raise UndefinedError(UndefinedReason.NO_CONVERGENCE)
    return fit


def refresh_information(fit: RegressionFit, likelihood: Likelihood, is_rare: Mask) -> RegressionFit:
    """Return `fit` with the information of `likelihood` at its point, given what `is_rare`."""
    information = likelihood.compute_information(fit.point.coefficients)
    return _approximate_fit(fit.model, fit.point, information, is_rare, fit.penalty)


def _approximate_fit(
    model: ClassModel, point: LikelihoodPoint, information: Floats, is_rare: Mask, penalty: float
) -> RegressionFit:
    """Return the state of a search at `point`, which need not be the optimum."""
    precisions = _compute_precisions(model, is_rare, penalty).reshape(len(information), -1)
    is_free = model.is_free.reshape(precisions.shape)
    are_both_free = is_free[:, :, None] & is_free[:, None]
    ridge = precisions[:, None] * np.eye(precisions.shape[1])
    covariance = np.linalg.inv(information * are_both_free + ridge) * are_both_free
    return RegressionFit(model, point, information, covariance, penalty)


def _compute_precisions(model: ClassModel, is_rare: Mask, penalty: float) -> Floats:
    return model.compute_precisions(is_rare, penalty) + _MIN_PRECISION


def _compute_step(fit: RegressionFit, precisions: Floats) -> tuple[Floats, float]:
    """Return the Newton step from the point of `fit`, and its decrement."""
    gradient = fit.point.score - precisions * fit.point.coefficients
    step = np.matvec(fit.covariance, gradient.reshape(len(fit.covariance), -1))
    return as_array(step.reshape(gradient.shape)), float(np.vdot(step, gradient))


def _approximate_aic(fit: RegressionFit, is_rare: Mask) -> float:
    """Return half the AIC after one Newton step from `fit`, less a constant."""
    step, _ = _compute_step(fit, _compute_precisions(fit.model, is_rare, fit.penalty))
    blocks = step.reshape(len(fit.information), -1)
    curvature = np.vdot(blocks, np.matvec(fit.information, blocks))
    return float(curvature / 2 - np.vdot(fit.point.score, step)) + fit.effective_parameter_count


def _maximise(
    fit: RegressionFit, likelihood: Likelihood, is_rare: Mask, tolerance: float
) -> RegressionFit:
    """Run Newton's method from `fit`, reusing the information while it converges quickly."""
    model, previous = fit.model, np.inf
    precisions = _compute_precisions(model, is_rare, fit.penalty)
    for _ in range(_MAX_ITERATION_COUNT):
        step, decrement = _compute_step(fit, precisions)
        if decrement < tolerance:
            return fit
        if decrement > _MAX_DECREMENT_RATIO * previous and not model.is_block_diagonal:
            fit = refresh_information(fit, likelihood, is_rare)
            step, decrement = _compute_step(fit, precisions)
        point, previous = _search_line(likelihood, fit.point, step, precisions), decrement
        fit = RegressionFit(model, point, fit.information, fit.covariance, fit.penalty)
    if model.is_block_diagonal:  # The penalised maximum exists, and every step approached it.
        return fit
    raise UndefinedError(UndefinedReason.NO_CONVERGENCE)


def _search_line(
    likelihood: Likelihood, start: LikelihoodPoint, step: Floats, precisions: Floats
) -> LikelihoodPoint:
    """Return the point at `step` from `start`, halved until the penalised loss does not rise."""

    def compute_objective(point: LikelihoodPoint) -> float:
        return point.loss + float(np.vdot(precisions, point.coefficients**2)) / 2

    objective = compute_objective(start)
    step = step / max(1, float(np.abs(step).max()) / 2)  # A longer one can saturate the softmax.
    for halving_count in range(_MAX_HALVING_COUNT):
        point = likelihood.evaluate(start.coefficients + step / 2**halving_count)
        if compute_objective(point) <= objective + 1e-12 * abs(objective):
            return point
    raise UndefinedError(UndefinedReason.NO_CONVERGENCE)
