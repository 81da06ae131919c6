"""The first sentences of a headline: warnings, dropped rows and the gates' verdict."""

import re
from collections.abc import Iterator, Sequence

from calcheck.messages.findings import format_sentence
from calcheck.messages.numbers import format_estimate, format_percent
from calcheck.results.gates import ALARM_GATE_EXPRESSION, Gate
from calcheck.results.input import MAX_DROPPED_PROPORTION, Input
from calcheck.results.notes import Note
from calcheck.text import format_count, format_list

_MAX_NAMED_ITEMS = 2  # The notes and the table of gates list them all.
STALE_PERIOD_PREFIX = "The gate's period is stale"
"""The start of the reason of a gate whose period is too old to judge."""
_NOT_DUE_REASONS = ("outcome_not_due", "window_incomplete")


def build_opening_sentences(
    source: Input, notes: Sequence[Note], gates: Sequence[Gate], *, pending_count: int = 0
) -> list[str]:
    """Return up to two sentences: on warnings in `notes` and rows lost from `source`, and `gates`.

    `pending_count` dropped rows are awaiting an outcome, and do not count as lost.
    """
    clauses = list_warning_clauses(source, notes, pending_count=pending_count)
    if (omitted_count := len(clauses) - _MAX_NAMED_ITEMS) > 0:
        clauses[-omitted_count:] = [f"the notes have {format_count(omitted_count, 'more warning')}"]
    return [*([format_sentence(*clauses)] if clauses else []), *iter_verdict_sentences(gates)]


def list_warning_clauses(
    source: Input, notes: Sequence[Note], *, pending_count: int = 0
) -> list[str]:
    """Return a clause for each warning in `notes` and for rows lost from `source`, worst first.

    `pending_count` dropped rows are awaiting an outcome, and do not count as lost.
    """
    critical, warnings = (
        [extract_first_clause(note) for note in notes if note.severity == severity]
        for severity in ("critical", "warning")
    )
    return [*critical, *_iter_dropped_row_clauses(source, pending_count), *warnings]


def extract_first_clause(note: Note) -> str:
    """Return the first sentence of `note`, which states its point, as a clause."""
    first = re.split(r"\.(?: (?=[A-Z'])|$)", note.message, maxsplit=1)[0]
    return first[0].lower() + first[1:] if first[1].islower() or first[1] == " " else first


def _iter_dropped_row_clauses(source: Input, pending_count: int) -> Iterator[str]:
    """Yield a clause on a material loss of rows, unless missing predictions explain all of it."""
    lost_count, missing = source.rows_dropped - pending_count, source.without_prediction
    due_count = source.rows_used + lost_count
    if missing and missing.is_large and missing.any_model.rows >= lost_count:
        return
    is_large = lost_count > MAX_DROPPED_PROPORTION * due_count
    if is_large or (source.has_material_loss and not pending_count):
        rows = f"{lost_count:,} of {due_count:,} rows ({format_percent(lost_count / due_count)})"
        if pending_count or any(map(source.excluded.get, _NOT_DUE_REASONS)):
            rows += " that are not awaiting outcomes"
        yield f"{rows} were left out, and the results describe only the rest"


def iter_verdict_sentences(gates: Sequence[Gate]) -> Iterator[str]:
    """Yield a sentence on the worst verdict of `gates`, if there are any."""
    for verdict, singular, plural in [
        ("fail", "failed", "failed"),
        ("inconclusive", "is inconclusive", "are inconclusive"),
    ]:
        if matching := [gate for gate in gates if gate.verdict == verdict]:
            subject = f"{len(matching)} of your {len(gates)} gates" if gates[1:] else "Your gate"
            descriptions = format_list(map(_describe_gate, matching), max_count=_MAX_NAMED_ITEMS)
            yield f"{subject} {plural if matching[1:] else singular}: {descriptions}."
            return
    if gates:
        yield f"All {len(gates)} of your gates passed." if gates[1:] else "Your gate passed."


def _describe_gate(gate: Gate) -> str:
    if gate.reason:
        cause = (
            "its period is stale"
            if gate.reason.startswith(STALE_PERIOD_PREFIX)
            else "too many rows were lost"
        )
        return f"{gate.expression} ({cause})"
    check = gate.deciding_check
    if gate.expression == ALARM_GATE_EXPRESSION:
        return f"{gate.expression}, with {format_count(int(check.value.estimate or 0), 'alarm')}"
    suffix = "" if check.subject == "overall" else f" for {check.subject}"
    value = check.value
    if value.estimate is None:
        return f"{gate.expression}, which is undefined{suffix}"
    if isinstance(value.estimate, int):
        return f"{gate.expression}, at {value.estimate:,}{suffix}"
    return f"{gate.expression}, at {format_estimate(value, 3)}{suffix}"
