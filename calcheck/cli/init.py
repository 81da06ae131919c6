"""`calcheck init`."""

from typing import Any

import typer

from calcheck.cli.exits import guard_standard_output, report_errors
from calcheck.cli.options import add_setting_flags
from calcheck.cli.run import DEFAULT_CONFIG, build_invocation
from calcheck.errors import CalcheckError
lazy from calcheck.cohort.inspection import inspect_file
lazy from calcheck.output.config_template import render_config_template

EXAMPLE = "Example: calcheck init data.csv"


@add_setting_flags("init", config=False)
def init(**flags: Any) -> None:
    """Write a commented calcheck.yaml from a data file's columns, unless that config exists."""
    with report_errors():
        invocation = build_invocation("init", flags)
        inspection = inspect_file(invocation.data_path, invocation.settings)
        text = render_config_template(invocation.settings, inspection)
        try:
            with DEFAULT_CONFIG.open("x", encoding="utf-8") as stream:
                stream.write(text)
        except FileExistsError:
            raise CalcheckError(
                f"{DEFAULT_CONFIG} already exists. Edit it, or move it first."
            ) from None
        except OSError as error:
            raise CalcheckError(f"Cannot write {DEFAULT_CONFIG}: {error.strerror}.") from None
        with guard_standard_output():
            typer.echo(f"Wrote {DEFAULT_CONFIG}. Fill in the context, then run: calcheck assess")
            if inspection.problem:
                typer.echo(f"First settle this in it: {inspection.problem}")
