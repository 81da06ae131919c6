"""Finding the imputed cells of the columns in the table of characteristics."""

from dataclasses import replace

import numpy as np

from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.imputations import ImputationStack
from calcheck.cohort.features.source import FeatureSource
from calcheck.readers.table import ColumnData, ColumnKind, Table
from calcheck.settings.fields import DataSettings
from calcheck.stats.arrays import Ints, Mask, as_array

_FROM_ORIGINAL = "Missing counts are those of the original data, before imputation."
_FROM_DIFFERENCES = (
    "Missing counts are the cells that differ between imputations. They are lower bounds, as a "
    "cell may receive the same value in each."
)
_UNKNOWN = "The number of imputed values is unknown, as the imputations' rows cannot be matched."


def mark_imputed_cells(
    cohort: Cohort, table: Table, stack: ImputationStack, settings: DataSettings
) -> Cohort:
    """Return `cohort` with the imputed cells of its described columns marked.

    `stack` locates the imputations in `table`, whose missing-value codes are in `settings`.
    """
    if (described := cohort.described) is None:
        return cohort
    row_count = len(stack.column.cells.keys)
    is_original = np.ones(row_count, bool)
    for rows in stack.rows:
        is_original[rows] = False
    first = stack.rows[0][described.table_rows]
    keys = _read_row_keys(table, stack)
    originals = np.flatnonzero(is_original)
    if keys is not None and len(originals):
        # Stata's mlong layout shares its complete rows between the original and the imputations.
        originals = np.r_[originals, np.intersect1d(stack.rows[0], stack.rows[1])]
    original = _match_rows(originals, stack.rows[0], described.table_rows, keys)
    matches = [_match_rows(rows, stack.rows[0], described.table_rows, keys) for rows in stack.rows]
    copies = [rows for rows in matches if rows is not None]
    if keys is None and not _has_aligned_outcomes(cohort):
        original, copies = None, []
    if original is None and len(copies) < len(matches):
        return replace(cohort, described=replace(described, notes=[*described.notes, _UNKNOWN]))
    indices = {name: list(table.names).index(name) for name in described.columns}
    source = FeatureSource(table, np.ones(row_count, bool), {})
    cells_by_index = source.read_cells(list(indices.values()), settings.missing)
    columns = {}
    for name, column in described.columns.items():
        cells = cells_by_index[indices[name]]
        is_imputed = (
            _find_differences(cells, first, copies)
            if original is None
            else cells.is_missing[original]
        )
        columns[name] = replace(column, is_imputed=is_imputed)
    notes = [*described.notes, _FROM_DIFFERENCES if original is None else _FROM_ORIGINAL]
    return replace(cohort, described=replace(described, columns=columns, notes=notes))


def _read_row_keys(table: Table, stack: ImputationStack) -> Ints | None:
    if stack.id_name is None:
        return None
    return table.read_columns([(list(table.names).index(stack.id_name), ColumnKind.KEYS)])[0].keys


def _has_aligned_outcomes(cohort: Cohort) -> bool:
    """Return whether the imputations of `cohort` have the same outcomes in the same order."""
    parts = cohort.imputed.cohorts if cohort.imputed else []
    is_event = cohort.targets[0].outcome.is_event
    return all(np.array_equal(part.targets[0].outcome.is_event, is_event) for part in parts)


def _match_rows(rows: Ints, first: Ints, used: Ints, keys: Ints | None) -> Ints | None:
    """Return those of `rows` that match `first[used]` by `keys` or else by position, or None."""
    if keys is None:
        return rows[used] if len(rows) == len(first) else None
    expected = keys[first[used]]
    if not np.isin(expected, keys[rows]).all():
        return None
    order = np.argsort(keys[rows])
    return as_array(rows[order[np.searchsorted(keys[rows][order], expected)]])


def _find_differences(cells: ColumnData, first: Ints, copies: list[Ints]) -> Mask:
    """Return the mask of the `first` rows whose `cells` differ in any of `copies`."""
    numbers = np.nan_to_num(cells.numbers)
    is_different = np.zeros(len(first), bool)
    for rows in copies:
        is_different |= (numbers[rows] != numbers[first]) | (cells.keys[rows] != cells.keys[first])
    return is_different
