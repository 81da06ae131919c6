"""A stored multicalibration update: `apply`, every export, and validation of the file."""

import json
import math
import sqlite3
from itertools import product
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot

import calcheck
from calcheck.errors import CalcheckError
from tests.cli.sql_servers import run_mariadb, run_postgres
from tests.cli.test_export import run_in_database, run_in_python
from tests.cli.test_export_dialects import run_on_server

NAMES = ["risk", "age", "ward", "smoker"]
# Each term, and an independent implementation in which None is a missing value.
TERMS = {
    "40 <= age < 70 and ward in ('A', 'B')": lambda p, age, ward, smoker: (
        age is not None and 40 <= age < 70 and ward in {"A", "B"}
    ),
    "(age >= 70 or missing(age)) and smoker >= 1": lambda p, age, ward, smoker: (
        (age is None or age >= 70) and smoker == 1
    ),
    "ward not in (\"St John's\", 'A')": lambda p, age, ward, smoker: ward in {"B", "2020-01-01"},
    "ward == '2020-01-01' or not missing(smoker)": lambda p, age, ward, smoker: (
        ward == "2020-01-01" or smoker is not None
    ),
    "(min(max(age, 30), 80) - 60)^2 / 1000": lambda p, age, ward, smoker: (
        age is not None and (min(max(age, 30), 80) - 60) ** 2 / 1000
    ),
    "(min(max(.log_odds, -3), 1) + 2) * (ward != 'A' and .risk < 0.5)": lambda p, age, ward, _: (
        (min(max(math.log(p / (1 - p)), -3), 1) + 2) * (ward not in {None, "A"} and p < 0.5)
    ),
}
WEIGHTS = [0.7, -0.4, 0.3, 0.15, -0.5, 0.2]
LEVELS = ["2020-01-01", "A", "B", "St John's"]
UPDATE = {
    "schema_version": 4,
    "method": "multicalibration",
    "parameters": {"a": -0.2, "b": 0.9, "terms": WEIGHTS},
    "terms": list(TERMS),
    "covariates": [
        {"column": "age", "mean": 60.0, "sd": 15.0, "lowest": 0.0, "highest": 140.0},
        {"column": "ward", "levels": LEVELS},
        {"column": "smoker", "levels": ["0", "1"]},
    ],
    "prediction": "risk",
    "scale": "probability",
    "missing": ["age=-99"],
    "floor": None,
    "ceiling": None,
    "equation": "",
    "sample": {"name": "data.csv", "sha256": None, "n": 1000, "events": 100},
}
ROWS = list(product([0.02, 0.2, 0.5], [None, 20, 40, 70, 95], [None, *LEVELS], [None, 0, 1]))
INVALID_ROWS = [(None, 50, "A", 1), (0.2, 600, "A", 1), (0.2, 50, "a", 1), (0.2, 50, "A", 2)]
SPELLED_ROWS = {
    (0.2, "75", "B", "TRUE"): (0.2, 75, "B", 1),
    (0.2, "-99", "B", "yes"): (0.2, None, "B", 1),
    (0.2, "NA", "", "f"): (0.2, None, None, 0),
    (0.2, "", "A", "1.0"): (0.2, None, "A", 1),
    (0.2, "old", "A", "1"): None,
}


def compute_expected_risk(row):
    terms = sum(w * term(*row) for w, term in zip(WEIGHTS, TERMS.values(), strict=True))
    return 1 / (1 + math.exp(0.2 - 0.9 * math.log(row[0] / (1 - row[0])) - terms))


CASES = {
    "numbers": (
        ROWS + INVALID_ROWS,
        [*map(compute_expected_risk, ROWS), *[None] * len(INVALID_ROWS)],
    ),
    "text": (list(SPELLED_ROWS), [r and compute_expected_risk(r) for r in SPELLED_ROWS.values()]),
}


def write_update(directory, **changes):
    path = Path(directory, "recalibrator.json")
    path.write_text(json.dumps(UPDATE | changes))
    return path


def assert_same_risks(actual, expected):
    np.testing.assert_allclose(np.array(actual, float), np.array(expected, float), atol=1e-12)


def run_export(path, target, rows):
    if target == "python":
        return run_in_python(calcheck.export(path, "python"), NAMES, rows)
    database = (duckdb if target == "duckdb" else sqlite3).connect(":memory:")
    return run_in_database(database, calcheck.export(path, dialect=target), NAMES, rows)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", CASES)
def test_apply_evaluates_each_term(tmp_path, case):
    rows, expected = CASES[case]
    path, frame = write_update(tmp_path), pd.DataFrame(rows, columns=NAMES)
    frame.to_csv(tmp_path / "new.csv", index=False)
    assert_same_risks(calcheck.apply(path, data=frame), expected)
    assert_same_risks(calcheck.apply(path, data=tmp_path / "new.csv"), expected)


@pytest.mark.parametrize("target", ["python", "duckdb", "sqlite"])
@pytest.mark.parametrize("case", CASES)
def test_exported_code_evaluates_each_term(tmp_path, case, target):
    rows, expected = CASES[case]
    assert_same_risks(run_export(write_update(tmp_path), target, rows), expected)


@pytest.mark.parametrize("dialect", ["postgres", "mysql", "sqlserver", "bigquery", "snowflake"])
def test_other_dialects_parse(tmp_path, dialect):
    code = calcheck.export(write_update(tmp_path), dialect=dialect)
    query = sqlglot.parse_one(code, dialect="tsql" if dialect == "sqlserver" else dialect)
    assert set(NAMES) <= {column.name for column in query.find_all(sqlglot.exp.Column)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dialect", "run_server"), [("postgres", run_postgres), ("mysql", run_mariadb)]
)
def test_a_database_server_evaluates_each_term(tmp_path, dialect, run_server):
    code = calcheck.export(write_update(tmp_path), dialect=dialect)
    with run_server() as execute_script:
        for rows, expected in CASES.values():
            # The first row sets the column types, so it must have no missing value.
            first_index = next(i for i, row in enumerate(rows) if None not in row)
            risks = run_on_server(execute_script, dialect, code, NAMES, [rows[first_index], *rows])
            assert_same_risks(risks[1:], expected)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["csv", "dta"])
def test_apply_solves_the_likelihood_equations_of_the_fit(tmp_path, suffix):
    rng, row_count = np.random.default_rng(3), 4000
    frame = pd.DataFrame(
        {
            "prediction": rng.uniform(0.05, 0.4, row_count).round(2),
            "lactate": np.where(rng.random(row_count) < 0.2, np.nan, rng.gamma(2, 1, row_count)),
            "ward": pd.Categorical(rng.choice(LEVELS[1:], row_count)),
        }
    )
    is_high = frame.lactate.isna() | (frame.ward == "St John's")
    frame["outcome"] = (rng.random(row_count) < frame.prediction + 0.35 * is_high).astype(int)
    path = tmp_path / f"data.{suffix}"
    if suffix == "csv":
        frame.to_csv(path, index=False)
    else:
        frame.to_stata(path, write_index=False)
    result = calcheck.recalibrate(data=path, method="multicalibration")
    residual = frame.outcome - calcheck.apply(result, data=path)
    assert {item.column for item in result.recalibrator.covariates} == {"lactate", "ward"}
    # Rounding the coefficients leaves a small score; a misread column would leave about 0.3.
    assert abs(residual.mean()) < 0.002
    assert abs(residual[is_high].mean()) < 0.02


def test_exported_test_cases_are_correct_and_exercise_every_term(tmp_path):
    lines = calcheck.export(write_update(tmp_path), "python").splitlines()
    cases = [line[1:].split(" gives ") for line in lines if line.startswith("#   {")]
    risks = {tuple(json.loads(cells).values()): json.loads(risk) for cells, risk in cases}
    risks = {
        (*row[:3], row[3] and int(row[3])): r for row, r in risks.items() if 0 < (row[0] or 0) < 1
    }
    assert_same_risks(list(risks.values()), list(map(compute_expected_risk, risks)))
    assert all(any(term(*row) for row in risks) for term in TERMS.values())


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("age", [600.0], "is outside 0 to 140"),
        ("age", np.linspace(2, 9, 30), "Check its unit"),
        ("ward", ["C"], "category that the update was not fitted on"),
    ],
)
def test_apply_warns_of_a_changed_unit_or_category(tmp_path, column, values, message):
    frame = pd.DataFrame({"risk": 0.2, "age": 50, "ward": "A", "smoker": 1} | {column: values})
    with pytest.warns(Warning, match=message):
        calcheck.apply(write_update(tmp_path), data=frame)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("age >=", "ends too soon"),
        ("weight > 3", "not in `covariates`"),
        ("ward == 'C'", "not a level of 'ward'"),
        ("age == 'old'", "not a level of 'age'"),
        ("ward * 2", "categories of 'ward' as numbers"),
        ("log(age)", "not a function here"),
        ("1 / age", "non-zero constant"),
        ("age ^ 900", "exponent 2"),
        ("age * 1e999", "too large"),
        ("min(age, 1, 2)", "two values"),
        ("min(" * 13 + "age" + ", 1)" * 13, "limit of 12 levels"),
        ("3", "reads no column"),
    ],
)
def test_an_edited_term_is_refused(tmp_path, term, message):
    with pytest.raises(CalcheckError, match=f"damaged.*{message}"):
        calcheck.export(write_update(tmp_path, terms=[term, *list(TERMS)[1:]]), "python")


@pytest.mark.parametrize(
    "changes",
    [
        {"terms": list(TERMS)[1:]},
        {"terms": []},
        {"covariates": UPDATE["covariates"] * 2},
        {"covariates": [{"column": "age"}, *UPDATE["covariates"][1:]]},
        {"method": "logistic", "parameters": {"a": 0, "b": 1}, "covariates": []},
    ],
)
def test_inconsistent_fields_are_refused(tmp_path, changes):
    with pytest.raises(CalcheckError, match="damaged"):
        calcheck.export(write_update(tmp_path, **changes), "python")
