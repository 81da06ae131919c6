"""The reporting checklist."""

from collections.abc import Sequence

from calcheck.output.document import Section, TextTable
from calcheck.results.base import ChecklistItem


def summarise_checklist(items: Sequence[ChecklistItem]) -> str:
    """Return a sentence that counts `items` by status."""
    statuses = [item.status for item in items]
    return (
        f"Reporting checklist: {statuses.count('met')} met, {statuses.count('missing')} missing, "
        f"{statuses.count('not_applicable')} not applicable."
    )


def build_checklist_section(items: Sequence[ChecklistItem]) -> Section:
    """Return a table of `items`, with the remedy for each missing one."""
    rows = [
        [item.item, item.status.replace("_", " ") + (f": {item.remedy}" if item.remedy else "")]
        for item in items
    ]
    caveat = "It records what is reported, not how good the model is."
    return Section("Reporting checklist", [caveat, TextTable(["Item", "Status"], rows)])
