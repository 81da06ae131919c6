"""measures.csv, which a spreadsheet can open safely."""

import csv
import io
import re
from functools import cache

from calcheck.results.measure_rows import iter_measure_table
from calcheck.results.reportable import ReportableResult
from calcheck.text import strip_control_characters

_FORMULA_PATTERN = re.compile(r"(?!-\d+(\.\d+)?$)\s*[-=+@]")


def render_measures_csv(result: ReportableResult) -> bytes:
    """Return the unrounded estimates of `result` as CSV, with empty cells where undefined."""
    stream = io.StringIO()
    # The quoted last column name is the signature that `has_signature` searches for.
    rows = iter_measure_table(result)
    csv.writer(stream, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow(next(rows))
    escape_cached = cache(_escape_formula)  # The same few labels fill every row.
    csv.writer(stream, lineterminator="\n").writerows(
        [escape_cached(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return stream.getvalue().encode()


def _escape_formula(cell: str) -> str:
    """Prefix `cell` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    label = strip_control_characters(cell)
    return f"'{label}" if _FORMULA_PATTERN.match(label) else label
