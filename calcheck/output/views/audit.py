"""The terminal summary and report sections of `audit`."""

from collections.abc import Iterator

from calcheck.messages.audit import describe_audit_methods
from calcheck.output.document import Section
from calcheck.output.report.structure import iter_closing_sections, iter_opening_sections
from calcheck.output.sections.audit import (
    build_columns_section,
    build_detection_section,
    build_overall_section,
    describe_audit_sample,
    iter_finding_sections,
    iter_profile_sections,
)
from calcheck.results.audit import AuditResult
lazy from calcheck.output.terminal.summary import SummaryWriter

TITLE = "Calibration audit"


def write_summary(result: AuditResult, writer: SummaryWriter) -> None:
    """Write the headline, findings, columns and gates of `result` to `writer`."""
    writer.write_opening(result, describe_audit_sample(result))
    writer.write_sections(*iter_finding_sections(result))
    if writer.details or not result.subgroups:
        writer.write_sections(build_overall_section(result))
    if result.detection_limits and (writer.details or not (result.subgroups or result.trends)):
        writer.write_sections(build_detection_section(result))
    writer.write_sections(build_columns_section(result, is_brief=not writer.details))
    writer.write_gates(result.gates)
    if writer.details:
        writer.write_sections(*iter_profile_sections(result))
    writer.write_closing(result)


def iter_sections(result: AuditResult) -> Iterator[Section]:
    """Yield the report sections of `result`: findings, figures, the search's scope, and methods."""
    yield from iter_finding_sections(result)
    yield from iter_opening_sections(result, describe_audit_sample(result))
    yield Section("Figures", [], has_figures=True)
    yield build_overall_section(result)
    yield build_detection_section(result)
    yield build_columns_section(result)
    yield from iter_profile_sections(result)
    yield from iter_closing_sections(result, describe_audit_methods(result))
