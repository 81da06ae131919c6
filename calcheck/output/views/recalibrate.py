"""The terminal summary and report sections of `recalibrate`."""

from collections.abc import Iterator

from calcheck.messages import methods
from calcheck.messages.equation import format_term
from calcheck.messages.labels import JOINT_INTERCEPT_FOOTNOTE
from calcheck.messages.numbers import format_estimate, format_exact_percent, format_number
from calcheck.messages.replay import describe_replay_methods
from calcheck.messages.worked_example import iter_example_paragraphs
from calcheck.output.document import Section, TextTable
from calcheck.output.report.structure import iter_closing_sections, iter_opening_sections
from calcheck.output.sections.alerts import iter_model_alert_sections
from calcheck.output.sections.checklist import build_checklist_section, summarise_checklist
from calcheck.output.sections.context import describe_event
from calcheck.output.sections.measures import build_comparison_section, build_models_table
from calcheck.output.sections.model import iter_optional_sections
from calcheck.output.sections.replay import iter_replay_sections
from calcheck.output.sections.subgroups import iter_pooled_difference_sections
from calcheck.results.recalibrate import Evaluation, RecalibrateResult, UpdateResult
from calcheck.stats.recalibration.formula import LinearPredictor
lazy from calcheck.output.terminal.summary import SummaryWriter

TITLE = "Model update"
_SINGLE_COEFFICIENT_LABELS = {"cox": "Slope (b)", "temperature": "Temperature"}
_TERMS_CAPTION = "The constant of z, and the coefficient of each of its terms"
_SPLINE_CAPTION = (
    "The constant of z, and its slope in x at each knot. The equation's squared terms are the "
    "bends between these slopes"
)


def write_summary(result: RecalibrateResult, writer: SummaryWriter) -> None:
    """Write the headline, equation, core measures and gates of `result` to `writer`."""
    writer.write_opening(result, _describe_updating_sample(result))
    writer.write_sections(*iter_replay_sections(result, with_details=writer.details))
    if writer.details:
        writer.write_sections(*_iter_update_sections(result))
        writer.write_findings(result.findings)
        writer.write_sections(*_iter_updated_model_sections(result))
        if result.checklist:
            writer.write_paragraph()
            writer.write_paragraph(summarise_checklist(result.checklist))
    else:
        writer.write_sections(Section(f"Update: {result.method}", [result.equation]))
        if result.evaluation and not result.replay:
            writer.write_sections(Section(_format_evaluation_title(result, result.evaluation), []))
            writer.write_models(result.models, result.settings["level"])
            writer.write_sections(*iter_model_alert_sections(result.models, with_counts=False))
    writer.write_gates(result.gates, result.settings["gate_on"])
    writer.write_closing(result)


def iter_sections(result: RecalibrateResult) -> Iterator[Section]:
    """Yield the report sections of `result`: findings, figures, tables, then methods."""
    yield from iter_opening_sections(result, _describe_updating_sample(result))
    yield from iter_replay_sections(result, with_details=True)
    yield Section("Findings", [[finding.message for finding in result.findings]])
    for model in result.models:
        messages = [finding.message for finding in model.findings]
        yield Section(f"{model.name.title()} the update", [messages])
    yield Section("Figures", [], has_figures=True)
    yield from _iter_update_sections(result)
    yield from _iter_updated_model_sections(result)
    text = methods.describe_update_methods(result)
    if result.evaluation:
        yield build_checklist_section(result.checklist)
        text += f" {methods.describe_assessment_methods(result, result.models)}"
    if result.replay:
        text += f" {describe_replay_methods(result.replay, result.settings)}"
    yield from iter_closing_sections(result, text)


def _describe_updating_sample(result: RecalibrateResult) -> str:
    sample = result.recalibrator.sample
    if sample.events is None:
        outcomes = describe_event(result.input) if result.input.outcome else "no outcomes"
        return f"Predictions: {sample.name}, n = {sample.n:,}; {outcomes}"
    return (
        f"Updating sample: {sample.name}, n = {sample.n:,}, events = {sample.events:,}; "
        f"{describe_event(result.input)}"
    )


def iter_candidate_sections(result: UpdateResult) -> Iterator[Section]:
    """Yield the table of the candidates in `result`, if it has any."""
    if result.candidates:
        rows = []
        for candidate in result.candidates:
            gain, criterion = candidate.deviance_gain, candidate.criterion
            scores = format_number(gain, 1), format_number(criterion, 1)
            status = candidate.reason or ("chosen" if candidate.method == result.method else "")
            rows.append([candidate.method, str(candidate.parameters), *scores, status])
        header = ["Update", "Parameters", "Deviance gain", "Criterion", "Result"]
        yield Section("Candidates", [TextTable(header, rows)])


def _iter_update_sections(result: RecalibrateResult) -> Iterator[Section]:
    yield from iter_candidate_sections(result)
    yield build_update_section(result)
    if result.evaluation is None:
        return
    title = _format_evaluation_title(result, result.evaluation)
    yield Section(title, [build_models_table(result.models), JOINT_INTERCEPT_FOOTNOTE])
    yield from iter_model_alert_sections(result.models)
    yield build_comparison_section(result.evaluation.difference)
    yield from iter_pooled_difference_sections(result.evaluation.difference)


def _format_evaluation_title(result: RecalibrateResult, evaluation: Evaluation) -> str:
    if evaluation.design == "cross_validation":
        return f"Evaluation: {result.settings['folds']}-fold cross-validation"
    if evaluation.design == "leave_centre_out":
        return "Evaluation: each centre held out in turn"
    after = evaluation.after
    return f"Evaluation: {evaluation.input.name} (n = {after.n:,}, events = {after.events:,})"


def _iter_updated_model_sections(result: RecalibrateResult) -> Iterator[Section]:
    if result.evaluation:
        yield from iter_optional_sections(result.evaluation.after, " after the update")


def build_update_section(result: RecalibrateResult) -> Section:
    """Return the equation, coefficients and worked example of the update in `result`."""
    tables = [_build_coefficients_table(result)] if result.coefficients else []
    paragraphs = iter_example_paragraphs(result)
    return Section(f"Update: {result.method}", [result.equation, *tables, *paragraphs])


def _build_coefficients_table(result: RecalibrateResult) -> TextTable:
    update = result.recalibrator.update
    labels = [term.term for term in result.coefficients]
    header = ["Term", f"Estimate ({format_exact_percent(result.settings['level'])} CI)"]
    if name := _SINGLE_COEFFICIENT_LABELS.get(result.method):
        return TextTable(header, [[name, format_estimate(result.coefficients[0].value, 3)]])
    labels[0] = f"Constant ({labels[0]})"
    if not update.takes_knots and isinstance(formula := update.formula, LinearPredictor):
        covariates = result.recalibrator.term_names
        # An intercept update's slope is in the formula, but is not a coefficient.
        for index, (_, term) in enumerate(formula.terms[: len(labels) - 1], 1):
            text = format_term(term, "logit(p)", covariates)
            labels[index] = text if text == f"[{labels[index]}]" else f"{text} ({labels[index]})"
    rows = [
        [label, format_estimate(term.value, 3)]
        for label, term in zip(labels, result.coefficients, strict=True)
    ]
    return TextTable(header, rows, _SPLINE_CAPTION if update.takes_knots else _TERMS_CAPTION)
