"""Keeping a full or closed standard error from changing the exit code."""

import io
import os
import sys
from collections.abc import Buffer
from pathlib import Path


class _BestEffortFile(io.FileIO):
    """A file that discards what it cannot write."""

    def write(self, data: Buffer, /) -> int:
        try:
            return super().write(data)
        except OSError:
            return memoryview(data).nbytes


def ignore_standard_error_failures() -> None:
    """Replace a redirected `sys.stderr` with a stream whose writes never raise."""
    if sys.stderr is None:
        sys.stderr = Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115
    elif not sys.stderr.isatty():
        raw = _BestEffortFile(sys.stderr.fileno(), "w", closefd=False)
        sys.stderr = io.TextIOWrapper(raw, sys.stderr.encoding, write_through=True)
