"""Reading the columns of `X` for a multicalibration update."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import issparse

from calcheck import limits
from calcheck.cohort.arguments import list_frame_columns
from calcheck.cohort.columns.missing_codes import read_columns
from calcheck.cohort.columns.prediction import Prediction
from calcheck.cohort.features import encoding, exclusion
from calcheck.cohort.term_inputs import encode_term_inputs, get_column_kind, read_term_input
from calcheck.errors import CalcheckError
from calcheck.readers.column_spec import ColumnSpec
from calcheck.readers.memory import MemoryTable
from calcheck.readers.table import ColumnData, ColumnKind
from calcheck.results.recalibrate import Recalibrator
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.stats.search.features import Feature
from calcheck.text import format_count


def build_feature_table(data: Any, names: Sequence[str] | None = None) -> MemoryTable:
    """Return the columns of `data` as a table.

    An array's columns take the `names` of the fit, or else x0, x1 and so on.
    """
    if hasattr(data, "columns") or isinstance(data, dict):
        own_names, arrays = zip(*list_frame_columns(data), strict=True)
        is_renamed = (
            names is not None and len(names) == len(arrays) and set(names) != set(own_names)
        )
        return MemoryTable(names if names and is_renamed else own_names, arrays)
    if issparse(data) or (array := np.asarray(data)).ndim != 2:
        raise CalcheckError(
            "method='multicalibration' searches the columns of X, so X must be a data frame or a "
            "dense two-dimensional array."
        )
    return MemoryTable(names or [f"x{index}" for index in range(array.shape[1])], list(array.T))


def read_search_features(table: MemoryTable) -> list[Feature]:
    """Return the columns of `table` that hold numbers or a few categories, without identifiers."""
    if len(table.names) > limits.FEATURES:
        raise CalcheckError(
            f"X has {len(table.names):,} columns, and method='multicalibration' searches at most "
            f"{limits.FEATURES:,}. Select some, or use another method."
        )
    features = (
        _encode_feature(name, table.read_columns([(index, ColumnKind.NUMBERS)])[0])
        for index, name in enumerate(table.names)
        if name.strip() and not exclusion.has_identifier_name(name)
    )
    return [feature for feature in features if feature is not None]


def _encode_feature(name: str, cells: ColumnData) -> Feature | None:
    if exclusion.is_constant(cells) or exclusion.has_time_text(cells):
        return None
    if encoding.is_measurement(name, cells):
        return encoding.encode_measurement(name, cells)
    return encoding.encode_categories(name, cells)


def compute_terms(
    recalibrator: Recalibrator, table: MemoryTable, original: Prediction
) -> TermMatrix:
    """Return the terms of `recalibrator` for the rows of `table` and their `original` risks.

    A classifier must predict every row, so a value that the fit does not support only warns.
    """
    fitted = recalibrator.covariates
    requests = [
        (ColumnSpec("covariate", item.column).find_index(table.names, "X"), get_column_kind(item))
        for item in fitted
    ]
    columns = read_columns(table, requests, ()) if requests else []
    features = [read_term_input(*pair, "point") for pair in zip(columns, fitted, strict=True)]
    terms, is_unsupported, _ = encode_term_inputs(recalibrator, features, original)
    if row_count := int(is_unsupported.sum()):
        warnings.warn(
            f"In {format_count(row_count, 'row')} of X, a value is a new category or is far "
            "outside the range that fitted the update. Check the coding and the units.",
            stacklevel=3,
        )
    return terms
