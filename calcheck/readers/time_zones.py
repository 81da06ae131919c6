"""The time zones of a Parquet file's timestamps.

Parquet holds instants in UTC. pandas, polars and R's arrow record each column's zone in an Arrow
schema among the file's metadata, which DuckDB does not read.
"""

import base64
import re

lazy import nanoarrow
lazy from duckdb import DuckDBPyConnection

from calcheck.errors import CalcheckError
from calcheck.readers.database import quote_sql_string
from calcheck.text import quote_value

ZONED_TYPES = {"TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ_NS"}


def convert_to_local_time(column: str, zone: str) -> str:
    """Return SQL for the instant `column` as local time in `zone`, a name or a UTC offset."""
    if re.fullmatch(r"[-+]\d\d:\d\d", zone):
        return f"(timezone('UTC', {column}::TIMESTAMPTZ) {zone[0]} INTERVAL '{zone[1:]}:00')"
    return f"timezone({quote_sql_string(zone)}, {column}::TIMESTAMPTZ)"


def format_local_time(column: str, local: str) -> str:
    """Return SQL for the text of the instant `column`, as its `local` time with its UTC offset."""
    minutes = f"date_diff('minute', timezone('UTC', {column}::TIMESTAMPTZ), {local})"
    sign = f"if({minutes} < 0, '-', '+')"
    offset = f"printf('%s%02d:%02d', {sign}, abs({minutes}) // 60, abs({minutes}) % 60)"
    fraction = f"regexp_extract({column}::VARCHAR, '[.][0-9]+')"  # `local` has no nanoseconds.
    return f"strftime({local}, '%Y-%m-%d %H:%M:%S') || {fraction} || {offset}"


def read_time_zone(database: DuckDBPyConnection, path: str, name: str) -> str:
    """Return the time zone that the file at `path` records for column `name`, or UTC."""
    metadata = database.sql(
        f"SELECT value FROM parquet_kv_metadata({quote_sql_string(path)}) WHERE key = "
        f"'ARROW:schema'"
    ).fetchall()
    if not metadata:
        return "UTC"
    try:
        with nanoarrow.ArrayStream.from_readable(base64.b64decode(metadata[0][0])) as stream:
            zones = {field.name: field.timezone for field in stream.schema.fields}
    except (ValueError, RuntimeError) as error:
        raise CalcheckError(
            f"Cannot read the time zone of column {quote_value(name)}: the Parquet file's Arrow "
            f"schema "
            "is damaged or has a non-standard type, such as polars' Int128. Cast such columns to "
            "Int64 or String, and write the file again."
        ) from error
    return zones.get(name) or "UTC"
