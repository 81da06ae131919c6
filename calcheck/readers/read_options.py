"""The arguments that every file reader takes."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from calcheck.readers.column_spec import ColumnSpec
from calcheck.readers.source import Source


class ReadOptions(NamedTuple):
    """How to read `source`. A reader reports a warning by appending it to `source.notes`."""

    source: Source
    column_specs: Sequence[ColumnSpec]  # The columns that identify the header and the sheet.
    scratch_path: Path  # An empty private file for a working copy, deleted with the table.
    decimal: str | None
    encoding: str | None
    sheet: str | None
    table: str | None
    verbatim: bool  # Whether to preserve empty rows, line breaks and local times.
