"""Decoding bytes as text."""

import codecs
import io
from typing import IO

from charset_normalizer import from_bytes

from calcheck.errors import CalcheckError
from calcheck.settings.names import format_setting

# In order of preference. The library's own ranking garbles short files, and UTF-8 such as "≥65".
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_BLOCK_BYTES = 1 << 22  # Holds most files whole.


def open_text(raw: bytes | IO[bytes], name: str, encoding: str | None = None) -> io.TextIOWrapper:
    """Return `raw` as text in `encoding` (detected if None), with universal newlines."""
    stream = io.BytesIO(raw) if isinstance(raw, bytes) else raw
    if encoding is None:
        # Tables score badly as prose, so the threshold admits every encoding that decodes.
        matches = from_bytes(_read_non_ascii_block(stream), cp_isolation=_ENCODINGS, threshold=10)
        if not matches:
            raise build_decoding_error(name)
        encoding = min((match.encoding for match in matches), key=_ENCODINGS.index)
    # utf-8-sig decodes UTF-8 with or without a byte-order mark.
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    stream.seek(0)
    return io.TextIOWrapper(stream, codec)


def _read_non_ascii_block(stream: IO[bytes]) -> bytes:
    """Return the first block that reveals the encoding, so that a large file is never in memory."""
    block = b""
    while block.isascii() and (next_block := stream.read(_BLOCK_BYTES)):
        block = next_block
    tail = bytearray(block[-2:])
    while not tail[-2:].isascii() and len(tail) < _BLOCK_BYTES and (pair := stream.read(2)):
        tail += pair  # Extend the block to a character boundary.
    return block + tail[2:]


def build_decoding_error(name: str) -> CalcheckError:
    """Return the error for the input `name`, whose bytes do not decode."""
    examples = " or ".join(format_setting("encoding", codec) for codec in ("cp1250", "utf-16-le"))
    return CalcheckError(
        f"{name} is not text in the expected encoding. Save it as UTF-8, or name its encoding, "
        f"such as {examples}."
    )
