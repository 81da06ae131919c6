"""Parsing an expression by precedence climbing."""

import re
from collections import deque
from itertools import pairwise
from typing import NamedTuple

from calcheck import limits
from calcheck.errors import CalcheckError
from calcheck.formula.tree import (
    CategoryTest,
    ColumnReference,
    Constant,
    Node,
    Operation,
    measure_depth,
)
from calcheck.text import format_list, quote_value, suggest_closest

TOKEN = re.compile(
    r"""(?P<number>([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+\u2212]?[0-9]+)?)
    | (?P<identifier>[^\W\d][\w.]*) | `(?P<column>[^`]+)`
    | (?P<string>"[^"]*"|'[^']*'|\u201c[^\u201d]*\u201d|\u2018[^\u2019]*\u2019)
    | (?P<symbol>\*\*|[<>=!]=|\S)""",
    re.VERBOSE,
)
# Includes the typographic symbols of a formula that is pasted from a paper.
_SYMBOL_ALIASES = {
    **{"**": "^", "\u2212": "-", "\u2013": "-", "\u00d7": "*"},
    **{"\u2264": "<=", "\u2265": ">=", "\u2260": "!="},
}
_OR, _AND, _NOT, COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER = range(8)
_PRECEDENCE = {
    **{"or": _OR, "and": _AND, "+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT, "^": _POWER},
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">="), COMPARISON),
}
_FUNCTIONS = ("log", "ln", "log10", "log2", "exp", "sqrt", "abs", "min", "max")
_HINTS = {
    "=": "To compare, write ==.",
    "&": "Write `and`.",
    "|": "Write `or`.",
    "!": "Write `not`.",
    ":": "Write an interaction with *.",
    ",": "Write decimals with a point.",
    **dict.fromkeys("\"'`", "Close the quotes."),
}
_DEFAULT_HINT = 'Multiply with *, and write a name with spaces or signs as column("the name").'


class Token(NamedTuple):
    """A lexeme. `kind` is the name of its group in `TOKEN`."""

    kind: str
    text: str


type Operand = Node | str  # A string literal is valid only beside == or !=, and in column().

_END = Token("end", "")


def parse_expression(text: str, context: str) -> Node:
    """Return the tree of `text`. Errors begin with `context`, such as `line 3: the term`."""
    return Parser(text, context).parse_all()


def _build_token(match: re.Match[str]) -> Token:
    kind = str(match.lastgroup)
    text = match[kind]
    if kind == "identifier" and text.lower() in {"and", "or", "not"}:
        return Token("symbol", text.lower())
    if kind == "string":
        return Token(kind, text[1:-1].strip())
    return Token(kind, _SYMBOL_ALIASES.get(text, text) if kind == "symbol" else text)


class Parser:
    """The parser of the model term `text`, whose errors begin with `context`."""

    token_pattern = TOKEN
    functions: tuple[str, ...] = _FUNCTIONS

    def __init__(self, text: str, context: str) -> None:
        self._text, self._subject = text, f"{context} {quote_value(text)}"
        if len(text) > limits.TERM_CHARACTERS:
            raise self._build_error(f"is past the limit of {limits.TERM_CHARACTERS:,} characters.")
        self._tokens = deque([*map(_build_token, self.token_pattern.finditer(text)), _END])

    def parse_all(self) -> Node:
        """Return the tree of the whole text."""
        node = self._require_numeric(self._parse_binary(_OR, 0))
        if self._tokens[0] != _END:
            raise self._build_token_error()
        return node

    def _parse_binary(self, min_precedence: int, depth: int) -> Operand:
        self._check_depth(depth)
        left = self._parse_unary(depth + 1)
        while (precedence := self._peek_precedence()) >= min_precedence:
            if precedence == COMPARISON:
                left = self._parse_comparison_chain(left, depth + 1)
                continue
            operator = self._tokens.popleft().text
            right = self._parse_binary(_SIGN if precedence == _POWER else precedence + 1, depth + 1)
            left = self._build_operation(operator, left, right)
        return left

    def _parse_unary(self, depth: int) -> Operand:
        if self._accept_symbol("("):
            inner = self._parse_binary(_OR, depth)
            self._expect_symbol(")")
            return inner
        if self._accept_symbol("not"):
            return self._build_operation("not", self._parse_binary(_NOT, depth))
        if self._accept_symbol("+"):
            return self._require_numeric(self._parse_binary(_SIGN, depth))
        if self._accept_symbol("-"):
            operand = self._parse_binary(_SIGN, depth)
            if isinstance(operand, Constant):
                return Constant(-float(operand.value))
            return self._build_operation("negative", operand)
        return self._parse_atom(depth)

    def _parse_atom(self, depth: int) -> Operand:
        if self._tokens[0].kind in {"symbol", "end"}:
            raise self._build_token_error()
        kind, text = self._tokens.popleft()
        if kind == "number":
            return Constant(float(text.replace("\u2212", "-")))
        if kind == "string":
            return text
        if kind == "identifier" and self._accept_symbol("("):
            return self._parse_call(text.lower(), depth)
        if kind == "identifier" and text.lower() in {"true", "false"}:
            return Constant(text.lower() == "true")
        return ColumnReference(text)

    def _parse_call(self, function: str, depth: int) -> Node:
        if function not in {*self.functions, "column"}:
            raise self._build_error(
                f"calls {quote_value(function)}, which is not a function here."
                f"{suggest_closest(function, self.functions)} The functions are "
                f"{format_list(self.functions)}."
            )
        arguments = [self._parse_binary(_OR, depth)]
        while self._accept_symbol(","):
            arguments.append(self._parse_binary(_OR, depth))
        self._expect_symbol(")")
        if (len(arguments) > 1) != (is_variadic := function in {"min", "max"}):
            expected = "two or more values" if is_variadic else "one value"
            raise self._build_error(f"should give {function} {expected}.")
        if function != "column":
            return self._build_operation("log" if function == "ln" else function, *arguments)
        if not isinstance(arguments[0], str):
            raise self._build_error('needs quotes around the name, as in column("heart rate").')
        return ColumnReference(arguments[0])

    def _parse_comparison_chain(self, first: Operand, depth: int) -> Node:
        """Parse `a < b <= c` as `a < b and b <= c`."""
        operands, operators = [first], []
        while self._peek_precedence() == COMPARISON:
            operators.append(self._tokens.popleft().text)
            operands.append(self._parse_binary(_SUM, depth))
        # An inner operand is evaluated twice, so nested chains would take exponential time.
        if any(map(_has_conjunction, operands[1:-1])):
            raise self._build_error(
                "chains comparisons around another condition. Join them with `and`."
            )
        pairs = zip(operators, pairwise(operands), strict=True)
        nodes = [self._build_comparison(operator, *pair) for operator, pair in pairs]
        return nodes[0] if len(nodes) == 1 else self._build_operation("and", *nodes)

    def _build_comparison(self, operator: str, left: Operand, right: Operand) -> Node:
        if operator == "!=":
            return self._build_operation("not", self._build_comparison("==", left, right))
        for sides in [(left, right), (right, left)] if operator == "==" else []:
            match sides:
                case operand, Constant(bool(is_true)):
                    return self._build_operation("truth" if is_true else "not", operand)
                case ColumnReference(column), str(category) | Constant(category):
                    return CategoryTest(column, category)
        return self._build_operation(operator, left, right)

    def _build_operation(self, operator: str, *operands: Operand) -> Node:
        node = Operation(operator, tuple(map(self._require_numeric, operands)))
        self._check_depth(measure_depth(node))
        return node

    def _require_numeric(self, operand: Operand) -> Node:
        if isinstance(operand, str):
            raise self._build_error(
                f"uses the text {quote_value(operand)} as a number. Text can only be compared with "
                'a column, by == or !=. For a column\'s name, write column("the name").'
            )
        return operand

    def _peek_precedence(self) -> int:
        kind, text = self._tokens[0]
        return _PRECEDENCE.get(text, -1) if kind == "symbol" else -1

    def _accept_symbol(self, symbol: str) -> bool:
        if is_next := self._tokens[0] == Token("symbol", symbol):
            self._tokens.popleft()
        return is_next

    def _expect_symbol(self, symbol: str) -> None:
        if not self._accept_symbol(symbol):
            raise self._build_token_error()

    def _check_depth(self, depth: int) -> None:
        if depth > limits.TERM_DEPTH:
            raise self._build_error(
                f"is nested past the limit of {limits.TERM_DEPTH} levels. Split it."
            )

    def _build_token_error(self) -> CalcheckError:
        token = self._tokens[0]
        if token == _END:
            return self._build_error("ends too soon. Check its brackets and its last operator.")
        hint = _HINTS.get(token.text, _DEFAULT_HINT)
        return self._build_error(f"has an unexpected {quote_value(token.text)}. {hint}")

    def _build_error(self, problem: str) -> CalcheckError:
        return CalcheckError(f"{self._subject} {problem}")


def _has_conjunction(node: Operand) -> bool:
    return isinstance(node, Operation) and (
        node.operator == "and" or any(map(_has_conjunction, node.operands))
    )
