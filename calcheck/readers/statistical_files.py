"""The reader of Stata, SAS and SPSS files, through the optional pyreadstat."""

import codecs
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
lazy from duckdb import DuckDBPyConnection

from calcheck.errors import CalcheckError
from calcheck.readers.casting import reject_rounded_ids
from calcheck.readers.memory import MemoryTable, format_cell
from calcheck.readers.read_options import ReadOptions
from calcheck.readers.source import NoRowsError, check_row_count, read_prefix
from calcheck.readers.statistical_dates import convert_dates
from calcheck.readers.table import ColumnData, ColumnKind, ColumnRequest
from calcheck.settings.names import format_setting

# Each group has pyreadstat's name for the format. Stata 110 to 115 begin with that release number.
SIGNATURE: bytes = (
    rb"(?P<dta><stata_dta>|[\x6e-\x73][\x01\x02]\x01\x00)|(?P<sav>\$FL[23])"
    rb"|(?P<xport>HEADER RECORD\*{7}LIB)|(?P<sas7bdat>\x00{12}\xc2\xea\x81\x60)"
)


class StatisticalTable:
    """The table in `stream`. Declared missing values are missing, and text uses value labels."""

    def __init__(self, stream: IO[bytes], options: ReadOptions) -> None:
        signature = re.match(SIGNATURE, read_prefix(stream))
        assert signature
        self._options, self._format_name = options, str(signature.lastgroup)
        with options.scratch_path.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        _, self._metadata = self._call_pyreadstat(metadataonly=True)
        self.names: list[str] = self._metadata.column_names
        # Not every format stores its row count.
        if not any(map(len, self._call_pyreadstat(row_limit=1)[0].values())):
            raise NoRowsError(options.source.name)
        check_row_count(self._metadata.number_rows or 0, options.source.name)

    def read_columns(
        self, requests: Sequence[ColumnRequest], max_rows: int | None = None
    ) -> list[ColumnData]:
        """Return the columns in `requests`."""
        names = list(dict.fromkeys(self.names[index] for index, _ in requests))
        data = self._read_values(names, max_rows)
        return [
            self._parse_column(self.names[i], data[self.names[i]], kind) for i, kind in requests
        ]

    def locate_row(self, row: int) -> str:
        """Return the one-based number of `row`."""
        return f"row {row + 1}"

    def build_text_query(self, database: DuckDBPyConnection) -> tuple[list[str], str]:
        """Register every column's text in `database`, and return their names and a query."""
        data = self._read_values(self.names)
        texts = (self._format_column(name, data[name]) for name in self.names)
        database.register("file", {f"c{index}": text for index, text in enumerate(texts)})
        return self.names, "SELECT COLUMNS(*)::VARCHAR FROM file"

    def _format_column(self, name: str, values: list[Any]) -> NDArray[Any]:
        """Return the `values` of column `name` as text, with a float32's shortest digits."""
        if self._metadata.readstat_variable_types[name] == "float":
            values = [np.float32(value) if isinstance(value, float) else value for value in values]
        return np.array(list(map(format_cell, values)), object)

    def _read_values(self, names: list[str], max_rows: int | None = None) -> dict[str, list[Any]]:
        data, _ = self._call_pyreadstat(usecols=names, row_limit=max_rows or 0)
        displays = self._metadata.original_variable_types
        return {n: convert_dates(list(data[n]), self._format_name, displays[n]) for n in names}

    def _parse_column(self, name: str, values: list[Any], kind: ColumnKind) -> ColumnData:
        def parse_array(array: NDArray[Any]) -> ColumnData:
            return MemoryTable([name], [array], self._options.decimal).read_columns([(0, kind)])[0]

        stored = parse_array(self._build_array(name, values, kind))
        labels = self._metadata.variable_value_labels.get(name)
        if kind is ColumnKind.PROFILE and labels:
            return replace(stored, codes=stored)  # Shows that TEXT would give labels.
        if kind is ColumnKind.TEXT and labels:
            labelled = np.array([labels.get(value, value) for value in values], object)
            return replace(parse_array(labelled), codes=stored)
        return stored

    def _build_array(self, name: str, values: list[Any], kind: ColumnKind) -> NDArray[Any]:
        if all(isinstance(value, int | float | None) for value in values):
            is_float32 = self._metadata.readstat_variable_types[name] == "float"
            numbers = np.array(values, np.float32 if is_float32 else float)
            if kind is not ColumnKind.KEYS:
                return numbers
            reject_rounded_ids(name, numbers)
        return np.array(values, object)  # Parsed as text, so IDs match those of other files.

    def _call_pyreadstat(self, **arguments: Any) -> Any:
        name, path = self._options.source.name, str(self._options.scratch_path)
        try:
            import pyreadstat
        except ImportError:
            raise CalcheckError(
                f"{name} is a Stata, SAS or SPSS file, which needs the 'stats-files' "
                "extra. Install it with: pip install pyreadstat"
            ) from None
        read_file = getattr(pyreadstat, f"read_{self._format_name}")
        # pyreadstat would reduce a duration to a time of day, so `convert_dates` converts instead.
        arguments["disable_datetime_conversion"] = True
        encoding = self._options.encoding and _get_iconv_name(self._options.encoding)
        try:
            return read_file(path, output_format="dict", encoding=encoding, **arguments)
        except pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError:
            raise CalcheckError(
                f"{name} is damaged, or its text needs {format_setting('encoding')}. Save it again."
            ) from None


def _get_iconv_name(encoding: str) -> str:
    """Python accepts aliases, such as latin-1, that pyreadstat's iconv does not."""
    try:
        return codecs.lookup(encoding).name.removesuffix("-sig").replace("iso8859", "iso-8859")
    except LookupError:
        return encoding
