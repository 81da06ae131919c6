"""Adding the rows that the filter stage omitted to a cohort's ledger."""

from dataclasses import replace

import numpy as np

from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.missing_codes import read_columns
from calcheck.cohort.columns.outcome import find_events
from calcheck.cohort.ledger import RowTotals
from calcheck.cohort.stages.filter import FilteredRows, list_public_conditions
from calcheck.readers.column_spec import ColumnSpec
from calcheck.readers.table import ColumnData, ColumnKind, Table
from calcheck.readers.table_view import TableView
from calcheck.settings.fields import DataSettings
from calcheck.stats.arrays import Floats, Mask, as_array


def add_filtered_rows(cohort: Cohort, filtered: FilteredRows, settings: DataSettings) -> Cohort:
    """Return `cohort` with the rows that `filtered` omits under `settings` in its ledger."""
    table, summary = filtered.view.table, cohort.input
    is_counted = _select_first_copy(filtered, cohort)
    excluded_counts = _read_counts(table, filtered.is_excluded & is_counted, settings)
    undefined = _total_rows(table, filtered.is_undefined & is_counted, cohort, settings)
    ledger = cohort.ledger.add_excluded("filtered_out", int(excluded_counts.sum()))
    ledger = ledger.add_dropped("undefined_condition", undefined)
    conditions = list_public_conditions(settings, summary.id)
    return replace(
        cohort,
        ledger=ledger,
        input=replace(ledger.update_input(summary), where=conditions),
        notes=[filtered.build_note(conditions), *cohort.notes],
    )


def _select_first_copy(filtered: FilteredRows, cohort: Cohort) -> Mask:
    """Return the mask of one imputation's and one model's rows, which are what a ledger counts."""
    table, summary = filtered.view.table, cohort.input
    is_counted = np.ones(len(filtered.is_excluded), bool)
    for name in filter(None, [summary.imputation, summary.model_column]):
        (cells,) = table.read_columns([(list(table.names).index(name), ColumnKind.KEYS)])
        is_counted &= cells.keys == cells.keys[filtered.view.rows[-1]]  # Copy 0 comes first.
    return is_counted


def _total_rows(table: Table, rows: Mask, cohort: Cohort, settings: DataSettings) -> RowTotals:
    if not rows.any():
        return RowTotals()
    summary, counts = cohort.input, _read_counts(table, rows, settings)
    event_count = 0
    if summary.outcome and summary.outcome in table.names:
        outcomes = _read_cells(table, summary.outcome, rows, settings)
        if summary.total:
            event_count = int(_replace_invalid(outcomes.numbers).sum())
        elif summary.event:
            event_count = int(counts[find_events(outcomes, summary.event)].sum())
    weight = 0.0
    if summary.weight:
        weights = _read_cells(table, summary.weight, rows, settings).numbers
        weight = float(_replace_invalid(weights) @ counts)
    return RowTotals(int(counts.sum()), event_count, weight)


def _read_counts(table: Table, rows: Mask, settings: DataSettings) -> Floats:
    """Return the number of patients in each of `rows`."""
    if name := settings.total or settings.count:
        return _replace_invalid(_read_cells(table, name, rows, settings).numbers)
    return np.ones(np.count_nonzero(rows))


def _read_cells(table: Table, name: str, rows: Mask, settings: DataSettings) -> ColumnData:
    index = ColumnSpec("where", name).find_candidates(table.names)[0]
    view = TableView(table, table.names, np.flatnonzero(rows))
    return read_columns(view, [(index, ColumnKind.NUMBERS)], settings.missing)[0].cells


def _replace_invalid(amounts: Floats) -> Floats:
    """Return `amounts` with 0 for each invalid one, since omitted rows are not validated."""
    return as_array(np.where(np.isfinite(amounts) & (amounts > 0), amounts, 0))
