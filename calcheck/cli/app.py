"""The `calcheck` command."""

from importlib import import_module
from typing import Annotated

import typer

from calcheck import __version__
from calcheck.cli.command import Command

_COMMANDS = (
    *("assess", "audit", "recalibrate", "apply", "export", "samplesize", "monitor"),
    *("init", "schema"),
)


def build_app(command_name: str = "") -> typer.Typer:
    """Return the Typer app: with `command_name` alone if it is a command, which is faster."""
    app = typer.Typer(
        help="Assess whether predicted risks can be trusted.",
        epilog="Example: calcheck assess data.csv --outcome died --prediction risk",
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_declare_global_options)
    for name in [command_name] if command_name in _COMMANDS else _COMMANDS:
        module = import_module(f"calcheck.cli.{name}")
        command = getattr(module, name)
        app.command(name, cls=Command, short_help=command.__doc__, epilog=module.EXAMPLE)(command)
    return app


def _show_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"calcheck {__version__}")
        raise typer.Exit


def _declare_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass
