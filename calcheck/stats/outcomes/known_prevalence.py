"""A sample drawn by outcome, from a population whose event rate is known."""

from dataclasses import dataclass, replace

import numpy as np

from calcheck.stats.arrays import Floats, Ints, Mask, as_array
from calcheck.stats.design import Design


@dataclass(frozen=True, kw_only=True)
class KnownPrevalenceDesign(Design):
    """Post-stratification by outcome: events and non-events are weighted to known proportions.

    The numbers sampled of each are then no source of error. So each influence is centred on the
    mean of its outcome in the whole sample, with 0 for the rows outside a subgroup (Särndal,
    Swensson and Wretman 1992, 7.6 and 10.3). It assumes that, given the outcome and any sampling
    weights, being sampled does not depend on the predicted risk.

    `base_design` treats the same weights as fixed. `row_proportions` and `patient_proportions` give
    each row's and its patient's proportion of an outcome's weight in the whole sample, and
    `proportion_products` sums the latter's outer products. Non-events come before events.
    """

    base_design: Design
    is_event: Mask
    row_proportions: Floats
    patient_proportions: Floats
    proportion_products: Floats
    prevalence: float | None

    @classmethod
    def from_sampling(
        cls, sampling: Design, is_event: Mask, prevalence: float
    ) -> KnownPrevalenceDesign:
        """Return `sampling` reweighted so that the mean of `is_event` equals `prevalence`."""
        sample_rate, outcome = sampling.compute_mean(is_event), is_event.astype(np.intp)
        base = sampling.scale_weights(
            np.where(is_event, prevalence / sample_rate, (1 - prevalence) / (1 - sample_rate))
        )
        by_outcome = np.array([base.apply_weights(~is_event), base.apply_weights(is_event)])
        totals = by_outcome.sum(axis=1)
        by_patient = by_row = by_outcome / totals[:, None]
        if base.patient is not None:
            by_patient = np.array([np.bincount(base.patient, x)[base.patient] for x in by_row])
        return cls(
            base.row_count,
            base.weight,
            base.patient,
            count=base.count,
            base_design=base,
            is_event=is_event,
            row_proportions=by_row.sum(axis=0),
            patient_proportions=by_patient if base.count is None else by_patient / base.count,
            proportion_products=base.compute_cell_products(outcome, 1 / totals[outcome], 2),
            prevalence=prevalence,
        )

    def cluster_by(self, keys: Ints) -> KnownPrevalenceDesign:
        """Return the design with the same weights, clustered by the integer `keys`."""
        assert self.prevalence
        return self.from_sampling(self.base_design.cluster_by(keys), self.is_event, self.prevalence)

    def select_rows(self, rows: Ints | Mask) -> KnownPrevalenceDesign:
        """Return the design of `rows` with their current weights. Their event rate is unknown."""
        design = self._restrict_to_rows(self.base_design.select_rows(rows), rows)
        return design if design.row_count == self.row_count else replace(design, prevalence=None)

    def split_counts(self, rows: Ints, count: Floats) -> KnownPrevalenceDesign:
        """Return the design of `count` patients from each of `rows`."""
        assert self.count is not None
        design = self._restrict_to_rows(self.base_design.split_counts(rows, count), rows)
        return replace(design, row_proportions=design.row_proportions * count / self.count[rows])

    @property
    def unweighted(self) -> Design:
        """The same rows as independent patients who count equally."""
        return self.base_design.unweighted

    @property
    def patient_weight(self) -> Floats | None:
        """The weight of one patient in each row."""
        return self.base_design.patient_weight

    @property
    def is_simple(self) -> bool:
        """False, because the number of each outcome is fixed even under equal weights."""
        return False

    @property
    def known_rate(self) -> float | None:
        """The prevalence, where these rows are the whole sample."""
        return self.prevalence

    @property
    def unstratified(self) -> Design:
        """The same weights, as if the numbers of each outcome were random."""
        return self.base_design

    @property
    def intercept_shift_variance(self) -> float:
        """The variance of the log of the ratio of the two outcomes' weights, were it random.

        With equal weights it is 1 / cases + 1 / controls (Prentice and Pyke 1979).
        """
        contrast = np.array([-1, 1])
        return float(contrast @ self.proportion_products @ contrast)

    def compute_outcome_means(self, influence: Floats) -> Floats:
        """Return the means of `influence` in the whole sample's non-events and events."""
        return np.asarray(np.bincount(self.is_event, self.row_proportions * influence, 2), float)

    def compute_covariance(self, *influences: Floats) -> Floats:
        """Return the sandwich covariance of the weighted means of `influences`, within outcomes."""
        weighted = np.array([self.apply_weights(influence) for influence in influences])
        totals = np.array([np.bincount(self.is_event, values, 2) for values in weighted], float)
        between = self._compute_between_products(totals, weighted @ self.patient_proportions.T)
        covariance = self.base_design.compute_covariance(*influences)
        return _subtract_products(covariance, between / self.total_weight**2)

    def compute_cell_products(self, cell: Ints, values: Floats, cell_count: int) -> Floats:
        """Return the within-outcome cross-products of `values`, by `cell` of `cell_count`."""
        weighted = self.apply_weights(values)
        totals, overlaps = (
            np.array([np.bincount(cell, weighted * factor, cell_count) for factor in pair], float).T
            for pair in ((~self.is_event, self.is_event), self.patient_proportions)
        )
        products = self.base_design.compute_cell_products(cell, values, cell_count)
        return _subtract_products(products, self._compute_between_products(totals, overlaps))

    def compute_skewness(self, influence: Floats) -> float:
        """Return the skewness of the weighted mean of `influence`, within outcomes."""
        non_event_mean, event_mean = self.compute_outcome_means(influence)
        centred = influence - np.where(self.is_event, event_mean, non_event_mean)
        return self.base_design.compute_skewness(centred)

    def _compute_between_products(self, totals: Floats, overlaps: Floats) -> Floats:
        """Return the part of the cross-products that centring on the outcome means removes."""
        cross = totals @ overlaps.T
        return as_array(cross + cross.T - totals @ self.proportion_products @ totals.T)

    def _count_effective_patients(self, rows: Mask) -> float:
        return self.base_design._count_effective_patients(rows)

    def _restrict_to_rows(self, base: Design, rows: Ints | Mask) -> KnownPrevalenceDesign:
        return replace(
            self,
            row_count=base.row_count,
            weight=base.weight,
            patient=base.patient,
            count=base.count,
            base_design=base,
            is_event=self.is_event[rows],
            row_proportions=self.row_proportions[rows],
            patient_proportions=self.patient_proportions[:, rows],
        )


def _subtract_products(products: Floats, between: Floats) -> Floats:
    """Return `products` minus `between`, with 0 where only rounding error remains."""
    within = products - between
    has_variance = np.diag(within) > 1e-12 * np.diag(products)
    return np.where(np.outer(has_variance, has_variance), within, 0)
