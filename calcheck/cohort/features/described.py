"""The cells of the columns in the table of characteristics."""

from dataclasses import dataclass, replace

from calcheck.readers.table import ColumnData
from calcheck.stats.arrays import Ints, Mask


@dataclass(frozen=True)
class DescribedColumn:
    """A column's `cells`. Of several imputations, the first marks the cells that were imputed."""

    cells: ColumnData
    is_categorical: bool
    is_imputed: Mask | None = None

    def select_rows(self, rows: Ints | Mask) -> DescribedColumn:
        """Return the column restricted to `rows`."""
        is_imputed = None if self.is_imputed is None else self.is_imputed[rows]
        return replace(self, cells=self.cells.select_rows(rows), is_imputed=is_imputed)


@dataclass(frozen=True)
class DescribedColumns:
    """The `columns` by name, at `table_rows`. `patient` holds codes if any patient repeats."""

    columns: dict[str, DescribedColumn]
    table_rows: Ints
    patient: Ints | None
    notes: list[str]

    def select_rows(self, rows: Ints | Mask) -> DescribedColumns:
        """Return the columns restricted to `rows`."""
        columns = {name: column.select_rows(rows) for name, column in self.columns.items()}
        patient = None if self.patient is None else self.patient[rows]
        return replace(self, columns=columns, table_rows=self.table_rows[rows], patient=patient)
