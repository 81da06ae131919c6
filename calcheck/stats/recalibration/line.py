"""The updates that are a straight line in the log odds x."""

from typing import Self

import numpy as np

from calcheck.stats.arrays import Floats
from calcheck.stats.calibration_line import OFFSET_MODEL, fit_line
from calcheck.stats.estimate import Estimate
from calcheck.stats.measures.weak_calibration import (
    estimate_calibration_intercept,
    estimate_calibration_line,
)
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.recalibration.formula import LinearPredictor, LogOdds
from calcheck.stats.recalibration.regression import RegressionUpdate, fit_increasing_line
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.stats.sample import Sample


class _LineUpdate(RegressionUpdate):
    preserves_ranking = True

    @property
    def formula(self) -> LinearPredictor:
        intercept, slope = self.coefficients.tolist()
        return LinearPredictor(intercept, [(slope, LogOdds())])

    def build_columns(self, log_odds: Floats, covariates: TermMatrix | None) -> Floats:
        return np.array([np.ones_like(log_odds), log_odds])


class InterceptUpdate(_LineUpdate):
    """Recalibration in the large, a + x (Steyerberg et al. 2004).

    It assumes that the odds are wrong by the same factor for everyone.
    """

    method = "intercept"
    coefficient_names = ("a",)

    @classmethod
    def fit(cls, table: PredictionTable, *, knot_count: int) -> Self:
        """Return the maximum likelihood fit to `table`, with the log odds as an offset."""
        return cls({"a": float(fit_line(table, OFFSET_MODEL).coefficients[0])})

    @property
    def coefficients(self) -> Floats:
        """The intercept, and the offset's fixed slope of 1."""
        return np.append(self._get_parameter("a"), 1)

    def estimate_coefficients(
        self, sample: Sample, covariates: TermMatrix | None, *, confidence_level: float
    ) -> list[Estimate]:
        """Return the intercept in `sample`, with profile limits at `confidence_level`."""
        return [estimate_calibration_intercept(sample, confidence_level=confidence_level).interval]


class LogisticUpdate(_LineUpdate):
    """Logistic recalibration, a + b x with b above 0 (Cox 1958).

    It assumes that the true log odds are linear in the predicted ones.
    """

    method = "logistic"
    coefficient_names = ("a", "b")
    nonnegative_names = ("b",)

    @classmethod
    def fit(cls, table: PredictionTable, *, knot_count: int) -> Self:
        """Return the maximum likelihood fit to `table`."""
        intercept, slope = fit_increasing_line(table)
        return cls({"a": intercept, "b": slope})

    def refit(self, table: PredictionTable, *, knot_count: int) -> Self:
        """Return the fit to the resample `table`, starting from these coefficients."""
        intercept, slope = fit_increasing_line(table, self.coefficients)
        return type(self)({"a": intercept, "b": slope})

    def estimate_coefficients(
        self, sample: Sample, covariates: TermMatrix | None, *, confidence_level: float
    ) -> list[Estimate]:
        """Return the intercept and slope in `sample`, with `confidence_level` profile limits."""
        coefficients = estimate_calibration_line(sample, confidence_level=confidence_level)
        return [coefficient.interval for coefficient in coefficients]
