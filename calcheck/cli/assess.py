"""`calcheck assess`."""

from dataclasses import replace
from functools import partial
from typing import Any

import typer

from calcheck.cli.exits import get_exit_code
from calcheck.cli.job import StatusCallback, run_job
from calcheck.cli.options import add_setting_flags
from calcheck.cli.run import Invocation
from calcheck.cli.suggestions import format_arguments
from calcheck.settings.fields import DATA, list_settings_in
lazy from calcheck.assessment.gates.preparation import prepare_gates
lazy from calcheck.assessment.gates.syntax import parse_gate
lazy from calcheck.cohort.assembly import read_cohort
lazy from calcheck.cohort.target_layout import name_models
lazy from calcheck.formula.conditions import format_equality
lazy from calcheck.messages.advice import (
    select_class_model_to_update,
    select_models_to_update,
    suggest_update_method,
)
lazy from calcheck.pipeline.assess import assess_cohort
lazy from calcheck.results.assess import AssessResult
lazy from calcheck.results.targets import MultiTargetResult

EXAMPLE = "Example: calcheck assess data.csv --outcome died --prediction risk --threshold 0.1"


@add_setting_flags("assess", context=typer.Context)
def assess(context: typer.Context, **flags: Any) -> None:
    """Show where predicted risks are wrong, and whether that changes decisions."""
    result = run_job(context, flags, _run_pipeline, partial(_suggest_command, flags))
    raise typer.Exit(get_exit_code(result.verdict))


def _run_pipeline(
    invocation: Invocation, set_status: StatusCallback
) -> AssessResult | MultiTargetResult:
    prepare_gates(invocation.settings)  # A mistyped gate is refused before a long read.
    # Only monitor uses the timeline, which retains every row that was read.
    cohort = replace(read_cohort(invocation.data_path, invocation.settings), timeline=None)
    set_status(f"Assessing {cohort.design.row_count:,} rows")
    return assess_cohort(cohort, invocation.settings)


def _suggest_command(
    flags: dict[str, Any], result: AssessResult | MultiTargetResult, invocation: Invocation
) -> list[str] | None:
    """Return the arguments of a `recalibrate` that reads the data as this run did, if useful."""
    # recalibrate would read the config's gates too, and refuse one that names a model of this run.
    if any(parse_gate(gate).model for gate in invocation.config_gates):
        return None
    if any(note.code == "possible_treatment" for note in result.notes):
        return None
    if isinstance(result, MultiTargetResult):
        return _suggest_class_update(flags, result, invocation)
    for model in select_models_to_update(result.models):
        if method := suggest_update_method(model, result.settings["level"]):
            values = _select_data_flags(flags)
            if result.input.model and model is result.models[-1]:
                values |= {"prediction": None, "scale": None}
            elif column := result.input.model_column:
                values["where"] = [*invocation.settings.where, format_equality(column, model.name)]
            elif len(result.models) > 1:
                values |= {"prediction": model.name, "model": None}
            return ["recalibrate", "--method", method, *format_arguments(values)]
    return None


def _suggest_class_update(
    flags: dict[str, Any], result: MultiTargetResult, invocation: Invocation
) -> list[str] | None:
    """Labels need a run each, and only the user knows whether horizons share one Cox model."""
    if result.targets[0].kind != "class" or result.input.model_column:
        return None
    if result.input.imputations and not result.input.id:  # Its folds may need an identifier.
        return None
    if (name := select_class_model_to_update(result)) is None:
        return None
    values = _select_data_flags(flags)
    if len(result.joint) > 1:
        templates = invocation.settings.prediction
        values["prediction"] = templates[name_models(templates).index(name)]
    return ["recalibrate", "--method", "auto", *format_arguments(values)]


def _select_data_flags(flags: dict[str, Any]) -> dict[str, Any]:
    names = [*list_settings_in(DATA), "config", "replace_gates", "threshold"]
    return {name: flags[name] for name in names}
