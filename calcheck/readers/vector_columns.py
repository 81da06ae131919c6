"""Columns whose cells are vectors, with an element for each target."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from duckdb import DuckDBPyConnection

from calcheck.readers.database import quote_sql_string
from calcheck.readers.table import (
    MISSING_TOKENS,
    Column,
    ColumnData,
    ColumnKind,
    ColumnRequest,
    Table,
)
from calcheck.readers.vectors import stack_vectors

# The list at the end of a cell, alone or as the values of Spark's struct.
_LIST = r"[\[({]\s*([^\[\](){}]*?)\s*[\])}][\s\])}]*$"
_SAMPLE_ROW_COUNT = 200


def read_relation_vectors(database: DuckDBPyConnection, relation: str, column: str) -> ColumnData:
    """Return the SQL expression `column` of `relation` as `ColumnKind.VECTORS`."""
    tokens = ", ".join(map(quote_sql_string, MISSING_TOKENS))
    elements = f"regexp_extract(cell, {quote_sql_string(_LIST)}, 1)"
    separated = f"string_split(translate({elements}, ',;\n\t', '    '), ' ')"
    vectors = (
        f"SELECT try_cast(list_filter({separated}, lambda x: x <> '') AS DOUBLE[]) AS vector, "
        f"coalesce(lower(trim(cell)) IN ({tokens}), true) AS is_missing "
        f"FROM (SELECT ({column})::VARCHAR AS cell FROM {relation})"
    )
    # A leading element holds the length: -1 for a missing cell.
    length = "if(is_missing, -1, len(vector))::DOUBLE"
    query = f"SELECT unnest(list_prepend({length}, vector)) AS value, "
    query += f"generate_subscripts(list_prepend(0, vector), 1) = 1 AS is_first FROM ({vectors})"
    result = database.execute(query).fetchnumpy()
    values = np.ma.filled(result["value"], np.nan)
    starts = np.flatnonzero(result["is_first"])
    lengths = values[starts].astype(int)
    width = int(np.bincount(lengths.clip(min=0), lengths > 0, 1).argmax())
    numbers = np.full((len(starts), width), np.nan)
    numbers[lengths == width] = values[starts[lengths == width, None] + np.arange(1, width + 1)]
    return ColumnData(
        numbers, (((lengths != width) | (width == 0)) & (lengths >= 0)).astype(np.uint64)
    )


def read_array_vectors(values: Any) -> Any:
    """Return `values`, a matrix or a column of lists, as a float matrix with NaN where missing.

    For anything else, the matrix has no columns.
    """
    matrix = values if len(getattr(values, "shape", ())) == 2 else stack_vectors(values)
    if matrix is None or np.asarray(matrix).dtype.kind not in "fiu":
        return np.zeros((len(values) if isinstance(values, Sized) else 0, 0))
    array = np.asarray(matrix)
    return np.where(np.ma.getmask(matrix), np.nan, array) if np.ma.is_masked(matrix) else array


def count_elements(table: Table, index: int) -> int:
    """Return the length of the vectors in the column of `table` at `index`, or 0 without any."""
    request = (index, ColumnKind.VECTORS)
    (cells,) = table.read_columns([request], _SAMPLE_ROW_COUNT)
    if not cells.numbers.shape[1] and not cells.keys.any():  # The leading cells are missing.
        (cells,) = table.read_columns([request])
    return int(cells.numbers.shape[1])


@dataclass(frozen=True)
class VectorTable:
    """The columns of `table`, and then `width` more for each vector column at `indices`."""

    table: Table
    names: Sequence[str]
    indices: Sequence[int]
    width: int

    def read_columns(
        self, requests: Sequence[ColumnRequest], max_rows: int | None = None
    ) -> list[ColumnData]:
        """Return each column in `requests`, or its first `max_rows`."""
        offset = len(self.table.names)
        sources = [
            (i, kind)
            if i < offset
            else (self.indices[(i - offset) // self.width], ColumnKind.VECTORS)
            for i, kind in requests
        ]
        unique = list(dict.fromkeys(sources))
        cells = dict(zip(unique, self.table.read_columns(unique, max_rows), strict=True))
        for index, kind in unique:
            if kind is ColumnKind.VECTORS:
                self._require_vectors(index, cells[index, kind])
        return [
            cells[source]
            if i < offset
            else _select_element(cells[source], (i - offset) % self.width)
            for (i, _), source in zip(requests, sources, strict=True)
        ]

    def locate_row(self, row: int) -> str:
        """Return the location of `row` in the underlying table."""
        return self.table.locate_row(row)

    def _require_vectors(self, index: int, cells: ColumnData) -> None:
        if cells.keys.any() or cells.numbers.shape[1] not in (0, self.width):
            column = Column(self.table.names[index], cells, self.locate_row)
            raise column.build_error(
                f"should hold {self.width:,} numbers in each row, one for each target, but does "
                f"not at {self.locate_row(int(cells.keys.argmax()))}. Correct it."
            )


def _select_element(cells: ColumnData, position: int) -> ColumnData:
    if not cells.numbers.shape[1]:
        return ColumnData(np.full(len(cells.keys), np.nan), cells.keys)
    return ColumnData(np.ascontiguousarray(cells.numbers[:, position]), cells.keys)
