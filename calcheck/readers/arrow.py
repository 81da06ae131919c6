"""Converting a table with Arrow's PyCapsule stream interface to NumPy columns."""

from typing import Any

import duckdb
import nanoarrow
import numpy as np
from numpy.typing import NDArray

from calcheck.errors import CalcheckError
from calcheck.readers.casting import exceeds_integer_precision
from calcheck.readers.database import open_database
from calcheck.readers.memory import ZonedTimestamps
from calcheck.readers.time_zones import ZONED_TYPES, convert_to_local_time


def list_arrow_columns(table: Any) -> list[tuple[str, Any]]:
    """Return the names and columns of `table`, whose stream is consumed exactly once."""
    try:
        batches = nanoarrow.Array(table)
        if batches.schema.type != nanoarrow.Type.STRUCT:
            raise CalcheckError("A table is needed, but this Arrow stream is a single column.")
        fields = list(batches.schema.fields)
        with open_database() as database:
            relation = database.from_arrow(batches)
            select_list = ", ".join(
                _build_select_list(index, str(sql_type), fields[index])
                for index, sql_type in enumerate(relation.types)
            )
            arrays = relation.project(select_list).fetchnumpy()
    except (duckdb.Error, RuntimeError, ValueError) as error:
        raise CalcheckError(f"Cannot read the Arrow table: {error}") from error
    return [(field.name, _pop_column(arrays, index)) for index, field in enumerate(fields)]


def _build_select_list(index: int, sql_type: str, field: Any) -> str:
    """Return SQL for the column at `index`, in types that NumPy holds exactly."""
    column = f"#{index + 1}"
    if sql_type in ZONED_TYPES:
        local, utc = (convert_to_local_time(column, zone) for zone in (field.timezone, "UTC"))
        return f"{local} AS c{index}, {utc} AS utc{index}"
    # A double would round a long identifier, and an ENUM would need pandas.
    is_long_integer = sql_type.endswith(("HUGEINT", ",0)"))
    needs_text = is_long_integer or sql_type.startswith(("ENUM", "UUID"))
    return f"{column}{'::VARCHAR' if needs_text else ''} AS c{index}"


def _pop_column(arrays: dict[str, Any], index: int) -> NDArray[Any] | ZonedTimestamps:
    values, utc = _fill_nulls(arrays.pop(f"c{index}")), arrays.pop(f"utc{index}", None)
    return values if utc is None else ZonedTimestamps(values, _fill_nulls(utc))


def _fill_nulls(array: Any) -> Any:
    """Return `array` with NaN or NaT for nulls where that is exact: masked arrays parse slowly."""
    if not np.ma.is_masked(array):
        return np.asarray(array)
    if array.dtype.kind in "iu" and not exceeds_integer_precision(array.compressed().astype(float)):
        array = array.astype(float)
    if array.dtype.kind in "fMm":
        array = array.filled(np.array("nan" if array.dtype.kind == "f" else "NaT", array.dtype))
    return array
