"""Reading the columns that define subgroups."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np

from calcheck import limits
from calcheck.cohort.columns.numbers import MAX_NUMERIC_CATEGORIES, read_measurements
from calcheck.errors import CalcheckError
from calcheck.readers.casting import parse_numbers
from calcheck.readers.column_spec import ColumnSpec
from calcheck.readers.table import Column, ColumnKind
from calcheck.settings.names import format_setting, format_setting_name
from calcheck.stats.arrays import Floats, Ints, Mask
from calcheck.text import quote_value

MISSING_CATEGORY = "(missing)"
_MAX_DIGIT_COUNT = 20  # The decimal digits of a 64-bit integer.
_CUTS = re.compile(r"(?P<column>.+?)\s*:\s*(?:(?P<each>each)|(?P<cuts>[-\d.][-\d.,e\s]*))")


@dataclass(frozen=True)
class GroupSpec:
    """One column of a setting: `sex`, `age:60,75`, or `ward:each` for a category per number."""

    column: str
    cuts: tuple[float, ...] = ()
    is_categorical: bool = False

    @classmethod
    def parse(cls, text: str, setting: str = "by") -> GroupSpec:
        """Return the column name and cut points in `text`, a value of `setting`."""
        if not (match := _CUTS.fullmatch(text)):
            return cls(text)
        if match["each"]:
            return cls(match["column"], is_categorical=True)
        try:
            cuts = set(map(float, match["cuts"].split(",")))
        except ValueError:
            raise CalcheckError(
                f"{format_setting_name(setting)} {quote_value(text)}: write cut points as numbers, "
                "as in age:60,75."
            ) from None
        return cls(match["column"], tuple(sorted(cuts)))

    @property
    def kind(self) -> ColumnKind:
        """The kind as which the column is read."""
        return ColumnKind.NUMBERS if self.cuts else ColumnKind.TEXT


def parse_crossed_specs(text: str, names: Sequence[str], setting: str = "by") -> list[GroupSpec]:
    """Return a spec for each column that `text`, a value of `setting` like `sex+age:60`, crosses.

    A name in the header `names` that contains + is never split.
    """
    pieces, specs = text.split("+"), []
    if len(pieces) > limits.CROSSED_COLUMNS:
        raise CalcheckError(
            f"{format_setting_name(setting)} {quote_value(text)} crosses more than the limit of "
            f"{limits.CROSSED_COLUMNS} columns. Cross fewer, or give each column a "
            f"{format_setting(setting)} of its own."
        )
    while pieces:
        prefixes = ["+".join(pieces[:end]) for end in range(1, len(pieces) + 1)]
        options = [GroupSpec.parse(prefix, setting) for prefix in prefixes]
        is_column = [ColumnSpec(setting, spec.column).find_candidates(names) for spec in options]
        last = max(compress(range(len(options)), is_column), default=0)
        specs.append(options[last])
        pieces = "+".join(pieces[last + 1 :]).strip().split("+") if pieces[last + 1 :] else []
    return specs if all(spec.column for spec in specs) else [GroupSpec.parse(text, setting)]


@dataclass(frozen=True)
class Grouping:
    """A categorical column. `codes` are indices into `categories`, whose last is for missing."""

    column: str
    categories: list[str]
    codes: Ints
    is_centre: bool = False

    def select_rows(self, rows: Ints | Mask) -> Grouping:
        """Return the grouping restricted to `rows`."""
        return Grouping(self.column, self.categories, self.codes[rows], self.is_centre)


def read_grouping(column: Column, spec: GroupSpec, decimal: str | None) -> Grouping:
    """Return `column`'s sorted categories, or its intervals by `spec` with the `decimal` mark."""
    if spec.cuts:
        categories, codes = _encode_intervals(read_measurements(column, decimal), spec.cuts)
    else:
        _require_few_categories(column, spec)
        categories, codes = _encode_categories(column)
    if len(categories) > limits.SUBGROUP_LEVELS:
        raise column.build_error(
            f"is cut into more than {limits.SUBGROUP_LEVELS} levels, the limit."
        )
    return Grouping(column.name, [*categories, MISSING_CATEGORY], codes.astype(np.int16))


def cross_groupings(first: Grouping, second: Grouping) -> Grouping:
    """Return a category for each occurring pair of `first` and `second`; missing if either is."""
    column, width = f"{first.column}+{second.column}", len(second.categories)
    is_known = (first.codes < len(first.categories) - 1) & (second.codes < width - 1)
    pair_codes = first.codes.astype(np.int32) * width + second.codes
    pairs = np.flatnonzero(np.bincount(pair_codes[is_known]))
    if len(pairs) > limits.SUBGROUP_LEVELS:
        raise CalcheckError(
            f"{format_setting_name('by')} {quote_value(column)} has {len(pairs):,} combinations, "
            f"and the limit for subgroups is {limits.SUBGROUP_LEVELS}. Cross fewer columns, or "
            "merge their levels."
        )
    categories = [f"{first.categories[i // width]}+{second.categories[i % width]}" for i in pairs]
    codes = np.where(is_known, np.searchsorted(pairs, pair_codes), len(pairs))
    return Grouping(column, [*categories, MISSING_CATEGORY], codes.astype(np.int16))


def _encode_intervals(values: Floats, cuts: tuple[float, ...]) -> tuple[list[str], Ints]:
    inner_labels = [f"{low:.10g} to <{high:.10g}" for low, high in pairwise(cuts)]
    categories = [f"<{cuts[0]:.10g}", *inner_labels, f">={cuts[-1]:.10g}"]
    return categories, np.where(
        np.isnan(values), len(categories), np.searchsorted(cuts, values, "right")
    )


def _encode_categories(column: Column) -> tuple[list[str], Ints]:
    keys, text_by_key = column.cells.keys, column.cells.text_by_key
    key_by_text = {text: key for key, text in text_by_key.items()}
    sorted_keys = [
        key_by_text[text] for text in sort_categories(key_by_text, column.cells.category_order)
    ]
    category_keys = np.array([*sorted_keys, 0], keys.dtype)
    order = np.argsort(category_keys)
    return [text_by_key[key] for key in sorted_keys], order[
        np.searchsorted(category_keys[order], keys)
    ]


def sort_categories(categories: Collection[str], category_order: Sequence[str]) -> list[str]:
    """Return `categories` sorted as in `category_order`, then any others in natural order."""
    rank = {category: index for index, category in enumerate(category_order)}
    return sorted(sort_naturally(categories), key=lambda category: rank.get(category, len(rank)))


def sort_naturally(texts: Collection[str]) -> list[str]:
    """Return `texts` sorted by the values of their numbers, so that 9 precedes 10."""
    number_by_text = dict(zip(texts, parse_numbers(texts), strict=True))

    def get_sort_key(text: str) -> tuple[float, str, str]:
        number = number_by_text[text]
        padded = re.sub(r"\d+", lambda digits: digits[0].zfill(_MAX_DIGIT_COUNT), text.casefold())
        return np.inf if number is None else number, padded, text

    return sorted(texts, key=get_sort_key)


def _require_few_categories(column: Column, spec: GroupSpec) -> None:
    texts, name = column.cells.text_by_key.values(), column.name
    if len(texts) > MAX_NUMERIC_CATEGORIES and not spec.is_categorical:
        numbers = [number for number in parse_numbers(texts) if number is not None]
        if len(numbers) == len(texts):
            median = float(f"{np.median(numbers):.2g}")
            raise column.build_error(
                f"is numeric with {len(texts):,} different values. Give cut points, such as "
                f"{format_setting('by', f'{name}:{median:g}')}, or "
                f"{format_setting('by', f'{name}:each')} if they are codes."
            )
    if len(texts) > limits.SUBGROUP_LEVELS:
        raise column.build_error(
            f"has {len(texts):,} different values, and the limit for subgroups is "
            f"{limits.SUBGROUP_LEVELS}. Merge them into fewer levels."
        )
