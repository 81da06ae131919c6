"""Reading an outcome column whose values are classes."""

import re
from collections.abc import Sequence

import numpy as np

from calcheck import limits
from calcheck.cohort.columns.numbers import format_missing_setting
from calcheck.readers.table import NA, Column, NumberFormat
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Ints
from calcheck.text import NUMBER_PATTERN, format_count, format_list, normalize_label, quote_value

type ClassKey = str | float
MISSING_CLASS = -1
_BOOLEANS = {"false": "0", "true": "1"}  # A Boolean array is read as numbers.
_NUMBER = re.compile(NUMBER_PATTERN)


def parse_class_key(name: str) -> ClassKey:
    """Return a key for the class `name`, under which case is ignored and 1.0 equals 1."""
    label = normalize_label(name)
    label = _BOOLEANS.get(label, label)
    return float(label) if _NUMBER.fullmatch(label) else label


def list_class_values(column: Column) -> list[str]:
    """Return the distinct values of `column`: numbers in ascending order, then sorted text."""
    cells = column.cells
    numbers = np.unique(cells.numbers[~np.isnan(cells.numbers)])
    if len(numbers) + len(cells.text_by_key) > limits.TARGETS:
        raise column.build_error(
            f"has more than {limits.TARGETS:,} different values, the limit for classes. "
            f"Check {format_setting('outcome')}."
        )
    texts = {normalize_label(text): text for text in sorted(cells.text_by_key.values())[::-1]}
    return [*(f"{number:.12g}" for number in numbers.tolist()), *sorted(texts.values())]


def read_class_indices(column: Column, names: Sequence[str]) -> Ints:
    """Return the index in `names` of each value in `column`, or `MISSING_CLASS`."""
    cells, index_by_key = column.cells, {parse_class_key(n): i for i, n in enumerate(names)}
    text_keys = map(parse_class_key, cells.text_by_key.values())
    indices = np.full(len(cells.keys), MISSING_CLASS)
    for hashed, key in zip(cells.text_by_key, text_keys, strict=True):
        indices[cells.keys == hashed] = index_by_key.get(key, MISSING_CLASS)
    for key, index in index_by_key.items():
        if isinstance(key, float):
            indices[cells.numbers == key] = index
    if (
        na_index := index_by_key.get(parse_class_key(NA))
    ) is not None:  # It has a column of its own.
        indices[column.match_format(NumberFormat.NA)] = na_index
    if (is_unknown := (indices == MISSING_CLASS) & ~cells.is_missing).any():
        value = column.format_value(int(is_unknown.argmax()))
        raise column.build_error(
            f"has {format_count(int(is_unknown.sum()), 'value')} outside the classes "
            f"{format_list(map(quote_value, names), max_count=10)}, such as "
            f"{column.format_examples(is_unknown, 1)}. If it is a class, add it to "
            f"{format_setting('category')}, with its probabilities. If it marks a missing value, "
            f"add {format_missing_setting(value)}."
        )
    return indices
