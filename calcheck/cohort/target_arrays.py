"""Naming the columns of the frames and dicts with which Python gives several targets."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from calcheck.cohort.target_layout import find_shared_prefix
from calcheck.readers.column_spec import PLACEHOLDER

type NamedArrays = list[tuple[str, Any]]


def has_named_columns(value: Any) -> bool:
    """Return whether `value` is a dict, or a frame of several columns with more than positions."""
    if isinstance(value, Mapping):
        return True
    names = list(map(str, getattr(value, "columns", ())))
    return len(names) > 1 and names != list(map(str, range(len(names))))


def name_target_columns(
    columns_by_model: Mapping[str, NamedArrays], outcome_names: Sequence[str]
) -> tuple[list[str], NamedArrays]:
    """Return a template for each of `columns_by_model`, and their columns under matching names.

    A prefix such as `p_` is removed, unless the columns already have the `outcome_names`.
    """
    templates, columns = [], []
    for model, arrays in columns_by_model.items():
        names = [name for name, _ in arrays]
        prefix = "" if set(names) >= set(outcome_names) > set() else find_shared_prefix(names)
        prefix = prefix if re.search(r"[\W_]$", prefix) else ""
        templates.append(f"{model}_{PLACEHOLDER}")
        columns += [(f"{model}_{name.removeprefix(prefix)}", array) for name, array in arrays]
    return templates, columns
