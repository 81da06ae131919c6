"""Generating a command's flags from the settings."""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Annotated, Any

import typer

from calcheck.settings.fields import (
    COMMAND_SETTINGS,
    DATA,
    PAIR_SETTINGS,
    REPEATABLE_SETTINGS,
    SETTINGS,
    format_flag,
    get_choices,
)

_CONFIG_OPTION = typer.Option(
    metavar="FILE",
    help="A YAML file of settings, which flags override. Default: ./calcheck.yaml.",
    rich_help_panel=DATA,
)


def add_setting_flags[Command: Callable[..., None]](
    command_name: str, *, config: bool = True, **required: Any
) -> Callable[[Command], Command]:
    """Return a decorator that gives `def command(**flags)` a flag for each setting.

    The settings are those of `command_name`, and a flag that is not given is None. `config` adds
    `--config`. `required` holds the annotations of required parameters, which come first.
    """

    def decorate(command: Command) -> Command:
        annotations = required | {
            setting: _build_annotation(setting) for setting in COMMAND_SETTINGS[command_name]
        }
        if config:
            annotations["config"] = Annotated[str | None, _CONFIG_OPTION]
        command.__annotations__ = annotations
        command.__signature__ = Signature(  # type: ignore[attr-defined]
            [
                Parameter(
                    key,
                    Parameter.KEYWORD_ONLY,
                    default=Parameter.empty if key in required else None,
                    annotation=annotation,
                )
                for key, annotation in annotations.items()
            ]
        )
        return command

    return decorate


def _build_annotation(name: str) -> Any:
    setting = SETTINGS[name]
    metadata, default = setting.metadata, setting.default
    help_text = metadata["description"]
    if name == "data":
        return Annotated[
            str | None, typer.Argument(metavar="DATA", help=help_text, show_default=False)
        ]
    value_type: Any = (
        list[str]
        if name in REPEATABLE_SETTINGS
        else tuple[str, str]
        if name in PAIR_SETTINGS
        else str
    )
    declaration = format_flag(name)
    if not metadata["metavar"] and get_choices(name):
        help_text += f" One of {', '.join(get_choices(name))}."
    if isinstance(default, bool):
        value_type, declaration = bool, f"{declaration}/{format_flag('no_' + name)}"
        help_text += f" Default: {'on' if default else 'off'}."
    elif default not in (None, ()):
        help_text += f" Default: {default}."
    option = typer.Option(
        declaration,
        metavar=metadata["metavar"] or ("WORD" if get_choices(name) else None),
        help=help_text,
        rich_help_panel=metadata["group"],
        show_default=False,
    )
    return Annotated[value_type | None, option]
