"""`calcheck export`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from calcheck.cli.exits import guard_standard_output, report_errors
lazy from calcheck.cohort.update_inputs import read_update_for_export
lazy from calcheck.output.export.source_code import render_source_code, select_language
lazy from calcheck.output.files import write_files
lazy from calcheck.pipeline.recalibrate.apply import list_rejection_notes
lazy from calcheck.pipeline.recalibrate.export_test_cases import build_export_test_cases
lazy from calcheck.pipeline.recalibrate.exportable import prepare_for_export
lazy from calcheck.text import strip_control_characters

EXAMPLE = (
    "Example: calcheck export recalibrator.json --to sql --dialect postgres --output update.sql"
)


def export(
    recalibrator: Annotated[
        Path, typer.Argument(metavar="RECALIBRATOR.json", help="What `recalibrate` wrote.")
    ],
    to: Annotated[
        Literal["sql", "python", "r", "spreadsheet"] | None,
        typer.Option(metavar="sql|python|r|spreadsheet", help="The language to write."),
    ] = None,
    dialect: Annotated[
        Literal["postgres", "mysql", "sqlserver", "bigquery", "snowflake", "sqlite", "duckdb"]
        | None,
        typer.Option(
            metavar="DATABASE",
            help="Write SQL for postgres, mysql, sqlserver, bigquery, snowflake, sqlite or duckdb.",
        ),
    ] = None,
    prediction: Annotated[
        str | None,
        typer.Option(metavar="COL", help="The column of old risks, if not the one of the fit."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")
    ] = None,
) -> None:
    """Write an update as SQL, Python, R or a spreadsheet formula, with test values."""
    with report_errors():
        language = select_language(to, dialect)
        update = prepare_for_export(read_update_for_export(recalibrator), prediction)
        content = render_source_code(update, language, build_export_test_cases(update)).encode()
        for note in list_rejection_notes(update):
            typer.echo(f"Warning: {note.message}", err=True)
        if output:
            write_files({output: content}, inputs=[recalibrator], overwritable=[output])
            typer.echo(strip_control_characters(f"Wrote {output}"), err=True)
        else:
            with guard_standard_output():
                sys.stdout.buffer.write(content)
