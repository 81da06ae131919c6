"""The interface of a detector: evidence from names and content, then use, ask or pass."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from calcheck.cohort.columns.outcome import OutcomeColumn
from calcheck.cohort.columns.prediction import Prediction
from calcheck.errors import CalcheckError
from calcheck.readers.column_spec import hide_ignored_names
from calcheck.readers.table import Column, ColumnKind, Table
from calcheck.results.notes import Note
from calcheck.settings.fields import DataSettings
from calcheck.stats.arrays import Mask
lazy from calcheck.cohort.detectors.sample import Factor

type Phase = Literal["header", "columns", "rows"]
"""When a detector runs: before the load stage, within it, or after the exclude stage."""


@dataclass(frozen=True)
class Evidence:
    """What a detector may inspect. Fields that a later phase supplies are empty until then."""

    table: Table
    settings: DataSettings
    source_name: str
    columns: Mapping[str, list[Column]] = field(default_factory=dict)  # By role.
    prefetched: Mapping[tuple[int, ColumnKind], Column] = field(default_factory=dict)
    predictions: Sequence[Prediction] = ()  # Those of the prediction columns, in all rows.
    outcome: OutcomeColumn | None = None
    is_used: Mask | None = None
    # The sampled columns by row count and index, which the detectors of one phase share.
    factor_cache: dict[tuple[int, int], Factor] = field(default_factory=dict, init=False)

    def list_candidate_names(self, skips_role: Callable[[str], bool] | None = None) -> list[str]:
        """Return the header, with "" for each ignored column, or role that satisfies `skips_role`.

        Every inference about a column takes its names from here, and never from `table`.
        """
        skipped_roles = filter(skips_role, self.columns) if skips_role else ()
        hidden = {column.name for role in skipped_roles for column in self.columns[role]}
        names = hide_ignored_names(self.table.names, self.settings.ignore)
        return ["" if name in hidden else name for name in names]

    def read_columns(self, indices: Collection[int], kind: ColumnKind) -> list[Column]:
        """Return the columns at `indices` as `kind`, reading only those not prefetched."""
        columns = dict(self.prefetched)
        if requests := [(index, kind) for index in indices if (index, kind) not in columns]:
            for request, cells in zip(requests, self.table.read_columns(requests), strict=True):
                columns[request] = Column(
                    self.table.names[request[0]], cells, self.table.locate_row
                )
        return [columns[index, kind] for index in indices]


class Use(NamedTuple):
    """The evidence is conclusive: assign `column` to `role`."""

    role: str
    column: Column
    notes: Sequence[Note] = ()


class Ask(NamedTuple):
    """The evidence is ambiguous: refuse the data, naming the settings that resolve it."""

    message: str


class Pass(NamedTuple):
    """There is no evidence, or too little to act on."""

    notes: Sequence[Note] = ()


type Decision = Use | Ask | Pass


@dataclass(frozen=True)
class Detector:
    """An inference about a column.

    `match_names` returns the indices of the columns whose names are evidence, best first, and none
    if a setting settles the question. `decide` then inspects their content. With `prefetch_kind`,
    the load stage reads those columns in its own pass over the file.
    """

    phase: Phase
    match_names: Callable[[Evidence], list[int]]
    decide: Callable[[list[int], Evidence], Decision]
    prefetch_kind: ColumnKind | None = None


def run_detectors(
    detectors: Iterable[Detector], evidence: Evidence
) -> tuple[dict[str, list[Column]], list[Note]]:
    """Return the columns by role, and the notes, that `detectors` infer from `evidence`.

    Raises `CalcheckError` for the first detector that asks.
    """
    columns, notes = {}, list[Note]()
    for detector in detectors:
        indices = detector.match_names(evidence)
        decision = detector.decide(indices, evidence) if indices else Pass()
        if isinstance(decision, Ask):
            raise CalcheckError(decision.message)
        if isinstance(decision, Use):
            columns[decision.role] = [decision.column]
        notes += decision.notes
    return columns, notes
