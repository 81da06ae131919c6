"""Parsing a row condition: a model term, plus `in`, `missing()`, dates and names like `.row`."""

import re
from collections.abc import Collection
from datetime import date

from calcheck.formula.parser import COMPARISON, TOKEN, Operand, Parser, Token
from calcheck.formula.rules import format_column, quote_literal
from calcheck.formula.tree import CategoryTest, ColumnReference, Constant, Node, Operation

WITHHELD = "<withheld>"
"""Replaces each literal of a condition on an identifier."""

_CONDITION_TOKEN = re.compile(
    TOKEN.pattern.replace("(?P<identifier>", r"(?P<identifier>\.?"), re.VERBOSE
)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_BOOLEAN_OPERATORS = {"and", "or", "not", "truth", "missing", "==", "<", "<=", ">", ">="}
_EPOCH = date(1970, 1, 1)


def parse_condition(text: str, context: str) -> Node:
    """Return the tree of the condition `text`. Errors begin with `context`.

    The operators `missing` and `date` take one column, and a date is in days since 1970.
    """
    return ConditionParser(text, context).parse_all()


def withhold_literals(text: str) -> str:
    """Return the condition `text` with `WITHHELD` for each number and string that is a value."""

    def replace_token(match: re.Match[str]) -> str:
        is_name = re.search(r"\bcolumn\s*\(\s*$", text[: match.start()], re.IGNORECASE)
        return WITHHELD if match.lastgroup in {"number", "string"} and not is_name else match[0]

    return _CONDITION_TOKEN.sub(replace_token, text)


def format_equality(column: str, value: str) -> str:
    """Return the condition that `column` equals `value`, in the syntax of `parse_condition`."""
    return f"{format_column(column)} == {quote_literal(value)}"


def join_conditions(conditions: Collection[str]) -> str:
    """Return the conjunction of `conditions` as one expression."""
    return " and ".join(
        f"({text})" if len(conditions) > 1 and " or " in text.lower() else text
        for text in conditions
    )


class ConditionParser(Parser):
    """The parser of a row condition."""

    token_pattern = _CONDITION_TOKEN
    functions = (*Parser.functions, "missing")

    def parse_all(self) -> Node:
        """Return the tree of the whole text, which must be a condition."""
        if WITHHELD in self._text:
            raise self._build_error("is from a result, which withholds identifiers. Restore them.")
        for match in _CONDITION_TOKEN.finditer(self._text):
            if match["number"] and (day := _ISO_DATE.match(self._text, match.start())):
                raise self._build_error(f"needs quotes around the date, as in '{day[0]}'.")
        node = super().parse_all()
        is_arithmetic = isinstance(node, Operation) and node.operator not in _BOOLEAN_OPERATORS
        if is_arithmetic or isinstance(node, Constant):
            raise self._build_error("is not a condition. Compare a column, as in age >= 18.")
        return node

    def _peek_precedence(self) -> int:
        return COMPARISON if self._count_membership_tokens() else super()._peek_precedence()

    def _count_membership_tokens(self) -> int:
        """Return 1 if the next token is `in`, 2 if the next two are `not in`, and otherwise 0."""
        offset = int(self._tokens[0] == Token("symbol", "not"))
        kind, text = self._tokens[offset]
        return offset + 1 if (kind, text.lower()) == ("identifier", "in") else 0

    def _parse_comparison_chain(self, first: Operand, depth: int) -> Node:
        if not (token_count := self._count_membership_tokens()):
            return super()._parse_comparison_chain(first, depth)
        for _ in range(token_count):
            self._tokens.popleft()
        if not (isinstance(first, ColumnReference) and self._accept_symbol("(")):
            raise self._build_error("should use `in` as in ward in ('A', 'B').")
        tests: list[Node] = []
        while not tests or (self._accept_symbol(",") and self._tokens[0] != Token("symbol", ")")):
            tests.append(self._build_comparison("==", first, self._parse_unary(depth)))
        self._expect_symbol(")")
        node = self._build_operation("or", *tests)
        return node if token_count == 1 else self._build_operation("not", node)

    def _build_comparison(self, operator: str, left: Operand, right: Operand) -> Node:
        if self._count_membership_tokens():
            raise self._build_error("chains `in` to a comparison. Join them with `and`.")
        match left, right:
            case ColumnReference(), str(text) if operator != "!=":
                return self._compare_with_text(operator, left, text)
            case str(text), ColumnReference() if operator != "!=":
                mirrored = operator.translate(str.maketrans("<>", "><"))
                return self._compare_with_text(mirrored, right, text)
        return super()._build_comparison(operator, left, right)

    def _compare_with_text(self, operator: str, column: ColumnReference, text: str) -> Node:
        if _ISO_DATE.fullmatch(text):
            try:
                day = Constant(float((date.fromisoformat(text) - _EPOCH).days))
            except ValueError:
                raise self._build_error(f"has '{text}', which is not a valid date.") from None
            return self._build_operation(operator, Operation("date", (column,)), day)
        if operator == "==":
            return CategoryTest(column.column, text)
        raise self._build_error(
            f"compares text by {operator}. Write a number without quotes, or a date without a "
            "time of day, as in '2025-01-31'."
        )

    def _build_operation(self, operator: str, *operands: Operand) -> Node:
        if operator == "missing" and not isinstance(operands[0], ColumnReference):
            raise self._build_error("should give missing a column, as in missing(lactate).")
        return super()._build_operation(operator, *operands)
