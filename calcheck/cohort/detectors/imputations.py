"""Detecting multiply imputed data, in stacked or wide layout."""

import numpy as np

from calcheck.cohort.columns.imputations import is_imputation_name, normalise_layout_name
from calcheck.cohort.detectors.base import Ask, Decision, Detector, Evidence, Pass, Use
from calcheck.cohort.detectors.id_names import rank_id_columns
from calcheck.cohort.detectors.sample import Factor
from calcheck.readers.column_spec import ColumnSpec
from calcheck.readers.table import Column, ColumnKind
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats, Ints
from calcheck.text import format_list, quote_value

# These could also name a flag for imputed rows, so the content must confirm them.
_AMBIGUOUS_NAMES = ("imputation", "imp", "mi_m", "imputation_number", "imp_num", "impnum")


def _match_stacked_names(evidence: Evidence) -> list[int]:
    if evidence.settings.imputation:
        return []
    names = list(enumerate(evidence.list_candidate_names()))
    ambiguous = [index for index, name in names if normalise_layout_name(name) in _AMBIGUOUS_NAMES]
    return [index for index, name in names if is_imputation_name(name)] or ambiguous[:1]


def _decide_stacked(indices: list[int], evidence: Evidence) -> Decision:
    columns = evidence.read_columns(indices, ColumnKind.NUMBERS)
    if len(columns) > 1:
        options = format_list((quote_value(column.name) for column in columns), conjunction="or")
        return Ask(
            f"In {evidence.source_name}, the imputation could be {options}. Choose one with "
            f"{format_setting('imputation')}."
        )
    (column,) = columns
    if is_imputation_name(column.name):
        return Use("imputation", column)
    if not _is_imputation_numbering(column.cells.numbers):
        return Pass()
    id_indices = rank_id_columns(evidence.list_candidate_names())
    if id_columns := evidence.read_columns(id_indices, ColumnKind.KEYS):
        # A unique identifier rules out imputations, unless it only numbers the stacked rows.
        has_repeats = any(_has_same_keys(c.cells.keys, column.cells.numbers) for c in id_columns)
        is_stacked = has_repeats or _has_same_outcomes(column, evidence)
        return Use("imputation", column) if is_stacked else Pass()
    if _has_same_outcomes(column, evidence, is_ordered=False):
        return Use("imputation", column)
    return Ask(
        f"Column {quote_value(column.name)} is named like the number of an imputation, but its "
        "values have different outcomes, and no identifier shows that patients repeat. If it "
        f"numbers imputations, add {format_setting('imputation', column.name)}. Otherwise, add "
        f"{format_setting('ignore', column.name)}."
    )


def _has_same_keys(keys: Ints, numbers: Floats) -> bool:
    """Return whether imputations 1 and 2 of `numbers` hold the same `keys`, equally often."""
    return np.array_equal(np.sort(keys[numbers == 1]), np.sort(keys[numbers == 2]))


def _has_same_outcomes(column: Column, evidence: Evidence, *, is_ordered: bool = True) -> bool:
    """Return whether the imputations in `column` share their outcomes, in order if `is_ordered`."""
    spec = ColumnSpec("outcome", next(iter(evidence.settings.outcome), None))
    indices = spec.find_candidates(evidence.table.names)[:1]
    if not indices:
        return not is_ordered
    (outcome,) = evidence.read_columns(indices, ColumnKind.PROFILE)
    codes = Factor.from_cells(indices[0], outcome.name, outcome.cells).codes
    numbers = column.cells.numbers
    copies = np.array([codes[numbers == m] for m in range(1, int(numbers.max()) + 1)])
    if not is_ordered and (np.sort(copies) == np.sort(copies[0])).all():
        return True
    # Imputed outcomes differ between copies, but far less often than those of different patients.
    chance_mismatch = np.mean(copies[1:] != np.roll(copies[0], 1))
    return bool(np.mean(copies[1:] != copies[0]) < chance_mismatch / 2)


def _is_imputation_numbering(numbers: Floats) -> bool:
    """Return whether the non-zero `numbers` are 1 to m, with equal frequencies."""
    values, counts = np.unique(numbers[numbers != 0], return_counts=True)
    is_consecutive = np.array_equal(values, np.arange(1, len(values) + 1))
    return bool(len(values) > 1 and is_consecutive and np.ptp(counts) == 0)


def _match_wide_names(evidence: Evidence) -> list[int]:
    """Return the index of each column `x` whose imputation m is in a column `_m_x`."""
    names = list(map(normalise_layout_name, evidence.list_candidate_names()))
    header = set(names)
    return [
        index
        for index, name in enumerate(names)
        if f"_1_{name}" in header and header & {f"_2_{name}", "_mi_miss"}
    ]


def _decide_wide(indices: list[int], evidence: Evidence) -> Decision:
    imputed_names = {evidence.table.names[index] for index in indices}
    for column in (column for columns in evidence.columns.values() for column in columns):
        if column.name in imputed_names and column.cells.is_missing.any():
            return Ask(
                f"Column {quote_value(column.name)} has missing values that are imputed in columns "
                f"such as '_1_{column.name}', which is Stata's wide style. Pooling needs stacked "
                "imputations. In Stata, run 'mi convert flong' and save the data again."
            )
    return Pass()


STACKED_IMPUTATIONS: Detector = Detector("header", _match_stacked_names, _decide_stacked)
WIDE_IMPUTATIONS: Detector = Detector("columns", _match_wide_names, _decide_wide)
