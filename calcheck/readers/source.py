"""Opening a local file, a Parquet directory or standard input, within the size limits."""

import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from calcheck import limits
from calcheck.errors import CalcheckError
from calcheck.readers.decompression import detect_compression, iter_decompressed
from calcheck.readers.parts import Part, find_parts
from calcheck.results.notes import Note
from calcheck.text import strip_control_characters

_CHUNK_BYTES = 1 << 22  # Few reads, yet a pipe is stopped within 4 MiB of the size limit.
_PREFIX_BYTES = 4096  # Covers the longest signature, and any usual blank lines before JSON.


class EmptyInputError(CalcheckError):
    """The input has nothing but whitespace."""


class NoRowsError(CalcheckError):
    """The table has a header and no data rows."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} has no rows, only a header. Check the export that wrote it.")


@dataclass
class Source:
    """An input's name, the hash of its stored bytes, and its decompressed stream or its parts.

    `open_table` closes the stream, and fills in the last three fields.
    """

    name: str
    sha256: str
    content: IO[bytes] | list[Part]
    path: Path | None = None  # The resolved path, if `content` is a regular file as it is stored.
    encoding_notes: list[Note] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    legacy_encoding: str | None = None  # Set for a text table that is not in Unicode.


def open_source(path: str) -> Source:
    """Return the source at the literal `path`, where `-` means standard input."""
    try:
        if path != "-" and Path(path).is_dir():
            return _open_directory(Path(path))
        with ExitStack() as open_files:
            source = _open_file(path, open_files)
            open_files.pop_all()
            return source
    except OSError as error:
        raise _build_read_error(Path(path), error) from None


def _open_file(path: str, open_files: ExitStack) -> Source:
    name = "standard input" if path == "-" else strip_control_characters(Path(path).name)
    stream = sys.stdin.buffer if path == "-" else open_files.enter_context(Path(path).open("rb"))  # noqa: SIM115
    stored_path = Path(path).resolve() if path != "-" and Path(path).is_file() else None
    if stored_path:
        check_size(Path(path).stat().st_size, path, limits.FILE_BYTES)
    else:
        stream = _spool_chunks(_iter_chunks(stream, name, limits.FILE_BYTES), name, open_files)
    sha256 = hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[arg-type]
    if codec := detect_compression(read_prefix(stream)):
        with stream as compressed:
            # Measure first, so that a decompression bomb cannot fill the disk.
            for _ in _limit_size(
                iter_decompressed(compressed, codec, name), name, limits.FILE_BYTES
            ):
                pass
            stream = _spool_chunks(iter_decompressed(compressed, codec, name), name, open_files)
    if all(chunk.isspace() for chunk in _iter_chunks(stream, name, limits.FILE_BYTES)):
        raise EmptyInputError(f"{name} is empty. It needs a header line and one row per patient.")
    return Source(name, sha256, stream, None if codec else stored_path)


def _open_directory(directory: Path) -> Source:
    """The hash covers each part's bytes and its name, which holds its partition values."""
    parts, digest = find_parts(directory), hashlib.sha256()
    check_size(sum(part.path.stat().st_size for part in parts), str(directory), limits.FILE_BYTES)
    for part in parts:
        digest.update(os.fsencode(part.name) + b"\0")
        with part.path.open("rb") as stream:
            hashlib.file_digest(stream, lambda: digest)
    return Source(strip_control_characters(directory.resolve().name), digest.hexdigest(), parts)


def read_prefix(stream: IO[bytes]) -> bytes:
    """Return enough leading bytes of `stream` to detect its format, and rewind it."""
    stream.seek(0)
    prefix = stream.read(_PREFIX_BYTES)
    stream.seek(0)
    return prefix


def read_bytes(path: Path, max_size: int) -> bytes:
    """Return the content of the file or pipe at `path`, which may have up to `max_size` bytes."""
    try:
        with path.open("rb") as stream:
            check_size(path.stat().st_size, str(path), max_size)
            return b"".join(_iter_chunks(stream, str(path), max_size))
    except OSError as error:
        raise _build_read_error(path, error) from None


def _build_read_error(path: Path, error: OSError) -> CalcheckError:
    hint = " calcheck reads local files only." if ":/" in str(path) else ""
    return CalcheckError(f"Cannot read {path}: {error.strerror}.{hint}")


def build_scratch_error(name: str, error: OSError) -> CalcheckError:
    """Return the user's error for an `error` in writing the working copy of the input `name`."""
    return CalcheckError(
        f"Cannot make a working copy of {name}: {error.strerror}. "
        "Set TMPDIR to a directory with room for it."
    )


def check_size(size: int, name: str, max_size: int) -> None:
    """Raise if the `size` in bytes of the input `name` exceeds `max_size`."""
    if size > max_size:
        raise CalcheckError(
            f"{name} is larger than the limit of {max_size:,} bytes, uncompressed. "
            "Keep only what calcheck needs."
        )


def check_row_count(row_count: int, name: str) -> None:
    """Raise if the `row_count` of the input `name` exceeds `limits.ROWS`."""
    if row_count > limits.ROWS:
        raise CalcheckError(f"{name} has over {limits.ROWS:,} rows, the limit.")


def _iter_chunks(stream: IO[bytes], name: str, max_size: int) -> Iterator[bytes]:
    return _limit_size(iter(partial(stream.read, _CHUNK_BYTES), b""), name, max_size)


def _limit_size(chunks: Iterable[bytes], name: str, max_size: int) -> Iterator[bytes]:
    size = 0
    for chunk in chunks:
        check_size(size := size + len(chunk), name, max_size)
        yield chunk


def _spool_chunks(chunks: Iterable[bytes], name: str, open_files: ExitStack) -> IO[bytes]:
    """Return a seekable, unnamed temporary file that holds `chunks`."""
    try:
        spool = open_files.enter_context(TemporaryFile(prefix="calcheck-"))  # noqa: SIM115
        spool.writelines(chunks)
        spool.seek(0)
    except OSError as error:
        raise build_scratch_error(name, error) from None
    return spool
