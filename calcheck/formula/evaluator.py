"""Evaluating a syntax tree in every row. True is 1, false is 0, and NaN propagates."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calcheck.formula.tree import ColumnUse, Constant, Node, Operation

_UNARY: dict[str, Callable[..., Any]] = {
    **{"negative": np.negative, "abs": np.abs, "sqrt": np.sqrt, "exp": np.exp, "log": np.log},
    **{"log10": np.log10, "log2": np.log2, "not": lambda value: 1 - value, "truth": np.positive},
}
_VARIADIC: dict[str, Callable[..., Any]] = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power},
    **{"min": np.minimum, "max": np.maximum, "and": np.minimum, "or": np.maximum},
}
_COMPARISONS: dict[str, Callable[..., Any]] = {
    **{"==": np.equal, "<": np.less, "<=": np.less_equal},
    **{">": np.greater, ">=": np.greater_equal},
}
_LOGICAL = {"and", "or", "not", "truth"}


@dataclass
class NonBooleanError(ValueError):
    """A logical operator's `operand` is neither 0 nor 1 in `rows`, as in a column coded 1 and 2."""

    operand: Node
    rows: NDArray[np.bool_]


def evaluate_expression(
    node: Node, get_values: Callable[[ColumnUse], NDArray[Any]], checked_rows: NDArray[np.bool_]
) -> NDArray[Any]:
    """Return the value of `node` in each row, given the floats of each leaf from `get_values`.

    Raises `NonBooleanError` for the rows in the mask `checked_rows` only.
    """
    if isinstance(node, Constant):
        return np.asarray(node.value, float)
    if not isinstance(node, Operation):
        return get_values(node)

    def evaluate_operand(operand: Node) -> NDArray[Any]:
        value = evaluate_expression(operand, get_values, checked_rows)
        if node.operator in _LOGICAL:
            is_invalid = checked_rows & (value != 0) & (value != 1) & ~np.isnan(value)
            if is_invalid.any():
                raise NonBooleanError(operand, is_invalid)
        return value

    return apply_operator(node.operator, map(evaluate_operand, node.operands))


def apply_operator(operator: str, operands: Iterable[NDArray[Any]]) -> NDArray[Any]:
    """Return the value of `operator` on `operands` in each row; NaN where any of them is NaN."""
    with np.errstate(all="ignore"):
        if operator in _VARIADIC:
            return np.asarray(reduce(_VARIADIC[operator], operands))
        if operator in _UNARY:
            return np.asarray(_UNARY[operator](*operands))
        left, right = operands
        is_undefined = np.isnan(left) | np.isnan(right)
        return np.asarray(np.where(is_undefined, np.nan, _COMPARISONS[operator](left, right)))
