"""The instability of individual risks over bootstrap refits (Riley and Collins 2023)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calcheck.stats.arrays import Floats, Ints, as_array

_MAX_GROUP_COUNT = 50
# Percentiles need every refit's risks in memory, so they use at most this many rows of a group.
_MAX_STORED_GROUP_ROW_COUNT = 200
_GRID_DECIMALS = 6


@dataclass(frozen=True, kw_only=True)
class ClassificationInstability:
    """The share of refits that put a row on the other side of `threshold`.

    `mean` is over all rows, and `by_risk` is at each element of `Instability.risk`.
    """

    threshold: float
    mean: float
    by_risk: list[float]


@dataclass(frozen=True, kw_only=True)
class Instability:
    """How the risks of `refit_count` bootstrap refits differ from the original model's.

    `mape` is the mean absolute prediction error. Each element of `risk` is the rounded mean
    original risk of a group of patients. `lower` and `upper` average the limits of the central
    `level` of each row's refitted risks in that group, and `mape_by_risk` their errors.
    """

    refit_count: int
    level: float
    mape: float
    risk: list[float]
    lower: list[float]
    upper: list[float]
    mape_by_risk: list[float]
    classification: list[ClassificationInstability]


class InstabilityAccumulator:
    """Compares refitted risks with the original `risk`, in groups of `min_group_size` patients."""

    def __init__(
        self,
        risk: Floats,
        patient: Ints,
        thresholds: Sequence[float],
        *,
        min_group_size: int,
        has_grid: bool,
    ) -> None:
        self._risk, self._thresholds = risk, thresholds
        self._group = _assign_groups(risk, patient, min_group_size)
        self._has_min_patients = len(np.unique(patient)) >= min_group_size
        self._row_counts = np.bincount(self._group)
        self._grid = slice(None if has_grid else 0)
        order = np.argsort(risk, kind="stable")
        groups = np.split(order, self._row_counts.cumsum()[:-1])
        self._stored_rows = np.concatenate([_thin_rows(rows) for rows in groups])
        self._differences: list[Floats] = []
        # By group: the sum of absolute errors, then the reclassifications at each threshold.
        self._sums: Floats = np.zeros((1 + len(thresholds), len(self._row_counts)))

    def add_refit(self, refitted_risk: Floats) -> None:
        """Record `refitted_risk`, one refit's predictions for all the original rows."""
        difference = refitted_risk - self._risk
        self._differences.append(difference[self._stored_rows])
        self._sums[0] += np.bincount(self._group, np.abs(difference))
        for index, threshold in enumerate(self._thresholds, 1):
            is_reclassified = (refitted_risk >= threshold) != (self._risk >= threshold)
            self._sums[index] += np.bincount(self._group, is_reclassified)

    def summarise(self, level: float) -> Instability | None:
        """Return the instability with ranges at `level`, or None without refits or a group."""
        if not (refit_count := len(self._differences)) or not self._has_min_patients:
            return None
        # An exact mean, less that of an overlapping published group, could be one patient's risk.
        risk = _round_risks(np.bincount(self._group, self._risk) / self._row_counts)
        group = self._group[self._stored_rows]
        # NumPy's default percentiles of 100 refits would hold 93% of further ones, not 95%.
        tails = [(1 - level) / 2, (1 + level) / 2]
        lower, upper = (
            np.clip(risk + np.bincount(group, limit) / np.bincount(group), 0, 1)
            for limit in np.quantile(self._differences, tails, axis=0, method="weibull")
        )
        means = (self._sums.sum(axis=1) / (refit_count * len(self._risk))).tolist()
        group_means = (self._sums / (refit_count * self._row_counts))[:, self._grid].tolist()
        return Instability(
            refit_count=refit_count,
            level=level,
            mape=means[0],
            risk=risk[self._grid].tolist(),
            lower=lower[self._grid].tolist(),
            upper=upper[self._grid].tolist(),
            mape_by_risk=group_means[0],
            classification=[
                ClassificationInstability(
                    threshold=threshold, mean=means[index], by_risk=group_means[index]
                )
                for index, threshold in enumerate(self._thresholds, 1)
            ],
        )


def _round_risks(risk: Floats) -> Floats:
    """Round the distance of each `risk` from the nearer of 0 and 1 to two significant digits."""
    distance = np.clip(0.5 - np.abs(risk - 0.5), 10.0 ** (1 - _GRID_DECIMALS), None)
    scale = 10 ** (1 - np.floor(np.log10(distance)))
    return as_array(np.round(risk * scale) / scale)


def _assign_groups(risk: Floats, patient: Ints, min_group_size: int) -> Ints:
    """Return each row's group: adjacent rounded risks with at least `min_group_size` patients."""
    _, cell, cell_sizes = np.unique(_round_risks(risk), return_inverse=True, return_counts=True)
    sorted_patients = patient[np.argsort(cell, kind="stable")]
    group_of_cell = np.empty(len(cell_sizes), int)
    group_count = start = 0
    for index, stop in enumerate(cell_sizes.cumsum().tolist()):
        group_of_cell[index] = group_count
        has_enough_rows = (stop - start) * _MAX_GROUP_COUNT >= len(risk)
        if has_enough_rows and len(np.unique(sorted_patients[start:stop])) >= min_group_size:
            group_count, start = group_count + 1, stop
    # An incomplete last group joins the one before it.
    return as_array(group_of_cell.clip(0, max(group_count - 1, 0))[cell])


def _thin_rows(rows: Ints) -> Ints:
    count = min(len(rows), _MAX_STORED_GROUP_ROW_COUNT)
    return as_array(rows[np.linspace(0, len(rows) - 1, count, dtype=int)])
