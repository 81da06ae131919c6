"""The presentation of each command's result, in a module named after the command.

The suffix `_targets` marks the module for several targets.
A module defines `write_summary` and, if its command has a report, `TITLE` and `iter_sections`.
"""

from importlib import import_module
from types import ModuleType

from calcheck.output.document import Report
from calcheck.output.targets import get_target_assessments
from calcheck.results.base import Result
lazy from calcheck.output.report.structure import assemble_report
lazy from calcheck.output.terminal.summary import SummaryWriter
lazy from calcheck.results.reportable import ReportableResult


def write_summary(result: Result, writer: SummaryWriter) -> None:
    """Write the terminal summary of `result` to `writer`."""
    _load_view(result).write_summary(result, writer)


def build_report(result: ReportableResult) -> Report:
    """Return the document of `result` from which report.html and report.md are rendered."""
    view = _load_view(result)
    return assemble_report(result, view.TITLE, view.iter_sections(result))


def _load_view(result: Result) -> ModuleType:
    has_targets = hasattr(result, "targets") or get_target_assessments(result) is not None
    suffix = "_targets" if has_targets else ""
    return import_module(f"calcheck.output.views.{result.command}{suffix}")
