"""Serialisation of results as JSON."""

import json
from dataclasses import is_dataclass
from typing import Any

_MAX_INDENT_DEPTH = 4  # Down to each measure, and each subgroup, of a model.


def serialise_json(value: object) -> str:
    """Return the nested dataclasses `value` as JSON. NaN and infinity raise `ValueError`.

    Only the outer levels are indented. A deeper value, such as an estimate or a subgroup, takes one
    line, as does a list of numbers. That is a third smaller and much faster to write.
    """
    return _format_indented(value, 0) + "\n"


def _format_indented(value: object, depth: int) -> str:
    if is_dataclass(value):
        value = vars(value)
    if not value or depth == _MAX_INDENT_DEPTH:
        return _format_compact(value)
    if isinstance(value, dict):
        items = [
            f"{_format_compact(key)}: {_format_indented(item, depth + 1)}"
            for key, item in value.items()
        ]
        return _format_block("{}", items, depth)
    if isinstance(value, list) and not isinstance(value[0], int | float):
        return _format_block("[]", [_format_indented(item, depth + 1) for item in value], depth)
    return _format_compact(value)


def _format_block(brackets: str, items: list[str], depth: int) -> str:
    margin = "\n" + " " * depth
    return f"{brackets[0]}{margin} {f',{margin} '.join(items)}{margin}{brackets[1]}"


def _get_fields(value: object) -> dict[str, Any]:
    if not is_dataclass(value):
        raise TypeError(f"{type(value).__name__} is not serialisable as part of a result")
    return vars(value)


_format_compact = json.JSONEncoder(
    default=_get_fields, allow_nan=False, separators=(",", ":")
).encode
