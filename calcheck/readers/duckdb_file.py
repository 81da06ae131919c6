"""The reader of DuckDB files. It never writes to the database, whose views can read no file."""

import re
from pathlib import Path
from typing import IO

import duckdb
from duckdb import DuckDBPyConnection

from calcheck import limits
from calcheck.errors import CalcheckError
from calcheck.readers.database import (
    DATABASE_CONFIG,
    quote_identifier,
    quote_sql_string,
    track_query_progress,
)
from calcheck.readers.database_files import (
    DatabaseTable,
    add_log_to_hash,
    choose_table,
    get_database_path,
)
from calcheck.readers.read_options import ReadOptions
from calcheck.text import strip_control_characters

_LOG_SUFFIXES = (".wal", ".wal.checkpoint", ".wal.recovery")
# Parquet would round the first to doubles, and cannot hold every value of the others.
_TEXT_TYPES = r"U?HUGEINT|BIGNUM|BIT|VARIANT|UNION\(.*|.*\bINTERVAL\b.*"


def open_duckdb_file(_stream: IO[bytes], options: ReadOptions) -> DatabaseTable:
    """Return the chosen table of the database `options.source`, with the commits in its log."""
    source = options.source
    path = get_database_path(source)
    try:
        with duckdb.connect(":memory:", config=dict(DATABASE_CONFIG)) as database:
            _attach_in_sandbox(database, path, options.scratch_path)
            with track_query_progress(database, "Copying"):
                names = _copy_chosen_table(database, options)
    except duckdb.Error as error:
        raise _build_read_error(error, source.name) from None
    add_log_to_hash(source, _build_log_path(path, ".wal"))
    return DatabaseTable(names, options)


def _build_log_path(path: Path, suffix: str) -> Path:
    """Return `path` with `suffix`, which DuckDB inserts before any `?`, as in a URL."""
    start, mark, rest = str(path).partition("?")
    return Path(f"{start}{suffix}{mark}{rest}")


def _attach_in_sandbox(database: DuckDBPyConnection, path: Path, scratch_path: Path) -> None:
    """Attach `path` read-only, after denying access to all but it, its log and `scratch_path`."""
    paths = [path, scratch_path, *(_build_log_path(path, suffix) for suffix in _LOG_SUFFIXES)]
    # A view may qualify a table by the name that the file gives its catalog.
    catalog = path.name.lstrip(".").partition(".")[0]
    if catalog.casefold() in {"", "memory", "main", "system", "temp"}:
        catalog = "source"
    database.execute(
        "SET enable_progress_bar = false; SET TimeZone = 'UTC'; "
        "SET allow_persistent_secrets = false; "
        f"SET allowed_paths = [{', '.join(quote_sql_string(str(p)) for p in paths)}]; "
        "SET enable_external_access = false; "
        f"ATTACH {quote_sql_string(str(path))} AS {quote_identifier(catalog)} "
        f"(TYPE duckdb, READ_ONLY); USE {quote_identifier(catalog)}"
    )


def _copy_chosen_table(database: DuckDBPyConnection, options: ReadOptions) -> list[str]:
    """Write the chosen table to `options.scratch_path` as Parquet, and return its column names."""
    identifiers = _list_tables(database)
    columns = {name: _list_columns(database, sql) for name, sql in identifiers.items()}
    identifier = identifiers[choose_table(columns, options)]
    relation = database.sql(f"FROM {identifier}")
    select_list = ", ".join(
        f"#{position}{'::VARCHAR' * bool(re.fullmatch(_TEXT_TYPES, str(sql_type)))} AS c{position}"
        for position, sql_type in enumerate(relation.types, 1)
    )
    database.execute(
        f"COPY (SELECT {select_list} FROM {identifier} LIMIT {limits.ROWS + 1}) "
        f"TO {quote_sql_string(str(options.scratch_path))} (FORMAT parquet, USE_TMP_FILE false)"
    )
    return relation.columns


def _list_tables(database: DuckDBPyConnection) -> dict[str, str]:
    """Return the SQL identifier of each table and view, by `name` or `schema.name`."""
    # Built-in names are qualified, since a macro that the file stores would shadow them.
    rows = database.sql(
        "SELECT database_name, schema_name, table_name FROM system.main.duckdb_tables() UNION ALL "
        "SELECT database_name, schema_name, view_name FROM system.main.duckdb_views() "
        "WHERE NOT internal ORDER BY ALL"
    ).fetchall()
    return {
        name if schema == "main" else f"{schema}.{name}": ".".join(
            map(quote_identifier, (catalog, schema, name))
        )
        for catalog, schema, name in rows
    }


def _list_columns(database: DuckDBPyConnection, identifier: str) -> list[str] | None:
    try:
        return database.sql(f"FROM {identifier}").columns
    except duckdb.Error:
        return None


def _build_read_error(error: duckdb.Error, name: str) -> CalcheckError:
    if isinstance(error, duckdb.PermissionException):
        return CalcheckError(
            f"The view in {name} reads another file or a URL, which calcheck does not allow. "
            "Give that file itself, or store the view's rows with CREATE TABLE ... AS."
        )
    reason = strip_control_characters(str(error).partition("\n")[0]).rstrip(".")
    return CalcheckError(
        f"Cannot read the DuckDB file {name}: {reason}. Close any connection that writes to it, "
        "and check that the query runs in DuckDB without extensions."
    )
