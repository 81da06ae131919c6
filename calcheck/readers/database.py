"""The private DuckDB database that parses and writes tables."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

lazy import duckdb
lazy from duckdb import DuckDBPyConnection

from calcheck.progress import is_progress_collected, report_progress

DATABASE_CONFIG: dict[str, str | bool] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
}


def open_database() -> DuckDBPyConnection:
    """Return an in-memory database that never downloads an extension or spills to disk."""
    database = duckdb.connect(config=dict(DATABASE_CONFIG))
    database.execute("SET enable_progress_bar = false")
    database.execute("SET TimeZone = 'UTC'")  # Results must not depend on the machine's zone.
    # This optimizer turns a long IN list into a hash join, which does not keep the row order.
    database.execute("SET disabled_optimizers = 'in_clause'")
    return database


def track_query_progress(database: DuckDBPyConnection, label: str) -> AbstractContextManager[None]:
    """Return a context that reports the progress of queries in `database` under `label`."""
    if is_progress_collected():
        database.execute("SET enable_progress_bar_print = false; SET enable_progress_bar = true")
    return report_progress(label, lambda: database.query_progress() / 100)


def limit_rows(relation: str, max_rows: int | None) -> str:
    """Return SQL for the first `max_rows` rows of `relation`, or for all of them if it is None."""
    return relation if max_rows is None else f"(FROM {relation} LIMIT {max_rows:d})"


def select_rows(relation: str, rows: Sequence[int]) -> str:
    """Return SQL for the rows of `relation` at the ascending zero-based indices `rows`."""
    numbers = f"SELECT unnest(string_split('{','.join(map(str, rows))}', ','))::BIGINT"
    leading = limit_rows(relation, rows[-1] + 1)
    numbered = f"SELECT *, row_number() OVER () - 1 AS row_index FROM {leading}"
    return f"(FROM ({numbered}) WHERE row_index IN ({numbers}) ORDER BY row_index)"


def quote_identifier(name: str) -> str:
    """Return `name` as an SQL identifier, for DuckDB or SQLite."""
    return '"' + name.replace('"', '""') + '"'


def quote_sql_string(text: str) -> str:
    """Return `text` as an SQL literal. Bound parameters would make DuckDB import pandas."""
    return "'" + text.replace("'", "''") + "'"
