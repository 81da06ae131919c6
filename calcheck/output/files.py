"""Writing a set of files atomically, without overwriting inputs or files of other programs."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
lazy import fcntl

from calcheck.errors import CalcheckError
from calcheck.output.staged_file import stage_file
from calcheck.settings.names import format_setting

SIGNATURE = "Written by calcheck"
"""Every figure and report contains this text, by which a later run identifies calcheck's files."""

_SIGNATURES = (SIGNATURE.encode(), b'"calcheck_version"')
_SIGNATURE_SEARCH_BYTES = 1 << 16  # At each end: the signature is in a header or trailer.


def write_files(
    files: Mapping[Path, bytes | Path],
    *,
    inputs: Sequence[Path],
    overwritable: Sequence[Path] = (),
    outdated: Iterable[Path] = (),
) -> None:
    """Write `files` (bytes, or a file to copy) in order, and delete calcheck's `outdated` files.

    `inputs` are never changed. Only a path in `overwritable` may replace a file that calcheck did
    not write. A symbolic link is kept, and its target is written or removed.
    """
    path = next(iter(files))
    try:
        for path in files:
            _check_target(path, inputs, is_overwritable=path in overwritable)
        targets = _resolve_targets(files)
        with ExitStack() as stack:
            staged_files = {}
            for path, content in files.items():
                targets[path].parent.mkdir(parents=True, exist_ok=True)
                staged_files[path] = stack.enter_context(stage_file(targets[path], content))
            stack.enter_context(_lock_directory(path.parent))
            stale_paths = {
                candidate.resolve()
                for candidate in outdated
                if candidate not in files and has_signature(candidate)
            }
            stale_paths = {
                candidate
                for candidate in stale_paths - set(targets.values())
                if not _is_input(candidate, inputs)
            }
            # Windows cannot rename a file that is held open, so this fails before any is changed.
            for path in filter(Path.exists, [*stale_paths, *targets.values()]):
                path.replace(path)
            for path in stale_paths:
                path.unlink()
            for path in files:
                staged_files[path].commit()
    except OSError as error:
        raise CalcheckError(
            f"Cannot write {path}: {error.strerror}. Close any program that has it open, "
            "or choose another path."
        ) from None


def _resolve_targets(paths: Iterable[Path]) -> dict[Path, Path]:
    """Map each of `paths` to the file that it names after following symbolic links."""
    paths_by_target: dict[Path, Path] = {}
    for path in paths:
        target = path.resolve()
        if target.is_symlink():
            raise CalcheckError(f"{path} is a loop of symbolic links. Remove the link.")
        if (other_path := paths_by_target.setdefault(target, path)) != path:
            raise CalcheckError(f"{other_path} and {path} both resolve to {target}. Remove a link.")
    return {path: target for target, path in paths_by_target.items()}


def _check_target(path: Path, inputs: Sequence[Path], *, is_overwritable: bool) -> None:
    if _is_input(path, inputs):
        raise CalcheckError(f"{path} is an input, so calcheck will not write over it.")
    if path.exists() and not (path.is_file() if is_overwritable else has_signature(path)):
        hint = "" if is_overwritable else f" with {format_setting('out')}"
        raise CalcheckError(
            f"{path} exists and calcheck did not write it. Move it, or choose another path{hint}."
        )


def _is_input(path: Path, inputs: Sequence[Path]) -> bool:
    return path.exists() and any(other.exists() and path.samefile(other) for other in inputs)


def has_signature(path: Path) -> bool:
    """Return whether `path` is a file that contains calcheck's signature."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        head_and_tail = stream.read(_SIGNATURE_SEARCH_BYTES)
        stream.seek(max(path.stat().st_size - _SIGNATURE_SEARCH_BYTES, 0))
        head_and_tail += stream.read()
    return any(signature in head_and_tail for signature in _SIGNATURES)


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Hold an exclusive lock on `directory`, where supported, so that runs do not mix files."""
    if sys.platform == "win32":
        yield
        return

    descriptor = os.open(directory, os.O_RDONLY)
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
