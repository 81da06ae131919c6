"""The linear predictor of a Cox model of censoring, which reduces several models to one score."""

import numpy as np

from calcheck.stats.arrays import Floats, Mask
from calcheck.stats.newton import LikelihoodPoint, maximise_likelihood

# A standard normal prior on each standardised coefficient keeps the maximum finite and unique,
# even for identical models or a single censored row.
_RIDGE_PENALTY = 1.0
# The Newton decrement, in units of log-likelihood, below which the iteration stops.
_TOLERANCE = 1e-8


def compute_censoring_score(
    log_odds: Floats, time: Floats, is_censored: Mask, weight: Floats
) -> Floats:
    """Return `fit_log_hazards` of the same arguments, signed to increase with `log_odds`.

    So models that differ only by a calibration line order the rows as each does alone.
    """
    score = fit_log_hazards(log_odds, time, is_censored, weight)
    return (
        -score if (_standardise_columns(log_odds, weight) @ (weight * score)).sum() < 0 else score
    )


def fit_log_hazards(predictors: Floats, time: Floats, is_censored: Mask, weight: Floats) -> Floats:
    """Return the linear predictor of a ridge Cox model of censoring, with Breslow's rule for ties.

    `predictors` has a column for each covariate. `time` is cut at the horizon, `is_censored` marks
    at least one row, and `weight` sums to the number of patients.
    """
    covariates = _standardise_columns(predictors, weight)
    evaluate = _CensoringLikelihood(covariates, time, is_censored, weight).evaluate
    # A step that overshoots can underflow the hazards of a whole risk set.
    with np.errstate(all="ignore"):
        coefficients = maximise_likelihood(
            evaluate,
            evaluate(np.zeros(len(covariates))),
            range(len(covariates)),
            is_converged=lambda point, step: point.score @ step < _TOLERANCE,
        ).point.coefficients
    # A matrix product can round equal rows differently, which would split ties between groups.
    score = np.zeros(len(time))
    for coefficient, covariate in zip(coefficients, covariates, strict=True):
        score += coefficient * covariate
    return score


def _standardise_columns(log_odds: Floats, weight: Floats) -> Floats:
    """Return one row for each model, with a weighted mean of 0 and, unless constant, an SD of 1."""
    covariates = np.zeros(log_odds.shape[::-1])
    for index, column in enumerate(log_odds.T):
        if np.ptp(column):
            centred = column - np.average(column, weights=weight)
            covariates[index] = centred / np.sqrt(np.average(centred**2, weights=weight))
    return covariates


class _CensoringLikelihood:
    """The penalised partial likelihood in which censoring is the event."""

    def __init__(self, covariates: Floats, time: Floats, is_censored: Mask, weight: Floats) -> None:
        censoring_times, time_index = np.unique(time[is_censored], return_inverse=True)
        self.covariates, self._weight = covariates, weight
        self._censored_weight = np.bincount(time_index, weight[is_censored])
        self._censored_total = covariates[:, is_censored] @ weight[is_censored]
        # At a tied time events come first, so only a censored row is at risk at its own time.
        self._risk_set_count = np.searchsorted(censoring_times, time) + is_censored

    def evaluate(self, coefficients: Floats) -> LikelihoodPoint:
        """Return the likelihood at `coefficients`. It is NaN on underflow, which rejects a step."""
        predictor = coefficients @ self.covariates
        offset = predictor.max()
        hazard = self._weight * np.exp(predictor - offset)
        totals, censored = self._sum_risk_sets(hazard), self._censored_weight
        means = np.array([self._sum_risk_sets(hazard * x) for x in self.covariates]) / totals
        exposure = hazard * np.r_[0, np.cumsum(censored / totals)][self._risk_set_count]
        information = (self.covariates * exposure) @ self.covariates.T - means * censored @ means.T
        log_likelihood = coefficients @ self._censored_total - censored @ (np.log(totals) + offset)
        return LikelihoodPoint(
            coefficients,
            np.where(np.isfinite(information).all(), log_likelihood, np.nan),
            self._censored_total - means @ censored,
            information,
        ).penalise(np.full(len(coefficients), _RIDGE_PENALTY))

    def _sum_risk_sets(self, values: Floats) -> Floats:
        """Return the total of `values` over the rows at risk at each censoring time."""
        exits = np.bincount(self._risk_set_count, values, len(self._censored_weight) + 1)
        return np.asarray(np.cumsum(exits[:0:-1])[::-1], float)
