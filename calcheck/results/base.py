"""The types that the results of all commands share."""

from dataclasses import dataclass, field
from typing import Any, Literal

from calcheck import __version__
from calcheck.results.gates import Verdict
from calcheck.results.notes import Note
from calcheck.results.serialisation import serialise_json

SCHEMA_VERSION = 4
VERSION_1_NOTE_CODE = "format_version_1"
"""The code of the note that marks a migrated result."""


@dataclass(frozen=True, kw_only=True)
class Context:
    """The validation context as the user stated it; null where they did not."""

    outcome_definition: str | None
    horizon: str | None
    population: str | None
    setting: str | None
    validation: str | None


@dataclass(frozen=True, kw_only=True)
class ChecklistItem:
    """One point of the reporting checklist. `remedy` says what would supply a missing one."""

    item: str
    status: Literal["met", "missing", "not_applicable"]
    remedy: str | None = None


@dataclass(frozen=True, kw_only=True)
class Result:
    """The fields that every command's result has."""

    schema_version: int = SCHEMA_VERSION
    calcheck_version: str = __version__
    command: str
    settings: dict[str, Any]
    notes: list[Note]

    def __post_init__(self) -> None:
        # A condition may name patients, and the input's copy of it withholds them.
        if conditions := getattr(getattr(self, "input", None), "where", None):
            object.__setattr__(self, "settings", {**self.settings, "where": conditions})

    def to_json(self) -> str:
        """Return the text of result.json."""
        return serialise_json(self)


@dataclass(frozen=True, kw_only=True)
class GatedResult(Result):
    """A result with a `headline` of at most five sentences, and the worst gate's `verdict`."""

    headline: list[str] = field(default_factory=list)
    verdict: Verdict | None = None

    @property
    def passed(self) -> bool | None:
        """Whether every gate passed, which an inconclusive one did not. None without gates."""
        return None if self.verdict is None else self.verdict == "pass"

    def __bool__(self) -> bool:
        return self.passed is not False
