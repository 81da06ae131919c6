"""Parsing the columns of a DuckDB relation, and single values by the same rules."""

import re
from collections.abc import Collection, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from duckdb import DuckDBPyConnection

from calcheck import limits
from calcheck.errors import CalcheckError
from calcheck.readers import cell_sql
from calcheck.readers.database import limit_rows, open_database, track_query_progress
from calcheck.readers.instant_sql import convert_to_seconds
from calcheck.readers.plain_numbers import read_plain_columns
from calcheck.readers.table import ColumnData, ColumnKind, NumberFormat, TimeFormat
from calcheck.readers.time_zones import ZONED_TYPES
from calcheck.readers.vector_columns import read_relation_vectors
from calcheck.stats.arrays import as_array
from calcheck.text import quote_value

NUMERIC_KINDS = {ColumnKind.NUMBERS, ColumnKind.RISKS, ColumnKind.PROFILE}
_MIN_PLAIN_RISKS = 4  # Fewer are parsed faster in the one query of all columns.
_LEADING_ROW_COUNT = 50_000  # Most categories occur this early, which saves a second full scan.
_NUMERIC_TYPE = r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL.*"


class _SelectLists(NamedTuple):
    """The SELECT lists that parse a column. Each uses the aliases that the earlier ones define."""

    text: str
    number: str
    key: str
    outputs: str

    def wrap_text_query(self, text_query: str) -> str:
        """Return a subquery that adds the numbers and keys to the columns of `text_query`."""
        return f"(SELECT *, {self.key} FROM (SELECT *, {self.number} FROM ({text_query})))"


def read_relation_columns(
    database: DuckDBPyConnection,
    relation: str,
    requests: Sequence[tuple[str, str, ColumnKind]],
    *,
    decimal: str | None,
) -> list[ColumnData]:
    """Return a column of `relation` for each (display name, SQL expression, kind) in `requests`.

    The `decimal` mark applies to text only: a column of a numeric type keeps its values.
    """
    sql_types = database.sql(f"SELECT {', '.join(r[1] for r in requests)} FROM {relation}").types
    plain_kinds = {ColumnKind.PROFILE}
    if decimal is None and sum(r[2] is ColumnKind.RISKS for r in requests) >= _MIN_PLAIN_RISKS:
        plain_kinds.add(ColumnKind.RISKS)
    texts = {
        index: column
        for index, (_, column, kind) in enumerate(requests)
        if kind in plain_kinds and str(sql_types[index]) == "VARCHAR" and decimal != "comma"
    }
    with track_query_progress(database, "Parsing"):
        columns = read_plain_columns(database, relation, texts)
        for index, (_, column, kind) in enumerate(requests):
            if kind is ColumnKind.VECTORS:
                columns[index] = read_relation_vectors(database, relation, column)
    if unread := [index for index in range(len(requests)) if index not in columns]:
        typed_requests = [(*requests[index], str(sql_types[index])) for index in unread]
        parsed = _parse_columns(database, relation, typed_requests, decimal)
        columns.update(zip(unread, parsed, strict=True))
    return [columns[index] for index in range(len(requests))]


def _parse_columns(
    database: DuckDBPyConnection,
    relation: str,
    requests: Sequence[tuple[str, str, ColumnKind, str]],
    decimal: str | None,
) -> list[ColumnData]:
    """Return a column for each (display name, SQL expression, kind, SQL type) in `requests`."""
    selects = []
    for index, (name, column, kind, sql_type) in enumerate(requests):
        if kind is ColumnKind.KEYS and sql_type in {"FLOAT", "DOUBLE"}:
            max_id = f"coalesce(max(abs({column})) FILTER (isfinite({column})), 0) AS id"
            result = database.sql(f"SELECT {max_id} FROM {relation}").fetchnumpy()
            reject_rounded_ids(name, as_array(result["id"]))
        selects.append(_build_select_lists(index, column, kind, sql_type, decimal))
    combined = _SelectLists(*map(", ".join, zip(*selects, strict=True)))
    parsed = combined.wrap_text_query(f"SELECT {combined.text} FROM {relation}")
    with track_query_progress(database, "Parsing"):
        arrays = database.execute(f"SELECT {combined.outputs} FROM {parsed}").fetchnumpy()
    columns = [_pop_column(arrays, index) for index in range(len(requests))]
    for index, (name, _, kind, _) in enumerate(requests):
        if kind not in {ColumnKind.KEYS, ColumnKind.PROFILE} and columns[index].keys.any():
            leading_rows = limit_rows(relation, _LEADING_ROW_COUNT)
            text_by_key = _fetch_text_by_key(database, leading_rows, selects[index], index, name)
            if len(text_by_key) < np.count_nonzero(np.unique_values(columns[index].keys)):
                text_by_key = _fetch_text_by_key(database, relation, selects[index], index, name)
            columns[index].text_by_key.update(text_by_key)
    return columns


def _build_select_lists(
    i: int, column: str, kind: ColumnKind, sql_type: str, decimal: str | None
) -> _SelectLists:
    if kind in NUMERIC_KINDS and re.fullmatch(_NUMERIC_TYPE, sql_type):
        return _SelectLists(
            text=f"{cell_sql.cast_to_double(column, sql_type)} AS v{i}",
            number=f"v{i} AS n{i}",
            key=f"0 AS k{i}",
            outputs=f"coalesce(n{i}, 'nan'::DOUBLE) AS numbers{i}",
        )
    if kind is ColumnKind.INSTANTS and re.fullmatch(f"{_NUMERIC_TYPE}|DATE|TIMESTAMP.*", sql_type):
        return _build_typed_instant_lists(i, column, sql_type)
    text = cell_sql.cast_to_text(column, kind, sql_type)
    return _SelectLists(
        text=f"{text} AS t{i}, {cell_sql.parse_plain_number(f't{i}', kind, decimal)} AS v{i}",
        number=f"coalesce(v{i}, {cell_sql.parse_any_number(f't{i}', kind, decimal)}) AS n{i}",
        key=f"{cell_sql.render_text_hash(i, kind)} AS k{i}",
        outputs=", ".join(cell_sql.list_outputs(i, kind)),
    )


def _build_typed_instant_lists(i: int, column: str, sql_type: str) -> _SelectLists:
    if sql_type in ZONED_TYPES:
        column, time_format = convert_to_seconds(f"{column}::TIMESTAMPTZ"), TimeFormat.ZONED
    elif sql_type.startswith(("DATE", "TIMESTAMP")):
        column = convert_to_seconds(f"{column}::TIMESTAMP")
        time_format = TimeFormat.DATE if sql_type == "DATE" else TimeFormat.NAIVE
    else:
        column, time_format = cell_sql.cast_to_double(column, sql_type), TimeFormat.NUMBER
    lists = _build_select_lists(i, column, ColumnKind.NUMBERS, "DOUBLE", None)
    formats = f"if(n{i} IS NULL, {TimeFormat.NUMBER:d}, {time_format:d})::UTINYINT AS formats{i}"
    return lists._replace(outputs=f"{lists.outputs}, {formats}")


def _pop_column(arrays: dict[str, Any], i: int) -> ColumnData:
    """Remove column `i` from `arrays`, separating any keys that were packed into its numbers."""
    keys, numbers, formats = (arrays.pop(f"{p}{i}", None) for p in ("keys", "numbers", "formats"))
    row_count = len(numbers if keys is None else keys)
    if (
        keys is None
        and formats is not None
        and (is_text := formats == NumberFormat.TEXT.value).any()
    ):
        keys = np.where(is_text, numbers, 0).astype(np.uint64)
        numbers[is_text] = np.nan
    return ColumnData(
        numbers=np.broadcast_to(np.nan, row_count) if numbers is None else numbers,
        keys=np.broadcast_to(np.uint64(0), row_count) if keys is None or not keys.any() else keys,
        number_formats=formats,
    )


def _fetch_text_by_key(
    database: DuckDBPyConnection, relation: str, select: _SelectLists, i: int, name: str
) -> dict[int, str]:
    distinct = f"SELECT DISTINCT * FROM (SELECT {select.text} FROM {relation}) WHERE v{i} IS NULL"
    rows = database.sql(
        f"SELECT k{i}, {cell_sql.normalise_text(f't{i}')} FROM {select.wrap_text_query(distinct)} "
        f"WHERE k{i} <> 0 LIMIT {limits.TEXT_VALUES + 1}"
    ).fetchall()
    if len(rows) > limits.TEXT_VALUES:
        raise CalcheckError(
            f"Column {quote_value(name)} has more than the limit of {limits.TEXT_VALUES:,} "
            f"different "
            "values that are not numbers. Check that it is the column you meant."
        )
    return dict(rows)


def parse_numbers(
    texts: Collection[str], database: DuckDBPyConnection | None = None
) -> list[float | None]:
    """Return each of `texts` parsed as a cell would be; None for a non-number or a percentage.

    Connecting takes 25 ms, so pass many texts at once, or an open `database`.
    """
    if not texts:
        return []
    # Hexadecimal, because an SQL string cannot hold every character.
    encoded = ",".join(text.encode(errors="replace").hex() for text in texts)
    relation = f"(SELECT decode(unhex(unnest(string_split('{encoded}', ',')))) AS t)"
    number_sql = cell_sql.parse_any_number("t", ColumnKind.NUMBERS, None)
    query = f"SELECT CASE WHEN NOT contains(t, '%') THEN {number_sql} END FROM {relation}"
    with nullcontext(database) if database else open_database() as connection:
        return [number for (number,) in connection.sql(query).fetchall()]


def exceeds_integer_precision(array: NDArray[Any]) -> bool:
    """Return whether `array` has floats so large that its dtype skips integers near them."""
    if array.dtype.kind != "f":
        return False
    limit = 2.0 ** (np.finfo(array.dtype).nmant + 1)
    return bool((np.isfinite(array) & (np.abs(array) >= limit)).any())


def reject_rounded_ids(name: str, ids: NDArray[Any]) -> None:
    """Raise if the `ids` of column `name` are floats that rounding may have made equal."""
    if exceeds_integer_precision(ids):
        raise CalcheckError(
            f"Column {quote_value(name)} holds long identifiers as floating-point numbers, "
            f"which have "
            "lost their last digits, so different patients may share one. Take them from their "
            "source again as text or integers (in pandas, with dtype_backend='numpy_nullable')."
        )
