"""Exit codes, and their mapping from verdicts and exceptions."""

import errno
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from calcheck.cli.signals import exit_if_signalled
from calcheck.errors import CalcheckError
lazy from calcheck.text import strip_control_characters

GATE_FAILED, REFUSED, INCONCLUSIVE, INTERNAL_ERROR = 1, 2, 3, 4


def get_exit_code(verdict: str | None) -> int:
    """Return the exit code for a result's `verdict`."""
    return GATE_FAILED if verdict == "fail" else INCONCLUSIVE if verdict == "inconclusive" else 0


@contextmanager
def report_errors() -> Iterator[None]:
    """Exit with a short message for bad input, and with a traceback for an internal error."""
    try:
        yield
    except CalcheckError as error:
        typer.echo(f"Error: {strip_control_characters(str(error))}", err=True)
        raise typer.Exit(REFUSED) from None
    except MemoryError:
        typer.echo(
            "Error: out of memory. Keep only the needed columns, or use a larger machine.", err=True
        )
        raise typer.Exit(REFUSED) from None
    except Exception:
        exit_if_signalled()  # DuckDB turns an interruption into an error of its own.
        traceback.print_exc()
        typer.echo("This is a fault in calcheck, not in your data. Please report it.", err=True)
        raise typer.Exit(INTERNAL_ERROR) from None


@contextmanager
def guard_standard_output() -> Iterator[None]:
    """Refuse a failed write to standard output, but ignore a pipe that its reader closed."""
    if sys.stdout is None:
        raise CalcheckError("Cannot write to standard output: it is closed.")
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        is_closed_on_windows = sys.platform == "win32" and error.errno == errno.EINVAL
        if not (isinstance(error, BrokenPipeError) or is_closed_on_windows):
            raise CalcheckError(f"Cannot write to standard output: {error.strerror}.") from None
