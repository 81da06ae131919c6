"""The mean and SD of a normal random effect, with limits that allow for an uncertain SD."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats, Ints, as_array, maximum
from calcheck.stats.numerics import MIN_DIVISOR

# Eleven Gauss-Hermite nodes match lme4's 25 to three decimals on small centres with rare events.
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(11)
# From below the standard error of ten million rows to beyond any real spread, in log odds.
_COARSE_SDS = np.geomspace(3e-4, 30, 20)
# Each refinement narrows the bracket threefold, so four locate the SD to 0.4% of itself.
_REFINEMENT_COUNT, _REFINEMENT_POINTS = 4, 7
# SDs whose log density is this far below the highest hold no mass that could move a limit.
_LOG_DENSITY_RANGE = 9
_POSTERIOR_POINTS = 24
# Newton's method stops within this proportion of the mean's standard error, after one more step.
_TOLERANCE = 0.05
_MAX_ITERATIONS = 30
_BISECTION_COUNT = 60  # More than the bits of a float.


class Marginal(NamedTuple):
    """The log-likelihood and its first two derivatives in the mean, by SD (rows) and centre."""

    log_likelihood: Floats
    score: Floats
    information: Floats


@dataclass(frozen=True)
class ScoreTable:
    """The derivative of each centre's log-likelihood (rows) at the values in `grid`.

    Scores must not rise. They are linear between the values and constant beyond them, so each
    log-likelihood is a concave quadratic spline whose cost does not depend on the centre's rows.
    """

    grid: Floats
    scores: Floats

    def find_modes(self, mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
        """Return each centre's conditional mode and information there, for each `mean` and `sd`."""
        mean, precision = mean[:, None], sd[:, None] ** -2
        prior_slope = (self.grid - mean) * precision
        piece = np.array([np.count_nonzero(self.scores > row, axis=1) for row in prior_slope])
        start, _, score, information = self._get_pieces(piece, np.arange(len(self.scores)))
        return start + (score - (start - mean) * precision) / (information + precision), information

    def integrate(self, mean: Floats, sd: Floats) -> Marginal:
        """Return the marginals at `mean` and `sd` by adaptive quadrature (Liu and Pierce 1994)."""
        mode, information = self.find_modes(mean, sd)
        mean, sd = mean[:, None], sd[:, None]
        shrinkage = 1 / (1 + information * sd**2)
        nodes = mode + sd * np.sqrt(shrinkage) * _NODES[:, None, None]
        log_likelihood, score = self._evaluate_spline(nodes)
        effect = (nodes - mean) / sd
        terms = log_likelihood - effect**2 / 2 + (np.log(_WEIGHTS) + _NODES**2 / 2)[:, None, None]
        max_term = terms.max(axis=0)
        weights = np.exp(terms - max_term)
        total = weights.sum(axis=0)
        weights /= total
        mean_score, mean_effect = (weights * score).sum(axis=0), (weights * effect).sum(axis=0)
        return Marginal(
            max_term + np.log(total * np.sqrt(shrinkage)),
            # Both terms estimate the same derivative, and each is exact where the other is not.
            shrinkage * mean_score + (1 - shrinkage) * mean_effect / sd,
            maximum((weights * (mean_score - score) * (effect - mean_effect)).sum(0) / sd, 0),
        )

    def _evaluate_spline(self, values: Floats) -> tuple[Floats, Floats]:
        piece = np.searchsorted(self.grid, values)
        start, height, score, information = self._get_pieces(piece, np.arange(len(self.scores)))
        step = values - start
        return height + step * (score - information * step / 2), score - information * step

    def _get_pieces(self, piece: Ints, centre: Ints) -> Floats:
        return np.take(self._spline, piece + centre * (len(self.grid) + 1), axis=1)

    @cached_property
    def _spline(self) -> Floats:
        """Each piece's start, with the log-likelihood, score and information there."""
        widths = np.diff(self.grid)
        areas = widths * (self.scores[:, 1:] + self.scores[:, :-1]) / 2
        heights = np.pad(areas.cumsum(axis=1), [(0, 0), (1, 0)])
        heights -= heights.max(axis=1, keepdims=True)
        knots = np.array([np.broadcast_to(self.grid, heights.shape), heights, self.scores])
        starts = np.concatenate([knots[..., :1], knots], axis=2)
        information = np.pad(-np.diff(self.scores) / widths, [(0, 0), (1, 1)])
        return np.concatenate([starts, information[None]]).reshape(4, -1)


class Profile(NamedTuple):
    """For each SD: the best mean, its variance, the log-likelihood and the SD's log prior."""

    sd: Floats
    mean: Floats
    variance: Floats
    log_likelihood: Floats
    log_prior: Floats

    @property
    def log_posterior(self) -> Floats:
        """The density of the log of the SD, with the mean integrated out by Laplace's method."""
        return as_array(self.log_likelihood + self.log_prior + np.log(self.variance) / 2)


def compute_coarse_profile(table: ScoreTable) -> Profile:
    """Return the profile likelihood of `table` on a coarse grid of all plausible SDs."""
    common_mean = np.interp(0, -table.scores.sum(axis=0), table.grid)
    return _compute_profile(table, _COARSE_SDS, np.full(len(_COARSE_SDS), common_mean))


def maximise_marginal_likelihood(table: ScoreTable, profile: Profile) -> tuple[float, float]:
    """Return the maximum likelihood mean and SD for `table`, starting from a coarse `profile`."""
    for _ in range(_REFINEMENT_COUNT):
        best = int(profile.log_likelihood.argmax())
        if profile.sd[best] <= _COARSE_SDS[1]:
            return float(profile.mean[0]), 0.0
        profile = _refine_profile(table, profile, best, best, _REFINEMENT_POINTS)
    best = int(profile.log_likelihood.argmax())
    return float(profile.mean[best]), float(profile.sd[best])


def compute_posterior_limits(
    table: ScoreTable, coarse: Profile, confidence_level: float
) -> tuple[Floats, Floats]:
    """Return `confidence_level` limits of the mean and of a new centre, from `table` and `coarse`.

    They average over the SD under Jeffreys' prior (Bodnar et al. 2017, Stat Med 36:378), so they
    stay wide when the SD is estimated at 0. For large centres they are Student's on k - 1 df.
    """
    kept = np.flatnonzero(coarse.log_posterior >= coarse.log_posterior.max() - _LOG_DENSITY_RANGE)
    profile = _refine_profile(table, coarse, int(kept[0]), int(kept[-1]), _POSTERIOR_POINTS)
    weights = np.exp(profile.log_posterior - profile.log_posterior.max())
    weights /= weights.sum()
    mean_limits, new_centre_limits = (
        _compute_mixture_limits(weights, profile.mean, np.sqrt(variance), confidence_level)
        for variance in (profile.variance, profile.variance + profile.sd**2)
    )
    return mean_limits, new_centre_limits


def _refine_profile(
    table: ScoreTable, profile: Profile, first: int, last: int, point_count: int
) -> Profile:
    """Return a finer profile, from the SD before index `first` to the one after `last`."""
    bracket = profile.sd[max(first - 1, 0) : last + 2]
    sd = np.geomspace(bracket[0], bracket[-1], point_count)
    return _compute_profile(table, sd, np.interp(sd, profile.sd, profile.mean))


def _compute_profile(table: ScoreTable, sd: Floats, mean: Floats) -> Profile:
    for _ in range(_MAX_ITERATIONS):
        marginal = table.integrate(mean, sd)
        score = marginal.score.sum(axis=1)
        information = marginal.information.sum(axis=1) + MIN_DIVISOR
        # A full step can overshoot where the likelihood is nearly flat.
        step = np.clip(score / information, -1 - sd, 1 + sd)
        mean = mean + step
        if (step * score).max() < _TOLERANCE**2:
            break
    log_likelihood = marginal.log_likelihood.sum(axis=1) + step * score / 2
    prior = sd**2 * np.linalg.norm(marginal.information, axis=1)
    return Profile(sd, mean, 1 / information, log_likelihood, np.log(prior + MIN_DIVISOR))


def _compute_mixture_limits(
    weights: Floats, means: Floats, sds: Floats, confidence_level: float
) -> Floats:
    """Return equal-tailed limits of a normal mixture by bisection, which avoids importing SciPy."""
    components = list(map(NormalDist, means.tolist(), sds.tolist(), strict=True))
    tail = (1 - confidence_level) / 2

    def compute_mixture_quantile(probability: float) -> float:
        ends = [normal.inv_cdf(probability) for normal in components]
        low, high = min(ends), max(ends)
        for _ in range(_BISECTION_COUNT):
            middle = (low + high) / 2
            is_below = weights @ [normal.cdf(middle) for normal in components] < probability
            low, high = (middle, high) if is_below else (low, middle)
        return (low + high) / 2

    return np.array([compute_mixture_quantile(tail), compute_mixture_quantile(1 - tail)])
