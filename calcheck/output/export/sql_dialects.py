"""How each database differs from the portable SQL: casts, quoting and the form of the query."""

import re
from collections.abc import Mapping
from typing import ClassVar

from calcheck.output.export.sql import TABLE_ALIAS, Sql
from calcheck.output.export.tree import Operation

# No backslashes, whose meaning depends on the server's mode. Braces are doubled for str.format.
_NUMBER_PATTERN = "'^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{{1,3}})?$'"
_LEAST_AND_GREATEST: Mapping[Operation, str] = {
    "min": "LEAST({0}, {1})",
    "max": "GREATEST({0}, {1})",
}


def _make_text_templates(label: str, parse_number: str) -> dict[Operation, str]:
    """Return templates that read a column of any type through its text, `label`."""
    number = parse_number.replace("{0}", label)
    return {"label": label, "parse_number": parse_number, "number": number}


def _escape_string(value: str, quote: str) -> str:
    """Return `value` between `quote` characters, with backslash escapes."""
    escaped = value.replace("\\", "\\\\").replace(quote, f"\\{quote}")
    escaped = re.sub(r"[\x00-\x1f]", lambda match: f"\\x{ord(match[0]):02x}", escaped)
    return f"{quote}{escaped}{quote}"


class Sqlite(Sql):
    """The portable SQL already accepts a value of any type in SQLite."""

    database_name = "SQLite with its math functions"


class DuckDb(Sql):
    """Reading through text widens the FLOAT 0.7 to the DOUBLE 0.7, as `apply` does."""

    database_name = "DuckDB"
    has_lateral_join = True
    templates: ClassVar[Mapping[Operation, str]] = {
        **Sql.templates,
        **_make_text_templates(
            Sql.templates["label"],
            f"CASE WHEN REGEXP_MATCHES({{0}}, {_NUMBER_PATTERN}) THEN CAST({{0}} AS DOUBLE) END",
        ),
    }


class Postgres(Sql):
    """PostgreSQL raises errors for a failed cast, an overflow and an underflow."""

    database_name = "PostgreSQL"
    has_lateral_join = True
    templates: ClassVar[Mapping[Operation, str]] = {
        **Sql.templates,
        **_LEAST_AND_GREATEST,
        **_make_text_templates(
            Sql.templates["label"],
            f"CASE WHEN {{0}} ~ {_NUMBER_PATTERN} THEN CASE "
            "WHEN ABS(CAST({0} AS NUMERIC)) < 1e-307 THEN 0 "
            "WHEN ABS(CAST({0} AS NUMERIC)) < 1e150 THEN CAST({0} AS DOUBLE PRECISION) END END",
        ),
    }

    def render_string(self, value: str) -> str:
        """Return `value` as a literal that does not depend on standard_conforming_strings."""
        if "\\" in value:
            return "E" + super().render_string(value.replace("\\", "\\\\"))
        return super().render_string(value)


class MySql(Sql):
    """The stages are inlined, as MariaDB has no LATERAL join or correlated WITH clause."""

    database_name = "MySQL 8 or MariaDB"
    trim_zeros_template = "TRIM(TRAILING '0' FROM {0})"
    templates: ClassVar[Mapping[Operation, str]] = {
        **Sql.templates,
        **_LEAST_AND_GREATEST,
        **_make_text_templates(
            # The default collation ignores case and accents.
            "TRIM(CONVERT({0} USING utf8mb4) COLLATE utf8mb4_bin)",
            f"CASE WHEN {{0}} REGEXP {_NUMBER_PATTERN} THEN CAST({{0}} AS DOUBLE) END",
        ),
    }

    def render_program(self) -> str:
        """Return a query in which each output column is one expression."""
        return (
            f"SELECT {TABLE_ALIAS}.*,\n  {self.render_select_list()}\n"
            f"FROM your_table AS {TABLE_ALIAS};"
        )

    def render_name(self, name: str) -> str:
        """Return the expression that defines the stage value `name`."""
        value = next(stage[name] for stage in self.program.stages if name in stage)
        return (
            f"\n    {self.render(value)}" if name in self.program.stages[0] else self.render(value)
        )

    def quote_identifier(self, name: str) -> str:
        """Return `name` in backticks."""
        return "`" + name.replace("`", "``") + "`"

    def render_string(self, value: str) -> str:
        """Return `value` as a literal that is independent of NO_BACKSLASH_ESCAPES and SET NAMES."""
        if value.isascii() and value.isprintable() and "\\" not in value:
            return super().render_string(value)
        return f"_utf8mb4 X'{value.encode().hex()}'"

    def render_step_lookup(self, value: str, cuts: list[float], heights: list[float]) -> str:
        """Return a binary search of `cuts` for `heights`, evaluating the inlined `value` once."""
        cases = "".join(
            f"\n    WHEN {index} THEN {self.render_number(height)}"
            for index, height in enumerate(heights)
        )
        return f"CASE INTERVAL({value}, {self.render_list(cuts)}){cases} END"


class SqlServer(Sql):
    """Each stage is a CROSS APPLY, as a subquery cannot have a WITH clause."""

    database_name = "SQL Server"
    # RTRIM takes no second argument before SQL Server 2022.
    trim_zeros_template = "REPLACE(RTRIM(REPLACE({0}, '0', ' ')), ' ', '0')"
    templates: ClassVar[Mapping[Operation, str]] = {
        **Sql.templates,
        "label": "LTRIM(RTRIM(CAST({0} AS NVARCHAR(4000)))) COLLATE Latin1_General_100_BIN2",
        # The empty string casts to 0, and the text of a FLOAT has only six digits.
        "number": "CASE WHEN CAST({0} AS NVARCHAR(4000)) <> '' "
        "THEN TRY_CAST({0} AS DOUBLE PRECISION) END",
        "parse_number": "TRY_CAST(NULLIF({0}, '') AS DOUBLE PRECISION)",
        "ln": "LOG({0})",
    }

    def render_program(self) -> str:
        """Return a query that selects the table's columns and the result, but no stage."""
        stages = "".join(
            f"\nCROSS APPLY (SELECT {self.render_stage(stage)}) AS stage{index}"
            for index, stage in enumerate(self.program.stages, 1)
        )
        return (
            f"SELECT {TABLE_ALIAS}.*,\n  {self.render_select_list()}\n"
            f"FROM your_table AS {TABLE_ALIAS}{stages};"
        )

    def render_name(self, name: str) -> str:
        """Return the variable `name` qualified by its CROSS APPLY alias, so no column hides it."""
        index = next(i for i, stage in enumerate(self.program.stages, 1) if name in stage)
        return f"stage{index}.{name}"

    def quote_identifier(self, name: str) -> str:
        """Return `name` in brackets."""
        return "[" + name.replace("]", "]]") + "]"

    def render_string(self, value: str) -> str:
        """Return `value` as a Unicode literal. A backslash before a line break would join lines."""
        literal = "N" + super().render_string(value)
        joined, count = re.subn(r"[\x00-\x1f]", lambda c: f"', NCHAR({ord(c[0])}), N'", literal)
        return f"CONCAT({joined})" if count else literal


class _Warehouse(Sql):
    """The stages are top-level WITH queries, whose columns the final SELECT excludes."""

    exclude_keyword: ClassVar[str]

    def render_program(self) -> str:
        """Return a query without correlated subqueries."""
        stages, source = [], f"your_table AS {TABLE_ALIAS}"
        for index, stage in enumerate(self.program.stages, 1):
            stages.append(f"  stage{index} AS (SELECT *, {self.render_stage(stage)} FROM {source})")
            source = f"stage{index}"
        aliases = ", ".join(self.get_alias(name) for stage in self.program.stages for name in stage)
        return (
            "WITH\n" + ",\n".join(stages) + f"\nSELECT * {self.exclude_keyword} ({aliases}),\n"
            f"  {self.render_select_list()}\nFROM {source};"
        )

    def get_alias(self, name: str) -> str:
        """Return `name` with a prefix, as it shares a scope with the table's columns."""
        return f"calcheck_{name}"

    def render_name(self, name: str) -> str:
        """Return the alias of the stage value `name`."""
        return self.get_alias(name)

    def render_string(self, value: str) -> str:
        """Return `value` as a literal with backslash escapes."""
        return _escape_string(value, "'")


class BigQuery(_Warehouse):
    """GoogleSQL, in which double quotes delimit a string."""

    database_name = "BigQuery"
    exclude_keyword = "EXCEPT"
    templates: ClassVar[Mapping[Operation, str]] = {
        **Sql.templates,
        "label": "TRIM(CAST({0} AS STRING), ' ')",
        "number": "SAFE_CAST({0} AS FLOAT64)",
        "parse_number": "SAFE_CAST({0} AS FLOAT64)",
    }

    def quote_identifier(self, name: str) -> str:
        """Return `name` in backticks."""
        return _escape_string(name, "`")


class Snowflake(_Warehouse):
    """TRY_CAST takes only text, and the text of a DOUBLE is rounded, so it serves as a guard."""

    database_name = "Snowflake"
    exclude_keyword = "EXCLUDE"
    templates: ClassVar[Mapping[Operation, str]] = {
        **Sql.templates,
        "number": "CASE WHEN TRY_CAST(CAST({0} AS TEXT) AS DOUBLE) IS NOT NULL "
        "THEN CAST({0} AS DOUBLE) END",
        "parse_number": "TRY_CAST({0} AS DOUBLE)",
    }

    def describe_usage(self) -> list[str]:
        """Add how to match columns that were created without quotes."""
        return [
            *super().describe_usage(),
            "If its column names are in upper case, set QUOTED_IDENTIFIERS_IGNORE_CASE = TRUE.",
        ]


DIALECTS: Mapping[str, type[Sql]] = {
    "postgres": Postgres,
    "mysql": MySql,
    "sqlserver": SqlServer,
    "bigquery": BigQuery,
    "snowflake": Snowflake,
    "sqlite": Sqlite,
    "duckdb": DuckDb,
}
