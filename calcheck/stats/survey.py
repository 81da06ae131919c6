"""A survey's strata and primary sampling units (PSUs), and its linearisation variance.

PSUs are taken as sampled with replacement within strata. A subset of the rows is a domain: the PSUs
that have none of its rows stay in the design, with totals of 0.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
lazy from scipy.sparse import csr_array

from calcheck.stats.arrays import Floats, Ints, Mask, as_array, maximum
from calcheck.stats.encounters import encode_keys

# Keeps a difference of two sums of squares non-negative under floating-point rounding.
_ROUNDING_FACTOR = 1 + 1e-12


@dataclass(frozen=True)
class SurveyDesign:
    """Each row's `stratum` index and consecutive `unit` code, and each stratum's number of units.

    `stratum_sizes` includes the units without rows. Unless `has_psu`, the units are patients.
    """

    stratum: Ints
    unit: Ints
    stratum_sizes: Floats
    has_psu: bool

    @classmethod
    def from_keys(cls, stratum_keys: Ints, unit_keys: Ints, *, has_psu: bool) -> SurveyDesign:
        """Return the design of `stratum_keys`, with `unit_keys` numbered within strata."""
        stratum, unit = encode_keys(stratum_keys), encode_keys(unit_keys)
        unit = encode_keys(stratum.astype(np.int64) * len(unit) + unit)
        first_rows = np.unique(unit, return_index=True)[1]
        return cls(stratum, unit, np.bincount(stratum[first_rows]).astype(float), has_psu)

    def select_rows(self, rows: Ints | Mask) -> SurveyDesign:
        """Return the domain of `rows`, given as indices or as a mask."""
        unit = np.unique(self.unit[rows], return_inverse=True)[1]
        return replace(self, stratum=self.stratum[rows], unit=unit)

    def cluster_by(self, patient_keys: Ints) -> SurveyDesign:
        """Return the design in which rows with equal `patient_keys` are one patient."""
        if self.has_psu:
            return self
        unit = self.from_keys(self.stratum, patient_keys, has_psu=False).unit
        merged = replace(self, unit=unit)
        return merged.scale_sizes(merged._observed_sizes / maximum(self._observed_sizes, 1))

    def scale_sizes(self, factors: Floats) -> SurveyDesign:
        """Return the design with `stratum_sizes` multiplied by `factors`, and rounded."""
        sizes = maximum(np.rint(self.stratum_sizes * factors), self._observed_sizes)
        return replace(self, stratum_sizes=maximum(sizes, 1))

    @cached_property
    def unit_count(self) -> int:
        """The number of units that have rows."""
        return int(self.unit.max(initial=-1)) + 1

    @cached_property
    def degrees_of_freedom(self) -> int:
        """Units minus strata, over the strata with rows, and less than the units with rows."""
        df = int((self.stratum_sizes[self._observed_sizes > 0] - 1).sum())
        return max(min(df, self.unit_count - 1), 1)

    def compute_error_terms(self, contributions: Floats) -> Floats:
        """Return terms whose sum of squares is the variance of the total of `contributions`.

        There is one for each unit with rows, then one for each stratum's units without rows.
        """
        sizes, stratum = self.stratum_sizes, self._unit_stratum
        totals = np.bincount(self.unit, contributions)
        # A singleton stratum is centred at the overall mean influence of 0, which is conservative.
        means = np.bincount(stratum, totals, len(sizes)) / sizes * (sizes > 1)
        scale = np.sqrt(self._bessel_factors)
        empty_terms = -scale * means * np.sqrt(sizes - self._observed_sizes)
        return as_array(np.r_[scale[stratum] * (totals - means[stratum]), empty_terms])

    def compute_cell_products(self, cells: Ints, values: Floats, cell_count: int) -> Floats:
        """Return the covariance of the totals of `values` in each of `cell_count` cells.

        `cells` and `values` hold one or more concatenated arrays, each with an element per row.
        """
        copy_count = len(values) // len(self.unit)
        stratum, unit = np.tile(self.stratum, copy_count), np.tile(self.unit, copy_count)

        def sum_products(group: Ints, factors: Floats) -> Floats:
            scaled = values * np.sqrt(factors)[stratum]
            totals = csr_array((scaled, (group, cells)), shape=(int(group.max()) + 1, cell_count))
            return as_array((totals.T @ totals).toarray())

        uncentred = _ROUNDING_FACTOR * sum_products(unit, self._bessel_factors)
        return as_array(uncentred - sum_products(stratum, self._bessel_factors - 1))

    @cached_property
    def _bessel_factors(self) -> Floats:
        return as_array(self.stratum_sizes / maximum(self.stratum_sizes - 1, 1))

    @cached_property
    def _unit_stratum(self) -> Ints:
        stratum = np.zeros(self.unit_count, np.int64)
        stratum[self.unit] = self.stratum
        return stratum

    @cached_property
    def _observed_sizes(self) -> Floats:
        return np.bincount(self._unit_stratum, minlength=len(self.stratum_sizes)).astype(float)
