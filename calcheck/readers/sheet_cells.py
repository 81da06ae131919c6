"""A sheet's values as a user sees them: with merged cells filled, and without false zeros."""

from collections.abc import Iterable, Sequence
from string import ascii_uppercase

from calcheck import limits
from calcheck.readers.column_spec import ColumnSpec
from calcheck.readers.sheet_metadata import CellRange, SheetMetadata

type Grid = list[list[object]]


def correct_cells(
    grid: Grid, metadata: SheetMetadata, specs: Sequence[ColumnSpec]
) -> dict[int, int]:
    """Apply `metadata` to `grid` in place. The columns of `specs` identify the header.

    Returns, by column index, the row index of the last formula that was never calculated.
    """
    header_index = _find_header_index(grid, specs)
    uncalculated = [*metadata.uncalculated, *_select_uncalculated(metadata, header_index)]
    _clear_cells(grid, [*metadata.errors, *uncalculated])
    # A header cell that spans two rows must not become a value.
    _fill_merged_cells(grid, [area for area in metadata.merged if area.rows.start != header_index])
    width = len(grid[0]) if grid else 0
    return {
        column: cells.rows.stop - 1
        for cells in sorted(uncalculated, key=lambda cells: cells.rows.stop)
        for column in cells.columns[:width]
    }


def format_cell_reference(row_index: int, column_index: int) -> str:
    """Return the A1 reference of the cell at the zero-based `row_index` and `column_index`."""
    letters, number = "", column_index + 1
    while number:
        number, letter_index = divmod(number - 1, len(ascii_uppercase))
        letters = ascii_uppercase[letter_index] + letters
    return f"{letters}{row_index + 1}"


def _find_header_index(grid: Grid, specs: Sequence[ColumnSpec]) -> int:
    """Return the index of the first row that names every column of `specs`, or -1."""
    for index, row in enumerate(grid[: limits.HEADER_LINES]):
        names = [str(value).strip() for value in row]
        if all(column.fits_header(names) for column in specs or [ColumnSpec("outcome")]):
            return index
    return -1


def _select_uncalculated(metadata: SheetMetadata, header_index: int) -> list[CellRange]:
    """Return the placeholders, except in columns where other values show that 0 is a result."""
    return [
        cells
        for cells in metadata.placeholders
        if metadata.last_calculated_row.get(cells.columns.start, -1) <= header_index
    ]


def _clear_cells(grid: Grid, ranges: Iterable[CellRange]) -> None:
    for cells in ranges:
        columns = slice(cells.columns.start, cells.columns.stop)
        for row in grid[cells.rows.start : cells.rows.stop]:
            row[columns] = [""] * len(row[columns])


def _fill_merged_cells(grid: Grid, ranges: Sequence[CellRange]) -> None:
    """Copy the value of each merged range down its first column.

    A row with no value of its own only adds height to the row above it, so it stays empty.
    """
    for cells in ranges:
        rows, column = grid[cells.rows.start : cells.rows.stop], cells.columns.start
        for row in rows[1:]:
            if column < len(row) and row[column] == "" and any(value != "" for value in row):
                row[column] = rows[0][column]
