"""Converting the arguments of a Python call to a cohort and settings."""

from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from typing import Any

import numpy as np

from calcheck.cohort.assembly import build_cohort, read_cohort
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.groups import GroupSpec
from calcheck.cohort.pilot import Pilot, build_pilot, read_pilot, reject_data_settings
from calcheck.cohort.stages.join import join_outcomes
from calcheck.cohort.target_arrays import has_named_columns, name_target_columns
from calcheck.errors import CalcheckError
from calcheck.readers.memory import MemoryTable
from calcheck.readers.table import MISSING_TOKENS
from calcheck.readers.vectors import is_probability_matrix
from calcheck.settings.applicability import get_explicit_names
from calcheck.settings.fields import COMMAND_SETTINGS, REPEATABLE_SETTINGS, Settings
from calcheck.settings.validation import build_settings, normalize_keywords
lazy from calcheck.readers.arrow import list_arrow_columns
lazy from calcheck.stats.search.features import Feature

MODEL_NEEDS_DATA_MESSAGE = "A model needs its predictors: give a file or frame as data=."
_OUTCOME_FRAME_NAME = "the outcomes"
COLUMN_SETTINGS = (
    *("outcome", "prediction", "id", "weight", "count", "total", "follow_up", "imputation"),
    *("predicted_class", "model_column", "origin", "event_time", "encounter"),
    *("by", "centre", "covariate", "time", "rule", "treated", "describe", "strata", "psu"),
)


def reject_unused_file_keywords(keywords: Mapping[str, Any], *tables: Any) -> None:
    """Reject the file-reading options in `keywords` if none of `tables` is a path."""
    all_tables = (*tables, keywords.get("outcomes"))
    for name, sources in [("sheet", tables), ("table", all_tables), ("encoding", all_tables)]:
        has_file = any(isinstance(table, str | PathLike) for table in sources)
        if keywords.get(name) is not None and not has_file:
            raise CalcheckError(
                f"{name}= is for reading a file, and data in memory have no {name}. Remove it, or "
                "give the file's path as data=."
            )


def read_cohort_from_arguments(
    command: str,
    data: Any,
    arguments: Mapping[str, Any],
    *,
    needs_outcome: bool = True,
    fitted_features: Sequence[Feature] | None = None,
) -> tuple[Cohort, Settings]:
    """Return the cohort and settings of `command`, from `data` or from arrays in `arguments`.

    `data` is a path, a frame or None. Unless `needs_outcome`, the outcome is optional.
    `fitted_features` is as in `build_cohort`.
    """
    values = normalize_keywords(COMMAND_SETTINGS[command], arguments)
    outcomes = _extract_outcome_table(values)
    reads_features = command == "audit" or values.get("method") == "multicalibration"
    if isinstance(data, str | PathLike):
        settings = build_settings(command, {**values, "data": fspath(data)}, {})
        return read_cohort(
            str(settings.data),
            settings,
            needs_outcome=needs_outcome,
            outcomes=outcomes,
            reads_features=reads_features,
            fitted_features=fitted_features,
            reads_versions=command == "monitor",
        ), settings
    if data is None and values.get("model"):
        raise CalcheckError(MODEL_NEEDS_DATA_MESSAGE)
    has_outcome = values.get("outcome") is not None or values.get("event_time") is not None
    if data is None and ((needs_outcome and not has_outcome) or values["prediction"] is None):
        raise CalcheckError("Give the outcome and the prediction, or a file or frame as data=.")
    table, settings = _build_memory_table(command, data, values)
    with join_outcomes(table, "the data", settings, outcomes) as joined:
        return build_cohort(
            joined,
            settings,
            name="the data",
            needs_outcome=needs_outcome,
            reads_features=reads_features,
            fitted_features=fitted_features,
            reads_versions=command == "monitor",
        ), settings


def read_pilot_from_arguments(
    data: Any, arguments: Mapping[str, Any]
) -> tuple[Pilot | None, Settings]:
    """Return the pilot in `data` or `arguments`, or None, and the settings of `samplesize`."""
    values = normalize_keywords(COMMAND_SETTINGS["samplesize"], arguments)
    outcomes = _extract_outcome_table(values)
    if isinstance(data, str | PathLike):
        settings = build_settings("samplesize", {**values, "data": fspath(data)}, {})
        return read_pilot(str(settings.data), settings, outcomes), settings
    if data is None and values.get("model"):
        raise CalcheckError(MODEL_NEEDS_DATA_MESSAGE)
    if isinstance(values["prediction"], list) and not values["prediction"]:
        values["prediction"] = None  # The recorded settings of a plan without a pilot.
    table, settings = _build_memory_table("samplesize", data, values)
    if not table.names:
        reject_data_settings(get_explicit_names("samplesize", settings, values, {}) - {"detect_id"})
        return None, settings
    with join_outcomes(table, "the data", settings, outcomes) as joined:
        return build_pilot(joined, settings, name="the data"), settings


def _extract_outcome_table(values: dict[str, Any]) -> MemoryTable | None:
    """Replace a frame in `values["outcomes"]` by a name, and return it as a table."""
    if isinstance(values.get("outcomes"), str | None):
        return None
    columns = list_frame_columns(values["outcomes"])
    values["outcomes"] = _OUTCOME_FRAME_NAME
    return MemoryTable(
        [name for name, _ in columns], [array for _, array in columns], values.get("decimal")
    )


def read_test_cohort(
    test: Any, fitted: Cohort, settings: Settings, arrays: Mapping[str, Any] | None
) -> Cohort:
    """Return the `test` data, read with the `settings` and columns of the cohort `fitted`.

    `test` holds arrays if `arrays` gave that cohort, and is otherwise a path or a frame.
    """
    if arrays is not None and isinstance(test, tuple | list):
        if len(test) != 2:
            raise CalcheckError("test should be (outcome, prediction), or a dict of arrays.")
        test = {"outcome": test[0], "prediction": test[1]}
    if arrays is not None and isinstance(test, Mapping):
        if settings.follow_up and "follow_up" not in test:
            raise CalcheckError("test should be a dict with outcome, prediction and follow_up.")
        if settings.time and "time" not in test:
            raise CalcheckError(
                "With outcome_delay, test should be a dict with outcome, prediction and time."
            )
        pinned = {"category": fitted.classes.names} if fitted.classes else {}
        cleared_columns = dict.fromkeys(name for name in COLUMN_SETTINGS if name != "rule")
        data, arguments = None, {**arrays, **cleared_columns, **pinned, **test}
    else:
        data, arguments = test, fitted.pin_column_settings(settings).to_record("recalibrate")
        if settings.outcomes == _OUTCOME_FRAME_NAME:
            raise CalcheckError("Beside test=, give outcomes= as a file, or join the frames first.")
        arguments |= {"model": settings.model, "outcomes": settings.outcomes}
        arguments |= {name: getattr(settings, name) for name in ("describe", "manuscript", "out")}
    cohort, _ = read_cohort_from_arguments(
        "recalibrate", data, arguments, fitted_features=fitted.features
    )
    if [c.name for c in cohort.covariates] != [c.name for c in fitted.covariates]:
        raise CalcheckError("test needs the same covariates as the updating data, in that order.")
    return cohort


def _build_memory_table(
    command: str, frame: Any, values: dict[str, Any]
) -> tuple[MemoryTable, Settings]:
    """Return `frame`, or without one the arrays in `values`, as a table, and the settings."""
    if frame is None:
        columns = _extract_arrays(values)
        values["detect_id"] = False
    else:
        columns = list_frame_columns(frame)
    settings = build_settings(command, values, {})
    names, arrays = [name for name, _ in columns], [array for _, array in columns]
    return MemoryTable(names, arrays, settings.decimal), settings


def is_lazy_frame(value: Any) -> bool:
    """Return whether `value` is a polars lazy frame. A Spark frame has `collect` only."""
    return hasattr(value, "collect_schema") and hasattr(value, "collect")


def list_frame_columns(frame: Any) -> list[tuple[str, Any]]:
    """Return the names and columns of `frame`: a dict, a frame or an Arrow stream."""
    if is_lazy_frame(frame):
        frame = frame.collect()
    # The type is tested, as a DuckDB relation has an attribute for each of its columns.
    if hasattr(type(frame), "items"):
        return [(str(name), column) for name, column in frame.items()]
    if hasattr(frame, "get_columns"):
        return [(column.name, column) for column in frame.get_columns()]
    if hasattr(frame, "__arrow_c_stream__"):
        return list_arrow_columns(frame)
    raise CalcheckError(
        "data should be a path, a dict of columns, a pandas or polars frame, a DuckDB relation or "
        "an Arrow table."
    )


def _extract_arrays(values: dict[str, Any]) -> list[tuple[str, Any]]:
    """Replace each array in `values` by a column name, and return those columns."""
    columns, extracted = _extract_target_arrays(values)
    for setting in (name for name in COLUMN_SETTINGS if name not in extracted):
        value = values.get(setting)
        is_repeatable = setting in REPEATABLE_SETTINGS and setting != "outcome"
        # Recorded settings hold an empty list for a repeatable setting that was not used.
        is_unused = is_repeatable and isinstance(value, list) and not value
        if value is None or (is_unused and setting != "prediction"):
            continue
        arrays = _name_repeated_arrays(setting, value) if is_repeatable else [(setting, value)]
        values[setting] = [name for name, _ in arrays] if is_repeatable else setting
        has_cuts = setting not in {"prediction", "rule"}
        columns += [(GroupSpec.parse(name).column if has_cuts else name, a) for name, a in arrays]
    return _drop_repeated_columns(columns)


def _drop_repeated_columns(columns: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """Return `columns` with one copy of any that several settings give, as `by` and `describe`."""
    distinct: list[tuple[str, Any]] = []
    for name, array in columns:
        namesakes = (np.asarray(other).astype(str) for key, other in distinct if key == name)
        if not any(np.array_equal(other, np.asarray(array).astype(str)) for other in namesakes):
            distinct.append((name, array))
    return distinct


def _extract_target_arrays(values: dict[str, Any]) -> tuple[list[tuple[str, Any]], set[str]]:
    """Replace frames of several targets in `values` by names. Return the columns and settings."""
    outcome, prediction = values.get("outcome"), values.get("prediction")
    columns, settings = [], set[str]()
    if isinstance(outcome, Mapping) or len(getattr(outcome, "columns", ())) > 1:
        columns, settings = list_frame_columns(outcome), {"outcome"}
        values["outcome"] = [name for name, _ in columns]
    outcome_names = [name for name, _ in columns]
    if not has_named_columns(prediction):
        return columns, settings
    named = dict(list_frame_columns(prediction))
    if outcome_names and named.keys() >= set(outcome_names):
        named = {"prediction": named}
    if named and all(map(has_named_columns, named.values())):
        columns_by_model = {model: list_frame_columns(frame) for model, frame in named.items()}
        values["prediction"], arrays = name_target_columns(columns_by_model, outcome_names)
    elif _is_probability_frame(prediction) and (
        outcome_names or _has_several_targets(values, outcome)
    ):
        values["prediction"], arrays = list(named), list(named.items())
    else:
        return columns, settings
    return [*columns, *arrays], {*settings, "prediction"}


def _is_probability_frame(value: Any) -> bool:
    """Return whether `value` is a frame of several columns whose rows sum to 1."""
    return len(getattr(value, "columns", ())) > 1 and is_probability_matrix(np.asarray(value))


def _has_several_targets(values: Mapping[str, Any], outcome: Any) -> bool:
    """Return whether `values` or the `outcome` array imply more than one event."""
    if any(np.size(values.get(name, ())) > 1 for name in ("category", "at")):
        return True
    labels = np.unique(np.asarray(outcome).astype(str)).tolist()
    class_count = sum(label.casefold() not in (*MISSING_TOKENS, "none") for label in labels)
    return class_count > 2 and values.get("event") is None


def _name_repeated_arrays(setting: str, value: Any) -> list[tuple[str, Any]]:
    """Return the names and arrays in the `value` of a repeatable `setting`."""
    if isinstance(value, list | tuple) and value and all(hasattr(item, "name") for item in value):
        return [(str(series.name), series) for series in value]
    if isinstance(value, Mapping):
        return list_frame_columns(value)
    if setting == "prediction":  # A frame has a column for each model, or else for each class.
        has_models = len(getattr(value, "columns", ())) > 1 and not _is_probability_frame(value)
        return list_frame_columns(value) if has_models else [(setting, value)]
    if hasattr(value, "columns"):
        return list_frame_columns(value)
    return [(str(getattr(value, "name", None) or ("group" if setting == "by" else setting)), value)]
