"""The reader of Parquet files and directories."""

import glob
import shutil
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import IO

from duckdb import DuckDBPyConnection

from calcheck.readers.cell_sql import cast_to_double
from calcheck.readers.database import open_database, quote_sql_string
from calcheck.readers.parts import Part
from calcheck.readers.read_options import ReadOptions
from calcheck.readers.scanned import Scan, ScannedTable, open_scan_database
from calcheck.text import strip_control_characters


def open_parquet_file(stream: IO[bytes], options: ReadOptions) -> ScannedTable:
    """Return the table in `stream`, read from a copy whose path cannot be a glob or a URL."""
    with options.scratch_path.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    path = str(options.scratch_path)
    relation = f"read_parquet({quote_sql_string(path)}, hive_partitioning = false)"
    return ScannedTable(Scan(relation, "Parquet", time_zone_path=path), options)


def open_parquet_directory(parts: list[Part], options: ReadOptions) -> ScannedTable:
    """Return the union of `parts` by column name, followed by the partition columns as text."""
    paths = f"[{', '.join(quote_sql_string(glob.escape(str(part.path))) for part in parts)}]"
    union = f"read_parquet({paths}, hive_partitioning = false, union_by_name = true)"
    with open_scan_database(options.source.name, "Parquet") as database:
        relation = database.sql(f"FROM {union}")
        names, types = relation.columns, list(map(str, relation.types))
        float32_paths = _find_float32_paths(database, paths)
    # Aliases keep a stored column named file_index from shadowing DuckDB's virtual column.
    aliases = [f"c{index}" for index in range(len(names))]
    columns = {
        name: _widen_float32(alias, parts, float32_paths[name.casefold()])
        if sql_type == "DOUBLE" and name.casefold() in float32_paths
        else alias
        for name, alias, sql_type in zip(names, aliases, types, strict=True)
    }
    stored_names = set(map(str.casefold, names))
    for key in dict.fromkeys(key for part in parts for key in part.partition):
        if key.casefold() not in stored_names:
            values = (part.partition.get(key) for part in parts)
            literals = ("NULL" if value is None else quote_sql_string(value) for value in values)
            columns[key] = _select_by_part(literals, "VARCHAR")
    query = f"(SELECT {', '.join(columns.values())} FROM {union} AS parts({', '.join(aliases)}))"
    first_path = glob.escape(str(parts[0].path))
    scan = Scan(query, "Parquet", list(columns), partial(_locate_row, parts), first_path)
    return ScannedTable(scan, options)


def _find_float32_paths(database: DuckDBPyConnection, paths: str) -> dict[str, set[Path]]:
    """Return, by case-folded column name, the files among `paths` that store it as float32."""
    rows = database.sql(
        f"SELECT DISTINCT path_in_schema, file_name FROM parquet_metadata({paths}) "
        "WHERE type = 'FLOAT'"
    ).fetchall()
    float32_paths: dict[str, set[Path]] = {}
    for name, path in rows:
        float32_paths.setdefault(name.casefold(), set()).add(Path(path).resolve())
    return float32_paths


def _widen_float32(column: str, parts: list[Part], float32_paths: set[Path]) -> str:
    """Return SQL for a DOUBLE `column`, with the shortest decimal for rows stored as float32."""
    flags = (str(part.path.resolve() in float32_paths) for part in parts)
    widened = cast_to_double(f"{column}::FLOAT", "FLOAT")
    return f"CASE WHEN {_select_by_part(flags, 'BOOLEAN')} THEN {widened} ELSE {column} END"


def _select_by_part(values: Iterable[str], sql_type: str) -> str:
    """Return SQL that selects, from one SQL literal in `values` per part, that of a row's part."""
    return f"([{', '.join(values)}]::{sql_type}[])[file_index::BIGINT + 1]"


def _locate_row(parts: list[Part], row: int) -> str:
    with open_database() as database:
        for part in parts:
            row_count = database.read_parquet(glob.escape(str(part.path))).shape[0]
            if row < row_count:
                break
            row -= row_count
    return f"row {row + 1} of {strip_control_characters(part.name)}"
