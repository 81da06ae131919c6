"""Evaluating the conditions of `where` in every row, in the three-valued logic of SQL."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from calcheck.cohort.columns.dates import read_dates
from calcheck.cohort.columns.instants import read_instants
from calcheck.cohort.columns.missing_codes import select_column_codes
from calcheck.cohort.columns.numbers import read_numbers
from calcheck.cohort.model.quantities import BOOLEAN_VALUES
from calcheck.errors import CalcheckError
from calcheck.formula.evaluator import apply_operator
from calcheck.formula.tree import CategoryTest, ColumnReference, Constant, Node, Operation
from calcheck.readers.memory import MemoryTable
from calcheck.readers.table import MISSING_TOKENS, NA, Column, ColumnData, ColumnKind, NumberFormat
from calcheck.readers.table_view import select_cells
from calcheck.settings.durations import SECONDS_PER_DAY
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats, Ints, Mask, as_array
from calcheck.text import normalize_unicode

type NamedRequest = tuple[str, ColumnKind]  # A column as a condition names it, and its kind.

# As a number, such a code would lose its leading zeros or its last digits.
_EXACT_CODE = re.compile(r"0\d[\d.]*|\d{16,}")
_NUMBER_LIKE = re.compile(r"[-+\u2212\d\s.,%e]*\d[\s.%]*|[-+]?inf(inity)?", re.IGNORECASE)
_LOGICAL_OPERATORS = {"and", "or", "not", "truth"}


def iter_requests(node: Node, settings: DataSettings) -> Iterator[NamedRequest]:
    """Yield each column that the condition `node` reads under `settings`, from left to right."""
    match node:
        case Operation("date", (ColumnReference(name),)):
            yield name, ColumnKind.DATES
        case Operation(_, operands):
            for operand in operands:
                yield from iter_requests(operand, settings)
        case CategoryTest(name, str(text)) if _EXACT_CODE.fullmatch(text):
            yield name, ColumnKind.TEXT
        case CategoryTest(name, str(text)) if _is_plain_label(name, text, settings):
            yield name, ColumnKind.KEYS  # The fastest kind, as it tries to parse no number.
        case CategoryTest(name) | ColumnReference(name):
            # Hashes need no second pass for the texts, but missing-value codes are matched by text.
            has_codes = select_column_codes(name, settings.missing)
            yield name, ColumnKind.NUMBERS if has_codes else ColumnKind.PROFILE


def _is_plain_label(name: str, text: str, settings: DataSettings) -> bool:
    """Return whether only a cell with exactly `text` can match it in the column `name`."""
    is_special = text.lower() in {*BOOLEAN_VALUES, *MISSING_TOKENS} or _NUMBER_LIKE.fullmatch(text)
    return not (is_special or select_column_codes(name, settings.missing))


@dataclass
class ConditionEvaluator:
    """Evaluates conditions on `columns`. A value is 1, 0, or NaN where it is undefined.

    By column name, `labels` holds any value labels of a statistical file, and `non_numeric_rows`
    collects the rows with text where a number was needed.
    """

    columns: dict[NamedRequest, Column]
    labels: dict[str, ColumnData]
    settings: DataSettings
    non_numeric_rows: dict[str, Mask] = field(default_factory=dict)

    def evaluate_all(self, conditions: Sequence[Node]) -> Floats:
        """Return the conjunction of `conditions` in each row."""
        row_count = len(next(iter(self.columns.values())).cells.keys)
        return self._evaluate_truth(Operation("and", tuple(conditions)), np.ones(row_count, bool))

    def _evaluate_truth(self, node: Node, rows: Mask) -> Floats:
        """Return the value of the condition `node`, which is validated only in `rows`."""
        if isinstance(node, ColumnReference):
            return self._read_flags(node, rows)
        values = self._evaluate_node(node, rows)
        is_arithmetic = not isinstance(node, CategoryTest) and not _is_logical(node)
        if is_arithmetic and (rows & (values != 0) & (values != 1) & ~np.isnan(values)).any():
            raise CalcheckError(
                f"{format_setting('where')} uses a number as a condition. Write a whole "
                "comparison on each side of `and` and `or`, or a list: ward in (1, 2)."
            )
        return values

    def _evaluate_node(self, node: Node, rows: Mask) -> Floats:
        match node:
            case Constant(value):
                return np.broadcast_to(float(value), len(rows))
            case ColumnReference():
                return self._read_numbers(node, rows)
            case CategoryTest():
                return self._match_categories([node])
            case Operation("missing", (operand,)):
                return self._get_column(operand).cells.is_missing.astype(float)
            case Operation("date"):
                return self._read_days(node, rows)
            case Operation("and" | "or"):
                return self._evaluate_connective(node, rows)
        evaluate = self._evaluate_truth if _is_logical(node) else self._evaluate_node
        return apply_operator(node.operator, (evaluate(item, rows) for item in node.operands))

    def _evaluate_connective(self, node: Operation, rows: Mask) -> Floats:
        """Evaluate `and` or `or`. One decisive operand overrides an undefined one."""
        decisive = float(node.operator == "or")
        tests = [item for item in node.operands if isinstance(item, CategoryTest)]
        requests = set(iter_requests(node, self.settings))
        if decisive and len(tests) == len(node.operands) and len(requests) == 1:
            return self._match_categories(tests)
        is_decided, is_undefined = np.zeros((2, len(rows)), bool)
        # Dates come last, so that they are parsed only in the rows that are still undecided.
        for operand in sorted(node.operands, key=self._reads_dates):
            values = self._evaluate_truth(operand, rows & ~is_decided)
            is_decided |= values == decisive
            is_undefined |= np.isnan(values)
        return np.where(is_decided, decisive, np.where(is_undefined, np.nan, 1 - decisive))

    def _reads_dates(self, node: Node) -> bool:
        return any(kind is ColumnKind.DATES for _, kind in iter_requests(node, self.settings))

    def _get_column(self, leaf: Node) -> Column:
        return self.columns[next(iter_requests(leaf, self.settings))]

    def _match_categories(self, tests: Sequence[CategoryTest]) -> Floats:
        """Return whether the one column of `tests` equals any of their categories."""
        request = next(iter_requests(tests[0], self.settings))
        categories, column = [test.category for test in tests], self.columns[request]
        is_match = _match_values(column, request[1], categories)
        if labels := self.labels.get(column.name):
            is_match |= labels.match_text(categories.__contains__) & ~column.cells.is_missing
        return np.where(column.cells.is_missing & ~is_match, np.nan, is_match)

    def _read_flags(self, node: ColumnReference, rows: Mask) -> Floats:
        request = next(iter_requests(node, self.settings))
        column = self.columns[request]
        is_true, is_false = (
            _match_values(column, request[1], words) for words in [("true", "yes"), ("false", "no")]
        )
        if (is_invalid := rows & ~(is_true | is_false | column.cells.is_missing)).any():
            raise column.build_error(
                f"is used as a condition in {format_setting('where')}, but is neither true nor "
                f"false at {column.locate_row(int(is_invalid.argmax()))}. Compare it with a value."
            )
        return np.where(is_true | is_false, is_true, np.nan)

    def _read_numbers(self, node: ColumnReference, rows: Mask) -> Floats:
        column = self._get_column(node)
        if (is_text := rows & (column.cells.keys != 0)).any():
            self.non_numeric_rows[column.name] = is_text | self.non_numeric_rows.get(
                column.name, False
            )
        # Text is reported later, and only if it leaves the whole condition undefined.
        numeric_cells = replace(column.cells, keys=np.broadcast_to(np.uint64(0), len(rows)))
        return read_numbers(replace(column, cells=numeric_cells), self.settings.decimal)

    def _read_days(self, node: Node, rows: Mask) -> Floats:
        column, indices = self._get_column(node), np.flatnonzero(rows)
        selected = Column(
            column.name,
            select_cells(column.cells, indices),
            lambda row: column.locate_row(int(indices[row])),
        )
        values = np.full(len(rows), np.nan)
        if column.cells.number_formats is not None:  # It was read as `ColumnKind.INSTANTS`.
            values[indices] = np.floor(read_instants(selected, None).seconds / SECONDS_PER_DAY)
        else:
            days = read_dates(selected, self.settings.time_format).days
            values[indices] = np.where(np.isnat(days), np.nan, days.astype(np.int64))
        return values


def _is_logical(node: Node) -> bool:
    return isinstance(node, Operation) and node.operator in _LOGICAL_OPERATORS


def _match_values(column: Column, kind: ColumnKind, values: Sequence[str | float]) -> Mask:
    """Return the mask of the rows in which `column`, read as `kind`, holds one of `values`."""
    numbers = [value for value in values if not isinstance(value, str)]
    texts = [normalize_unicode(value) for value in values if isinstance(value, str)]
    for word in [text.lower() for text in texts if text.lower() in BOOLEAN_VALUES]:
        texts += [word, word.title(), word.upper()]  # Each program has its own spelling.
        numbers += [BOOLEAN_VALUES[word]] if word in {"true", "false"} else []
    texts += [
        spell(word)
        for number, word in [(1, "true"), (0, "false")]
        for spell in (str.lower, str.title, str.upper)
        if number in values and column.cells.keys.any()
    ]
    keys: Ints = np.empty(0, np.uint64)
    if texts:  # Literals are parsed as cells are, so that '24' is 24 and equal texts share a key.
        (literals,) = MemoryTable([column.name], [np.array(texts, object)]).read_columns(
            [(0, kind)]
        )
        numbers, keys = [*numbers, *literals.numbers.tolist()], literals.keys[literals.keys != 0]
    is_match = np.isin(column.cells.numbers, numbers) | np.isin(column.cells.keys, keys)
    return as_array(is_match | column.match_format(NumberFormat.NA) if NA in texts else is_match)
