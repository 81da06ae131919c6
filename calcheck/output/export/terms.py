"""Compiling the terms of a multicalibration update.

Conditions become the numbers 0 and 1, as several databases cannot store or multiply a Boolean.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

from calcheck.cohort.columns.covariates import get_boolean_coding
from calcheck.formula.terms import (
    LOGICAL_OPERATORS,
    find_category_index,
    parse_category,
    parse_term,
)
from calcheck.formula.tree import CategoryTest, ColumnReference, Constant, Node, Operation
from calcheck.output.export import tree
from calcheck.output.export.inputs import ColumnInput, build_missing_test, compile_covariate
from calcheck.output.export.tree import Call, Expression, Lookup, Name, OneOf
from calcheck.results.covariates import CovariateTerms
from calcheck.results.recalibrate import Recalibrator
from calcheck.stats.search.features import LOG_ODDS_NAME, RISK_NAME

_BOOLEAN_WORDS = ("true", "false", "yes", "no")
_COMPARISONS = {"==", "<", "<=", ">", ">="}
_CONDITION_OPERATORS = {*LOGICAL_OPERATORS, *_COMPARISONS, "missing"}
_BINARY_OPERATIONS: dict[str, tree.Operation] = {
    "+": "sum",
    "-": "minus",
    "*": "times",
    "min": "min",
    "max": "max",
}


@dataclass(frozen=True)
class _Variable:
    """A term's input. `is_known` is 0 or 1, or None if the input is never missing."""

    number: Expression
    is_known: Expression | None = None
    levels: Sequence[str] = ()
    level_lookup: Lookup | None = None  # From each spelling to its index in `levels`.


def compile_terms(
    recalibrator: Recalibrator, risk: Expression, log_odds: Expression
) -> tuple[list[ColumnInput], list[Expression]]:
    """Return the inputs and the terms of `recalibrator`, given the old `risk` and `log_odds`."""
    inputs, variables = [], {RISK_NAME: _Variable(risk), LOG_ODDS_NAME: _Variable(log_odds)}
    for index, covariate in enumerate(recalibrator.covariates, 1):
        column_input, variable = _compile_input(f"c{index}", covariate, recalibrator.missing)
        inputs.append(column_input)
        variables[covariate.column] = variable
    compiler = _TermCompiler(variables)
    return inputs, [compiler.compile_term(parse_term(term)) for term in recalibrator.terms]


def _compile_input(
    name: str, covariate: CovariateTerms, missing_codes: Sequence[str]
) -> tuple[ColumnInput, _Variable]:
    """Return the input `name`, whose checks also accept a missing value, and its variable."""
    levels = covariate.levels or []
    weights = [float(index) for index in range(1, len(levels))] if levels else [1.0]
    column_input = compile_covariate(name, covariate, weights, missing_codes)
    if isinstance(lookup := column_input.contribution, Lookup):
        if not get_boolean_coding(covariate):
            lookup = _add_boolean_spellings(lookup, levels)
        is_known = _to_indicator(OneOf(lookup.text, list(lookup.numbers)))
        numbers = {text: parse_category(levels[int(i)]) for text, i in lookup.numbers.items()}
        variable = _Variable(Lookup(lookup.text, numbers), is_known, levels, lookup)
    else:
        is_supported = _to_indicator(Call("all", *column_input.checks))
        is_known = Call("if", Call("is_number", Name(name)), is_supported, 0)
        variable = _Variable(Name(name), is_known)
    is_missing = _to_indicator(build_missing_test(covariate.column, missing_codes))
    check = Call("unequal", Call("sum", is_known, Name(f"{name}_missing")), 0)
    helpers = {f"{name}_missing": is_missing}
    return replace(column_input, checks=[check], contribution=0, helpers=helpers), variable


def _add_boolean_spellings(lookup: Lookup, levels: Sequence[str]) -> Lookup:
    """Return `lookup` with the other spellings of any Boolean word among `levels`."""
    spellings = (
        spell(word) for word in _BOOLEAN_WORDS for spell in (str.lower, str.title, str.upper)
    )
    indices = {text: find_category_index(text, levels) for text in spellings}
    added = {text: float(index) for text, index in indices.items() if index is not None}
    return Lookup(lookup.text, added | lookup.numbers)


@dataclass(frozen=True)
class _TermCompiler:
    variables: dict[str, _Variable]

    def compile_term(self, node: Node) -> Expression:
        """Return the value of `node`, or 0 where it is undefined."""
        if _is_condition(node):
            return self._compile_number(node)
        return self._guard_value(self._compile_number(node), [node])

    def _guard_value(self, value: Expression, nodes: Sequence[Node]) -> Expression:
        """Return `value` where all `nodes` are defined, and otherwise 0."""
        leaves = dict.fromkeys(leaf for node in nodes for leaf in _list_guarded_nodes(node))
        guards = [guard for leaf in leaves if (guard := self._compile_is_defined(leaf))]
        return Call("if", Call("equal", _multiply_all(guards), 1), value, 0) if guards else value

    def _compile_is_defined(self, node: Node) -> Expression | None:
        if isinstance(node, ColumnReference):
            return self.variables[node.column].is_known
        return Call("sum", *(self._compile_test(node, expected=x) for x in (True, False)))

    def _compile_number(self, node: Node) -> Expression:
        """Return the value of `node` in a row where it is defined."""
        if isinstance(node, Constant):
            return float(node.value)
        if isinstance(node, ColumnReference):
            return self.variables[node.column].number
        if isinstance(node, CategoryTest) or _is_condition(node):
            return self._compile_test(node, expected=True)
        return _compile_arithmetic(node.operator, list(map(self._compile_number, node.operands)))

    def _compile_test(self, node: Node, *, expected: bool) -> Expression:
        """Return 1 where `node` has the truth value `expected`, and otherwise 0."""
        match node:
            case CategoryTest(column, category):
                return self._compile_membership(column, [category], expected=expected)
            case Operation("missing", (ColumnReference(column),)):
                is_known = self.variables[column].is_known or 1
                return Call("minus", 1, is_known) if expected else is_known
            case Operation("not" | "truth", (operand,)):
                return self._compile_test(operand, expected=expected == (node.operator == "truth"))
            case Operation("and" | "or"):
                return self._compile_connective(node, expected=expected)
            case Operation(operator, operands) if operator in _COMPARISONS:
                left, right = map(self._compile_number, operands)
                if operator in {">", "<="}:
                    left, right = right, left
                test = Call("equal" if operator == "==" else "less", left, right)
                is_negated = operator in {"<=", ">="}
                return self._guard_value(_to_indicator(test, expected != is_negated), operands)
        is_zero = Call("equal", self._compile_number(node), 0)
        return self._guard_value(_to_indicator(is_zero, not expected), [node])

    def _compile_connective(self, node: Operation, *, expected: bool) -> Expression:
        tests = [operand for operand in node.operands if isinstance(operand, CategoryTest)]
        is_list = len(tests) == len(node.operands) and len({test.column for test in tests}) == 1
        if node.operator == "or" and is_list:
            categories = [test.category for test in tests]
            return self._compile_membership(tests[0].column, categories, expected=expected)
        operands = [self._compile_test(operand, expected=expected) for operand in node.operands]
        if (node.operator == "and") == expected:
            return _multiply_all(operands)
        return _to_indicator(Call("unequal", Call("sum", *operands), 0))

    def _compile_membership(
        self, column: str, categories: Sequence[str | float], *, expected: bool
    ) -> Expression:
        variable = self.variables[column]
        if lookup := variable.level_lookup:
            indices = {find_category_index(category, variable.levels) for category in categories}
            labels = [text for text, i in lookup.numbers.items() if (i in indices) == expected]
            return _to_indicator(OneOf(lookup.text, labels)) if labels else 0
        differences = (Call("unequal", variable.number, parse_category(c)) for c in categories)
        value = _to_indicator(Call("all", *differences), not expected)
        return self._guard_value(value, [ColumnReference(column)])


def _compile_arithmetic(operator: str, operands: list[Expression]) -> Expression:
    match operator, operands:
        case "negative", [operand]:
            return Call("minus", 0, operand)
        case "/", [dividend, float(divisor)]:  # SQL would truncate a quotient of integers.
            return Call("times", dividend, 1 / divisor)
        case "^", [base, _]:
            return Call("square", Call("sum", base))
        case "abs", _:
            return Call("abs", *operands)
    return reduce(partial(Call, _BINARY_OPERATIONS[operator]), operands)


def _is_condition(node: Node) -> bool:
    return isinstance(node, Operation) and node.operator in _CONDITION_OPERATORS


def _list_guarded_nodes(node: Node) -> list[Node]:
    """Return the columns and conditions that must be defined for the number `node` to be."""
    match node:
        case Constant() | Operation("missing"):
            return []
        case ColumnReference(column) | CategoryTest(column):
            return [ColumnReference(column)]
        case Operation("and" | "or"):
            return [node]
    return [leaf for operand in node.operands for leaf in _list_guarded_nodes(operand)]


def _to_indicator(condition: Expression, expected: bool = True) -> Expression:
    return Call("if", condition, int(expected), int(not expected))


def _multiply_all(factors: Sequence[Expression]) -> Expression:
    return _compile_arithmetic("*", list(factors))
