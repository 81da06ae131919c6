"""`calcheck schema`."""

import json
from typing import Annotated, Literal

import typer

from calcheck.cli.exits import guard_standard_output, report_errors
lazy from calcheck.results.schemas import build_json_schema

EXAMPLE = "Example: calcheck schema config > calcheck.schema.json"


def schema(
    name: Annotated[
        Literal["config", "result", "recalibrator"],
        typer.Argument(metavar="config|result|recalibrator", help="The file to describe."),
    ],
) -> None:
    """Print the JSON Schema of one of calcheck's files."""
    with report_errors(), guard_standard_output():
        typer.echo(json.dumps(build_json_schema(name), indent=2))
