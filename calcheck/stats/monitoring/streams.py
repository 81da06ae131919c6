"""The rows of all patients, or of one subgroup, summed by time step and by predicted log odds."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats, Ints, as_array, maximum
from calcheck.stats.logistic import build_line_basis, fit_logistic
from calcheck.stats.numerics import MIN_DIVISOR, expit, softplus
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.sample import Sample

# Rows within a bin count at their mean, which moves a fitted log odds by under 0.003.
BIN_WIDTH = 0.25
# Risks within 6 in a million of 0 or 1 fall in the outermost bins.
_MAX_ABS_LOG_ODDS = 12
# Two errors have the same direction if the angle between them is under 45 degrees.
_MIN_ALIGNED_COSINE = 0.7

STRONG_LOG_LIKELIHOOD_RATIO = float(np.log(100))
"""A likelihood ratio of 100, which favours a wrong hypothesis at most once in 100."""


class CalibrationFit(NamedTuple):
    """A fitted `intercept + slope * log odds`. `gain` is its log likelihood ratio to (0, 1)."""

    intercept: float
    slope: float
    gain: float

    def predict(self, log_odds: Floats | float) -> Floats:
        """Return the fitted log odds for the expected `log_odds`."""
        return as_array(self.intercept + self.slope * log_odds)


@dataclass(frozen=True)
class BinnedCounts:
    """The weight of events and of all rows in each non-empty (step, log odds) bin, by step."""

    step: Ints
    log_odds: Floats
    events: Floats
    total: Floats

    @classmethod
    def from_arrays(
        cls, step: Ints, log_odds: Floats, outcome: Floats, weight: Floats
    ) -> BinnedCounts:
        """Return the sums of `weight` and weighted `outcome`, by `step` and bin of `log_odds`."""
        log_odds = np.clip(log_odds, -_MAX_ABS_LOG_ODDS, _MAX_ABS_LOG_ODDS)
        bins_per_step = int(2 * _MAX_ABS_LOG_ODDS / BIN_WIDTH + 1)
        bin_in_step = np.rint((log_odds + _MAX_ABS_LOG_ODDS) / BIN_WIDTH)
        bin_index = (step * bins_per_step + bin_in_step).astype(np.int64)
        non_empty = np.flatnonzero(np.bincount(bin_index, weight))
        total, log_odds_sum, events = (
            np.bincount(bin_index, values)[non_empty].astype(float)
            for values in (weight, weight * log_odds, weight * outcome)
        )
        return cls(non_empty // bins_per_step, log_odds_sum / total, events, total)

    def select_steps(self, start: int, stop: int) -> BinnedCounts:
        """Return the bins with `start <= step < stop`."""
        bins = slice(*np.searchsorted(self.step, [start, stop]))
        return BinnedCounts(
            self.step[bins], self.log_odds[bins], self.events[bins], self.total[bins]
        )

    def pool_steps(self) -> BinnedCounts:
        """Return the sums over all steps, as step 0."""
        rate = self.events / maximum(self.total, MIN_DIVISOR)
        return self.from_arrays(np.zeros_like(self.step), self.log_odds, rate, self.total)

    def fit_steps(self, start: int, stop: int) -> CalibrationFit:
        """Return the calibration line of the bins with `start <= step < stop`."""
        return self.select_steps(start, stop).pool_steps().fit()

    def are_aligned(self, first: CalibrationFit, second: CalibrationFit) -> bool:
        """Return whether the lines `first` and `second` move these log odds in one direction."""
        errors = np.array([fit.predict(self.log_odds) - self.log_odds for fit in (first, second)])
        products = (errors * self.information) @ errors.T
        return bool(products[0, 1] > _MIN_ALIGNED_COSINE * np.sqrt(products.diagonal().prod()))

    def scale_weights(self, factor: Floats | float) -> BinnedCounts:
        """Return the bins with their weights multiplied by `factor`."""
        return replace(self, events=factor * self.events, total=factor * self.total)

    @property
    def information(self) -> Floats:
        """Each bin's Fisher information about a shift in the log odds."""
        risk = expit(self.log_odds)
        return as_array(self.total * risk * (1 - risk))

    @property
    def centre(self) -> float:
        """The log odds about which a change of slope is orthogonal to a change of level."""
        information = self.information
        return float(information @ self.log_odds / max(information.sum(), MIN_DIVISOR))

    def compute_log_likelihood_ratios(self, alternative: Floats) -> Floats:
        """Return each bin's log likelihood ratio of the log odds `alternative` to the expected."""
        normaliser = self.total * (softplus(alternative) - softplus(self.log_odds))
        return as_array(self.events * (alternative - self.log_odds) - normaliser)

    def fit(self, *, free_slope: bool = True) -> CalibrationFit:
        """Return the logistic recalibration (Cox 1958); the slope is 1 unless `free_slope`.

        Two calibrated pseudo-observations keep the fit finite where there are no events (data
        augmentation; Greenland and Mansournia 2015, Stat Med 34:3133).
        """
        prior = self.centre + np.array([-1.0, 1.0])
        log_odds = np.r_[self.log_odds, prior]
        events, total = np.r_[self.events, expit(prior)], np.r_[self.total, 1, 1]
        table = PredictionTable(expit(log_odds), log_odds, events, total)
        free_indices = [0, 1] if free_slope else [0]
        fit = fit_logistic(table, build_line_basis, np.array([0.0, 1.0]), free_indices)
        intercept, slope = fit.coefficients
        gain = self.compute_log_likelihood_ratios(intercept + slope * self.log_odds).sum()
        return CalibrationFit(float(intercept), float(slope), float(gain))


class Stream(NamedTuple):
    """The rows that one set of charts follows, and the factor that scales their likelihood.

    `family` is 0 for all patients, and otherwise the 1-based index of the subgroup's column.
    """

    family: int
    rows: Ints
    scale: Floats | float


@dataclass(frozen=True)
class MonitoredRows:
    """Each row's outcome, weight, time step and expected log odds."""

    outcome: Floats
    weight: Floats
    step: Ints
    step_count: int
    log_odds: Floats

    @classmethod
    def from_sample(cls, sample: Sample, step: Ints) -> MonitoredRows:
        """Return the rows of `sample`, where `step` is the index of each row's time step."""
        weight = sample.design.apply_weights(np.ones(len(step)))
        log_odds = sample.table.log_odds[sample.prediction_index]
        outcome = np.asarray(sample.get_outcome_values(), float)
        return cls(outcome, weight, step, step.max() + 1, log_odds)

    def filter_rows(self, rows: Ints, start: int, stop: int) -> Ints:
        """Return those of `rows` with `start <= step < stop`."""
        step = self.step[rows]
        return rows[(step >= start) & (step < stop)]

    def bin_rows(self, rows: Ints, scale: Floats | float) -> BinnedCounts:
        """Return the binned sums of `rows` times `scale`, which is one factor or one per step."""
        counts = BinnedCounts.from_arrays(
            self.step[rows], self.log_odds[rows], self.outcome[rows], self.weight[rows]
        )
        return counts.scale_weights(np.broadcast_to(scale, self.step_count)[counts.step])
