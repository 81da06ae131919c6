"""The reader of in-memory columns: lists, NumPy, pandas and polars."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calcheck.errors import CalcheckError
from calcheck.readers.casting import (
    NUMERIC_KINDS,
    exceeds_integer_precision,
    read_relation_columns,
    reject_rounded_ids,
)
from calcheck.readers.database import open_database
from calcheck.readers.source import check_row_count
from calcheck.readers.table import ColumnData, ColumnKind, ColumnRequest, NumberFormat, TimeFormat
from calcheck.readers.vector_columns import read_array_vectors
from calcheck.readers.vectors import extract_positive_class
from calcheck.stats.arrays import Floats, Ints, maximum
from calcheck.text import format_list, quote_value


@dataclass(frozen=True)
class ZonedTimestamps:
    """A column of timestamps with a time zone, for which NumPy has no dtype."""

    local: NDArray[Any]
    utc: NDArray[Any]


@dataclass(frozen=True)
class MemoryTable:
    """Named arrays of one length. `decimal` is the decimal mark of numbers stored as text."""

    names: Sequence[str]
    arrays: Sequence[Any]
    decimal: str | None = None

    def read_columns(
        self, requests: Sequence[ColumnRequest], max_rows: int | None = None
    ) -> list[ColumnData]:
        """Return the columns in `requests`, or raise if their lengths or pandas indexes differ."""
        names, kinds = [self.names[i] for i, _ in requests], [kind for _, kind in requests]
        columns = [_unpack_int128(_slice_rows(self.arrays[i], max_rows)) for i, _ in requests]
        utc_times = [
            _convert_to_utc(column) if kind is ColumnKind.INSTANTS else None
            for column, kind in zip(columns, kinds, strict=True)
        ]
        unwrapped = list(map(_unwrap_vectors, columns, kinds, strict=True))
        arrays = [
            _convert_to_vector(name, column) if risks is None else risks
            for name, column, risks in zip(names, columns, unwrapped, strict=True)
        ]
        if len(set(map(len, arrays))) > 1:
            lengths = (
                f"{quote_value(n)} has {len(a):,}" for n, a in zip(names, arrays, strict=True)
            )
            raise CalcheckError(f"The columns differ in length: {format_list(lengths)}.")
        check_row_count(len(arrays[0]), quote_value(names[0]))
        require_aligned_indexes(columns)
        parsed = [
            self._parse_array(name, array, kind, utc)
            if risks is None
            else _build_vector_data(risks)
            for name, array, risks, kind, utc in zip(
                names, arrays, unwrapped, kinds, utc_times, strict=True
            )
        ]
        return list(map(_add_category_order, parsed, columns, strict=True))

    def format_column(self, index: int, rows: Ints | slice = slice(None)) -> NDArray[Any]:
        """Return the cells at `rows` of the column at `index`, as strings."""
        column = _unpack_int128(self.arrays[index])
        return _format_cells(_convert_to_vector(self.names[index], column)[rows])

    def locate_row(self, row: int) -> str:
        """Return the zero-based position of `row`."""
        return f"position {row}"

    def _parse_array(
        self, name: str, array: NDArray[Any], kind: ColumnKind, utc_times: NDArray[Any] | None
    ) -> ColumnData:
        if kind is ColumnKind.INSTANTS and array.dtype.kind in "Miuf":
            return _build_instant_data(array, utc_times)
        nans = np.broadcast_to(np.nan, len(array))
        if array.dtype.kind == "M" and kind is ColumnKind.PROFILE:
            return ColumnData(nans, np.where(np.isnat(array), 0, _build_keys(array.view(np.int64))))
        if array.dtype.kind == "m" and kind is ColumnKind.PROFILE:
            array = array.astype("m8[s]") / np.timedelta64(1, "D")
        if array.dtype.kind in "biuf" and kind in NUMERIC_KINDS:
            return ColumnData(_cast_to_float64(array), np.broadcast_to(np.uint64(0), len(array)))
        if array.dtype.kind in "biuf" and kind is ColumnKind.KEYS:
            reject_rounded_ids(name, array)
            return ColumnData(nans, _build_keys(array))
        if array.dtype.kind == "M" and kind is ColumnKind.DATES:
            array = array.astype(min(array.dtype, np.dtype("M8[D]")))
        decimal = (
            self.decimal
            if kind in {ColumnKind.NUMBERS, ColumnKind.RISKS, ColumnKind.INSTANTS}
            else None
        )
        distinct, codes = _factorise(array, decimal)
        with open_database() as database:
            database.register("cells", {"cell": _format_cells(distinct)})
            requests = [(name, "cell::VARCHAR", kind)]
            (cells,) = read_relation_columns(database, "cells", requests, decimal=self.decimal)
        return cells.select_rows(codes)


def _slice_rows(column: Any, max_rows: int | None) -> Any:
    """Return the first `max_rows` of `column`. A scalar is left for `_convert_to_vector`."""
    if isinstance(column, ZonedTimestamps):
        return ZonedTimestamps(column.local[:max_rows], column.utc[:max_rows])
    has_rows = isinstance(column, Sequence) or len(getattr(column, "shape", ())) > 0
    return column[:max_rows] if max_rows is not None and has_rows else column


def _unpack_int128(column: Any) -> Any:
    """Return a polars `column` of 128-bit integers as a list, since NumPy has no such dtype."""
    return column.to_list() if "Int128" in str(getattr(column, "dtype", "")) else column


def _add_category_order(cells: ColumnData, column: Any) -> ColumnData:
    """Return `cells` with the order of `column`, if it is an ordered categorical or an Enum."""
    dtype = getattr(column, "dtype", None)
    if not cells.text_by_key:
        return cells
    if getattr(dtype, "ordered", False):  # pandas
        codes = getattr(column, "cat", column).codes
    elif type(dtype).__name__ == "Enum":  # polars
        codes = column.to_physical().fill_null(0)
    else:
        return cells
    is_text = cells.keys != 0
    _, first_rows = np.unique(np.asarray(codes)[is_text], return_index=True)
    keys = cells.keys[is_text][first_rows].tolist()
    return replace(cells, category_order=tuple(cells.text_by_key[key] for key in keys))


def _unwrap_vectors(column: Any, kind: ColumnKind) -> NDArray[Any] | None:
    """Return the matrix or the pairs' second elements in `column`, if `kind` takes them."""
    if kind is ColumnKind.VECTORS:
        matrix = read_array_vectors(column)
        return matrix if len(matrix) else None
    risks = extract_positive_class(column) if kind is ColumnKind.RISKS else None
    return risks if risks is not None and len(risks) else None


def _build_vector_data(risks: NDArray[Any]) -> ColumnData:
    keys = np.broadcast_to(np.uint64(0), len(risks))
    if risks.ndim == 2:
        keys = keys + np.uint64(not risks.shape[1])  # Without elements, no cell is a vector.
        return ColumnData(_cast_to_float64(risks.ravel()).reshape(risks.shape), keys)
    formats = np.broadcast_to(np.uint8(NumberFormat.PAIR), len(risks))
    return ColumnData(_cast_to_float64(risks), keys, number_formats=formats)


def _convert_to_utc(column: Any) -> NDArray[Any] | None:
    """Return the timestamps of `column` in UTC, or None if its type has no time zone."""
    dtype = getattr(column, "dtype", None)
    if isinstance(column, ZonedTimestamps):
        return column.utc
    if getattr(dtype, "time_zone", None):  # polars
        return np.asarray(column.dt.convert_time_zone("UTC").dt.replace_time_zone(None))
    if getattr(dtype, "tz", None):  # pandas
        return np.asarray(getattr(column, "dt", column).tz_convert(None))
    return None


def _build_instant_data(array: NDArray[Any], utc_times: NDArray[Any] | None) -> ColumnData:
    """Return the numbers or timestamps in `array` as INSTANTS, from `utc_times` if it is zoned."""
    if array.dtype.kind != "M":
        numbers, time_format = _cast_to_float64(array), TimeFormat.NUMBER
    else:
        times = (array if utc_times is None else utc_times).astype("M8[us]")
        numbers = (times - np.datetime64(0, "us")) / np.timedelta64(1, "s")
        is_date = np.datetime_data(array.dtype)[0] in "YMWD"
        naive_format = TimeFormat.DATE if is_date else TimeFormat.NAIVE
        time_format = naive_format if utc_times is None else TimeFormat.ZONED
    formats = np.where(np.isnan(numbers), np.uint8(TimeFormat.NUMBER), np.uint8(time_format))
    return ColumnData(numbers, np.broadcast_to(np.uint64(0), len(array)), number_formats=formats)


def _convert_to_array(values: Any) -> NDArray[Any]:
    """Return `np.asarray(values)`, but with local times and with long integers exact."""
    dtype = getattr(values, "dtype", None)
    if isinstance(values, ZonedTimestamps):
        values = values.local
    elif getattr(dtype, "time_zone", None):  # polars
        values = values.dt.replace_time_zone(None)
    elif getattr(dtype, "tz", None):  # pandas
        values = getattr(values, "dt", values).tz_localize(None)
    array = np.asarray(values)
    # NumPy converts nullable integers to floats.
    if array.ndim == 1 and exceeds_integer_precision(array):
        objects = np.array(list(values), object)
        if any(isinstance(value, int | np.integer) for value in objects):
            return objects
    return array


def _convert_to_vector(name: str, values: Any) -> NDArray[Any]:
    """Return `values` as a non-empty one-dimensional array, or raise. Only Python gets here."""
    try:
        array = _convert_to_array(values)
    except (ValueError, TypeError) as error:
        raise CalcheckError(f"{quote_value(name)} is not an array of values: {error}") from None
    if np.ma.is_masked(values):
        array = np.where(values.mask, None, array)  # type: ignore[call-overload]
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim == 2:
        raise CalcheckError(
            f"{quote_value(name)} has {array.shape[1]} columns. Pass the event's alone, such as "
            "predict_proba(X)[:, 1], or a dict of arrays for several models. "
            "For one class of several, add one_vs_rest=True. For all classes, give the outcome as "
            "one column of classes, and list them in the columns' order with category=."
        )
    if array.ndim != 1 or array.dtype.names:
        raise CalcheckError(
            f"{quote_value(name)} should hold one value per row; a column name needs data=. "
            "For times to an event, pass the status as the outcome, with follow_up= and at=."
        )
    if not len(array):
        raise CalcheckError(f"{quote_value(name)} has no rows.")
    return array


def require_aligned_indexes(columns: Sequence[Any]) -> None:
    """Raise if the pandas indexes of `columns` show that rows at one position do not correspond.

    A default range index, as `pd.Series(array)` has, is accepted beside a shuffled split.
    """
    indexes = [c.index for c in columns if hasattr(getattr(c, "index", None), "equals")]
    for left, right in combinations(indexes, 2):
        if len(left) != len(right) or left.equals(right):
            continue
        is_shared = left.isin(right)
        has_range = any(np.array_equal(index, np.arange(len(index))) for index in (left, right))
        is_shuffled = not (left.is_monotonic_increasing and right.is_monotonic_increasing)
        if is_shared.all() or (is_shared.any() and not (has_range and is_shuffled)):
            raise CalcheckError(
                "The pandas index labels are in different orders, or differ in part. Align them, "
                "or pass .to_numpy() to match rows by position."
            )


def _cast_to_float64(array: NDArray[Any]) -> Floats:
    """Return `array` as doubles. A float32 or float16 becomes its shortest decimal, as in a CSV.

    A plain cast makes float32 0.7 smaller than 0.7, which moves it across a threshold. Casting
    through strings gives the same values, but takes ten times as long.
    """
    doubles = array.astype(float)
    if array.dtype.kind != "f" or array.itemsize >= doubles.itemsize:
        return doubles
    precision = np.finfo(array.dtype).precision
    pending = np.flatnonzero(np.isfinite(doubles) & (doubles != 0))
    # Every value round-trips with at most 3 digits more than the type's guaranteed precision.
    for digit_count in range(precision, precision + 4):
        values = doubles[pending]
        scale = 10.0 ** maximum(digit_count - 1 - np.floor(np.log10(np.abs(values))), 0)
        rounded = np.rint(values * scale) / scale
        round_trips = rounded.astype(array.dtype) == values
        doubles[pending[round_trips]] = rounded[round_trips]
        pending = pending[~round_trips]
    return doubles


def _build_keys(numbers: NDArray[Any]) -> Ints:
    """Use each number's bits, so that keys agree between tables. Flipping bit 63 reserves key 0."""
    filled = np.nan_to_num(numbers)
    is_integral = numbers.dtype.kind != "f" or not (np.isinf(numbers).any() or (filled % 1).any())
    widened = filled.astype(np.int64) if is_integral else numbers.astype(float) + 0.0  # No -0.0.
    keys: Ints = np.where(np.isnan(numbers), 0, widened.view(np.uint64) ^ np.uint64(1 << 63))
    return keys


def _factorise(array: NDArray[Any], decimal: str | None) -> tuple[list[Any], Ints]:
    """Return the distinct values of `array`, and the index of each element among them."""
    if array.dtype != object:
        distinct, codes = np.unique(array, return_inverse=True)
        return list(distinct), codes
    code_by_text: dict[str, int] = {}
    texts = (format_cell(value, decimal) for value in array)
    codes = np.array([code_by_text.setdefault(text, len(code_by_text)) for text in texts])
    return list(code_by_text), codes


def _format_cells(values: Iterable[Any]) -> NDArray[Any]:
    """Return `values` as strings for DuckDB, which rejects unescaped lone surrogates."""
    texts = (format_cell(value).encode(errors="backslashreplace").decode() for value in values)
    return np.array(list(texts), object)


def format_duration(duration: timedelta) -> str:
    """Return `duration` as signed hours, minutes and seconds, such as `36:00:00`."""
    hours, remainder = divmod(abs(duration), timedelta(hours=1))
    sign = "-" if duration < timedelta() else ""
    fraction = f".{remainder.microseconds:06}" if remainder.microseconds else ""
    return f"{sign}{hours:02}:{remainder.seconds // 60:02}:{remainder.seconds % 60:02}{fraction}"


def format_cell(value: Any, decimal: str | None = None) -> str:
    """Return `value` as text. A number parses back to itself under the `decimal` setting."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")  # Keeps binary identifiers distinct.
    if isinstance(value, timedelta):
        return format_duration(value)
    if isinstance(value, float | np.floating | Decimal):
        text = str(value).removesuffix(".0")
        # With a fourth decimal, the point of 1.125 cannot be parsed as a thousands separator.
        is_ambiguous = decimal == "comma" and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text)
        return f"{text}0" if is_ambiguous else text
    return "" if value is None else str(value)
