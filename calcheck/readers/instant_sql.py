"""SQL expressions that parse an ISO timestamp as seconds since 1970. `text` is SQL.

DuckDB's cast to TIMESTAMP ignores a UTC offset and a trailing PM, so it gets only checked text.
"""

from calcheck.readers.table import NumberFormat, TimeFormat

_DATE, _TIME = r"\d{4}-\d\d-\d\d", r"[ T]\d\d:\d\d(?::\d\d(?:[.]\d+)?)?"
_LOCAL_TIME = f"{_DATE}(?:{_TIME})?"
_ZONE = r" ?(?:Z|UTC|[-+](?:[01]\d|2[0-3])(?::?[0-5]\d)?)"
_PLAIN_PATTERNS = ("____-__-_____:__:__", "____-__-_____:__", "____-__-__")


def parse_plain_instant(text: str) -> str:
    """Return SQL for the fast path: the seconds of a date or a time without a zone, else NULL."""
    is_plain = " OR ".join(f"{text} LIKE '{pattern}'" for pattern in _PLAIN_PATTERNS)
    return f"CASE WHEN {is_plain} THEN {convert_to_seconds(f'try_cast({text} AS TIMESTAMP)')} END"


def parse_any_instant(text: str) -> str:
    """Return SQL for the seconds of any ISO timestamp, in UTC if it has a zone, else NULL."""
    local = f"try_cast(regexp_extract({text}, '^{_LOCAL_TIME}') AS TIMESTAMP)"
    offset = rf"replace(regexp_extract({text}, ':.*([-+][\d:]+)$', 1), ':', '')"
    hhmm = f"coalesce(try_cast(rpad({offset}, 5, '0') AS INTEGER), 0)"
    return (
        f"CASE WHEN regexp_full_match({text}, '{_LOCAL_TIME}') THEN {convert_to_seconds(local)} "
        f"WHEN {_has_zone(text)} "
        f"THEN {convert_to_seconds(local)} - {hhmm} // 100 * 3600 - {hhmm} % 100 * 60 END"
    )


def convert_to_seconds(timestamp: str) -> str:
    """Return SQL for the seconds since 1970 of the SQL `timestamp`; NULL if it is infinite."""
    return f"(epoch_us({timestamp}) / 1e6)"


def classify_instant(i: int, text: str) -> str:
    """Return SQL for the `TimeFormat` of column `i`, whose trimmed text is `text`."""
    return (
        f"(CASE WHEN k{i} <> 0 THEN {NumberFormat.TEXT:d} "
        f"WHEN n{i} IS NULL THEN {TimeFormat.NUMBER:d} "
        f"WHEN v{i} IS NOT NULL AND contains(t{i}, ':') THEN {TimeFormat.NAIVE:d} "
        f"WHEN {text} LIKE '____-__-__' THEN {TimeFormat.DATE:d} "
        f"WHEN NOT contains(t{i}, ':') THEN {TimeFormat.NUMBER:d} "
        f"WHEN {_has_zone(text)} THEN {TimeFormat.ZONED:d} ELSE {TimeFormat.NAIVE:d} END)::UTINYINT"
    )


def _has_zone(text: str) -> str:
    return f"regexp_full_match({text}, '{_DATE}{_TIME}{_ZONE}')"
