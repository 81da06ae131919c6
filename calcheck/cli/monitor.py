"""`calcheck monitor`."""

from dataclasses import replace
from typing import Any

import typer

from calcheck.cli.exits import get_exit_code
from calcheck.cli.job import StatusCallback, run_job
from calcheck.cli.options import add_setting_flags
from calcheck.cli.run import Invocation
lazy from calcheck.cohort.assembly import read_cohort
lazy from calcheck.pipeline.monitor.dispatch import run_monitor
lazy from calcheck.pipeline.monitor.gates import skip_inapplicable_gates
lazy from calcheck.pipeline.monitor.job import check_monitor_settings
lazy from calcheck.results.monitor import MonitorResult
lazy from calcheck.results.monitor_targets import MultiTargetMonitorResult

EXAMPLE = "Example: calcheck monitor data.csv --time admitted --every quarter --fail-on-alarm"


@add_setting_flags("monitor", context=typer.Context)
def monitor(context: typer.Context, **flags: Any) -> None:
    """Follow a deployed model, and say what broke, where and since when."""
    result = run_job(context, flags, _run_pipeline)
    raise typer.Exit(get_exit_code(result.verdict))


def _run_pipeline(
    invocation: Invocation, set_status: StatusCallback
) -> MonitorResult | MultiTargetMonitorResult:
    settings, notes = skip_inapplicable_gates(invocation.settings, invocation.config_gates)
    check_monitor_settings(settings)
    cohort = read_cohort(invocation.data_path, settings, reads_versions=True)
    set_status(f"Assessing {cohort.design.row_count:,} rows")
    return run_monitor(replace(cohort, notes=[*notes, *cohort.notes]), settings)
