"""The structure that all reports share: title, captions, and opening and closing sections."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from calcheck.messages.methods import VERSION_1_METHODS
from calcheck.messages.numbers import format_exact_percent
from calcheck.messages.references import find_cited_references
from calcheck.output.document import Block, Report, Section, TextTable
from calcheck.output.sections.characteristics import iter_characteristics_sections
from calcheck.output.sections.context import list_context_items
from calcheck.output.sections.gates import build_gates_section
from calcheck.results.base import VERSION_1_NOTE_CODE
from calcheck.results.reportable import ReportableResult

_BRACKETED_INTERVAL = re.compile(r"\d \(-?\d\S* to ")


def assemble_report(result: ReportableResult, title: str, sections: Iterable[Section]) -> Report:
    """Return the report of `result` with `title` and `sections`, giving each table a caption."""
    level_text = format_exact_percent(result.settings["level"])
    captioned = []
    for section in sections:
        blocks = [_add_caption(block, section.title, level_text) for block in section.blocks]
        captioned.append(replace(section, blocks=blocks))
    return Report(f"{title}: {result.input.name}", result.verdict, result.headline, captioned)


def _add_caption(block: Block, title: str, level_text: str) -> Block:
    if not isinstance(block, TextTable):
        return block
    caption = f"{(block.caption or title).rstrip('.')}."
    if any(_BRACKETED_INTERVAL.search(cell) for row in block.rows for cell in row[1:]):
        caption += f" Brackets hold {level_text} confidence intervals."
    return replace(block, caption=caption)


def iter_opening_sections(result: ReportableResult, sample_text: str) -> Iterator[Section]:
    """Yield the gates, warnings, context with `sample_text`, and characteristics of `result`."""
    if result.gates:
        section = build_gates_section(result.gates, result.settings.get("gate_on"))
        yield replace(section, is_collapsed=False)
    if warnings := [note.message for note in result.notes if note.undermines]:
        yield Section(f"Warnings ({len(warnings)})", [warnings])
    items = list_context_items(result.context)
    context = " ".join(f"{label}: {value.rstrip('.')}." for label, value in items)
    yield Section("Context", [context, f"{sample_text}."])
    yield from iter_characteristics_sections(result)


def iter_closing_sections(result: ReportableResult, methods: str) -> Iterator[Section]:
    """Yield the other notes of `result`, the `methods` with references, and its provenance."""
    if notes := [note.message for note in result.notes if not note.undermines]:
        yield Section("Notes", [notes])
    if any(note.code == VERSION_1_NOTE_CODE for note in result.notes):
        yield Section("Methods", [VERSION_1_METHODS])
    else:
        yield Section("Methods", [methods])
        yield Section("References", [find_cited_references(methods)])
    yield Section("Provenance", [_build_provenance_table(result)])


def _build_provenance_table(result: ReportableResult) -> TextTable:
    inputs = [result.input]
    evaluation = getattr(result, "evaluation", None)
    if evaluation and evaluation.input != result.input:
        inputs.append(evaluation.input)
    rows = [["Version", f"calcheck {result.calcheck_version}"]]
    if "seed" in result.settings:
        rows.append(["Seed", str(result.settings["seed"])])
    for source in inputs:
        suffix = f" in each of {source.imputations} imputations" if source.imputations else ""
        counts = f"{source.rows_used:,} of {source.rows_read:,} rows used{suffix}"
        rows.append(["Input", f"{source.name}: {counts}"])
        rows.append(["SHA-256", source.sha256 or "none: the data were in memory"])
    return TextTable(["Item", "Value"], rows, caption="What made this report")
