"""Validating numeric columns: missing-value codes, stray text and decimal marks."""

import numpy as np

from calcheck.cohort.columns.code_words import is_missing_value_word
from calcheck.readers.table import Column, NumberFormat
from calcheck.settings.names import Metavar, format_setting
from calcheck.stats.arrays import Floats, Mask
from calcheck.text import format_count

MAX_NUMERIC_CATEGORIES = 20
"""A numeric column with more distinct values than this is a measurement, not a category."""

MAX_MEASUREMENT = 1e100  # Its square, summed over every row, is still a finite double.
_MIN_MULTIPLE_SEPARATORS = 1e6  # From here, a number may have several, as in 1,234,567.

# The codes that registries and questionnaires use for unknown, refused and not applicable.
_NINES = [10.0**digits - step for digits in range(2, 7) for step in (1, 2, 3)]
_EIGHTS_AND_SEVENS = [float(digit * size) for digit in "87" for size in range(2, 5)]
MULTI_DIGIT_MISSING_CODES = [
    sign * code for code in _NINES + _EIGHTS_AND_SEVENS for sign in (1, -1)
]
COMMON_MISSING_CODES = [*MULTI_DIGIT_MISSING_CODES, -1.0, -7.0, -8.0, -9.0, 9.0]


def read_numbers(column: Column, decimal: str | None) -> Floats:
    """Return the numbers in `column`, NaN where missing. An ambiguous mark requires `decimal`."""
    if (is_text := column.cells.keys != 0).any():
        first_text, examples = (
            column.format_value(int(is_text.argmax())),
            column.format_examples(is_text),
        )
        if first_text.startswith(("<", ">")):
            raise column.build_error(
                f"has bounds in place of numbers: {examples}. Export the unrounded values: "
                "leaving these rows out would bias the results."
            )
        advice = (
            f"Correct it, or if it marks a missing value, add {format_missing_setting(first_text)}."
            if is_missing_value_word(first_text)
            else "Write each as a plain number. Leave a cell empty only if its value is unknown."
        )
        rows = format_count(int(is_text.sum()), "row")
        raise column.build_error(
            f"should hold numbers, but has text in {rows}: {examples}. {advice}"
        )
    if decimal is None and (is_ambiguous := _find_ambiguous_marks(column)).any():
        raise column.build_error(
            f"has {column.format_examples(is_ambiguous)}, where the mark could be a decimal mark "
            "or separate thousands. Say which is the decimal mark: "
            f"{format_setting('decimal', 'comma')} or {format_setting('decimal', 'point')}."
        )
    return column.cells.numbers


def read_measurements(column: Column, decimal: str | None) -> Floats:
    """Return `read_numbers(column, decimal)`, rejecting huge values and outlying missing codes."""
    values = read_numbers(column, decimal)
    if (is_huge := np.abs(values) > MAX_MEASUREMENT).any():
        raise column.build_error(
            f"has {column.format_examples(is_huge)}, which no model can use. Correct it."
        )
    reject_missing_codes(column, find_outlying_codes(values))
    return values


def find_outlying_codes(values: Floats) -> Mask:
    """Return the mask of the common missing-value codes that are outliers among `values`."""
    is_code = np.isin(values, MULTI_DIGIT_MISSING_CODES)
    others = values[~is_code & ~np.isnan(values)]
    if len(np.unique(others)) <= MAX_NUMERIC_CATEGORIES:
        return np.zeros(len(values), bool)
    low, high = others.min(), others.max()
    # An outlier lies a whole range beyond the others, or is negative where they are not.
    is_code &= (values > 2 * high - low) | (values < 2 * low - high) | ((values < 0) & (low >= 0))
    return is_code


def reject_missing_codes(column: Column, is_code: Mask, advice: str = "") -> None:
    """Reject `column` if any row `is_code`, appending `advice` to the message."""
    if is_code.any():
        examples, remedy = column.format_examples(is_code), describe_missing_code(column, is_code)
        raise column.build_error(f"has {examples}. {remedy} {advice}".rstrip())


def describe_missing_code(column: Column, is_code: Mask) -> str:
    """Return the advice to declare the first `is_code` value of `column` as missing."""
    code = column.format_value(int(is_code.argmax()))
    return f"{code} looks like a missing-value code: if it is, add {format_missing_setting(code)}."


def format_missing_setting(code: str | list[str] | None = None) -> str:
    """Return the setting that declares `code`, or else a placeholder, as a missing value."""
    # With `=`, the command line does not parse a negative code as an option.
    return format_setting("missing", code or Metavar("VALUE"), separator="=")


def _find_ambiguous_marks(column: Column) -> Mask:
    """Return the mask of values such as 1,234 whose mark no other value disambiguates."""
    has_comma = column.match_format(NumberFormat.COMMA)
    if not has_comma.any():
        return has_comma
    has_point = column.match_format(NumberFormat.POINT)
    is_ambiguous = column.match_format(NumberFormat.THOUSANDS)
    # A single mark that cannot separate thousands, as in 0,5 or 12.25, is a decimal mark.
    is_small = np.abs(column.cells.numbers) < _MIN_MULTIPLE_SEPARATORS
    is_decimal = ~is_ambiguous & (has_comma != has_point) & is_small
    for has_mark in (has_comma, has_point):
        if (is_decimal & has_mark).any():
            is_ambiguous &= ~has_mark
    return is_ambiguous
