"""The format-independent document from which the terminal summary and the reports are rendered."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TextTable:
    """A table of text. A row with a single cell is a heading within it.

    The reports show the `caption`, or else the title of the table's section. The terminal
    narrows the first column of a table that `wraps_labels`, to keep each row's values together.
    """

    header: list[str]
    rows: list[list[str]]
    caption: str = ""
    wraps_labels: bool = False


type Block = TextTable | str | list[str]
"""A table, a paragraph or a bulleted list."""


@dataclass(frozen=True)
class Section:
    """A `title` and its `blocks`. One section of a report `has_figures`.

    report.md shows only the title of a section that `is_collapsed`, until it is opened. The
    terminal shows the captions of the tables in a section that `has_captions`.
    """

    title: str
    blocks: list[Block]
    has_figures: bool = False
    is_collapsed: bool = True
    has_captions: bool = False


@dataclass(frozen=True)
class Report:
    """What a reader sees first, and then the sections."""

    title: str
    verdict: str | None
    headline: list[str]
    sections: list[Section]
