"""The interface of every reader: a table whose columns are read as numbers and text."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum, IntFlag, auto
from typing import Protocol

import numpy as np
lazy from duckdb import DuckDBPyConnection

from calcheck.errors import CalcheckError
from calcheck.stats.arrays import Floats, Ints, Mask, as_array
from calcheck.text import format_list, quote_value

MISSING_TOKENS = ("", "na", "nan", "null", ".", "n/a", "#n/a", "<na>", "\\n", "#null!", "nat")
NA = "NA"  # R's missing value, but also North America and Namibia.


class ColumnKind(Enum):
    """How to parse a column's cells."""

    NUMBERS = auto()  # Numbers where they parse, and text elsewhere.
    RISKS = auto()  # Like NUMBERS, but also unwraps two-class vectors and starred values.
    VECTORS = auto()  # A row of `numbers` for each cell, and a key of 1 where it is no such vector.
    TEXT = auto()  # Unparsed, so that the codes 01 and 1 stay distinct.
    KEYS = auto()  # Hashes only: the text of an identifier is never kept.
    DATES = auto()  # Text without the time of day, or numeric timestamps.
    INSTANTS = auto()  # Seconds since 1970 for ISO timestamps, plain numbers, and text elsewhere.
    PROFILE = auto()  # Numbers, and hashes of the other cells: enough to infer the column's role.


type ColumnRequest = tuple[int, ColumnKind]  # A column's index, and how to parse it.


class NumberFormat(IntFlag):
    """How a cell's number was formatted, or why the cell has none."""

    PERCENT = auto()
    POINT = auto()
    COMMA = auto()
    THOUSANDS = auto()  # The decimal mark could also be a thousands separator, as in 1,234.
    NA = auto()  # A missing value written as NA.
    PAIR = auto()  # The second of two class probabilities.
    STAR = auto()  # Prefixed by *, as Weka marks the predicted class.
    TEXT = auto()  # Non-numeric text.


class TimeFormat(IntEnum):
    """The `number_formats` of an INSTANTS column. A cell of text has `NumberFormat.TEXT`."""

    NUMBER = 0  # A plain number, or a missing value.
    DATE = 1
    NAIVE = 2  # A timestamp without a zone.
    ZONED = 3  # A timestamp with a zone, converted to UTC.


@dataclass(frozen=True)
class ColumnData:
    """A column's parsed cells. A missing cell has a NaN number and a key of 0.

    `keys` is a non-zero hash where a cell holds text, which `text_by_key` maps back to that text.
    """

    numbers: Floats
    keys: Ints
    text_by_key: dict[int, str] = field(default_factory=dict)
    number_formats: Ints | None = None
    codes: ColumnData | None = None  # The stored values behind a statistical file's value labels.
    category_order: tuple[str, ...] = ()  # Set for an ordered categorical.

    @property
    def is_missing(self) -> Mask:
        """The mask of the cells that hold neither a number nor text."""
        return as_array(np.isnan(self.numbers) & (self.keys == 0))

    def count_distinct(self) -> int:
        """Return the number of distinct non-missing values."""
        numbers, keys = self.numbers[~np.isnan(self.numbers)], self.keys[self.keys != 0]
        return len(np.unique(numbers)) + len(np.unique(keys))

    def match_text(self, predicate: Callable[[str], object]) -> Mask:
        """Return the mask of the cells whose text satisfies `predicate`."""
        keys = [key for key, text in self.text_by_key.items() if predicate(text)]
        return np.isin(self.keys, np.array(keys, self.keys.dtype))

    def select_rows(self, rows: Ints | Mask) -> ColumnData:
        """Return the cells at `rows`, given as indices or as a mask."""
        formats = None if self.number_formats is None else self.number_formats[rows]
        codes = self.codes.select_rows(rows) if self.codes else None
        numbers, keys = self.numbers[rows], self.keys[rows]
        return replace(self, numbers=numbers, keys=keys, number_formats=formats, codes=codes)


@dataclass(frozen=True)
class Column:
    """A named column. `locate_row` maps a row index to its location, for error messages."""

    name: str
    cells: ColumnData
    locate_row: Callable[[int], str]
    numeric_codes: Mapping[str, float] = field(default_factory=dict)  # Missing codes applied to it.

    def match_format(self, number_format: NumberFormat) -> Mask:
        """Return the mask of the rows that have any flag of `number_format`."""
        if self.cells.number_formats is None:
            return np.zeros(len(self.cells.keys), bool)
        return as_array((self.cells.number_formats & int(number_format)) != 0)

    def format_value(self, row: int) -> str:
        """Return the value in `row` as text, with its original decimal mark and percent sign."""
        if key := int(self.cells.keys[row]):
            return self.cells.text_by_key[key]
        flags = 0 if self.cells.number_formats is None else self.cells.number_formats[row]
        text = f"{self.cells.numbers[row]:.12g}" + ("%" if flags & NumberFormat.PERCENT else "")
        return text.replace(".", ",") if flags & NumberFormat.COMMA else text

    def format_examples(self, rows: Mask | Ints, max_count: int = 3) -> str:
        """Return the values and locations of the first `max_count` of `rows`, as a phrase."""
        indices = (np.flatnonzero(rows) if rows.dtype == bool else rows)[:max_count].tolist()
        return format_list(
            f"{quote_value(self.format_value(i))} ({self.locate_row(i)})" for i in indices
        )

    def build_error(self, problem: str) -> CalcheckError:
        """Return an error whose message is this column's name followed by `problem`."""
        return CalcheckError(f"Column {quote_value(self.name)} {problem}")


class Table(Protocol):
    """An open table."""

    @property
    def names(self) -> Sequence[str]:
        """The column names."""

    def read_columns(
        self, requests: Sequence[ColumnRequest], max_rows: int | None = None
    ) -> list[ColumnData]:
        """Return the data of each column in `requests`, without parsing any other column.

        With `max_rows`, only that many leading rows are read, without a pass over the rest.
        """

    def locate_row(self, row: int) -> str:
        """Return the location of the zero-based `row` in the input, such as `line 12`."""


def read_profiles(
    table: Table, indices: Sequence[int], row_count: int, max_rows: int | None = None
) -> dict[int, ColumnData]:
    """Return, by index, the PROFILE of the columns of `table` at `indices`, up to `max_rows`.

    A dict may hold any value, so columns that are unreadable or lack `row_count` rows are omitted.
    """
    with suppress(CalcheckError):
        requests = [(index, ColumnKind.PROFILE) for index in indices]
        pairs = zip(
            indices, table.read_columns(requests, max_rows) if requests else [], strict=True
        )
        return {index: cells for index, cells in pairs if len(cells.keys) == row_count}
    if len(indices) == 1:
        return {}
    parts = (read_profiles(table, [index], row_count, max_rows) for index in indices)
    return {index: cells for part in parts for index, cells in part.items()}


class FileTable(Table, Protocol):
    """An open file, which `apply` can also copy whole."""

    def build_text_query(self, database: DuckDBPyConnection) -> tuple[list[str], str]:
        """Return every column's name, and a query for their unparsed text in `database`."""
