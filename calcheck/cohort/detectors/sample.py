"""Encoding the columns that no setting names, from a bounded number of leading rows."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calcheck.cohort.detectors.base import Evidence
from calcheck.readers.table import ColumnData, ColumnKind, read_profiles
from calcheck.stats.arrays import Floats, Ints, Mask

MAX_SAMPLE_ROWS = 20_000
_MAX_SAMPLE_COLUMNS = 100  # Exports put keys and labels at either end of the features.


@dataclass(frozen=True, eq=False)
class Factor:
    """The column at `index`, with its values numbered in `codes`. Missing cells form one level."""

    index: int
    name: str
    cells: ColumnData
    codes: Ints
    sizes: Ints  # The row count of each level.
    first_rows: Ints  # The first row of each level.

    @classmethod
    def from_cells(cls, index: int, name: str, cells: ColumnData) -> Factor:
        """Encode the `cells` of the column `name` at `index`. Numeric levels are in order."""
        values: Floats | Ints = cells.numbers
        if cells.keys.any():
            bits = np.where(np.isnan(values), np.inf, values).astype(float).view(np.uint64)
            values = np.where(cells.keys == 0, bits, cells.keys)
        _, first_rows, codes, sizes = np.unique(
            values, return_index=True, return_inverse=True, return_counts=True
        )
        return cls(index, name, cells, codes, sizes, first_rows)

    @property
    def level_count(self) -> int:
        """The number of distinct values."""
        return len(self.sizes)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether every cell holds a number."""
        return not np.isnan(self.cells.numbers).any()

    @cached_property
    def is_fractional(self) -> bool:
        """Whether any cell holds a number that is not whole."""
        numbers = self.cells.numbers[np.isfinite(self.cells.numbers)]
        return bool((numbers % 1 > 0).any())


@dataclass(frozen=True)
class RowSample:
    """The `factors`, outcomes and first predictions of the leading rows of `evidence`."""

    evidence: Evidence
    factors: list[Factor]
    row_count: int

    @classmethod
    def read(
        cls, evidence: Evidence, indices: Sequence[int], max_rows: int | None = MAX_SAMPLE_ROWS
    ) -> RowSample:
        """Read the columns at `indices` of `evidence`, in at most `max_rows` rows."""
        assert evidence.is_used is not None
        row_count = len(evidence.is_used[:max_rows])
        if len(indices) > _MAX_SAMPLE_COLUMNS:
            indices = [*indices[: _MAX_SAMPLE_COLUMNS // 2], *indices[-_MAX_SAMPLE_COLUMNS // 2 :]]
        table, cache = evidence.table, evidence.factor_cache
        unread = [index for index in indices if (row_count, index) not in cache]
        for index, cells in read_profiles(table, unread, row_count, max_rows).items():
            cache[row_count, index] = Factor.from_cells(index, table.names[index], cells)
        factors = [cache[row_count, index] for index in indices if (row_count, index) in cache]
        return cls(evidence, factors, row_count)

    @property
    def is_complete(self) -> bool:
        """Whether the sample holds every row."""
        assert self.evidence.is_used is not None
        return self.row_count == len(self.evidence.is_used)

    @property
    def is_event(self) -> Mask:
        """The mask of the sampled rows that have the event."""
        assert self.evidence.outcome
        return self.evidence.outcome.is_event[: self.row_count]

    @property
    def risk(self) -> Floats | None:
        """The first prediction in the sampled rows, unless a model file computes it."""
        predictions = self.evidence.predictions
        return predictions[0].risk[: self.row_count] if predictions else None

    def read_labels(self, factors: Collection[Factor]) -> list[list[str]]:
        """Return the non-missing labels of each of `factors`, in order of occurrence."""
        requests = [(factor.index, ColumnKind.TEXT) for factor in factors]
        if not requests:
            return []
        max_rows = max(int(factor.first_rows.max()) for factor in factors) + 1
        labels = []
        for factor, cells in zip(
            factors, self.evidence.table.read_columns(requests, max_rows), strict=True
        ):
            keys = cells.keys[np.sort(factor.first_rows)].tolist()
            labels.append([cells.text_by_key[key] for key in keys if key in cells.text_by_key])
        return labels


def split_words(text: str) -> str:
    """Return the lower-case words of `text`, such as `is train` for `isTrain_2`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_\d]+", " ", text).strip().casefold()
