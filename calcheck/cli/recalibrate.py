"""`calcheck recalibrate`."""

from functools import partial
from pathlib import Path
from typing import Any

import typer

from calcheck.cli.exits import get_exit_code
from calcheck.cli.job import StatusCallback, run_job
from calcheck.cli.options import add_setting_flags
from calcheck.cli.run import Invocation
lazy from calcheck.assessment.gates.preparation import prepare_gates
lazy from calcheck.cohort.assembly import read_cohort
lazy from calcheck.pipeline.recalibrate.fitting import check_update_settings, is_search_requested
lazy from calcheck.pipeline.recalibrate.job import recalibrate_cohort
lazy from calcheck.results.recalibrate import RecalibrateResult
lazy from calcheck.results.recalibrate_targets import MultiTargetRecalibrateResult

type _Result = RecalibrateResult | MultiTargetRecalibrateResult

EXAMPLE = "Example: calcheck recalibrate 2023.csv --method logistic --test 2024.csv"


@add_setting_flags("recalibrate", context=typer.Context)
def recalibrate(context: typer.Context, **flags: Any) -> None:
    """Update a model, and evaluate the update on rows that did not fit it."""
    result = run_job(context, flags, _run_pipeline, _suggest_command)
    raise typer.Exit(get_exit_code(result.verdict))


def _run_pipeline(invocation: Invocation, set_status: StatusCallback) -> _Result:
    settings = invocation.settings
    check_update_settings(settings)
    prepare_gates(settings, is_paired=True)
    read = partial(read_cohort, reads_features=is_search_requested(settings))
    cohort = read(invocation.data_path, settings, needs_outcome=not settings.training_prevalence)
    test = None
    if settings.test:
        test_settings = cohort.pin_column_settings(settings)
        test = read(settings.test, test_settings, fitted_features=cohort.features)
    set_status(f"Fitting and evaluating on {cohort.design.expanded_row_count:,} rows")
    return recalibrate_cohort(cohort, test, settings)


def _suggest_command(result: _Result, invocation: Invocation) -> list[str] | None:
    if invocation.settings.every:  # The saved update is fitted to all dates, unlike a policy's.
        return None
    is_unproven = result.evaluation and result.evaluation.verdict != "better"
    if is_unproven or result.is_rejected or not result.recalibrator.changes_risks:
        return None
    recalibrator_path = Path(invocation.settings.out or "", "recalibrator.json")
    return ["apply", str(recalibrator_path), "NEW_DATA.csv"]
