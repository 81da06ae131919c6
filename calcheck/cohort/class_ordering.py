"""Determining the order of an outcome's classes, and rejecting a doubtful one."""

from collections.abc import Sequence

from calcheck.cohort.class_columns import (
    ClassMatcher,
)
from calcheck.cohort.columns.class_labels import (
    parse_class_key,
)
from calcheck.cohort.target_layout import (
    find_shared_prefix,
)
from calcheck.errors import CalcheckError
from calcheck.readers.table import Column
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import format_setting
from calcheck.text import format_list, quote_value


def order_classes(
    outcome: Column, classes: list[str], positions: Sequence[int], settings: DataSettings
) -> list[str]:
    """Return `classes` in numeric or declared order, or else by their columns' `positions`."""
    keys = list(map(parse_class_key, classes))
    declared = list(map(parse_class_key, outcome.cells.category_order))
    if set(keys) <= set(declared):
        positions = list(map(declared.index, keys))
    elif all(isinstance(key, float) for key in keys):
        return sorted(classes, key=parse_class_key)
    ordered = [name for _, name in sorted(zip(positions, classes, strict=True))]
    if settings.ordinal and not set(keys) <= set(declared):
        raise outcome.build_error(
            f"has the grades {format_classes(ordered)}, whose order cannot be told from their "
            f"names. List them all with {format_setting('category')}, from the lowest to the "
            "highest."
        )
    return ordered


def order_unnamed_classes(
    outcome: Column, classes: list[str], width: int, settings: DataSettings
) -> list[str]:
    """Return the classes of `width` columns without names, sorted as scikit-learn sorts them."""
    for first, end in [(0, "0"), (1, str(width))]:  # The end of a range shows how it is numbered.
        numbered = [str(number) for number in range(first, first + width)]
        if end in classes and set(classes) <= set(numbered):
            return numbered
    if order_classes(outcome, classes, range(len(classes)), settings) != classes:
        raise outcome.build_error(
            "has ordered categories, and the probabilities may follow either that order or the "
            f"alphabet. List the classes in their order with {format_setting('category')}."
        )
    return classes


def reject_misplaced_names(listed: Sequence[str], classes: Sequence[str]) -> None:
    """Reject `listed` columns, to be taken in order, if one is named for another of `classes`."""
    matcher, prefix = ClassMatcher.from_names(classes), find_shared_prefix(listed)
    for position, column in enumerate(listed if len(listed) == len(classes) else ()):
        text = column.removeprefix(prefix)
        index = None if text.isdigit() else matcher.find_class(text)  # A number may be a position.
        if index is not None and index != position:
            raise CalcheckError(
                f"Column {quote_value(column)} is named for {quote_value(classes[index])}, but its "
                f"position is that of {quote_value(classes[position])}. Name every column for its "
                f"class, or give them in this order: {format_classes(classes)}."
            )


def reject_contradicted_order(outcome: Column, classes: list[str], settings: DataSettings) -> None:
    """Reject grades `classes` that are alphabetical, as `classes_` is, unlike `outcome`'s order."""
    declared = list(map(parse_class_key, outcome.cells.category_order))
    keys = [key for key in map(parse_class_key, classes) if key in declared]
    if (
        settings.ordinal
        and classes == sorted(classes)
        and keys not in ([], declared, declared[::-1])
    ):
        raise outcome.build_error(
            f"has the ordered categories {format_classes(outcome.cells.category_order)}, but "
            f"{format_setting('category')} lists the grades alphabetically. List them from the "
            "lowest, and give the probabilities in that order, or in columns named for them."
        )


def reject_repeated_classes(classes: Sequence[str]) -> None:
    """Reject `classes` if two of them are equal, ignoring case."""
    keys = list(map(parse_class_key, classes))
    for index, key in enumerate(keys):
        if keys.index(key) != index:
            raise CalcheckError(
                f"{format_setting('category')} gives the class {quote_value(classes[index])} "
                "twice, ignoring case. Give each class once."
            )


def format_classes(classes: Sequence[str]) -> str:
    """Return the first few `classes` as a phrase."""
    return format_list(map(quote_value, classes), max_count=10)
