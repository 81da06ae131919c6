"""Detection of piped data, without consuming it and with a timeout."""

import io
import os
import select
import stat
import sys
import time
from typing import cast
lazy import _winapi
lazy import msvcrt

# An open pipe that stays silent is usual under CI runners, ssh and containers.
SHORT_TIMEOUT_SECONDS = 2.0
# With nothing else to read, a slow program is likelier, and gets longer to start writing.
LONG_TIMEOUT_SECONDS = 15.0
_POLL_SECONDS = 0.02


def has_piped_data(timeout: float) -> bool | None:
    """Return whether standard input holds data; None if it is silent for `timeout` seconds."""
    if sys.stdin is None or sys.stdin.closed or sys.stdin.isatty():
        return False
    stream = cast("io.BufferedReader", sys.stdin.buffer)
    try:
        if _is_seekable(stream):
            start = stream.tell()
            head = stream.read(io.DEFAULT_BUFFER_SIZE)
            stream.seek(start)
            return bool(head.strip())
        return (
            bool(stream.peek().strip()) if _wait_until_readable(stream.fileno(), timeout) else None
        )
    except OSError:  # Such as the unreadable input that nohup leaves, or a closed Windows pipe.
        return False


def _is_seekable(stream: io.BufferedReader) -> bool:
    """Return whether `stream` is a file or in memory. Windows reports pipes as seekable too."""
    try:
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    except io.UnsupportedOperation:
        return True


def _wait_until_readable(descriptor: int, timeout: float) -> bool:
    if sys.platform == "win32":  # There, select takes only sockets.
        deadline = time.monotonic() + timeout
        while not _winapi.PeekNamedPipe(msvcrt.get_osfhandle(descriptor))[0]:
            if time.monotonic() >= deadline:
                return False
            time.sleep(_POLL_SECONDS)
        return True
    return bool(select.select([descriptor], [], [], timeout)[0])
