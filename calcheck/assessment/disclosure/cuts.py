"""The cuts of a group's predictions at which a result gives the cumulative number of events.

Thresholds, risk groups, histogram bins and the decision curve each give some. Two cuts must have
either no patient or at least `MIN_PATIENT_COUNT` between them, whichever fields they come from.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from calcheck.assessment.disclosure.cells import is_below_minimum
from calcheck.assessment.disclosure.minimum_sizes import MIN_PATIENT_COUNT
from calcheck.stats.arrays import Floats, Ints, Mask
from calcheck.stats.design import Design
from calcheck.stats.sample import Sample

type Cut = tuple[int, ...]
"""The number of a group's rows below a cut, in each imputation."""

type CutObserver = Callable[[int, int, CutSet], None]
"""Receives a model's index, a group's index and their new set of cuts, and may constrain it."""


class RiskOrder:
    """One group's rows in ascending order of one model's predictions, in one imputation.

    A rank is a number of rows, where a row of a table of counts is repeated `count` times.
    """

    def __init__(
        self, risk: Floats, design: Design, rows: Ints | slice, sample: Sample | None = None
    ) -> None:
        """Order the `rows` of `risk` and `design`. Their `sample`, if given, saves the sort."""
        self.risk, self.design, self.rows = risk, design, rows
        self._patient_ids: Ints | None = None
        self._ranks: Floats | None = None
        if sample is not None and design.patient is None:
            self._values, self._ranks = sample.table.risk, sample.rows_before
        elif design.patient is None and design.count is None:
            self._values = np.sort(risk[rows])
        else:
            order = np.argsort(risk[rows])
            self._values = risk[rows][order]
            if design.patient is not None:
                self._patient_ids = design.patient[rows][order]
            if design.count is not None:
                self._ranks = np.r_[0, design.count[rows][order].cumsum()]
        self.row_count = len(self._values) if self._ranks is None else round(self._ranks[-1])

    def get_rank(self, risk: float, side: Literal["left", "right"] = "left") -> int:
        """Return the number of rows below `risk`, including those at it if `side` is "right"."""
        index = int(self._values.searchsorted(risk, side))
        return index if self._ranks is None else round(self._ranks[index])

    def get_risk(self, rank: int) -> float:
        """Return the prediction of the row at `rank`, or infinity above the last row."""
        if rank >= self.row_count:
            return np.inf
        index = rank if self._ranks is None else self._ranks.searchsorted(rank, "right") - 1
        return float(self._values[index])

    def get_distinct_risks(self) -> Floats:
        """Return the distinct predictions in ascending order."""
        return np.unique(self._values)

    def count_patients(self, start: int, stop: int) -> int:
        """Return the patients with a rank from `start` to before `stop`, capped at the minimum."""
        if self._patient_ids is None:
            return min(stop - start, MIN_PATIENT_COUNT)
        if stop - start > MIN_PATIENT_COUNT * self.max_rows_per_patient:
            return MIN_PATIENT_COUNT
        return min(len(np.unique(self._patient_ids[start:stop])), MIN_PATIENT_COUNT)

    def count_side_patients(self, rank: int) -> tuple[int, int]:
        """Return the numbers of patients with a row below `rank`, and with one at or above it."""
        if self._patient_ids is None:
            return rank, self.row_count - rank
        from_start, from_end = self._first_occurrences
        return int(from_start.searchsorted(rank)), int(from_end.searchsorted(self.row_count - rank))

    def mark_side(self, rank: int, *, is_upper: bool) -> Mask:
        """Return a mask over all rows of the data, of the group's rows on one side of `rank`."""
        mask = np.zeros(len(self.risk), bool)
        mask[self.rows] = (self.risk[self.rows] >= self.get_risk(rank)) == is_upper
        return mask

    @cached_property
    def max_rows_per_patient(self) -> int:
        """The largest number of ranks that one patient has."""
        if self._patient_ids is None:
            return 1
        return int(np.unique_counts(self._patient_ids).counts.max(initial=0))

    @cached_property
    def _first_occurrences(self) -> list[Ints]:
        ids = self._patient_ids
        assert ids is not None
        ranks, code_count = np.arange(len(ids), dtype=np.int32), int(ids.max(initial=0)) + 1
        occurrences: list[Ints] = []
        for direction in (ids, ids[::-1]):
            first_ranks = np.full(code_count, len(ids), np.int32)
            np.minimum.at(first_ranks, direction, ranks)
            occurrences.append(np.sort(first_ranks[first_ranks < len(ids)]).astype(np.intp))
        return occurrences


class CutSet:
    """The published cuts of one model in one group, with its `RiskOrder` in each imputation.

    A new cut is also compared with those of `related`: other models, rules, and groups that
    overlap with this one. It must also satisfy any `constraint`.
    """

    def __init__(self, orders: Sequence[RiskOrder]) -> None:
        self.orders = orders
        self.related: list[CutSet] = []
        self.constraint: Callable[[Cut], bool] | None = None
        self._cuts: set[Cut] = set()
        self._forbidden: set[Cut] = set()
        # Each side of each cut, indexed by its number of patients in the first imputation.
        self._sides: dict[int, list[tuple[Cut, bool]]] = {}
        self.add_cuts([self.get_cut(0), self.get_cut(np.inf)])

    def get_cut(self, risk: float, side: Literal["left", "right"] = "left") -> Cut:
        """Return the cut just below `risk`, or just above it if `side` is "right"."""
        return tuple(order.get_rank(risk, side) for order in self.orders)

    def get_cut_at_rank(self, rank: int) -> Cut:
        """Return the cut below the prediction at `rank`, which does not separate tied rows."""
        return tuple(order.get_rank(order.get_risk(rank)) for order in self.orders)

    def add_cuts(self, cuts: Iterable[Cut]) -> None:
        """Record `cuts` as published, without checking them."""
        for cut in set(cuts) - self._cuts:
            self._cuts.add(cut)
            for is_upper, patient_count in enumerate(self.orders[0].count_side_patients(cut[0])):
                self._sides.setdefault(patient_count, []).append((cut, bool(is_upper)))

    def forbid_cuts(self, cuts: Iterable[Cut]) -> None:
        """Make `try_add_cut` reject those of `cuts` that are not yet published."""
        self._forbidden |= set(cuts) - self._cuts

    def add_interval(self, start: Cut, stop: Cut) -> None:
        """Record that the sums between `start` and `stop` are published.

        Publishing one end would then give the other, so both must be safe for either to be.
        """
        if not (self._is_safe(start) and self._is_safe(stop)):
            self.forbid_cuts([start, stop])
        self.add_cuts([start, stop])

    def try_add_cut(self, cut: Cut) -> bool:
        """Record `cut` as published if that is safe, and return whether it is."""
        if is_safe := self._is_safe(cut):
            self.add_cuts([cut])
        return is_safe

    def is_admitted(self, cut: Cut) -> bool:
        """Return whether `cut` is already published, or satisfies `constraint`."""
        return self.constraint is None or cut in self._cuts or self.constraint(cut)

    def list_ranks(self, imputation_index: int) -> list[int]:
        """Return the ranks of the published cuts in the imputation `imputation_index`."""
        return sorted(cut[imputation_index] for cut in self._cuts)

    def _is_safe(self, cut: Cut) -> bool:
        if cut in self._forbidden or cut in self._cuts:
            return cut not in self._forbidden
        if any(self._is_near(cut, other) for other in self._get_neighbours(cut)):
            return False
        is_near_related = any(self.is_near_related(cut, other) for other in self.related)
        return not is_near_related and self.is_admitted(cut)

    def _get_neighbours(self, cut: Cut) -> Iterable[Cut]:
        if len(cut) > 1:  # Cuts have no total order across imputations.
            return self._cuts
        below = max((other for other in self._cuts if other < cut), default=cut)
        return below, min((other for other in self._cuts if other > cut), default=cut)

    def _is_near(self, cut: Cut, other: Cut) -> bool:
        return _is_small_in_all_imputations(
            order.count_patients(min(ranks), max(ranks))
            for order, *ranks in zip(self.orders, cut, other, strict=True)
        )

    def is_near_related(self, cut: Cut, other: CutSet) -> bool:
        """Return whether a side of `cut` differs from one of `other` by too few patients.

        It must not equal a side of a cut that `other` forbids either.
        """
        for is_upper, size in enumerate(self.orders[0].count_side_patients(cut[0])):
            for other_size in range(size - MIN_PATIENT_COUNT + 1, size + MIN_PATIENT_COUNT):
                for other_cut, is_other_upper in other._sides.get(other_size, ()):
                    imputations = zip(self.orders, cut, other.orders, other_cut, strict=True)
                    patient_counts = (
                        _count_differing_patients(
                            (order, rank, bool(is_upper)), (other_order, other_rank, is_other_upper)
                        )
                        for order, rank, other_order, other_rank in imputations
                    )
                    is_forbidden = other_cut in other._forbidden
                    if _is_small_in_all_imputations(patient_counts, include_empty=is_forbidden):
                        return True
        return False


def _count_differing_patients(*sides: tuple[RiskOrder, int, bool]) -> int:
    """Return the patients with a row in exactly one of two `sides`, or at least the minimum.

    A side is an order, a rank, and whether it is the rows above that rank.
    """
    first, second = (order.row_count - rank if upper else rank for order, rank, upper in sides)
    max_row_count = max(order.max_rows_per_patient for order, _, _ in sides)
    if abs(first - second) >= MIN_PATIENT_COUNT * max_row_count:
        return MIN_PATIENT_COUNT
    mask = np.logical_xor(*(order.mark_side(rank, is_upper=upper) for order, rank, upper in sides))
    design = sides[0][0].design
    if design.patient is not None:
        return int(np.count_nonzero(np.bincount(design.patient[mask])))
    return int(np.count_nonzero(mask) if design.count is None else design.count[mask].sum())


def _is_small_in_all_imputations(
    patient_counts: Iterable[int], *, include_empty: bool = False
) -> bool:
    """Pooling averages over imputations, so one with enough patients is sufficient."""
    largest = 0
    for patient_count in patient_counts:
        if patient_count >= MIN_PATIENT_COUNT:
            return False
        largest = max(largest, patient_count)
    return include_empty or is_below_minimum(largest)
