"""Notes on what an audit could not search or publish."""

from collections.abc import Iterator

from calcheck.cohort.cohort import Cohort
from calcheck.results.notes import Note
from calcheck.stats.risk_groups import MIN_GROUP_PATIENT_COUNT
from calcheck.text import format_count


def iter_audit_notes(cohort: Cohort, withheld_count: int) -> Iterator[Note]:
    """Yield notes on the features of `cohort`, and on `withheld_count` unpublished subgroups."""
    if withheld_count:
        yield Note(
            "findings_withheld",
            f"The result omits {format_count(withheld_count, 'subgroup')} that the search found: "
            "alone or by subtraction, the figures would describe fewer than "
            f"{MIN_GROUP_PATIENT_COUNT} patients.",
            "warning",
        )
    if cohort.prediction_feature is None:
        yield Note(
            "prediction_not_searched",
            "No column holds the predicted risks, so no subgroup is defined by them.",
        )
