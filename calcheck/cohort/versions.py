"""Reading the model version of each row, and splitting a cohort by it."""

from dataclasses import replace

import numpy as np

from calcheck import limits
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.dates import Days
from calcheck.cohort.columns.groups import Grouping, sort_naturally
from calcheck.cohort.columns.missing_codes import read_columns
from calcheck.cohort.ledger import select_usable_rows
from calcheck.cohort.stages.load import LoadedRows
from calcheck.readers.column_spec import ColumnSpec, is_identifying_name
from calcheck.readers.table import Column, ColumnKind
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Ints, Mask, as_array


def add_versions(cohort: Cohort, loaded: LoadedRows, column_name: str) -> Cohort:
    """Return `cohort` with the versions in the column `column_name` of `loaded` in its timeline.

    They are ordered by their first dates, so appended rows do not change the index of a version.
    """
    if (timeline := cohort.timeline) is None:
        return cohort
    index = ColumnSpec("model_column", column_name).find_index(
        loaded.table.names, loaded.source_name
    )
    (column,) = read_columns(loaded.table, [(index, ColumnKind.TEXT)], ())
    rows, keys = timeline.unfiltered_rows, column.cells.keys
    _require_valid_versions(column, rows.is_used)
    distinct, codes = np.unique(_fill_missing_keys(keys, rows.days), return_inverse=True)
    names = [column.cells.text_by_key[key] for key in distinct.tolist()]
    ranks = {name: rank for rank, name in enumerate(sort_naturally(names))}
    starts = [np.fmin.reduce(rows.days[codes == code]) for code in range(len(names))]
    order = np.lexsort(([ranks[name] for name in names], np.array(starts)))
    versions = Grouping(column.name, [names[code] for code in order], np.argsort(order)[codes])
    return replace(cohort, timeline=replace(timeline, versions=versions))


def _require_valid_versions(column: Column, is_used: Mask) -> None:
    setting = format_setting("model_column")
    if is_identifying_name(column.name):
        raise column.build_error(
            f"({setting}) identifies patients, and results never hold identifiers."
        )
    if (is_unnamed := (column.cells.keys == 0) & is_used).any():
        raise column.build_error(
            f"({setting}) is empty at {column.locate_row(int(is_unnamed.argmax()))}. Name the "
            "version of every prediction."
        )
    if (version_count := column.cells.count_distinct()) > limits.VERSIONS:
        raise column.build_error(
            f"({setting}) has {version_count:,} values, and the limit is {limits.VERSIONS} "
            f"versions. Keep some of them with {format_setting('where')}."
        )


def _fill_missing_keys(keys: Ints, days: Days) -> Ints:
    """Give a row without a version, as when scoring failed, that of the previous row by date."""
    if keys.all():
        return keys
    order = np.argsort(days, kind="stable")
    is_named = keys[order] != 0
    source = np.maximum.accumulate(np.where(is_named, np.arange(len(keys)), is_named.argmax()))
    return as_array(keys[order][source][np.argsort(order)])


def select_unfiltered_rows(cohort: Cohort, mask: Mask) -> Cohort:
    """Return the single-target `cohort` as if only the unfiltered rows in `mask` had been read."""
    assert cohort.timeline
    rows = cohort.timeline.unfiltered_rows.select_rows(mask)
    _, ledger = select_usable_rows(rows.masks_by_reason, rows.is_event, rows.count, rows.weight)
    selected = cohort.select_rows(mask[cohort.timeline.unfiltered_rows.is_used])
    assert selected.timeline
    return replace(
        selected,
        timeline=replace(selected.timeline, unfiltered_rows=rows, versions=None),
        ledger=ledger,
        input=replace(ledger.update_input(cohort.input), without_prediction=None),
        notes=[],
    )
