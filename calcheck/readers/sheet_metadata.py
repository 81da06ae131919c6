"""The properties of a sheet that calamine does not report, and the XML parser that reads them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO

from lxml import etree

type Element = etree._Element


@dataclass
class SheetMetadata:
    """Properties of one sheet. Row and column indexes start at 0.

    `uncalculated` has the cells of formulas that were saved without a value. `placeholders` has
    those that store 0 or empty text in a workbook which is marked for recalculation, and
    `last_calculated_row` has each column's last formula with any other value.
    """

    is_binary: bool = False  # xls and xlsb have no XML, so calamine must supply `merged`.
    hidden_row_count: int = 0
    merged: list[CellRange] = field(default_factory=list)
    errors: list[CellRange] = field(default_factory=list)
    uncalculated: list[CellRange] = field(default_factory=list)
    placeholders: list[CellRange] = field(default_factory=list)
    last_calculated_row: dict[int, int] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class CellRange:
    """A rectangle of cells."""

    rows: range
    columns: range


def iter_elements(stream: IO[bytes], *tags: str) -> Iterator[Element]:
    """Yield each element of the XML `stream` with one of `tags`, then free it to bound memory."""
    events = etree.iterparse(stream, tag=tags, resolve_entities=False, remove_comments=True)
    for _, element in events:
        yield element
        element.clear()
        if (parent := element.getparent()) is not None:
            while element.getprevious() is not None:
                del parent[0]
