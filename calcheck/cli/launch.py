"""The entry point of the `calcheck` process. Imports dominate a small run, so order matters."""

import gc
import os
import sys

from calcheck.cli.signals import exit_on_signals
from calcheck.cli.standard_error import ignore_standard_error_failures
lazy from calcheck.cli.app import build_app
lazy from calcheck.cli.render_worker import start_render_worker
lazy from calcheck.settings.paths import expand_home

_COMMANDS_WITH_FIGURES = {"assess", "audit", "recalibrate", "samplesize", "monitor"}


def main() -> None:
    """Set up the process and run the command."""
    # Our matrices are small, so BLAS threads would only compete with the figures for cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The collector would scan the imports' objects repeatedly.
    gc.set_threshold(1_000_000)
    exit_on_signals()
    ignore_standard_error_failures()
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    command = "".join(sys.argv[1:2])
    try:
        # The worker starts before Typer loads, so that both import at once.
        # A guess before parsing is safe: without a worker, figures are drawn in this process.
        if command in _COMMANDS_WITH_FIGURES and not {"--no-plots", "--help", "-h"} & set(sys.argv):
            with start_render_worker() as render_backend:
                _run_app(render_backend)
        else:
            _run_app(None)
    finally:
        gc.freeze()  # Skips the garbage collection at exit.


def _run_app(render_backend: object) -> None:
    app = build_app("".join(sys.argv[1:2]))
    # Left to read the arguments itself, Typer on Windows would take site[1].csv for a pattern.
    arguments = [expand_home(argument) for argument in sys.argv[1:]]
    try:
        app(arguments, prog_name="calcheck", obj=render_backend)
    except OSError as error:  # From --help or --version: the commands report their own errors.
        print(f"Error: Cannot write to standard output: {error.strerror}.", file=sys.stderr)
        # The flush at exit would fail again, and change the exit code to 120.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(2)
