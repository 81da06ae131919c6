"""The terminal summary and report sections of `assess`."""

from collections.abc import Iterator

from calcheck.messages import methods
from calcheck.messages.labels import JOINT_INTERCEPT_FOOTNOTE
from calcheck.output.document import Section
from calcheck.output.report.structure import iter_closing_sections, iter_opening_sections
from calcheck.output.sections.alerts import iter_model_alert_sections
from calcheck.output.sections.checklist import build_checklist_section, summarise_checklist
from calcheck.output.sections.context import describe_sample
from calcheck.output.sections.decisions import build_rule_section
from calcheck.output.sections.measures import (
    GLOSSARY,
    build_comparison_section,
    build_measures_table,
    build_models_table,
)
from calcheck.output.sections.model import build_risk_groups_section, iter_optional_sections
from calcheck.output.sections.subgroups import iter_pooled_difference_sections
from calcheck.results.assess import AssessResult
lazy from calcheck.output.terminal.summary import SummaryWriter

TITLE = "Calibration assessment"


def write_summary(result: AssessResult, writer: SummaryWriter) -> None:
    """Write the headline, core measures and gates of `result` to `writer`."""
    writer.write_opening(result, describe_sample(result.input, result.models[0]))
    writer.write_paragraph()
    if len(result.models) > 1:
        writer.write_models(result.models, result.settings["level"])
    else:
        writer.write_measures(result.models[0], result.settings["level"])
    writer.write_sections(*iter_model_alert_sections(result.models, with_counts=writer.details))
    writer.write_gates(result.gates, result.settings["gate_on"])
    if writer.details:
        _write_details(result, writer)
    writer.write_closing(result)


def _write_details(result: AssessResult, writer: SummaryWriter) -> None:
    for model in result.models:
        suffix = f": {model.name}" if len(result.models) > 1 else ""
        writer.write_findings(model.findings, suffix)
        writer.write_sections(build_risk_groups_section(model, suffix))
        writer.write_sections(*iter_optional_sections(model, suffix))
    writer.write_sections(*_iter_comparison_sections(result))
    writer.write_paragraph()
    writer.write_paragraph(summarise_checklist(result.checklist))


def iter_sections(result: AssessResult) -> Iterator[Section]:
    """Yield the report sections of `result`: findings, figures, tables, then methods."""
    suffixes = [f": {model.name}" if len(result.models) > 1 else "" for model in result.models]
    yield from iter_opening_sections(result, describe_sample(result.input, result.models[0]))
    for model, suffix in zip(result.models, suffixes, strict=True):
        yield Section(f"Findings{suffix}", [[finding.message for finding in model.findings]])
    yield from iter_model_alert_sections(result.models)
    yield Section("Figures", [], has_figures=True)
    if len(result.models) > 1:
        table = build_models_table(result.models)
    else:
        table = build_measures_table(result.models[0], result.settings["level"])
    yield Section("Measures", [table, JOINT_INTERCEPT_FOOTNOTE, GLOSSARY])
    for model, suffix in zip(result.models, suffixes, strict=True):
        yield build_risk_groups_section(model, suffix)
        yield from iter_optional_sections(model, suffix)
    yield from _iter_comparison_sections(result)
    yield build_checklist_section(result.checklist)
    text = methods.describe_assessment_methods(result, result.models)
    yield from iter_closing_sections(result, text)


def _iter_comparison_sections(result: AssessResult) -> Iterator[Section]:
    for comparison in result.comparisons:
        yield build_comparison_section(comparison)
        yield from iter_pooled_difference_sections(comparison)
    yield from (build_rule_section(rule, result.models[0]) for rule in result.rules)
