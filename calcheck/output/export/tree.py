"""The expressions that every language can render. A bare float or str is a constant."""

from dataclasses import dataclass
from typing import Literal

type Operation = Literal[
    "number",  # A cell as a number; missing if it is none.
    "parse_number",  # Text as a number; missing if it is none.
    "label",  # A cell as text.
    "text_or_empty",  # Text, which is empty if it is missing.
    "is_number",  # Whether a number is not missing.
    "lower",
    "missing",
    "if",
    "all",
    "sum",
    "minus",
    "times",
    "over",
    "square",
    "ln",
    "exp",
    "abs",
    "floor",
    "min",
    "max",
    "less",
    "equal",
    "unequal",
    "between",
]


@dataclass(frozen=True)
class Cell:
    """The current row's value in `column`."""

    column: str


@dataclass(frozen=True)
class Name:
    """A reference to the value `name` of an earlier stage."""

    name: str


class Call:
    """The application of `operation` to `arguments`."""

    def __init__(self, operation: Operation, *arguments: Expression) -> None:
        self.operation, self.arguments = operation, arguments


@dataclass(frozen=True)
class Category:
    """The label `text`, which a DECIMAL column pads with zeros if in `numeric_categories`."""

    text: Expression
    numeric_categories: list[str]


@dataclass(frozen=True)
class OneOf:
    """A test of whether `text` equals one of `labels` exactly."""

    text: Expression
    labels: list[str]


@dataclass(frozen=True)
class Lookup:
    """The value of `text` in `numbers`, or 0 if it is absent."""

    text: Expression
    numbers: dict[str, float]


@dataclass(frozen=True)
class StepLookup:
    """The element of `heights` at the first of `cuts` above `value`, or else the last."""

    value: Expression
    cuts: list[float]
    heights: list[float]


type Expression = float | str | Cell | Name | Call | Category | OneOf | Lookup | StepLookup


@dataclass(frozen=True)
class Program:
    """Stages of named values, each of which uses only earlier stages, and then the results.

    No stage fails on any input, so only the results need to ask whether the row is usable.
    `results` maps each output column to its expression.
    """

    columns: list[str]
    stages: list[dict[str, Expression]]
    results: dict[str, Expression]


def build_clamp(value: Expression, minimum: float | None, maximum: float | None) -> Expression:
    """Return `value` limited to `minimum` and `maximum`, where None means unbounded."""
    value = value if minimum is None else Call("max", value, minimum)
    return value if maximum is None else Call("min", value, maximum)
