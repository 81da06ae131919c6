"""Hypotheses of a search, tested and estimated at their share of the family-wise error rate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Protocol

import numpy as np
lazy from scipy.special import stdtrit

from calcheck.stats.arrays import Floats, as_array
from calcheck.stats.rubin import ImputationVariance
from calcheck.stats.search.baseline import Baseline
from calcheck.stats.search.features import Feature
from calcheck.stats.search.shifts import ShiftFit, Term, fit_shift


class Hypothesis(Protocol):
    """An error that a search may propose."""

    @property
    def log_share(self) -> float:
        """The log of its proportion of the family-wise error rate."""

    def build_term(self, features: Sequence[Feature]) -> Term:
        """Return its term in the log odds, for one imputation's `features`."""


@dataclass(frozen=True)
class Tester:
    """Each imputation's `baselines` and `features`, and the family-wise error rate `alpha`."""

    baselines: list[Baseline]
    features: Sequence[Sequence[Feature]]
    alpha: float
    log_tolerance: float

    def fit_hypothesis(
        self, hypothesis: Hypothesis, adjustments: Sequence[Floats | None] | None = None
    ) -> list[ShiftFit]:
        """Return the fit of `hypothesis` in each imputation, on top of its `adjustments`."""
        adjustments = adjustments or [None] * len(self.baselines)
        return [
            fit_shift(baseline, hypothesis.build_term(features), adjustment)
            for baseline, features, adjustment in zip(
                self.baselines, self.features, adjustments, strict=True
            )
        ]

    def compute_critical_value(self, log_share: float) -> float:
        """Return the two-sided critical value at exp(`log_share`) times `alpha`."""
        design, tail = self.baselines[0].sample.sampling, self._compute_tail(log_share)
        if design.cluster is None:
            return -NormalDist().inv_cdf(tail)
        return -float(stdtrit(design.degrees_of_freedom, tail))

    def compute_margin(self, hypothesis: Hypothesis, fits: list[ShiftFit]) -> float:
        """Return the mean deviance of `fits` minus what `hypothesis` could gain by chance."""
        if not all(fit.is_identified for fit in fits):
            return -math.inf
        deviance = float(np.mean([fit.deviance for fit in fits]))
        extra_df = len(fits[0].term.columns) - 1
        return deviance - self.compute_critical_value(hypothesis.log_share) ** 2 - 2 * extra_df

    def estimate_shift(self, hypothesis: Hypothesis, fits: list[ShiftFit]) -> Floats | None:
        """Return the shift of `fits` with its limits, or None unless they exclude the tolerance.

        The limits are simultaneous over all hypotheses, so they hold whichever is selected.
        """
        if not self.compute_margin(hypothesis, fits) > 0:
            return None
        critical_value = self.compute_critical_value(hypothesis.log_share)
        intervals = np.array([fit.compute_limits(critical_value) for fit in fits])
        interval = self.pool_intervals(intervals, hypothesis.log_share)
        is_beyond = interval[1] > self.log_tolerance or interval[2] < -self.log_tolerance
        return interval if is_beyond else None

    def pool_intervals(self, intervals: Floats, log_share: float) -> Floats:
        """Return Rubin's pool of the imputations' (estimate, lower, upper) at `log_share`."""
        if len(intervals) == 1:
            return as_array(intervals[0])
        tail, estimates = self._compute_tail(log_share), intervals[:, :1]
        errors = np.abs(intervals[:, 1:] - estimates) / -NormalDist().inv_cdf(tail)
        variance = ImputationVariance.from_estimates(estimates, errors)
        complete_df = self.baselines[0].sample.design.degrees_of_freedom
        df = variance.compute_degrees_of_freedom(complete_df + 1)
        lower_margin, upper_margin = -stdtrit(df, tail) * np.sqrt(variance.total)
        return as_array(estimates.mean() + np.array([0, -lower_margin, upper_margin]))

    def _compute_tail(self, log_share: float) -> float:
        return max(self.alpha * math.exp(log_share) / 2, 1e-300)
