"""Splitting a table of stacked imputations into the rows of each imputation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calcheck import limits
from calcheck.cohort.detectors.id_names import rank_id_columns
from calcheck.readers.table import Column, ColumnKind, Table
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Ints

# Each program's column for the imputation number, and for the row number if it writes one.
_LAYOUTS = {".imp": ".id", "_mi_m": "_mi_id", "_mj": "_mi", "_imputation_": "", "imputation_": ""}
_ORIGINAL_DATA_LABEL = "original data"  # SPSS's label for imputation 0.


@dataclass(frozen=True)
class ImputationStack:
    """The label and row indices of each imputation, and the `column` at `index` that numbers them.

    `row_number_index` locates the imputation program's row number. `id_name` names a column that
    identifies the same rows in every imputation.
    """

    column: Column
    index: int
    labels: list[str]
    rows: list[Ints]
    has_original_data: bool
    row_number_index: int | None
    id_name: str | None


def is_imputation_name(name: str) -> bool:
    """Return whether `name` is an imputation program's name for the imputation number."""
    return normalise_layout_name(name) in _LAYOUTS


def normalise_layout_name(name: str) -> str:
    """Return `name` in lower case, without the X that R puts before a leading underscore."""
    name = name.strip().casefold()
    return name[1:] if name.startswith("x_") else name


def read_imputation_stack(
    table: Table, candidate_names: Sequence[str], column: Column, settings: DataSettings
) -> ImputationStack | None:
    """Return the imputations that `column` numbers in `table`; None if undeclared and all 0.

    Row numbers and, if `settings` allow, identifiers are looked for among `candidate_names`.
    """
    original_rows, rows = _split_rows(column)
    if not rows and not (settings.imputation and len(original_rows)):
        return None
    _require_several_imputations(column, len(rows))
    names, layout = (
        list(map(normalise_layout_name, candidate_names)),
        normalise_layout_name(column.name),
    )
    row_number_name = _LAYOUTS.get(layout)
    id_indices = (
        [names.index(row_number_name)] if row_number_name and row_number_name in names else []
    )
    row_number_index = next(iter(id_indices), None)
    id_indices += rank_id_columns(candidate_names) if settings.detect_id else []
    ids = table.read_columns([(i, ColumnKind.KEYS) for i in id_indices]) if id_indices else []
    labels = [column.format_value(int(indices[0])) for indices in rows]
    if layout == "_mi_m" and row_number_index is not None:
        rows = _add_complete_rows(table, names, original_rows, rows, ids[0].keys)
    elif len(original_rows) > len(rows[0]) and layout not in {".imp", "imputation_"}:
        raise column.build_error(
            f"has {len(original_rows):,} rows in copy 0 but {len(rows[0]):,} in imputation "
            f"{labels[0]}, as if only incomplete rows were repeated. Each imputation must hold "
            "every patient. In Stata, keep _mi_m and _mi_id, or run: mi convert flong."
        )
    id_pairs = zip(id_indices, ids, strict=True)
    id_name = next((table.names[i] for i, cells in id_pairs if _is_row_key(cells.keys, rows)), None)
    index, has_original_data = list(table.names).index(column.name), len(original_rows) > 0
    return ImputationStack(
        column, index, labels, rows, has_original_data, row_number_index, id_name
    )


def _split_rows(column: Column) -> tuple[Ints, list[Ints]]:
    """Return the row indices of the original data, and those of each imputation."""
    cells = column.cells
    numbers, is_text = cells.numbers.copy(), cells.keys != 0
    if (is_missing := cells.is_missing).any():
        raise column.build_error(
            "numbers the imputations, but is empty at "
            f"{column.locate_row(int(is_missing.argmax()))}. Give every row its imputation, or 0 "
            "for the original data."
        )
    if is_text.any():
        codes = np.unique(cells.keys[is_text], return_inverse=True)[1]
        numbers[is_text] = np.nanmax(np.r_[numbers, 0]) + 1 + codes
        numbers[cells.match_text(lambda text: text.casefold() == _ORIGINAL_DATA_LABEL)] = 0
    imputed_rows = np.flatnonzero(numbers)
    order = imputed_rows[np.argsort(numbers[imputed_rows], kind="stable")]
    starts = np.flatnonzero(np.diff(numbers[order])) + 1
    if len(starts) >= limits.IMPUTATIONS:
        raise column.build_error(
            f"has {len(starts) + 1:,} different values, and the limit is {limits.IMPUTATIONS:,} "
            f"imputations. Check {format_setting('imputation')}."
        )
    return np.flatnonzero(numbers == 0), np.split(order, starts) if len(order) else []


def _require_several_imputations(column: Column, count: int) -> None:
    if count < 2:
        raise column.build_error(
            f"shows {'one imputation' if count else 'only copy 0, the original data'}, and "
            "pooling needs at least two. Stack all the imputations in one file. To take these "
            "rows as complete data, with intervals that ignore any imputation, remove the column."
        )


def _add_complete_rows(
    table: Table, names: list[str], original_rows: Ints, rows: list[Ints], keys: Ints
) -> list[Ints]:
    """Add to each of `rows` the complete rows, which Stata's mlong layout stores only once."""
    complete_rows = original_rows[~np.isin(keys[original_rows], keys[np.concatenate(rows)])]
    if len(complete_rows) and "_mi_miss" in names:
        (flags,) = table.read_columns([(names.index("_mi_miss"), ColumnKind.NUMBERS)])
        complete_rows = complete_rows[flags.numbers[complete_rows] != 1]
    return [np.r_[complete_rows, indices] for indices in rows]


def _is_row_key(keys: Ints, rows: list[Ints]) -> bool:
    """Return whether each imputation's `rows` hold the same `keys`, once each."""
    distinct = np.unique(keys[rows[0]])
    is_same = (np.array_equal(np.sort(keys[indices]), distinct) for indices in rows)
    return bool(distinct.all() and all(is_same))
