"""Reading times with their time of day, as seconds that can be compared between columns."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time

import numpy as np

from calcheck.cohort.columns.dates import (
    EXCEL_SERIAL_OF_1970,
    YEARS,
    Dates,
    convert_unix_to_seconds,
    expand_directives,
    map_keys,
    read_dates,
)
from calcheck.cohort.columns.numbers import format_missing_setting
from calcheck.readers.table import Column, ColumnData, TimeFormat
from calcheck.settings.durations import SECONDS_PER_DAY
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats, Mask

SECONDS_PER_ELAPSED_UNIT = {"seconds": 1, "minutes": 60, "hours": 3600, "days": SECONDS_PER_DAY}
"""The values of `time_format` for times since an origin, such as admission."""

_NUMERIC_FORMATS = {"excel", "unix", "%s", *SECONDS_PER_ELAPSED_UNIT}
_TIME_OF_DAY = re.compile(
    r"(?:,? +|T|:)(\d\d?):(\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?:([AP])M)? ?(Z|UTC|GMT|[-+][\d:]+)?$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Instants:
    """Each row's time in seconds, NaN if missing: since 1970, or since any origin if elapsed.

    Zoned times are in UTC. `formats` holds the `TimeFormat` values that occur in the column.
    """

    name: str
    seconds: Floats
    formats: frozenset[TimeFormat]

    @property
    def is_elapsed(self) -> bool:
        """Whether the times are counted from an origin, and so have no calendar date."""
        return TimeFormat.NUMBER in self.formats

    def to_dates(self) -> Dates | None:
        """Return the day of each time, or None for elapsed times."""
        if self.is_elapsed:
            return None
        days = self.seconds / SECONDS_PER_DAY
        return Dates(np.floor(days, out=days).astype("datetime64[D]"), "day")


def read_instants(column: Column, time_format: str | None) -> Instants:
    """Return the times in `column`, of the kind `INSTANTS`, with any `time_format` applied."""
    cells = column.cells
    assert cells.number_formats is not None
    seconds, formats = cells.numbers, cells.number_formats
    if (is_number := (formats == TimeFormat.NUMBER) & ~np.isnan(seconds)).any():
        seconds = np.where(is_number, _convert_numbers(column, is_number, time_format), seconds)
        if time_format not in SECONDS_PER_ELAPSED_UNIT:
            number_format = TimeFormat.NAIVE if time_format == "excel" else TimeFormat.ZONED
            formats = np.where(is_number, np.uint8(number_format), formats)
    if cells.text_by_key:
        parsed = _parse_texts(column, None if time_format in _NUMERIC_FORMATS else time_format)
        is_text = cells.keys != 0
        text_seconds = map_keys(column, {key: pair[0] for key, pair in parsed.items()}, "float")
        text_formats = map_keys(column, {key: pair[1] for key, pair in parsed.items()}, "float")
        seconds = np.where(is_text, text_seconds, seconds)
        formats = np.where(is_text, text_formats, formats)
    is_known = ~np.isnan(seconds)
    masks = {kind: mask for kind in TimeFormat if (mask := is_known & (formats == kind)).any()}
    _require_one_clock(column, masks)
    if TimeFormat.NUMBER not in masks:
        _require_plausible_years(column, seconds)
    return Instants(column.name, seconds, frozenset(masks))


def convert_to_seconds(moment: datetime) -> float:
    """Return `moment` in seconds since 1970, taking a naive one as UTC."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def describe_clock(time_format: TimeFormat) -> str:
    """Return a phrase for times of `time_format`. Times compare only if their phrases are equal."""
    if time_format is TimeFormat.NUMBER:
        return "plain numbers"
    return f"times {'with' if time_format is TimeFormat.ZONED else 'without'} a time zone"


def _convert_numbers(column: Column, is_number: Mask, time_format: str | None) -> Floats:
    """Return the numbers of `column` in seconds, in the unit that `time_format` states."""
    numbers = column.cells.numbers
    if time_format in SECONDS_PER_ELAPSED_UNIT:
        seconds = numbers * SECONDS_PER_ELAPSED_UNIT[time_format or ""]
    elif time_format == "excel":
        seconds = (numbers - EXCEL_SERIAL_OF_1970) * SECONDS_PER_DAY
    elif time_format in _NUMERIC_FORMATS:
        seconds = convert_unix_to_seconds(numbers)
    else:
        raise column.build_error(
            f"has plain numbers, such as {column.format_examples(is_number, 1)}, whose unit is "
            f"unknown. For times since admission, add {format_setting('time_format', 'hours')} "
            "(or seconds, minutes or days). Give unix for seconds since 1970, or excel for serial "
            "numbers."
        )
    if (is_invalid := is_number & ~np.isfinite(seconds)).any():
        raise column.build_error(
            f"has {column.format_examples(is_invalid)}, not readable as times in the format "
            f"{time_format}. Correct them, or declare a code with {format_missing_setting()}."
        )
    # Rounding keeps a fraction of a day or of an hour on the boundary of its window.
    return np.round(seconds, 3)


def _parse_texts(column: Column, time_format: str | None) -> dict[int, tuple[float, TimeFormat]]:
    """Return the seconds and the format of each distinct text in `column`, by key."""
    texts, pattern = column.cells.text_by_key, expand_directives(time_format or "")
    parsed, times_of_day, date_texts = {}, {}, {}
    for key, text in texts.items():
        if "%H" in pattern or "%I" in pattern:
            with suppress(ValueError, re.error):
                parsed[key] = _describe_moment(datetime.strptime(text, pattern))
                continue
        date_texts[key], times_of_day[key] = _split_time_of_day(text)
    for key, day in _parse_days(column, date_texts, time_format).items():
        time_of_day = times_of_day[key]
        seconds, kind = _describe_moment(datetime.combine(day, time_of_day or time()))
        parsed[key] = seconds, TimeFormat.DATE if time_of_day is None else kind
    return parsed


def _describe_moment(moment: datetime) -> tuple[float, TimeFormat]:
    return convert_to_seconds(moment), TimeFormat.ZONED if moment.tzinfo else TimeFormat.NAIVE


def _split_time_of_day(text: str) -> tuple[str, time | None]:
    """Return the date part of `text` and its time of day, or `text` and None without one."""
    if match := _TIME_OF_DAY.search(text):
        hour = int(match[1])
        if match[3]:
            hour = hour % 12 + 12 * (match[3].upper() == "P")
        zone = "Z" if (match[4] or "").isalpha() else match[4] or ""
        with suppress(ValueError):
            return text[: match.start()], time.fromisoformat(f"{hour:02}:{match[2]}{zone}")
    return text, None


def _parse_days(column: Column, texts: dict[int, str], time_format: str | None) -> dict[int, date]:
    """Return the day in each of `texts`, which are the date parts of `column`'s cells by key."""
    if not texts:
        return {}
    # Each distinct date is parsed once, and an error cites the first row that has it.
    keys, first_rows = np.unique(column.cells.keys, return_index=True)
    row_by_key = dict(zip(keys.tolist(), first_rows.tolist(), strict=True))
    row_by_text: dict[str, int] = {}
    for key in sorted(texts.keys() & row_by_key.keys(), key=row_by_key.__getitem__):
        row_by_text.setdefault(texts[key], row_by_key[key])
    rows, date_keys = list(row_by_text.values()), 2 * np.arange(len(row_by_text)) + 1
    text_by_key = dict(zip(date_keys.tolist(), row_by_text, strict=True))
    cells = ColumnData(np.full(len(rows), np.nan), date_keys.astype(np.uint64), text_by_key)
    distinct = Column(column.name, cells, lambda index: column.locate_row(rows[index]))
    dates = read_dates(distinct, time_format)
    if dates.resolution != "day":
        raise column.build_error(f"gives only the {dates.resolution}, and a window needs a time.")
    day_by_text = dict(zip(row_by_text, dates.days.tolist(), strict=True))
    # A key of a filtered row has no day, and no row refers to it.
    return {key: day_by_text[text] for key, text in texts.items() if text in day_by_text}


def _require_one_clock(column: Column, masks: dict[TimeFormat, Mask]) -> None:
    """Reject `column` unless the formats whose rows are `masks` can be compared."""
    rows_by_clock = {describe_clock(kind): int(mask.argmax()) for kind, mask in masks.items()}
    if len(rows_by_clock) > 1:
        examples = (f"{clock} ({column.locate_row(row)})" for clock, row in rows_by_clock.items())
        raise column.build_error(f"mixes {' and '.join(examples)}. Write all alike.")


def _require_plausible_years(column: Column, seconds: Floats) -> None:
    start, stop = (convert_to_seconds(datetime(year, 1, 1)) for year in (YEARS.start, YEARS.stop))
    # The first day is a placeholder of SQL Server and of spreadsheets.
    if (is_invalid := (seconds < start + SECONDS_PER_DAY) | (seconds >= stop)).any():
        row = int(is_invalid.argmax())
        raise column.build_error(
            f"has a time that is not between {YEARS.start}-01-02 and {YEARS.stop}-01-01 "
            f"({column.locate_row(row)}). Correct it, or leave the cell empty if it is a "
            "placeholder for no time."
        )
