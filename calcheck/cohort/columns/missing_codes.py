"""Masking missing-value codes: in every column or, if qualified as in `age=99`, in one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from calcheck.errors import CalcheckError
from calcheck.readers.casting import parse_numbers
from calcheck.readers.column_spec import ColumnSpec
from calcheck.readers.table import NA, Column, ColumnData, ColumnKind, NumberFormat, Table
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats, Mask
from calcheck.text import format_list, normalize_label, quote_value

_MAX_RISK_PERCENT = 100
_MAX_LOG_ODDS = 20  # -9 may be a prediction on the logit scale, and -99 is not.
_NON_PREDICTION_ROLES = ("outcome", "follow_up", "covariate", "model", "predicted_class")


def require_code_columns(codes: Sequence[str], names: Sequence[str], source: str) -> None:
    """Reject any of `codes` that is qualified by a column absent from `source`'s header `names`."""
    for spec, _ in map(_parse_code, codes):
        if spec:
            spec.find_index(names, source)


def read_columns(
    table: Table, requests: Sequence[tuple[int, ColumnKind]], codes: Sequence[str]
) -> list[Column]:
    """Return the columns of `table` for `requests`, with the values in `codes` set to missing."""
    columns = [
        Column(table.names[index], cells, table.locate_row)
        for (index, _), cells in zip(requests, table.read_columns(requests), strict=True)
    ]
    if not codes:
        return columns
    numbers = _parse_numeric_texts(codes, columns)
    masked = [_mask_codes(c, select_column_codes(c.name, codes), numbers) for c in columns]
    for code in filter(numbers.__contains__, codes):
        _reject_ambiguous_code(code, columns, masked, numbers)
    return masked


def list_stored_codes(
    codes: Sequence[str], columns_by_role: Mapping[str, Sequence[Column]], scale: str
) -> list[str]:
    """Return `codes` as an update stores them, so that none blanks a valid prediction on `scale`.

    Such a code applies to the predictions only if they held it, or if it was qualified by them.
    """
    columns = [column for role_columns in columns_by_role.values() for column in role_columns]
    codes = qualify_ambiguous_codes(codes, columns)
    predictions = columns_by_role.get("prediction", ())
    others = [c.name for role in _NON_PREDICTION_ROLES for c in columns_by_role.get(role, ())]
    stored = []
    for code, number in zip(codes, parse_numbers(codes), strict=True):
        if number is None or not _is_valid_prediction(number, predictions, scale):
            stored.append(code)
        else:
            names = [column.name for column in columns if code in column.numeric_codes] or others
            stored += [f"{name}={code}" for name in names]
    return list(dict.fromkeys(stored))


def _is_valid_prediction(number: float, predictions: Sequence[Column], scale: str) -> bool:
    if scale == "logit":
        return abs(number) <= _MAX_LOG_ODDS
    has_signs = any(column.match_format(NumberFormat.PERCENT).any() for column in predictions)
    return 0 <= number <= (_MAX_RISK_PERCENT if scale == "percent" or has_signs else 1)


def qualify_ambiguous_codes(codes: Sequence[str], columns: Iterable[Column]) -> list[str]:
    """Return `codes`, with any that could be a risk qualified by the `columns` that held it."""
    qualified: dict[str, list[str]] = {}
    for column in columns:
        for code, number in column.numeric_codes.items():
            if 0 <= number <= _MAX_RISK_PERCENT:
                qualified.setdefault(code, []).append(f"{column.name}={code}")
    return list(dict.fromkeys(text for code in codes for text in qualified.get(code, [code])))


def remove_qualified_codes(codes: Sequence[str], stored_codes: Sequence[str]) -> tuple[str, ...]:
    """Return `codes` without those that `stored_codes` qualify by a column."""
    qualified = {code for spec, code in map(_parse_code, stored_codes) if spec}
    return tuple(code for code in codes if code not in qualified)


def rename_qualified_codes(codes: Sequence[str], old: str, new: str) -> list[str]:
    """Return the `codes` that are qualified by the column `old`, qualified by `new` instead."""
    parsed = map(_parse_code, codes)
    return [f"{new}={code}" for spec, code in parsed if spec and spec.find_candidates([old])]


def select_column_codes(name: str, codes: Sequence[str]) -> list[str]:
    """Return the `codes` that apply to the column `name`, without their qualifiers."""
    parsed = map(_parse_code, codes)
    return [code for spec, code in parsed if not spec or spec.find_candidates([name])]


def select_numeric_codes(name: str, codes: Sequence[str]) -> list[float]:
    """Return the finite numbers among the `codes` that apply to the column `name`."""
    numbers = parse_numbers(select_column_codes(name, codes))
    return [number for number in numbers if number is not None and np.isfinite(number)]


def _parse_code(text: str) -> tuple[ColumnSpec | None, str]:
    """Return the qualifying column, if any, and the code. `9=unknown` and `<=0.01` have none."""
    name, _, code = text.partition("=")
    is_qualified = code and any(map(str.isalpha, name))
    return (ColumnSpec("missing", name), code) if is_qualified else (None, text)


def _parse_numeric_texts(codes: Sequence[str], columns: Sequence[Column]) -> dict[str, float]:
    """Return the number for each numeric code and label, so that the code 9 matches 9.0."""
    texts = [code for _, code in map(_parse_code, codes)]
    texts += [label for column in columns for label in _list_labels(column.cells)]
    pairs = zip(texts, parse_numbers(texts), strict=True)
    return {text: number for text, number in pairs if number is not None}


def _mask_codes(column: Column, codes: list[str], numbers: dict[str, float]) -> Column:
    if not codes:
        return column
    is_code = _match_codes(column.cells, codes, numbers)
    if normalize_label(NA) in map(normalize_label, codes):
        is_code |= column.match_format(NumberFormat.NA)
    present_codes = {
        code: numbers[code]
        for code in codes
        if code in numbers and _match_codes(column.cells, [code], numbers).any()
    }
    return replace(column, cells=_set_missing(column.cells, is_code), numeric_codes=present_codes)


def _match_codes(cells: ColumnData, codes: list[str], numbers: dict[str, float]) -> Mask:
    """Return the mask of the `cells` whose value, or code behind a value label, is in `codes`."""
    texts, values = set(map(normalize_label, codes)), [numbers[c] for c in codes if c in numbers]
    is_code = np.isin(cells.numbers, values)
    is_code |= cells.match_text(
        lambda text: text.casefold() in texts or numbers.get(text) in values
    )
    return is_code | _match_codes(cells.codes, codes, numbers) if cells.codes else is_code


def _set_missing(cells: ColumnData, rows: Mask) -> ColumnData:
    keys, formats = np.where(rows, 0, cells.keys), cells.number_formats
    remaining_keys = set(np.unique(keys).tolist()) if cells.text_by_key else set()
    return replace(
        cells,
        numbers=np.where(rows, np.nan, cells.numbers),
        keys=keys,
        text_by_key={key: text for key, text in cells.text_by_key.items() if key in remaining_keys},
        number_formats=None if formats is None else np.where(rows, 0, formats),
        codes=cells.codes and _set_missing(cells.codes, rows),
    )


def _list_labels(cells: ColumnData) -> list[str]:
    """Return the texts in `cells`, and those of the codes behind any value labels."""
    return [*cells.text_by_key.values(), *(_list_labels(cells.codes) if cells.codes else ())]


def _reject_ambiguous_code(
    code: str, columns: list[Column], masked: list[Column], numbers: dict[str, float]
) -> None:
    """Reject a `code` in several `columns` if it lies within the range of one once `masked`.

    A 9 that marks a missing outcome may also be a risk of 9%, or ward 9.
    """

    def list_values(column: Column) -> Floats:
        labels = np.array(list(map(numbers.get, _list_labels(column.cells))), float)
        return np.concatenate([column.cells.numbers, labels])

    number, pairs = numbers[code], zip(columns, masked, strict=True)
    remaining = {raw.name: list_values(rest) for raw, rest in pairs if number in list_values(raw)}
    for name, values in remaining.items():
        if len(remaining) > 1 and (values < number).any() and (values > number).any():
            options = (format_setting("missing", f"{other}={code}") for other in remaining)
            raise CalcheckError(
                f"The missing-value code {code} occurs in "
                f"{format_list(map(quote_value, remaining))}, and in {quote_value(name)} it may be "
                "a real value. Give it only for the columns where it is a code: "
                f"{format_list(options, conjunction='or')}."
            )
