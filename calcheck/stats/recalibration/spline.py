"""The monotone spline update."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from calcheck.stats.arrays import Floats, as_array, maximum, minimum
from calcheck.stats.curves.spline import choose_knots
from calcheck.stats.logistic import fit_nonnegative_logistic
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.recalibration.formula import LinearPredictor, LogOdds, TruncatedSquare
from calcheck.stats.recalibration.regression import (
    RegressionUpdate,
    fit_increasing_line,
    require_distinct_predictions,
)
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.stats.recalibration.types import Parameters
from calcheck.stats.recalibration.update import ParameterShapes


class SplineUpdate(RegressionUpdate):
    """A quadratic spline of the log odds, straight beyond its outer knots.

    Its coefficients are its slopes at the knots. The slope is linear between knots, so the
    spline is monotone if none is negative, as with the I-splines of Ramsay (1988). It assumes
    only that the true risk rises smoothly with the predicted one.
    """

    method = "spline"
    takes_knots = True
    coefficient_names = ("a", "slopes")
    nonnegative_names = ("slopes",)

    @classmethod
    def count_parameters(cls, *, knot_count: int) -> int:
        """Return the number of coefficients: the constant and `knot_count` slopes."""
        return knot_count + 1

    @classmethod
    def fit(cls, table: PredictionTable, *, knot_count: int) -> Self:
        """Return the constrained maximum likelihood fit to `table`, with `knot_count` knots."""
        intercept, slope = fit_increasing_line(table)
        require_distinct_predictions(table, cls.count_parameters(knot_count=knot_count))
        knots: Parameters = {"knots": _choose_rounded_knots(table, knot_count).tolist()}
        start = np.r_[intercept, np.full(knot_count, slope)]
        fit = fit_nonnegative_logistic(table, cls(knots).build_basis, start)
        a, *slopes = fit.coefficients.tolist()
        return cls({"a": a, "slopes": slopes, **knots})

    @property
    def formula(self) -> LinearPredictor:
        """The same spline in the truncated power basis."""
        knots, slopes = self._get_parameter("knots"), self._get_parameter("slopes")
        weights = (slopes @ _compute_truncated_power_weights(knots)).tolist()
        squares = zip(weights, map(TruncatedSquare, knots.tolist()), strict=True)
        constant, first_slope = self.coefficients[:2].tolist()
        return LinearPredictor(constant, [(first_slope, LogOdds()), *squares])

    @property
    def preserves_ranking(self) -> bool:
        """Whether every slope is positive. A slope of 0 can make a range flat, which ties risks."""
        return bool(self._get_parameter("slopes").all())

    def build_columns(self, log_odds: Floats, covariates: TermMatrix | None) -> Floats:
        """Return 1 and, per knot, the spline of `log_odds` with slope 1 there and 0 at the rest."""
        knots = self._get_parameter("knots")
        # Past the last knot the squares cancel, which would lose precision: add the line instead.
        clipped = minimum(log_odds, knots[-1])
        terms = _compute_truncated_power_weights(knots) @ maximum(clipped - knots[:, None], 0) ** 2
        terms[0] += clipped
        terms[-1] += maximum(log_odds - knots[-1], 0)
        return np.vstack([np.ones_like(log_odds), terms])

    def get_term_names(self, covariate_terms: Sequence[str]) -> list[str]:
        """Return the name of the constant, and of the slope at each knot."""
        return ["a", *(f"slope at x = {knot:.3g}" for knot in self._get_parameter("knots"))]

    def _get_parameter_shapes(self, covariate_term_count: int) -> ParameterShapes:
        shape = self._get_parameter("knots").shape
        return {"a": (), "slopes": shape, "knots": shape}

    def _has_feasible_values(self) -> bool:
        gaps = np.diff(self._get_parameter("knots"))
        return bool(len(gaps) and (gaps > 0).all()) and super()._has_feasible_values()


def _choose_rounded_knots(table: PredictionTable, knot_count: int) -> Floats:
    """Return Harrell's knots, rounded because a quantile can be one patient's exact prediction."""
    knots = choose_knots(table, knot_count)
    decimals = 1 - np.floor(np.log10(np.diff(knots).min()))  # A tenth of a gap at most.
    return knots.round(max(int(decimals), 1))


def _compute_truncated_power_weights(knots: Floats) -> Floats:
    """Return the map from slopes at `knots` (rows) to weights of `max(x - knot, 0)^2` (columns).

    Each weight is half the jump in the second derivative at its knot.
    """
    second_derivative = np.diff(np.eye(len(knots)), axis=1) / np.diff(knots)
    return as_array(np.diff(second_derivative, axis=1, prepend=0, append=0) / 2)
