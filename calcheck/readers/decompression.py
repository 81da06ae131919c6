"""Decompressing gzip, zstd, bz2 and xz in chunks of bounded size."""

import re
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO
lazy from compression import bz2, gzip, lzma, zstd

from calcheck.errors import CalcheckError

_CHUNK_BYTES = 1 << 16
_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # pzstd begins with a skippable frame.
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\x00",
}


def detect_compression(prefix: bytes) -> str | None:
    """Return the name of the codec of a file that begins with `prefix`, or None."""
    return next((codec for codec, magic in _SIGNATURES.items() if re.match(magic, prefix)), None)


def iter_decompressed(file: IO[bytes], codec: str, name: str) -> Iterator[bytes]:
    """Yield the content of `file`, compressed with `codec`, from its start. Errors cite `name`."""
    file.seek(0)
    try:
        if codec in {"bz2", "xz"}:
            decompressor_type = bz2.BZ2Decompressor if codec == "bz2" else lzma.LZMADecompressor
            yield from _decompress_streams(file, decompressor_type)
        else:
            with gzip.open(file) if codec == "gzip" else zstd.open(file) as stream:
                yield from iter(partial(stream.read, _CHUNK_BYTES), b"")
    except OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError:
        raise CalcheckError(
            f"{name} is a damaged or incomplete {codec} file. Copy it again, "
            f"or decompress it first."
        ) from None


def _decompress_streams(
    file: IO[bytes], decompressor_type: Callable[[], bz2.BZ2Decompressor | lzma.LZMADecompressor]
) -> Iterator[bytes]:
    """`bz2.open` and `lzma.open` stop silently at a damaged second stream, which loses rows."""
    data = b""
    while data := data or file.read(_CHUNK_BYTES):
        decompressor = decompressor_type()
        while not decompressor.eof:
            if decompressor.needs_input and not (data := data or file.read(_CHUNK_BYTES)):
                raise EOFError
            yield decompressor.decompress(data, _CHUNK_BYTES)
            data = b""
        data = decompressor.unused_data
