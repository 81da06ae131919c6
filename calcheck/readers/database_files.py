"""What the readers of SQLite and DuckDB files share: choosing a table, and reading its snapshot.

The chosen table is copied once to Parquet, since a view may return its rows in another order each
time that it runs.
"""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from calcheck.errors import CalcheckError
from calcheck.readers.database import quote_sql_string
from calcheck.readers.read_options import ReadOptions
from calcheck.readers.scanned import Scan, ScannedTable
from calcheck.readers.source import Source
from calcheck.results.notes import Note
from calcheck.settings.names import Metavar, format_setting
from calcheck.text import format_list, quote_value, suggest_closest

type ColumnsByTable = Mapping[str, Sequence[str] | None]  # None for a view that cannot run.


class DatabaseTable(ScannedTable):
    """The snapshot at `options.scratch_path` of a table whose columns are `names`."""

    def __init__(self, names: Sequence[str], options: ReadOptions) -> None:
        path = quote_sql_string(str(options.scratch_path))
        relation = f"read_parquet({path}, hive_partitioning = false)"
        super().__init__(Scan(relation, "database", list(names)), options)


def get_database_path(source: Source) -> Path:
    """Return the path of `source`, or raise if it was piped or compressed."""
    if source.path is None:
        raise CalcheckError(
            f"{source.name} is a piped or compressed database, whose latest commits may lie in a "
            "separate write-ahead log. Give the path of the database file itself."
        )
    return source.path


def add_log_to_hash(source: Source, log_path: Path) -> None:
    """Extend the hash of `source` by the write-ahead log at `log_path`, if that has content."""
    if log_path.is_file() and log_path.stat().st_size:
        with log_path.open("rb") as log:
            digest = hashlib.file_digest(log, lambda: hashlib.sha256(source.sha256.encode()))
        source.sha256 = digest.hexdigest()


def choose_table(columns_by_table: ColumnsByTable, options: ReadOptions) -> str:
    """Return `options.table`, or else the only table or view that has the required columns."""
    source = options.source
    if not columns_by_table:
        raise CalcheckError(f"{source.name} has no tables.")
    if options.table is not None:
        return _find_named_table(list(columns_by_table), options.table, source.name)
    if len(columns_by_table) == 1:  # The usual errors then name any column that it lacks.
        return next(iter(columns_by_table))
    matches = [
        table
        for table, names in columns_by_table.items()
        if names and all(spec.fits_header(names) for spec in options.column_specs)
    ]
    if len(matches) != 1:
        raise _build_choice_error(matches, list(columns_by_table), options)
    message = f"Read {quote_value(matches[0])}, the only table of {source.name} with the columns."
    source.notes.append(Note("database_table", message))
    return matches[0]


def _find_named_table(tables: list[str], requested: str, name: str) -> str:
    if requested in tables:
        return requested
    # SQL names are case-insensitive, and `main` is the default schema of both engines.
    folded_names = {requested.casefold(), requested.casefold().removeprefix("main.")}
    if len(matches := [table for table in tables if table.casefold() in folded_names]) == 1:
        return matches[0]
    raise CalcheckError(
        f"{name} has no table or view {quote_value(requested)} ({format_setting('table')})."
        f"{suggest_closest(requested, tables)} It has {_format_tables(tables)}."
    )


def _build_choice_error(
    matches: list[str], tables: list[str], options: ReadOptions
) -> CalcheckError:
    name, specs = options.source.name, options.column_specs
    hint = f"Choose one with {format_setting('table', Metavar('NAME'))}."
    if any(spec.setting == "join" for spec in specs):
        hint += " If both the data and the outcomes are databases, that applies to the data only."
    if matches:
        return CalcheckError(f"In {name}, {_format_tables(matches)} have the columns. {hint}")
    columns = format_list(
        quote_value(spec.name) if spec.name else f"one with a usual name for the {spec.setting}"
        for spec in specs
    )
    return CalcheckError(
        f"No table or view of {name} has all of these columns: {columns}. "
        f"It has {_format_tables(tables)}. {hint}"
    )


def _format_tables(tables: list[str]) -> str:
    return format_list(map(quote_value, tables), max_count=20)
