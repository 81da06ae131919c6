"""Deciding, for every sum that several groups share, in which groups it is published.

These are the totals, and the sums on each side of a cut that is the same in every group: a
threshold, an end of the risk range, or the boundary between two levels of a points score.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np

from calcheck.assessment.disclosure.cells import (
    OVERALL,
    CellTable,
    build_cell_table,
    is_below_minimum,
)
from calcheck.assessment.disclosure.layout import Layout
from calcheck.assessment.disclosure.span import can_disclose, select_safe_groups
from calcheck.settings.fields import EstimationSettings
from calcheck.stats.arrays import Floats, Ints, Mask
from calcheck.stats.curves.fitting import MIN_RISKS_TO_SMOOTH

# A round trip through log odds changes a prediction by less than this.
_RISK_TOLERANCE = 1e-12

type _Subset = list[Mask]
"""Some entries of the cell table of each imputation."""


@dataclass(frozen=True)
class ModelPlan:
    """For each kind of sum, a mask of the groups in which one model publishes it."""

    totals: Mask
    cuts: dict[float, Mask]
    risk_range: Mask


def plan_disclosure(
    layouts: Sequence[Layout], has_totals: Mask, costs: Floats, settings: EstimationSettings
) -> tuple[list[ModelPlan], list[bool]]:
    """Return each model's plan, and whether each rule is published, safe in all `layouts`.

    Totals take priority, then `settings.threshold`, then the rest. `has_totals` marks the groups
    with computed totals, and `costs` gives the loss from withholding each group.
    """
    model_indices = range(len(layouts[0].predictions))
    levels = [_get_score_levels(layouts, index) for index in model_indices]
    planner = _Planner(layouts, levels, costs, settings)
    totals = planner.plan_totals(has_totals)
    for index, threshold in product(model_indices, sorted(settings.threshold)):
        planner.plan_cut(index, threshold, totals[index])
    for index in model_indices:
        for level in levels[index]:
            planner.plan_cut(index, level, totals[index])
    plans = [
        ModelPlan(totals[index], planner.cuts[index], planner.plan_range(index, totals[index]))
        for index in model_indices
    ]
    rule_indices = range(len(layouts[0].rules))
    return plans, [planner.plan_rule(index, totals[0]) for index in rule_indices]


def _get_score_levels(layouts: Sequence[Layout], model_index: int) -> list[float]:
    """Return the levels of a points score above its lowest, or none for other predictions."""
    risks = [layout.samples[model_index].table.risk for layout in layouts]
    if any(len(risk) >= MIN_RISKS_TO_SMOOTH for risk in risks):
        return []
    levels: list[float] = np.unique(np.concatenate(risks))[1:].tolist()
    return levels if len(levels) < MIN_RISKS_TO_SMOOTH else []


def _iter_row_classifications(
    layout: Layout, levels: Sequence[list[float]], settings: EstimationSettings
) -> Iterator[Ints | Mask]:
    """Yield the per-row codes or masks that define the cell table.

    They are the risk interval, membership of `settings.risk_range`, whether two models' risks
    differ, and each rule's result.
    """
    risks = [prediction.risk for prediction in layout.predictions]
    for risk, model_levels in zip(risks, levels, strict=True):
        if cuts := sorted({*settings.threshold, *model_levels}):
            yield np.searchsorted(cuts, risk, "right").astype(np.int8)
        if settings.risk_range:
            yield (risk >= settings.risk_range[0]) & (risk <= settings.risk_range[1])
    for first, second in combinations(risks, 2):
        yield np.abs(first - second) > _RISK_TOLERANCE
    for rule in layout.rules:
        yield rule.is_positive


def _xor_subsets(first: _Subset, second: _Subset) -> _Subset:
    """Return the symmetric difference of `first` and `second`."""
    return [one ^ other for one, other in zip(first, second, strict=True)]


def _split_subset(subset: _Subset, side: _Subset) -> list[_Subset]:
    """Return the parts of `subset` inside and outside `side` that are not empty."""
    inside = [one & other for one, other in zip(subset, side, strict=True)]
    return [part for part in (inside, _xor_subsets(subset, inside)) if any(map(np.any, part))]


class _Planner:
    """Accumulates the published cuts, each of which constrains those that follow."""

    def __init__(
        self,
        layouts: Sequence[Layout],
        levels: Sequence[list[float]],
        costs: Floats,
        settings: EstimationSettings,
    ) -> None:
        self._layouts, self._costs, self._risk_range = layouts, costs, settings.risk_range
        self._tables = [_build_table(layout, levels, settings) for layout in layouts]
        self._risks = [
            [
                layout.predictions[index].risk[table.row_indices]
                for layout, table in self._iter_layout_tables()
            ]
            for index in range(len(levels))
        ]
        self._is_overall = np.arange(len(costs)) == OVERALL
        self._has_several_outcomes = len(set(map(id, layouts[0].outcomes))) > 1
        self._levels = levels
        self._ranges: list[tuple[_Subset, Mask]] = []
        self._rules: list[_Subset] = []
        self.cuts: list[dict[float, Mask]] = [{} for _ in levels]

    def plan_totals(self, has_totals: Mask) -> list[Mask]:
        """Return each model's groups with totals, given those that `has_totals`.

        The difference between two models' totals is a sum over the rows where they differ.
        """
        shared = self._select_groups([self._select_flagged(0, 0)], has_totals, self._is_overall)
        totals: list[Mask] = []
        for risks in self._risks:
            subsets = [
                [
                    np.abs(risk - earlier_risk) > _RISK_TOLERANCE
                    for risk, earlier_risk in zip(risks, earlier, strict=True)
                ]
                for earlier, published in zip(self._risks, totals, strict=False)
                if published[OVERALL]
            ]
            totals.append(self._select_unless_small(subsets, shared, self._is_overall))
        return totals

    def plan_cut(self, model_index: int, cut: float, totals: Mask) -> None:
        """Record in `cuts` the groups in which the model's sums above `cut` are published."""
        if cut in self.cuts[model_index]:
            return
        flagged = self._select_flagged(model_index, cut)
        ends = [(self._select_flagged(model_index, end), totals) for end in (0, np.inf)]
        subsets, is_known = [], self._is_overall.copy()
        for other, published in [*ends, *self._get_published_cuts()]:
            subsets.append(_xor_subsets(flagged, other))
            # A group without rows between two cuts has the same sums at both.
            is_known |= published & ~self._mark_groups_with_rows(subsets[-1])
        if self._has_several_outcomes:  # Another target can rank the same rows in reverse.
            complement = [~mask for mask in flagged]
            subsets += [_xor_subsets(complement, other) for other, _ in self._get_published_cuts()]
            if self._levels[model_index]:
                subsets += self._split_shared_cells(model_index, flagged)
        self.cuts[model_index][cut] = self._select_unless_small(subsets, totals, is_known)

    def plan_range(self, model_index: int, totals: Mask) -> Mask:
        """Return the groups, among `totals`, in which the risk range's sums are published."""
        if self._risk_range is None:
            return totals
        low, high = self._risk_range
        inside = [(risk >= low) & (risk <= high) for risk in self._risks[model_index]]
        ends = [self._select_flagged(model_index, end) for end in (0, np.inf)]
        flagged = [*ends, *(subset for subset, _ in self._get_published_cuts())]
        intervals = [(_xor_subsets(*pair), totals) for pair in combinations(flagged, 2)]
        subsets, is_known = [inside], self._is_overall | ~self._mark_groups_with_rows(inside)
        for other, _ in [*intervals, *self._ranges]:
            subsets.append(_xor_subsets(inside, other))
        # A group whose range holds all its rows, or those of another range, has known sums.
        for other, published in [intervals[0], *self._ranges]:
            is_known |= published & ~self._mark_groups_with_rows(_xor_subsets(inside, other))
        is_published = self._select_unless_small(subsets, totals, is_known)
        if is_published[OVERALL]:
            self._ranges.append((inside, is_published))
        return is_published

    def plan_rule(self, rule_index: int, totals: Mask) -> bool:
        """Return whether the rule's sums can be published beside the groups' `totals`."""
        positive = [
            layout.rules[rule_index].is_positive[table.row_indices]
            for layout, table in self._iter_layout_tables()
        ]
        published = [*self._ranges, *self._get_published_cuts()]
        others = [*self._rules, *(subset for subset, _ in published)]
        subsets = [_xor_subsets(positive, other) for other in others]
        if any(
            self._is_small(subset) or self._is_small([~mask for mask in subset])
            for subset in subsets
        ):
            return False
        for table, is_positive in zip(self._tables, positive, strict=True):
            indices = np.vstack([table.group_indices, len(totals) + is_positive])
            if can_disclose(replace(table, group_indices=indices), np.r_[totals, True, True]):
                return False
        self._rules.append(positive)
        return True

    def _split_shared_cells(self, model_index: int, flagged: _Subset) -> list[_Subset]:
        """Return both parts of each cell that `flagged` splits, among the model's published cuts.

        The cells cross the cuts of all targets of a points score or a tree. Those targets share
        their levels, so a cell's events for one class can be derived from the other classes'.
        """
        names = [prediction.name for prediction in self._layouts[0].predictions]
        cells = [self._select_flagged(model_index, 0)]
        for index, cuts in enumerate(self.cuts):
            for cut, published in cuts.items():
                if (
                    published[OVERALL]
                    and self._levels[index]
                    and names[index] == names[model_index]
                ):
                    side = self._select_flagged(index, cut)
                    cells = [part for cell in cells for part in _split_subset(cell, side)]
        splits = (_split_subset(cell, flagged) for cell in cells)
        return [part for parts in splits if len(parts) > 1 for part in parts]

    def _iter_layout_tables(self) -> Iterator[tuple[Layout, CellTable]]:
        return zip(self._layouts, self._tables, strict=True)

    def _select_flagged(self, model_index: int, cut: float) -> _Subset:
        return [risk >= cut for risk in self._risks[model_index]]

    def _get_published_cuts(self) -> Iterator[tuple[_Subset, Mask]]:
        for model_index, cuts in enumerate(self.cuts):
            for cut, published in cuts.items():
                if published[OVERALL]:
                    yield self._select_flagged(model_index, cut), published

    def _mark_groups_with_rows(self, subset: _Subset) -> Mask:
        has_rows = np.zeros(len(self._costs) + 1, bool)
        for table, mask in zip(self._tables, subset, strict=True):
            has_rows[table.group_indices[:, mask]] = True
        return has_rows[:-1]

    def _is_small(self, subset: _Subset) -> bool:
        """Pooling averages over imputations, so a subset is small only if it is so in each."""
        return is_below_minimum(
            max(
                len(np.unique(table.patient_ids[mask & (table.group_indices[0] == OVERALL)]))
                for table, mask in zip(self._tables, subset, strict=True)
            )
        )

    def _select_unless_small(
        self, subsets: Sequence[_Subset], is_published: Mask, is_known: Mask
    ) -> Mask:
        """As `_select_groups`, but return no group if one of `subsets` is small overall."""
        if not is_published[OVERALL] or any(map(self._is_small, subsets)):
            return np.zeros_like(is_published)
        return self._select_groups(subsets, is_published, is_known)

    def _select_groups(
        self, subsets: Sequence[_Subset], is_published: Mask, is_known: Mask
    ) -> Mask:
        """Return the groups whose sums over every one of `subsets` are safe."""
        if len(is_published) == 1:
            return is_published
        for subset in subsets:
            for table, mask in zip(self._tables, subset, strict=True):
                entries = table.select_entries(mask)
                is_published = select_safe_groups(entries, is_published, is_known, self._costs)
        return is_published


def _build_table(
    layout: Layout, levels: Sequence[list[float]], settings: EstimationSettings
) -> CellTable:
    classifications = list(_iter_row_classifications(layout, levels, settings))
    if classifications or layout.partitions:
        return build_cell_table(layout.design, layout.get_all_partitions(), classifications)
    # One cell permits no subtraction, so a default run need not scan its rows.
    empty = np.zeros(0, int)
    return CellTable(empty, empty, empty[None], empty.astype(bool))
