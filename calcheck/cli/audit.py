"""`calcheck audit`."""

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
lazy from calcheck.cohort.assembly import read_cohort
lazy from calcheck.messages.advice import is_repair_advisable
lazy from calcheck.pipeline.audit.job import audit_cohort, check_audit_settings
lazy from calcheck.results.audit import AuditResult

EXAMPLE = "Example: calcheck audit data.csv --outcome died --prediction risk --threshold 0.1"


@add_setting_flags("audit", context=typer.Context)
def audit(context: typer.Context, **flags: Any) -> None:
    """Search for the patients whose risks are wrong."""
    result = run_job(context, flags, _run_pipeline, partial(_suggest_command, flags))
    raise typer.Exit(get_exit_code(result.verdict))


def _run_pipeline(invocation: Invocation, set_status: StatusCallback) -> AuditResult:
    check_audit_settings(invocation.settings)
    cohort = read_cohort(invocation.data_path, invocation.settings, reads_features=True)
    set_status(f"Searching {cohort.design.row_count:,} rows")
    return audit_cohort(replace(cohort, timeline=None), invocation.settings)


def _suggest_command(
    flags: dict[str, Any], result: AuditResult, invocation: Invocation
) -> list[str] | None:
    """Return the arguments of a `recalibrate` that repeats this search, if it found an error."""
    # Standard input cannot be read again.
    if not is_repair_advisable(result) or invocation.data_path == "-":
        return None
    names = [*list_settings_in(DATA), "config", "covariate", "threshold"]
    values = {name: flags.get(name) for name in names}
    return ["recalibrate", "--method", "multicalibration", *format_arguments(values)]
