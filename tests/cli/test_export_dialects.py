"""The SQL dialects against `calcheck apply`: run where a server exists, and parsed elsewhere."""

import json
import sqlite3
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pytest
import sqlglot

import calcheck
from tests.cli.sql_servers import run_mariadb, run_postgres
from tests.cli.test_export import (
    CASES,
    STORED_DIRECTORY,
    apply_update,
    assert_risks_equal,
    export_code,
    load_recalibrator,
    run_in_database,
)
from tests.support import QUICK, simulate

COVARIATES = [
    {"column": "dose", "levels": ["0", "0.5", "2", "10", "20", "low"]},
    {"column": "smoker", "mean": 0.5, "sd": 0.5, "lowest": 0.0, "highest": 2.0},
    {"column": "treated", "levels": ["false", "true"]},
    {"column": "binary", "levels": ["0", "1"]},
    {"column": "site", "levels": ["Zürich", "zurich", "Zurich", "🏥 1", "1.1.0"]},
]
WEIGHTS = [0.1, 0.2, 0.3, 0.4, 0.5, -0.6, 0.7, -0.15, 0.25, 0.35, 0.45, 0.55]
TYPED_UPDATE = load_recalibrator(
    "v2/revision", covariates=COVARIATES, parameters={"a": -0.5, "b": 0.9, "covariates": WEIGHTS}
)
TYPED_ROWS = [
    (Decimal(risk), Decimal(dose), index % 2 == 0, index < 2, Decimal(index % 2), site)
    for index, (risk, dose, site) in enumerate(
        zip(
            ["0.00", "0.10", "0.25", "0.70", "1.00"],
            ["0.00", "0.50", "2.00", "10.00", "20.00"],
            COVARIATES[-1]["levels"],
            strict=True,
        )
    )
]
ALL_CASES = CASES | {
    "decimal-and-boolean": (
        TYPED_UPDATE,
        ["prediction", *(covariate["column"] for covariate in COVARIATES)],
        TYPED_ROWS,
        [(*TYPED_ROWS[1][:5], "ZURICH"), (Decimal("0.1"), Decimal("1.00"), *TYPED_ROWS[1][2:])],
    ),
}
TEXT_CASE = (
    load_recalibrator("v1/logistic", scale="logit"),
    ["prediction"],
    [("0.2",), (" -3 ",), ("1e-400",)],
    [("",), ("NA",), ("0.2x",), ("1_0",), ("-999",), ("1-2",), ("1e999",)],
)
COLUMN_TYPES = {str: "VARCHAR(100)", bool: "BOOLEAN", Decimal: "NUMERIC(4, 2)"}


def format_literal(value, dialect):
    if value is None or (dialect == "mysql" and value in {np.inf, -np.inf}):
        return "NULL"  # MySQL cannot store an infinity.
    if isinstance(value, bool):
        return str(value)
    text = str(value).replace("'", "''")
    return "'{}'".format(text.replace("\\", "\\\\") if dialect == "mysql" else text)


def make_table_script(names, rows, dialect):
    quote = "`" if dialect == "mysql" else '"'
    columns = [
        f"{quote}{name.replace(quote, 2 * quote)}{quote} "
        + COLUMN_TYPES.get(type(value), "DOUBLE PRECISION")
        for name, value in zip(names, rows[0], strict=True)
    ]
    values = [
        f"({index}, {', '.join(format_literal(value, dialect) for value in row)})"
        for index, row in enumerate(rows)
    ]
    return (
        f"CREATE TEMPORARY TABLE your_table (row_index INTEGER, {', '.join(columns)});\n"
        f"INSERT INTO your_table VALUES {', '.join(values)};\n"
    )


def run_on_server(execute_script, dialect, code, names, rows):
    # Line breaks in a cell would split the client's output, so only the ends of a row are read.
    fields = execute_script(make_table_script(names, rows, dialect) + code)
    risks = [line[-1] for line in fields if len(line) > 1 and is_risk(line[-1])]
    return [None if risk == "NULL" else float(risk) for risk in risks]


def is_risk(field):
    return field == "NULL" or field[:1].isdigit()


def export_case(run_cli, case, *flags):
    update, names, valid_rows, invalid_rows = case
    code = export_code(run_cli, update, "sql", *flags)
    expected = apply_update(run_cli, names, valid_rows) + [None] * len(invalid_rows)
    return code, names, valid_rows + invalid_rows, expected


@pytest.fixture(scope="module")
def postgres():
    with run_postgres() as execute_script:
        yield execute_script


@pytest.fixture(scope="module")
def mysql():
    with run_mariadb() as execute_script:
        yield execute_script


@pytest.mark.slow
@pytest.mark.parametrize("case", [*ALL_CASES, "text"])
@pytest.mark.parametrize("dialect", ["postgres", "mysql"])
def test_a_database_server_equals_apply(run_cli, request, dialect, case):
    execute_script = request.getfixturevalue(dialect)
    case = ALL_CASES.get(case, TEXT_CASE)
    code, names, rows, expected = export_case(run_cli, case, f"--dialect={dialect}")
    assert_risks_equal(run_on_server(execute_script, dialect, code, names, rows), expected)


@pytest.mark.slow
@pytest.mark.parametrize("case", ALL_CASES)
def test_the_default_sql_runs_in_postgres(run_cli, postgres, case):
    code, names, rows, expected = export_case(run_cli, ALL_CASES[case])
    assert_risks_equal(run_on_server(postgres, "postgres", code, names, rows), expected)


@pytest.mark.slow
@pytest.mark.parametrize("dialect", ["postgres", "mysql"])
def test_cut_and_crossed_covariates_on_a_database_server(run_cli, request, dialect):
    outcome, risk = simulate(2000, intercept=0.5)
    rng = np.random.default_rng(1)
    data = {"outcome": outcome, "prediction": risk, "sex": rng.choice(["F", "M"], 2000)}
    data |= {"age": rng.uniform(20, 90, 2000), "creatinine": rng.uniform(0.5, 4, 2000)}
    covariates = ["creatinine:1.1,2.3", "sex+age:30,40,50,60,70"]
    update = calcheck.recalibrate(data=data, method="revision", covariate=covariates, **QUICK)
    rows = [
        (0.2, sex, age, Decimal(creatinine))
        for sex in "FM"
        for age in (29.9, 30, 65, 70, None)
        for creatinine in ("1.09", "1.10", "2.30")
    ]
    names = ["prediction", "sex", "age", "creatinine"]
    case = json.loads(update.to_json())["recalibrator"], names, rows, []
    code, names, rows, expected = export_case(run_cli, case, f"--dialect={dialect}")
    execute_script = request.getfixturevalue(dialect)
    assert_risks_equal(run_on_server(execute_script, dialect, code, names, rows), expected)


@pytest.mark.parametrize("case", ["decimal-and-boolean", "odd-text", "isotonic-percent", "text"])
def test_duckdb_equals_apply(run_cli, case):
    case = ALL_CASES.get(case, TEXT_CASE)
    code, names, rows, expected = export_case(run_cli, case, "--dialect=duckdb")
    with duckdb.connect(":memory:") as database:
        database.execute(make_table_script(names, rows, "duckdb"))
        assert_risks_equal([row[-1] for row in database.execute(code).fetchall()], expected)


def test_sqlite_equals_apply(run_cli):
    code, names, rows, expected = export_case(run_cli, CASES["odd-text"], "--dialect=sqlite")
    assert_risks_equal(run_in_database(sqlite3.connect(":memory:"), code, names, rows), expected)


@pytest.mark.parametrize("case", ["decimal-and-boolean", "odd-text", "class-percent"])
@pytest.mark.parametrize("dialect", ["sqlserver", "bigquery", "snowflake"])
def test_other_dialects_equal_apply_after_translation_to_duckdb(run_cli, dialect, case):
    code, names, rows, expected = export_case(run_cli, ALL_CASES[case], f"--dialect={dialect}")
    query = sqlglot.parse_one(code, read="tsql" if dialect == "sqlserver" else dialect)
    # DuckDB compares text as binary, as the collation in the SQL Server query does.
    while collation := query.find(sqlglot.exp.Collate):
        collation.replace(collation.this)
    # sqlglot leaves N'...' and NCHAR as they are, and omits the ON clause of a CROSS APPLY.
    for literal in list(query.find_all(sqlglot.exp.National)):
        literal.replace(sqlglot.exp.Literal.string(literal.this))
    code = query.sql("duckdb", comments=False).replace("INNER JOIN", "CROSS JOIN")
    with duckdb.connect(":memory:") as database:
        database.execute(make_table_script(names, rows, "duckdb"))
        result = sorted(database.execute(code.replace("NCHAR(", "CHR(")).fetchall())
    assert len(result[0]) == len(names) + 2
    assert_risks_equal([row[-1] for row in result], expected)


def test_a_dialect_implies_sql_and_excludes_other_languages(run_cli, run_refused):
    path = STORED_DIRECTORY / "v1/logistic.recalibrator.json"
    assert "MariaDB" in run_cli("export", path, "--dialect=mysql").stdout
    assert "only to SQL" in run_refused(path, "--to=r", "--dialect=mysql", command="export")
    assert "--to" in run_refused(path, command="export")


def test_the_python_function_returns_what_the_command_prints(run_cli):
    update = calcheck.recalibrate(*simulate(1000, intercept=1), **QUICK)
    update.write("update", plots=False)
    path = Path("update/recalibrator.json")
    expected = run_cli("export", path, "--dialect=postgres").stdout
    for source in (update, update.recalibrator, path):
        assert calcheck.export(source, to="sql", dialect="postgres") == expected
    assert calcheck.export(update, "r", output="update.R") == Path("update.R").read_text()
    for arguments, message in [
        ({"to": "java"}, "language must be"),
        ({"dialect": "oracle"}, "dialect must be"),
        ({"to": "r", "output": path}, "is an input"),
    ]:
        with pytest.raises(calcheck.CalcheckError, match=message):
            calcheck.export(path, **arguments)
    assert json.loads(path.read_text())["method"] == update.method
