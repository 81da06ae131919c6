"""The summary on the terminal. All text is plain, so users' labels are never markup."""

import io
import sys
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import get_args

from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from calcheck.messages.labels import JOINT_INTERCEPT_FOOTNOTE
from calcheck.output.document import Section, TextTable
from calcheck.output.sections.context import list_context_items
from calcheck.output.sections.gates import build_gates_section
from calcheck.output.sections.measures import (
    CORE_MEASURES,
    build_core_measures_table,
    build_measures_table,
    build_models_table,
)
from calcheck.output.sections.subgroups import build_pooling_rows, describe_pooled_measures
from calcheck.output.terminal.tables import fit_table
from calcheck.output.terminal.text_curve import draw_text_curve
from calcheck.results.assessment import Assessment
from calcheck.results.gates import Gate
from calcheck.results.notes import Note, Severity
from calcheck.results.reportable import ReportableResult
from calcheck.text import format_count, quote_for_shell, strip_control_characters

_MAX_WIDTH = 80
_SCREEN_HEIGHT = 50
_FOOTER_HEIGHT = 7  # For the pointer to --details, the files written and the next command.
# These fit beside the text curve without adding lines.
_SINGLE_MODEL_MEASURES = (*CORE_MEASURES, "emax", "ece", "brier_scaled")


class SummaryWriter:
    """Buffers a summary of at most 80 columns and, without `details`, one screen."""

    _DETAILS_HINT = "--details"

    def __init__(self, *, details: bool = False, is_plain: bool = False) -> None:
        self.details = details
        is_terminal = not is_plain and sys.stdout is not None and sys.stdout.isatty()
        self._buffer = io.StringIO()
        self._console = Console(
            file=self._buffer, highlight=False, force_terminal=is_terminal, force_jupyter=False
        )
        self._console.width = min(self._console.width, _MAX_WIDTH) if is_terminal else _MAX_WIDTH

    def get_text(self) -> str:
        """Return everything written so far, without trailing spaces."""
        return "".join(line.rstrip() + "\n" for line in self._buffer.getvalue().splitlines())

    def write_paragraph(self, text: str = "", style: str = "") -> None:
        """Write `text`, wrapped, in the Rich `style`."""
        self._console.print(Text(strip_control_characters(text), style))

    def write_opening(self, result: ReportableResult, sample_text: str) -> None:
        """Write `result`'s verdict, headline, critical notes and context, then `sample_text`."""
        if result.verdict:
            self.write_paragraph(result.verdict.upper(), "bold")
        for sentence in result.headline:
            self.write_paragraph(sentence, "bold")
        for note in _select_other_notes(result):
            if note.severity == "critical":
                self.write_paragraph(note.message, "bold")
        self.write_paragraph()
        self.write_paragraph(f"calcheck {result.command}: {result.input.name}", "bold")
        context = list_context_items(result.context)
        self.write_paragraph("; ".join(f"{label}: {value}" for label, value in context))
        self.write_paragraph(sample_text)

    def write_closing(self, result: ReportableResult, *, merges_notes: bool = False) -> None:
        """Write every warning of `result`, its other notes while they fit, and a hint.

        If `merges_notes` and without details, the hint counts those that repeat a code.
        """
        notes = [note for note in _select_other_notes(result) if note.severity != "critical"]
        notes.sort(key=lambda note: get_args(Severity).index(note.severity))
        note_count = len(notes)
        if merges_notes and not self.details:
            first_by_code = {note.code: note for note in reversed(notes)}
            notes = [note for note in notes if note is first_by_code[note.code]]
        repeat_count = note_count - len(notes)
        self.write_paragraph()
        while notes and (self.details or notes[0].undermines or self._can_fit(notes[0])):
            self.write_notes([notes.pop(0)])
        if not self.details:
            omitted_count = len(notes) + repeat_count
            suffix = f", and {format_count(omitted_count, 'more note')}" if omitted_count else ""
            hint = f"{self._DETAILS_HINT} prints the findings and every table{suffix}."
            self.write_paragraph(hint, "dim")

    def write_models(self, models: Sequence[Assessment], confidence_level: float) -> None:
        """Write a table with a column for each of `models`, and `confidence_level` intervals."""
        if self.details:
            self._write_table(build_models_table(models), may_stack=True)
            self.write_paragraph(JOINT_INTERCEPT_FOOTNOTE, "dim")
            return
        self._write_table(build_core_measures_table(models, confidence_level), may_stack=True)
        if models[0].net_benefit:
            self.write_paragraph("NB is the net benefit of treating at that risk or above.", "dim")
        if build_pooling_rows(models):
            legend = "Pooled is the O:E ratio over centres; New is its range in a new one."
            self.write_paragraph(legend, "dim")

    def write_gates(self, gates: Sequence[Gate], gate_on: str | None = None) -> None:
        """Write `gates`, judged on any `gate_on`; with `details`, every check of each."""
        if gates:
            self.write_sections(build_gates_section(gates, gate_on, is_brief=not self.details))

    def write_measures(self, model: Assessment, confidence_level: float) -> None:
        """Write `model`'s measures at `confidence_level`, beside its curve if that fits."""
        keys = None if self.details else _SINGLE_MODEL_MEASURES
        lines, plot = _align_measures(build_measures_table(model, confidence_level, keys)), []
        if model.curve and model.distribution:
            plot = draw_text_curve(model.curve, model.distribution)
        plot_column = max(map(len, lines)) + 1
        if plot_column + max(map(len, plot), default=0) > self._console.width:
            lines, plot = [*lines, *map(Text, plot if self.details else [])], []
        lines += [Text() for _ in plot[len(lines) :]]
        for line, plot_line in zip_longest(lines, plot):
            if plot_line:
                line.append(" " * (plot_column - len(line)) + plot_line, "not bold")
            line.rstrip()
            self._console.print(line)
        if self.details:
            self.write_paragraph(JOINT_INTERCEPT_FOOTNOTE, "dim")
        elif pooled := describe_pooled_measures(model.pooled):
            for text in ["", *pooled]:
                self.write_paragraph(text)

    def write_sections(self, *sections: Section) -> None:
        """Write the title, tables and paragraphs of each of `sections`."""
        for section in sections:
            self.write_paragraph()
            self.write_paragraph(section.title, "bold")
            for index, block in enumerate(section.blocks):
                if isinstance(block, TextTable):
                    if index:
                        self.write_paragraph()
                    if section.has_captions:
                        self.write_paragraph(block.caption)
                    self._write_table(block)
                else:
                    self.write_paragraph(block if isinstance(block, str) else " ".join(block))

    def write_findings(self, notes: Iterable[Note], suffix: str = "") -> None:
        """Write `notes` as one paragraph, under a title that ends in `suffix`."""
        self.write_sections(Section(f"Findings{suffix}", [[note.message for note in notes]]))

    def write_notes(self, notes: Iterable[Note]) -> None:
        """Write each of `notes` as a paragraph."""
        for note in notes:
            self.write_paragraph(f"Note: {note.message}")

    def write_command(self, prefix: str, words: Sequence[str]) -> None:
        """Write `prefix` and the shell-quoted `words`, wrapped with shell continuations."""
        lines = [prefix]
        can_break = sys.platform != "win32"  # cmd and PowerShell join lines in different ways.
        for word in (quote_for_shell(strip_control_characters(word)) for word in words):
            if can_break and cell_len(f"{lines[-1]} {word} \\") > self._console.width:
                lines.append(" ")
            lines[-1] += f" {word}"
        self._console.print(Text(" \\\n".join(lines)), soft_wrap=True)

    def write_file_list(self, paths: Sequence[Path]) -> None:
        """Write the names of `paths`, grouped by directory."""
        for directory in dict.fromkeys(path.parent for path in paths):
            names = ", ".join(path.name for path in paths if path.parent == directory)
            self.write_paragraph(f"Wrote to {directory}: {names}")

    def _write_table(self, table: TextTable, *, may_stack: bool = False) -> None:
        rich_tables = fit_table(table, self._console.width - 1, may_stack=may_stack)
        for index, rich_table in enumerate(rich_tables):
            if index:
                self.write_paragraph()
            self._console.print(Padding(rich_table, (0, 0, 0, 1), expand=False))

    def _can_fit(self, note: Note) -> bool:
        lines = Text(f"Note: {note.message}").wrap(self._console, self._console.width)
        line_count = self._buffer.getvalue().count("\n")
        return line_count + len(lines) + _FOOTER_HEIGHT <= _SCREEN_HEIGHT


def _align_measures(table: TextTable) -> list[Text]:
    rows, template = [table.header, *table.rows], " {0:{3}} {1:>{4}} {2:^{5}}"
    widths = [max(len(row[index]) for row in rows if len(row) > 1) for index in range(3)]
    return [
        Text(template.format(*row, *widths)) if row[1:] else Text(row[0], "bold") for row in rows
    ]


def _select_other_notes(result: ReportableResult) -> list[Note]:
    """Return the notes of `result` that its headline does not state in full."""
    headline = " ".join(result.headline)
    return [note for note in result.notes if note.message not in headline]
