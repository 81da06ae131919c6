"""A file whose content is written first, and which then replaces its target atomically."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

_DESCRIPTOR_DIRECTORY = Path("/proc/self/fd")


@dataclass(frozen=True)
class StagedFile:
    """The content at `path`, on the file system of `target`. `path` may be an unnamed file's."""

    path: Path
    target: Path

    def commit(self) -> None:
        """Make the content visible at `target`."""
        if self.path.parent != _DESCRIPTOR_DIRECTORY:
            self.path.replace(self.target)
        elif not self.target.exists():
            _link_descriptor(self.path, self.target)
        else:
            # link() cannot overwrite, so the file has a temporary name until the next system call.
            temporary_path = _make_temporary_path(self.target)
            try:
                _link_descriptor(self.path, temporary_path)
                temporary_path.replace(self.target)
            finally:
                temporary_path.unlink(missing_ok=True)


@contextmanager
def stage_file(target: Path, content: bytes | Path) -> Iterator[StagedFile]:
    """Yield `content` (bytes, or a file to copy) staged for `target`, with `target`'s permissions.

    Uncommitted content is removed on exit. With O_TMPFILE it does not survive SIGKILL either;
    on other file systems it is in a directory that only its owner can read.
    """
    with ExitStack() as stack:
        try:
            path = stack.enter_context(_open_unnamed_file(target.parent))
        except OSError:
            path = stack.enter_context(_make_private_directory(target)) / target.name
        if isinstance(content, Path):
            shutil.copyfile(content, path)
        else:
            path.write_bytes(content)
        _copy_permissions(target, path)
        yield StagedFile(path, target)


@contextmanager
def _open_unnamed_file(directory: Path) -> Iterator[Path]:
    if sys.platform != "linux" or not _DESCRIPTOR_DIRECTORY.is_dir():
        raise OSError("Linking an O_TMPFILE file requires Linux with /proc mounted.")
    descriptor = os.open(directory, os.O_TMPFILE | os.O_WRONLY, 0o666)
    try:
        yield _DESCRIPTOR_DIRECTORY / str(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _make_private_directory(target: Path) -> Iterator[Path]:
    directory = _make_temporary_path(target)
    # On Windows, a file would keep the owner-only ACL of mode 0o700 after the rename.
    directory.mkdir(0o777 if sys.platform == "win32" else 0o700)
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def _make_temporary_path(target: Path) -> Path:
    return target.with_name(f".calcheck-{uuid4().hex[:8]}.tmp")


def _link_descriptor(descriptor_path: Path, target: Path) -> None:
    os.link(descriptor_path, target, follow_symlinks=True)


def _copy_permissions(source: Path, destination: Path) -> None:
    if source.exists() and sys.platform != "win32":
        # chown requires membership of the group, and some file systems have no modes.
        with suppress(OSError):
            os.chown(destination, -1, source.stat().st_gid)
        with suppress(OSError):
            shutil.copymode(source, destination)
