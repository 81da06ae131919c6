"""The steps shared by every command that writes a result."""

import sys
from collections.abc import Callable
from typing import Any

import typer

from calcheck.cli.exits import guard_standard_output, report_errors
from calcheck.cli.progress import show_progress
from calcheck.cli.run import Invocation, build_invocation
from calcheck.errors import CalcheckError
lazy from calcheck.cli.stale_results import remove_stale_pass_after_refusal
lazy from calcheck.output.rendering import start_rendering
lazy from calcheck.output.result_writer import write_result
lazy from calcheck.output.stale_results import remove_stale_pass
lazy from calcheck.output.terminal.summary import SummaryWriter
lazy from calcheck.output.views import write_summary
lazy from calcheck.results.base import Result

type StatusCallback = Callable[[str], None]


def run_job[ResultT: Result](
    context: typer.Context,
    flags: dict[str, Any],
    job: Callable[[Invocation, StatusCallback], ResultT],
    suggest_command: Callable[[ResultT, Invocation], list[str] | None] = lambda *_: None,
) -> ResultT:
    """Validate `flags`, run `job`, write its files, print its summary or JSON, and return it.

    `suggest_command` returns the arguments of a command to run next, if there is one.
    """
    with report_errors():
        try:
            invocation = build_invocation(str(context.command.name), flags)
        except CalcheckError:
            remove_stale_pass_after_refusal(str(context.command.name), flags)
            raise
        remove_stale_pass(invocation.settings.out, invocation.settings.junit)
        with show_progress() as set_status:
            set_status("Reading")
            result = job(invocation, set_status)
            invocation.reject_late_data()
            set_status("Writing results")
            render_job = start_rendering(result, invocation.settings, context.obj)
            summary = None if invocation.settings.json else _build_summary(result, invocation)
            output_paths = write_result(
                result, invocation.settings, inputs=invocation.input_paths, render_job=render_job
            )
        if summary:
            summary.write_file_list(output_paths)
            if suggestion := suggest_command(result, invocation):
                summary.write_command("Next: calcheck", suggestion)
        text = summary.get_text() if summary else result.to_json()
        if sys.stdout is not None:  # The files hold the result, so a closed stream loses nothing.
            with guard_standard_output():
                sys.stdout.write(text)
    return result


def _build_summary(result: Result, invocation: Invocation) -> SummaryWriter:
    summary = SummaryWriter(details=invocation.settings.details)
    write_summary(result, summary)
    return summary
