"""Cox's proportional hazards model with one covariate."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats, Ints, as_array, minimum
from calcheck.stats.survival.risk_sets import RiskSets
from calcheck.stats.undefined import UndefinedError, UndefinedReason

# Newton's method needs about five steps. The rest leave room for bisection.
_MAX_ITERATIONS = 100
# A step this small, in standard errors from one event, leaves an error of about its square.
_TOLERANCE = 1e-7
# Larger ties are summed by the midpoint rule, whose error is near 1 / 4096^2, so that a table of
# counts needs no memory for each of its events.
_MAX_TIE_TERMS = 4096


class CoxFit(NamedTuple):
    """The coefficient, the observed information, and each row's unweighted score residual."""

    coefficient: float
    information: float
    scores: Floats


def fit_cox(risk_sets: RiskSets, covariate: Floats, *, count: Floats | None = None) -> CoxFit:
    """Return the Cox (1972) fit of `covariate` in `risk_sets`, with Efron's (1977) rule for ties.

    Weights enter as in R's `survival::coxph`, and each of a row's `count` patients adds one to
    a tie. The score residuals give the robust variance of Lin and Wei (1989). The fit is undefined
    if the likelihood is flat or has no maximum.
    """
    require_maximum(risk_sets, covariate)
    likelihood = _PartialLikelihood(risk_sets, covariate, count=count)
    coefficient, information = solve_score_equation(
        likelihood.compute_derivatives, likelihood.events
    )
    return CoxFit(coefficient, information, likelihood.compute_residuals(coefficient))


def solve_score_equation(
    compute_derivatives: Callable[[float], tuple[float, float]], events: float, start: float = 0
) -> tuple[float, float]:
    """Return the coefficient at which the score is 0, and its information, searching from `start`.

    `compute_derivatives` gives the score and information, and `events` is their total weight.
    """
    coefficient, low, high = start, -np.inf, np.inf
    for _ in range(_MAX_ITERATIONS):
        with np.errstate(all="ignore"):
            score, information = compute_derivatives(coefficient)
            step = score / information if information > 0 else np.nan
        if step**2 * information < _TOLERANCE**2 * events:
            return float(coefficient + step), float(information)
        # Hazards underflow only far from 0, so a failed step has overshot.
        is_below = step > 0 if np.isfinite(step) else coefficient < 0
        low, high = (coefficient, high) if is_below else (low, coefficient)
        coefficient = coefficient + step if low < coefficient + step < high else (low + high) / 2
    raise UndefinedError(UndefinedReason.NO_CONVERGENCE)


def require_maximum(risk_sets: RiskSets, covariate: Floats) -> None:
    """Raise if every event has the same extreme of `covariate` in its own one of `risk_sets`."""
    last_time = risk_sets.survived_count + risk_sets.is_event

    def has_events_at_maximum(values: Floats) -> bool:
        highest = np.full(risk_sets.time_count + 1, -np.inf)
        np.maximum.at(highest, last_time, values)
        at_risk = np.maximum.accumulate(highest[:0:-1])[::-1]
        return bool((values[risk_sets.event_rows] == at_risk[risk_sets.event_time_index]).all())

    rises, falls = has_events_at_maximum(covariate), has_events_at_maximum(-covariate)
    if rises and falls:
        raise UndefinedError(
            UndefinedReason.NO_PAIRS if np.ptp(covariate) else UndefinedReason.CONSTANT_PREDICTION
        )
    if rises or falls:
        raise UndefinedError(UndefinedReason.MONOTONE_LIKELIHOOD)


class _PartialLikelihood:
    """Efron's likelihood: d tied events give d terms, with a falling proportion of them at risk."""

    def __init__(self, sets: RiskSets, covariate: Floats, *, count: Floats | None) -> None:
        events = sets.sum_over_events(sets.weight)
        # Centred on the events, whose own part of the score is then 0.
        centre = sets.sum_over_events(sets.weight * covariate).sum() / events.sum()
        self._sets, self._x, self.events = sets, covariate - centre, float(events.sum())
        ties = np.bincount(sets.event_time_index) if count is None else sets.sum_over_events(count)
        terms = minimum(np.ceil(ties), _MAX_TIE_TERMS).astype(int)
        time_index: Ints = np.repeat(np.arange(sets.time_count), terms)
        position = np.arange(len(time_index)) - (np.cumsum(terms) - terms)[time_index]
        self._remaining = 1 - (position + 0.5) / terms[time_index] + 0.5 / ties[time_index]
        self._time_index, self._weight = time_index, (events / terms)[time_index]

    def compute_derivatives(self, coefficient: float) -> tuple[float, float]:
        """Return the score and the observed information at `coefficient`."""
        _, mean, square = self._compute_moments(self._compute_relative_hazard(coefficient))
        return -self._weight @ mean, self._weight @ (square - mean**2)

    def compute_residuals(self, coefficient: float) -> Floats:
        """Return each row's score residual at `coefficient`."""
        sets, hazard = self._sets, self._compute_relative_hazard(coefficient)
        total, mean, _ = self._compute_moments(hazard)
        baseline = self._weight / total
        cumulative_hazard = self._sum_exposure(baseline)
        scores = hazard * (self._sum_exposure(baseline * mean) - self._x * cumulative_hazard)
        expected = np.bincount(self._time_index, mean) / np.bincount(self._time_index)
        scores[sets.event_rows] += self._x[sets.event_rows] - expected[sets.event_time_index]
        return np.asarray(scores)

    def _compute_relative_hazard(self, coefficient: float) -> Floats:
        hazard = coefficient * self._x
        hazard -= hazard.max()
        return as_array(np.exp(hazard, out=hazard))

    def _compute_moments(self, hazard: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each term's total hazard, and the hazard-weighted mean covariate and square."""
        values = self._sets.weight * hazard
        total = self._sum_at_risk(values)
        values *= self._x
        mean = self._sum_at_risk(values) / total
        values *= self._x
        return total, mean, self._sum_at_risk(values) / total

    def _sum_at_risk(self, values: Floats) -> Floats:
        survivors = self._sets.sum_over_survivors(values)[self._time_index]
        events = self._sets.sum_over_events(values)[self._time_index]
        return as_array(survivors + self._remaining * events)

    def _sum_exposure(self, values: Floats) -> Floats:
        """Return, for each row, the sum of `values` over the terms in which it is at risk."""
        sets, by_time = self._sets, np.bincount(self._time_index, values).astype(float)
        exposure = sets.sum_over_survived_times(by_time)
        at_own_time = np.bincount(self._time_index, self._remaining * values)
        exposure[sets.event_rows] += at_own_time[sets.event_time_index]
        return exposure
