"""The reader of delimited text. It is strict: no row is dropped, padded or shifted."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from io import TextIOWrapper
from itertools import islice
from typing import TextIO

lazy import duckdb
lazy from duckdb import DuckDBPyConnection

from calcheck import limits
from calcheck.readers.casting import read_relation_columns
from calcheck.readers.database import limit_rows, open_database, quote_sql_string, select_rows
from calcheck.readers.layout import split_fields
from calcheck.readers.read_options import ReadOptions
from calcheck.readers.scratch import create_scratch_file
from calcheck.readers.source import NoRowsError
from calcheck.readers.table import ColumnData, ColumnKind, ColumnRequest
from calcheck.readers.text_copy import TextCopy
from calcheck.stats.arrays import Ints
from calcheck.text import format_count

# Even in strict mode, DuckDB accepts an extra field that equals its null string.
_NULL_STRING = "\x01NoFieldIsNull\x01"
# The working copy normalises line endings, so `verbatim` escapes those inside cells with U+FDD0,
# a noncharacter that Unicode reserves for internal use.
_ESCAPES = {"\r": "\ufdd0r", "\n": "\ufdd0n", "\ufdd0": "\ufdd0e"}


class DelimitedTable:
    """The table in `text`, which DuckDB parses from a working copy. Errors cite `name`."""

    def __init__(
        self, text: TextIO, options: ReadOptions, name: str, *, is_sheet: bool = False
    ) -> None:
        self._copy = TextCopy(text, options, name, is_sheet=is_sheet)
        if not self._copy.nonempty_line_count:
            raise NoRowsError(name)
        self.layout, self.names = self._copy.layout, self._copy.layout.names
        self._text, self._options, self._row_count = text, options, 0

    def read_columns(
        self, requests: Sequence[ColumnRequest], max_rows: int | None = None
    ) -> list[ColumnData]:
        """Return the columns in `requests`, after checking the field count of the lines read."""
        offset = int(self.layout.extra_field == "row_names")
        selected = [(self.names[index], f"c{index + offset}", kind) for index, kind in requests]
        if has_trailing_field := self.layout.extra_field == "trailing":
            selected.append(("", f"c{len(self.names)}", ColumnKind.KEYS))
        relation = limit_rows(self._build_relation(), max_rows)
        try:
            with open_database() as database:
                columns = read_relation_columns(
                    database, relation, selected, decimal=self._options.decimal
                )
        except duckdb.InvalidInputException as error:
            self._reject_malformed_lines()
            line = re.search(r"Line: (\d+)", str(error))
            problem = "has a quote that is misplaced or never closed"
            raise self._copy.build_error(int(line[1]) if line else 1, problem) from None
        has_trailing_value = has_trailing_field and columns.pop().keys.any()
        if max_rows is not None:
            return columns
        self._row_count = len(columns[0].keys)
        if has_trailing_value or self._row_count != self._copy.nonempty_line_count:
            self._reject_malformed_lines()
        return columns

    def read_rows(self, requests: Sequence[ColumnRequest], rows: Ints) -> list[ColumnData]:
        """Return the columns in `requests` at the ascending `rows`, which were read before."""
        offset = int(self.layout.extra_field == "row_names")
        selected = [(self.names[index], f"c{index + offset}", kind) for index, kind in requests]
        relation, decimal = (
            select_rows(self._build_relation(), rows.tolist()),
            self._options.decimal,
        )
        with open_database() as database:
            return read_relation_columns(database, relation, selected, decimal=decimal)

    def locate_row(self, row: int) -> str:
        """Return the line on which `row` starts."""
        line_number, _ = next(islice(self._copy.iter_records(), row, None))
        return self._copy.locate_line(line_number)

    def build_text_query(self, database: DuckDBPyConnection) -> tuple[list[str], str]:
        """Return every column's name, and a query for their text that any `database` can run."""
        names = self._restore_wrapped_names() if self._options.verbatim else self.names
        names = ["", *names] if self.layout.extra_field == "row_names" else names
        columns = [f"c{index}" for index in range(len(names))]
        if self._options.verbatim and self._has_multiline_cells():
            with (
                create_scratch_file() as path,
                path.open("w+", encoding="utf-8", newline="") as text,
            ):
                text.writelines(_escape_line_breaks(self._iter_data_lines(), self.layout.delimiter))
                text.seek(0)
                self._copy.write_rows("", text)
            columns = [f"{_unescape_line_breaks(column)} AS {column}" for column in columns]
        return names, f"SELECT {', '.join(columns)} FROM {self._build_relation()}"

    def _has_multiline_cells(self) -> bool:
        return self._row_count != self._copy.nonempty_line_count

    def _iter_raw_lines(self) -> Iterable[str]:
        """Return every line of the input, with its original ending."""
        self._text.seek(0)
        if isinstance(self._text, TextIOWrapper):
            self._text.reconfigure(newline="")
        return self._text

    def _iter_data_lines(self) -> Iterable[str]:
        return islice(self._iter_raw_lines(), self.layout.preamble_length, None)

    def _restore_wrapped_names(self) -> list[str]:
        """Return the column names with the line breaks that they have in the header."""
        preamble = islice(self._iter_raw_lines(), self.layout.preamble_length)
        *_, header = csv.reader(preamble, delimiter=self.layout.delimiter, skipinitialspace=True)
        wrapped = {" ".join(cell.split()): cell for cell in header if "\n" in cell or "\r" in cell}
        return [wrapped.get(" ".join(name.split()), name) for name in self.names]

    def _build_relation(self) -> str:
        columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(self.layout.field_count))
        max_line_bytes = 4 * limits.LINE_CHARACTERS  # UTF-8 has up to 4 bytes per character.
        return (
            f"read_csv({quote_sql_string(str(self._options.scratch_path))}, auto_detect = false, "
            f"strict_mode = true, header = false, "
            f"delim = {quote_sql_string(self.layout.delimiter)}, "
            f"quote = '\"', escape = '\"', new_line = '\\n', nullstr = '{_NULL_STRING}', "
            f"max_line_size = {max_line_bytes}, buffer_size = {2 * max_line_bytes}, "
            f"columns = {{{columns}}})"
        )

    def _reject_malformed_lines(self) -> None:
        expected = self.layout.field_count
        for line_number, fields in self._copy.iter_records():
            multiline = [field for field in fields if "\n" in field]
            if multiline and (len(fields) != expected or any(map(self._contains_rows, multiline))):
                problem = "opens a quote that is not closed on that line"
            elif len(fields) != expected:
                problem = f"has {format_count(len(fields), 'field')} where {expected} are expected"
            elif self.layout.extra_field == "trailing" and fields[-1].strip():
                problem = "has a field more than the header has names"
            else:
                continue
            raise self._copy.build_error(line_number, problem)

    def _contains_rows(self, field: str) -> bool:
        """Return whether the quoted `field` consists of rows between two unmatched quotes."""
        counts = [len(split_fields(line, self.layout.delimiter)) for line in field.split("\n")]
        expected = self.layout.field_count
        return counts[0] + counts[-1] - 1 == expected and set(counts[1:-1]) <= {0, expected}


def _escape_line_breaks(lines: Iterable[str], delimiter: str) -> Iterator[str]:
    """Yield each row of `lines` as a single line, with the line breaks in its cells escaped."""
    row_lines: list[str] = []
    translation = str.maketrans(_ESCAPES)

    def record_lines() -> Iterator[str]:
        for line in lines:
            row_lines.append(line)
            yield line

    for _ in csv.reader(record_lines(), delimiter=delimiter, skipinitialspace=True):
        yield "".join(row_lines).rstrip("\r\n").translate(translation) + "\n"
        row_lines.clear()


def _unescape_line_breaks(column: str) -> str:
    """Return SQL that reverses `_escape_line_breaks` in `column`."""
    for character, escape in _ESCAPES.items():
        column = f"replace({column}, {quote_sql_string(escape)}, chr({ord(character)}))"
    return column
