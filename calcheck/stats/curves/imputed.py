"""Pooling the calibration curves of multiple imputations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from statistics import mode

import numpy as np

from calcheck.stats.arrays import Floats, as_array
from calcheck.stats.curves.summary import (
    Curve,
    Departure,
    LargestError,
    find_band_departures,
    find_error_peak,
    interpolate_curve,
)
from calcheck.stats.estimate import Estimate
from calcheck.stats.intervals import Scale
from calcheck.stats.numerics import logit
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.rubin import RubinRules


@dataclass(frozen=True)
class ImputedCurves:
    """Each imputation's curve and prediction table, pooled by `rules` at common predictions."""

    curves: Sequence[Curve]
    tables: Sequence[PredictionTable]
    rules: RubinRules

    def pool_curve(self) -> Curve:
        """Return the pooled curve and band. A point is sparse if it is so in most imputations."""
        observed, lower, upper = self._band.tolist()
        sparse = [np.interp(self._grid, curve.predicted, curve.sparse) for curve in self.curves]
        has_band = all(curve.lower for curve in self.curves)
        return Curve(
            method=self._method,
            predicted=self._grid.tolist(),
            observed=observed,
            lower=lower if has_band else None,
            upper=upper if has_band else None,
            sparse=(np.mean(sparse, axis=0) > 0.5).tolist(),
        )

    def find_departures(self) -> list[Departure]:
        """Return the ranges of risk where the pooled band excludes the diagonal."""
        has_rows = self._proportions > 0
        risks, total, band = (
            self._grid[has_rows],
            self._proportions[has_rows],
            self._band[:, has_rows],
        )
        table = PredictionTable(risks, logit(risks), total * band[0], total)
        return find_band_departures(table, *band, labels=risks)

    def locate_largest_error(self, row_count: int) -> LargestError:
        """Return where the pooled curve is farthest from the diagonal, among `row_count` rows."""
        index, span = find_error_peak(self._band[0] - self._grid)
        return LargestError(
            predicted=float(self._grid[index]),
            observed=Estimate.from_values(*self._band[:, index]),
            low=float(self._grid[span][0]),
            high=float(self._grid[span][-1]),
            n=max(round(row_count * float(self._proportions[span].sum())), 1),
        )

    def estimate_noise_floor(self, complete_data_floor: float) -> float:
        """Return a calibrated model's mean ICI over imputations, from `complete_data_floor`.

        The between-imputation variance enters twice: the pooled curve has lost that information,
        and each imputation scatters around the pooled curve.
        """
        between_sd = self._interpolated[:, 0].std(axis=0, ddof=1) @ self._proportions
        return float(np.sqrt(complete_data_floor**2 + 2 * (2 / np.pi) * between_sd**2))

    @cached_property
    def _method(self) -> str:
        return mode(curve.method for curve in self.curves)

    @cached_property
    def _grid(self) -> Floats:
        """The predictions that every imputation covers, so that no curve is extrapolated."""
        grids = [np.array(curve.predicted) for curve in self.curves]
        if self._method == "observed_rates" and len(shared := reduce(np.intersect1d, grids)):
            return shared
        ends = sorted([max(grid[0] for grid in grids), min(grid[-1] for grid in grids)])
        return np.unique(np.clip(grids[0], ends[0], ends[1]))

    @cached_property
    def _interpolated(self) -> Floats:
        return np.array([interpolate_curve(curve, self._grid) for curve in self.curves])

    @cached_property
    def _band(self) -> Floats:
        """Logistic curves are pooled as log odds. Loess and rates can touch 0, so they are not."""
        scale = Scale.LOGIT if self._method in {"adaptive", "spline"} else Scale.IDENTITY
        return np.clip(self.rules.pool_limits(self._interpolated, scale), 0, 1)

    @cached_property
    def _proportions(self) -> Floats:
        """The proportion of the weight that is nearest to each grid point."""
        cuts = (self._grid[1:] + self._grid[:-1]) / 2
        totals = [
            np.bincount(np.searchsorted(cuts, table.risk), table.total, len(self._grid))
            for table in self.tables
        ]
        return as_array(np.mean([total / total.sum() for total in totals], axis=0))
