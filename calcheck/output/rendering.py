"""Rendering figures and the HTML report, which a backend may move to another process."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from calcheck.output.figures.catalogue import list_figure_names, render_figures
from calcheck.output.figures.specification import FigureSpecification
from calcheck.results.base import Result
from calcheck.settings.fields import OutputSettings
lazy from calcheck.output.document import Report
lazy from calcheck.output.report.html import render_html_report


def render_page_in_process(report: Report, figures: Sequence[tuple[bytes, str]]) -> bytes:
    """Return report.html for `report` and `figures`, importing the HTML libraries on first use."""
    return render_html_report(report, figures)


class RenderJob(NamedTuple):
    """Functions that return the figures' files by name, and the page that embeds them."""

    wait_for_figures: Callable[[], dict[str, bytes]] = dict
    render_page: Callable[[Report, Sequence[tuple[bytes, str]]], bytes] = render_page_in_process


type RenderBackend = Callable[[Result, FigureSpecification], RenderJob]
"""A function that starts rendering a result's figures to a specification."""


def create_in_process_job(result: Result, specification: FigureSpecification) -> RenderJob:
    """Return a job that renders the figures of `result` to `specification` on request."""
    return RenderJob(partial(render_figures, list_figure_names(result), result, specification))


def start_rendering(
    result: Result, settings: OutputSettings, backend: RenderBackend | None = None
) -> RenderJob:
    """Return a job for the figures of `result` that `settings` request, on any `backend`."""
    if settings.out is None or not settings.plots:
        return RenderJob()
    formats = tuple(dict.fromkeys(["png", *settings.figure_format]))
    specification = FigureSpecification(
        formats, settings.figure_width, settings.dpi, settings.manuscript
    )
    return (backend or create_in_process_job)(result, specification)
