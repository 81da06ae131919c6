"""The terminal's summary for a Python caller: as plain text, and as HTML for a notebook."""

from base64 import b64encode
from html import escape

from calcheck.output.document import TextTable
from calcheck.output.figures.catalogue import FIGURE_DESCRIPTIONS, list_figure_names, render_figures
from calcheck.output.figures.specification import FigureSpecification
from calcheck.output.sections.measures import CORE_MEASURES, build_measures_table
from calcheck.output.terminal.summary import SummaryWriter
from calcheck.output.views import write_summary
from calcheck.results.assessment import Assessment
from calcheck.results.base import Result
from calcheck.results.notes import Note
from calcheck.text import strip_control_characters

_FIGURE_PIXELS = 480  # The figures' width at 100 pixels an inch, as in the report.
_NO_MATH_CLASSES = "tex2jax_ignore mathjax_ignore"  # Jupyter would typeset a label such as $x$.


def render_summary_text(result: Result, *, details: bool = False) -> str:
    """Return the summary of `result` without colour; with `details`, every table and note."""
    writer = _PythonWriter(details=details, is_plain=True)
    write_summary(result, writer)
    return writer.get_text().rstrip()


def render_summary_html(result: Result, *, details: bool = False) -> str:
    """Return the summary of `result` and its first figure as HTML; with `details`, every table."""
    writer, name = _HtmlWriter(details=details), list_figure_names(result)[0]
    write_summary(result, writer)
    png = b64encode(render_figures([name], result, FigureSpecification())[f"{name}.png"]).decode()
    return (
        f'<div class="{_NO_MATH_CLASSES}" style="max-width: 50em">{"".join(writer.elements)}'
        f'<img width="{_FIGURE_PIXELS}" alt="{escape(FIGURE_DESCRIPTIONS[name])}" '
        f'src="data:image/png;base64,{png}"></div>'
    )


class _PythonWriter(SummaryWriter):
    _DETAILS_HINT = "summary(details=True)"


class _HtmlWriter(_PythonWriter):
    def __init__(self, *, details: bool) -> None:
        super().__init__(details=details, is_plain=True)
        self.elements: list[str] = []

    def write_paragraph(self, text: str = "", style: str = "") -> None:
        if text:
            words = escape(strip_control_characters(text))
            self.elements.append(f"<p><b>{words}</b></p>" if style == "bold" else f"<p>{words}</p>")

    def write_measures(self, model: Assessment, confidence_level: float) -> None:
        keys = None if self.details else CORE_MEASURES
        self._write_table(build_measures_table(model, confidence_level, keys))

    def _write_table(self, table: TextTable, *, may_stack: bool = False) -> None:
        body = "".join(_render_row(row, "th" if len(row) == 1 else "td") for row in table.rows)
        self.elements.append(
            f"<table><thead>{_render_row(table.header, 'th')}</thead><tbody>{body}</tbody></table>"
        )

    def _can_fit(self, note: Note) -> bool:
        return False


def _render_row(cells: list[str], tag: str) -> str:
    texts = (escape(strip_control_characters(cell)) for cell in cells)
    row = "".join(f'<{tag} style="text-align: left">{text}</{tag}>' for text in texts)
    return f"<tr>{row}</tr>"
