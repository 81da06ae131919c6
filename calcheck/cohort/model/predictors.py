"""A predictor: one column, validated for each way that a model's terms use it."""

from dataclasses import dataclass

from calcheck.cohort.columns.na_category import restore_na_category
from calcheck.cohort.columns.numbers import read_numbers
from calcheck.cohort.model import categories, quantities
from calcheck.cohort.model.categories import Category
from calcheck.formula.tree import CategoryTest, ColumnReference, ColumnUse
from calcheck.readers.table import NA, Column
from calcheck.results.notes import Note
from calcheck.stats.arrays import Floats
from calcheck.storage.parsed_model import ParsedModel
from calcheck.text import normalize_unicode


@dataclass(frozen=True)
class Predictor:
    """A validated column. `cell_values` maps each category in the model to its form in the data."""

    column: Column
    numbers: Floats
    cell_values: dict[Category, Category]
    notes: list[Note]

    def evaluate(self, use: ColumnUse) -> Floats:
        """Return the column's numbers or, if `use` tests for a category, its 0/1 indicator."""
        if isinstance(use, ColumnReference):
            return self.numbers
        return categories.match_rows(self.column, [self.cell_values[use.category]]).astype(float)


def build_predictor(
    name: str, column: Column, parsed: ParsedModel, decimal: str | None, *, allow_absent: bool
) -> Predictor:
    """Return `column` as the predictor `name` of `parsed`, or raise if it would give wrong risks.

    With `allow_absent`, a category that the model tests for need not occur in the column.
    """
    uses, model = parsed.uses[name], parsed.model
    tests = {use.category: uses[use] for use in uses if isinstance(use, CategoryTest)}
    declared = model.levels.get(name, [])
    if NA in (model_categories := [*tests, *declared]):
        column = restore_na_category(column)
    number_by_text = categories.parse_numeric(
        [*model_categories, *column.cells.text_by_key.values()]
    )
    cell_values = {
        value: number_by_text.get(value, normalize_unicode(value))
        if isinstance(value, str)
        else value
        for value in model_categories
    }
    column = quantities.replace_text(column, number_by_text)
    tested = {cell_values[category]: location for category, location in tests.items()}
    if not any(isinstance(value, str) for value in cell_values.values()):
        column = quantities.convert_booleans(column)
    numbers, notes = column.cells.numbers, []
    if location := uses.get(ColumnReference(name)):
        numbers = quantities.read_quantity(column, decimal, location)
    elif not column.cells.text_by_key:
        numbers = read_numbers(column, decimal)
    if name in model.ranges:
        quantities.check_range(column, model.ranges[name])
    elif not declared:
        quantities.reject_missing_codes(column, [v for v in tested if not isinstance(v, str)])
    if declared:
        categories.check_declared(column, tested, [cell_values[value] for value in declared])
    elif tested:
        notes = categories.check_undeclared(column, tested, allow_absent=allow_absent)
    return Predictor(column, numbers, cell_values, notes)
