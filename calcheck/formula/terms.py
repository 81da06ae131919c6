"""The terms of a multicalibration update: rules, smooth functions and their products.

A rule follows the three-valued logic of `where`. A term is 0 in a row where it is undefined.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from calcheck.errors import CalcheckError
from calcheck.formula.booleans import BOOLEAN_VALUES
from calcheck.formula.conditions import ConditionParser
from calcheck.formula.evaluator import apply_operator
from calcheck.formula.parser import Parser
from calcheck.formula.tree import (
    CategoryTest,
    ColumnReference,
    Constant,
    Node,
    Operation,
    iter_column_uses,
    measure_depth,
)
from calcheck.stats.arrays import Floats, as_array
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.stats.recalibration.update import MAX_INPUT_LOG_ODDS
from calcheck.stats.search.features import LOG_ODDS_NAME, RISK_NAME, Feature
from calcheck.text import normalize_unicode, quote_value

_MAX_DEPTH = 12  # Exported SQL repeats the operands of min and max, so it doubles at each level.
LOGICAL_OPERATORS = {"and", "or", "not", "truth"}


class _TermParser(ConditionParser):
    functions = ("abs", "min", "max", "missing")

    def parse_all(self) -> Node:
        node = Parser.parse_all(self)
        if not any(iter_column_uses(node)):
            raise self._build_error("reads no column.")
        if measure_depth(node) > _MAX_DEPTH:
            raise self._build_error(f"is nested past the limit of {_MAX_DEPTH} levels.")
        self._check_operations(node)
        return node

    def _compare_with_text(self, operator: str, column: ColumnReference, text: str) -> Node:
        if operator != "==":
            raise self._build_error(f"compares text by {operator}.")
        return CategoryTest(column.column, text)

    def _check_operations(self, node: Node) -> None:
        """Raise for an operation that exported code could not evaluate in every complete row."""
        match node:
            case Constant(value) if not abs(value) < MAX_INPUT_LOG_ODDS**2:
                raise self._build_error(f"has the constant {value:g}, which is too large.")
            case Operation("/", (_, divisor)) if not (
                isinstance(divisor, Constant) and divisor.value
            ):
                raise self._build_error("may divide only by a non-zero constant.")
            case Operation("^", (_, exponent)) if exponent != Constant(2.0):
                raise self._build_error("may use only the exponent 2.")
            case Operation("min" | "max", (_, _, _, *_)):
                raise self._build_error("should give min or max two values.")
            case Operation(_, operands):
                for operand in operands:
                    self._check_operations(operand)


def parse_term(text: str, context: str = "The term") -> Node:
    """Return the tree of the term `text`. Errors begin with `context`."""
    return _TermParser(text, context).parse_all()


def list_term_columns(terms: Iterable[str]) -> list[str]:
    """Return the distinct columns that `terms` read, in order, without the prediction."""
    names = dict.fromkeys(use.column for t in terms for use in iter_column_uses(parse_term(t)))
    return [name for name in names if name not in {RISK_NAME, LOG_ODDS_NAME}]


def parse_category(category: str | float) -> float:
    """Return the number or Boolean that `category` spells, or NaN."""
    try:
        return float(BOOLEAN_VALUES.get(str(category).casefold(), category))
    except ValueError:
        return np.nan


def find_category_index(category: str | float, categories: Sequence[str]) -> int | None:
    """Return the index of `category` in `categories`, or else of the only one with its value."""
    labels = [normalize_unicode(label).strip() for label in categories]
    if isinstance(category, str) and (label := normalize_unicode(category).strip()) in labels:
        return labels.index(label)
    is_boolean = {label.casefold() for label in labels} <= BOOLEAN_VALUES.keys()
    is_boolean &= len(set(map(parse_category, labels))) == len(labels) == 2
    normalise = parse_category if is_boolean else _normalise_category
    matches = [i for i, label in enumerate(labels) if normalise(label) == normalise(category)]
    return matches[0] if len(matches) == 1 else None


def _normalise_category(category: str | float) -> str | float:
    """Return a key for `category` outside a Boolean column, where F or yes need not be 0 or 1."""
    text = str(category)
    if text.casefold() in {"yes", "no"}:
        return text.casefold()
    number = parse_category(text)
    return text if np.isnan(number) or text.casefold() in {"t", "f"} else number


def evaluate_terms(
    terms: Sequence[str], features: Iterable[Feature], risk: Floats, log_odds: Floats
) -> TermMatrix:
    """Return the matrix of `terms` in the rows of `features`.

    `risk` and `log_odds` are the original prediction of each row.
    """
    inputs = {feature.name.strip(): feature for feature in features}
    inputs[RISK_NAME] = Feature(RISK_NAME, risk)
    bounded = np.clip(log_odds, -MAX_INPUT_LOG_ODDS, MAX_INPUT_LOG_ODDS)
    inputs[LOG_ODDS_NAME] = Feature(LOG_ODDS_NAME, bounded)
    if absent := [name for name in list_term_columns(terms) if name not in inputs]:
        raise CalcheckError(f"The update reads the column {quote_value(absent[0])}; supply it.")
    values = np.empty((len(terms), len(risk)))
    for index, term in enumerate(terms):
        values[index] = _evaluate_node(parse_term(term), inputs)
    values[np.isnan(values)] = 0
    return TermMatrix(len(terms), np.arange(len(terms)), values, np.empty((0, len(risk)), int))


def _evaluate_node(node: Node, inputs: Mapping[str, Feature]) -> Floats:
    """Return the value of `node` in each row of `inputs`; NaN where it is undefined."""
    match node:
        case Constant(value):
            return np.asarray(value, float)
        case ColumnReference(column):
            return _get_numbers(inputs[column])
        case CategoryTest(column, category):
            return _match_category(inputs[column], category)
        case Operation("missing", (ColumnReference(column),)):
            return np.isnan(inputs[column].values).astype(float)
    operands = list(map(partial(_evaluate_node, inputs=inputs), node.operands))
    if node.operator in LOGICAL_OPERATORS:
        operands = [np.abs(np.sign(operand)) for operand in operands]
    result = apply_operator(node.operator, operands)
    if node.operator in {"and", "or"}:  # One decisive operand overrides an undefined one.
        decisive = float(node.operator == "or")
        for operand in operands:
            result = np.where(operand == decisive, decisive, result)
    return result


def _get_numbers(feature: Feature) -> Floats:
    if feature.categories is None:
        return feature.values
    numbers = np.array([*map(parse_category, feature.categories), np.nan])
    return as_array(numbers[np.nan_to_num(feature.values, nan=-1).astype(int)])


def _match_category(feature: Feature, category: str | float) -> Floats:
    if feature.categories is None:
        is_match = feature.values == parse_category(category)
    else:
        is_match = feature.values == find_category_index(category, feature.categories)
    return np.where(np.isnan(feature.values), np.nan, is_match)
