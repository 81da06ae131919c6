"""Layout of a table within the terminal's width, without a line break inside a number."""

import re
from collections.abc import Iterator

from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

from calcheck.output.document import TextTable
from calcheck.text import strip_control_characters

_VERDICT_STYLES = {"PASS": "green", "FAIL": "bold red", "INCONCLUSIVE": "yellow"}
_INTERVAL = re.compile(r"\S+ \(\S+ to \S+\)")
_MAX_COLUMN_WIDTH = 36  # Fits any interval. Longer labels and headings wrap.
_MIN_LABEL_WIDTH = 8  # Of a table that `wraps_labels`.


def fit_table(table: TextTable, width: int, *, may_stack: bool = False) -> Iterator[Table]:
    """Yield `table` as one Rich table or, if it exceeds `width`, as several with fewer columns.

    If `may_stack`, first try to fit it by putting each interval under its estimate.
    """
    columns = list(range(1, len(table.header)))
    interval_count = sum(_has_intervals(table, column) for column in columns)
    if interval_count < 2 or _measure_table(table, columns) <= width:
        yield _build_rich_table(table, columns)
    elif may_stack and _measure_table(table, columns, is_stacked=True) <= width:
        yield _build_rich_table(table, columns, is_stacked=True)
    else:
        yield from (_build_rich_table(table, group) for group in _split_columns(table, width))


def _split_columns(table: TextTable, width: int) -> list[list[int]]:
    groups = [[1]]
    for column in range(2, len(table.header)):
        if _measure_table(table, [*groups[-1], column]) > width:
            groups.append([])
        groups[-1].append(column)
    return groups


def _has_intervals(table: TextTable, column: int) -> bool:
    return any(_INTERVAL.fullmatch(row[column]) for row in table.rows if len(row) > 1)


def _format_cell(text: str, *, is_stacked: bool) -> str:
    if is_stacked and _INTERVAL.fullmatch(text):
        return text.replace(" (", "\n(")
    return strip_control_characters(text)


def _measure_column(table: TextTable, column: int, *, is_stacked: bool) -> int:
    rows = (row for row in table.rows if len(row) > column)
    cells = (_format_cell(row[column], is_stacked=is_stacked) for row in rows)
    max_width = max((cell_len(line) for cell in cells for line in cell.split("\n")), default=0)
    limit = _MIN_LABEL_WIDTH if table.wraps_labels and column == 0 else _MAX_COLUMN_WIDTH
    return min(max(max_width, cell_len(table.header[column])), limit)


def _measure_table(table: TextTable, columns: list[int], *, is_stacked: bool = False) -> int:
    widths = (_measure_column(table, index, is_stacked=is_stacked) for index in [0, *columns])
    return sum(widths) + len(columns)


def _build_rich_table(table: TextTable, columns: list[int], *, is_stacked: bool = False) -> Table:
    rich_table = Table(box=None, padding=(0, 1, 0, 0), pad_edge=False, header_style="italic")
    for index in [0, *columns]:
        is_fixed = index and _has_intervals(table, index)
        width = _measure_column(table, index, is_stacked=is_stacked) if is_fixed else None
        header = Text(strip_control_characters(table.header[index]))
        rich_table.add_column(header, overflow="fold", width=width)
    for row in table.rows:
        cells = row if len(row) == 1 else [row[index] for index in [0, *columns]]
        texts = [
            Text(_format_cell(cell, is_stacked=is_stacked), _VERDICT_STYLES.get(cell, ""))
            for cell in cells
        ]
        rich_table.add_row(*texts, style="bold" if len(row) == 1 else "")
    return rich_table
