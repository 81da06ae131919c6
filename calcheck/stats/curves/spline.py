"""A logistic model on a restricted cubic spline of the predicted log odds."""

from dataclasses import dataclass

import numpy as np

from calcheck.stats.arrays import Floats, as_array, maximum
from calcheck.stats.calibration_line import require_overlap
from calcheck.stats.logistic import fit_logistic
from calcheck.stats.numerics import apply_blockwise, compute_ranked_quantiles, expit
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.undefined import UndefinedError, UndefinedReason

# Harrell's outer quantiles (Regression Modeling Strategies, 2.4.6); the rest are evenly spaced.
_OUTER_QUANTILE = {3: 0.1, 4: 0.05, 5: 0.05, 6: 0.05, 7: 0.025}
# A pilot fit on about this many bins leaves few iterations over all rows, for the same result.
_PILOT_BIN_COUNT = 2048


@dataclass(frozen=True)
class Spline:
    """A restricted cubic spline of the log odds, with its `knots` and `coefficients`."""

    knots: Floats
    coefficients: Floats
    method: str = "spline"

    def predict(self, table: PredictionTable) -> Floats:
        """Return the fitted event probability at each prediction in `table`."""
        return apply_blockwise(
            lambda x: expit(self.coefficients @ build_restricted_cubic_basis(self.knots, x)),
            table.log_odds,
        )

    def compute_null_standard_errors(self, bins: PredictionTable, design_effect: Floats) -> Floats:
        """Return the delta-method errors at `bins` if calibrated, under `design_effect`."""
        columns = build_restricted_cubic_basis(self.knots, bins.log_odds)
        variance = bins.risk * (1 - bins.risk)
        information = (columns * (bins.total * variance)) @ columns.T
        weights = columns.T @ np.linalg.pinv(information, hermitian=True) @ columns
        return as_array(variance * np.sqrt(weights**2 @ (design_effect * bins.total * variance)))


def fit_spline(table: PredictionTable, *, knot_count: int) -> Spline:
    """Return the maximum likelihood spline of the log odds in `table`, with `knot_count` knots.

    It assumes that the true curve is smooth enough for those knots, and linear on the logit scale
    beyond them (Harrell, Regression Modeling Strategies, 2.4.5). It is undefined for tied knots or
    separation.
    """
    knots = choose_knots(table, knot_count)
    require_overlap(table)

    def build_basis(block: PredictionTable) -> Floats:
        return build_restricted_cubic_basis(knots, block.log_odds)

    coefficients: Floats = np.zeros(knot_count)
    for data in (table.merge_bins(table.compute_bin_starts(_PILOT_BIN_COUNT)), table):
        coefficients = fit_logistic(data, build_basis, coefficients, range(knot_count)).coefficients
    return Spline(knots, coefficients)


def choose_knots(table: PredictionTable, knot_count: int) -> Floats:
    """Return `knot_count` knots at Harrell's quantiles of `table`; undefined if any two tie."""
    outer = _OUTER_QUANTILE[knot_count]
    probabilities = np.linspace(outer, 1 - outer, knot_count)
    knots = compute_ranked_quantiles(table.log_odds, table.ranks, probabilities)
    if not (np.diff(knots) > 0).all():
        raise UndefinedError(UndefinedReason.TIED_KNOTS)
    return knots


def build_restricted_cubic_basis(knots: Floats, x: Floats) -> Floats:
    """Return the truncated power basis for `knots` at `x`, with a row for each term.

    For k knots it holds a constant, x, and k - 2 cubic terms that are straight beyond the outer
    knots. Those are divided by the squared range of the knots, which puts them on the scale of x
    (Harrell, Regression Modeling Strategies, 2.4.5).
    """
    excess = maximum(x - knots[:, None], 0)
    cubes = excess * excess * excess
    ratio = ((knots[-1] - knots[:-2]) / (knots[-1] - knots[-2]))[:, None]
    terms = cubes[:-2] - ratio * cubes[-2] + (ratio - 1) * cubes[-1]
    return np.vstack([np.ones_like(x), x, terms / (knots[-1] - knots[0]) ** 2])
