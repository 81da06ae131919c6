"""Deciding whether `NA` in a text column is R's missing value or a category, like North America."""

import re
from dataclasses import replace

import numpy as np

from calcheck.readers.casting import parse_numbers
from calcheck.readers.table import NA, Column, NumberFormat
from calcheck.results.notes import Note
from calcheck.settings.names import format_setting
from calcheck.text import format_count, quote_value

_NA_KEY = 2  # The keys of all other text are odd.
_ABBREVIATION = re.compile(r"(?!(YES|NO|TRUE|FALSE|[IVX]+)$)[A-Z]{2,5}")


def restore_na_category(column: Column) -> Column:
    """Return `column` with its `NA` cells as a category, and no longer as missing."""
    cells, is_na = column.cells, column.match_format(NumberFormat.NA)
    if not is_na.any():
        return column
    keys, texts = np.where(is_na, np.uint64(_NA_KEY), cells.keys), cells.text_by_key | {_NA_KEY: NA}
    return replace(column, cells=replace(cells, keys=keys, text_by_key=texts))


def resolve_na_category(
    column: Column, role: str, *, is_categorical: bool
) -> tuple[Column, list[Note]]:
    """Return `column`, given for the setting `role`, and a note on how any `NA` was read.

    `NA` is a category if `is_categorical`, or beside abbreviations such as EU.
    """
    texts = column.cells.text_by_key.values()
    na_count = int(column.match_format(NumberFormat.NA).sum())
    if not na_count or None not in parse_numbers(texts):
        return column, []
    subject = f"Column {quote_value(column.name)} has NA in {format_count(na_count, 'row')}"
    if is_categorical or all(map(_ABBREVIATION.fullmatch, texts)):
        setting = format_setting("missing", f"{column.name}={NA}")
        message = f"{subject}, read as a category. If it means missing, add {setting}."
        return restore_na_category(column), [Note("na_as_level", message)]
    remedy = (
        "rename it" if role == "centre" else f"give {format_setting(role, f'{column.name}:each')}"
    )
    message = f"{subject}, read as missing. If it is a category, {remedy}."
    return column, [Note("na_as_missing", message)]
