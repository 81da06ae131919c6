"""The terminal summary and report sections of `recalibrate` for several targets."""

from collections.abc import Iterator

from calcheck.messages.numbers import format_estimate, format_exact_percent
from calcheck.messages.target_methods import describe_target_methods, describe_target_update_methods
from calcheck.output.document import Section, TextTable
from calcheck.output.report.structure import iter_closing_sections, iter_opening_sections
from calcheck.output.sections.checklist import build_checklist_section, summarise_checklist
from calcheck.output.views import recalibrate
from calcheck.output.views.targets import (
    describe_targets_sample,
    iter_detail_sections,
    iter_overview_sections,
    write_targets,
)
from calcheck.results.recalibrate_targets import MultiTargetRecalibrateResult
lazy from calcheck.output.terminal.summary import SummaryWriter

TITLE = recalibrate.TITLE
_MAX_BRIEF_COEFFICIENTS, _MAX_COEFFICIENTS = 10, 200  # A matrix of 100 classes has 10,100.
_MAX_EQUATION_LENGTH = 400  # Five lines, for an update with too many coefficients to list.


def write_summary(result: MultiTargetRecalibrateResult, writer: SummaryWriter) -> None:
    """Write the headline, update, evaluation and gates of `result` to `writer`."""
    writer.write_opening(result, _describe_samples(result))
    if writer.details:
        writer.write_sections(*recalibrate.iter_candidate_sections(result))
        writer.write_sections(_build_update_section(result, _MAX_COEFFICIENTS))
        writer.write_findings(result.findings)
    else:
        writer.write_sections(_build_update_section(result, _MAX_BRIEF_COEFFICIENTS))
    write_targets(result.evaluation, result.settings, writer)
    writer.write_gates(result.gates, result.settings["gate_on"])
    if writer.details:
        writer.write_paragraph()
        writer.write_paragraph(summarise_checklist(result.checklist))
    writer.write_closing(result, merges_notes=True)


def iter_sections(result: MultiTargetRecalibrateResult) -> Iterator[Section]:
    """Yield the report sections of `result`: the update, its evaluation, then methods."""
    yield from iter_opening_sections(result, _describe_samples(result))
    yield Section("Findings", [[finding.message for finding in result.findings]])
    yield from recalibrate.iter_candidate_sections(result)
    yield _build_update_section(result, _MAX_COEFFICIENTS)
    yield from iter_overview_sections(result.evaluation)
    yield Section("Figures", [], has_figures=True)
    yield from iter_detail_sections(result.evaluation, result.settings)
    yield build_checklist_section(result.checklist)
    methods = describe_target_methods(result, result.evaluation)
    yield from iter_closing_sections(result, f"{describe_target_update_methods(result)} {methods}")


def _describe_samples(result: MultiTargetRecalibrateResult) -> str:
    sample, evaluation = result.recalibrator.sample, result.evaluation
    design = evaluation.input.name
    if evaluation.design == "cross_validation":
        design = f"{result.settings['folds']}-fold cross-validation"
    return (
        f"Updating sample: {sample.name}, n = {sample.n:,}. "
        f"Evaluation: {design}, {describe_targets_sample(evaluation.input, evaluation)}"
    )


def _build_update_section(result: MultiTargetRecalibrateResult, max_count: int) -> Section:
    """Return the equation of `result`, with its coefficients if there are at most `max_count`."""
    title, terms = f"Update: {result.method}", result.coefficients
    if len(terms) > max_count:
        pointer = f"result.json has the equation and its {len(terms):,} coefficients."
        is_short = len(result.equation) <= _MAX_EQUATION_LENGTH
        return Section(title, [result.equation, pointer] if is_short else [pointer])
    header = ["Term", f"Estimate ({format_exact_percent(result.settings['level'])} CI)"]
    rows = [[term.term, format_estimate(term.value, 3)] for term in terms]
    return Section(title, [result.equation, *([TextTable(header, rows)] if rows else [])])
