"""The overall calibration curve, against which a search measures errors.

It is a linear spline of the predicted log odds, with more knots for more events. Each interval
between knots has several strata, within which rows count as having the same predicted risk.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from calcheck.stats.arrays import Floats, Ints, as_array, maximum
from calcheck.stats.logistic import evaluate_columns
from calcheck.stats.newton import LikelihoodFunction, LikelihoodPoint, maximise_likelihood
from calcheck.stats.numerics import MIN_DIVISOR, expit, logit
from calcheck.stats.prediction_table import compute_finite_log_odds
from calcheck.stats.sample import Sample

_MIN_INTERVAL_COUNT, _MAX_INTERVAL_COUNT = 3, 32
_STRATA_PER_INTERVAL = 4
# With at most this many distinct predictions, each is a knot.
_MAX_SATURATED_COUNT = 16
# Ridge penalties keep every fit finite. They are prior precisions of log odds: the first is for a
# knot's distance from the calibration line, and the second for every other coefficient.
_KNOT_PENALTY, _WEAK_PENALTY = 0.05, 0.002


@dataclass(frozen=True)
class CellTable:
    """Rows merged into cells: each row's `cell`, and each cell's sums and mean `columns`."""

    cell: Ints
    stratum: Ints
    events: Floats
    total: Floats
    log_odds: Floats
    columns: Floats

    def average_by_stratum(self, values: Floats, weight: Floats) -> Floats:
        """Return, for each cell, the mean of `values` under `weight` in its stratum."""
        sums, totals = (np.bincount(self.stratum, x) for x in (weight * values, weight))
        return as_array((sums / maximum(totals, MIN_DIVISOR))[self.stratum])


@dataclass(frozen=True)
class Baseline:
    """A `sample` with its predicted `log_odds`, the curve's `knots`, and each row's `stratum`."""

    sample: Sample
    log_odds: Floats
    knots: Floats
    stratum: Ints

    @classmethod
    def from_sample(cls, sample: Sample) -> Baseline:
        """Return the baseline of `sample`, which must have both outcomes."""
        log_odds, knots = compute_finite_log_odds(sample.risk), _choose_knots(sample)
        positions = np.arange((len(knots) - 1) * _STRATA_PER_INTERVAL + 1) / _STRATA_PER_INTERVAL
        edges = np.interp(positions, np.arange(len(knots)), knots)
        return cls(sample, log_odds, knots, np.searchsorted(edges[1:-1], log_odds, "right"))

    @cached_property
    def weight(self) -> Floats:
        """Each row's weight, scaled to a mean of 1 for each patient's row."""
        design = self.sample.design
        scale = design.expanded_row_count / design.total_weight
        return design.apply_weights(np.full(design.row_count, scale))

    @cached_property
    def cells(self) -> CellTable:
        """The table with one cell for each stratum."""
        return self.tabulate(np.zeros_like(self.stratum), [], self.weight)

    @cached_property
    def coefficients(self) -> Floats:
        """The intercept, the slope, and each knot's distance from that line."""
        start = np.r_[logit(self.sample.event_rate), np.zeros(len(self.knots) + 1)]
        evaluate = self.build_likelihood(self.cells, self.build_basis(self.cells.log_odds))
        return maximise_likelihood(evaluate, evaluate(start), range(len(start))).point.coefficients

    def evaluate_curve(self, coefficients: Floats) -> Floats:
        """Return each row's log odds on the curve of the leading `coefficients`."""
        basis = self.build_basis(self.knots)
        return as_array(np.interp(self.log_odds, self.knots, coefficients[: len(basis)] @ basis))

    def compute_cell_risk(self) -> Floats:
        """Return the curve's risk in each of `cells`."""
        return expit(self.coefficients @ self.build_basis(self.cells.log_odds))

    def build_basis(self, log_odds: Floats) -> Floats:
        """Return the rows of the design matrix of the curve at `log_odds`."""
        hats = [np.interp(log_odds, self.knots, unit) for unit in np.eye(len(self.knots))]
        return np.array([np.ones_like(log_odds), log_odds - self.knots.mean(), *hats])

    def build_likelihood(self, cells: CellTable, matrix: Floats) -> LikelihoodFunction:
        """Return the penalised likelihood of `cells`, for a `matrix` that begins with the curve."""
        penalty = np.full(len(matrix), _WEAK_PENALTY)
        penalty[2 : 2 + len(self.knots)] = _KNOT_PENALTY
        return partial(_evaluate_penalised, matrix, cells, penalty)

    def tabulate(self, level: Ints, columns: list[Floats], weight: Floats) -> CellTable:
        """Return the cells of stratum by `level`, with the means of `columns` under `weight`."""
        level_count = int(level.max()) + 1
        key = self.stratum * level_count + level
        is_used = np.bincount(key) > 0
        cell = key if is_used.all() else (np.cumsum(is_used) - 1)[key]
        total = as_array(np.bincount(cell, weight))
        events = as_array(np.bincount(cell, weight * self.sample.outcome.is_event))
        sums = np.array([np.bincount(cell, weight * x) for x in (self.log_odds, *columns)])
        means = sums / maximum(total, MIN_DIVISOR)
        stratum = np.flatnonzero(is_used) // level_count
        return CellTable(cell, stratum, events, total, means[0], means[1:])


def _evaluate_penalised(
    matrix: Floats, cells: CellTable, penalty: Floats, coefficients: Floats
) -> LikelihoodPoint:
    return evaluate_columns(matrix, cells.events, cells.total, coefficients).penalise(penalty)


def _choose_knots(sample: Sample) -> Floats:
    """Return knots at quantiles of an equal mixture of the rows and their binomial variance."""
    table = sample.table
    if len(table) <= _MAX_SATURATED_COUNT:
        return np.unique(table.log_odds)
    minority_count = min(sample.event_count, sample.design.expanded_row_count - sample.event_count)
    interval_count = int(np.clip(np.cbrt(minority_count), _MIN_INTERVAL_COUNT, _MAX_INTERVAL_COUNT))
    variance = table.total * table.risk * (1 - table.risk)
    cumulative = np.cumsum(table.total / table.total.sum() + variance / variance.sum()) / 2
    # Cosine spacing puts more knots in the tails, where the predictions are far apart.
    probabilities = (1 - np.cos(np.pi * np.arange(1, interval_count) / interval_count)) / 2
    indices = np.searchsorted(cumulative, probabilities)
    return np.unique(table.log_odds[np.r_[0, indices, -1]])
