"""Disclosure between the classes and the top class, whose sums are made of theirs.

The correct predictions above a cut are each class's events among the rows where it is the top
class. Subtracting the classes' own sums must not leave those of a few patients.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from calcheck.assessment.disclosure.cells import build_cell_table, is_below_minimum
from calcheck.assessment.disclosure.cuts import CutSet, RiskOrder
from calcheck.assessment.disclosure.minimum_sizes import MIN_PATIENT_COUNT
from calcheck.cohort.classes import Classes
from calcheck.stats.arrays import Floats, Ints, Mask
from calcheck.stats.curves.fitting import MIN_RISKS_TO_SMOOTH

_MAX_INSPECTED_ROW_COUNT = 2000  # Enough to tell a points score from a continuous one.


def has_few_values(probabilities: Floats) -> bool:
    """Return whether two classes' `probabilities` vary among few levels, as a tree's do."""
    step = max(probabilities.shape[1] // _MAX_INSPECTED_ROW_COUNT, 1)
    counts = [len(np.unique(values[::step])) for values in probabilities]
    return sum(1 < count < MIN_RISKS_TO_SMOOTH for count in counts) > 1


class ClassCuts:
    """Collects the classes' cuts from their disclosure passes, to constrain the top class's."""

    def __init__(self, imputations: Sequence[Classes]) -> None:
        """Find each model's top class in each of `imputations`."""
        self._class_count = len(imputations[0].names)
        self._model_count = len(imputations[0].predictions)
        self._imputations = imputations
        self._is_discrete = [
            has_few_values(model.probabilities) for model in imputations[0].predictions
        ]
        self._is_separable: dict[tuple[int, int], bool] = {}
        self._top_indices: list[list[Ints]] = [
            [prediction.probabilities.argmax(axis=0) for prediction in classes.predictions]
            for classes in imputations
        ]
        self._cut_sets: dict[tuple[int, int, int], CutSet] = {}

    def constrain_class(
        self, first_target_index: int, index: int, group_index: int, cuts: CutSet
    ) -> None:
        """Keep `cuts` away from the rows where their class is the top class, and record them.

        They belong to the group `group_index` and the model `index` of a pass whose targets
        begin at `first_target_index`.
        """
        offset, model_index = divmod(index, self._model_count)
        if (class_index := first_target_index + offset) >= self._class_count:
            return
        self._cut_sets[model_index, group_index, class_index] = cuts
        if (key := (model_index, group_index)) not in self._is_separable:
            self._is_separable[key] = self._can_cuts_match_top_rows(model_index, cuts)
        if not self._is_separable[key]:
            return
        top_rows = CutSet(
            [
                RiskOrder(
                    (indices[model_index] == class_index).astype(float), order.design, order.rows
                )
                for indices, order in zip(self._top_indices, cuts.orders, strict=True)
            ]
        )
        top_rows.add_cuts([top_rows.get_cut(1)])
        cuts.constraint = lambda cut: not cuts.is_near_related(cut, top_rows)

    def constrain_top_class(self, model_index: int, group_index: int, cuts: CutSet) -> None:
        """Keep the top class's `cuts` away from unions of the classes' published cuts."""
        keys = [(model_index, group_index, index) for index in range(self._class_count)]
        classes = {key[2]: self._cut_sets[key] for key in keys if key in self._cut_sets}
        imputations = [
            [
                _ClassPart(class_cuts, index, top_indices[model_index], class_index)
                for class_index, class_cuts in classes.items()
            ]
            for index, top_indices in enumerate(self._top_indices)
        ]
        is_discrete = self._is_discrete[model_index]
        count_patients = _count_discrete_remainder if is_discrete else _count_remainder
        # Pooling averages over imputations, so one with enough patients is sufficient.
        cuts.constraint = lambda cut: (
            not is_below_minimum(
                max(map(count_patients, cuts.orders, cut, imputations, strict=True))
            )
        )

    def _can_cuts_match_top_rows(self, model_index: int, cuts: CutSet) -> bool:
        """Return whether cuts of the classes could nearly give the top class's total."""
        for classes, indices, order in zip(
            self._imputations, self._top_indices, cuts.orders, strict=True
        ):
            top_index = indices[model_index][order.rows]
            errors = (
                _count_unseparated_rows(risk[order.rows], top_index == class_index)
                for class_index, risk in enumerate(classes.predictions[model_index].probabilities)
            )
            limit = 2 * MIN_PATIENT_COUNT * order.max_rows_per_patient  # A row can count twice.
            if any(total >= limit for total in accumulate(errors)):
                return False
        return True


@dataclass(frozen=True)
class _ClassPart:
    """One class's published `cuts` in one imputation, and the rows where it is the top class."""

    cuts: CutSet
    imputation_index: int
    top_index: Ints
    class_index: int

    def find_nearest_cut(self, risk: float) -> tuple[int, int]:
        """Return the distance and rank of the cut that is nearest to the top rows from `risk`."""
        ranks, top_ranks = self._ranks
        rank = self._top_order.get_rank(risk)
        row_count, top_count = self._order.row_count, self._top_order.row_count
        shared_counts = top_count - top_ranks.clip(min=rank)
        distances = (row_count - ranks) + (top_count - rank) - 2 * shared_counts
        return int(distances.min()), int(ranks[distances.argmin()])

    def mark_remainder(self, risk: float) -> Mask:
        """Return the rows by which the nearest cut differs from the top rows from `risk`."""
        top_side = self._top_order.mark_side(self._top_order.get_rank(risk), is_upper=True)
        return top_side ^ self._order.mark_side(self.find_nearest_cut(risk)[1], is_upper=True)

    def assign_intervals(self) -> Ints:
        """Return, for every row of the data, the index of its interval between the cuts."""
        risks = [self._order.get_risk(rank) for rank in self._ranks[0]]
        return np.searchsorted(risks, self._order.risk, "right")

    @property
    def _order(self) -> RiskOrder:
        return self.cuts.orders[self.imputation_index]

    @cached_property
    def _top_order(self) -> RiskOrder:
        rows = np.arange(len(self.top_index))[self._order.rows]
        top_rows = rows[self.top_index[rows] == self.class_index]
        return RiskOrder(self._order.risk, self._order.design, top_rows)

    @cached_property
    def _ranks(self) -> tuple[Ints, Ints]:
        """Each cut's rank among all rows, and among the top rows."""
        ranks = self.cuts.list_ranks(self.imputation_index)
        top_ranks = [self._top_order.get_rank(self._order.get_risk(rank)) for rank in ranks]
        return np.array(ranks), np.array(top_ranks)


def _count_unseparated_rows(risk: Floats, is_top: Mask) -> int:
    """Return the fewest rows by which the upper side of a cut of `risk` differs from `is_top`."""
    top, others = np.sort(risk[is_top]), np.sort(risk[~is_top])
    errors = top.searchsorted(top) + len(others) - others.searchsorted(top)
    return int(errors.min(initial=len(top)))


def _count_remainder(order: RiskOrder, rank: int, parts: Sequence[_ClassPart]) -> int:
    """Return the patients, up to the minimum, that `parts` leave of `order`'s rows from `rank`."""
    risk, row_count = order.get_risk(rank), 0
    for part in parts:
        row_count += part.find_nearest_cut(risk)[0]
        if row_count >= MIN_PATIENT_COUNT * order.max_rows_per_patient:
            return MIN_PATIENT_COUNT
    if order.design.patient is None or not row_count:
        return row_count
    is_left = np.any([part.mark_remainder(risk) for part in parts], axis=0)
    return len(np.unique(order.design.patient[is_left]))


def _count_discrete_remainder(order: RiskOrder, rank: int, parts: Sequence[_ClassPart]) -> int:
    """As `_count_remainder`, but return 1 if `rank` splits a few patients from a cell.

    The cells cross the cuts of all `parts`, which give each cell's events if the levels are few.
    """
    if not parts:
        return MIN_PATIENT_COUNT
    intervals = [part.assign_intervals() for part in parts]
    is_upper = order.mark_side(rank, is_upper=True)
    sides = order.mark_side(0, is_upper=True).astype(np.int16) + is_upper - 1
    table = build_cell_table(order.design, [sides], intervals)
    cell_keys = np.array([codes[table.row_indices] for codes in intervals]).T
    entry_sides = table.group_indices[0]
    for entry in np.flatnonzero(table.is_in_small_cell & (entry_sides >= 0)):
        if np.any(
            (cell_keys == cell_keys[entry]).all(axis=1) & (entry_sides == 1 - entry_sides[entry])
        ):
            return 1
    return _count_remainder(order, rank, parts)
