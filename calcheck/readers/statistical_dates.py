"""The dates of Stata, SAS and SPSS: numbers that only their display format marks as dates."""

import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
from functools import partial

from calcheck.readers.memory import format_duration

_EPOCH, _SPSS_EPOCH = datetime(1960, 1, 1), datetime(1582, 10, 14)
_SAS_SECONDS = (
    r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM[A-Z]*|[A-Z]{3}DFDT"
    r"|(B|E|IS)8601(D[NTXZ]|LX)"
)
_SAS_DAYS = (
    r"DATE|DAY|DOWNAME|JUL(DAY|IAN)|PDJUL[GI]|MON(NAME|TH|YY)|QTRR?|YEAR|YYMON|(YY)?WEEK[UVW]"
    r"|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(WEEK|WORD)DAT[EX]|WEEKDAY|NLDATE[A-Z]*"
    r"|(B|E|IS)8601DA|[A-Z]{3}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)|MINGUO|NENGO|H(EB)?DATE"
)
_SPSS_SECONDS = r"[AEJS]?DATE|QYR|MOYR|WKYR|DATETIME|YMDHMS"
_SAS_DURATION = r"TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|NLTIM(E|AP)|(B|E|IS)8601(T[MXZ]|LZ)"
_SPSS_DURATION = r"[DM]?TIME"
_STATA_DURATION = r"%-?t[cC](?:[Hh]{1,2}|MM|mm|SS|ss|\.s+|[AaPp]\.?[Mm]\.?|[-:._])+"
_MIDNIGHT = " 00:00:00"
_WIDTH = r"\d*\.?\d*"


def _format_timestamp(epoch: datetime, unit: str, count: float) -> str:
    return str(epoch + timedelta(**{unit: count}))


def _format_elapsed(unit: str, count: float) -> str:
    return format_duration(timedelta(**{unit: count}))


def _format_period(periods_per_year: int, template: str, count: float) -> str:
    years, period_index = divmod(int(count), periods_per_year)
    return template.format(date(_EPOCH.year + years, 1, 1).year, period_index + 1)


def _format_half_year(count: float) -> str:
    """Return the first quarter of the half-year, as `monitor` has no half-year period."""
    return _format_period(4, "{}Q{}", 2 * count)


_SAS_FORMATTERS = {
    f"(?i:{_SAS_SECONDS}){_WIDTH}": partial(_format_timestamp, _EPOCH, "seconds"),
    f"(?i:{_SAS_DAYS}){_WIDTH}": partial(_format_timestamp, _EPOCH, "days"),
    f"(?i:{_SAS_DURATION}){_WIDTH}": partial(_format_elapsed, "seconds"),
}
_FORMATTERS: dict[str, dict[str, Callable[[float], str]]] = {
    "dta": {
        _STATA_DURATION: partial(_format_elapsed, "milliseconds"),
        "%-?t[cC].*": partial(_format_timestamp, _EPOCH, "milliseconds"),
        "%-?t?d.*": partial(_format_timestamp, _EPOCH, "days"),
        "%-?tw.*": partial(_format_period, 52, "{}-W{:02}"),
        "%-?tm.*": partial(_format_period, 12, "{}-{:02}"),
        "%-?tq.*": partial(_format_period, 4, "{}Q{}"),
        "%-?th.*": _format_half_year,
        # The dates of a business calendar are in a file of their own.
        "%-?tb.*": "business day {:g}".format,
    },
    "sav": {
        f"(?:{_SPSS_SECONDS}){_WIDTH}": partial(_format_timestamp, _SPSS_EPOCH, "seconds"),
        f"(?:{_SPSS_DURATION}){_WIDTH}": partial(_format_elapsed, "seconds"),
    },
    "xport": {**_SAS_FORMATTERS},
    "sas7bdat": {**_SAS_FORMATTERS},
}


def convert_dates(values: list[object], file_format: str, display: str | None) -> list[object]:
    """Return `values` as ISO text if `display` is a date or time format of `file_format`."""
    for pattern, formatter in _FORMATTERS[file_format].items():
        if re.fullmatch(pattern, display or ""):
            formatted = _strip_midnight(
                {value: _format_value(value, formatter) for value in set(values)}
            )
            return [formatted[value] for value in values]
    return values


def _strip_midnight(formatted: dict[object, object]) -> dict[object, object]:
    """Return `formatted` with dates in place of timestamps, if every timestamp is at midnight."""
    texts = {value: text for value, text in formatted.items() if isinstance(text, str)}
    if not all(text.endswith(_MIDNIGHT) for text in texts.values()):
        return formatted
    return formatted | {value: text.removesuffix(_MIDNIGHT) for value, text in texts.items()}


def _format_value(value: object, formatter: Callable[[float], str]) -> object:
    try:
        return formatter(value) if isinstance(value, int | float) else value
    except OverflowError, ValueError:  # Out of range: an error only if the column is used.
        return value
