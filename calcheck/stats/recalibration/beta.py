"""Beta calibration."""

from typing import Self

import numpy as np

from calcheck.stats.arrays import Floats
from calcheck.stats.logistic import fit_nonnegative_logistic
from calcheck.stats.numerics import softplus
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.recalibration.formula import LinearPredictor, LogComplement, LogRisk
from calcheck.stats.recalibration.regression import (
    RegressionUpdate,
    fit_increasing_line,
    require_distinct_predictions,
)
from calcheck.stats.recalibration.terms import TermMatrix


class BetaUpdate(RegressionUpdate):
    """c + a ln(p) - b ln(1 - p), with a and b at least 0 (Kull, Silva Filho and Flach 2017).

    It is exact if the risks p have a beta distribution among events and among non-events.
    With a equal to b it is logistic recalibration.
    """

    method = "beta"
    coefficient_names = ("c", "a", "b")
    nonnegative_names = ("a", "b")
    preserves_ranking = True

    @classmethod
    def fit(cls, table: PredictionTable, *, knot_count: int) -> Self:
        """Return the constrained maximum likelihood fit to `table`, starting from a line."""
        intercept, slope = fit_increasing_line(table)
        require_distinct_predictions(table, cls.count_parameters(knot_count=knot_count))
        start = np.array([intercept, slope, slope])
        c, a, b = fit_nonnegative_logistic(table, cls({}).build_basis, start).coefficients.tolist()
        return cls({"a": a, "b": b, "c": c})

    @property
    def formula(self) -> LinearPredictor:
        """The equation in the risk's logarithms."""
        c, a, b = self.coefficients.tolist()
        return LinearPredictor(c, [(a, LogRisk()), (-b, LogComplement())])

    def build_columns(self, log_odds: Floats, covariates: TermMatrix | None) -> Floats:
        """Return 1, ln(p) and -ln(1 - p), computed from `log_odds` for precision near 0 and 1."""
        return np.array([np.ones_like(log_odds), -softplus(-log_odds), softplus(log_odds)])
