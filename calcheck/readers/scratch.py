"""Temporary files for working copies of patient data."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

_OPEN_FILES = Path("/proc/self/fd")


@contextmanager
def create_scratch_file() -> Iterator[Path]:
    """Yield a private path. On Linux its file is unlinked, so it cannot outlive a SIGKILL."""
    if _OPEN_FILES.is_dir():
        with TemporaryFile(prefix="calcheck-") as file:
            yield _OPEN_FILES / str(file.fileno())
    else:
        with TemporaryDirectory(prefix="calcheck-") as directory:
            yield Path(directory, "copy")
