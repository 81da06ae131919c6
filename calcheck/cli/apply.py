"""`calcheck apply`."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from calcheck.cli.exits import guard_standard_output, report_errors
from calcheck.cli.options import add_setting_flags
from calcheck.cli.progress import show_progress
from calcheck.cli.run import Invocation, build_invocation
from calcheck.errors import CalcheckError
lazy from calcheck.cohort.update_inputs import is_model_file, read_apply_inputs
lazy from calcheck.output.applied_table import write_csv, write_parquet
lazy from calcheck.output.files import write_files
lazy from calcheck.pipeline.filtered_apply import apply_to_kept_rows
lazy from calcheck.readers.formats import open_table
lazy from calcheck.readers.scratch import create_scratch_file
lazy from calcheck.readers.source import open_source
lazy from calcheck.text import strip_control_characters

EXAMPLE = "Example: calcheck apply recalibrator.json new.csv --output updated.csv"
_UNSUPPORTED_SUFFIXES = {
    ".xlsx",
    ".xls",
    ".ods",
    ".dta",
    ".sav",
    ".sas7bdat",
    ".tsv",
    ".gz",
    ".zst",
    ".bz2",
    ".xz",
}
_PARQUET_SUFFIXES = {".parquet", ".pq"}
_RECALIBRATOR = typer.Argument(
    metavar="RECALIBRATOR.json|MODEL.yaml", help="What `recalibrate` wrote, or a published model."
)


@add_setting_flags("apply", recalibrator=Annotated[Path, _RECALIBRATOR])
def apply(recalibrator: Path, **flags: Any) -> None:
    """Add an update's or a model's risk, as a probability, to every row. It needs no outcome."""
    with report_errors(), create_scratch_file() as scratch_path:
        invocation = build_invocation("apply", flags)
        if Path(invocation.settings.output or "").suffix.lower() in _UNSUPPORTED_SUFFIXES:
            raise CalcheckError(
                "apply writes CSV or Parquet. Give --output a name that ends in .csv or .parquet."
            )
        if is_model_file(recalibrator) and (flags["prediction"] or flags["scale"]):
            raise CalcheckError("A model reads no predictions. Drop --prediction and --scale.")
        messages = _write_updated_table(recalibrator, invocation, scratch_path, flags)
        invocation.reject_late_data()
        if invocation.settings.output:
            target = Path(invocation.settings.output)
            write_files(
                {target: scratch_path},
                inputs=[*invocation.input_paths, recalibrator],
                overwritable=[target],
            )
            messages.append(f"Wrote {target}")
        else:
            with guard_standard_output(), scratch_path.open("rb") as stream:
                shutil.copyfileobj(stream, sys.stdout.buffer)
        for message in messages:
            typer.echo(strip_control_characters(message), err=True)


def _write_updated_table(
    recalibrator: Path, invocation: Invocation, path: Path, flags: dict[str, Any]
) -> list[str]:
    inputs = read_apply_inputs(
        recalibrator,
        # A config's filter selects the rows of a validation, and would omit new patients.
        replace(invocation.settings, where=tuple(flags["where"] or ())),
        scale_given=flags["scale"] is not None,
        flag_codes=flags["missing"] or (),
    )
    with show_progress() as set_status:
        set_status("Reading")
        source = open_source(invocation.data_path)
        with open_table(source, inputs.column_specs, inputs.settings, verbatim=True) as table:
            risks, is_kept, notes = apply_to_kept_rows(inputs, table, source.name)
            set_status(f"Writing {risks.row_count:,} rows")
            if Path(invocation.settings.output or "").suffix.lower() not in _PARQUET_SUFFIXES:
                encoding = source.legacy_encoding
                write_csv(table, risks.columns, path, encoding, is_kept)
            elif source.legacy_encoding and not invocation.settings.encoding:
                raise CalcheckError(
                    f"{source.name} is not in UTF-8, and a guess at its encoding could garble its "
                    "text in Parquet. Name it, such as --encoding cp1252 or --encoding cp1250."
                )
            else:
                write_parquet(table, risks.columns, path, is_kept)
    return [
        f"{'Warning' if note.code == 'update_rejected' else 'Note'}: {note.message}"
        for note in (*source.notes, *notes)
    ]
