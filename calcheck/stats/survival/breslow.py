"""Proportional hazards in one covariate, with a baseline: Cox's model, or Fine and Gray's."""

import numpy as np

from calcheck.stats.arrays import Floats, as_array
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.outcomes.censoring_weights import divide_or_zero
from calcheck.stats.survival.cox import CoxFit, require_maximum, solve_score_equation
from calcheck.stats.survival.risk_sets import RiskSets


class BreslowModel:
    """The partial likelihood of `covariate` for `outcome`, with Breslow's (1974) rule for ties.

    A row with a competing event at T stays at risk at a later t with the weight G(t-) / G(T-),
    where G is the reverse Kaplan-Meier curve of censoring (Fine and Gray 1999).
    """

    def __init__(self, outcome: CensoredOutcome, covariate: Floats, weight: Floats) -> None:
        self._outcome, self._x = outcome, covariate
        self._times, self._time_index = np.unique(outcome.time, return_inverse=True)
        self._has_competing = bool(outcome.is_competing.any())
        self.set_weights(weight)

    def set_weights(self, weight: Floats) -> None:
        """Replace each row's `weight`, as a resample does."""
        self._weight = weight
        self._events = self._sum_by_time(weight * self._outcome.is_event)
        if self._has_competing:
            censored = self._sum_by_time(weight * self._outcome.is_censored)[:-1]
            remaining = _sum_from_end(self._sum_by_time(weight))[1:]
            survival = np.cumprod(1 - divide_or_zero(censored, censored + remaining))
            self._censoring_survival = np.r_[1, survival]

    def fit(self, start: float = 0) -> CoxFit:
        """Return the fit, searching from `start`; undefined if the likelihood has no maximum."""
        require_maximum(RiskSets.from_outcome(self._outcome, None), self._x)
        events = float(self._events.sum())
        coefficient, information = solve_score_equation(self._compute_derivatives, events, start)
        return CoxFit(coefficient, information, self._compute_residuals(coefficient))

    def estimate_baseline_hazard(self, coefficient: float, horizons: Floats) -> Floats:
        """Return the cumulative hazard at `horizons` for a covariate of 0, given `coefficient`."""
        at_risk = self._sum_at_risk(self._weight * np.exp(coefficient * self._x))
        cumulative = np.r_[0, np.cumsum(divide_or_zero(self._events, at_risk))]
        return as_array(cumulative[np.searchsorted(self._times, horizons, "right")])

    def _compute_derivatives(self, coefficient: float) -> tuple[float, float]:
        values = self._weight * np.exp(coefficient * self._x)
        total = self._sum_at_risk(values)
        mean = divide_or_zero(self._sum_at_risk(values * self._x), total)
        square = divide_or_zero(self._sum_at_risk(values * self._x**2), total)
        observed = (self._weight * self._outcome.is_event) @ self._x
        return observed - self._events @ mean, self._events @ (square - mean**2)

    def _compute_residuals(self, coefficient: float) -> Floats:
        hazard = np.exp(coefficient * self._x)
        total = self._sum_at_risk(self._weight * hazard)
        mean = divide_or_zero(self._sum_at_risk(self._weight * hazard * self._x), total)
        baseline = divide_or_zero(self._events, total)
        expected = self._x * self._sum_exposure(baseline) - self._sum_exposure(baseline * mean)
        observed = self._outcome.is_event * (self._x - mean[self._time_index])
        return as_array(observed - hazard * expected)

    def _sum_by_time(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self._time_index, values), float)

    def _sum_at_risk(self, values: Floats) -> Floats:
        """Return, for each time, the sum of `values` over the rows at risk."""
        total = _sum_from_end(self._sum_by_time(values))
        if not self._has_competing:
            return total
        competing = self._sum_by_time(values * self._outcome.is_competing)
        earlier = np.cumsum(divide_or_zero(competing, self._censoring_survival))[:-1]
        return as_array(total + self._censoring_survival * np.r_[0, earlier])

    def _sum_exposure(self, values: Floats) -> Floats:
        """Return, for each row, the sum of `values` over the times at which it is at risk."""
        exposure = as_array(np.cumsum(values)[self._time_index])
        if not self._has_competing:
            return exposure
        later = np.r_[_sum_from_end(values * self._censoring_survival)[1:], 0]
        extension = divide_or_zero(later, self._censoring_survival)[self._time_index]
        return as_array(exposure + self._outcome.is_competing * extension)


def _sum_from_end(values: Floats) -> Floats:
    return as_array(np.cumsum(values[::-1])[::-1])
