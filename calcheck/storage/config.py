"""Reading calcheck.yaml into plain text values, each with its line."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from calcheck import limits
from calcheck.errors import CalcheckError
from calcheck.readers.source import read_bytes
from calcheck.settings.fields import PATH_SETTINGS
from calcheck.settings.paths import expand_home
from calcheck.settings.validation import resolve_setting_name
from calcheck.storage.yaml_nodes import NULL_TAG, locate_node, parse_yaml
from calcheck.text import NUMBER_PATTERN

_CUT_POINT = rf"\s*{NUMBER_PATTERN}"


def read_config(path: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the values in the config at `path` by setting name, and the location of each.

    Values stay text until they are validated: YAML's own typing would turn the outcome label
    `no` into false and the column `01` into 1, and would keep the last of two equal keys.
    """
    values: dict[str, Any] = {}
    locations: dict[str, str] = {}
    for key, node in _iter_entries(path):
        location = locate_node(key, path)
        name = resolve_setting_name(
            str(key.value) if isinstance(key.value, str) else "?", f"{location}: "
        )
        if name in values:
            raise CalcheckError(
                f"{location}: duplicate key '{key.value}', already set at {locations[name]}. "
                "Keep one; give several values as a list, such as [0.1, 0.2]."
            )
        locations[name] = f"{location}, {key.value}"
        values[name] = _read_value(node, locations[name])
        if name in PATH_SETTINGS and isinstance(values[name], str) and values[name] != "-":
            values[name] = str(path.parent / expand_home(values[name]))
        if name == "model" and isinstance(values[name], list):
            values[name] = [str(path.parent / expand_home(item)) for item in values[name]]
        if name == "by" and isinstance(node, yaml.SequenceNode) and node.flow_style:
            values[name] = _rejoin_cut_points(node.value)
    return values, locations


def _iter_entries(path: Path) -> Iterator[tuple[yaml.Node, yaml.Node]]:
    hint = "put a value that has : or # or brackets in single quotes"
    root = parse_yaml(read_bytes(path, limits.CONFIG_BYTES), path, hint)
    if isinstance(root, yaml.MappingNode):
        yield from root.value
    elif root is not None and root.tag != NULL_TAG:
        raise CalcheckError(f"{path} should hold lines of `key: value`, such as `outcome: died`.")


def _read_value(node: yaml.Node, location: str) -> str | list[str] | None:
    if isinstance(node, yaml.ScalarNode):
        return None if node.tag == NULL_TAG else str(node.value)
    if isinstance(node, yaml.SequenceNode) and all(
        isinstance(item, yaml.ScalarNode) for item in node.value
    ):
        return [item.value for item in node.value]
    raise CalcheckError(f"{location}: expected one value or a list of values, with nothing nested.")


def _rejoin_cut_points(items: list[yaml.ScalarNode]) -> list[str]:
    """YAML splits `[age:60,75]` at the comma. An unquoted number after a cut is a further cut."""
    groupings: list[str] = []
    for item in items:
        follows_cut = groupings and re.search(rf"[:,]{_CUT_POINT}$", groupings[-1])
        if follows_cut and item.style is None and re.fullmatch(rf"{_CUT_POINT}(\+.+)?", item.value):
            groupings[-1] += f",{item.value}"
        else:
            groupings.append(item.value)
    return groupings


def read_output_paths(path: Path) -> dict[str, str]:
    """Return `out` and `junit` from the config at `path`, without validating its other keys."""
    return {
        key.value: str(path.parent / expand_home(node.value))
        for key, node in _iter_entries(path)
        if key.value in ("out", "junit")
        and isinstance(node, yaml.ScalarNode)
        and node.tag != NULL_TAG
    }
