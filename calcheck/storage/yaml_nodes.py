"""YAML as nodes, which keep their text and their lines, and build no objects."""

from pathlib import Path

import yaml

from calcheck import limits
from calcheck.errors import CalcheckError

NULL_TAG = "tag:yaml.org,2002:null"


def parse_yaml(content: bytes, path: Path, hint: str) -> yaml.Node | None:
    """Return the root node of `content`, or None if it is empty. `hint` ends a syntax error."""
    try:
        _check_depth(content, path)
        root: yaml.Node | None = yaml.compose(content, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        # A key without its colon is noticed only on the line after it.
        is_key = "simple key" in (error.context or "")
        mark = error.context_mark if is_key else error.problem_mark
        line = f", line {mark.line + 1}" if mark else ""
        raise CalcheckError(
            f"{path}{line}: this is not valid YAML ({error.problem}). "
            f"Indent with spaces, and {hint}."
        ) from None
    except yaml.YAMLError:
        raise CalcheckError(f"{path} is not YAML text. Save it as UTF-8.") from None
    return root


def locate_node(node: yaml.Node, path: Path) -> str:
    """Return the location of `node` in the file at `path`."""
    return f"{path}, line {node.start_mark.line + 1}"


def _check_depth(content: bytes, path: Path) -> None:
    depth = 0
    for event in yaml.parse(content, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > limits.CONFIG_DEPTH:
            raise CalcheckError(f"{path} is nested past the limit of {limits.CONFIG_DEPTH} levels.")
