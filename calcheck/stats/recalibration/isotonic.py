"""Isotonic regression as an update."""

from typing import Self

import numpy as np
lazy from scipy.optimize import isotonic_regression

from calcheck.stats.arrays import Floats
from calcheck.stats.numerics import logit
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.recalibration.formula import StepFunction
from calcheck.stats.recalibration.regression import fit_increasing_line
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.stats.recalibration.update import ParameterShapes, Update

# Event rates that are this close differ only by the rounding of their sums.
_RATE_TOLERANCE = 1e-12


class IsotonicUpdate(Update):
    """The rising step function that fits the outcomes best (Zadrozny and Elkan 2002).

    It assumes only that the true risk does not fall as the predicted one rises.
    """

    method = "isotonic"
    has_steps = True
    preserves_ranking = False

    @classmethod
    def fit(cls, table: PredictionTable, *, knot_count: int) -> Self:
        """Return the pool-adjacent-violators fit to `table`, cut midway between steps' log odds.

        An end step with only one outcome joins its neighbour, so that no risk is 0 or 1.
        """
        fit_increasing_line(table)  # Rejects a reversed ranking, which would pool into one step.
        fit = isotonic_regression(table.events / table.total, weights=table.total)
        starts, rates = fit.blocks[:-1], fit.x[fit.blocks[:-1]]
        is_new = np.r_[True, np.diff(rates) > _RATE_TOLERANCE]
        starts, rates = starts[is_new], rates[is_new]
        starts = starts[np.r_[True, (rates[:-1] > 0) & (rates[1:] < 1 - _RATE_TOLERANCE)]]
        steps = table.merge_bins(starts)
        cuts = (table.log_odds[starts[1:] - 1] + table.log_odds[starts[1:]]) / 2
        return cls({"cuts": cuts.tolist(), "risks": (steps.events / steps.total).tolist()})

    @property
    def formula(self) -> StepFunction:
        """The step function."""
        cuts, risks = self._get_parameter("cuts"), self._get_parameter("risks")
        return StepFunction(cuts.tolist(), risks.tolist())

    def _transform(self, log_odds: Floats, covariates: TermMatrix | None) -> Floats:
        step = np.searchsorted(self._get_parameter("cuts"), log_odds, "right")
        return np.where(np.isnan(log_odds), np.nan, logit(self._get_parameter("risks"))[step])

    def _get_parameter_shapes(self, covariate_term_count: int) -> ParameterShapes:
        cut_count = len(self._get_parameter("cuts"))
        return {"cuts": (cut_count,), "risks": (cut_count + 1,)}

    def _has_feasible_values(self) -> bool:
        ascending = self._get_parameter("cuts"), np.r_[0, self._get_parameter("risks"), 1]
        return all((np.diff(values) > 0).all() for values in ascending)
