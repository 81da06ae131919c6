"""An update as an SQL query, in the subset that SQLite, DuckDB and PostgreSQL share."""

from collections.abc import Mapping
from decimal import Decimal
from typing import ClassVar

from calcheck.output.export.language import ARITHMETIC_TEMPLATES, Language
from calcheck.output.export.tree import Expression, Operation

TABLE_ALIAS = "predictions"


class Sql(Language):
    """A subquery holds the stages, so that their names neither clash with columns nor show."""

    comment_prefix = "-- "
    conjunction = " AND "
    database_name: ClassVar[str] = "SQLite, DuckDB or PostgreSQL"
    # Without it, each output column repeats the stages in a scalar subquery.
    has_lateral_join: ClassVar[bool] = False
    trim_zeros_template: ClassVar[str] = "RTRIM({0}, '0')"
    templates: ClassVar[Mapping[Operation, str]] = {
        **ARITHMETIC_TEMPLATES,
        # SQLite casts any word to 0.
        "number": "CASE WHEN {0} = CAST({0} AS DOUBLE PRECISION) "
        "THEN CAST({0} AS DOUBLE PRECISION) END",
        "parse_number": "CASE WHEN {0} <> '' AND LTRIM({0}, '0123456789.e+-') = '' "
        "THEN CAST({0} AS DOUBLE PRECISION) END",
        "label": "TRIM(CAST({0} AS TEXT), ' ')",
        "text_or_empty": "COALESCE({0}, '')",
        "is_number": "{0} IS NOT NULL",
        "lower": "LOWER({0})",
        "missing": "NULL",
        "if": "CASE WHEN {0} THEN {1} ELSE {2} END",
        "square": "POWER({0}, 2)",
        "ln": "LN({0})",
        "exp": "EXP({0})",
        "abs": "ABS({0})",
        "floor": "FLOOR({0})",
        # SQLite, and SQL Server before 2022, have no LEAST or GREATEST.
        "min": "CASE WHEN {0} > {1} THEN {1} ELSE {0} END",
        "max": "CASE WHEN {0} < {1} THEN {1} ELSE {0} END",
        "less": "{0} < {1}",
        "equal": "{0} = {1}",
        "unequal": "{0} <> {1}",
        "between": "{0} BETWEEN {1} AND {2}",
    }

    def describe_usage(self) -> list[str]:
        """Return the target database, and where to substitute the table's name."""
        return [f"A query for {self.database_name}. Put your table's name in place of your_table."]

    def render_program(self) -> str:
        """Return a query for every row and column of the table, and the updated risk."""
        stages = []
        for index, stage in enumerate(self.program.stages, 1):
            values = self.render_stage(stage)
            query = values if index == 1 else f"*, {values} FROM stage{index - 1}"
            stages.append(f"    stage{index} AS (SELECT {query})")
        with_clause, source = "WITH\n" + ",\n".join(stages), f"FROM stage{len(stages)}"
        if self.has_multiple_results and self.has_lateral_join:
            return (
                f"SELECT {TABLE_ALIAS}.*, updated.*\nFROM your_table AS {TABLE_ALIAS}\n"
                f"CROSS JOIN LATERAL (\n  {with_clause}\n  SELECT\n  {self.render_select_list()}\n"
                f"  {source}\n) AS updated;"
            )
        subqueries = ", ".join(
            f"(\n  {with_clause}\n  SELECT {code}\n  {source}\n) AS {self.quote_identifier(column)}"
            for column, code in self.render_results().items()
        )
        return f"SELECT {TABLE_ALIAS}.*, {subqueries}\nFROM your_table AS {TABLE_ALIAS};"

    def render_select_list(self) -> str:
        """Return the select list that defines the output columns."""
        return ",\n  ".join(
            f"{code}\n  AS {self.quote_identifier(column)}"
            for column, code in self.render_results().items()
        )

    def render_stage(self, stage: Mapping[str, Expression]) -> str:
        """Return the select list that defines the named values of `stage`."""
        return ",\n      ".join(
            f"{self.render(value)} AS {self.get_alias(name)}" for name, value in stage.items()
        )

    def get_alias(self, name: str) -> str:
        """Return the column alias of the stage value `name`."""
        return name

    def quote_identifier(self, name: str) -> str:
        """Return `name` as a delimited identifier."""
        return '"' + name.replace('"', '""') + '"'

    def render_number(self, value: float) -> str:
        """Return `value`, with an exponent if fractional, or DuckDB would parse a DECIMAL."""
        digits = super().render_number(value)
        return f"{digits}e0" if "." in digits and "e" not in digits else digits

    def render_string(self, value: str) -> str:
        """Return `value` as a standard literal, in which a backslash is an ordinary character."""
        return "'" + value.replace("'", "''") + "'"

    def render_cell(self, column: str) -> str:
        """Return `column` qualified by its table, or SQLite would read an unknown one as text."""
        return f"{TABLE_ALIAS}.{self.quote_identifier(column)}"

    def render_category(self, text: str, numeric_categories: list[str]) -> str:
        """Map `text` from a DECIMAL, such as 1.50 or 2.00, to 1.5 or 2 in `numeric_categories`."""
        cases = " ".join(
            f"WHEN {self.render_string(_format_decimal(label))} THEN {self.render_string(label)}"
            for label in numeric_categories
        )
        trimmed_text = self.trim_zeros_template.format(text)
        return f"CASE {trimmed_text} {cases} ELSE {text} END" if cases else text

    def render_membership(self, text: str, labels: list[str]) -> str:
        """Return an IN test of `text` against `labels`."""
        return f"{text} IN ({self.render_list(labels)})"

    def render_lookup(self, text: str, numbers: dict[str, float]) -> str:
        """Return a simple CASE on `text` over `numbers`."""
        cases = " ".join(
            f"WHEN {self.render_string(label)} THEN {self.render_number(number)}"
            for label, number in numbers.items()
        )
        return f"CASE {text} {cases} ELSE 0 END" if cases else "0"

    def render_step_lookup(self, value: str, cuts: list[float], heights: list[float]) -> str:
        """Return a searched CASE on `value`, with a line for each of `cuts` and `heights`."""
        cases = "".join(
            f"\n    WHEN {value} < {self.render_number(cut)} THEN {self.render_number(height)}"
            for cut, height in zip(cuts, heights, strict=False)
        )
        return f"CASE{cases}\n    ELSE {self.render_number(heights[-1])} END"


def _format_decimal(category: str) -> str:
    """Return `category` with a decimal point, so that the trimmed integer 20 cannot match 2."""
    digits = f"{Decimal(category):f}"
    return digits if "." in digits else f"{digits}."
