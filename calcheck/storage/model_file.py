"""Reading a model file."""

import hashlib
import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import yaml

from calcheck import limits
from calcheck.errors import CalcheckError
from calcheck.readers.source import read_bytes
from calcheck.results.published import PublishedModel
from calcheck.settings.horizons import parse_duration
from calcheck.storage.parsed_model import ParsedModel
from calcheck.storage.yaml_nodes import NULL_TAG, locate_node, parse_yaml
from calcheck.text import format_list, quote_value, suggest_closest

_KEYS = ("intercept", "baseline_survival", "mean_score", "horizon", "terms", "levels", "ranges")
_OTHER_FILE_HINTS = {
    "schema_version": " To use a recalibrator, run `calcheck apply` with it first."
}
_SYNTAX_HINT = (
    "write each term as `term: coefficient`, with a space after the colon. Put a term in single "
    "quotes if it begins with a quote or a backtick, or holds : or #"
)
# Journals print a minus as a dash, a decimal point as a raised dot, and exponents raised.
_TYPESET = str.maketrans(
    "\u2212\u2013\u2011\u00b7\u207b\u2070\u00b9\u00b2\u00b3\u2074\u2075\u2076\u2077\u2078\u2079",
    "---.-0123456789",
)
_NUMBER = re.compile(
    r"([-+]?)\s*(\d+[.,]?\d*|\.\d+)(?:(?:[eE]|\s*[\u00d7x*]\s*10(?:\^|(?=-)))([-+]?\d+))?"
)
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_MAX_NUMBER_LENGTH = 100  # Characters; a double has 17 digits.


def read_model(path: Path) -> ParsedModel:
    """Return the validated and parsed model in the YAML file at `path`."""
    content = read_bytes(path, limits.MODEL_BYTES)
    root = parse_yaml(content, path, _SYNTAX_HINT)
    if not isinstance(root, yaml.MappingNode):
        raise CalcheckError(f"{path} should hold a model: `intercept: -4.2`, and then `terms:`.")
    values: dict[str, Any] = {"terms": {}}
    locations: dict[str, str] = {}
    for key, node, location in _iter_entries(root, path):
        if key not in _KEYS:
            hint = (
                _OTHER_FILE_HINTS.get(key)
                or suggest_closest(key, _KEYS)
                or " If it is a term, indent it under `terms:`."
            )
            raise CalcheckError(
                f"{location}: {quote_value(key)} is not a key of a model file.{hint} "
                f"The keys are {format_list(_KEYS)}."
            )
        locations[key] = location
        if key == "baseline_survival" and isinstance(node, yaml.MappingNode):
            values[key] = {}
            for name, value, line in _iter_entries(node, path):
                values[key][name], locations[f"{key}.{name}"] = _read_number(value, line), line
            continue
        if key not in _READERS:
            values[key] = (_read_horizon if key == "horizon" else _read_number)(node, location)
            continue
        values[key] = {}
        for name, value, line in _iter_entries(node, path):
            values[key][name], locations[f"{key}.{name}"] = _READERS[key](value, line), line
    model = PublishedModel(name=path.name, sha256=hashlib.sha256(content).hexdigest(), **values)
    return ParsedModel.from_published(model, str(path), locations)


def _iter_entries(node: yaml.Node, path: Path) -> Iterator[tuple[str, yaml.Node, str]]:
    if node.tag == NULL_TAG:
        return
    if not isinstance(node, yaml.MappingNode):
        raise CalcheckError(
            f"{locate_node(node, path)}: expected indented lines such as `age: 0.04`, with a space "
            "after the colon and no dash before."
        )
    seen: dict[str, str] = {}
    for key, value in node.value:
        location = locate_node(key, path)
        # YAML takes the start of `!smoker age` for a tag, and would leave it out.
        if not isinstance(key, yaml.ScalarNode) or key.tag.startswith("!"):
            raise CalcheckError(
                f"{location}: a term cannot begin with !, [ or {{. For !, write `not`."
            )
        if key.value in seen:
            raise CalcheckError(
                f"{location}: {quote_value(key.value)} is a duplicate ({seen[key.value]}). "
                f"Keep one."
            )
        seen[key.value] = location
        yield key.value, value, location


def _read_number(node: yaml.Node, location: str) -> float:
    if not isinstance(node, yaml.ScalarNode) or not node.value:
        raise CalcheckError(f"{location}: expected one number after the colon.")
    match = (
        _NUMBER.fullmatch(node.value.translate(_TYPESET))
        if len(node.value) <= _MAX_NUMBER_LENGTH
        else None
    )
    if match and not _THOUSANDS.fullmatch(match[2]):
        number = float(f"{match[1]}{match[2].replace(',', '.')}e{match[3] or 0}")
        if math.isfinite(number):
            return number
    raise CalcheckError(
        f"{location}: {quote_value(node.value)} is not a plain number. "
        f"Write one such as -0.45 or 1e-3, "
        "with a decimal point and nothing after it."
    )


def _read_horizon(node: yaml.Node, location: str) -> float | str:
    text = node.value if isinstance(node, yaml.ScalarNode) else ""
    if (duration := parse_duration(text)) and duration[0] > 0:
        return str(text)
    if (
        _NUMBER.fullmatch(text[:_MAX_NUMBER_LENGTH])
        and (number := _read_number(node, location)) > 0
    ):
        return number
    raise CalcheckError(
        f"{location}: horizon should be one positive number in the unit of the follow-up column, "
        "such as 5, or one duration, such as `5 years`."
    )


def _read_items(node: yaml.Node, location: str) -> list[yaml.Node]:
    items = node.value if isinstance(node, yaml.SequenceNode) else []
    if not items or not all(isinstance(item, yaml.ScalarNode) for item in items):
        raise CalcheckError(f"{location}: expected a list, such as [F, M] or [18, 110].")
    return list(items)


_READERS: dict[str, Callable[[yaml.Node, str], object]] = {
    "terms": _read_number,
    "levels": lambda node, location: [item.value for item in _read_items(node, location)],
    "ranges": lambda node, location: [
        _read_number(item, location) for item in _read_items(node, location)
    ],
}
