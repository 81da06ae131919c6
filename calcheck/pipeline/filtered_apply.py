"""The `apply` job on the rows that meet `where`."""

from dataclasses import dataclass

import numpy as np

from calcheck.cohort.update_inputs import ApplyInputs
from calcheck.pipeline.recalibrate.apply import apply_to_table
from calcheck.readers.table import Table
from calcheck.results.notes import Note
from calcheck.stats.arrays import Floats, Mask
lazy from calcheck.cohort.stages.filter import filter_rows, list_public_conditions


@dataclass(frozen=True)
class AppliedRisks:
    """The new risks of each target, by output column."""

    columns: dict[str, Floats]

    @property
    def risk(self) -> Floats:
        """A vector for one target, or else a matrix with a column for each."""
        vectors = list(self.columns.values())
        return vectors[0] if len(vectors) == 1 else np.column_stack(vectors)

    @property
    def row_count(self) -> int:
        """The number of rows, including those without a risk."""
        return len(next(iter(self.columns.values())))


def apply_to_kept_rows(
    inputs: ApplyInputs, table: Table, source: str
) -> tuple[AppliedRisks, Mask | None, list[Note]]:
    """Return the risks that `inputs` give `table`, called `source`, the kept rows' mask, and notes.

    The risk of a row that the filter omits is NaN. Without a filter, the mask is None.
    """
    if not inputs.settings.where:
        risks, notes = apply_to_table(inputs, table, source)
        return AppliedRisks(risks), None, notes
    filtered = filter_rows(table, inputs.settings, source)
    risks, notes = apply_to_table(inputs, filtered.view, source)
    is_kept = ~(filtered.is_excluded | filtered.is_undefined)
    expanded = np.full((len(risks), len(is_kept)), np.nan)
    expanded[:, is_kept] = list(risks.values())
    note = filtered.build_note(list_public_conditions(inputs.settings))
    return AppliedRisks(dict(zip(risks, expanded, strict=True))), is_kept, [note, *notes]
