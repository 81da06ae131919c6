"""report.html: one file that opens offline."""

import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from pathlib import Path

from jinja2 import Environment, StrictUndefined, Template
from PIL.PngImagePlugin import PngImageFile

from calcheck.output.document import Report, TextTable
from calcheck.output.files import SIGNATURE
from calcheck.output.report.cells import get_column_labels, parse_status
from calcheck.text import strip_control_characters

# The figures' smallest text is about 13 px high at the first scale, and 10 px at the second,
# where a figure of the usual width just fills a 360 px screen.
_PIXELS_PER_INCH, _MIN_PIXELS_PER_INCH = 100, 75
# The digits that fit across a table on a 360 px screen, and those that a column's padding takes.
_PHONE_CHARACTERS, _PADDING = 44, 1
_INTERVAL = re.compile(r"(\(?-?\d\S* to -?\d\S*)")


@dataclass(frozen=True)
class _Image:
    number: int
    base64: str
    description: str
    width: int
    min_width: int


@cache
def load_template() -> Template:
    """Return the compiled page template, which escapes every value."""
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: (
            strip_control_characters(str(value)) if type(value) in {str, int} else value
        ),
    )
    environment.globals.update(
        get_column_labels=get_column_labels,
        parse_status=parse_status,
        can_fit_phone=_can_fit_phone,
        split_intervals=_INTERVAL.split,
    )
    return environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))


def render_html_report(report: Report, figures: Sequence[tuple[bytes, str]]) -> bytes:
    """Return `report` as HTML, embedding `figures`, each a PNG and its description."""
    first, *others = (_encode_image(number, *figure) for number, figure in enumerate(figures, 1))
    sections = [
        section
        for section in report.sections
        if any(section.blocks) or (section.has_figures and others)
    ]
    page = load_template().render(
        report=report, sections=sections, first=first, others=others, signature=SIGNATURE
    )
    return page.encode()


def _encode_image(number: int, png: bytes, description: str) -> _Image:
    image = PngImageFile(BytesIO(png))
    inches = image.width / image.info["dpi"][0]
    widths = round(inches * _PIXELS_PER_INCH), round(inches * _MIN_PIXELS_PER_INCH)
    return _Image(number, b64encode(png).decode(), description, *widths)


def _can_fit_phone(table: TextTable) -> bool:
    """Return whether the columns of `table` fit a phone without breaking a word or an interval."""
    rows = [get_column_labels(table), *(row for row in table.rows if len(row) > 1)]
    widths = (max(map(_measure_min_width, column)) for column in zip(*rows, strict=False))
    return sum(width + _PADDING for width in widths) <= _PHONE_CHARACTERS


def _measure_min_width(text: str) -> int:
    return max(map(len, [*text.split(), *_INTERVAL.findall(text)]), default=0)
