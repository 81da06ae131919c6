"""The table of the flow of participants."""

from collections.abc import Iterator, Mapping

from calcheck.cohort.ledger import format_omission_reason
from calcheck.output.document import TextTable
from calcheck.output.manuscript.model import ManuscriptTable
from calcheck.results.input import Input

_REASON_PHRASES = {
    "filtered_out": "outside the selection criteria",
    "undefined_condition": "without a value that the selection criteria need",
    "unmatched_outcome": "with an outcome but no matching prediction",
    "outcome_not_due": "whose outcome was not yet due",
    "in_updating_sample": "of participants in the updating data",
    "far_covariate": "with a covariate far outside the updating data",
}
"""The reasons that the ledger's notes omit, or describe by the name of a setting."""


def list_omissions(counts: Mapping[str, int]) -> list[tuple[str, int]]:
    """Return the phrase and the row count of each reason in `counts` that omitted rows."""
    return [
        (_REASON_PHRASES.get(reason) or format_omission_reason(reason), count)
        for reason, count in counts.items()
        if count and reason != "several_reasons"
    ]


def build_flow_table(inputs: Mapping[str, Input]) -> ManuscriptTable:
    """Return the rows read, excluded, dropped and used in each of `inputs`, which are by role."""
    rows = []
    for role, source in inputs.items():
        rows += [[role.capitalize()]] if len(inputs) > 1 else []
        rows += [[label, f"{count:,}"] for label, count in _iter_flow_steps(source)]
    footnotes = []
    if any(source.dropped.get("several_reasons") for source in inputs.values()):
        footnotes.append("A record that was left out for several reasons counts under each.")
    if any(source.imputations for source in inputs.values()):
        footnotes.append("Counts are those of one imputed data set.")
    content = TextTable(["Records", "Number"], rows, "Flow of participants")
    return ManuscriptTable("flow", "", content, " ".join(footnotes))


def _iter_flow_steps(source: Input) -> Iterator[tuple[str, int]]:
    yield "Available", source.rows_read
    for label, total, counts in [
        ("Excluded by design", source.rows_excluded, source.excluded),
        ("Left out as incomplete or unusable", source.rows_dropped, source.dropped),
    ]:
        yield label, total
        yield from ((f"  {phrase}", count) for phrase, count in list_omissions(counts))
    yield "Analysed", source.rows_used
