"""A table over any relation that DuckDB scans with types, such as Parquet or JSON Lines."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import duckdb
from duckdb import DuckDBPyConnection

from calcheck import limits
from calcheck.errors import CalcheckError
from calcheck.readers.casting import read_relation_columns
from calcheck.readers.database import limit_rows, open_database, select_rows
from calcheck.readers.read_options import ReadOptions
from calcheck.readers.source import NoRowsError, check_row_count
from calcheck.readers.table import ColumnData, ColumnKind, ColumnRequest
from calcheck.readers.time_zones import (
    ZONED_TYPES,
    convert_to_local_time,
    format_local_time,
    read_time_zone,
)
from calcheck.stats.arrays import Ints

_UTC_KINDS = {ColumnKind.PROFILE, ColumnKind.INSTANTS}


@dataclass(frozen=True)
class Scan:
    """The SQL `relation` that reads an input in the format `format_name`."""

    relation: str
    format_name: str
    names: list[str] | None = None  # Replaces the relation's column names.
    locate_row: Callable[[int], str] = lambda row: f"row {row + 1}"
    time_zone_path: str | None = None  # The Parquet file whose metadata gives the time zones.
    text_relation: str | None = None  # The same columns as stored, if `relation` casts them.


class ScannedTable:
    """The typed columns of `scan`. Only the requested ones are read."""

    def __init__(self, scan: Scan, options: ReadOptions) -> None:
        self._scan, self._options, self._name = scan, options, options.source.name
        with open_scan_database(self._name, scan.format_name) as database:
            relation = database.sql(f"FROM {scan.relation}")
            self.names, self._types = scan.names or relation.columns, list(map(str, relation.types))
            check_column_count(len(self.names), self._name)
            if not (row_count := relation.shape[0]):
                raise NoRowsError(self._name)
            check_row_count(row_count, self._name)
        aliases = ", ".join(f"c{index}" for index in range(len(self.names)))
        self._relation = f"{scan.relation} AS file({aliases})"

    @property
    def typed_query(self) -> str:
        """A query for every column in its stored type."""
        return f"FROM {self._relation}"

    def read_columns(
        self, requests: Sequence[ColumnRequest], max_rows: int | None = None
    ) -> list[ColumnData]:
        """Return the columns in `requests`, with timestamps in their recorded time zone."""
        relation = limit_rows(self._relation, max_rows)
        return self._read_relation(relation, requests, is_sample=max_rows is not None)

    def read_rows(self, requests: Sequence[ColumnRequest], rows: Ints) -> list[ColumnData]:
        """Return the columns in `requests` at the ascending indices `rows`."""
        relation = select_rows(self._relation, rows.tolist())
        return self._read_relation(relation, requests, is_sample=True)

    def _read_relation(
        self, relation: str, requests: Sequence[ColumnRequest], *, is_sample: bool
    ) -> list[ColumnData]:
        # A sample of an unused column must not fail on a time zone that cannot be read.
        utc_kinds = set(ColumnKind) - {ColumnKind.DATES} if is_sample else _UTC_KINDS
        with open_scan_database(self._name, self._scan.format_name) as database:
            selected = [
                (
                    self.names[i],
                    f"c{i}" if kind in utc_kinds else self._localise_column(database, i),
                    kind,
                )
                for i, kind in requests
            ]
            decimal = self._options.decimal
            return read_relation_columns(database, relation, selected, decimal=decimal)

    def locate_row(self, row: int) -> str:
        """Return the one-based number of `row`, as the format counts it."""
        return self._scan.locate_row(row)

    def build_text_query(self, database: DuckDBPyConnection) -> tuple[list[str], str]:
        """Return every column's name, and a query for their text in `database`.

        Timestamps are in UTC, as join keys need, unless the table was opened with `verbatim`.
        """
        relation = self._scan.text_relation or self._relation
        if self._options.verbatim and not ZONED_TYPES.isdisjoint(self._types):
            columns = (
                format_local_time(f"c{i}", self._localise_column(database, i)) + f" AS c{i}"
                if sql_type in ZONED_TYPES
                else f"c{i}"
                for i, sql_type in enumerate(self._types)
            )
            relation = f"(SELECT {', '.join(columns)} FROM {relation})"
        return self.names, f"SELECT COLUMNS(*)::VARCHAR FROM {relation}"

    def _localise_column(self, database: DuckDBPyConnection, index: int) -> str:
        """Return SQL for the column at `index`, in local time if it is a zoned timestamp."""
        column, path = f"c{index}", self._scan.time_zone_path
        if path and self._types[index] in ZONED_TYPES:
            return convert_to_local_time(column, read_time_zone(database, path, self.names[index]))
        return column


def check_column_count(column_count: int, name: str) -> None:
    """Raise if the `column_count` of the input `name` exceeds `limits.COLUMNS`."""
    if column_count > limits.COLUMNS:
        raise CalcheckError(
            f"{name} has over {limits.COLUMNS:,} columns, the limit. "
            "Keep only those that calcheck needs."
        )


@contextmanager
def open_scan_database(name: str, format_name: str) -> Iterator[DuckDBPyConnection]:
    """Yield a database whose errors are reported as damage to the `format_name` file `name`."""
    try:
        with open_database() as database:
            # The cache would keep every byte that has been read.
            database.execute("SET enable_external_file_cache = false")
            yield database
    except duckdb.Error, UnicodeError:
        raise CalcheckError(
            f"{name} is a damaged or incomplete {format_name} file. Write it again."
        ) from None
