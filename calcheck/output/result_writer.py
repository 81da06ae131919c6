"""Rendering a result's files, and writing them to the output directory."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import cast

from calcheck.errors import CalcheckError
from calcheck.output.figures.catalogue import FIGURE_DESCRIPTIONS, list_figure_names
from calcheck.output.files import write_files
from calcheck.output.measures_csv import render_measures_csv
from calcheck.output.rendering import RenderJob, start_rendering
from calcheck.output.report.markdown import render_markdown_report
from calcheck.output.update_files import REJECTED_FILE_NAMES, render_update_files
from calcheck.output.views import build_report
from calcheck.results.base import GatedResult, Result
from calcheck.results.recalibrate import UpdateResult
from calcheck.results.reportable import ReportableResult
from calcheck.settings.fields import OutputSettings, Settings
from calcheck.settings.names import format_setting
lazy from calcheck.output.junit import render_junit_xml
lazy from calcheck.output.manuscript.files import render_manuscript_files
lazy from calcheck.output.manuscript.study import StudyResult

# Never recalibrator.json, which may be in use and which other commands cannot write again.
_REPLACEABLE_FILE_NAMES = [
    "report.html",
    "report.md",
    "measures.csv",
    "manuscript.docx",
    "tables.tex",
    *(
        f"{name}.{extension}"
        for name in FIGURE_DESCRIPTIONS
        for extension in ("png", "svg", "pdf", "tiff")
    ),
]


def write_result(
    result: Result,
    settings: Settings,
    *,
    inputs: Sequence[Path],
    render_job: RenderJob | None = None,
) -> list[Path]:
    """Write the files of `result` that `settings` request, and return their sorted paths.

    `inputs` are never overwritten. `render_job` supplies figures that are already being rendered.
    """
    files: dict[Path, bytes] = {}
    outdated = []
    if settings.out is not None:
        render_job = render_job or start_rendering(result, settings)
        contents = _render_result_files(result, settings, render_job)
        files = {Path(settings.out, name): content for name, content in contents.items()}
        outdated = [Path(settings.out, name) for name in _REPLACEABLE_FILE_NAMES]
        if "recalibrator.json" in contents:  # An earlier update's model would contradict it.
            outdated.append(Path(settings.out, "model.yaml"))
        if result.command == "recalibrate":
            outdated += [Path(settings.out, name) for name in REJECTED_FILE_NAMES]
    junit_paths = [Path(settings.junit)] if settings.junit else []
    for path in junit_paths:
        # On Windows and macOS, names that differ only in letter case are one file.
        if str(path.resolve()).casefold() in {str(other.resolve()).casefold() for other in files}:
            setting = format_setting("junit", str(path))
            raise CalcheckError(f"{setting} is one of the result's own files. Choose another.")
        files = {path: render_junit_xml(getattr(result, "gates", [])), **files}
    if files:
        write_files(files, inputs=inputs, overwritable=junit_paths, outdated=outdated)
    return sorted(files)


def _render_result_files(
    result: Result, settings: OutputSettings, render_job: RenderJob
) -> dict[str, bytes]:
    """Return the files of `result` by name. Text is rendered while `render_job` draws figures."""
    figure_names = list_figure_names(result) if settings.plots else []
    figures = {f"{name}.png": FIGURE_DESCRIPTIONS[name] for name in figure_names}
    json_file = {"result.json": result.to_json().encode()}
    contents = render_update_files(result) if isinstance(result, UpdateResult) else {}
    if not isinstance(result, GatedResult):
        return contents | render_job.wait_for_figures() | json_file
    contents["measures.csv"] = render_measures_csv(cast(ReportableResult, result))
    report = build_report(cast(ReportableResult, result))
    contents["report.md"] = render_markdown_report(report, figures)
    wait_for_figures = cache(render_job.wait_for_figures)
    if settings.manuscript:
        contents |= render_manuscript_files(
            cast("StudyResult", result),
            ["flow", *figure_names] if settings.plots else [],
            lambda name: wait_for_figures()[f"{name}.png"],
        )
    if settings.plots:
        contents |= wait_for_figures()
        images = [(contents[name], description) for name, description in figures.items()]
        contents["report.html"] = render_job.render_page(report, images)
    # result.json is written last, so its presence implies that the other files exist.
    return contents | json_file
