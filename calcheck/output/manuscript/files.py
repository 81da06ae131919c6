"""Rendering the files of a manuscript."""

from collections.abc import Callable, Sequence

from calcheck.output.manuscript.content import build_manuscript
from calcheck.output.manuscript.latex import render_latex_tables
from calcheck.output.manuscript.study import StudyResult
from calcheck.output.manuscript.tables import get_equation
from calcheck.output.manuscript.tripod import build_tripod_table
from calcheck.output.manuscript.word import render_word_file


def render_manuscript_files(
    result: StudyResult, figure_names: Sequence[str], get_image: Callable[[str], bytes]
) -> dict[str, bytes]:
    """Return manuscript.docx and tables.tex for `result`, by name.

    `get_image` returns the PNG of each of `figure_names`.
    """
    manuscript = build_manuscript(result, figure_names)
    checklist = build_tripod_table(result, manuscript)
    return {
        "tables.tex": render_latex_tables(manuscript, get_equation(result)),
        "manuscript.docx": render_word_file(manuscript, checklist, get_image),
    }
