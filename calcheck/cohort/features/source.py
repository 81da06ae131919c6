"""Reading candidate columns in a cohort's rows, as `where` reads them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from calcheck import limits
from calcheck.cohort.columns.missing_codes import read_columns
from calcheck.errors import CalcheckError
from calcheck.readers.table import ColumnData, ColumnKind, Table, read_profiles
from calcheck.readers.table_view import TableView
from calcheck.stats.arrays import Ints, Mask

_LEADING_ROW_COUNT = 1000


@dataclass(frozen=True)
class FeatureSource:
    """The `table` whose `is_used` rows form a cohort, and the names of its columns by role."""

    table: Table
    is_used: Mask
    names_by_role: Mapping[str, list[str]]

    def read_cells(self, indices: Sequence[int], codes: Sequence[str]) -> dict[int, ColumnData]:
        """Return the used cells of each readable column at `indices`, with missing `codes` masked.

        `text_by_key` is complete for a column of at most `limits.SUBGROUP_LEVELS` texts.
        """
        profiles = read_profiles(self.table, indices, len(self.is_used))
        rows = np.flatnonzero(self.is_used)
        if len(rows) < len(self.is_used):
            profiles = {index: cells.select_rows(rows) for index, cells in profiles.items()}
        profiles |= self._add_texts(profiles, rows)
        profiles |= self._read_value_labels(profiles, rows)
        if not codes:
            return profiles
        return {index: self._mask_codes(index, cells, codes) for index, cells in profiles.items()}

    def _add_texts(self, profiles: dict[int, ColumnData], rows: Ints) -> dict[int, ColumnData]:
        """Return the `profiles` that hold text, with the texts read from their first `rows`."""
        first_rows = {i: _find_first_rows(c.keys) for i, c in profiles.items() if c.keys.any()}
        if not first_rows:
            return {}
        sampled = np.unique(np.concatenate(list(first_rows.values())))
        view = TableView(self.table, self.table.names, rows[sampled])
        labelled = {}
        with suppress(CalcheckError):  # Columns without their texts are excluded.
            columns = view.read_columns([(i, ColumnKind.TEXT) for i in first_rows], len(sampled))
            for index, texts in zip(first_rows, columns, strict=True):
                pairs = zip(
                    profiles[index].keys[sampled].tolist(), texts.keys.tolist(), strict=True
                )
                text_by_key = {key: texts.text_by_key[text] for key, text in pairs if key and text}
                labelled[index] = replace(profiles[index], text_by_key=text_by_key)
        return labelled

    def _read_value_labels(
        self, profiles: dict[int, ColumnData], rows: Ints
    ) -> dict[int, ColumnData]:
        """Return the labels at `rows` of those `profiles` in which every value has a label."""
        indices = [
            index
            for index, cells in profiles.items()
            if cells.codes and cells.count_distinct() <= limits.SUBGROUP_LEVELS
        ]
        requests = [(index, ColumnKind.TEXT) for index in indices]
        columns = TableView(self.table, self.table.names, rows).read_columns(requests)
        return {
            index: cells
            for index, cells in zip(indices, columns, strict=True)
            if cells.codes
            and np.array_equal(cells.is_missing, cells.codes.is_missing)
            and set(cells.text_by_key.values()).isdisjoint(cells.codes.text_by_key.values())
        }

    def _mask_codes(self, index: int, cells: ColumnData, codes: Sequence[str]) -> ColumnData:
        request = (index, ColumnKind.PROFILE)
        view = TableView(self.table, self.table.names, np.arange(len(cells.keys)), {request: cells})
        return read_columns(view, [request], codes)[0].cells


def concatenate_cells(parts: Sequence[ColumnData]) -> ColumnData:
    """Return the rows of all `parts` of one column, in order."""
    if len(parts) == 1:
        return parts[0]
    return ColumnData(
        np.concatenate([part.numbers for part in parts]),
        np.concatenate([part.keys for part in parts]),
        {key: text for part in parts for key, text in part.text_by_key.items()},
    )


def _find_first_rows(keys: Ints) -> Ints:
    """Return the first row of each of the leading distinct `keys`, up to the category limit."""
    # Most columns show all their values early, which spares a sort of every row.
    if np.isin(keys, keys[:_LEADING_ROW_COUNT]).all():
        keys = keys[:_LEADING_ROW_COUNT]
    distinct, first_rows = np.unique(keys, return_index=True)
    return np.sort(first_rows[distinct != 0])[: limits.SUBGROUP_LEVELS]
