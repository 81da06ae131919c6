"""The reader of JSON Lines and arrays of records. A nested field is the column `outer.inner`."""

import json
import re
import shutil
from collections.abc import Iterator
from itertools import accumulate, compress
from typing import Any, TextIO

import duckdb

from calcheck import limits
from calcheck.errors import CalcheckError
from calcheck.readers.database import open_database, quote_sql_string
from calcheck.readers.encoding import build_decoding_error
from calcheck.readers.read_options import ReadOptions
from calcheck.readers.scanned import Scan, ScannedTable, check_column_count

_FORMAT_HINT = 'Write one record on each line, such as {"outcome": 1, "prediction": 0.2}.'
_LONG_INTEGER = r"-?\d{16,}"  # A double holds every integer of up to 15 digits.


def open_json(text: TextIO, options: ReadOptions, *, is_array: bool) -> ScannedTable:
    """Return the records in `text` as a table. A field that a record lacks is missing there."""
    name = options.source.name
    try:
        with options.scratch_path.open("w", encoding="utf-8", newline="\n") as copy:
            shutil.copyfileobj(text, copy)
    except UnicodeError:
        raise build_decoding_error(name) from None
    records = (
        f"read_json_objects({quote_sql_string(str(options.scratch_path))}, maximum_object_size = "
        f"{limits.RECORD_BYTES}, format = '{'array' if is_array else 'newline_delimited'}')"
    )
    structure, has_long_integer = _infer_structure(records, name)
    if not (fields := dict(_flatten_fields(structure, ()))):
        raise CalcheckError(f"{name} has no fields. {_FORMAT_HINT}")
    check_column_count(len(fields), name)
    texts = ", ".join(f"{_extract_text(path)} AS c{i}" for i, path in enumerate(fields))
    text_relation = f"(SELECT {texts} FROM {records})"
    types = {  # Integers stay text, which keeps every digit of an identifier.
        f"c{i}": json_type if json_type in ("DOUBLE", "BOOLEAN") else "VARCHAR"
        for i, json_type in enumerate(fields.values())
    }
    if has_long_integer:
        doubles = [column for column, sql_type in types.items() if sql_type == "DOUBLE"]
        types |= dict.fromkeys(_find_long_integer_columns(text_relation, doubles), "VARCHAR")
    columns = ", ".join(f"{column}::{sql_type} AS {column}" for column, sql_type in types.items())
    relation, names = f"(SELECT {columns} FROM {text_relation})", list(map(".".join, fields))
    scan = Scan(relation, "JSON", names, lambda row: f"record {row + 1}", None, text_relation)
    return ScannedTable(scan, options)


def _find_long_integer_columns(relation: str, columns: list[str]) -> list[str]:
    """Return those `columns` of `relation` that hold an integer which a double would round.

    DuckDB infers DOUBLE for integers beside a NaN or a fraction, and for those past 64 bits.
    """
    if not columns:
        return []
    tests = (f"bool_or(regexp_full_match({column}, '{_LONG_INTEGER}'))" for column in columns)
    with open_database() as database:
        (matches,) = database.sql(f"SELECT {', '.join(tests)} FROM {relation}").fetchall()
    return list(compress(columns, matches))


def _infer_structure(records: str, name: str) -> tuple[dict[str, Any], bool]:
    """Return the merged types of `records`, and whether any may hold a long integer."""
    # Merging takes memory for each record, so one record represents all of its shape.
    shapes = (
        rf"SELECT any_value(json) one, count(*) n, bool_or(regexp_matches(json, "
        rf"':\s*{_LONG_INTEGER}')) has_long FROM {records} GROUP BY json_structure(json)"
    )
    try:
        with open_database() as database:
            ((merged, record_count, has_long_integer),) = database.sql(
                f"SELECT json_group_structure(one), sum(n), bool_or(has_long) FROM ({shapes})"
            ).fetchall()
    except duckdb.Error as error:
        if "maximum_object_size" in str(error):
            raise CalcheckError(
                f"{name} has a record that is larger than the limit of {limits.RECORD_BYTES:,} "
                f"bytes. {_FORMAT_HINT}"
            ) from None
        # DuckDB numbers a line by the records before it, so empty lines do not count.
        match = re.search(r"in (?:line|record/value) (\d+)", str(error))
        location = f" near record {match[1]}" if match else ""
        raise CalcheckError(f"{name} is not valid JSON Lines{location}. {_FORMAT_HINT}") from None
    if _measure_depth(merged or "") > limits.RECORD_DEPTH:
        raise CalcheckError(
            f"{name} has a record that is nested past the limit of {limits.RECORD_DEPTH} levels. "
            "Keep only the fields that calcheck needs."
        )
    structure = json.loads(merged or "null")
    if not isinstance(structure, dict):
        raise CalcheckError(f"{name} holds JSON values that are not records. {_FORMAT_HINT}")
    if record_count == 1 and _is_column_oriented(structure):
        raise CalcheckError(
            f"{name} holds whole columns in one JSON object. {_FORMAT_HINT} "
            "In pandas, use to_json(orient='records', lines=True)."
        )
    return structure, has_long_integer


def _measure_depth(text: str) -> int:
    """Return the maximum nesting of the JSON `text`, without the recursion of a parser."""
    brackets = filter(None, re.findall(r'"(?:[^"\\]|\\.)*"|([][{}])', text))
    return max(accumulate(1 if bracket in "[{" else -1 for bracket in brackets), default=0)


def _is_column_oriented(structure: dict[str, Any]) -> bool:
    """Detect several lists, or objects keyed by row number, as pandas writes by default."""
    return len(structure) > 1 and all(
        isinstance(field, list) or (isinstance(field, dict) and all(map(str.isdigit, field)))
        for field in structure.values()
    )


def _flatten_fields(
    structure: dict[str, Any], path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield the key path and the type of each leaf of `structure`."""
    for key, field in structure.items():
        # Spark writes a vector as an object with a type and values, which stays one column.
        if isinstance(field, dict) and field and not {"type", "values"} <= field.keys():
            yield from _flatten_fields(field, (*path, key))
        else:
            yield (*path, key), field


def _extract_text(path: tuple[str, ...]) -> str:
    """Return SQL for the field at `path`. JSONPath cannot express an empty key; a pointer can."""
    json_path = "$" + "".join('."' + re.sub(r'(["\\])', r"\\\1", key) + '"' for key in path)
    selector = json_path if all(path) else "/" + "/".join(path)
    return f"json_extract_string(json, {quote_sql_string(selector)})"
