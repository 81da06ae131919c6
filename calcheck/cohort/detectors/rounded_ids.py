"""Detecting identifiers that a spreadsheet has rounded to scientific notation."""

import re

import numpy as np

from calcheck.cohort.detectors.base import Ask, Decision, Detector, Evidence, Pass
from calcheck.cohort.detectors.sample import MAX_SAMPLE_ROWS
from calcheck.readers.table import ColumnKind
from calcheck.settings.names import format_setting
from calcheck.text import quote_value

_SCIENTIFIC = re.compile(r"[1-9][.,](\d+)[eE]\+?(\d+)")
_MIN_ROUNDED_PROPORTION = 0.01  # R writes a few round numbers this way too, without any loss.


def _match_id_column(evidence: Evidence) -> list[int]:
    names = {column.name for column in evidence.columns.get("id", ())}
    return [index for index, name in enumerate(evidence.list_candidate_names()) if name in names]


def _decide(indices: list[int], evidence: Evidence) -> Decision:
    (column,) = evidence.columns["id"]
    keys = column.cells.keys[:MAX_SAMPLE_ROWS]
    if len(np.unique(keys)) == len(keys):
        return Pass()
    (cells,) = evidence.table.read_columns([(indices[0], ColumnKind.TEXT)], len(keys))
    if cells.match_text(_lacks_digits).mean() < _MIN_ROUNDED_PROPORTION:
        return Pass()
    return Ask(
        f"Column {quote_value(column.name)} holds identifiers in scientific notation, as a "
        "spreadsheet writes long numbers. They have lost their last digits, so different patients "
        "share one. Export the column again as text. If every row is a different patient, "
        + (
            f"replace {format_setting('id')} by {format_setting('detect_id', False)}."
            if evidence.settings.id
            else f"add {format_setting('detect_id', False)}."
        )
    )


def _lacks_digits(text: str) -> bool:
    match = _SCIENTIFIC.fullmatch(text)
    return match is not None and 1 < len(match[1]) < int(match[2])


ROUNDED_IDS: Detector = Detector("rows", _match_id_column, _decide)
