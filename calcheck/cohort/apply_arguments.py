"""Converting the arguments of `calcheck.apply` to a model or update, and a table."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from calcheck.cohort.arguments import MODEL_NEEDS_DATA_MESSAGE, is_lazy_frame, list_frame_columns
from calcheck.cohort.class_inputs import find_class_columns
from calcheck.cohort.columns.groups import GroupSpec
from calcheck.cohort.update_inputs import (
    ApplyInputs,
    build_update_inputs,
    is_model_file,
    read_apply_inputs,
)
from calcheck.errors import CalcheckError
from calcheck.readers.formats import open_table
from calcheck.readers.memory import MemoryTable
from calcheck.readers.source import open_source
from calcheck.readers.table import Table
from calcheck.results.recalibrate import Recalibrator
from calcheck.settings.validation import build_settings, normalize_keywords
from calcheck.storage.recalibrator import read_recalibrator
from calcheck.text import format_list, quote_value

type TableContext = AbstractContextManager[tuple[Table, str]]

_SETTINGS = ("scale", "missing", "where", "decimal", "sheet", "table", "encoding")


def parse_apply_arguments(
    applied: Recalibrator | str | PathLike[str],
    prediction: Any,
    data: Any,
    covariate: Any,
    keywords: Mapping[str, Any],
) -> tuple[ApplyInputs, TableContext]:
    """Return the inputs of the model or update `applied`, and a context for its table and name.

    The table is `data`, or else `prediction` and `covariate`. `keywords` are the other settings.
    """
    values = normalize_keywords(_SETTINGS, keywords)
    settings, scale_given = build_settings("apply", values, {}), values.get("scale") is not None
    if not isinstance(applied, Recalibrator) and is_model_file(Path(applied)):
        if (prediction is None) == (data is None) or covariate is not None or scale_given:
            raise CalcheckError(
                f"{MODEL_NEEDS_DATA_MESSAGE} It takes no prediction, covariate or scale."
            )
        model = read_apply_inputs(Path(applied), settings, scale_given=False)
        return model, _open_input(prediction if data is None else data, model)
    recalibrator = (
        applied if isinstance(applied, Recalibrator) else read_recalibrator(Path(applied))
    )
    if recalibrator.classes:
        if covariate is not None:
            raise CalcheckError("An update of several classes takes no covariate.")
        data, names = _resolve_class_arguments(recalibrator, prediction, data)
        settings = replace(settings, prediction=tuple(names))
        update = build_update_inputs(recalibrator, settings, scale_given=scale_given)
        return update, _open_input(data, update)
    if data is None and _is_input_table(prediction, recalibrator, covariate):
        data, prediction = prediction, None
    if data is None:
        data, prediction = (
            _collect_arrays(recalibrator, prediction, covariate),
            recalibrator.prediction,
        )
    elif covariate is not None or not isinstance(prediction, str | None):
        raise CalcheckError("With data=, the predictions and covariates are columns of it.")
    settings = replace(settings, prediction=(prediction,) if prediction else ())
    update = build_update_inputs(recalibrator, settings, scale_given=scale_given)
    return update, _open_input(data, update)


def _resolve_class_arguments(
    recalibrator: Recalibrator, prediction: Any, data: Any
) -> tuple[Any, list[str]]:
    """Return the table of class probabilities, and its columns unless they are those of the fit."""
    if data is not None and prediction is not None:
        names = list(prediction) if isinstance(prediction, list | tuple) else [prediction]
        if not all(isinstance(name, str) for name in names):
            raise CalcheckError("With data=, prediction names the columns of it, such as 'p_{}'.")
        return data, names
    if (table := prediction if data is None else data) is None:
        raise CalcheckError("Give the predictions to update, or a file or frame as data=.")
    if isinstance(table, str | PathLike):
        return table, []
    if not (isinstance(table, Mapping) or is_lazy_frame(table) or hasattr(table, "columns")):
        return _split_matrix(recalibrator, table), []
    columns = dict(list_frame_columns(table))
    # A frame of only the probabilities may be labelled by class, as by `classes_`.
    has_only_probabilities = len(columns) == len(recalibrator.classes)
    matched = find_class_columns(list(columns), recalibrator.classes)
    if not has_only_probabilities or set(columns) == set(recalibrator.columns):
        return columns, []
    is_unlabelled = list(columns) == list(map(str, range(len(columns))))
    return columns, matched or (list(columns) if is_unlabelled else [])


def _split_matrix(recalibrator: Recalibrator, matrix: Any) -> dict[str, Any]:
    """Return the columns of `matrix`, in the order of the classes, by the names of the fit."""
    classes = recalibrator.classes
    requirement = (
        "prediction must be a matrix of numbers with a column for each class, in the order "
        f"{format_list(map(quote_value, classes), max_count=10)}"
    )
    try:
        array = np.atleast_2d(np.asanyarray(matrix))
    except ValueError:
        raise CalcheckError(f"{requirement}, but its rows differ in length.") from None
    if array.ndim != 2 or array.shape[1] != len(classes):
        raise CalcheckError(f"{requirement}, but it has shape {np.shape(matrix)}.")
    return dict(zip(recalibrator.columns, array.T, strict=True))


def _is_input_table(value: Any, recalibrator: Recalibrator, covariate: Any) -> bool:
    """Return whether the `prediction` argument `value` is a whole table, as `data` would be."""
    if isinstance(value, str | PathLike | Mapping):
        return True
    # `columns` makes a polars lazy frame warn.
    if is_lazy_frame(value):
        return True
    if not hasattr(value, "columns"):
        return False
    # A frame with one column holds the predictions, whatever the column's name.
    return bool(recalibrator.model) or (covariate is None and len(value.columns) > 1)


def _collect_arrays(recalibrator: Recalibrator, prediction: Any, covariate: Any) -> dict[str, Any]:
    if prediction is None:
        raise CalcheckError("Give the predictions to update, or a file or frame as data=.")
    if recalibrator.horizons and np.shape(prediction)[1:] == (len(recalibrator.horizons),):
        prediction = np.asanyarray(prediction)[:, -1]  # A Cox update reads the last horizon.
    covariates = [] if covariate is None else list_frame_columns(covariate)
    columns = {GroupSpec.parse(name).column: array for name, array in covariates}
    return columns | {recalibrator.prediction: prediction}


def _open_input(data: Any, inputs: ApplyInputs) -> TableContext:
    if isinstance(data, str | PathLike):
        return _open_file(fspath(data), inputs)
    columns = list_frame_columns(data)
    arrays = [np.array([values]) if np.isscalar(values) else values for _, values in columns]
    table = MemoryTable([name for name, _ in columns], arrays, inputs.settings.decimal)
    return nullcontext((table, "the data"))


@contextmanager
def _open_file(path: str, inputs: ApplyInputs) -> Iterator[tuple[Table, str]]:
    source = open_source(path)
    with open_table(source, inputs.column_specs, inputs.settings, verbatim=True) as table:
        yield table, source.name
