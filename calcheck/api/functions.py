"""The Python interface. It makes the same checks as the commands, through the same code."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np

from calcheck.api.calls import emit_warnings, public_api
from calcheck.api.keywords import (
    ApplyKeywords,
    AssessKeywords,
    AuditKeywords,
    MonitorKeywords,
    RecalibrateKeywords,
    SamplesizeKeywords,
)
from calcheck.api.results import (
    AnyResult,
    InteractiveAssessResult,
    InteractiveAuditResult,
    InteractiveInternalValidation,
    InteractiveMonitorResult,
    InteractiveMultiTargetMonitorResult,
    InteractiveMultiTargetRecalibrateResult,
    InteractiveMultiTargetResult,
    InteractiveRecalibrateResult,
    InteractiveResult,
    InteractiveSampleSizeResult,
)
from calcheck.cohort.apply_arguments import parse_apply_arguments
from calcheck.cohort.arguments import (
    read_cohort_from_arguments,
    read_pilot_from_arguments,
    read_test_cohort,
    reject_unused_file_keywords,
)
from calcheck.cohort.update_inputs import read_update_for_export
from calcheck.errors import CalcheckError
from calcheck.messages.updates import build_unused_keyword_note
from calcheck.pipeline.assess import assess_cohort
from calcheck.pipeline.filtered_apply import apply_to_kept_rows
from calcheck.pipeline.internal_validation.job import validate_procedure
from calcheck.pipeline.internal_validation.procedure import ModellingProcedure, require_survival_fit
from calcheck.pipeline.monitor.dispatch import run_monitor
from calcheck.pipeline.recalibrate.apply import list_rejection_notes
from calcheck.pipeline.recalibrate.job import recalibrate_cohort
from calcheck.pipeline.samplesize.job import plan_sample_size
from calcheck.readers.memory import require_aligned_indexes
from calcheck.results.base import Result
from calcheck.results.recalibrate import Recalibrator, UpdateResult
from calcheck.results.recalibrate_targets import MultiTargetRecalibrateResult
from calcheck.results.targets import MultiTargetResult
from calcheck.settings.fields import Settings
from calcheck.settings.paths import expand_home
from calcheck.settings.validation import normalize_keywords
from calcheck.stats.arrays import Floats
from calcheck.stats.recalibration.procedure import get_candidate_methods
lazy from calcheck.api.loading import load_result
lazy from calcheck.output.export.source_code import render_source_code, select_language
lazy from calcheck.output.files import write_files
lazy from calcheck.output.result_writer import write_result
lazy from calcheck.output.stale_results import remove_stale_pass
lazy from calcheck.pipeline.audit.job import audit_cohort
lazy from calcheck.pipeline.recalibrate.export_test_cases import build_export_test_cases
lazy from calcheck.pipeline.recalibrate.exportable import prepare_for_export
lazy from calcheck.results.monitor_targets import MultiTargetMonitorResult

_VALIDATION_SETTINGS = (
    *("event", "id", "curve", "span", "knots", "level", "draws", "seed", "threshold"),
    *("folds", "resamples", "follow_up", "at", "competing", "censoring"),
)


@public_api
def assess(
    outcome: Any = None,
    prediction: Any = None,
    *,
    data: Any = None,
    **settings: Unpack[AssessKeywords],
) -> InteractiveAssessResult | InteractiveMultiTargetResult:
    """Assess calibration, discrimination and clinical utility.

    Args:
        outcome: The observed outcomes: a list, or a NumPy, pandas or polars array.
        prediction: The predicted risks, or a dict or frame of them by model name to compare models.
            For several classes, a matrix with a column for each, in the order of `category`.
        data: A path, a data frame, a lazy frame, a DuckDB relation or an Arrow table. With it,
            columns are given by name, as on the command line, and `model`, the path of a model
            file, can compute the predictions.
        **settings: Any setting of `calcheck assess`, such as `threshold=[0.1]`. `id`, `weight`
            and `centre` take an array; `by` takes an array or a dict of them. Files are
            written only if `out` or `junit` is given.

    Returns:
        The content of result.json. A single model's fields, such as `metrics` and `curve`,
        can be read directly from it; one of several is `result["name"]`. With several
        classes, labels or horizons, `result["name"]` is one of `result.targets`.

    Raises:
        CalcheckError: The data or a setting was refused.

    Examples:
        >>> result = assess([0, 0, 1, 0, 1, 1], [0.1, 0.2, 0.3, 0.4, 0.6, 0.8])
        >>> round(result.metrics.auc.estimate, 3)
        0.889
    """
    _remove_stale_pass(settings)
    reject_unused_file_keywords(settings, data)
    arguments = {"outcome": outcome, "prediction": prediction, **settings}
    cohort, validated = read_cohort_from_arguments("assess", data, arguments)
    cohort = replace(cohort, timeline=None)  # Only `monitor` reads it, and it copies every row.
    result = assess_cohort(cohort, validated)
    if isinstance(result, MultiTargetResult):
        return _wrap_and_write(InteractiveMultiTargetResult, result, validated)
    return _wrap_and_write(InteractiveAssessResult, result, validated)


@public_api
def audit(
    outcome: Any = None,
    prediction: Any = None,
    *,
    data: Any = None,
    **settings: Unpack[AuditKeywords],
) -> InteractiveAuditResult:
    """Search for the patients whose risks are wrong, and return the content of result.json.

    `outcome`, `prediction` and `data` are as for `assess`, and `settings` are those of
    `calcheck audit`. Every usable column of `data` is searched, unless `covariate` names some.
    Beside arrays, `covariate` takes a dict of arrays or a frame.
    """
    _remove_stale_pass(settings)
    reject_unused_file_keywords(settings, data)
    arguments = {"outcome": outcome, "prediction": prediction, **settings}
    cohort, validated = read_cohort_from_arguments("audit", data, arguments)
    cohort = replace(cohort, timeline=None)
    return _wrap_and_write(InteractiveAuditResult, audit_cohort(cohort, validated), validated)


@public_api
def recalibrate(
    outcome: Any = None,
    prediction: Any = None,
    *,
    data: Any = None,
    test: Any = None,
    **settings: Unpack[RecalibrateKeywords],
) -> InteractiveRecalibrateResult | InteractiveMultiTargetRecalibrateResult:
    """Update a model, and evaluate the update on rows that did not fit it.

    Arguments are as for `assess`, with the settings of `calcheck recalibrate`. `covariate` takes
    a dict of arrays or a frame. `test` is a path or frame beside `data`; beside arrays it is
    `(outcome, prediction)`, or a dict of the same array arguments.
    """
    _remove_stale_pass(settings)
    reject_unused_file_keywords(settings, data, test)
    arguments = {"outcome": outcome, "prediction": prediction, **settings}
    if test is not None:  # The settings must record test data that are in memory, too.
        arguments["test"] = test if isinstance(test, str | PathLike) else "the test data"
    cohort, validated = read_cohort_from_arguments(
        "recalibrate", data, arguments, needs_outcome=settings.get("training_prevalence") is None
    )
    arrays = arguments if data is None else None
    test_cohort = None if test is None else read_test_cohort(test, cohort, validated, arrays)
    result = recalibrate_cohort(cohort, test_cohort, validated)
    if isinstance(result, MultiTargetRecalibrateResult):
        return _wrap_and_write(InteractiveMultiTargetRecalibrateResult, result, validated)
    return _wrap_and_write(InteractiveRecalibrateResult, result, validated)


@public_api
def apply(
    recalibrator: UpdateResult | Recalibrator | str | PathLike[str],
    prediction: Any = None,
    *,
    data: Any = None,
    covariate: Any = None,
    **settings: Unpack[ApplyKeywords],
) -> Floats:
    """Return the risks from an update or a published model; NaN where an input is missing.

    With several classes or horizons, the result is a matrix with a column for each.

    Args:
        recalibrator: The result of `recalibrate`, its `recalibrator`, or the path of a
            recalibrator.json or model.yaml.
        prediction: The original predictions, on the scale that fitted the update. Beside `data`,
            the name of their column. A path or a data frame in this position is `data`.
            For classes, a matrix whose columns follow `recalibrator.classes`.
        data: A path or a data frame, with the predictors of a model or the original predictions.
        covariate: For a revised model without `data`, a dict of arrays or a frame.
        **settings: `scale`, `missing`, `decimal`, `sheet`, `table`, `encoding` or `where`. A row
            that does not meet `where` gets NaN.
    """
    reject_unused_file_keywords(settings, prediction if data is None else data)
    if isinstance(recalibrator, UpdateResult):
        recalibrator = recalibrator.recalibrator
    inputs, table_context = parse_apply_arguments(
        recalibrator, prediction, data, covariate, settings
    )
    with table_context as (table, name):
        updated, _, notes = apply_to_kept_rows(inputs, table, name)
    emit_warnings(notes)  # An array cannot carry notes.
    return updated.risk


@public_api
def export(
    update: UpdateResult | Recalibrator | str | PathLike[str],
    to: Literal["sql", "python", "r", "spreadsheet"] | None = None,
    *,
    dialect: str | None = None,
    prediction: str | None = None,
    output: str | PathLike[str] | None = None,
) -> str:
    """Write an update as code for a system that does not have calcheck.

    Args:
        update: The result of `recalibrate`, its `recalibrator`, or the path of a recalibrator.json.
        to: The language. It may be omitted with `dialect`.
        dialect: The database: `postgres`, `mysql`, `sqlserver`, `bigquery`, `snowflake`, `sqlite`
            or `duckdb`.
        prediction: The column of old risks, if not the one that fitted the update.
        output: A file to write the code to.

    Returns:
        The code that `calcheck export` prints.
    """
    language = select_language(to, dialect)
    input_paths = []
    if isinstance(update, UpdateResult):
        update = update.recalibrator
    elif isinstance(update, str | PathLike):
        input_paths = [_expand_path(update)]
        update = read_update_for_export(input_paths[0])
    elif not isinstance(update, Recalibrator):
        raise CalcheckError(
            "update must be the result of calcheck.recalibrate or the path of a "
            f"recalibrator.json, not {type(update).__name__}."
        )
    recalibrator = prepare_for_export(update, prediction)
    emit_warnings(list_rejection_notes(recalibrator))
    code = render_source_code(recalibrator, language, build_export_test_cases(recalibrator))
    if output is not None:
        path = _expand_path(output)
        write_files({path: code.encode()}, inputs=input_paths, overwritable=[path])
    return code


@public_api
def samplesize(
    prediction: Any = None, *, data: Any = None, **settings: Unpack[SamplesizeKeywords]
) -> InteractiveSampleSizeResult:
    """Compute the sample size for a validation, with the `settings` of `calcheck samplesize`.

    `prediction`, or a path or frame as `data`, gives a pilot sample; `outcome` is optional.

    Examples:
        >>> samplesize(prevalence=0.1, auc=0.8).criteria.oe_ratio.n
        3469
    """
    reject_unused_file_keywords(settings, data)
    pilot, validated = read_pilot_from_arguments(data, {"prediction": prediction, **settings})
    return _wrap_and_write(
        InteractiveSampleSizeResult, plan_sample_size(pilot, validated), validated
    )


@public_api
def monitor(
    outcome: Any = None,
    prediction: Any = None,
    *,
    data: Any = None,
    **settings: Unpack[MonitorKeywords],
) -> InteractiveMonitorResult | InteractiveMultiTargetMonitorResult:
    """Monitor calibration over time, and return the content of result.json.

    `outcome`, `prediction` and `data` are as for `assess`, and `settings` are those of
    `calcheck monitor`. `time` takes an array of dates or years.
    """
    _remove_stale_pass(settings)
    reject_unused_file_keywords(settings, data)
    arguments = {"outcome": outcome, "prediction": prediction, **settings}
    cohort, validated = read_cohort_from_arguments("monitor", data, arguments)
    result = run_monitor(cohort, validated)
    if isinstance(result, MultiTargetMonitorResult):
        return _wrap_and_write(InteractiveMultiTargetMonitorResult, result, validated)
    return _wrap_and_write(InteractiveMonitorResult, result, validated)


@public_api
def load(path: str | PathLike[str]) -> AnyResult:
    """Open the result.json at `path`, or in that directory, in any format version.

    Returns:
        The object that the original call returned. It can print, draw and `write` its files again.

    Raises:
        CalcheckError: The file is damaged, or a later release wrote it.
    """
    path = _expand_path(path)
    return load_result(path / "result.json" if path.is_dir() else path)


@public_api
def validate_internally(
    fit: Any,
    features: Any,
    outcome: Any,
    *,
    design: Literal["cross_validation", "bootstrap"] = "cross_validation",
    recalibrate: str | None = None,
    instability: bool = False,
    **settings: Any,
) -> InteractiveInternalValidation:
    """Estimate how a modelling procedure performs on new patients, by repeating all of it.

    Args:
        fit: A scikit-learn-style estimator, or a function of `(features, outcome)` that returns
            a function from features to risks, or a model with `predict_proba` or `predict`.
            With `follow_up`, it is a function of `(features, outcome, follow_up)`, which gets the
            statuses and times as given, and its risks are those by the horizon `at`.
        features: An array or frame with one row for each outcome.
        outcome: The observed outcomes.
        design: Cross-validation, which suits any model, or Harrell's bootstrap correction, which
            suits regression models and is optimistic for flexible ones.
        recalibrate: An update method, fitted on inner folds within each repeat.
        instability: Whether cross-validation also fits `resamples` bootstrap samples, for the
            instability of individual risks. The bootstrap design always reports it.
        **settings: `id`, `event`, `folds`, `resamples`, `seed`, `level`, `threshold`, `curve`,
            `span`, `knots`, `draws`, `follow_up`, `at`, `competing` or `censoring`.
    """
    if design not in {"bootstrap", "cross_validation"}:
        raise CalcheckError(f"design is 'bootstrap' or 'cross_validation', not {design!r}.")
    require_aligned_indexes([features, outcome, settings.get("id"), settings.get("follow_up")])
    if np.size(settings.get("at", ())) > 1:
        raise CalcheckError("validate_internally takes one at=. Call it once for each horizon.")
    if recalibrate == "cox":
        raise CalcheckError("The Cox update cannot be nested. Use recalibrate='logistic'.")
    features = features if hasattr(features, "shape") else np.asarray(features)
    values = normalize_keywords(_VALIDATION_SETTINGS, settings) | {"method": recalibrate}
    placeholder = {"features": np.full(features.shape[0], 0.5)}
    arguments = {"outcome": outcome, "prediction": placeholder, **values}
    cohort, validated = read_cohort_from_arguments("recalibrate", None, arguments)
    if any(method.takes_covariates for method in get_candidate_methods(validated.method)):
        raise CalcheckError("Revision cannot be nested. Put the covariates in the model instead.")
    if cohort.input.rows_dropped:
        raise CalcheckError(f"{cohort.notes[0].message} Remove them from the features too.")
    fit_columns: tuple[Any, ...] = (cohort.outcome.is_event.astype(int),)
    if validated.follow_up:
        require_survival_fit(fit)
        fit_columns = np.asarray(outcome).ravel(), np.asarray(settings["follow_up"]).ravel()
    procedure = ModellingProcedure(
        fit, features, fit_columns, cohort.outcome, cohort.design, validated, bool(recalibrate)
    )
    content = validate_procedure(procedure, design, with_instability=instability)
    result = InteractiveInternalValidation(**vars(content))
    unused_keyword = "folds" if design == "bootstrap" else "resamples"
    if settings.get(unused_keyword) is None or (instability and unused_keyword == "resamples"):
        return result
    return replace(result, notes=[build_unused_keyword_note(unused_keyword, design), *result.notes])


def _remove_stale_pass(settings: Mapping[str, Any]) -> None:
    """Delete an earlier pass at the `out` and `junit` of `settings`, before any error is raised."""
    output_directory, junit_path = (
        expand_home(fspath(path)) if isinstance(path, str | PathLike) else None
        for path in (settings.get("out"), settings.get("junit"))
    )
    if output_directory is not None or junit_path:
        remove_stale_pass(output_directory, junit_path)


def _expand_path(path: str | PathLike[str]) -> Path:
    return Path(expand_home(fspath(path)))


def _wrap_and_write[T: InteractiveResult](
    result_type: type[T], content: Result, settings: Settings
) -> T:
    """Return `content` as a `result_type`, and write its files if `settings` request any."""
    result = result_type.from_result(content, settings)
    if settings.out is not None or settings.junit:
        paths = (settings.data, settings.outcomes, settings.test, *settings.model)
        write_result(result, settings, inputs=[Path(path) for path in paths if path])
    return result
