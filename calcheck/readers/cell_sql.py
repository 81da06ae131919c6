"""SQL expressions that parse a cell as a number, text or a missing value, for every format.

For column i, `t{i}` is the cell's text, `v{i}` its number if a plain cast gives one, `n{i}` its
number in any notation, and `k{i}` its key. Parameters named `column` and `text` are SQL.
"""

from calcheck.readers.database import quote_sql_string
from calcheck.readers.instant_sql import classify_instant, parse_any_instant, parse_plain_instant
from calcheck.readers.table import MISSING_TOKENS, NA, ColumnKind, NumberFormat
from calcheck.readers.vectors import classify_wrapper, detect_wrapper, unwrap_risk

_PADDING = " \t\u00a0\u202f\ufeff"  # Includes the no-break spaces of pasted cells.
_TIME_OF_DAY = (
    r"(,? +|T|:)\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([AaPp][Mm])? ?([A-Z]{1,4})?([-+][\d:]+)? *$"
)
_GROUPED_DIGITS = r"-?[1-9]\d{{0,2}}({0}\d{{3}})+({1}\d*)?"
# Unix times and spreadsheet serials with a time of day, which may differ in every row.
_NUMERIC_TIMESTAMP = r"[1-9]\d{8,}([.,]\d+)?|[1-9]\d{4}[.,]\d+|[1-9]([.,]\d+)?[eE]\+?\d+"
# Text is rare in these kinds, so its key is packed into the number, which saves an array of zeros.
_PACKED_KINDS = {ColumnKind.NUMBERS, ColumnKind.RISKS, ColumnKind.INSTANTS}


def cast_to_double(column: str, sql_type: str) -> str:
    """Return SQL for `column` as DOUBLE. A FLOAT goes through its text, so that 0.7 stays 0.7."""
    needs_text = sql_type.startswith(("FLOAT", "DECIMAL"))
    return f"({column})::VARCHAR::DOUBLE" if needs_text else f"({column})::DOUBLE"


def cast_to_text(column: str, kind: ColumnKind, sql_type: str) -> str:
    """Return SQL for `column` as text, without a trailing `.0` or, for dates, the time of day."""
    text = f"({column})::VARCHAR"
    if sql_type.startswith(("FLOAT", "DOUBLE", "DECIMAL")):
        return f"regexp_replace({text}, '[.]0+$', '')"
    return f"regexp_replace({text}, '{_TIME_OF_DAY}', '')" if kind is ColumnKind.DATES else text


def normalise_text(text: str) -> str:
    """Return SQL for `text` without padding or no-break spaces, and in NFC (macOS writes NFD)."""
    # Most cells are ASCII without padding, and testing for that is far faster than trimming.
    is_normal = (
        f"strlen({text}) = length({text}) AND {text} >= '!' "
        f"AND NOT ends_with({text}, ' ') AND NOT ends_with({text}, '\t')"
    )
    trimmed = f"trim({text}, {quote_sql_string(_PADDING)})"
    spaced = f"replace(replace({trimmed}, chr(160), ' '), chr(8239), ' ')"  # No-break spaces.
    return f"CASE WHEN {is_normal} THEN {text} ELSE nfc_normalize({spaced}) END"


def parse_plain_number(text: str, kind: ColumnKind, decimal: str | None) -> str:
    """Return SQL for the fast path: the number in `text` if a cast is unambiguous, else NULL."""
    if kind is ColumnKind.INSTANTS:
        number = parse_plain_number(text, ColumnKind.NUMBERS, decimal)
        return f"coalesce({parse_plain_instant(text)}, {number})"
    if kind in {ColumnKind.TEXT, ColumnKind.KEYS, ColumnKind.DATES} or decimal == "comma":
        return "NULL::DOUBLE"
    # A cast that fails is slow, and most words begin with a letter.
    is_candidate = f"{text} < 'A' AND NOT contains({text}, '_')"
    return f"CASE WHEN {is_candidate} THEN try_cast({text} AS DOUBLE) END"


def parse_any_number(text: str, kind: ColumnKind, decimal: str | None) -> str:
    """Return SQL for the number in `text`, with any padding, %, `decimal` mark or digit groups."""
    if kind in {ColumnKind.TEXT, ColumnKind.KEYS}:
        return "NULL::DOUBLE"
    if kind is ColumnKind.INSTANTS:
        number = parse_any_number(text, ColumnKind.NUMBERS, decimal)
        return f"coalesce({parse_any_instant(normalise_text(text))}, {number})"
    if kind is ColumnKind.DATES:
        number = f"try_cast(replace({text}, ',', '.') AS DOUBLE)"
        is_numeric = f"regexp_full_match(trim({text}), '{_NUMERIC_TIMESTAMP}')"
        # ISO dates have a hyphen, and skip the slower match.
        return f"CASE WHEN contains({text}, '-') THEN NULL WHEN {is_numeric} THEN {number} END"
    trimmed = f"replace(trim({text}, {quote_sql_string(_PADDING + '%')}), '\u2212', '-')"
    grouped_with_point = (
        f"WHEN regexp_full_match({trimmed}, '{_GROUPED_DIGITS.format(',', '[.]')}') "
        f"THEN replace({trimmed}, ',', '')"
    )
    grouped_with_comma = (
        f"WHEN regexp_full_match({trimmed}, '{_GROUPED_DIGITS.format('[.]', ',')}') "
        f"THEN replace(replace({trimmed}, '.', ''), ',', '.')"
    )
    ungrouped = [text, f"replace({text}, ',', '.')", f"replace({trimmed}, ',', '.')"]
    candidates = {
        None: [*ungrouped, f"CASE {grouped_with_point} {grouped_with_comma} END"],
        "point": [text, trimmed, f"CASE {grouped_with_point} END"],
        "comma": [f"CASE {grouped_with_comma} END", *ungrouped],
    }[decimal]
    number = f"coalesce({', '.join(f'try_cast({sql} AS DOUBLE)' for sql in candidates)})"
    if kind is ColumnKind.RISKS:
        number = f"CASE WHEN {detect_wrapper(text)} THEN {unwrap_risk(text)} ELSE {number} END"
    # DuckDB would parse 1_2 as 12. Text without a digit skips every cast above.
    may_be_number = f"NOT contains({text}, '_') AND regexp_matches({text}, '[0-9]|(?i:inf|nan)')"
    if kind is not ColumnKind.RISKS:  # So does a word, except for inf, nan and a risk's wrapper.
        is_word = f"({text} >= 'A' AND {text} < '{{' AND NOT contains('iInN', {text}[1]))"
        may_be_number = f"CASE WHEN {is_word} THEN false ELSE {may_be_number} END"
    return f"CASE WHEN {may_be_number} THEN {number} END"


def render_text_hash(i: int, kind: ColumnKind) -> str:
    """Return SQL for a cell's key: a non-zero hash for text, and 0 for a number or a gap."""
    text = normalise_text(f"t{i}")
    is_missing = (
        f"strlen({text}) <= {max(map(len, MISSING_TOKENS))} "
        f"AND lower({text}) IN ({', '.join(map(quote_sql_string, MISSING_TOKENS))})"
    )
    # 52 bits fit in a double, and suffice for `limits.TEXT_VALUES` distinct values.
    hashed = f"hash({text}) >> 12" if kind in _PACKED_KINDS else f"hash({text})"
    return (
        f"CASE WHEN n{i} IS NOT NULL OR t{i} IS NULL THEN 0::UBIGINT "
        f"WHEN {is_missing} THEN 0::UBIGINT ELSE ({hashed}) | 1::UBIGINT END"
    )


def list_outputs(i: int, kind: ColumnKind) -> list[str]:
    """Return SQL for those of `keys{i}`, `numbers{i}` and `formats{i}` that `kind` needs."""
    keys, numbers = f"k{i} AS keys{i}", f"coalesce(n{i}, 'nan'::DOUBLE) AS numbers{i}"
    na_flag = f"if(contains(t{i}, '{NA}') AND trim(t{i}) = '{NA}', {NumberFormat.NA:d}, 0)"
    if kind is ColumnKind.KEYS:
        return [keys]
    if kind is ColumnKind.TEXT:
        return [keys, f"{na_flag}::UTINYINT AS formats{i}"]
    if kind is ColumnKind.DATES:
        return [keys, numbers]
    if kind not in _PACKED_KINDS:
        return [keys, numbers, _classify_format(i, kind, na_flag)]
    packed = f"coalesce(n{i}, nullif(k{i}, 0)::DOUBLE, 'nan'::DOUBLE) AS numbers{i}"
    if kind is ColumnKind.INSTANTS:
        return [packed, f"{classify_instant(i, normalise_text(f't{i}'))} AS formats{i}"]
    return [packed, _classify_format(i, kind, f"if(k{i} = 0, {na_flag}, {NumberFormat.TEXT:d})")]


def _classify_format(i: int, kind: ColumnKind, non_number_flag: str) -> str:
    """Return SQL for `formats{i}`, the `NumberFormat` flags of each cell."""
    text = f"t{i}"
    marks = {NumberFormat.PERCENT: "%", NumberFormat.POINT: ".", NumberFormat.COMMA: ","}
    flags = " + ".join(f"if(contains({text}, '{m}'), {bit:d}, 0)" for bit, m in marks.items())
    if kind is ColumnKind.RISKS:
        flags = f"CASE WHEN {detect_wrapper(text)} THEN {classify_wrapper(text)} ELSE {flags} END"
    # The shortest number with a thousands separator is 1,000, so most cells skip the match.
    is_short = f"(abs(n{i}) < 1 OR strlen({text}) < 5)"
    thousands = (
        f"CASE WHEN {is_short} THEN 0 "
        rf"WHEN regexp_full_match({text}, '\s*-?[1-9]\d{{0,2}}[.,]\d{{3}}\s*') "
        f"THEN {NumberFormat.THOUSANDS:d} ELSE 0 END"
    )
    plain = f"if(contains({text}, '.'), {NumberFormat.POINT:d}::UTINYINT, 0::UTINYINT)"
    general = f"CASE WHEN n{i} IS NULL THEN {non_number_flag} ELSE {flags} + {thousands} END"
    return f"if(v{i} IS NOT NULL AND {is_short}, {plain}, ({general})::UTINYINT) AS formats{i}"
