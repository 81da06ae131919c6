"""Reading a table in which each row stands for a number of patients."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from calcheck import limits
from calcheck.cohort.columns.numbers import read_numbers
from calcheck.readers.table import Column, ColumnData, ColumnKind, Table
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats, Ints
from calcheck.text import quote_value


@dataclass(frozen=True)
class _ExpandedTable:
    """The `rows`, possibly repeated, of a table that has `source_row_count` rows."""

    table: Table
    names: Sequence[str]
    rows: Ints
    source_row_count: int

    def read_columns(
        self, requests: Sequence[tuple[int, ColumnKind]], max_rows: int | None = None
    ) -> list[ColumnData]:
        columns = map(self._expand_cells, self.table.read_columns(requests))
        if max_rows is None:
            return list(columns)
        return [cells.select_rows(np.arange(min(max_rows, len(cells.keys)))) for cells in columns]

    def locate_row(self, row: int) -> str:
        return self.table.locate_row(int(self.rows[row]))

    def expand_column(self, column: Column) -> Column:
        return replace(column, cells=self._expand_cells(column.cells), locate_row=self.locate_row)

    def _expand_cells(self, cells: ColumnData) -> ColumnData:
        # A dict may hold values that are no columns.
        return cells.select_rows(self.rows) if len(cells.keys) == self.source_row_count else cells


def expand_counts(
    table: Table, columns: dict[str, list[Column]], settings: DataSettings
) -> tuple[Table, dict[str, list[Column]], Floats | None]:
    """Return `table` and `columns` with one outcome per row, and any counts that `settings` name.

    A row of events out of a total becomes two rows. A row with a count of 0 is removed.
    """
    role = "total" if settings.total else "count"
    if not columns[role]:
        return table, columns, None
    (count_column,) = columns[role]
    count = _read_counts(count_column, role, settings.decimal)
    _reject_repeated_patients(columns["id"], role)
    rows = np.arange(source_row_count := len(count))
    event_column = columns["outcome"][0] if settings.total and columns["outcome"] else None
    if event_column:
        count, outcomes = _split_totals(event_column, count_column, settings.decimal)
        rows = rows.repeat(2)
    has_patients = count > 0
    view = _ExpandedTable(table, table.names, rows[has_patients], source_row_count)
    expanded = defaultdict(list, {key: [*map(view.expand_column, columns[key])] for key in columns})
    if event_column:
        keys = np.zeros_like(event_column.cells.keys, shape=len(view.rows))
        cells = ColumnData(outcomes[has_patients], keys)
        expanded["outcome"] = [replace(expanded["outcome"][0], cells=cells)]
    return view, expanded, count[has_patients]


def _read_counts(column: Column, role: str, decimal: str | None) -> Floats:
    count, advice = _read_whole_numbers(column, role, decimal), f"Check {format_setting(role)}."
    if (is_missing := np.isnan(count)).any():
        raise column.build_error(
            f"has no number of patients at {column.locate_row(int(is_missing.argmax()))}. Fill it "
            "in, or write 0 if there were none: leaving out a suppressed count would bias the "
            "results."
        )
    if len(count) and not count.any():
        raise column.build_error(f"is 0 in every row, so there are no patients. {advice}")
    if count.sum() > limits.PATIENTS:
        raise column.build_error(
            f"adds up to more than {limits.PATIENTS:,} patients, the limit. {advice}"
        )
    return count


def _read_whole_numbers(column: Column, role: str, decimal: str | None) -> Floats:
    values = read_numbers(column, decimal)
    if (is_invalid := (values < 0) | np.isinf(values)).any():
        raise column.build_error(
            f"has negative or infinite counts: {column.format_examples(is_invalid)}. Correct them."
        )
    if (is_fractional := values % 1 > 0).any():
        total = format_setting("total")
        advice = {
            "count": f"For sampling weights, use {format_setting('weight')}.",
            "total": f"{total} is the number of patients in the row.",
            "outcome": f"With {total}, the outcome is the number of events, not their share.",
        }[role]
        raise column.build_error(
            f"has counts that are not whole numbers: {column.format_examples(is_fractional)}. "
            f"{advice}"
        )
    return values


def _split_totals(outcome: Column, total: Column, decimal: str | None) -> tuple[Floats, Floats]:
    """Return the counts and outcomes of two rows per input row: its events, then its non-events."""
    event_count = _read_whole_numbers(outcome, "outcome", decimal)
    if (exceeds_total := event_count > total.cells.numbers).any():
        raise outcome.build_error(
            f"has more events than {quote_value(total.name)} has patients: "
            f"{outcome.format_examples(exceeds_total)}. Correct them, or check that "
            f"{format_setting('outcome')} and {format_setting('total')} are not swapped."
        )
    outcomes = np.where(np.isnan(event_count)[:, None], np.nan, [1.0, 0.0]).ravel()
    event_count = np.nan_to_num(event_count)
    return np.column_stack([event_count, total.cells.numbers - event_count]).ravel(), outcomes


def _reject_repeated_patients(id_columns: list[Column], role: str) -> None:
    for column in id_columns:
        keys = column.cells.keys[column.cells.keys != 0]
        if 1 < len(np.unique(keys)) < len(keys):
            raise column.build_error(
                f"shows patients with several rows, but {format_setting(role)} takes every row as "
                "other, independent patients. Give one row for each observation or, if that column "
                f"does not identify patients, add {format_setting('detect_id', False)}."
            )
