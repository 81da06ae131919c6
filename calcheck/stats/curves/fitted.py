"""A sample's fitted calibration curve, and the protocols of its smoothers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Protocol

import numpy as np

from calcheck.stats.arrays import Floats, Ints, maximum, minimum
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.sample import Sample
from calcheck.stats.undefined import UndefinedReason


class Smoother(Protocol):
    """An estimate of the observed risk as a function of the predicted risk."""

    @property
    def method(self) -> str:
        """The method's name in results."""

    def predict(self, table: PredictionTable) -> Floats:
        """Return the observed risk at each prediction in `table`."""

    def compute_null_standard_errors(self, bins: PredictionTable, design_effect: Floats) -> Floats:
        """Return the standard errors at `bins` for a calibrated model, under `design_effect`."""


class CurveModel(Smoother, Protocol):
    """A smoother whose bias is small enough for it to have a band and draws of the true curve."""

    @property
    def dimension_count(self) -> int:
        """The number of normal deviates per drawn curve."""

    def compute_band(self, table: PredictionTable, critical_value: float) -> tuple[Floats, Floats]:
        """Return the lower and upper pointwise limits at `table`, for `critical_value`."""

    def draw_curves(self, table: PredictionTable, deviates: Floats, *, pointwise: bool) -> Floats:
        """Return a curve at `table` per row of `deviates`: for averages, unless `pointwise`."""

    def compute_loadings(self) -> Floats:
        """Return the orthonormal loadings of the bins' standardised residuals on the deviates."""


@dataclass(frozen=True)
class FittedCurve:
    """A calibration curve, with estimates from `smoother` and limits from `model`.

    They are one object, unless the user requested a fixed span or fixed knots. Such a smoother is
    biased at any sample size, so limits around it would undercover. The model is fitted to the
    `bins` that begin at `bin_starts`, so its cost does not depend on the number of rows.
    """

    sample: Sample
    bin_starts: Ints
    bins: PredictionTable
    design_effect: Floats
    model: CurveModel
    smoother: Smoother
    fallback_reasons: Sequence[UndefinedReason] = ()

    @property
    def is_discrete(self) -> bool:
        """Whether the curve exists only at the predicted risks themselves."""
        return self.smoother.method == "observed_rates"

    def predict(self, table: PredictionTable) -> Floats:
        """Return the observed risk at each prediction in `table`, clipped to [0, 1]."""
        curve = self.smoother.predict(table)
        return np.clip(curve, 0, 1, out=curve)

    @cached_property
    def at_predictions(self) -> Floats:
        """The curve at each distinct prediction."""
        return self.predict(self.sample.table)

    @cached_property
    def model_at_bins(self) -> Floats:
        """The model's estimate of the true risk in each bin."""
        return self.model.predict(self.bins)

    def predict_with_band(
        self, table: PredictionTable, confidence_level: float
    ) -> tuple[Floats, Floats, Floats]:
        """Return the curve at `table`, and limits at `confidence_level` extended to contain it."""
        critical_value = self.sample.design.compute_critical_value(confidence_level)
        lower, upper = self.model.compute_band(table, critical_value)
        observed = self.predict(table)
        return observed, minimum(lower, observed), maximum(upper, observed)

    def draw_deviates(
        self, draw_count: int, confidence_level: float, rng: np.random.Generator
    ) -> Floats:
        """Return `draw_count` rows of `rng`'s normal deviates, scaled for `confidence_level`."""
        critical_value = self.sample.design.compute_critical_value(confidence_level)
        scale = np.float32(critical_value / NormalDist().inv_cdf((1 + confidence_level) / 2))
        return rng.standard_normal((draw_count, self.model.dimension_count), np.float32) * scale

    @property
    def noise_floor(self) -> float:
        """The ICI to expect from a perfect model: the mean absolute value of the curve's noise."""
        errors = self.smoother.compute_null_standard_errors(self.bins, self.design_effect)
        risk, shift_variance = self.bins.risk, self.sample.design.intercept_shift_variance
        errors = np.sqrt(maximum(errors**2 - shift_variance * (risk * (1 - risk)) ** 2, 0))
        return float(np.sqrt(2 / np.pi) * np.average(errors, weights=self.bins.total))

    def compute_proportion_outside_band(self, confidence_level: float) -> float:
        """Return the proportion of rows where the smoother leaves the `confidence_level` band."""
        critical_value = self.sample.design.compute_critical_value(confidence_level)
        lower, upper = self.model.compute_band(self.bins, critical_value)
        curve = self.predict(self.bins)
        return float(np.average((curve < lower) | (curve > upper), weights=self.bins.total))
