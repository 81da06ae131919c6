"""Column labels and status cells, shared by both reports."""

from calcheck.output.document import TextTable

# Only these columns hold calcheck's own verdicts. Elsewhere "missing" may be a user's category.
_STATUS_COLUMNS = {"Verdict", "Status"}
_STATUSES = {"pass", "fail", "inconclusive", "missing"}


def get_column_labels(table: TextTable) -> list[str]:
    """Return the header of `table`, with a label for a blank first column for screen readers."""
    return [table.header[0] or "Measure", *table.header[1:]]


def parse_status(header: str, text: str) -> str:
    """Return the status that the cell `text` reports in the column `header`, or an empty string."""
    word = text.partition(":")[0].strip().lower()
    return word if header in _STATUS_COLUMNS and word in _STATUSES else ""
