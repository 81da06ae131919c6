"""Risks inside a wrapper: a two-class probability vector, or Weka's `*` prefix."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from calcheck.readers.database import quote_sql_string
from calcheck.readers.table import NumberFormat
from calcheck.text import NUMBER_PATTERN

# Two probabilities rounded to two decimals can miss a sum of 1 by this much.
_SUM_TOLERANCE = 0.0101
_NUMBER = rf"\s*({NUMBER_PATTERN})\s*"
# A list at the end of the cell, alone or as the values of Spark's struct.
_PAIR = rf"[\[({{]{_NUMBER}[,;\s]{_NUMBER}[\])}}][\s\])}}]*$"
_SINGLETON = rf"^\s*\[{_NUMBER}\]\s*$"
_STARRED = rf"^\s*\*{_NUMBER}$"
# Spark's sparse vector for a probability of 1: its only index equals the risk of class 1.
_ONE_HOT = r"""\b2,\s*(?:['"]indices['"]:\s*)?\[([01])\],\s*(?:['"]values['"]:\s*)?\[1(?:\.0)?\]"""


def detect_wrapper(text: str) -> str:
    """Return SQL for whether `text` may be wrapped, so that plain numbers skip the slow matches."""
    conditions = " OR ".join(f"contains({text}, '{character}')" for character in "*[({")
    return f"({conditions})"


def unwrap_risk(text: str) -> str:
    """Return SQL for the risk in the wrapped `text` (of a pair, the second element), or NULL."""
    # A one-element list binds the match to `m`, so that it is computed once for three uses.
    match = f"[regexp_extract({text}, {quote_sql_string(_PAIR)}, ['a', 'b'])]"
    first, second = "try_cast(m.a AS DOUBLE)", "try_cast(m.b AS DOUBLE)"
    checked = f"CASE WHEN abs({first} + {second} - 1) <= {_SUM_TOLERANCE} THEN {second} END"
    scalars = (
        f"try_cast(regexp_extract({text}, {quote_sql_string(pattern)}, 1) AS DOUBLE)"
        for pattern in (_STARRED, _SINGLETON, _ONE_HOT)
    )
    return f"coalesce(list_transform({match}, lambda m: {checked})[1], {', '.join(scalars)})"


def classify_wrapper(text: str) -> str:
    """Return SQL for the `NumberFormat` flag of the wrapped risk in `text`."""
    return (
        f"CASE WHEN contains({text}, '*') THEN {NumberFormat.STAR:d} "
        f"WHEN regexp_matches({text}, '{_SINGLETON}') THEN 0 ELSE {NumberFormat.PAIR:d} END"
    )


def extract_positive_class(values: Any) -> NDArray[Any] | None:
    """Return column 1 of `values` if they are two-class `predict_proba` output, else None."""
    if len(getattr(values, "shape", ())) != 2:
        values = stack_vectors(values)
    if values is None or values.shape[1] != 2 or (pairs := np.asarray(values)).dtype.kind != "f":
        return None
    if np.ma.is_masked(values):
        pairs = np.ma.filled(values, np.nan)
    return pairs[:, 1] if is_probability_matrix(pairs) else None


def is_probability_matrix(matrix: NDArray[Any]) -> bool:
    """Return whether `matrix` holds floats, and each of its rows without a NaN sums to 1."""
    return matrix.dtype.kind == "f" and not (np.abs(matrix.sum(axis=1) - 1) > _SUM_TOLERANCE).any()


def stack_vectors(values: Any) -> NDArray[Any] | None:
    """Return a column of lists or Spark structs, `values`, as a matrix, with NaN where missing."""

    def get_vector(cell: Any) -> Any:
        if cell is None or (isinstance(cell, float) and np.isnan(cell)):
            return None
        return cell.get("values") if isinstance(cell, dict) else cell

    try:
        first: Any = next((row for row in map(get_vector, values) if row is not None), None)
        if np.ndim(first) != 1:
            return None
        missing_row = np.full(len(first), np.nan, np.float16)  # It does not promote float32.
        return np.array([missing_row if row is None else row for row in map(get_vector, values)])
    except TypeError, ValueError:
        return None
