"""Rendering a reference to a setting as the current interface spells it: a flag or a keyword."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from calcheck.settings.fields import PAIR_SETTINGS, SETTINGS, format_flag
from calcheck.text import quote_for_shell

_USES_KEYWORDS = ContextVar("uses_keywords", default=False)
_CANONICAL_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?")


class Metavar(str):
    """A placeholder for a value, such as `COL`. It is never quoted."""


@contextmanager
def use_keyword_style() -> Iterator[None]:
    """Render settings as Python keywords inside the block. The default is as flags."""
    with _USES_KEYWORDS.set(True):
        yield


def format_setting(name: str, value: object = None, *, separator: str = " ") -> str:
    """Return the setting `name` with `value`, as a flag or as a keyword.

    | Call                                            | Flag               | Keyword           |
    | `format_setting("event")`                       | `--event`          | `event=`          |
    | `format_setting("at", ...)`, its own metavar    | `--at T`           | `at=T`            |
    | `format_setting("by", Metavar("PERIOD"))`       | `--by PERIOD`      | `by=PERIOD`       |
    | `format_setting("scale", "logit")`              | `--scale logit`    | `scale='logit'`   |
    | `format_setting("missing", -9, separator="=")`  | `--missing=-9`     | `missing=-9`      |
    | `format_setting("by", ["a", "b"])`              | `--by a --by b`    | `by=['a', 'b']`   |
    | `format_setting("one_vs_rest")`                 | `--one-vs-rest`    | `one_vs_rest=True`|
    | `format_setting("plots", False)`                | `--no-plots`       | `plots=False`     |
    """
    if value is ...:
        value = Metavar(SETTINGS[name].metadata["metavar"])
    if isinstance(SETTINGS[name].default, bool):
        is_enabled = value is not False
        if _USES_KEYWORDS.get():
            return f"{name}={is_enabled}"
        return format_flag(name if is_enabled else f"no_{name}")
    if _USES_KEYWORDS.get():
        return f"{name}={'' if value is None else _format_literal(name, value)}"
    if value is None:
        return format_flag(name)
    values = value if isinstance(value, list) else [value]
    words = (item if isinstance(item, Metavar) else quote_for_shell(str(item)) for item in values)
    return " ".join(f"{format_flag(name)}{separator}{word}" for word in words)


def format_setting_name(name: str) -> str:
    """Return `--name` or the bare keyword `name`, to head a message about that setting."""
    return name if _USES_KEYWORDS.get() else format_flag(name)


def format_settings(**values: object) -> str:
    """Return adjacent settings, such as `--follow-up COL --at T` or `follow_up=COL, at=T`."""
    separator = ", " if _USES_KEYWORDS.get() else " "
    return separator.join(format_setting(name, value) for name, value in values.items())


def format_command(command: str, **values: object) -> str:
    """Return `calcheck COMMAND --flag ...` or `calcheck.COMMAND(keyword=...)` with `values`."""
    if _USES_KEYWORDS.get():
        return f"calcheck.{command}({format_settings(**values)})"
    return f"calcheck {command} {format_settings(**values)}".rstrip()


def _format_literal(name: str, value: object) -> str:
    if isinstance(value, list):
        items = ", ".join(_format_literal(name, item) for item in value)
        return items if len(value) == 1 else f"[{items}]"
    if isinstance(value, Metavar):
        return f"({value.replace(' ', ', ')})" if name in PAIR_SETTINGS else value
    # A number in a cell arrives as text, and a caller would write it as a number.
    is_number = SETTINGS[name].metadata["metavar"] != "COL" and _CANONICAL_NUMBER.fullmatch(
        str(value)
    )
    return str(value) if is_number else repr(value)
