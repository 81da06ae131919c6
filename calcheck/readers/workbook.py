"""The reader of Excel and OpenDocument workbooks. A sheet is parsed as CSV."""

import csv
import io
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import IO, NamedTuple, cast

from lxml import etree
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from calcheck import limits
from calcheck.errors import CalcheckError
from calcheck.readers.delimited import DelimitedTable
from calcheck.readers.layout import NoHeaderError
from calcheck.readers.memory import format_cell
from calcheck.readers.ods_parts import CONTENT_PART, read_ods_metadata
from calcheck.readers.read_options import ReadOptions
from calcheck.readers.sheet_cells import Grid, correct_cells, format_cell_reference
from calcheck.readers.sheet_metadata import CellRange, SheetMetadata
from calcheck.readers.source import NoRowsError, check_size
from calcheck.readers.table import ColumnData, ColumnKind, ColumnRequest
from calcheck.readers.xlsx_parts import WORKBOOK_PART, read_xlsx_metadata, remove_duration_styles
from calcheck.results.notes import Note
from calcheck.settings.names import format_setting
from calcheck.text import format_count, format_list, quote_value, suggest_closest

# XML that calamine tolerates may still lack a part, or hold a malformed reference.
_PARSE_ERRORS = (
    *(CalamineError, zipfile.BadZipFile, etree.XMLSyntaxError),
    *(NotImplementedError, KeyError, ValueError, OverflowError),
)
_RECALCULATION_HINT = (
    "Open the workbook in a spreadsheet program, recalculate it (Ctrl+Alt+F9 in Excel, "
    "Ctrl+Shift+F9 in LibreOffice) and save it, or paste the results as values."
)


class _Sheet(NamedTuple):
    name: str
    csv_text: io.StringIO
    raw_rows: list[list[str]] | None  # Set if `csv_text` may have changed a cell's line breaks.
    is_hidden: bool
    hidden_row_count: int
    uncalculated: dict[int, int]  # By column index, the row index of its last such formula.


class SheetTable(DelimitedTable):
    """The table in `sheet`, with checks for hidden rows and uncalculated formulas."""

    def __init__(self, sheet: _Sheet, options: ReadOptions) -> None:
        self._name = f"{options.source.name}, sheet {quote_value(sheet.name)}"
        super().__init__(sheet.csv_text, options, self._name, is_sheet=True)
        self._sheet = sheet
        self._uncalculated = {
            column: row
            for column, row in sorted(sheet.uncalculated.items())
            if row >= self.layout.preamble_length and column < len(self.names)
        }

    def build_notes(self) -> list[Note]:
        """Return warnings about hidden rows, and formulas that `apply` copies as empty cells."""
        notes = []
        if hidden_row_count := self._sheet.hidden_row_count:
            message = (
                f"{self._name} has {format_count(hidden_row_count, 'row')} hidden or filtered "
                "out. All rows were read. To leave those out, copy the visible ones to a new sheet."
            )
            notes.append(Note("hidden_rows", message, "warning"))
        if self._uncalculated and self._options.verbatim:
            names = format_list(quote_value(self.names[index]) for index in self._uncalculated)
            message = (
                f"{self._name}: the formulas in {names} were saved without their values, and "
                f"are copied as empty cells. {_RECALCULATION_HINT}"
            )
            notes.append(Note("uncalculated_formulas", message, "warning"))
        return notes

    def read_columns(
        self, requests: Sequence[ColumnRequest], max_rows: int | None = None
    ) -> list[ColumnData]:
        """Return the columns in `requests`, or raise if one has formulas without values."""
        for index, kind in requests:
            if index in self._uncalculated and kind is not ColumnKind.PROFILE:
                reference = format_cell_reference(self._uncalculated[index], index)
                raise CalcheckError(
                    f"{self._name}: column {quote_value(self.names[index])} has formulas that were "
                    f"saved without their values, as in cell {reference}. {_RECALCULATION_HINT}"
                )
        return super().read_columns(requests, max_rows)

    def _has_multiline_cells(self) -> bool:
        return self._sheet.raw_rows is not None

    def _iter_data_lines(self) -> Iterable[str]:
        rows, text = self._sheet.raw_rows or [], io.StringIO(newline="")
        csv.writer(text).writerows(rows[len(rows) - self._row_count :])
        text.seek(0)
        return text


def open_workbook(stream: IO[bytes], options: ReadOptions) -> SheetTable:
    """Return `options.sheet` of `stream`, or the only visible sheet with the required columns."""
    name, sheet_setting = options.source.name, format_setting("sheet")
    tables: dict[str, SheetTable] = {}
    errors: list[tuple[int, str]] = []  # With the sheet's size: the largest one's error is shown.
    for sheet in sorted(_read_workbook(stream.read(), options), key=lambda sheet: sheet.is_hidden):
        if sheet.is_hidden and tables:
            break
        try:  # Only a sheet that has the columns writes the working copy.
            tables[sheet.name] = SheetTable(sheet, options)
        except (NoHeaderError, NoRowsError) as error:
            errors.append((sheet.csv_text.seek(0, io.SEEK_END), str(error)))
            continue
        if sheet.is_hidden and options.sheet is None:
            visible_error = f" {max(errors)[1]}" if errors else ""
            raise CalcheckError(
                f"In {name}, only the hidden sheet {quote_value(sheet.name)} has the columns. "
                f"Choose it "
                f"with {sheet_setting}, or name the columns of a visible sheet.{visible_error}"
            )
    if len(tables) > 1:
        names = format_list(map(quote_value, tables))
        raise CalcheckError(
            f"In {name}, sheets {names} have the columns. Choose with {sheet_setting}."
        )
    if not tables:
        raise CalcheckError(max(errors, default=(0, f"{name} has no sheets."))[1])
    (table,) = tables.values()
    options.source.notes += table.build_notes()
    return table


def _read_workbook(content: bytes, options: ReadOptions) -> list[_Sheet]:
    name, requested = options.source.name, options.sheet
    try:
        if content.startswith(b"PK"):
            size = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist())
            check_size(size, name, limits.WORKBOOK_BYTES)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = workbook.sheet_names
        if requested is not None and requested not in names:
            raise CalcheckError(
                f"{name} has no sheet {quote_value(requested)} ({format_setting('sheet')})."
                f"{suggest_closest(requested, names)} Its sheets are "
                f"{format_list(map(quote_value, names))}."
            )
        metadata = _read_metadata(content, names if requested is None else [requested])
        try:
            return [_read_sheet(workbook, *item, options) for item in metadata.items()]
        except OverflowError:
            workbook = CalamineWorkbook.from_filelike(io.BytesIO(remove_duration_styles(content)))
            return [_read_sheet(workbook, *item, options) for item in metadata.items()]
    except CalcheckError:
        raise
    except _PARSE_ERRORS:
        raise CalcheckError(
            f"{name} is not a readable workbook: it is damaged, has a password, or is another "
            "kind of archive. Unpack it, or save it again as xlsx or CSV."
        ) from None


def _read_metadata(content: bytes, sheet_names: list[str]) -> dict[str, SheetMetadata]:
    """Return the metadata of each sheet in `sheet_names`, which is empty for binary formats."""
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if WORKBOOK_PART in archive.namelist():
                return {name: read_xlsx_metadata(archive, name) for name in sheet_names}
            if CONTENT_PART in archive.namelist():
                metadata = read_ods_metadata(archive)
                return {name: metadata[name] for name in sheet_names}
    return {name: SheetMetadata(is_binary=True) for name in sheet_names}


def _read_sheet(
    workbook: CalamineWorkbook, name: str, metadata: SheetMetadata, options: ReadOptions
) -> _Sheet:
    cells = _load_cells(workbook, name, load_merged_cells=metadata.is_binary)
    if metadata.is_binary:
        merged = [
            CellRange(range(top, bottom + 1), range(left, right + 1))
            for (top, left), (bottom, right) in cells.merged_cell_ranges
        ]
        metadata = replace(metadata, merged=merged)
    grid = cast("Grid", cells.to_python(skip_empty_area=False))
    uncalculated = correct_cells(grid, metadata, options.column_specs)
    visibility = next(sheet.visible for sheet in workbook.sheets_metadata if sheet.name == name)
    csv_text, raw_rows = _convert_to_csv(grid, options.decimal)
    is_hidden = visibility != SheetVisibleEnum.Visible
    return _Sheet(name, csv_text, raw_rows, is_hidden, metadata.hidden_row_count, uncalculated)


def _load_cells(workbook: CalamineWorkbook, name: str, *, load_merged_cells: bool) -> CalamineSheet:
    """Return the sheet `name` of `workbook`, or raise if it exceeds `limits.SHEET_CELLS`."""
    try:
        cells = workbook.get_sheet_by_name(name, load_merged_cells=load_merged_cells)
    except CalamineError as error:
        if str(error).startswith("Cell limit"):
            raise _build_size_error(name, "far") from None
        raise
    row_count, column_count = (last_index + 1 for last_index in cells.end or (0, 0))
    if row_count * column_count > limits.SHEET_CELLS:
        raise _build_size_error(name, f"row {row_count:,} and column {column_count:,},")
    return cells


def _convert_to_csv(grid: Grid, decimal: str | None) -> tuple[io.StringIO, list[list[str]] | None]:
    """Return `grid` as CSV with normalised line breaks, and its rows if that may change them."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        ["\n".join(format_cell(value, decimal).splitlines()) for value in row] for row in grid
    )
    text.seek(0)
    if all(value.isprintable() for row in grid for value in row if isinstance(value, str)):
        return text, None
    return text, [[format_cell(value, decimal) for value in row] for row in grid]


def _build_size_error(sheet_name: str, extent: str) -> CalcheckError:
    return CalcheckError(
        f"Sheet {quote_value(sheet_name)} reaches {extent} past the limit of "
        f"{limits.SHEET_CELLS:,} "
        "cells. Clear any stray cells, or use CSV."
    )
