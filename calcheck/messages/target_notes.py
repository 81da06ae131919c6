"""The notes of a run with several targets."""

from collections.abc import Iterator, Sequence

from calcheck.results.notes import Note
from calcheck.results.targets import NamedTargetResult
from calcheck.text import format_list

_MAX_FEW_EVENTS_NOTE_COUNT = 2
_FEW_EVENTS = Note(
    "few_events",
    "Very few events or non-events: the estimates are imprecise, the curves most of all, and the "
    "intervals are approximate.",
    "warning",
)


def merge_target_notes(targets: Sequence[NamedTargetResult]) -> Iterator[Note]:
    """Yield each distinct note of `targets` once, naming its targets unless all of them have it.

    The top class has no thresholds or comparisons, so a shared note need not be one of its own.
    """
    sparse_count = sum(note.code == "few_events" for target in targets for note in target.notes)
    has_many_sparse_targets = sparse_count > _MAX_FEW_EVENTS_NOTE_COUNT
    labels: dict[Note, list[str]] = {}
    for target in targets:
        for note in dict.fromkeys(target.notes):
            is_merged = note.code == "few_events" and has_many_sparse_targets
            labels.setdefault(_FEW_EVENTS if is_merged else note, []).append(target.label)
    all_labels = {target.label for target in targets if target.kind != "top_class"}
    for note, names in labels.items():
        yield note if all_labels <= set(names) else note.prefix_subject(f"For {format_list(names)}")
