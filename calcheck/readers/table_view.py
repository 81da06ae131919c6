"""A selection of a table's rows, as a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, runtime_checkable

import numpy as np

from calcheck.readers.table import ColumnData, ColumnRequest, Table
from calcheck.stats.arrays import Ints, Mask


@runtime_checkable
class RowReader(Protocol):
    """A table that can parse some of its rows without parsing those in between."""

    def read_rows(self, requests: Sequence[ColumnRequest], rows: Ints) -> list[ColumnData]:
        """Return each column in `requests` at the few, ascending indices `rows`."""


@dataclass(frozen=True)
class TableView:
    """The `rows` of `table` under other `names`.

    `cache` holds whole columns of `table`, and copies made by `replace` share it. Unless
    `retains_columns`, a column leaves the cache when it is first read.
    """

    table: Table
    names: Sequence[str]
    rows: Ints
    cache: dict[ColumnRequest, ColumnData] = field(default_factory=dict)
    retains_columns: bool = True

    def read_columns(
        self, requests: Sequence[ColumnRequest], max_rows: int | None = None
    ) -> list[ColumnData]:
        """Return the selected rows of each column in `requests`, or the first `max_rows`."""
        rows, columns = self.rows[:max_rows], dict(self.cache)
        unread = [request for request in dict.fromkeys(requests) if request not in columns]
        if unread and max_rows is not None and isinstance(self.table, RowReader):
            # The view's leading rows may be the table's last, and the others need not be parsed.
            distinct, positions = np.unique(rows, return_inverse=True)
            sampled = self.table.read_rows(requests, distinct)
            return [cells.select_rows(positions) for cells in sampled]
        if unread:
            row_limit = None if max_rows is None else int(rows.max(initial=0)) + 1
            columns.update(zip(unread, self.table.read_columns(unread, row_limit), strict=True))
        for request in requests if max_rows is None else ():
            if self.retains_columns:
                self.cache[request] = columns[request]
            else:
                self.cache.pop(request, None)
        return [select_cells(columns[request], rows) for request in requests]

    def locate_row(self, row: int) -> str:
        """Return the location of `row` in the underlying table."""
        return self.table.locate_row(int(self.rows[row]))


def select_cells(cells: ColumnData, rows: Ints | Mask) -> ColumnData:
    """Return the `cells` at `rows`, without the texts that only other rows hold."""
    return _prune_texts(cells.select_rows(rows))


def _prune_texts(cells: ColumnData) -> ColumnData:
    if not cells.text_by_key:
        return cells
    keys = set(np.unique(cells.keys).tolist())
    texts = {key: text for key, text in cells.text_by_key.items() if key in keys}
    return replace(cells, text_by_key=texts, codes=cells.codes and _prune_texts(cells.codes))
