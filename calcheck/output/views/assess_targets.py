"""The terminal summary and report sections of `assess` for several targets."""

from collections.abc import Iterator

from calcheck.messages.target_methods import describe_target_methods
from calcheck.output.document import Section
from calcheck.output.report.structure import iter_closing_sections, iter_opening_sections
from calcheck.output.sections.checklist import build_checklist_section, summarise_checklist
from calcheck.output.views import assess
from calcheck.output.views.targets import (
    describe_targets_sample,
    iter_detail_sections,
    iter_overview_sections,
    write_targets,
)
from calcheck.results.targets import MultiTargetResult
lazy from calcheck.output.terminal.summary import SummaryWriter

TITLE = assess.TITLE


def write_summary(result: MultiTargetResult, writer: SummaryWriter) -> None:
    """Write the headline, targets, joint measures and gates of `result` to `writer`."""
    writer.write_opening(result, describe_targets_sample(result.input, result))
    write_targets(result, result.settings, writer)
    writer.write_gates(result.gates, result.settings["gate_on"])
    if writer.details:
        writer.write_paragraph()
        writer.write_paragraph(summarise_checklist(result.checklist))
    writer.write_closing(result, merges_notes=True)


def iter_sections(result: MultiTargetResult) -> Iterator[Section]:
    """Yield the report sections of `result`: all targets, figures, each target, then methods."""
    yield from iter_opening_sections(result, describe_targets_sample(result.input, result))
    yield from iter_overview_sections(result)
    yield Section("Figures", [], has_figures=True)
    yield from iter_detail_sections(result, result.settings)
    yield build_checklist_section(result.checklist)
    yield from iter_closing_sections(result, describe_target_methods(result, result))
