"""The format-independent content of a manuscript."""

import re
from dataclasses import dataclass

from calcheck.output.document import TextTable

_NEGATIVE_SIGN = re.compile(r"(?<![^ (])-(?=\d+\.\d)")


@dataclass(frozen=True)
class Placeholder:
    """A request for text that only the author can supply."""

    text: str


@dataclass(frozen=True)
class Passage:
    """A subheading and its paragraphs."""

    title: str
    paragraphs: list[str | Placeholder]


@dataclass(frozen=True)
class ManuscriptTable:
    """A table with its `label`, such as `Table 1`, and a `footnote`. `content` has the caption.

    `kind` is flow, characteristics, performance, comparison, thresholds, subgroups, centres or
    update.
    """

    kind: str
    label: str
    content: TextTable
    footnote: str = ""


@dataclass(frozen=True)
class ManuscriptFigure:
    """A figure with its `label`, such as `Figure 1`. `name` is the stem of its files."""

    name: str
    label: str
    caption: str


@dataclass(frozen=True)
class Manuscript:
    """The parts of a paper. The passages cite `references` by their position, from 1."""

    title: str
    methods: list[Passage]
    results: list[Passage]
    tables: list[ManuscriptTable]
    figures: list[ManuscriptFigure]
    references: list[str]


def use_minus_signs(text: str) -> str:
    """Return `text` with a minus sign in each negative decimal, as lines break after a hyphen."""
    return _NEGATIVE_SIGN.sub("\N{MINUS SIGN}", text)
