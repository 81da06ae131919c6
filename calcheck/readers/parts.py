"""Listing the parts of a Parquet directory, as Spark, Hive and Arrow write it."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from calcheck import limits
from calcheck.errors import CalcheckError
from calcheck.text import quote_value

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# Only the transaction log of such a table says which of its parts are current.
_TRANSACTION_LOGS = {
    "_delta_log": "a Delta table",
    ".hoodie": "a Hudi table",
    "metadata/*.metadata.json": "an Iceberg table",
}


@dataclass(frozen=True)
class Part:
    """A Parquet file, its `name` relative to the directory, and the `key=value` pairs in that."""

    path: Path
    name: str
    partition: dict[str, str | None]


def find_parts(directory: Path) -> list[Part]:
    """Return the data files under `directory` in natural order, without markers like _SUCCESS."""
    for pattern, description in _TRANSACTION_LOGS.items():
        if any(directory.glob(pattern)):
            raise CalcheckError(
                f"{directory} is {description}, whose files may hold replaced or deleted rows. "
                "Export its current version as plain Parquet."
            )
    parts: list[Part] = []
    for parent, children, files in directory.walk(on_error=_raise_error, follow_symlinks=True):
        children[:] = [name for name in children if "=" in name or not _is_marker(name)]
        if len(parent.relative_to(directory).parts) > limits.DIRECTORY_DEPTH:
            raise CalcheckError(
                f"{directory} is nested past the limit of {limits.DIRECTORY_DEPTH} levels. "
                "Check it for a cycle of symbolic links."
            )
        parts += [_build_part(parent / name, directory) for name in files if not _is_marker(name)]
        if len(parts) > limits.PARTS:
            raise CalcheckError(f"{directory} has over {limits.PARTS:,} files, the limit.")
    if not parts:
        raise CalcheckError(
            f"{directory} is a directory without Parquet files. Name the data file."
        )
    return sorted(parts, key=_build_sort_key)


def _raise_error(error: OSError) -> None:
    raise error


def _is_marker(name: str) -> bool:
    return name.startswith((".", "_")) or name.endswith((".crc", "_$folder$"))


def _build_sort_key(part: Part) -> list[str]:
    """Pad the numbers in the name, so that part-2 sorts before part-10."""
    return [run.zfill(20) if run.isdigit() else run for run in re.split(r"(\d+)", part.name)]


def _build_part(path: Path, directory: Path) -> Part:
    relative = path.relative_to(directory)
    if not (path.is_file() and _has_parquet_signature(path)):
        raise CalcheckError(
            f"{directory} is a directory, "
            f"and {quote_value(relative.as_posix())} in it is not Parquet. "
            "Name one data file, or a directory that holds only Parquet parts."
        )
    pairs = (name.split("=", 1) for name in relative.parts[:-1] if "=" in name)
    partition = {unquote(key): None if v == _NULL_PARTITION else unquote(v) for key, v in pairs}
    return Part(path.absolute(), relative.as_posix(), partition)


def _has_parquet_signature(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(4) == b"PAR1"
