"""Detecting the header line and the delimiter of a text table."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

lazy from duckdb import DuckDBPyConnection

from calcheck import limits
from calcheck.errors import CalcheckError
from calcheck.readers.casting import parse_numbers
from calcheck.readers.column_spec import ColumnSpec, normalise_name
from calcheck.readers.database import open_database
from calcheck.readers.source import NoRowsError
from calcheck.readers.table import MISSING_TOKENS
from calcheck.settings.names import format_setting

DELIMITERS = (",", ";", "\t", "|", " ")
SAMPLE_ROW_COUNT = 30  # Enough for valid rows to be the majority beside a few malformed ones.
_MAX_HEADER_LINES = 20  # A quote that stays open for longer is unmatched, not a wrapped cell.
_DECIMAL_COMMA = re.compile(r"[^,]*|\s*-?\d+,\d+([eE][-+]?\d+)?\s*%?\s*")
_MIN_CLASS_COUNT = 3


@dataclass(frozen=True)
class Layout:
    """The structure of a text table, whose data rows follow its first `preamble_length` lines."""

    delimiter: str
    names: list[str]
    preamble_length: int
    extra_field: Literal["row_names", "trailing"] | None  # A field in each row without a name.
    fits_rows: bool  # Whether most of the sampled rows have `field_count` fields.

    @property
    def field_count(self) -> int:
        """The number of fields in a data row."""
        return len(self.names) + bool(self.extra_field)


class NoHeaderError(CalcheckError):
    """No line names the required columns."""


def detect_layout(
    lines: Sequence[str], specs: Sequence[ColumnSpec], source: str, delimiters: Sequence[str]
) -> Layout:
    """Return the layout whose header is the first of `lines` that names every column of `specs`.

    A header that fits the rows below it is preferred. Errors cite `source`.
    """
    if declared := re.fullmatch(r'"?sep=(.)"?[,;\t]*\s*', lines[0], re.IGNORECASE):
        delimiters = [declared[1]] if declared[1].isascii() and declared[1] != '"' else delimiters
    first_match = None
    for layout in _iter_matching_layouts(lines, delimiters, specs):
        if layout.fits_rows:
            return layout
        first_match = first_match or layout
    if first_match := first_match or _find_class_layout(lines, delimiters, specs):
        return first_match
    with open_database() as database:
        guess = _guess_layout(lines, delimiters, database) or _guess_single_column(lines, database)
    if guess and not specs:
        return guess
    if sum(bool(line.strip()) for line in lines) == 1 and not any(map(str.isdigit, lines[0])):
        raise NoRowsError(source)
    if guess:
        _require_columns(guess.names, specs, source)
    raise NoHeaderError(
        f"{source} has no header line that names the columns in its first {limits.HEADER_LINES} "
        "lines. Add one, such as: outcome,prediction. Fields must be separated by commas, "
        "semicolons, tabs, pipes or spaces. UTF-16 without a byte-order mark needs "
        f"{format_setting('encoding', 'utf-16-le')}."
    )


def _require_columns(names: Sequence[str], specs: Sequence[ColumnSpec], source: str) -> None:
    try:
        for spec in specs:
            if not spec.fits_header(names):
                spec.find_index(names, source)
    except CalcheckError as error:
        raise NoHeaderError(str(error)) from None


def _find_class_layout(
    lines: Sequence[str], delimiters: Sequence[str], specs: Sequence[ColumnSpec]
) -> Layout | None:
    """Return a layout that lacks only a default prediction, but has columns named for classes."""
    others = [spec for spec in specs if spec.name or spec.setting != "prediction"]
    outcome = next((spec for spec in others if spec.setting == "outcome"), None)
    if outcome is None or len(others) == len(specs):
        return None
    for layout in _iter_matching_layouts(lines, delimiters, others):
        index = outcome.find_candidates(layout.names)[0] + (layout.extra_field == "row_names")
        rows = (split_fields(line, layout.delimiter) for line in lines[layout.preamble_length :])
        values = {normalise_name(row[index].removesuffix(".0")) for row in rows if row[index:]}
        names = [normalise_name(name.removesuffix(".0")) for name in layout.names]
        affixes = tuple(values - {""})
        has_class = any(name.startswith(affixes) or name.endswith(affixes) for name in names)
        # The leading rows of a sorted file show only one class.
        if layout.fits_rows and len(names) > _MIN_CLASS_COUNT and has_class:
            return layout
    return None


def split_fields(line: str, delimiter: str) -> list[str]:
    """Return the fields of `line`, split at `delimiter` and stripped of whitespace."""
    line = line.strip().replace("\t", " ") if delimiter == " " else line
    fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [field.strip() for field in fields]


def _iter_matching_layouts(
    lines: Sequence[str], delimiters: Sequence[str], specs: Sequence[ColumnSpec]
) -> Iterator[Layout]:
    for index in range(min(len(lines), limits.HEADER_LINES) if specs else 0):
        header, end = _join_header_lines(lines, index)
        for delimiter in _rank_delimiters(delimiters, header, lines[end : end + SAMPLE_ROW_COUNT]):
            names = split_fields(header, delimiter)
            if len(names) <= limits.COLUMNS and all(spec.fits_header(names) for spec in specs):
                yield _build_layout(names, lines, end, delimiter, specs)


def _rank_delimiters(delimiters: Sequence[str], header: str, rows: Sequence[str]) -> list[str]:
    """Put the comma last under a single name, where 12,5 is a number and 12 is no row name."""
    is_one_column = "," not in header and all(_DECIMAL_COMMA.fullmatch(row) for row in rows)
    return sorted(delimiters, key=lambda delimiter: is_one_column and delimiter == ",")


def _join_header_lines(lines: Sequence[str], index: int) -> tuple[str, int]:
    """Return line `index`, extended until its quotes are closed, and the next line's index."""
    for end in range(index + 1, min(index + _MAX_HEADER_LINES, len(lines)) + 1):
        header = " ".join(line.rstrip("\n") for line in lines[index:end])
        if header.count('"') % 2 == 0:
            return header, end
    return lines[index], index + 1


def _build_layout(
    names: list[str], lines: Sequence[str], start: int, delimiter: str, specs: Sequence[ColumnSpec]
) -> Layout:
    """Compare the header's `names` with a sample of the data rows, which begin at line `start`."""
    sample = lines[start : start + SAMPLE_ROW_COUNT]
    rows = [row for line in sample if any(row := split_fields(line, delimiter))]
    while len(names) > 1 and not names[-1] and rows and max(map(len, rows)) < len(names):
        names.pop()
    long_rows = [row for row in rows if len(row) == len(names) + 1]
    extra_field: Literal["row_names", "trailing"] | None = None
    if len(long_rows) > len(rows) / 2:
        if not any(row[-1] for row in long_rows):
            extra_field = "trailing"
        elif len({row[0] for row in long_rows}) == len(long_rows):
            is_from_r = all(line.startswith('"') for line in sample[:2] if line.strip())
            if is_from_r or not _is_plausible_without_shift(names, long_rows, specs):
                extra_field = "row_names"
    fitting_count = sum(len(row) == len(names) + bool(extra_field) for row in rows)
    return Layout(delimiter, names, start, extra_field, fitting_count > len(rows) / 2)


def _is_plausible_without_shift(
    names: list[str], rows: list[list[str]], specs: Sequence[ColumnSpec]
) -> bool:
    """Return whether an extra field could as well be an unnamed last column as R's row names."""

    def classify_column(index: int) -> str:
        cells = {row[index] for row in rows if row[index].casefold() not in MISSING_TOKENS}
        if len(cells) <= 2:
            return "binary"
        if not (numbers := [number for number in parse_numbers(cells) if number is not None]):
            return "text"
        return "risks" if all(0 <= number <= 1 for number in numbers) else "numbers"

    def is_plausible(spec: ColumnSpec, index: int) -> bool:
        expected = "binary" if spec.setting == "outcome" else "risks"
        return classify_column(index) in {expected, classify_column(index + 1)}

    matches = [(spec, index) for spec in specs for index in spec.find_candidates(names)[:1]]
    return bool(matches) and all(is_plausible(*match) for match in matches)


def _guess_layout(
    lines: Sequence[str], delimiters: Sequence[str], database: DuckDBPyConnection
) -> Layout | None:
    """Find a line without numbers above rows with some. Errors show it, so it must be no data."""
    for index in range(min(len(lines), SAMPLE_ROW_COUNT)):
        header, end = _join_header_lines(lines, index)
        for delimiter in delimiters:
            names = split_fields(header, delimiter)
            if len(names) > limits.COLUMNS:
                raise CalcheckError(f"Line {end} has over {limits.COLUMNS:,} columns, the limit.")
            if sum(map(bool, names)) < 2 or _has_number(names, database):
                continue
            layout = _build_layout(names, lines, end, delimiter, ())
            rows = (split_fields(line, delimiter) for line in lines[end : end + 5])
            if layout.fits_rows and _has_number(next(filter(any, rows), []), database):
                return layout
    return None


def _guess_single_column(lines: Sequence[str], database: DuckDBPyConnection) -> Layout | None:
    """Return a layout if the first line is one name, and the first value below it is a number."""
    names, *rows = [split_fields(line, ";") for line in lines[:SAMPLE_ROW_COUNT]]
    if len(names) != 1 or not any(map(str.isalpha, names[0])) or _has_number(names, database):
        return None
    first_row = next((row for row in rows if row and row[0].casefold() not in MISSING_TOKENS), [])
    return _build_layout(names, lines, 1, ";", ()) if _has_number(first_row, database) else None


def _has_number(fields: Sequence[str], database: DuckDBPyConnection) -> bool:
    """Percentages count. `inf` and `nan` do not, as they may be names."""
    numbers = parse_numbers([field.removesuffix("%") for field in fields], database)
    return any(number is not None and math.isfinite(number) for number in numbers)
