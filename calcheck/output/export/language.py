"""The base renderer, which traverses an expression tree for every target language."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import ClassVar

from calcheck.output.export.tree import (
    Call,
    Category,
    Cell,
    Expression,
    Lookup,
    Name,
    OneOf,
    Operation,
    Program,
    StepLookup,
)

ARITHMETIC_TEMPLATES: Mapping[Operation, str] = {
    "minus": "({0} - {1})",
    "times": "({0} * {1})",
    "over": "({0} / {1})",
}


class Language(ABC):
    """A renderer of `program`. User text must pass through `render_string` or `render_cell`."""

    comment_prefix: ClassVar[str]
    conjunction: ClassVar[str]
    templates: ClassVar[Mapping[Operation, str]]

    def __init__(self, program: Program) -> None:
        self.program = program

    def render(self, node: Expression) -> str:
        """Return the code for `node`, in a form that is valid as an operand."""
        match node:
            case str():
                return self.render_string(node)
            case Cell(column):
                return self.render_cell(column)
            case Name(name):
                return self.render_name(name)
            case Call(operation=operation, arguments=arguments):
                return self.render_call(operation, list(map(self.render, arguments)))
            case Category(text, numeric_categories):
                return self.render_category(self.render(text), numeric_categories)
            case OneOf(text, labels):
                return self.render_membership(self.render(text), labels)
            case Lookup(text, numbers):
                nonzero = {label: number for label, number in numbers.items() if number}
                return self.render_lookup(self.render(text), nonzero)
            case StepLookup(value, cuts, heights):
                return self.render_step_lookup(self.render(value), cuts, heights)
        return self.render_number(node)

    def render_list(self, nodes: Iterable[Expression]) -> str:
        """Return the code for `nodes`, separated by commas."""
        return ", ".join(map(self.render, nodes))

    def render_call(self, operation: Operation, arguments: list[str]) -> str:
        """Return the code that applies `operation` to the rendered `arguments`."""
        if operation in {"sum", "all"}:
            return f"({(' + ' if operation == 'sum' else self.conjunction).join(arguments)})"
        return self.templates[operation].format(*arguments)

    def render_number(self, value: float) -> str:
        """Return `value` as a literal with full precision."""
        return repr(float(value)).removesuffix(".0")

    def render_name(self, name: str) -> str:
        """Return a reference to the value `name` of an earlier stage."""
        return name

    def render_category(self, text: str, numeric_categories: list[str]) -> str:
        """Return `text`. Only SQL has DECIMAL columns, whose `numeric_categories` need trimming."""
        return text

    def render_assignments(self, template: str) -> str:
        """Return a line for each stage value, by formatting `template` with its name and code."""
        bindings = (pair for stage in self.program.stages for pair in stage.items())
        return "\n".join(template.format(name, self.render(value)) for name, value in bindings)

    def render_results(self) -> dict[str, str]:
        """Return the code for each output column."""
        return {column: self.render(value) for column, value in self.program.results.items()}

    @property
    def has_multiple_results(self) -> bool:
        """Whether the program has an output column for each class or horizon."""
        return len(self.program.results) > 1

    @abstractmethod
    def describe_usage(self) -> list[str]:
        """Return comment lines that explain how to run the code."""

    @abstractmethod
    def render_program(self) -> str:
        """Return the complete source code, without the header comment."""

    @abstractmethod
    def render_string(self, value: str) -> str:
        """Return `value` as an escaped string literal."""

    @abstractmethod
    def render_cell(self, column: str) -> str:
        """Return the code for the current row's value in `column`."""

    @abstractmethod
    def render_membership(self, text: str, labels: list[str]) -> str:
        """Return a test of whether the rendered `text` equals one of `labels`."""

    @abstractmethod
    def render_lookup(self, text: str, numbers: dict[str, float]) -> str:
        """Return the code for `numbers[text]`, defaulting to 0. `numbers` may be empty."""

    @abstractmethod
    def render_step_lookup(self, value: str, cuts: list[float], heights: list[float]) -> str:
        """Return the code that selects one of `heights` by the position of `value` among `cuts`."""
