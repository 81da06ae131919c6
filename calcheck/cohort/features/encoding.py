"""Encoding cells as a numeric or categorical feature, whose values compare as in `where`."""

import re

import numpy as np

from calcheck import limits
from calcheck.cohort.columns.code_words import is_missing_value_word
from calcheck.cohort.columns.numbers import MAX_MEASUREMENT, MAX_NUMERIC_CATEGORIES
from calcheck.cohort.detectors.sample import split_words
from calcheck.cohort.model.quantities import BOOLEAN_VALUES
from calcheck.readers.table import ColumnData
from calcheck.stats.arrays import Floats
from calcheck.stats.search.features import Feature

_BOUND = re.compile(r"[<>\u2264\u2265]=? ?-?\d{0,6}[.,]?\d{1,6}")
_CODE_NAME = re.compile(
    r"(.* )?(id|code|key)|site|cent(re|er)|hospital|clinic|facility|ward|unit|practice|provider|"
    r"region|country|department"
)
_MIN_PUBLISHED_COUNT = 20
_MAX_STRAY_WORDS = 3  # Such as "haemolysed". With more, the numbers are codes among others.
_MAX_STRAY_PROPORTION = 0.05  # Of arbitrary text, among the known cells of a measurement.


def is_stray_text(text: str) -> bool:
    """Return whether `text` replaces a measurement, as `<5` and `unknown` do."""
    return bool(_BOUND.fullmatch(text)) or is_missing_value_word(text)


def list_stray_texts(cells: ColumnData) -> list[str]:
    """Return the texts among the numbers in `cells`, without rare ones that could identify."""
    keys, counts = np.unique(cells.keys[cells.keys != 0], return_counts=True)
    common_keys = set(keys[counts >= _MIN_PUBLISHED_COUNT].tolist())
    texts = cells.text_by_key.items()
    return sorted(text for key, text in texts if key in common_keys or is_stray_text(text))


def is_measurement(name: str, cells: ColumnData) -> bool:
    """Return whether the column `name` has `cells` of ordered numbers, apart from stray text."""
    text_count = np.count_nonzero(cells.keys)
    if not text_count and not _CODE_NAME.fullmatch(split_words(name)):
        return True
    numbers = cells.numbers[~np.isnan(cells.numbers)]
    distinct = np.unique(numbers)
    if not text_count:
        return bool((distinct != np.round(distinct)).any())
    if len(distinct) <= MAX_NUMERIC_CATEGORIES:
        return False
    is_rare = text_count <= _MAX_STRAY_PROPORTION * (text_count + len(numbers))
    other_count = sum(not is_stray_text(text) for text in cells.text_by_key.values())
    return bool(is_rare) or other_count <= _MAX_STRAY_WORDS


def encode_measurement(name: str, cells: ColumnData) -> Feature:
    """Return the numbers in `cells` as the feature `name`. Text is missing."""
    values = cells.numbers
    if (np.abs(values) > MAX_MEASUREMENT).any():  # Clipping preserves comparisons with cut points.
        usable = values[np.abs(values) <= MAX_MEASUREMENT]
        values = values.clip(usable.min(initial=0) - 1, usable.max(initial=0) + 1)
    return Feature(name, values)


def encode_categories(name: str, cells: ColumnData) -> Feature | None:
    """Return the categories in `cells` as the feature `name`, or None if there are too many."""
    is_number, is_text = ~np.isnan(cells.numbers), cells.keys != 0
    numbers, keys = np.unique(cells.numbers[is_number]), np.unique(cells.keys[is_text])
    texts = [cells.text_by_key.get(key, "") for key in keys.tolist()]
    if len(numbers) + len(keys) > limits.SUBGROUP_LEVELS or not all(texts):
        return None
    number_labels = [repr(number + 0.0).removesuffix(".0") for number in numbers.tolist()]
    label_by_value: dict[str, str] = {}
    for label in [*number_labels, *sorted(texts)]:
        label_by_value.setdefault(_normalise_boolean(label), label)
    index_by_value = {value: index for index, value in enumerate(label_by_value)}

    def find_indices(labels: list[str]) -> Floats:
        return np.array([index_by_value[_normalise_boolean(label)] for label in labels], float)

    values = np.full(len(is_text), np.nan)
    number_codes = np.searchsorted(numbers, cells.numbers[is_number])
    values[is_number] = find_indices(number_labels)[number_codes]
    values[is_text] = find_indices(texts)[np.searchsorted(keys, cells.keys[is_text])]
    return Feature(name, values, list(label_by_value.values()))


def encode_like(fitted: Feature, cells: ColumnData) -> Feature | None:
    """Return `cells` as the same kind of feature as `fitted`, or None if they cannot be."""
    is_textual = np.isnan(cells.numbers).all() and not all(
        map(is_stray_text, cells.text_by_key.values())
    )
    if fitted.categories is None and not is_textual:
        return encode_measurement(fitted.name, cells)
    return encode_categories(fitted.name, cells)


def _normalise_boolean(label: str) -> str:
    """Return one text for all the spellings of a Boolean that `where` treats as equal."""
    word = label.lower()
    if word not in BOOLEAN_VALUES or label not in {word, word.title(), word.upper()}:
        return label
    return {"true": "1", "false": "0"}.get(word, word)
