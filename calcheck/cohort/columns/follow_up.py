"""Reading the time to the event or to censoring."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from calcheck.cohort.columns.dates import read_dates
from calcheck.cohort.columns.numbers import (
    COMMON_MISSING_CODES,
    MAX_NUMERIC_CATEGORIES,
    MULTI_DIGIT_MISSING_CODES,
    describe_missing_code,
    read_numbers,
    reject_missing_codes,
)
from calcheck.errors import CalcheckError
from calcheck.readers.table import Column
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats, Mask, as_array
from calcheck.text import quote_value

_DATE = re.compile(r"\d+[-/. ]\w+[-/. ]\d+|\d+[A-Za-z]{3}\d+|\d:\d\d|\d{4}-\d\d|[A-Za-z]{3} \d+,")
_NUMBER_WITH_SUFFIX = re.compile(r"\d[\d.,]*(\+| ?[A-Za-z]+\b)")
_MIN_YEAR = 1900  # Dates as serial days, as YYYYMMDD or as Unix seconds are larger still.
_ALL_NINES = (999, 9999, 99999, 999999)


def read_follow_up(column: Column, decimal: str | None) -> Floats:
    """Return the non-negative durations in `column`, with the `decimal` mark; NaN where missing."""
    _reject_text_times(column)
    time = read_numbers(column, decimal)
    if (is_invalid := (time < 0) | np.isinf(time)).any():
        advice = "Follow-up starts at the prediction: correct these rows, or remove them."
        if np.isin(time[is_invalid], COMMON_MISSING_CODES).all():
            advice += f" {describe_missing_code(column, is_invalid)}"
        raise column.build_error(
            f"has negative or infinite times: {column.format_examples(is_invalid)}. {advice}"
        )
    is_known = ~np.isnan(time)
    if np.count_nonzero(is_known) > MAX_NUMERIC_CATEGORIES:  # Fewer can match by chance.
        if is_date_like(time[is_known]):
            raise _build_dates_error(column, "seems to hold dates or years", is_known)
        reject_missing_codes(column, _find_missing_codes(time))
    return time


def read_follow_up_columns(
    columns: Mapping[str, Sequence[Column]], settings: DataSettings
) -> Floats:
    """Return the follow-up in `columns`, by role: in days if `settings` name an origin."""
    (end,) = columns["follow_up"]
    if not settings.origin:
        return read_follow_up(end, settings.decimal)
    (start,) = columns["origin"]
    days = read_day_numbers(end, settings.time_format) - read_day_numbers(
        start, settings.time_format
    )
    if (is_reversed := days < 0).any():
        raise end.build_error(
            f"has dates before those in {quote_value(start.name)} ({format_setting('origin')}), "
            f"such as {end.format_examples(is_reversed)}. Follow-up starts at the prediction: "
            "check the order of the two columns, and correct or remove these rows."
        )
    return days


def read_day_numbers(column: Column, time_format: str | None) -> Floats:
    """Return the dates in `column`, in any `time_format`, as days since 1970; NaN where missing."""
    dates = read_dates(column, time_format)
    if dates.resolution != "day":
        raise column.build_error(
            f"gives only the {dates.resolution} of each date, which is too coarse for follow-up. "
            f"Give full dates, or give {format_setting('follow_up')} durations without "
            f"{format_setting('origin')}."
        )
    return as_array((dates.days - np.datetime64(0, "D")) / np.timedelta64(1, "D"))


def is_date_like(numbers: Floats) -> bool:
    """Return whether `numbers` count from a distant origin, whereas durations start near 0."""
    low, high = np.quantile(numbers, [0.02, 0.98])  # Trims codes and data-entry errors.
    # As days since 1970, the years 1990 and 2030 differ by a factor of 3.
    return bool(low >= _MIN_YEAR and high < 3 * low)


def has_lower_mean(first: Floats, second: Floats, *, min_z: float, min_effect_size: float) -> bool:
    """Return whether `first` has a lower mean than `second`, by over `min_z` standard errors.

    The difference must also exceed `min_effect_size` standard deviations.
    """
    if not len(first) or not len(second):
        return False
    sd = np.concatenate([first, second]).std()
    standard_error = sd * np.sqrt(1 / len(first) + 1 / len(second))
    return bool(second.mean() - first.mean() > max(min_z * standard_error, min_effect_size * sd))


def correlate_ranks(first: Floats, second: Floats) -> float:
    """Return Spearman's correlation of `first` and `second`, or 0 if either is constant."""
    ranks = []
    for values in (first, second):
        _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        if len(counts) < 2:
            return 0
        ranks.append((counts.cumsum() - counts / 2)[codes])
    return float(as_array(np.corrcoef(ranks))[0, 1])


def _reject_text_times(column: Column) -> None:
    if not (is_text := column.cells.keys != 0).any():
        return
    first_text = column.format_value(int(is_text.argmax()))
    if _NUMBER_WITH_SUFFIX.match(first_text) and not _DATE.match(first_text):
        raise column.build_error(
            f"has {column.format_examples(is_text)}. Give {format_setting('follow_up')} plain "
            f"numbers in the unit of {format_setting('at')}."
        )
    if _DATE.search(first_text):
        raise _build_dates_error(column, "holds dates or times of day", is_text)


def _build_dates_error(column: Column, problem: str, rows: Mask) -> CalcheckError:
    return column.build_error(
        f"{problem}, such as {column.format_examples(rows)}. {format_setting('follow_up')} needs "
        "the time from the prediction to the event or to the last contact. For dates, add "
        f"{format_setting('origin', ...)} with the column of the prediction's date, and give "
        f"{format_setting('at')} as a duration, such as 5y."
    )


def _find_missing_codes(time: Floats) -> Mask:
    """Return the mask of codes at over twice every other `time`, or of repeated nines beyond it."""
    is_code = np.isin(time, MULTI_DIGIT_MISSING_CODES)
    max_time = time[~is_code & ~np.isnan(time)].max(initial=0)
    is_nines: Mask = np.isin(time, _ALL_NINES) & (time > max_time)
    # Times in whole days can end at 999 by chance, but then others lie just below.
    if np.count_nonzero(is_nines) > 1 and time[is_nines].max() > 1.1 * max_time:
        return is_nines
    is_code &= time > 2 * max_time
    return is_code
