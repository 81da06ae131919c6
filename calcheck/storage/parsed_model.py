"""A published model with its terms parsed and validated, and the columns that it needs."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from calcheck import limits
from calcheck.errors import CalcheckError
from calcheck.formula.parser import parse_expression
from calcheck.formula.tree import CategoryTest, ColumnUse, Node, format_canonical, iter_column_uses
from calcheck.readers.column_spec import ColumnSpec
from calcheck.readers.table import ColumnKind
from calcheck.results.published import PublishedModel
from calcheck.settings.horizons import DAYS_PER_UNIT, parse_duration
from calcheck.text import format_list, quote_value, suggest_closest

_PLAIN_NUMBER = re.compile(r"\d{1,15}(\.\d{1,20})?")


@dataclass(frozen=True)
class Term:
    """A model term's source text, its syntax tree, and its location in the model file."""

    text: str
    tree: Node
    coefficient: float
    location: str


@dataclass(frozen=True)
class PredictorSpec(ColumnSpec):
    """A column that the term at `location` names."""

    location: str = ""
    may_be_unquoted_text: bool = False

    def find_index(self, names: Sequence[str], source: str) -> int:
        """Return the index of the only match in `names`, or raise an error that names `source`."""
        if self.find_candidates(names):
            return super().find_index(names, source)
        hint = suggest_closest(str(self.name), names) or (
            ' Text needs quotes, as in sex == "M".' if self.may_be_unquoted_text else ""
        )
        raise CalcheckError(
            f"{source} has no column {quote_value(self.name)}, "
            f"which the model needs ({self.location})."
            f"{hint} Its columns are {format_list(map(quote_value, names), max_count=20)}."
        )


@dataclass(frozen=True)
class ParsedModel:
    """A model that can be evaluated. `uses` maps each column to the location of each use."""

    model: PublishedModel
    terms: list[Term]
    uses: dict[str, dict[ColumnUse, str]]

    @classmethod
    def from_published(
        cls, model: PublishedModel, source: str, locations: Mapping[str, str]
    ) -> ParsedModel:
        """Validate and parse `model`. Errors cite a key's entry in `locations`, or `source`."""
        terms: dict[str, Term] = {}
        uses: dict[str, dict[ColumnUse, str]] = {}
        for key, problem in _iter_parameter_problems(model):
            raise CalcheckError(f"{locations.get(key, source)}: {problem}")
        for text, coefficient in model.terms.items():
            term = _parse_term(text, coefficient, locations.get(f"terms.{text}", source))
            if (earlier := terms.setdefault(format_canonical(term.tree), term)) is not term:
                raise CalcheckError(
                    f"{term.location}: the term {quote_value(text)} is a duplicate of "
                    f"{quote_value(earlier.text)} ({earlier.location}). Keep one."
                )
            for use in iter_column_uses(term.tree):
                uses.setdefault(use.column, {}).setdefault(use, term.location)
        for key, problem in _iter_declaration_problems(model, list(uses)):
            raise CalcheckError(f"{locations.get(key, source)}: {problem}")
        return cls(model, list(terms.values()), uses)

    @property
    def column_specs(self) -> list[ColumnSpec]:
        """The predictors, in the order of `uses`."""
        compared = {name for term in self.terms for name in re.findall(r"[=!]=\s*(\w+)", term.text)}
        return [
            PredictorSpec(
                "model", name, _choose_kind(uses), next(iter(uses.values())), name in compared
            )
            for name, uses in self.uses.items()
        ]


def parse_horizon_key(key: str) -> float | str:
    """Return a `key` of `baseline_survival` as a number, or unchanged if it is a duration."""
    return float(key) if _PLAIN_NUMBER.fullmatch(key) else key


def convert_horizon_key(key: str) -> float:
    """Return a `key` of `baseline_survival` as a number, in days for a duration; 0 if invalid."""
    if isinstance(horizon := parse_horizon_key(key), float):
        return horizon
    duration = parse_duration(key)
    return duration[0] * DAYS_PER_UNIT[duration[1]] if duration else 0


def _parse_term(text: str, coefficient: float, location: str) -> Term:
    tree = parse_expression(text, f"{location}: the term")
    if not any(iter_column_uses(tree)):
        raise CalcheckError(
            f"{location}: the term {quote_value(text)} uses no column. "
            "Add a constant to the intercept instead."
        )
    return Term(text, tree, coefficient, location)


def _choose_kind(uses: Iterable[ColumnUse]) -> ColumnKind:
    """Text is read several times faster when no cell is first parsed as a number."""
    is_text = all(isinstance(use, CategoryTest) and isinstance(use.category, str) for use in uses)
    return ColumnKind.TEXT if is_text else ColumnKind.NUMBERS


def _iter_parameter_problems(model: PublishedModel) -> Iterator[tuple[str, str]]:
    """Yield the key and a description of each invalid top-level value of `model`."""
    survival = model.baseline_survival
    if (model.intercept is None) == (survival is None):
        yield (
            "terms" if survival is None else "baseline_survival",
            "give `intercept` for a logistic model or `baseline_survival` for a Cox model; "
            f"this has {'neither' if survival is None else 'both'}.",
        )
    if survival is None and model.mean_score is not None:
        yield "mean_score", "mean_score belongs to a Cox model. Remove it."
    if isinstance(survival, dict):
        yield from _iter_horizon_problems(survival, model.horizon)
    elif survival is not None:
        yield from _iter_survival_problems("baseline_survival", survival)
    if not model.terms:
        yield "terms", "there are no terms. Under `terms:`, indent lines such as `age: 0.04`."
    if len(model.terms) > limits.MODEL_TERMS:
        yield "terms", f"there are more terms than the limit of {limits.MODEL_TERMS:,}."


def _iter_survival_problems(key: str, survival: float) -> Iterator[tuple[str, str]]:
    if not 0 < survival < 1:
        yield key, f"baseline_survival is {survival:g}, not between 0 and 1. For 95%, write 0.95."


def _iter_horizon_problems(
    survivals: Mapping[str, float], horizon: float | str | None
) -> Iterator[tuple[str, str]]:
    """Yield the key and a description of each invalid entry of `survivals`, keyed by horizon."""
    if not survivals:
        yield "baseline_survival", "there are no values. Indent lines such as `5 years: 0.8`."
    if horizon is not None:
        yield "horizon", "baseline_survival already names the horizons. Remove `horizon`."
    for key, survival in survivals.items():
        if convert_horizon_key(key) <= 0:
            yield (
                f"baseline_survival.{key}",
                f"the horizon {quote_value(key)} should be a positive number in the unit of the "
                "follow-up column, such as 5, or a duration, such as `5 years`.",
            )
        yield from _iter_survival_problems(f"baseline_survival.{key}", survival)
    if len({type(parse_horizon_key(key)) for key in survivals}) > 1:
        yield "baseline_survival", "give a unit for every horizon, or for none."
    for earlier, later in pairwise(sorted(survivals, key=convert_horizon_key)):
        key, names = f"baseline_survival.{later}", (quote_value(earlier), quote_value(later))
        if convert_horizon_key(earlier) == convert_horizon_key(later):
            yield key, f"{names[0]} and {names[1]} are the same horizon. Keep one."
        if survivals[later] > survivals[earlier]:
            yield (
                key,
                f"baseline_survival rises from {survivals[earlier]:g} at {names[0]} to "
                f"{survivals[later]:g} at {names[1]}, which survival cannot do. If these are "
                "risks, give 1 minus each.",
            )


def _iter_declaration_problems(model: PublishedModel, used: list[str]) -> Iterator[tuple[str, str]]:
    """Yield the key and a description of each invalid entry under `levels` and `ranges`."""
    for key in ("levels", "ranges"):
        for column in getattr(model, key):
            if column not in used:
                hint = suggest_closest(column, used)
                yield f"{key}.{column}", f"no term uses the column {quote_value(column)}.{hint}"
    for column, bounds in model.ranges.items():
        if len(bounds) != 2 or bounds[0] >= bounds[1]:
            yield f"ranges.{column}", "a range is two numbers, the lower first, such as [18, 110]."
