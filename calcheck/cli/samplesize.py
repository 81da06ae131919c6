"""`calcheck samplesize`."""

from contextlib import suppress
from functools import partial
from typing import Any

import typer

from calcheck.cli.job import StatusCallback, run_job
from calcheck.cli.options import add_setting_flags
from calcheck.cli.run import Invocation
lazy from calcheck.cohort.pilot import read_pilot, reject_data_settings
lazy from calcheck.pipeline.samplesize.job import has_distribution, plan_sample_size
lazy from calcheck.readers.source import EmptyInputError
lazy from calcheck.results.samplesize import SampleSizeResult

EXAMPLE = "Example: calcheck samplesize --prevalence 0.1 --auc 0.8 --slope-width 0.3"


@add_setting_flags("samplesize", context=typer.Context)
def samplesize(context: typer.Context, **flags: Any) -> None:
    """Find the sample size that a validation needs. DATA is an optional pilot file."""
    run_job(context, flags, partial(_run_pipeline, flags=flags))


def _run_pipeline(
    invocation: Invocation, _: StatusCallback, *, flags: dict[str, Any]
) -> SampleSizeResult:
    settings, pilot = invocation.settings, None
    # A config's data serves as the pilot only if nothing else describes the risks.
    is_data_explicit = flags["data"] is not None
    if (
        is_data_explicit
        or settings.data == "-"
        or (settings.data and not has_distribution(settings))
    ):
        pilot = read_pilot(invocation.data_path, settings)
    elif invocation.has_silent_pipe and not has_distribution(settings):
        with suppress(EmptyInputError):
            pilot = read_pilot(invocation.data_path, settings)
    if pilot is None and has_distribution(settings):
        reject_data_settings(name for name, value in flags.items() if value not in (None, []))
    return plan_sample_size(pilot, settings)
