"""The terminal summary of `samplesize`."""

from calcheck.messages.labels import CRITERION_LABELS, format_criterion_label
from calcheck.messages.numbers import format_exact_percent, format_number, format_percent
from calcheck.messages.planned_design import describe_design, describe_yield
from calcheck.output.document import Section, TextTable
from calcheck.results.samplesize import Criterion, SampleSizeResult
lazy from calcheck.output.terminal.summary import SummaryWriter

_DISTRIBUTION_LABELS = {
    "binormal": "binormal log odds",
    "normal": "normal log odds",
    "beta": "beta-distributed risks",
    "pilot": "the pilot's own risks",
}
_SOURCE_LABELS = {"user": "yours", "convention": "convention", "implied": "from O:E"}


def write_summary(result: SampleSizeResult, writer: SummaryWriter) -> None:
    """Write the assumptions, required size and deciding criterion of `result` to `writer`."""
    assumed, source = result.assumptions, f": {result.input.name}" if result.input else ""
    criteria = {key: criterion for key, criterion in vars(result.criteria).items() if criterion}
    writer.write_paragraph(f"calcheck samplesize{source}", "bold")
    if result.input and result.input.read_as:
        writer.write_paragraph(f"Pilot: {result.input.read_as}")
    writer.write_paragraph(
        f"Assumed: event rate {format_percent(assumed.prevalence)}, AUC "
        f"{format_number(assumed.auc)}, {_DISTRIBUTION_LABELS[assumed.distribution]}, and for the "
        "intercept and slope a calibrated model."
    )
    if result.design:
        writer.write_paragraph(f"Allowed for: {describe_design(result.design)}.")
    writer.write_notes(result.notes)
    writer.write_sections(_build_widths_section(result, criteria))
    writer.write_paragraph()
    required, events = f"{criteria[result.deciding].n_for_target:,}", describe_yield(result)
    conclusion = f"You need {required} patients, with about {events}."
    if planned := result.settings["n"]:
        conclusion = f"{planned:,} patients would give about {events}. All targets need {required}."
    writer.write_paragraph(conclusion, "bold")
    writer.write_paragraph(f"The deciding criterion: {CRITERION_LABELS[result.deciding]}.")
    if any(criterion.target_source == "convention" for criterion in criteria.values()):
        caveat = "Conventions are not standards: set the widths that your decisions need."
        writer.write_paragraph(caveat)
    writer.write_sections(Section("For a protocol", [result.protocol]))


def _build_widths_section(result: SampleSizeResult, criteria: dict[str, Criterion]) -> Section:
    planned, rows = result.settings["n"], []
    for key, criterion in criteria.items():
        label = format_criterion_label(key, criterion.threshold)
        expected = [f"{criterion.width:.3g}"] if planned else []
        target = f"{criterion.target_width:.3g} ({_SOURCE_LABELS[criterion.target_source]})"
        effect = [f"{criterion.design_effect:.2f}"] if result.design else []
        rows.append([label, *expected, target, *effect, f"{criterion.n_for_target:,}"])
    effect_header = ["Design effect"] if result.design else []
    header = ["", *(["Expected"] if planned else []), "Target", *effect_header, "n needed"]
    title = f"Full width of {format_exact_percent(result.settings['level'])} intervals"
    return Section(title + (f" at n = {planned:,}" if planned else ""), [TextTable(header, rows)])
