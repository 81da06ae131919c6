"""One invocation of a command: its flags merged with the config file, and its data source."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import typer

from calcheck.cli import standard_input
from calcheck.errors import CalcheckError
from calcheck.settings.fields import (
    PATH_SETTINGS,
    Settings,
    format_flag,
)
lazy from calcheck.settings.validation import build_settings, convert_setting
lazy from calcheck.storage.config import read_config

DEFAULT_CONFIG = Path("calcheck.yaml")
_FILE_SETTINGS = [name for name in PATH_SETTINGS if name != "out"]


@dataclass(frozen=True)
class Invocation:
    """A command's settings, and the files that it must not write over.

    `config_gates` are those of `settings.gate` that came from the config file and from no flag.
    """

    settings: Settings
    input_paths: list[Path]
    has_silent_pipe: bool = False
    config_gates: tuple[str, ...] = ()

    @property
    def data_path(self) -> str:
        """The data's path, or `-` for standard input."""
        if self.settings.data is not None:
            return self.settings.data
        if sys.stdin is None or sys.stdin.isatty():
            raise CalcheckError(
                "No data. Give a file, set `data:` in calcheck.yaml, or pipe the data in."
            )
        if standard_input.has_piped_data(standard_input.LONG_TIMEOUT_SECONDS) is None:
            raise CalcheckError(
                f"No data came on standard input in {standard_input.LONG_TIMEOUT_SECONDS:g} "
                "seconds. Give a file, or give - as DATA to wait for a slow program."
            )
        return "-"

    def reject_late_data(self) -> None:
        """Refuse the run if a pipe that was silent at the start has since sent data."""
        if not self.has_silent_pipe:
            return
        has_piped_data = standard_input.has_piped_data(0)
        if has_piped_data:
            raise CalcheckError(
                "Data came on standard input after calcheck had begun without it. "
                "Give - as DATA to wait for it, or name a file."
            )
        if has_piped_data is None:
            typer.echo(
                "Note: Standard input is open but sent nothing, so it was not read. "
                "To wait for it, give - as DATA.",
                err=True,
            )


def build_invocation(command: str, flags: dict[str, Any]) -> Invocation:
    """Return the validated invocation of `command`, with `flags` merged over the config file."""
    given_flags = {
        name: value for name, value in flags.items() if value is not None and value != []
    }
    config = Path(given_flags.pop("config")) if "config" in given_flags else None
    if not config and "config" in flags and DEFAULT_CONFIG.exists():
        config = DEFAULT_CONFIG
    values: dict[str, Any] = {}
    locations: dict[str, str] = {}
    if config:
        values, locations = read_config(config)
    if values.get("out") is None:
        values["out"] = str(Path("calcheck-results", command))
    merged = _merge_config_and_flags(values, given_flags)
    settings = build_settings(
        command, merged, locations | {name: format_flag(name) for name in given_flags}
    )
    config_gates = tuple(gate for gate in settings.gate if gate not in given_flags.get("gate", ()))
    has_piped_data = _has_overriding_pipe(command, settings) if "data" not in given_flags else False
    # /dev/stdin is the data file itself when the shell redirects it.
    paths = (
        config,
        settings.data,
        settings.outcomes,
        settings.test,
        *convert_setting("model", merged.get("model") or (), "model"),
        "/dev/stdin",
    )
    inputs = [Path(path) for path in paths if path]
    settings = replace(settings, data="-") if has_piped_data else settings
    return Invocation(settings, inputs, has_piped_data is None, config_gates)


def _has_overriding_pipe(command: str, settings: Settings) -> bool | None:
    """Return whether piped data overrides the source in `settings`; None for a silent pipe."""
    has_other_source = settings.data is not None or command == "samplesize"
    paths = {*settings.model, *(getattr(settings, name) for name in _FILE_SETTINGS)}
    is_stdin_used = bool(paths & {"-", "/dev/stdin"})
    if is_stdin_used or not has_other_source:
        return False
    return standard_input.has_piped_data(standard_input.SHORT_TIMEOUT_SECONDS)


def _merge_config_and_flags(config: Mapping[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return the unvalidated values by setting name.

    A value in `flags` overrides that in `config`, except that `gate` and `missing` accumulate:
    a discarded gate could pass a failing model, and a discarded code would be read as data.
    """
    merged = {**config, **flags}
    for name in ("gate", "missing"):
        if name in flags:
            config_values = config.get(name) or []
            is_scalar = isinstance(config_values, str)
            merged[name] = [*([config_values] if is_scalar else config_values), *flags[name]]
    if _should_replace_gates(config, flags):
        merged["gate"] = flags.get("gate", [])
    return merged


def _should_replace_gates(config: Mapping[str, Any], flags: Mapping[str, Any]) -> bool:
    """In `config`, `replace_gates` applies only beside a --gate flag, so it leaves a gate."""
    if "replace_gates" in flags:
        return bool(flags["replace_gates"])
    config_value = config.get("replace_gates") or False
    return "gate" in flags and convert_setting("replace_gates", config_value, "replace_gates")
