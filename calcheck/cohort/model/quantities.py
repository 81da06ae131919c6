"""Validating a numeric predictor, in which a missing-value code would give a wrong risk."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from calcheck.cohort.columns.code_words import is_missing_value_word
from calcheck.cohort.columns.numbers import (
    COMMON_MISSING_CODES,
    MAX_NUMERIC_CATEGORIES,
    MULTI_DIGIT_MISSING_CODES,
    find_outlying_codes,
    read_numbers,
)
from calcheck.readers.casting import parse_numbers
from calcheck.readers.table import Column
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats, Mask, as_array

BOOLEAN_VALUES = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}

_MAX_GRADE = 10  # Integers up to this are grades or counts, beside which 99 is a code.
_MAX_PLAUSIBLE_CODE = 100  # A code up to this may be a real measurement.
_OUTLIER_FACTOR = 3  # Times the largest other value, if there are too few to estimate a range.
_MIN_ROW_COUNT = 20  # In fewer rows, a real 9 or -9 can be isolated by chance.


def convert_booleans(column: Column) -> Column:
    """Return `column` with yes and true as 1, and no and false as 0."""
    texts = column.cells.text_by_key.values()
    return replace_text(column, {text: BOOLEAN_VALUES.get(text.casefold()) for text in texts})


def replace_text(column: Column, number_by_text: Mapping[str, float | None]) -> Column:
    """Return `column` with each text that has a number in `number_by_text` replaced by it."""
    cells, texts = column.cells, column.cells.text_by_key
    number_by_key = {
        k: n for k, text in texts.items() if (n := number_by_text.get(text)) is not None
    }
    if not number_by_key:
        return column
    keys = np.array(sorted(number_by_key), cells.keys.dtype)
    indices = np.searchsorted(keys, cells.keys).clip(max=len(keys) - 1)
    is_replaced = keys[indices] == cells.keys
    numbers = np.array([number_by_key[key] for key in keys.tolist()])[indices]
    cells = replace(
        cells,
        numbers=np.where(is_replaced, numbers, cells.numbers),
        keys=np.where(is_replaced, 0, cells.keys),
        text_by_key={key: text for key, text in texts.items() if key not in number_by_key},
    )
    return replace(column, cells=cells)


def read_quantity(column: Column, decimal: str | None, location: str) -> Floats:
    """Return the numbers of `column` for the term at `location`; raise for text or infinity."""
    column = convert_booleans(column)
    if column.cells.text_by_key and np.isnan(column.cells.numbers).all():
        raise column.build_error(
            f"holds text, such as {column.format_examples(column.cells.keys != 0, 1)}, but the "
            f'model uses it as a number ({location}). Compare it with a level, as in sex == "M".'
        )
    values = read_numbers(column, decimal)
    if (is_infinite := np.isinf(values)).any():
        hint = build_missing_hint(column, is_infinite)
        raise column.build_error(f"has {column.format_examples(is_infinite)}. {hint}")
    return values


def check_range(column: Column, bounds: list[float]) -> None:
    """Raise if `column` has a value outside the inclusive `bounds` of the model file."""
    values, (lower, upper) = column.cells.numbers, bounds
    if (is_outside := (values < lower) | (values > upper)).any():
        raise column.build_error(
            f"has {column.format_examples(is_outside)}, outside the model's range of {lower:g} to "
            f"{upper:g}. Check its units. {build_missing_hint(column, is_outside)}"
        )


def reject_missing_codes(column: Column, tested: list[float]) -> None:
    """Raise if `column` has a conventional missing-value code that is not `tested` by a term."""
    values = column.cells.numbers
    is_candidate = np.isin(values, np.setdiff1d(COMMON_MISSING_CODES, tested))
    if not is_candidate.any():
        return
    others = np.unique(values[~is_candidate & ~np.isnan(values)])
    is_code = (
        find_outlying_codes(values)
        | _find_long_codes(values, others)
        | _find_short_codes(values, others)
    )
    if (is_code := is_code & is_candidate).any():
        raise column.build_error(
            f"has {column.format_examples(is_code)}, which looks like a missing-value code. "
            f"{build_missing_hint(column, is_code)} If it is real, give the column's range under "
            "`ranges:` in the model file."
        )


def build_missing_hint(column: Column, rows: Mask) -> str:
    """Return a sentence on declaring the first value of `column` in `rows` as missing."""
    text = column.format_value(int(rows.argmax()))
    if not (is_missing_value_word(text) or parse_numbers([text])[0] in COMMON_MISSING_CODES):
        return "Leave a cell empty only if its value is unknown."
    return f"If it marks a missing value, add {format_setting('missing', f'{column.name}={text}')}."


def _find_long_codes(values: Floats, others: Floats) -> Mask:
    """Mask codes such as 99 where the distinct `others` are few: grades, or a small file."""
    if len(others) > MAX_NUMERIC_CATEGORIES:
        return np.zeros(len(values), bool)
    largest, sizes = np.abs(others).max(initial=0), np.abs(values)
    are_grades = len(others) > 0 and largest <= _MAX_GRADE and (others == others.round()).all()
    is_outlier = (sizes > _OUTLIER_FACTOR * largest) & ((sizes > _MAX_PLAUSIBLE_CODE) | are_grades)
    is_only_negative = (values < 0) & (others >= 0).all()
    return as_array(np.isin(values, MULTI_DIGIT_MISSING_CODES) & (is_outlier | is_only_negative))


def _find_short_codes(values: Floats, others: Floats) -> Mask:
    """Mask -1 or -9 far below the sorted, non-negative `others`, and 9 beside 0, 1 and 2."""
    is_code = np.zeros(len(values), bool)
    if not len(others) or others[0] < 0:
        return is_code
    if others[0] > _MAX_GRADE:
        return values < 0
    if len(values) >= _MIN_ROW_COUNT:
        is_code |= values < (0 if others[0] > 1 else -1)  # -1, 0 and 1 may be a coding.
        is_code |= (values == 9) & np.isin(others, (0, 1, 2)).all()
    return is_code
