"""Expansion of `~` in paths, and the check that output paths are writable."""

import os
from pathlib import Path
from uuid import uuid4

from calcheck.errors import CalcheckError
from calcheck.settings.fields import Settings
from calcheck.settings.names import format_setting


def expand_home(path: str) -> str:
    """Return `path` with a leading `~/` expanded. A name such as `~draft.csv` is unchanged."""
    if not path.startswith(("~/", f"~{os.sep}")):
        return path
    return os.path.expanduser(path)  # noqa: PTH111  (Path's raises where there is no home.)


def require_writable_outputs(settings: Settings) -> None:
    """Refuse an output path in `settings` that cannot be written. No directory is created."""
    for name in ("out", "junit", "output"):
        if not (path := getattr(settings, name)):
            continue
        directory = Path(path) if name == "out" else Path(path).parent
        try:
            _probe_directory(directory)
        except OSError as error:
            raise CalcheckError(
                f"Cannot write {path}: {error.strerror}. "
                f"Choose another path with {format_setting(name)}."
            ) from None


def _probe_directory(directory: Path) -> None:
    """Create a file, as permission bits are unreliable on Windows and on network shares."""
    existing_parent = next(
        (path for path in (directory, *directory.parents) if path.exists()), directory
    )
    probe = existing_parent / f".calcheck.{uuid4().hex[:8]}.tmp"
    probe.touch()
    probe.unlink()
