"""Reading dates. If the order of day and month is ambiguous, the format is required."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from calcheck.cohort.columns.numbers import format_missing_setting
from calcheck.errors import CalcheckError
from calcheck.readers.casting import parse_numbers
from calcheck.readers.table import Column, ColumnData
from calcheck.results.notes import Note
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats, Mask, as_array
from calcheck.stats.stray_dates import find_stray_days
from calcheck.text import format_count, format_list, quote_value

type Days = NDArray[np.datetime64]
type Resolution = Literal["day", "week", "month", "quarter", "year"]

MAX_DAYS_BY_UNIT = {"day": 1, "week": 7, "month": 31, "quarter": 92, "year": 366}

ROWS_LEFT_OUT = "Such a row is left out."
_MAX_EXAMPLE_COUNT = 3

# These patterns apply after separators are replaced by spaces.
_UNAMBIGUOUS_FORMATS: dict[str, Resolution] = {
    **dict.fromkeys(
        ["%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y"], "day"
    ),
    **dict.fromkeys(["%Y %m", "%m %Y", "%b %Y", "%B %Y", "%Y %b", "%Y m %m"], "month"),
    "%Y": "year",
}
_AMBIGUOUS_FORMATS = ("%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d")
EXCEL_SERIAL_OF_1970 = 25_569
_SECONDS_PER_DAY = 86_400
# From 1973 to 2286, these ranges do not overlap for seconds, milli-, micro- and nanoseconds.
_UNIX_SECONDS, _UNIX_UNITS = (1e8, 1e10), (1, 1e3, 1e6, 1e9)
_ISO_DAY = r"\d{4}-\d\d-\d\d"
# The strftime directives that abbreviate others. %c and %x are those of the C locale.
_DIRECTIVE_EXPANSIONS = {
    "F": "%Y-%m-%d",
    "D": "%m/%d/%y",
    "x": "%m/%d/%y",
    "v": "%d-%b-%Y",
    "c": "%a %b %d %H:%M:%S %Y",
    "T": "%H:%M:%S",
    "X": "%H:%M:%S",
    "R": "%H:%M",
    "r": "%I:%M:%S %p",
    "e": "%d",
    "h": "%b",
    "k": "%H",
    "l": "%I",
    "n": " ",
    "t": " ",
}
YEARS = range(1900, 2200)  # Admits dates shifted for privacy, but not the placeholder 9999.


@dataclass(frozen=True)
class Dates:
    """Each row's day (NaT if missing or `is_stray`); a month, quarter or year is its first day."""

    days: Days
    resolution: Resolution
    is_stray: Mask | None = None

    def is_within_last_days(self, day_count: int, as_of: str | None = None) -> Mask:
        """Return the mask of rows fewer than `day_count` days before `as_of`, or the latest row."""
        if as_of:
            last_day = np.datetime64(datetime.fromisoformat(as_of).date())
            return self.days > last_day - np.timedelta64(day_count, "D")
        known_days = self.days[~np.isnat(self.days)]
        if not len(known_days):
            return np.zeros(len(self.days), bool)
        return self.days > known_days.max() - np.timedelta64(day_count, "D")


type _ParsedDate = tuple[date, Resolution]


def read_dates(column: Column, time_format: str | None) -> Dates:
    """Return the dates in `column`, by `time_format` if given. Times and zones are ignored."""
    if time_format in {"excel", "unix", "%s"}:
        return _read_numeric_dates(column, time_format)
    pattern = expand_directives(time_format or "")
    column = _convert_numbers_to_text(column)
    texts = column.cells.text_by_key
    parsed = {
        key: _parse_with_format(value, pattern) if time_format else parse_unambiguous_date(value)
        for key, value in texts.items()
    }
    unparsed = {key: texts[key] for key, result in parsed.items() if result is None}
    if unparsed and not time_format:
        parsed |= _parse_in_consistent_order(column, unparsed)
    if invalid_keys := [key for key, result in parsed.items() if result is None]:
        raise _build_parse_error(column, _format_examples(column, invalid_keys), time_format)
    dates = {key: result for key, result in parsed.items() if result}
    resolutions = {resolution: key for key, (_, resolution) in dates.items()}
    if len(resolutions) > 1:
        examples = [_format_examples(column, [key], 1) for key in resolutions.values()]
        raise column.build_error(f"mixes dates such as {' and '.join(examples)}. Write all alike.")
    days = map_keys(column, {key: day for key, (day, _) in dates.items()}, "datetime64[D]")
    return Dates(days, next(iter(resolutions), "day"))


def find_stray_rows(dates: Dates, count: Floats | None = None) -> Mask:
    """Return the mask of the stray `dates`, where each row stands for `count` patients."""
    is_dated = ~np.isnat(dates.days)
    is_stray = np.zeros(len(is_dated), bool)
    is_stray[is_dated] = find_stray_days(
        dates.days[is_dated].view(np.int64),
        None if count is None else count[is_dated],
        MAX_DAYS_BY_UNIT[dates.resolution],
    )
    return is_stray


def build_stray_date_notes(column: Column, dates: Dates, is_stray: Mask, effect: str) -> list[Note]:
    """Return any note that names the `is_stray` `dates` of `column` and their `effect`."""
    rows = np.flatnonzero(is_stray).tolist()
    if not rows:
        return []
    examples = format_list(
        f"{dates.days[row]} ({column.locate_row(row)})" for row in rows[:_MAX_EXAMPLE_COUNT]
    )
    message = (
        f"Column {quote_value(column.name)} dates {format_count(len(rows), 'row')} far from all "
        f"others: {examples}. {effect} Correct any date that is mistyped."
    )
    return [Note("stray_date", message, "warning")]


def map_keys(column: Column, value_by_key: Mapping[int, object], dtype: str) -> NDArray[Any]:
    """Return the entry of `value_by_key`, as `dtype`, for each text key in `column`."""
    keys = sorted(value_by_key)
    values = np.array([None, *(value_by_key[key] for key in keys)], dtype)
    return as_array(values[np.searchsorted(np.array([0, *keys], np.uint64), column.cells.keys)])


def _build_parse_error(column: Column, examples: str, time_format: str | None) -> CalcheckError:
    return column.build_error(
        f"has {examples}, not readable as dates"
        f"{f' in the format {time_format}' if time_format else ''}. Correct them, declare a "
        f"code with {format_missing_setting()}, or give {format_setting('time_format')}: "
        "%d/%m/%Y for 31/01/2022, %b-%y for Jan-22, excel for serial numbers, or unix for seconds "
        "since 1970."
    )


def _convert_numbers_to_text(column: Column) -> Column:
    """Convert numbers to their digits, which may spell a date and time, as 202103151200 does."""
    cells = column.cells
    if not (is_number := ~np.isnan(cells.numbers)).any():
        return column
    numbers, codes = np.unique(cells.numbers[is_number], return_inverse=True)
    keys = cells.keys.copy()
    keys[is_number] = 2 * codes + 2  # The keys of other text are odd.
    texts = {2 * i + 2: repr(n).removesuffix(".0") for i, n in enumerate(numbers.tolist())}
    return replace(column, cells=ColumnData(cells.numbers, keys, cells.text_by_key | texts))


def _read_numeric_dates(column: Column, time_format: str) -> Dates:
    """Read spreadsheet serial numbers or Unix times, and any cells that are already dates."""
    cells = column.cells
    numbers = dict(zip(cells.text_by_key, parse_numbers(cells.text_by_key.values()), strict=True))
    offsets = np.where(cells.keys == 0, cells.numbers, map_keys(column, numbers, "float"))
    epoch_days = (
        offsets - EXCEL_SERIAL_OF_1970
        if time_format == "excel"
        else convert_unix_to_seconds(offsets) / _SECONDS_PER_DAY
    )
    first, last = (np.datetime64(f"{year}-01-01") for year in (YEARS.start, YEARS.stop))
    is_in_range = (epoch_days >= first.astype(int)) & (epoch_days < last.astype(int))
    date_cells = {key: _parse_date(value, "%Y-%m-%d") for key, value in cells.text_by_key.items()}
    days = map_keys(column, date_cells, "datetime64[D]")
    days[is_in_range] = np.floor(epoch_days[is_in_range]).astype(np.int64).astype("datetime64[D]")
    if (is_invalid := np.isnat(days) & ((cells.keys != 0) | ~np.isnan(offsets))).any():
        raise _build_parse_error(column, column.format_examples(is_invalid), time_format)
    return Dates(days, "day")


def convert_unix_to_seconds(timestamps: Floats) -> Floats:
    """Return Unix `timestamps` of any unit from seconds to nanoseconds in seconds, or NaN."""
    low, high = _UNIX_SECONDS
    unit_masks = [(timestamps >= low * unit) & (timestamps < high * unit) for unit in _UNIX_UNITS]
    return as_array(timestamps / np.select(unit_masks, _UNIX_UNITS, np.nan))


def _format_examples(column: Column, keys: Collection[int], max_count: int = 3) -> str:
    return column.format_examples(
        np.isin(column.cells.keys, np.array(list(keys), np.uint64)), max_count
    )


def _parse_date(text: str, pattern: str) -> date | None:
    with suppress(ValueError, re.error):
        if (day := datetime.strptime(text, pattern).date()).year in YEARS:
            return day
    return None


def _normalise_separators(value: str) -> str:
    value = re.sub(
        r"(?<=\d)(st|nd|rd|th)\b|^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", "", value.lower()
    )
    return " ".join(re.findall(r"\d+|[^\W\d]+", value)).replace("sept ", "sep ")


def parse_unambiguous_date(value: str) -> _ParsedDate | None:
    """Return the first day and the resolution of `value`, or None unless it has one parse."""
    text = _normalise_separators(value)
    if re.fullmatch(r"\d{4}[.,]\d+", value):  # A decimal year, or a year and month.
        text = text.removesuffix(" 0") if text.endswith(" 0") else ""
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)?$", lambda m: " ".join(filter(None, m.groups())), text)
    if week := re.fullmatch(r"(\d{4}) w (\d\d?)", text):
        day = _parse_date(f"{week[1]} {week[2]} 1", "%G %V %u")
        return (day, "week") if day else None
    if quarter := re.fullmatch(r"(\d{4}) q ([1-4])|q ([1-4]) (\d{4})", text):
        day = _parse_date(
            f"{quarter[1] or quarter[4]} {3 * int(quarter[2] or quarter[3]) - 2}", "%Y %m"
        )
        return (day, "quarter") if day else None
    return next(
        (
            (day, unit)
            for pattern, unit in _UNAMBIGUOUS_FORMATS.items()
            if (day := _parse_date(text, pattern))
        ),
        None,
    )


def _parse_in_consistent_order(
    column: Column, texts: dict[int, str]
) -> dict[int, _ParsedDate | None]:
    """Parse `texts` such as 03/04/2021 in the only order of day and month that fits them all."""
    normalised = {key: _normalise_separators(value) for key, value in texts.items()}
    parses = [
        {key: _parse_date(text, order) for key, text in normalised.items()}
        for order in _AMBIGUOUS_FORMATS
    ]
    best = max(parses, key=lambda parse: sum(map(bool, parse.values())))
    valid_parses = {
        order: parse
        for order, parse in zip(_AMBIGUOUS_FORMATS, parses, strict=True)
        if all(parse.values())
    }
    if ambiguous_keys := [
        key for key in best if any(parse[key] != best[key] for parse in valid_parses.values())
    ]:
        separator = re.sub(r"[\d\s]", "", texts[ambiguous_keys[0]])[:1] or " "
        formats = (
            format_setting("time_format", order.replace(" ", separator)) for order in valid_parses
        )
        raise column.build_error(
            f"has dates such as {_format_examples(column, ambiguous_keys, 1)}, where the order of "
            "day, month and year is ambiguous. Give the format: "
            f"{format_list(formats, conjunction='or')}."
        )
    return {key: (day, "day") if day else None for key, day in best.items()}


def expand_directives(time_format: str) -> str:
    """Return `time_format` with basic directives only, and without padding flags or modifiers."""
    return re.sub(
        r"%[-_0^#]?[EO]?(.)",
        lambda match: _DIRECTIVE_EXPANSIONS.get(match[1], f"%{match[1]}"),
        time_format,
    )


def _parse_with_format(value: str, time_format: str) -> _ParsedDate | None:
    date_part = re.sub(r"[ T:,]*%[HI]:%M.*", "", time_format)
    if "%V" in date_part:  # ISO weeks belong to ISO years.
        date_part = date_part.replace("%Y", "%G")
    unit = _infer_resolution(date_part)
    # strptime ignores a week that comes without a day, so give it Monday.
    day = (
        _parse_date(f"{value} 1", f"{date_part} %u")
        if unit == "week"
        else _parse_date(value, date_part)
    )
    if day:
        return day, unit
    # A time of day stays in the text if the date follows or surrounds it, as in %c.
    if date_part != time_format and (day := _parse_date(value, time_format)):
        return day, _infer_resolution(time_format)
    # A file's own date cells arrive in ISO form, whatever the format of those typed as text.
    is_iso = re.fullmatch(_ISO_DAY, value) and not date_part.startswith("%Y-%d")
    return (
        parse_unambiguous_date(value)
        if is_iso or ("%V" in date_part and "w" in value.lower())
        else None
    )


def _infer_resolution(date_format: str) -> Resolution:
    has_week = re.search("%[UVW]", date_format)
    if re.search("%[dj]", date_format) or (has_week and re.search("%[aAuw]", date_format)):
        return "day"
    if has_week:
        return "week"
    return "month" if re.search("%[mbB]", date_format) else "year"
