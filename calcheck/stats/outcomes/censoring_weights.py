"""Inverse probability of censoring weights, and variances that allow for estimating them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
lazy from scipy.sparse import csr_array

from calcheck.stats.arrays import Floats, Ints, Mask, as_array
from calcheck.stats.design import Design, count_selected_rows, select_at_ranks
from calcheck.stats.outcomes.counted import CountedDesign

# Variances merge a group's censoring times into this many steps, each under 1% of its exits.
_MAX_STEP_COUNT = 128
# A censored row's weight is too small to change a sum, but keeps its prediction in the table.
_CENSORED_WEIGHT = 1e-18
# Fine enough that rounding ranks to whole units moves no quantile visibly.
_UNITS_PER_ROW = 1000


class _ExitTable(NamedTuple):
    """Each row's cell, and by group and step the weight that is censored and that remains.

    A row's cell is 2 x (group x (`_MAX_STEP_COUNT` + 1) + step), plus 1 if it is censored.
    """

    cell: Ints
    censored_weight: Floats
    remaining_weight: Floats

    def compute_corrections(self, totals: Floats) -> Floats:
        """Return the influence that each cell's rows have through the other rows' weights.

        `totals` has the weighted influences in each cell (rows) for some statistics (columns). A
        censored row's weight is redistributed to those at risk, and each of them dilutes that gain.
        """
        by_step = totals.reshape(*self.remaining_weight.shape, 2, -1).sum(axis=2)
        after = by_step.sum(axis=1, keepdims=True) - by_step.cumsum(axis=1)
        gain = after * divide_or_zero(1, self.remaining_weight + self.censored_weight)[..., None]
        dilution = gain * divide_or_zero(self.censored_weight, self.remaining_weight)[..., None]
        uncensored = dilution - dilution.cumsum(axis=1)
        return np.stack([uncensored, uncensored + gain], axis=2).reshape(totals.shape)


@dataclass(frozen=True, kw_only=True)
class CensoredDesign(Design):
    """Weights each known outcome by the inverse probability of being uncensored until then.

    That probability is a reverse Kaplan-Meier curve, which assumes that within a group censoring is
    independent of the outcome (Gerds and Schumacher 2006). Variances are the infinitesimal
    jackknife of the whole procedure, which is smaller than a sandwich with known weights.
    """

    sampling_weight: Floats
    exits: _ExitTable

    @classmethod
    def fit(cls, sampling: Design, time: Floats, is_censored: Mask, group: Ints) -> CensoredDesign:
        """Return `sampling` reweighted by a censoring curve of `time` in each `group`.

        At a tied time, events come before the rows of `is_censored`.
        """
        sampling_weight = sampling.apply_weights(np.ones(sampling.row_count))
        sampling_weight *= _UNITS_PER_ROW * sampling.expanded_row_count / sampling_weight.sum()
        weight, step = np.empty(sampling.row_count), np.empty(sampling.row_count, np.int16)
        time_order, group_count = np.argsort(time), int(group.max()) + 1
        order = time_order[np.argsort(group[time_order], kind="stable")]
        for rows in np.split(order, np.bincount(group).cumsum()[:-1]):
            ordered, censored = time[rows], is_censored[rows]
            weight[rows] = _compute_censoring_weights(ordered, censored, sampling_weight[rows])
            count = None if sampling.count is None else sampling.count[rows]
            step[rows] = np.searchsorted(_choose_step_ends(ordered, censored, count), ordered)
        cell = 2 * (group.astype(np.int16) * np.int16(_MAX_STEP_COUNT + 1) + step) + is_censored
        cell_count = 2 * group_count * (_MAX_STEP_COUNT + 1)
        cell_weight = np.bincount(cell, sampling_weight, cell_count).reshape(group_count, -1, 2)
        at_risk = cell_weight.sum(axis=2)[:, ::-1].cumsum(axis=1)[:, ::-1]
        remaining = np.column_stack([at_risk[:, 1:], np.zeros(group_count)])
        exits = _ExitTable(cell, cell_weight[..., 1].astype(float), remaining)
        return cls(
            sampling.row_count,
            weight,
            sampling.patient,
            count=sampling.count,
            survey=sampling.survey,
            sampling_weight=sampling_weight,
            exits=exits,
        )

    @property
    def group_count(self) -> int:
        """The number of groups that have their own censoring curve."""
        return len(self.exits.remaining_weight)

    @cached_property
    def patient_weight(self) -> Floats:
        """The weight of one patient in each row."""
        return self._divide_by_count(self.apply_weights(np.ones(self.row_count)))

    def compute_skewness(self, influence: Floats) -> float:
        """Return the skewness of the mean of `influence`, over the patients of a life table."""
        if self.count is None:
            return super().compute_skewness(influence)
        per_patient = self._compute_contributions(influence) / self.count
        return CountedDesign.from_counts(self.count).compute_skewness(per_patient)

    def compute_critical_value(self, confidence_level: float) -> float:
        """Return Student's quantile for `confidence_level`, with Satterthwaite's (1946) df.

        Where a group has only one or two patients left, the variance omits the late events that it
        missed. Their large weights lower the degrees of freedom instead.
        """
        return self._fixed_weight_design.compute_critical_value(confidence_level)

    @cached_property
    def _fixed_weight_design(self) -> Design:
        """The design with the same weights, treated as known constants."""
        squares = (self.apply_weights(np.ones(self.row_count)) / self.sampling_weight) ** 2
        counted = self.apply_counts(squares)
        df = min(self.effective_minority_count, float(counted.sum() ** 2 / (counted @ squares)))
        fields = self.row_count, self.weight, self.patient, df
        if self.count is None:
            return Design(*fields, survey=self.survey)
        return CountedDesign(*fields, count=self.count, weight_per_patient=self.patient_weight)

    def compute_baseline_mean(self, values: Floats) -> float:
        """Return the mean of `values` over all rows, censored or not."""
        return float(np.average(values, weights=self.sampling_weight))

    def compute_error_with_baseline(self, influence: Floats, baseline_influence: Floats) -> float:
        """Return the standard error of `influence` plus the uncensored `baseline_influence`."""
        totals = self._compute_contributions(influence) + self.sampling_weight * baseline_influence
        reduce = self.survey.compute_error_terms if self.survey else self._reduce_to_patients
        return float(np.linalg.norm(reduce(totals))) / self.total_weight

    def compute_cell_products(self, cell: Ints, values: Floats, cell_count: int) -> Floats:
        """Return the cross-products of `values` by `cell`, with their effect on the weights."""
        weighted, exit_cell = self.apply_weights(values), self.exits.cell.astype(np.intp)
        exit_count, pairs = 2 * self.exits.remaining_weight.size, exit_cell * cell_count + cell

        def cross_tabulate(weights: Floats) -> Floats:
            totals = np.bincount(pairs, weights, exit_count * cell_count)
            return totals.reshape(exit_count, cell_count).astype(float)

        corrections = self.exits.compute_corrections(cross_tabulate(weighted))
        if self.cluster is None:
            direct = np.diag(np.bincount(cell, self._divide_by_count(weighted**2), cell_count))
            products = cross_tabulate(self._divide_by_count(weighted * self.sampling_weight))
            cross = products.T @ corrections
            squares = self._divide_by_count(self.sampling_weight**2)
            indirect = corrections.T * np.bincount(exit_cell, squares, exit_count) @ corrections
            return as_array(direct + cross + cross.T + indirect)
        cells, terms = np.r_[cell, exit_cell + cell_count], np.r_[weighted, self.sampling_weight]
        to_cells = np.vstack([np.eye(cell_count), corrections])
        if self.survey:
            covariance = self.survey.compute_cell_products(cells, terms, len(to_cells))
            return as_array(to_cells.T @ covariance @ to_cells)
        shape = self.patient_count, len(to_cells)
        totals = csr_array((terms, (np.tile(self.cluster, 2), cells)), shape=shape)
        return as_array(to_cells.T @ (totals.T @ totals @ to_cells))

    def _count_effective_patients(self, rows: Mask) -> float:
        return self._fixed_weight_design._count_effective_patients(rows)

    def _sum_by_patient(self, values: Floats | Mask) -> Floats:
        return self._reduce_to_patients(self._compute_contributions(values))

    def _compute_contributions(self, values: Floats | Mask) -> Floats:
        weighted, cell = self.apply_weights(values), self.exits.cell
        totals = np.bincount(cell, weighted, 2 * self.exits.remaining_weight.size).astype(float)
        corrections = self.exits.compute_corrections(totals[:, None])[:, 0]
        return as_array(weighted + self.sampling_weight * corrections[cell])

    def _divide_by_count(self, values: Floats) -> Floats:
        return values if self.count is None else values / self.count

    def _reduce_to_patients(self, values: Floats) -> Floats:
        """Return terms whose sum of squares equals that of the patients' totals of `values`."""
        if self.count is not None:
            return as_array(values / np.sqrt(self.count))
        return values if self.patient is None else np.bincount(self.patient, values).astype(float)


def _compute_censoring_weights(time: Floats, is_censored: Mask, sampling_weight: Floats) -> Floats:
    """Return `sampling_weight` over the probability of being uncensored, for sorted `time`."""
    if not is_censored.any():
        return sampling_weight
    is_new = np.r_[True, time[1:] != time[:-1]]
    starts = np.flatnonzero(is_new)
    censored = np.add.reduceat(np.where(is_censored, sampling_weight, 0), starts)[:-1]
    remaining = np.cumsum(sampling_weight[::-1])[::-1][starts[1:]]
    inverse = np.r_[1, np.cumprod(1 + censored / remaining)][np.cumsum(is_new) - 1]
    return as_array(sampling_weight * np.where(is_censored, _CENSORED_WEIGHT, inverse))


def _choose_step_ends(time: Floats, is_censored: Mask, count: Floats | None) -> Floats:
    """Return the censoring times or, if there are many, quantiles of the exit times."""
    ends = np.unique(time[is_censored])
    if len(ends) <= _MAX_STEP_COUNT:
        return ends
    exit_count = count_selected_rows(time <= ends[-1], count)
    ranks = np.arange(1, _MAX_STEP_COUNT + 1) * exit_count // _MAX_STEP_COUNT - 1
    return np.unique(select_at_ranks(time, count, ranks))


def divide_or_zero(numerator: Floats | float, denominator: Floats) -> Floats:
    """Return `numerator` / `denominator`, or 0 where `denominator` is not positive."""
    quotient = np.zeros_like(denominator)
    return as_array(np.divide(numerator, denominator, out=quotient, where=denominator > 0))
