"""Reporting errors and warnings to a Python caller."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from pathlib import Path
from typing import Any

from calcheck.errors import CalcheckError, CalcheckWarning
from calcheck.results.notes import Note
from calcheck.settings.names import use_keyword_style

_PACKAGE_PREFIX = f"{Path(__file__).parents[1]}{os.sep}"


def public_api[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Return `function` wrapped to render settings as keywords and to warn of serious notes."""
    takes_columns = function.__code__.co_varnames[0] in {"outcome", "prediction"}

    @wraps(function)
    def call(*args: P.args, **keywords: P.kwargs) -> T:
        if takes_columns and "data" not in keywords and _starts_with_table(args):
            raise CalcheckError(
                "The first argument is one column of values. Give a frame or a path as data=, and "
                f"name its columns: calcheck.{function.__name__}(data=frame, outcome='died', "
                "prediction='risk')."
            )
        with use_keyword_style():
            result = function(*args, **keywords)
        emit_warnings(getattr(result, "notes", []))
        return result

    return call


def emit_warnings(notes: Iterable[Note]) -> None:
    """Warn, at the caller's line, of each of `notes` that undermines a result."""
    for note in notes:
        if note.undermines:
            warnings.warn(note.message, CalcheckWarning, skip_file_prefixes=(_PACKAGE_PREFIX,))


def _starts_with_table(args: tuple[Any, ...]) -> bool:
    if len(args) == 1 and isinstance(args[0], str | os.PathLike):
        return True
    return any(
        len(first if isinstance(first, Mapping) else getattr(first, "columns", ())) > 1
        for first in args[:1]
    )
