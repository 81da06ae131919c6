"""The arguments of a suggested command that reads the data as the current run did."""

from collections.abc import Mapping
from typing import Any

from calcheck.settings.fields import format_flag


def format_arguments(values: Mapping[str, Any]) -> list[str]:
    """Return the command-line arguments that set `values`, which are keyed by setting name."""
    return [word for name, value in values.items() for word in _format_setting(name, value)]


def _format_setting(name: str, value: Any) -> list[str]:
    if isinstance(value, bool):
        return [format_flag(name if value else f"no_{name}")]
    values = value if isinstance(value, list) else [] if value is None else [value]
    return [str(item) if name == "data" else f"{format_flag(name)}={item}" for item in values]
