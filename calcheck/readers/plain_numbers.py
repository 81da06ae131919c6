"""The fast path for many text columns that hold only plain numbers and missing values.

DuckDB takes longer to plan the general parser of `cell_sql` than to cast thousands of cells.
"""

from collections.abc import Mapping

import numpy as np
lazy from duckdb import DuckDBPyConnection

from calcheck.readers.database import limit_rows
from calcheck.readers.table import NA, ColumnData, NumberFormat
from calcheck.stats.arrays import Floats

_MIN_COLUMN_COUNT = 4  # For fewer, the extra queries cost more than they save.
_PROBE_ROW_COUNT = 200
# Sentinels for `NA`, and for a cell that needs the general parser.
_NA_VALUE, _UNPARSED_VALUE = 1e308, -1e308


def read_plain_columns(
    database: DuckDBPyConnection, relation: str, columns: Mapping[int, str]
) -> dict[int, ColumnData]:
    """Return, by key, those text `columns` of `relation` that a plain cast parses completely."""
    if len(columns) < _MIN_COLUMN_COUNT:
        return {}
    probed = _cast_columns(database, limit_rows(relation, _PROBE_ROW_COUNT), columns)
    if len(probed) < _MIN_COLUMN_COUNT:
        return {}
    arrays = _cast_columns(database, relation, {key: columns[key] for key in probed})
    return {key: _build_cells(numbers) for key, numbers in arrays.items()}


def _cast_columns(
    database: DuckDBPyConnection, relation: str, columns: Mapping[int, str]
) -> dict[int, Floats]:
    """Return the numbers of those `columns` that have no unparsed cell."""
    outputs = ", ".join(
        f"CASE WHEN contains({column}, '_') THEN {_UNPARSED_VALUE} "  # DuckDB parses 1_2 as 12.
        f"ELSE coalesce(try_cast({column} AS DOUBLE), CASE WHEN {column} = '{NA}' THEN {_NA_VALUE} "
        f"WHEN {column} <> '' THEN {_UNPARSED_VALUE} ELSE 'nan'::DOUBLE END) END AS numbers{key}"
        for key, column in columns.items()
    )
    result = database.execute(f"SELECT {outputs} FROM {relation}").fetchnumpy()
    arrays = {key: np.asarray(result[f"numbers{key}"]) for key in columns}
    return {key: numbers for key, numbers in arrays.items() if _UNPARSED_VALUE not in numbers}


def _build_cells(numbers: Floats) -> ColumnData:
    keys = np.broadcast_to(np.uint64(0), len(numbers))
    if not (is_na := numbers == _NA_VALUE).any():
        return ColumnData(numbers, keys)
    numbers[is_na] = np.nan
    return ColumnData(numbers, keys, number_formats=is_na * np.uint8(NumberFormat.NA))
