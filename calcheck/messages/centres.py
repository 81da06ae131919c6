"""The sentences on an update's evaluation in held-out centres."""

from collections.abc import Iterator

from calcheck.messages.numbers import choose_decimals, format_interval
from calcheck.results.notes import Note
from calcheck.results.recalibrate import Evaluation

HELD_OUT_METHODS = (
    "It was evaluated by internal-external cross-validation (Royston et al. 2004): the whole "
    "procedure was repeated without each centre and its patients, and assessed in that centre. "
    "Overall intervals were widened to those of a jackknife over centres, with Student's t."
)


def build_held_out_notes(
    centre_count: int, *, has_missing: bool, has_shared_patients: bool
) -> list[Note]:
    """Return the notes on holding out `centre_count` centres.

    `has_missing` is whether some rows lack a centre, and `has_shared_patients` whether some
    patients have rows in several.
    """
    message = (
        f"The overall measures' intervals allow for there being {centre_count:,} centres. The "
        "bands of curves, the risk groups, a risk range and alerts describe these centres only. "
        "At a threshold, centres with withheld values count as one, and one gives no interval."
    )
    notes = [Note("held_out_centres", message)]
    if has_missing:
        message = (
            "Rows without a centre could belong to any, so they fitted none of the held-out "
            "updates. They were assessed under the update from the named centres."
        )
        notes.append(Note("rows_without_centre", message))
    if has_shared_patients:
        message = (
            "Some patients have rows in several centres. None of their rows fitted the update for "
            "any of those centres."
        )
        notes.append(Note("patients_in_several_centres", message))
    return notes


def iter_new_centre_sentences(evaluation: Evaluation) -> Iterator[str]:
    """Yield the range of the O:E ratio in a new centre, if `evaluation` supports one."""
    for entry in evaluation.after.pooled:
        if entry.measure == "oe_ratio" and entry.new_centre.lower is not None:
            limits = format_interval(entry.new_centre, choose_decimals(entry.new_centre, 2))
            source = "test" if evaluation.design == "test_data" else "held-out"
            yield (
                f"In a new centre, expect {limits} times as many events as the updated model "
                f"predicts, going by {entry.centres:,} {source} centres."
            )
