"""Sums and ratios of proportions of patients, with limits that are valid for small counts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats, Ints, Mask, as_array, maximum, minimum
from calcheck.stats.design import Design
from calcheck.stats.estimate import Estimate
from calcheck.stats.intervals import (
    compute_correlation,
    compute_mover_fraction_limits,
    compute_mover_sum,
    compute_wilson_limits,
)

# Less than any one patient's proportion, and more than the token weight of all censored rows.
_MAX_EMPTY_PROPORTION = 1e-16

type Limits = tuple[Floats, Floats]
type Term = tuple[Floats | float, Mask]


class EstimateSeries(NamedTuple):
    """One quantity at each threshold."""

    estimate: Floats
    lower: Floats
    upper: Floats

    def get_estimate(self, index: int, scale: float = 1) -> Estimate:
        """Return the estimate at threshold `index`, times a positive `scale`."""
        return Estimate.from_values(*(values[index] * scale for values in self))


@dataclass(frozen=True)
class MultinomialProportions:
    """A partition of the rows into cells, with their proportions and sandwich `products`."""

    design: Design
    confidence_level: float
    proportion: Floats
    products: Floats
    is_event: Mask

    @classmethod
    def from_cells(
        cls, design: Design, cell: Ints, cell_count: int, confidence_level: float
    ) -> MultinomialProportions:
        """Return the proportions of `cell_count` cells under `design`, at `confidence_level`.

        `cell` is each row's cell index, which is odd for events and even for non-events.
        """
        proportion = np.bincount(cell, design.weight, cell_count) / design.total_weight
        products = design.compute_cell_products(cell, np.ones(design.row_count), cell_count)
        products = products / design.total_weight**2
        return cls(design, confidence_level, proportion, products, (cell & 1).astype(bool))

    def estimate_sum(self, *terms: Term) -> EstimateSeries:
        """Return the sum of `terms`, each a coefficient and a mask of cells at each threshold."""
        cell_masks = np.stack([mask for _, mask in terms], axis=1)
        coefficients = np.stack([np.broadcast_to(factor, len(mask)) for factor, mask in terms], 1)
        components, covariance = self._estimate_proportions(cell_masks)
        return EstimateSeries(*compute_mover_sum(coefficients, components, covariance))

    def estimate_fraction(
        self, numerator: Mask, complement: Mask, sample_size: Floats | float
    ) -> EstimateSeries:
        """Return `numerator` / (`numerator` + `complement`) for cell masks, with Wilson's limits.

        `sample_size` is the effective number of patients in both, which a fraction of 0 or 1 needs.
        """
        value, influence = self.linearise_fraction(numerator, complement)
        variance = ((influence @ self.products) * influence).sum(axis=1)
        limits = self._compute_limits(value, variance, maximum(sample_size, 1))
        return EstimateSeries(value, *limits)

    def linearise_fraction(self, numerator: Mask, complement: Mask) -> tuple[Floats, Floats]:
        """Return `numerator` / (`numerator` + `complement`), and each cell's influence on it."""
        value, denominator = self._compute_ratio(numerator, complement)
        return value, (numerator - value[:, None] * (numerator | complement)) / denominator[:, None]

    def estimate_fraction_across_outcomes(
        self, numerator: Mask, complement: Mask
    ) -> EstimateSeries:
        """Return `estimate_fraction` where `numerator` and `complement` hold different outcomes.

        The outcomes may have very different weights, and then no single effective sample size
        applies. So the limits are recovered from those of the two proportions.
        """
        if self.design.is_simple:
            sample_size = (numerator | complement) @ self.proportion * self.design.total_weight
            return self.estimate_fraction(numerator, complement, sample_size)
        cell_masks = np.stack([numerator, complement], axis=1)
        (proportions, lower, upper), covariance = self._estimate_proportions(cell_masks)
        empty_upper = maximum(upper, self._compute_empty_upper_limit(cell_masks))
        upper = np.where(proportions > _MAX_EMPTY_PROPORTION, upper, empty_upper)
        value, _ = self._compute_ratio(numerator, complement)
        correlation = compute_correlation(covariance)[:, 0, 1]
        low, high = compute_mover_fraction_limits((proportions, lower, upper), correlation)
        return EstimateSeries(value, minimum(low, value), maximum(high, value))

    def _compute_limits(self, value: Floats, variance: Floats, size: Floats | float) -> Limits:
        z = self.design.compute_critical_value(self.confidence_level)
        return compute_wilson_limits(value, variance, sample_size=size, critical_value=z)

    def _compute_ratio(self, numerator: Mask, complement: Mask) -> tuple[Floats, Floats]:
        """Return the fraction and its denominator, or NaN where the denominator is empty."""
        numerator_proportion = numerator @ self.proportion
        denominator = numerator_proportion + complement @ self.proportion
        denominator = np.where(denominator > _MAX_EMPTY_PROPORTION, denominator, np.nan)
        return numerator_proportion / denominator, denominator

    def _compute_empty_upper_limit(self, cell_masks: Mask) -> Floats:
        """Return Wilson's upper limit for cells of one outcome that contain no sampled patient."""
        is_event_cell, rate = cell_masks[..., 1::2].any(axis=-1), self.proportion[1::2].sum()
        size = np.where(is_event_cell, *self.design.count_effective_by_outcome(self.is_event))
        z_squared = self.design.compute_critical_value(self.confidence_level) ** 2
        return as_array(np.where(is_event_cell, rate, 1 - rate) * z_squared / (size + z_squared))

    def _estimate_proportions(self, cell_masks: Mask) -> tuple[EstimateSeries, Floats]:
        """Return the proportions with their lower and upper limits, and their covariance."""
        proportions = minimum(cell_masks @ self.proportion, 1)
        centred: Floats = cell_masks - proportions[..., None]
        products = (centred.reshape(-1, len(self.proportion)) @ self.products).reshape(
            centred.shape
        )
        covariance = products @ centred.swapaxes(1, 2)
        variance = np.diagonal(covariance, axis1=1, axis2=2)
        max_proportion, sample_size = self._get_reference_population(cell_masks)
        conditional = minimum(proportions / max_proportion, 1)
        lower, upper = self._compute_limits(conditional, variance / max_proportion**2, sample_size)
        series = EstimateSeries(proportions, lower * max_proportion, upper * max_proportion)
        return series, covariance

    def _get_reference_population(self, cell_masks: Mask) -> tuple[Floats | float, Floats | float]:
        """Return the maximum of each proportion, and the number of patients in its denominator.

        With a known prevalence, only the proportion within one outcome is estimated.
        """
        if (rate := self.design.known_rate) is None:
            return 1, self.design.effective_patient_count
        is_event_cell = cell_masks[..., 1::2].any(axis=-1)
        sizes = self.design.count_effective_by_outcome(self.is_event)
        return np.where(is_event_cell, rate, 1 - rate), np.where(is_event_cell, *sizes)
