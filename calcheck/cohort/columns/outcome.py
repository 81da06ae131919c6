"""Reading the outcome column, and determining which of its values is the event."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from calcheck.cohort.columns.code_words import is_missing_value_word
from calcheck.cohort.columns.numbers import (
    COMMON_MISSING_CODES,
    MULTI_DIGIT_MISSING_CODES,
    format_missing_setting,
    reject_missing_codes,
)
from calcheck.cohort.detectors.follow_up_names import is_censoring_name
from calcheck.errors import CalcheckError
from calcheck.readers.casting import parse_numbers
from calcheck.readers.table import Column, ColumnData
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Mask
from calcheck.text import format_count, format_list, normalize_label, quote_value

IS_EVENT_BY_VALUE: dict[str | float, bool] = {
    **dict.fromkeys([1.0, "true", "yes", "t", "y"], True),
    **dict.fromkeys([0.0, "false", "no", "f", "n"], False),
}
_STATUS_CODES = tuple(map(float, range(9)))  # Event types are numbered; 9 usually means missing.
_MAX_VALUE_COUNT = 20  # Each value costs a pass over the rows, and more suggest a measurement.


class OutcomeColumn(NamedTuple):
    """Each row's status. `event` is the event's value as written in the column."""

    is_event: Mask
    is_missing: Mask
    event: str
    is_competing: Mask


class _Value(NamedTuple):
    text: str
    rows: Mask


type _ValuesByKey = dict[str | float, _Value]


def read_outcome(column: Column, event: str | None, competing: Sequence[str] = ()) -> OutcomeColumn:
    """Return the statuses in `column`, which is binary apart from the `competing` values.

    `event` may be None only for 0/1, true/false and yes/no.
    """
    values, event_key = _find_distinct_values(column), 1.0 if event is None else _parse_key(event)
    if event is None:
        _reject_ambiguous_status(column, values, competing)
    is_event, is_competing = np.zeros((2, len(column.cells.keys)), bool)
    for key in _parse_competing_keys(column, values, event_key, competing):
        is_competing |= values.pop(key).rows
    if (
        event_key == 0 and column.name.casefold() == "cnsr"
    ):  # ADaM numbers censoring reasons from 1.
        values = {key: value for key, value in values.items() if key not in _STATUS_CODES[2:]}
    event_values = _select_event_values(column, values, event, event_key)
    for value in event_values:
        is_event |= value.rows
    text = "/".join(sorted(value.text for value in event_values)) or event or "1"
    return OutcomeColumn(is_event, column.cells.is_missing, text, is_competing)


def _select_event_values(
    column: Column, values: _ValuesByKey, event: str | None, event_key: str | float
) -> list[_Value]:
    if values.keys() <= IS_EVENT_BY_VALUE.keys():
        if (boolean := IS_EVENT_BY_VALUE.get(event_key)) is None:
            raise _build_absent_event_error(column, values, str(event))
        return [value for key, value in values.items() if IS_EVENT_BY_VALUE[key] == boolean]
    if len(values) > 2:
        raise _build_not_binary_error(column, values)
    if event is None:
        raise _build_undeclared_event_error(column, values)
    if event_key not in values:
        raise _build_absent_event_error(column, values, event)
    return [values[event_key]]


def read_one_vs_rest(column: Column, event: str) -> OutcomeColumn:
    """Return the statuses in a `column` of classes, where all but `event` are non-events."""
    cells, numbers, key = column.cells, column.cells.numbers, _parse_key(event)
    is_text = isinstance(key, str)
    is_event = cells.match_text(lambda text: text.casefold() == key) if is_text else numbers == key
    if (is_fractional := np.isfinite(numbers) & (numbers != np.rint(numbers))).any():
        raise column.build_error(
            f"has {column.format_examples(is_fractional)}, which are not classes. "
            f"Check {format_setting('outcome')}."
        )
    if not is_event.any():
        raise _build_absent_event_error(column, _find_distinct_values(column), event)
    # Among a few classes, a number such as 99 is a code. Among hundreds it may be a class.
    is_code = np.isin(numbers, MULTI_DIGIT_MISSING_CODES) & ~is_event
    if is_code.any() and len(_find_distinct_values(column)) <= _MAX_VALUE_COUNT:
        reject_missing_codes(column, is_code, "If it is a class, rename it.")
    text = column.format_value(int(is_event.argmax()))
    return OutcomeColumn(is_event, cells.is_missing, text, np.zeros_like(is_event))


def find_events(cells: ColumnData, event: str) -> Mask:
    """Return the mask of `cells` that hold `event`, as `OutcomeColumn` spells that value."""
    keys = {_parse_key(text) for text in [event, *event.split("/")]}
    booleans = set(map(IS_EVENT_BY_VALUE.get, keys))
    keys |= {key for key, boolean in IS_EVENT_BY_VALUE.items() if boolean in booleans}
    is_event = cells.match_text(lambda text: text.casefold() in keys)
    is_event |= np.isin(cells.numbers, [key for key in keys if isinstance(key, float)])
    return is_event


def parse_boolean_outcome(value: str) -> bool | None:
    """Return whether a Boolean `value`, such as yes or 0, means the event; None for any other."""
    return IS_EVENT_BY_VALUE.get(_parse_key(value))


def require_both_outcomes(name: str, is_event: Mask, event: str) -> None:
    """Reject the column `name`, whose event is `event`, if `is_event` is constant."""
    if is_event.all() or not is_event.any():
        raise CalcheckError(
            f"Column {quote_value(name)} has {'only' if is_event.any() else 'no'} events (value "
            f"{quote_value(event)}) in the {format_count(len(is_event), 'usable row')}, so the "
            f"intercept, slope and AUC do not exist. Check {format_setting('outcome')} and "
            f"{format_setting('event')}, and that neither outcome was left blank."
        )


def _parse_key(text: str) -> str | float:
    (number,) = parse_numbers([text])
    return normalize_label(text) if number is None else number


def _find_distinct_values(column: Column) -> _ValuesByKey:
    """Return the values in order of appearance, ignoring case, up to `_MAX_VALUE_COUNT` + 1."""
    cells, is_unseen = column.cells, ~column.cells.is_missing
    values: _ValuesByKey = {}
    while is_unseen.any() and len(values) <= _MAX_VALUE_COUNT:
        row = int(is_unseen.argmax())
        text, is_text = column.format_value(row), cells.keys[row] != 0
        rows = cells.keys == cells.keys[row] if is_text else cells.numbers == cells.numbers[row]
        key = text.casefold() if is_text else float(cells.numbers[row])
        previous = values.get(key)
        values[key] = (
            _Value(previous.text, previous.rows | rows) if previous else _Value(text, rows)
        )
        is_unseen &= ~rows
    return values


def _reject_ambiguous_status(
    column: Column, values: _ValuesByKey, competing: Sequence[str]
) -> None:
    """Refuse to default to 1 as the event where a convention makes it censoring."""
    if is_censoring_name(column.name):
        raise column.build_error(
            "is named for censoring, so 1 may mean censored, as in ADaM's CNSR. Say which value is "
            f"the event: {_format_event('0')} if 1 means censored, or {_format_event('1')} if it "
            "means the event."
        )
    if competing and values.keys() == {1, 2}:
        raise _build_undeclared_event_error(column, values)


def _parse_competing_keys(
    column: Column, values: _ValuesByKey, event_key: str | float, competing: Sequence[str]
) -> list[str | float]:
    text_by_key, setting = (
        {_parse_key(text): text for text in competing},
        format_setting("competing"),
    )
    for key, text in text_by_key.items():
        if key == event_key:
            raise column.build_error(
                f"cannot have {quote_value(text)} as both the event and {setting}. Give "
                f"{format_setting('event')} the predicted event (by default 1), and {setting} "
                "those that rule it out."
            )
        if key not in values and len(values) > _MAX_VALUE_COUNT:
            raise _build_not_binary_error(column, values)
        if key not in values:
            raise column.build_error(
                f"never has the value {quote_value(text)} ({setting}). Its values are "
                f"{_format_values(column, values)}. Correct {setting}, or drop it."
            )
    return list(text_by_key)


def _format_event(text: str) -> str:
    return format_setting("event", text, separator="=")


def _format_values(column: Column, values: _ValuesByKey) -> str:
    descriptions = [
        f"{quote_value(text)} ({format_count(int(rows.sum()), 'row')}, "
        f"first at {column.locate_row(int(rows.argmax()))})"
        for text, rows in list(values.values())[:5]
    ]
    return format_list(descriptions) or "all missing"


def _build_not_binary_error(column: Column, values: _ValuesByKey) -> CalcheckError:
    alternatives = (
        f"give each one's probabilities, as in {format_setting('prediction', 'p_{}')}, or assess "
        f"one with {format_setting('one_vs_rest')} and {format_setting('event')}. For numbers of "
        f"events, use {format_setting('total', ...)}."
    )
    if len(values) > _MAX_VALUE_COUNT:
        first_rows = np.array([value.rows.argmax() for value in values.values()])
        outcome = format_setting("outcome")
        return column.build_error(
            f"has many different values, such as {column.format_examples(first_rows)}, but the "
            f"outcome must be binary. Check {outcome}, and that it is not swapped with "
            f"{format_setting('prediction')}. If these are times to an event, give them to "
            f"{format_setting('follow_up')}, and the status to {outcome}. For classes, "
            f"{alternatives}"
        )
    return column.build_error(
        f"has {len(values)} values, but the outcome must be binary: "
        f"{_format_values(column, values)}. "
        + _describe_extra_values(values, f"For classes that are all known, {alternatives}")
    )


def _describe_extra_values(values: _ValuesByKey, alternatives: str) -> str:
    """Return advice on the `values` beyond two, as competing events or missing-value codes."""
    follow_up = f"with {format_setting('follow_up', ...)} and {format_setting('at', ...)}"
    statuses = [values[key].text for key in _STATUS_CODES if key in values]
    if len(statuses) > 2:
        return (
            "If this is a status with competing events, such as death from another cause, declare "
            f"each of them, as in {format_setting('competing', statuses[2:], separator='=')}, "
            f"{follow_up}. {alternatives}"
        )
    codes = [value.text for key, value in values.items() if key in COMMON_MISSING_CODES]
    non_booleans = [value.text for key, value in values.items() if key not in IS_EVENT_BY_VALUE]
    if len(values) - len(non_booleans) >= 2 and all(map(is_missing_value_word, non_booleans)):
        codes = non_booleans  # As with Y, N and Pending. Among other labels, None may be a class.
    if codes and len(values) - len(codes) <= 2:
        setting = format_missing_setting(codes)
        return f"{format_list(codes)} looks like a missing-value code: if it is, add {setting}."
    return (
        f"If one is a competing event, add {format_setting('competing', ..., separator='=')}, "
        f"{follow_up}, and give all censored rows one value. If one marks a missing value, add "
        f"{format_missing_setting()}. {alternatives}"
    )


def _build_undeclared_event_error(column: Column, values: _ValuesByKey) -> CalcheckError:
    options = format_list((_format_event(text) for text, _ in values.values()), conjunction="or")
    message = f"has the values {_format_values(column, values)}. Say which is the event: {options}."
    codes = [values[key].text for key in values if key in COMMON_MISSING_CODES and key != -1]
    if values.keys() == {1, 2}:
        message += " In a status for R's survival package, 1 is censoring and 2 is the event."
    elif codes:
        message += f" If {codes[0]} marks a missing value, add {format_missing_setting(codes[0])}."
    return column.build_error(message)


def _build_absent_event_error(column: Column, values: _ValuesByKey, event: str) -> CalcheckError:
    return column.build_error(
        f"has no events: {format_setting('event')} is {quote_value(event)}, but its values are "
        f"{_format_values(column, values)}."
    )
