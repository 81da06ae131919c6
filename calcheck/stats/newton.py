"""Newton's method for concave log likelihoods, on one problem or on a batch of them.

Coefficients lie along the last axis of each array, and any leading axes index independent
problems. A problem that fails gets NaN, so that it does not stop the others.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats, Mask, as_array, maximum, minimum
from calcheck.stats.numerics import MIN_DIVISOR

# Newton's method usually needs under ten steps, so a search this long is diverging.
MAX_ITERATIONS = 100
# After 50 halvings a step is below the 52-bit precision of a float.
_MAX_HALVINGS = 50
# Convergence is quadratic, so a step this short needs no further evaluation. The relative
# tolerance applies to huge coefficients, whose rounding error exceeds the absolute one.
_STEP_TOLERANCE, _RELATIVE_STEP_TOLERANCE = 2e-6, 1e-9
# The relative rounding error of a log likelihood summed over millions of rows.
_LIKELIHOOD_TOLERANCE = 1e-11
# A larger variance indicates singular information, and would overflow in later products.
_MAX_VARIANCE = 1e250
# Where the likelihood is flat, Newton steps and Wald limits are huge. These cap them, as multiples
# of 1 + |coefficient|. They affect the iterations, not the solution.
_MAX_RELATIVE_STEP, _MAX_RELATIVE_START = 5, 10
# The maximum factor by which one iteration of a profile search extends its distance.
_MAX_PROFILE_GROWTH = 4
# The relative Newton step, and bisection step, that end a profile search. Both leave an error
# well below the documented agreement with R of 1e-4.
_PROFILE_NEWTON_TOLERANCE, _PROFILE_BISECTION_TOLERANCE = 3e-4, 1e-6
# On a flat profile, this floor on the slope gives a huge finite step, which triggers bisection.
_MIN_PROFILE_SLOPE = 1e-100
# A refit of the nuisance coefficients ends once its remaining gain is this proportion of the
# distance to the target log likelihood. The quadratic approximation then supplies that gain.
_MAX_REMAINING_GAIN = 0.1


class LikelihoodPoint(NamedTuple):
    """The log likelihood, its gradient and the Fisher information at `coefficients`."""

    coefficients: Floats
    log_likelihood: Floats
    score: Floats
    information: Floats

    def extrapolate(self, step: Floats) -> LikelihoodPoint:
        """Return the point a short `step` away, by a second-order Taylor expansion."""
        score_change = np.matvec(self.information, step)
        gain = np.vecdot(self.score - score_change / 2, step)
        coefficients, score = self.coefficients + step, self.score - score_change
        return LikelihoodPoint(coefficients, self.log_likelihood + gain, score, self.information)

    def penalise(self, penalty: Floats) -> LikelihoodPoint:
        """Return the point with the ridge term `penalty @ coefficients**2 / 2` subtracted."""
        gradient = penalty * self.coefficients
        log_likelihood = self.log_likelihood - np.vecdot(gradient, self.coefficients) / 2
        score, information = self.score - gradient, self.information + np.diag(penalty)
        return LikelihoodPoint(self.coefficients, log_likelihood, score, information)

    def compute_covariance(self, free: Sequence[int]) -> Floats:
        """Return the inverse information of the coefficients at indices `free`, and 0 elsewhere.

        It is NaN where the information is singular, as under separation.
        """
        if len(free) == self.score.shape[-1]:
            return _invert(self.information)
        covariance = np.zeros(self.information.shape)
        if len(free):
            indices = np.array(free)
            block = ..., indices[:, None], indices
            covariance[block] = _invert(self.information[block])
        return covariance


class NewtonResult(NamedTuple):
    """The last `point` evaluated, its `covariance`, and the remaining `step` (NaN on failure)."""

    point: LikelihoodPoint
    covariance: Floats
    step: Floats

    @property
    def optimum(self) -> LikelihoodPoint:
        """The point after the remaining step."""
        return self.point.extrapolate(self.step)


type LikelihoodFunction = Callable[[Floats], LikelihoodPoint]
type ConvergenceTest = Callable[[LikelihoodPoint, Floats], Mask | np.bool | bool]


def is_step_negligible(point: LikelihoodPoint, step: Floats) -> Mask:
    """Return whether `step` from `point` is within the absolute or the relative tolerance."""
    tolerance = maximum(_STEP_TOLERANCE, _RELATIVE_STEP_TOLERANCE * _compute_scale(point))
    return as_array(np.abs(step).max(axis=-1) < tolerance)


def maximise_likelihood(
    evaluate: LikelihoodFunction,
    start: LikelihoodPoint,
    free: Sequence[int],
    is_converged: ConvergenceTest = is_step_negligible,
) -> NewtonResult:
    """Maximise `evaluate` over the coefficients at indices `free`, by Newton's method from `start`.

    Each problem iterates until `is_converged(point, step)`. Its returned step is NaN if its
    information becomes singular, or if it reaches `MAX_ITERATIONS`.
    """
    point = start
    for _ in range(MAX_ITERATIONS):
        covariance = point.compute_covariance(free)
        step = np.matvec(covariance, point.score)
        is_finished = np.isnan(step).any(axis=-1) | is_converged(point, step)
        if is_finished.all():
            return NewtonResult(point, covariance, step)
        point = _search_line(evaluate, point, step, is_finished)
    return NewtonResult(point, covariance, np.where(is_finished[..., None], step, np.nan))


def find_profile_distances(
    evaluate: LikelihoodFunction,
    optimum: LikelihoodPoint,
    free: Sequence[int],
    *,
    index: int,
    roots: Floats,
) -> Floats:
    """Return the signed distances from coefficient `index` of `optimum` to its profile limits.

    At a limit, with the other `free` coefficients refitted, the deviance of `evaluate` has risen by
    `roots` squared (Venzon and Moolgavkar 1988, Appl Stat 37:87). The sign of a root gives the
    direction. The search starts at the Wald limit, and returns NaN where it fails.
    """
    nuisance = [other for other in free if other != index]
    sign, covariance = np.sign(roots), optimum.compute_covariance(free)[..., index, :]
    # The first-order change in every coefficient for a unit move along the profile.
    tangent = sign[..., None] * covariance / covariance[..., index, None]
    max_start = _MAX_RELATIVE_START * (1 + np.abs(optimum.coefficients[..., index]))
    distance = minimum(np.abs(roots) * np.sqrt(covariance[..., index]), max_start)
    target = optimum.log_likelihood - roots**2 / 2
    point, previous = optimum, np.zeros_like(distance)
    inside, outside = previous, previous + np.inf
    limits, is_active = np.full(distance.shape, np.nan), np.ones(distance.shape, bool)
    for _ in range(MAX_ITERATIONS):
        start = point.coefficients + (distance - previous)[..., None] * tangent
        point, previous = _refit_nuisance(evaluate, start, nuisance, target), distance
        is_active &= ~np.isnan(point.log_likelihood)
        inside = np.where(point.log_likelihood < target, inside, distance)
        outside = np.where(point.log_likelihood < target, distance, outside)
        # The root of the deviance is nearly linear, so Newton's method converges fastest on it.
        root = np.sqrt(2 * maximum(optimum.log_likelihood - point.log_likelihood, 0))
        slope = maximum(-sign * point.score[..., index], _MIN_PROFILE_SLOPE)
        proposal = distance + (np.abs(roots) - root) * root / slope
        distance, is_converged = _safeguard_proposal(proposal, previous, inside, outside, root > 0)
        limits = np.where(is_active & is_converged, sign * distance, limits)
        is_active &= ~is_converged
        if not is_active.any():
            break
        distance = np.where(is_active, distance, previous)
    return limits


def _safeguard_proposal(
    proposal: Floats, previous: Floats, inside: Floats, outside: Floats, is_valid: Mask
) -> tuple[Floats, Mask]:
    """Return the next distance, by bisection if `proposal` is unusable, and whether it is final."""
    max_distance = _MAX_PROFILE_GROWTH * previous
    is_newton = is_valid & (inside <= proposal) & (proposal <= minimum(outside, max_distance))
    distance = np.where(is_newton, proposal, minimum((inside + outside) / 2, max_distance))
    tolerance = np.where(is_newton, _PROFILE_NEWTON_TOLERANCE, _PROFILE_BISECTION_TOLERANCE)
    return distance, np.abs(distance / previous - 1) < tolerance


def _refit_nuisance(
    evaluate: LikelihoodFunction, start: Floats, nuisance: Sequence[int], target: Floats
) -> LikelihoodPoint:
    """Maximise over `nuisance`, just precisely enough to compare the maximum with `target`."""

    def is_converged(point: LikelihoodPoint, step: Floats) -> Mask:
        gain = np.vecdot(point.score, step) / 2
        gap = minimum(np.abs(point.log_likelihood + gain - target), 1)
        return as_array((gain <= _MAX_REMAINING_GAIN * gap) | is_step_negligible(point, step))

    if not nuisance:
        return evaluate(start)
    return maximise_likelihood(evaluate, evaluate(start), nuisance, is_converged).optimum


def _search_line(
    evaluate: LikelihoodFunction, point: LikelihoodPoint, step: Floats, is_finished: Mask
) -> LikelihoodPoint:
    """Move each unfinished problem by `step`, halved until the likelihood does not decrease."""
    excess = np.abs(step).max(axis=-1) / (_MAX_RELATIVE_STEP * _compute_scale(point))
    shortened = step / maximum(excess, 1)[..., None]
    step = np.where(is_finished[..., None], 0, shortened)
    floor = point.log_likelihood - _LIKELIHOOD_TOLERANCE * np.abs(point.log_likelihood)
    for _ in range(_MAX_HALVINGS):
        trial = evaluate(point.coefficients + step)
        if (is_accepted := is_finished | (trial.log_likelihood >= floor)).all():
            break
        step = np.where(is_accepted[..., None], step, step / 2)
    return trial


def _compute_scale(point: LikelihoodPoint) -> Floats:
    return as_array(1 + np.abs(point.coefficients).max(axis=-1))


def _invert(information: Floats) -> Floats:
    """Return the inverse of each matrix, or NaN where it is singular."""
    if information.shape[-1] == 1:  # LAPACK takes ten times as long for a scalar.
        inverse = 1 / maximum(information, MIN_DIVISOR)
    else:
        try:
            inverse = np.linalg.inv(information)
        except np.linalg.LinAlgError:
            with np.errstate(invalid="ignore"):
                is_singular = np.linalg.slogdet(information).sign == 0
            inverse = np.linalg.inv(np.where(is_singular[..., None, None], np.nan, information))
    variances = inverse.diagonal(axis1=-2, axis2=-1)
    if not (is_valid := (variances > 0) & (variances < _MAX_VARIANCE)).all():
        inverse[~is_valid.all(axis=-1)] = np.nan
    return as_array(inverse)
