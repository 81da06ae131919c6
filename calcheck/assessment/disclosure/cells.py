"""The groups of a result as sets of rows, reduced to the few rows that disclosure depends on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from calcheck.assessment.disclosure.minimum_sizes import MIN_PATIENT_COUNT
from calcheck.stats.arrays import Ints, Mask, as_array
from calcheck.stats.design import Design

OVERALL = 0
"""The index of the group that the top-level assessment describes."""

NO_GROUP = -1
"""The group index of a row that a partition omits."""

# Up to this many keys, `bincount` is faster than sorting.
_MAX_DENSE_KEY_COUNT = 2**22


@dataclass(frozen=True)
class CellTable:
    """Up to `MIN_PATIENT_COUNT` patients from each cell of a cross-classification.

    A union of cells has fewer than `MIN_PATIENT_COUNT` patients here exactly when it has in the
    data. Each array has one entry for each retained patient of each cell.

    Attributes:
        row_indices: The row of the data that represents the entry.
        patient_ids: The entry's patient.
        group_indices: The entry's group in each partition, with shape (partitions, entries).
        is_in_small_cell: Whether the entry's cell has fewer than `MIN_PATIENT_COUNT` patients.
    """

    row_indices: Ints
    patient_ids: Ints
    group_indices: Ints
    is_in_small_cell: Mask

    def select_entries(self, is_selected: Mask) -> CellTable:
        """Return the entries for which `is_selected` is true."""
        return CellTable(*(values[..., is_selected] for values in vars(self).values()))

    def count_group_patients(self, group_count: int) -> Ints:
        """Return the number of distinct patients in each of `group_count` groups."""
        stride = int(self.patient_ids.max(initial=0)) + 1
        keys = self.group_indices.astype(np.int64) * stride + self.patient_ids
        return np.bincount(np.unique(keys[keys >= 0]) // stride, minlength=group_count)


def is_below_minimum(patient_count: int) -> bool:
    """Return whether `patient_count` is positive and less than `MIN_PATIENT_COUNT`."""
    return 0 < patient_count < MIN_PATIENT_COUNT


def build_cell_table(
    design: Design, partitions: Sequence[Ints], classifications: Iterable[Ints | Mask]
) -> CellTable:
    """Return the table of the rows of `design`, crossing `partitions` with `classifications`.

    Partitions hold group indices. A classification must have codes of at least -1.
    """
    cell_ids: Ints = np.zeros(design.row_count, np.int64)
    for codes in (*partitions, *classifications):
        if (code_count := int(codes.max()) + 2) * int(cell_ids.max()) > _MAX_DENSE_KEY_COUNT:
            cell_ids = _renumber_keys(cell_ids)
        cell_ids *= code_count
        cell_ids += codes
        cell_ids += 1
    cell_ids = _renumber_keys(cell_ids)
    if design.patient is None:
        patient_counts = np.bincount(cell_ids, design.count).clip(max=MIN_PATIENT_COUNT)
        row_indices = np.repeat(_select_example_rows(cell_ids), patient_counts.astype(int))
        patient_ids: Ints = np.arange(len(row_indices))
    else:
        row_indices = _select_distinct_patients(cell_ids, design.patient)
        patient_ids = design.patient[row_indices]
    entry_cells = cell_ids[row_indices]
    return CellTable(
        row_indices,
        patient_ids,
        np.array([partition[row_indices] for partition in partitions]),
        np.bincount(entry_cells)[entry_cells] < MIN_PATIENT_COUNT,
    )


def _renumber_keys(keys: Ints) -> Ints:
    if keys.max() > _MAX_DENSE_KEY_COUNT:
        return np.unique(keys, return_inverse=True)[1]
    return as_array((np.cumsum(np.bincount(keys) > 0) - 1)[keys])


def _select_example_rows(cell_ids: Ints) -> Ints:
    """Return the index of one row of each cell, or -1 for a cell without rows."""
    examples = np.full(int(cell_ids.max()) + 1, -1)
    examples[cell_ids] = np.arange(len(cell_ids))
    return examples


def _select_distinct_patients(cell_ids: Ints, patient_ids: Ints) -> Ints:
    """Return one row for each of up to `MIN_PATIENT_COUNT` patients of each cell, unsorted."""
    remaining: Ints = np.arange(len(cell_ids))
    selected = list[Ints]()
    while len(remaining) and len(selected) < MIN_PATIENT_COUNT:
        examples = _select_example_rows(cell_ids)
        selected.append(remaining[examples[examples >= 0]])
        is_other = patient_ids != patient_ids[examples][cell_ids]
        remaining, cell_ids, patient_ids = (a[is_other] for a in (remaining, cell_ids, patient_ids))
    return np.concatenate(selected)
