"""The design of a frequency table, in which each row stands for several patients."""

from dataclasses import dataclass

import numpy as np

from calcheck.stats.arrays import Floats, Ints, Mask, as_array
from calcheck.stats.design import Design, scale_to_whole_units


@dataclass(frozen=True, kw_only=True)
class CountedDesign(Design):
    """Each row is `count` independent patients, each of sampling weight `weight_per_patient`.

    A row's `weight` is that of all its patients. Every sum of squares is over patients, so the
    variances are those of the table written out with one row for each.
    """

    count: Floats
    weight_per_patient: Floats | None = None

    @classmethod
    def from_counts(cls, count: Floats, weight: Floats | None = None) -> CountedDesign:
        """Return the design for positive `count`, and a `weight` per patient on any scale."""
        if weight is None or np.ptp(weight) == 0:
            return cls(len(count), count, count=count)
        scaled = scale_to_whole_units(weight, count)
        return cls(len(count), count * scaled, count=count, weight_per_patient=scaled)

    def select_rows(self, rows: Ints | Mask) -> CountedDesign:
        """Return the design of `rows`."""
        return self.split_counts(rows, self.count[rows])

    def split_counts(self, rows: Ints | Mask, count: Floats) -> CountedDesign:
        """Return the design of `count` patients from each of `rows`, which may repeat."""
        weight = self.weight_per_patient
        return self.from_counts(count, None if weight is None else weight[rows])

    def scale_weights(self, factor: Floats) -> CountedDesign:
        """Return the design with each patient's weight multiplied by `factor`."""
        weight = self.weight_per_patient
        return self.from_counts(self.count, factor if weight is None else factor * weight)

    @property
    def unweighted(self) -> CountedDesign:
        """The design of the same patients, with equal weights."""
        return self.from_counts(self.count)

    @property
    def patient_weight(self) -> Floats | None:
        """The sampling weight of one patient in each row."""
        return self.weight_per_patient

    def compute_covariance(self, *influences: Floats) -> Floats:
        """Return the sandwich covariance of the weighted means of `influences`."""
        values = np.array(influences)
        return as_array(values * self._sum_weight_powers(2) @ values.T / self.total_weight**2)

    def compute_error_terms(self, influence: Floats) -> Floats:
        """Return each row's term for `influence`. Their norm is the standard error."""
        return as_array(np.sqrt(self._sum_weight_powers(2)) * influence / self.total_weight)

    def compute_skewness(self, influence: Floats) -> float:
        """Return the skewness of the weighted mean of `influence`."""
        second, third = (
            float(self._sum_weight_powers(power) @ influence**power) for power in (2, 3)
        )
        return third / second**1.5 if second else 0

    def compute_cell_products(self, cell: Ints, values: Floats, cell_count: int) -> Floats:
        """Return the diagonal cross-products of weighted `values`, by `cell` of `cell_count`."""
        squares = self._sum_weight_powers(2) * values**2
        return np.diag(np.bincount(cell, squares, cell_count)).astype(float)

    def _count_effective_patients(self, rows: Mask) -> float:
        total, squares = (float(self._sum_weight_powers(power) @ rows) for power in (1, 2))
        return total if self.weight_per_patient is None or not total else total**2 / squares

    def _sum_weight_powers(self, power: int) -> Floats:
        """Return, for each row, the sum of its patients' weights raised to `power`."""
        weight = self.weight_per_patient
        return self.count if weight is None else self.count * weight**power
