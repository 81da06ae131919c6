"""Assembling a manuscript's content from a result alone."""

from collections.abc import Sequence

from calcheck.messages.numbers import format_exact_percent
from calcheck.output.figures.catalogue import FIGURE_DESCRIPTIONS
from calcheck.output.manuscript.citations import number_citations
from calcheck.output.manuscript.methods import iter_methods_passages
from calcheck.output.manuscript.model import Manuscript, ManuscriptFigure
from calcheck.output.manuscript.results import iter_results_passages
from calcheck.output.manuscript.study import StudyResult, list_analyses
from calcheck.output.manuscript.tables import build_tables
from calcheck.results.recalibrate import UpdateResult

_FIRST_FIGURES = ("flow", "mapping", "policies")  # The text refers to these before the others.
_FIGURES_WITHOUT_INTERVALS = ("flow", "mapping", "policies")


def build_manuscript(result: StudyResult, figure_names: Sequence[str]) -> Manuscript:
    """Return the manuscript of `result`, with captions for the figures `figure_names`."""
    analyses = list_analyses(result)
    tables = build_tables(result, analyses)
    names = [name for name in _FIRST_FIGURES if name in figure_names]
    names += [name for name in figure_names if name not in names]
    figures = [
        ManuscriptFigure(name, f"Figure {number}", _build_caption(name, result))
        for number, name in enumerate(names, 1)
    ]
    methods, references = number_citations(list(iter_methods_passages(result)))
    results = list(iter_results_passages(result, analyses, tables, figures))
    activity = "Updating" if isinstance(result, UpdateResult) else "Validation"
    title = f"{activity} of a clinical prediction model"
    return Manuscript(title, methods, results, tables, figures, references)


def _build_caption(name: str, result: StudyResult) -> str:
    sentences = [FIGURE_DESCRIPTIONS[name]]
    if name not in _FIGURES_WITHOUT_INTERVALS:
        level_text = format_exact_percent(result.settings["level"])
        sentences.append(f"Any bands and bars are {level_text} confidence intervals.")
        if isinstance(result, UpdateResult):
            sentences.append("Before and after are the original and the updated model.")
    if name != "flow" and (horizon := result.context.horizon):
        sentences.append(f"Prediction horizon: {horizon.rstrip('.')}.")
    return " ".join(sentences)
