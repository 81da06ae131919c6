"""The observed event rate at each value of a points score."""

from dataclasses import dataclass

import numpy as np

from calcheck.stats.arrays import Floats, Ints, as_array, maximum, minimum
from calcheck.stats.curves.known_intercept import compute_shrinkage_matrix
from calcheck.stats.prediction_table import PredictionTable


@dataclass(frozen=True)
class ObservedRates:
    """Independent binomial rates, in bins whose weights are effective numbers of patients."""

    bins: PredictionTable
    intercept_variance: float = 0
    method: str = "observed_rates"

    def predict(self, table: PredictionTable) -> Floats:
        """Return the rate in the bin nearest to each prediction in `table`."""
        return as_array((self.bins.events / self.bins.total)[self._find_nearest_bins(table)])

    def compute_band(self, table: PredictionTable, critical_value: float) -> tuple[Floats, Floats]:
        """Return Agresti and Coull's (1998) limits at `table`, for `critical_value`.

        Wilson's limits would exclude the diagonal after a single event.
        """
        margin = critical_value * np.linalg.norm(self._compute_shrinkage(), axis=0)
        lower, upper = self._compute_limits(table, np.array([-margin, margin]))
        return lower, upper

    @property
    def dimension_count(self) -> int:
        """The number of normal deviates per drawn curve."""
        return len(self.bins)

    def draw_curves(self, table: PredictionTable, deviates: Floats, *, pointwise: bool) -> Floats:
        """Return the limits at `table` that have `deviates` as critical values."""
        shrinkage = self._compute_shrinkage().astype(deviates.dtype)
        return self._compute_limits(table, deviates @ shrinkage)

    def _compute_shrinkage(self) -> Floats:
        information = self.bins.events * self.bins.non_events / self.bins.total
        return compute_shrinkage_matrix(np.sqrt(self.intercept_variance * maximum(information, 0)))

    def _compute_limits(self, table: PredictionTable, deviates: Floats) -> Floats:
        total = self.bins.total + deviates**2
        centre = minimum((self.bins.events + deviates**2 / 2) / total, 1)
        rates = np.clip(centre + deviates * np.sqrt(centre * (1 - centre) / total), 0, 1)
        return as_array(rates[:, self._find_nearest_bins(table)])

    def compute_loadings(self) -> Floats:
        """Return the identity matrix, as each bin's residual affects only its own rate."""
        return np.eye(len(self.bins))

    def compute_null_standard_errors(self, bins: PredictionTable, design_effect: Floats) -> Floats:
        """Return the binomial standard errors at `bins` if calibrated, under `design_effect`."""
        return as_array(np.sqrt(design_effect * bins.risk * (1 - bins.risk) / bins.total))

    def _find_nearest_bins(self, table: PredictionTable) -> Ints:
        return np.searchsorted((self.bins.risk[1:] + self.bins.risk[:-1]) / 2, table.risk)
