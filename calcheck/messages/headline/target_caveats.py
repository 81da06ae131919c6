"""The short sentences on gates and warnings in the headline of several targets."""

from collections.abc import Sequence

from calcheck.messages.findings import format_sentence
from calcheck.messages.headline.opening import iter_verdict_sentences, list_warning_clauses
from calcheck.results.gates import Gate
from calcheck.results.input import Input
from calcheck.results.notes import Note
from calcheck.text import format_count

MAX_WORD_COUNT = 25


def build_leading_sentences(
    source: Input, notes: Sequence[Note], gates: Sequence[Gate]
) -> list[str]:
    """Return the sentences that precede the conclusion, as they override it.

    One is on the first critical note in `notes` or the rows lost from `source`, and one on `gates`.
    """
    critical = [note for note in notes if note.severity == "critical"]
    sentences = [format_sentence(clause) for clause in list_warning_clauses(source, critical)[:1]]
    for sentence in iter_verdict_sentences(gates):
        # The table of gates has the values that a long sentence omits.
        sentences.append(sentence if _is_short(sentence) else f"{sentence.partition(':')[0]}.")
    return sentences


def describe_warnings(source: Input, notes: Sequence[Note]) -> str:
    """Return a clause on the warnings in `notes` and any rows lost from `source`, or "" for none.

    It omits the one that `build_leading_sentences` states.
    """
    critical = [note for note in notes if note.severity == "critical"]
    others = [note for note in notes if note.code != "few_events"]
    is_first_stated = bool(list_warning_clauses(source, critical))
    clauses = list_warning_clauses(source, others)[is_first_stated:]
    if len(others) < len(notes):
        clauses.append(
            "some estimates are imprecise, as they rest on very few events or non-events"
        )
    if len(clauses) > 1:
        clauses = [f"{clauses[0]}; the notes have more warnings"]
    if clauses and not _is_short(clauses[0]):
        warning_count = sum(note.undermines for note in notes)
        return f"the notes have {format_count(warning_count, 'warning')} about these results"
    return "".join(clauses)


def _is_short(text: str) -> bool:
    return len(text.split()) <= MAX_WORD_COUNT
