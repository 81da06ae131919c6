"""The rows behind each assessment of a result."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calcheck.assessment.disclosure.cells import NO_GROUP, OVERALL
from calcheck.assessment.groups import split_rows_by_code
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.prediction import Prediction
from calcheck.cohort.columns.rules import RuleColumn
from calcheck.stats.arrays import Ints, Mask
from calcheck.stats.design import Design
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.sample import Sample


@dataclass(frozen=True)
class Layout:
    """One imputation of the data, with the groups that a result describes.

    Attributes:
        outcomes: Each model's outcome of every row, which differs between targets.
        design: The patients, weights and counts of the rows.
        predictions: Each model's predictions for them.
        samples: Each model's sample of the group `OVERALL`.
        partitions: Each row's group index, for each subgroup column or for the periods. Group `i`
            is the part at index `i - 1` of the result's subgroups or periods.
        group_count: The number of groups, including `OVERALL`.
        is_overall: The rows of `OVERALL`, or None for all rows.
        rules: The yes/no rules that the result describes.
    """

    outcomes: Sequence[Outcome]
    design: Design
    predictions: Sequence[Prediction]
    samples: Sequence[Sample]
    partitions: Sequence[Ints]
    group_count: int
    is_overall: Mask | None = None
    rules: Sequence[RuleColumn] = ()

    def get_all_partitions(self) -> list[Ints]:
        """Return `partitions`, preceded by the one that holds only `OVERALL`."""
        overall = np.full(self.design.row_count, OVERALL, np.int16)
        if self.is_overall is not None:
            overall[~self.is_overall] = NO_GROUP
        return [overall, *self.partitions]

    def get_row_indices(self, group_index: int) -> Ints | slice:
        """Return the rows of the group `group_index`, as an index into the arrays of all rows."""
        if group_index != OVERALL:
            return self._row_indices.get(group_index, np.zeros(0, int))
        return slice(None) if self.is_overall is None else np.flatnonzero(self.is_overall)

    def build_sample(self, model_index: int, group_index: int) -> Sample:
        """Return the sample of the model `model_index` in the group `group_index`."""
        if group_index == OVERALL:
            return self.samples[model_index]
        rows = self._row_indices[group_index]
        part = self.predictions[model_index].select_rows(rows)
        outcome = self.outcomes[model_index].select_rows(rows)
        return Sample.from_arrays(outcome, part.risk, self.design.select_rows(rows), part.log_odds)

    @cached_property
    def _row_indices(self) -> dict[int, Ints]:
        return {
            index: rows
            for partition in self.partitions
            for index, rows in enumerate(
                split_rows_by_code(partition - NO_GROUP, self.group_count + 1)[1:]
            )
            if len(rows)
        }


def index_subgroups(cohorts: Sequence[Cohort]) -> tuple[list[list[Ints]], int]:
    """Return the partitions of each imputation in `cohorts`, and the number of groups.

    The categories with rows in any imputation are numbered in the order of `subgroups`.
    """
    partitions: list[list[Ints]] = [[] for _ in cohorts]
    group_count = 1
    for groupings in zip(*(cohort.groupings for cohort in cohorts), strict=True):
        indices: dict[str, int] = {}
        for grouping, imputation_partitions in zip(groupings, partitions, strict=True):
            lookup = np.zeros(len(grouping.categories), np.int16)
            for code in np.flatnonzero(np.bincount(grouping.codes)):
                lookup[code] = indices.setdefault(
                    grouping.categories[code], group_count + len(indices)
                )
            imputation_partitions.append(lookup[grouping.codes])
        group_count += len(indices)
    return partitions, group_count
