"""The characteristics of the participants, by outcome."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class CharacteristicSummary:
    """One column in one group of participants. What is withheld or does not apply is null.

    `quartiles` describes a number, and `counts` has an entry for each category.
    """

    missing: int | None
    quartiles: list[float] | None = None
    counts: list[int | None] = field(default_factory=list)
    proportions: list[float | None] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Characteristic:
    """A column, with one of `summaries` for each group.

    `categories` is null for a number, and empty if all are withheld.
    """

    column: str
    categories: list[str] | None
    summaries: list[CharacteristicSummary]


@dataclass(frozen=True, kw_only=True)
class Characteristics:
    """The `groups` are all participants and then each outcome, and `n` holds their sizes.

    `unit` is what the counts count, and `notes` are the table's footnotes. `excluded_by_predictor`
    holds the rows that were left out for lack of each of a model file's predictors.
    """

    groups: list[str]
    n: list[int | None]
    columns: list[Characteristic]
    unit: Literal["participants", "rows"] = "participants"
    notes: list[str] = field(default_factory=list)
    excluded_by_predictor: dict[str, int] = field(default_factory=dict)
