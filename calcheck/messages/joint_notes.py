"""Notes on joint measures of classes that are missing, or that have no interval."""

from collections.abc import Sequence

from calcheck.results.notes import Note
from calcheck.text import format_list, quote_value

ZERO_PROBABILITY_NOTE = Note(
    "exact_0_or_1",
    "Some probabilities are exactly 0. Their rows are kept, and the probabilities are moved "
    "slightly inward for the multinomial intercepts and slopes.",
)


def format_coefficient_name(term: str, class_names: Sequence[str]) -> str:
    """Return the name of the multinomial `term` of `class_names`, for use after "No"."""
    return f"multinomial {term} for {format_list(map(quote_value, class_names), conjunction='or')}"


def build_joint_interval_notes(names: Sequence[str], *, is_supported: bool) -> list[Note]:
    """Return a note if the measures `names` lack limits; `is_supported` means enough patients."""
    if not names:
        return []
    subject = f"No interval for the {format_list(names, conjunction='or')}"
    if is_supported:
        cause = "the estimate lies at its bound, or too few rows vary to estimate its variance"
        return [Note("no_interval", f"{subject}: {cause}.")]
    cause = "a class has too few patients, once any weights and repeated rows are allowed for"
    return [Note("too_few_for_interval", f"{subject}: {cause}.")]
