"""Validating a categorical predictor, in which a misspelt category would give a wrong risk.

`tested` maps each category that a term tests for to that term's location.
"""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

import numpy as np

from calcheck.cohort.columns.numbers import MAX_NUMERIC_CATEGORIES
from calcheck.cohort.model.quantities import BOOLEAN_VALUES, build_missing_hint
from calcheck.readers.casting import parse_numbers
from calcheck.readers.table import Column
from calcheck.results.notes import Note
from calcheck.stats.arrays import Mask
from calcheck.text import format_list, quote_value

type Category = str | float

_UNKNOWN = re.compile(
    r"[-?]+|unk(nown)?|missing|refused|declined|not (known|recorded|stated|available)|n\.a\.?"
)
_ROMAN_NUMERAL = re.compile("[ivx]+[abc]?")
_MIN_SIMILARITY = 0.9  # Matches "unfavorable" to "unfavourable", but not "hypo-" to "hypertension".
_LARGE_ROW_COUNT = 100  # From here, a category without rows is more likely miscoded than absent.
# If a term tests for one of a pair, the other is the reference category.
_PAIRS = [{0, 1}, {"no", "yes"}, {"n", "y"}, {"false", "true"}, {"f", "m"}, {"female", "male"}]


def parse_numeric(categories: Iterable[Category]) -> dict[str, float]:
    """Return the number of each of `categories` that is numeric text, so that "1" matches 1.0."""
    texts = [value for value in categories if isinstance(value, str) and re.search(r"\d", value)]
    pairs = zip(texts, parse_numbers(texts), strict=True)
    return {text: number for text, number in pairs if number is not None}


def match_rows(column: Column, categories: Sequence[Category]) -> Mask:
    """Return the mask of the rows in which `column` holds one of `categories`."""
    cells, numbers = column.cells, [value for value in categories if not isinstance(value, str)]
    return cells.match_text(set(categories).__contains__) | np.isin(cells.numbers, numbers)


def check_declared(column: Column, tested: dict[Category, str], declared: list[Category]) -> None:
    """Raise for a value in `column` or `tested` that the model file has not `declared`."""
    for category, location in tested.items():
        if category not in declared:
            raise column.build_error(
                f"is compared with {_format_categories([category])} ({location}), which is not "
                "among its `levels:`."
            )
    if undeclared := [value for value in _list_values(column) if value not in declared]:
        rows = match_rows(column, undeclared)
        raise column.build_error(
            f"has {column.format_examples(rows)}, but the model's levels are "
            f"{_format_categories(declared)}. Correct the data or the model file. "
            f"{build_missing_hint(column, rows)}"
        )


def check_undeclared(
    column: Column, tested: dict[Category, str], *, allow_absent: bool
) -> list[Note]:
    """Raise for a `tested` category that `column` spells differently or lacks; return warnings.

    With `allow_absent`, as for new patients, a category may be absent. A note then names the
    values that might be that category in another coding.
    """
    values = _list_values(column)
    untested = [value for value in values if value not in tested]
    _reject_unknowns(column, untested, tested)
    is_large = len(column.cells.keys) >= _LARGE_ROW_COUNT and len(untested) > 1
    must_occur = (is_large or not allow_absent) and not _is_continuous(column, values)
    has_other_type = set(map(type, values)).isdisjoint(map(type, tested))
    absent = []
    for category, location in tested.items():
        subject = f"is compared with {_format_categories([category])} ({location})"
        if variants := [value for value in untested if _is_spelling_variant(category, value)]:
            raise column.build_error(
                f"{subject}, but has {column.format_examples(match_rows(column, variants), 1)}. "
                "Spell it the same way in the model and in every row. If they are different "
                "levels, list all of the column's under `levels:` in the model file."
            )
        if category in values or not values:
            continue
        if has_other_type or must_occur:
            raise column.build_error(
                f"{subject}, which never occurs. It has {_format_categories(values)}. Write the "
                "level as the data do. If no patient here has it, list all of the column's levels "
                "under `levels:` in the model file."
            )
        absent.append(category)
    ambiguous = [value for value in untested if not any(_is_pair(value, c) for c in tested)]
    return [_build_absence_note(column, ambiguous, absent)] if absent and ambiguous else []


def _build_absence_note(column: Column, untested: list[Category], absent: list[Category]) -> Note:
    if _is_continuous(column, untested):
        message = (
            f"is compared with {_format_categories(absent)}, which never occurs. "
            "Check the data's coding."
        )
    else:
        message = (
            f"has {_format_categories(untested)}, which no term names, so the model counts that as "
            "the reference level. If that is right, list all of the column's levels under "
            "`levels:` in the model file."
        )
    return Note("level_absent", f"Column {quote_value(column.name)} {message}", "warning")


def _is_continuous(column: Column, values: Sequence[Category]) -> bool:
    """Detect a measurement, as in crp == 0, whose values cannot be listed under `levels`."""
    return not column.cells.text_by_key and len(values) > MAX_NUMERIC_CATEGORIES


def _is_pair(*categories: Category) -> bool:
    return {value.casefold() if isinstance(value, str) else value for value in categories} in _PAIRS


def _list_values(column: Column) -> list[Category]:
    numbers, texts = column.cells.numbers, column.cells.text_by_key.values()
    return [*np.unique(numbers[~np.isnan(numbers)]).tolist(), *sorted(set(texts))]


def _reject_unknowns(column: Column, untested: list[Category], tested: Iterable[Category]) -> None:
    """Raise for text that marks a missing value, which would count as the reference category."""
    texts = [value for value in untested if isinstance(value, str)]
    tests_text = any(isinstance(category, str) for category in tested)
    is_numeric = not tests_text and len(texts) < len(_list_values(column))
    if unknown := [text for text in texts if is_numeric or _UNKNOWN.fullmatch(text.casefold())]:
        rows = match_rows(column, unknown)
        raise column.build_error(
            f"has {column.format_examples(rows)}, which the model would count as the reference "
            f"level. {build_missing_hint(column, rows)} If it is a level, list all of the column's "
            "under `levels:` in the model file."
        )


def _is_spelling_variant(left: Category, right: Category) -> bool:
    if not isinstance(left, str) or not isinstance(right, str):
        return False
    left_words, right_words = (re.split(r"[\s_]+", text.casefold()) for text in (left, right))
    if "".join(left_words) == "".join(right_words) or _is_initial(left, right):
        return True
    pairs = zip(left_words, right_words, strict=True)
    return len(left_words) == len(right_words) and all(_is_same_word(*pair) for pair in pairs)


def _is_same_word(left: str, right: str) -> bool:
    if BOOLEAN_VALUES.get(left, left) == BOOLEAN_VALUES.get(right, right):
        return True
    # One word within another is mostly its opposite, as with "favourable" and "unfavourable".
    if left in right or right in left or not (left + right).isalpha():
        return False
    return SequenceMatcher(None, left, right).ratio() >= _MIN_SIMILARITY


def _is_initial(left: str, right: str) -> bool:
    """Match M to male, but not the stages I and III, nor the blood groups A and AB."""
    letter, word = sorted((left.casefold(), right.casefold()), key=len)
    is_word = word.isalpha() and (len(word) > 2 or word in BOOLEAN_VALUES)
    return is_word and not _ROMAN_NUMERAL.fullmatch(word) and letter == word[0]


def _format_categories(values: Iterable[Category]) -> str:
    return format_list(
        quote_value(value) if isinstance(value, str) else f"{value:.12g}" for value in values
    )
