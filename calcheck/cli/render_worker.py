"""Rendering in a second process, which imports matplotlib while the first reads the data."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any

from calcheck.cli.worker_process import WorkerProcess, can_fork
from calcheck.output.figures.loading import load_matplotlib
lazy from calcheck.output.figures.catalogue import list_figure_names, render_figures
lazy from calcheck.output.figures.specification import FigureSpecification
lazy from calcheck.output.figures.style import load_fonts
lazy from calcheck.output.rendering import (
    RenderBackend,
    RenderJob,
    create_in_process_job,
    render_page_in_process,
)
lazy from calcheck.output.report.html import load_template
lazy from calcheck.results.base import Result


@contextmanager
def start_render_worker() -> Iterator[RenderBackend]:
    """Yield a function that starts rendering a result. Enter it before any thread starts."""
    with WorkerProcess(_preload_libraries) as worker:
        yield partial(_submit_figures, worker)


def _submit_figures(
    worker: WorkerProcess, result: Result, specification: FigureSpecification
) -> RenderJob:
    def render_page(*content: Any) -> bytes:
        job = partial(render_page_in_process, *content)
        return worker.submit_job(job, fallback=job)()

    figure_job = partial(_render_in_two_processes, result, specification)
    return RenderJob(
        worker.submit_job(
            figure_job, create_in_process_job(result, specification).wait_for_figures
        ),
        render_page,
    )


def _render_in_two_processes(
    result: Result, specification: FigureSpecification
) -> dict[str, bytes]:
    """A fork inherits the loaded matplotlib, and takes every second figure."""
    names = list_figure_names(result)
    if not can_fork() or len(names) == 1:
        return render_figures(names, result, specification)
    with WorkerProcess() as worker:
        without_flow = specification._replace(has_flow_diagram=False)  # This process draws it.
        job = partial(render_figures, names[1::2], result, without_flow)
        wait_for_figures = worker.submit_job(job, fallback=job)
        return render_figures(names[::2], result, specification) | wait_for_figures()


def _preload_libraries() -> None:
    """Load all that the figures and their page need, before figure_job is a result to draw."""
    configured_cache = os.environ.get("MPLCONFIGDIR")
    load_matplotlib()
    for name in ("calibration", "decision_curve"):
        import_module(f"calcheck.output.figures.{name}")
    load_fonts()
    load_template()
    # Under a read-only home matplotlib makes a temporary cache, which a killed worker would leave.
    if (cache := os.environ.get("MPLCONFIGDIR")) and cache != configured_cache:
        shutil.rmtree(cache, ignore_errors=True)
