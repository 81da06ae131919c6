"""The rows of all imputations, grouped by outcome, with their counts and weights."""

from dataclasses import dataclass, replace

import numpy as np

from calcheck.assessment.disclosure.frequency_tables import select_protected_rows
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.imputed import list_imputations
from calcheck.stats.arrays import Floats, Ints, as_array
from calcheck.stats.outcomes.censored import CensoredOutcome


@dataclass(frozen=True)
class GroupedRows:
    """Each row's index in `group_names`, its `count` of patients, and their total `weight`.

    `patient` is set if patients repeat, with different codes in each imputation.
    """

    group_names: list[str]
    group: Ints
    count: Floats
    weight: Floats
    patient: Ints | None
    imputation_count: int
    is_weighted: bool

    def tabulate(self, level: Ints, level_count: int, values: Floats) -> Floats:
        """Return the sums of `values` by `level`, for all rows and then for each group.

        The result has `level_count` rows, and is a mean over the imputations.
        """
        group_count = len(self.group_names)
        sums = np.bincount(level * group_count + self.group, values, level_count * group_count)
        table = sums.reshape(level_count, group_count)
        return as_array(np.c_[table.sum(axis=1), table] / self.imputation_count)

    def count_patients(self, level: Ints, level_count: int) -> Floats:
        """Return the distinct patients by `level`, in the layout of `tabulate`."""
        if self.patient is None:
            return self.tabulate(level, level_count, self.count)
        key = self.patient * level_count + level
        table = self.tabulate(
            level, level_count, _mark_first(key * len(self.group_names) + self.group)
        )
        table[:, 0] = self.tabulate(level, level_count, _mark_first(key))[:, 0]
        return table

    def select_first(self, row_count: int) -> GroupedRows:
        """Return the first imputation, which has `row_count` rows."""
        return replace(
            self,
            group=self.group[:row_count],
            count=self.count[:row_count],
            weight=self.weight[:row_count],
            patient=None if self.patient is None else self.patient[:row_count],
            imputation_count=1,
        )

    def count_union(self, sizes: Floats) -> Floats:
        """Return a lower bound on the patients in all rows of `sizes`, for each column."""
        return as_array(sizes.sum(axis=0) if self.patient is None else sizes.max(axis=0))


def group_rows(cohort: Cohort) -> GroupedRows:
    """Return the rows of `cohort` by outcome. Small groups are pooled, and empty ones removed."""
    parts = list_imputations(cohort)
    counts = [
        np.ones(p.design.row_count) if p.design.count is None else p.design.count for p in parts
    ]
    pairs = zip(parts, counts, strict=True)
    weights = [count if p.design.weight is None else p.design.weight for p, count in pairs]
    patients = [
        p.described.patient for p in parts if p.described and p.described.patient is not None
    ]
    stacked = [codes * len(parts) + index for index, codes in enumerate(patients)]
    names, groups = zip(*map(_assign_groups, parts), strict=True)
    rows = GroupedRows(
        names[0],
        np.concatenate(groups),
        np.concatenate(counts),
        np.concatenate([weight / weight.sum() for weight in weights]),
        np.concatenate(stacked) if len(stacked) == len(parts) else None,
        len(parts),
        is_weighted=not all(map(np.array_equal, counts, weights, strict=True)),
    )
    sizes = rows.count_patients(rows.group, len(rows.group_names))[:, 0]
    group, pooled_names = pool_small_levels(rows, sizes, rows.group_names)
    return replace(rows, group=group[rows.group], group_names=list(map(" or ".join, pooled_names)))


def pool_small_levels(
    rows: GroupedRows, sizes: Floats, labels: list[str]
) -> tuple[Ints, list[list[str]]]:
    """Return a new index for each of `labels`, and the labels that have each new index.

    Levels with small `sizes` in `rows` share the last index, and empty ones are removed.
    """
    is_pooled = select_protected_rows(sizes[:, None], rows.count_union, np.zeros(len(sizes), bool))
    kept = np.flatnonzero(~is_pooled & (sizes > 0))
    indices = np.full(len(labels), len(kept))
    indices[kept] = np.arange(len(kept))
    pooled = [labels[index] for index in np.flatnonzero(is_pooled)]
    return indices, [*([labels[index]] for index in kept), *([pooled] if pooled else [])]


def find_longest_follow_up(cohort: Cohort) -> CensoredOutcome | None:
    """Return the outcome of `cohort` at its longest horizon, or None without follow-up times."""
    outcomes = [t.outcome for t in cohort.targets if isinstance(t.outcome, CensoredOutcome)]
    return max(outcomes, key=lambda outcome: outcome.horizon, default=None)


def _assign_groups(cohort: Cohort) -> tuple[list[str], Ints]:
    if cohort.classes:
        return cohort.classes.names, cohort.classes.class_index.astype(np.intp)
    first = cohort.targets[0]
    if first.name is None or (len(cohort.targets) > 1 and first.kind != "horizon"):
        return ["All"], np.zeros(cohort.design.row_count, np.intp)
    if (outcome := find_longest_follow_up(cohort)) is None:
        return ["Event", "No event"], (~first.outcome.is_event).astype(np.intp)
    group = np.select([outcome.is_event, outcome.is_competing, outcome.is_censored], [0, 2, 3], 1)
    return ["Event", "No event", "Competing event", "Censored"], group


def _mark_first(keys: Ints) -> Floats:
    """Return 1 at the first occurrence of each of `keys`, and 0 elsewhere."""
    is_first = np.zeros(len(keys))
    is_first[np.unique(keys, return_index=True)[1]] = 1
    return is_first
