"""The syntax tree of an expression."""

from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Constant:
    """A number, or a Boolean, which counts as 1 or 0."""

    value: float | bool


@dataclass(frozen=True)
class ColumnReference:
    """The numeric value of a column."""

    column: str


@dataclass(frozen=True)
class CategoryTest:
    """Whether a column equals `category`, which is text or a number such as a code."""

    column: str
    category: str | float


@dataclass(frozen=True)
class Operation:
    """An operator or a function. The operator `truth` is the identity on values 0 and 1."""

    operator: str
    operands: tuple[Node, ...]


type ColumnUse = ColumnReference | CategoryTest
type Node = Constant | ColumnUse | Operation

_COMMUTATIVE = {"+", "*", "==", "and", "or", "min", "max"}


def iter_column_uses(node: Node) -> Iterator[ColumnUse]:
    """Yield every use of a column in `node`, from left to right."""
    if isinstance(node, Operation):
        for operand in node.operands:
            yield from iter_column_uses(operand)
    elif not isinstance(node, Constant):
        yield node


def measure_depth(node: Node) -> int:
    """Return the number of operations on the longest path from `node` to a leaf."""
    return 1 + max(map(measure_depth, node.operands)) if isinstance(node, Operation) else 0


def format_canonical(node: Node) -> str:
    """Return text for `node` that ignores name case and the order of commutative operands."""
    match node:
        case Constant(value):
            return repr(float(value))
        case ColumnReference(column):
            return repr(column.casefold())
        case CategoryTest(column, category):
            return repr((column.casefold(), category))
    parts = list(map(format_canonical, node.operands))
    return f"{node.operator}({','.join(sorted(parts) if node.operator in _COMMUTATIVE else parts)})"
