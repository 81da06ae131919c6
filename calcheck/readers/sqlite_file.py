"""The reader of SQLite files. It never writes to the database."""

import csv
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import IO, Any

import duckdb

from calcheck import limits
from calcheck.errors import CalcheckError
from calcheck.readers.database import open_database, quote_identifier, quote_sql_string
from calcheck.readers.database_files import (
    DatabaseTable,
    add_log_to_hash,
    choose_table,
    get_database_path,
)
from calcheck.readers.read_options import ReadOptions
from calcheck.readers.scratch import create_scratch_file
from calcheck.readers.source import NoRowsError, check_row_count, check_size, read_prefix
from calcheck.text import quote_value, strip_control_characters

_BATCH_ROWS = 2_000
_LOCK_TIMEOUT_SECONDS = 5
_WRITE_VERSION_OFFSET, _WAL_VERSION = 18, 2  # In the file's header.
_MAX_EXACT_INTEGER = 2**53
_LIST_TABLES = (
    "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type <> 'shadow' "
    "AND name NOT GLOB 'sqlite_*' ORDER BY name"
)


class _LongInteger(int):
    """Marks a column with an integer that a double would round."""


def open_sqlite_file(stream: IO[bytes], options: ReadOptions) -> DatabaseTable:
    """Return the chosen table of the database in `stream`, with the commits in its log."""
    source = options.source
    path = get_database_path(source)
    log_path, modified_time = Path(f"{path}-wal"), path.stat().st_mtime_ns
    # A closed WAL database has no log. `immutable` keeps SQLite from creating one beside it.
    is_closed = read_prefix(stream)[_WRITE_VERSION_OFFSET:].startswith(bytes([_WAL_VERSION]))
    is_closed = is_closed and not log_path.exists()
    uri = f"{path.as_uri()}?mode=ro&immutable={is_closed:d}"
    try:
        with closing(sqlite3.connect(uri, timeout=_LOCK_TIMEOUT_SECONDS, uri=True)) as connection:
            names = _copy_chosen_table(connection, options)
    except sqlite3.Error as error:
        raise CalcheckError(
            f"Cannot read the SQLite file {source.name}: {strip_control_characters(str(error))}. "
            "Check that no program is writing to it, and that the query runs in sqlite3."
        ) from None
    if is_closed and path.stat().st_mtime_ns != modified_time:
        raise CalcheckError(f"{source.name} changed while it was being read. Run calcheck again.")
    add_log_to_hash(source, log_path)
    return DatabaseTable(names, options)


def _copy_chosen_table(connection: sqlite3.Connection, options: ReadOptions) -> list[str]:
    """Write the chosen table to `options.scratch_path` as Parquet, and return its column names."""
    connection.execute("PRAGMA trusted_schema = OFF")  # Views get no functions with side effects.
    connection.text_factory = lambda text: text.decode(errors="backslashreplace")
    tables = [name for (name,) in connection.execute(_LIST_TABLES).fetchall()]
    table = choose_table({name: _list_columns(connection, name) for name in tables}, options)
    cursor = connection.execute(f"SELECT * FROM main.{quote_identifier(table)}")
    names, name = [c[0] for c in cursor.description], f"{options.source.name}, {quote_value(table)}"
    with create_scratch_file() as csv_path:
        sql_types = _write_csv(cursor, csv_path, name)
        _convert_to_parquet(csv_path, sql_types, options.scratch_path, name)
    return names


def _list_columns(connection: sqlite3.Connection, table: str) -> list[str] | None:
    try:
        cursor = connection.execute(f"SELECT * FROM main.{quote_identifier(table)} LIMIT 0")
    except sqlite3.OperationalError:
        return None
    return [column[0] for column in cursor.description]


def _write_csv(cursor: sqlite3.Cursor, path: Path, name: str) -> list[str]:
    """Write the rows of `cursor` after a constant field, and return each column's DuckDB type.

    SQLite types each cell, not each column. The constant keeps a row of NULL from being blank.
    """
    cell_types: list[set[type]] = [set() for _ in cursor.description]
    row_count = 0
    with path.open("w", encoding="utf-8", newline="") as text:
        writer = csv.writer(text, quoting=csv.QUOTE_STRINGS, lineterminator="\n")
        while rows := cursor.fetchmany(_BATCH_ROWS):
            columns = map(_prepare_cells, zip(*rows, strict=True), cell_types, strict=True)
            writer.writerows(zip([0] * len(rows), *columns, strict=True))
            check_row_count(row_count := row_count + len(rows), name)
            check_size(text.tell(), name, limits.FILE_BYTES)
    if not row_count:
        raise NoRowsError(name)
    return list(map(_select_sql_type, cell_types))


def _prepare_cells(cells: tuple[Any, ...], cell_types: set[type]) -> tuple[Any, ...]:
    """Return `cells` with blobs in hexadecimal, and add their types to `cell_types`."""
    cell_types.update(batch_types := set(map(type, cells)))
    if int in batch_types:
        integers = cells if len(batch_types) == 1 else [c for c in cells if type(c) is int]
        if max(max(integers), -min(integers)) > _MAX_EXACT_INTEGER:
            cell_types.add(_LongInteger)
    if bytes in batch_types:
        return tuple(cell.hex() if isinstance(cell, bytes) else cell for cell in cells)
    return cells


def _select_sql_type(cell_types: set[type]) -> str:
    if cell_types & {str, bytes} or cell_types >= {float, _LongInteger}:
        return "VARCHAR"
    return "DOUBLE" if float in cell_types else "BIGINT"


def _convert_to_parquet(csv_path: Path, sql_types: list[str], path: Path, name: str) -> None:
    columns = ", ".join(f"c{i}: '{sql_type}'" for i, sql_type in enumerate(["INT", *sql_types]))
    relation = (
        f"read_csv({quote_sql_string(str(csv_path))}, auto_detect = false, header = false, "
        "quote = '\"', escape = '\"', new_line = '\\n', allow_quoted_nulls = false, "
        f"parallel = false, max_line_size = {limits.RECORD_BYTES}, "
        f"buffer_size = {2 * limits.RECORD_BYTES}, columns = {{{columns}}})"
    )
    try:
        with open_database() as database:
            database.execute(
                f"COPY (SELECT * EXCLUDE (c0) FROM {relation}) TO {quote_sql_string(str(path))} "
                "(FORMAT parquet, USE_TMP_FILE false)"
            )
    except duckdb.IOException as error:
        raise OSError(0, str(error)) from None  # `open_table` reports it as a working copy's.
    except duckdb.InvalidInputException:
        raise CalcheckError(
            f"{name} has a row that is larger than the limit of {limits.RECORD_BYTES:,} bytes. "
            "Create a view of the columns that calcheck needs."
        ) from None
