"""Temperature scaling of a binary outcome."""

from typing import Self

import numpy as np

from calcheck.stats.arrays import Floats
from calcheck.stats.estimate import Estimate
from calcheck.stats.logistic import fit_logistic
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.recalibration.formula import LinearPredictor, LogOdds
from calcheck.stats.recalibration.regression import RegressionUpdate
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.stats.recalibration.update import MAX_PARAMETER
from calcheck.stats.undefined import UndefinedError, UndefinedReason


class TemperatureUpdate(RegressionUpdate):
    """The log odds divided by a temperature above 0 (Guo et al. 2017).

    It assumes that a predicted risk of one half is right.
    """

    method = "temperature"
    coefficient_names = ("temperature",)
    preserves_ranking = True

    @classmethod
    def fit(cls, table: PredictionTable, *, knot_count: int) -> Self:
        """Return the maximum likelihood fit to `table`."""
        x, has_events, has_non_events = table.log_odds, table.events > 0, table.non_events > 0
        if not x.any():
            raise UndefinedError(UndefinedReason.CONSTANT_PREDICTION)
        if (2 * table.events - table.total) @ x <= 0:  # The score at a slope of 0.
            raise UndefinedError(UndefinedReason.REVERSED)
        if not ((x < 0) & has_events | (x > 0) & has_non_events).any():
            raise UndefinedError(UndefinedReason.SEPARATION)
        fit = fit_logistic(table, lambda block: block.log_odds[None], np.zeros(1), [0])
        return cls({"temperature": 1 / float(fit.coefficients[0])})

    @property
    def coefficients(self) -> Floats:
        """The slope, which is the reciprocal of the temperature."""
        return 1 / self._get_parameter("temperature")

    @property
    def formula(self) -> LinearPredictor:
        """A line through the origin."""
        return LinearPredictor(0, [(float(self.coefficients[0]), LogOdds())])

    def build_columns(self, log_odds: Floats, covariates: TermMatrix | None) -> Floats:
        """Return `log_odds` as the only column; `covariates` is unused."""
        return log_odds[None]

    def convert_coefficients(self, coefficients: list[Estimate]) -> list[Estimate]:
        """Return the temperature, given the slope in `coefficients`."""
        return list(map(invert_slope, coefficients))

    def _has_feasible_values(self) -> bool:
        return bool(self._get_parameter("temperature")[0] > 1 / MAX_PARAMETER)


def invert_slope(slope: Estimate) -> Estimate:
    """Return the temperature for `slope`, with no limits unless both of the slope's are above 0."""
    temperature = 1 / slope.estimate if slope.estimate else None
    if slope.lower is None or slope.upper is None or slope.lower <= 0:
        return Estimate(temperature)
    return Estimate(temperature, 1 / slope.upper, 1 / slope.lower)
