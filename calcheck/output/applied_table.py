"""Writing the input table of `apply`, plus the new risks, as CSV or Parquet."""

import csv
import io
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from duckdb import DuckDBPyConnection, IOException

from calcheck.errors import CalcheckError
from calcheck.readers.database import open_database, quote_sql_string, track_query_progress
from calcheck.readers.scanned import ScannedTable
from calcheck.readers.scratch import create_scratch_file
from calcheck.readers.table import FileTable
from calcheck.stats.arrays import Floats, Mask
from calcheck.text import quote_value


def write_csv(
    table: FileTable,
    added: Mapping[str, Floats],
    path: Path,
    encoding: str | None,
    is_kept: Mask | None = None,
) -> None:
    """Write `table` to `path`, followed by the `added` columns, empty where NaN.

    Text is written in the `encoding` that it was read in (None is UTF-8), so that each cell keeps
    its bytes even if that encoding was detected wrongly. With the mask `is_kept`, only those rows
    are written.
    """
    if encoding is not None:
        with create_scratch_file() as utf8_path, _translate_io_errors():
            write_csv(table, added, utf8_path, None, is_kept)
            with (
                utf8_path.open(encoding="utf-8", newline="") as source,
                path.open("w", encoding=encoding, newline="") as destination,
            ):
                shutil.copyfileobj(source, destination)
        return
    with open_database() as database, _translate_io_errors():
        names, query = _build_text_query(database, table)
        _reject_existing_columns(added, names)
        header = io.StringIO()
        csv.writer(header, lineterminator="\n").writerow([*names, *added])
        prefix, suffix = quote_sql_string(header.getvalue()), quote_sql_string("\n")
        options = f"FORMAT csv, HEADER false, PREFIX {prefix}, SUFFIX {suffix}"
        _copy_to_file(database, _append_values(database, query, added, is_kept), path, options)


def write_parquet(
    table: FileTable, added: Mapping[str, Floats], path: Path, is_kept: Mask | None = None
) -> None:
    """Write `table` to `path` as Parquet, followed by the `added` columns, null where NaN.

    The columns of a typed source keep their types, and other cells stay text. With the mask
    `is_kept`, only those rows are written.
    """
    with open_database() as database, _translate_io_errors():
        if isinstance(table, ScannedTable):
            names, query = list(table.names), table.typed_query
        else:
            names, query = _build_text_query(database, table)
        _reject_existing_columns(added, names)
        identifiers = _format_identifiers([*names, *added])
        query = f"FROM ({_append_values(database, query, added, is_kept)}) AS t({identifiers})"
        _copy_to_file(database, query, path, "FORMAT parquet")


def _build_text_query(database: DuckDBPyConnection, table: FileTable) -> tuple[list[str], str]:
    """Return the column names of `table`, and a query for its text with empty cells as NULL."""
    names, query = table.build_text_query(database)
    return names, f"SELECT nullif(COLUMNS(*), '') FROM ({query})"


def _copy_to_file(database: DuckDBPyConnection, query: str, path: Path, options: str) -> None:
    target = quote_sql_string(str(path))
    with track_query_progress(database, "Rows"):
        database.execute(f"COPY ({query}) TO {target} ({options}, USE_TMP_FILE false)")


def _append_values(
    database: DuckDBPyConnection, query: str, added: Mapping[str, Floats], is_kept: Mask | None
) -> str:
    # The optimizer has nothing to gain here, and its time is quadratic in the column count.
    database.execute("PRAGMA disable_optimizer")
    columns = {f"value{index}": values for index, values in enumerate(added.values())}
    select_list = ", ".join(f"nullif(added.{name}, 'nan')" for name in columns)
    database.register("added", columns | ({} if is_kept is None else {"kept": is_kept}))
    return f"SELECT cells.*, {select_list} FROM ({query}) AS cells POSITIONAL JOIN added" + (
        "" if is_kept is None else " WHERE added.kept"
    )


def _reject_existing_columns(added_names: Iterable[str], names: list[str]) -> None:
    folded_names = set(map(str.casefold, names))
    for name in added_names:
        if name.casefold() in folded_names:
            raise CalcheckError(
                f"The data already have a column {quote_value(name)}. Rename or remove it."
            )


def _format_identifiers(names: list[str]) -> str:
    """Return `names` as a list of SQL identifiers. Parquet requires non-empty, unique names."""
    output_names = [name or f"column{index}" for index, name in enumerate(names, 1)]
    folded_names = set()
    for name in output_names:
        if name.casefold() in folded_names:
            raise CalcheckError(
                f"Two columns are named {quote_value(name)}. Rename one, or write CSV instead."
            )
        folded_names.add(name.casefold())
    return ", ".join('"' + name.replace('"', '""') + '"' for name in output_names)


@contextmanager
def _translate_io_errors() -> Iterator[None]:
    try:
        yield
    except IOException, OSError:
        raise CalcheckError(
            "Cannot write a working copy. Set TMPDIR to a directory with free space."
        ) from None
