"""Exported code, run in real engines, against `calcheck apply`."""

import csv
import io
import json
import re
import sqlite3
from pathlib import Path

import duckdb
import numpy as np
import pytest

from tests.support import ROOT

STORED_DIRECTORY = ROOT / "tests/stored"
RISKS = [0, 1, 1e-300, 1e-9, 0.013, 0.1, 0.5, 0.73, 1 - 1e-12, -1e-6, 1 + 1e-6, None]
VALUES = {
    "probability": (RISKS, [-0.01, 1.5, np.inf]),
    "percent": ([None if p is None else 100 * p for p in RISKS], [-1, 101]),
    "logit": ([-1e11, -800, -3.2, 0, 0.4, 45, 88, 1e11, None], [1e13, -np.inf]),
}
SCALES = {
    "intercept": ["probability"],
    "logistic": ["percent"],
    "beta": ["probability", "logit"],
    "spline": ["logit"],
    "isotonic": ["percent"],
}
SPECIAL_TEXT = "a'b\"c\n-- /* */ # \\ {0} %s é\\"


def load_recalibrator(name, **changes):
    content = json.loads((STORED_DIRECTORY / f"{name}.recalibrator.json").read_text())
    return content | changes


def iter_cases():
    """Yield a name, a recalibrator, its columns, valid rows, and rows that must get no risk."""
    for method, scales in SCALES.items():
        for scale in scales:
            valid_rows, invalid_rows = VALUES[scale]
            bounds = {"floor": -7.6, "ceiling": 6.9} if scale == "percent" else {}
            update = load_recalibrator(f"v1/{method}", scale=scale, **bounds)
            yield f"{method}-{scale}", update, ["prediction"], zip(valid_rows), zip(invalid_rows)
    variants = {
        "none": {"method": "none", "parameters": {}, "floor": -5.0},
        "flat-ends": {"parameters": {"a": -1.0, "knots": [-3.1, -1.7, 0.3], "slopes": [0, 1.3, 0]}},
        "one-step": {"method": "isotonic", "parameters": {"cuts": [], "risks": [0.2]}},
        "codes": {"missing": ["prediction=0.5", "other=0.1", "unknown"]},
    }
    for name, changes in variants.items():
        yield name, load_recalibrator("v1/spline", **changes), ["prediction"], zip(RISKS), []
    for scale, scale_factor in [("percent", 100), ("logit", 3)]:
        update = load_recalibrator("v1/beta", predicted_class="class", scale=scale)
        valid_rows = [
            (scale_factor * p, c) for p in (0.5, 0.9, 1 - 2e-16, 1) for c in ("Yes", "no", None)
        ]
        invalid_rows = [
            (-1 if scale == "logit" else 0.4 * scale_factor, "yes"),
            (0.9 * scale_factor, "maybe"),
        ]
        yield f"class-{scale}", update, ["prediction", "class"], valid_rows, invalid_rows
    ages = [0, 30.5, -400, 5000, None]
    valid_rows = [(p, s, age) for p in (0, 0.2, 1) for s in ("I", "III", None) for age in ages]
    invalid_rows = [(0.2, "V", 30), (0.2, "iii", 30)]
    yield (
        "v1-revision",
        load_recalibrator("v1/revision"),
        ["prediction", "stage", "age_months"],
        valid_rows,
        invalid_rows,
    )
    covariates = [
        {"column": SPECIAL_TEXT, "levels": ["NA", SPECIAL_TEXT, "a*", "=1+1"]},
        {"column": "x", "levels": ["No", "Yes"]},
        {"column": "ward", "levels": ["1", "2", "100000"]},
        {"column": "flag", "mean": 0.5, "sd": 0.5, "lowest": 0.0, "highest": 2.0},
        {"column": "old", "mean": 60.0, "sd": 9.0, "lowest": 20.0, "highest": 110.0},
    ]
    weights = [0.3, -0.2, 0.5, 0.7, -0.4, 0.25, 0.6, -0.01]
    parameters = {"a": -0.5, "b": 0.9, "covariates": weights}
    update = load_recalibrator("v2/revision", covariates=covariates, parameters=parameters)
    update |= {"prediction": f"p {SPECIAL_TEXT}", "missing": ["old=99"]}
    valid_rows = [
        (0.2, SPECIAL_TEXT, "TRUE", 1.0, "true", 20),
        (0.3, "NA", "no", 2.0, "false", 110),
        (0.4, "a*", "1", 100000.0, "true", 64.5),
        (0.4, "=1+1", "f", 2.0, "false", 50),
        *((0.4, "a*", "no", 2.0, "true", age) for age in (99, 19.9, 110.1)),
    ]
    invalid_rows = [(0.2, "ab", "no", 1.0, "true", 50), (0.2, "a*", "maybe", 1.0, "true", 50)]
    invalid_rows += [(0.2, "a*", "no", 3.0, "true", 50)]
    yield (
        "odd-text",
        update,
        [f"p {SPECIAL_TEXT}", *(c["column"] for c in covariates)],
        valid_rows,
        invalid_rows,
    )


CASES = {
    name: (update, names, list(valid_rows), list(invalid_rows))
    for name, update, names, valid_rows, invalid_rows in iter_cases()
}


def export_code(run_cli, update, to, *flags):
    Path("update.json").write_text(json.dumps(update))
    process = run_cli("export", "update.json", "--to", to, *flags)
    assert process.exit_code == 0, process.output
    return process.stdout


def apply_update(run_cli, names, rows):
    with Path("new.csv").open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([["row", *names], *([i, *r] for i, r in enumerate(rows))])
    process = run_cli("apply", "update.json", "new.csv")
    assert process.exit_code == 0, process.output
    return [
        float(r[-1]) if r[-1] else None for r in list(csv.reader(io.StringIO(process.stdout)))[1:]
    ]


def run_in_python(code, names, rows):
    module = {}
    exec(code, module)
    return [module["new_risk"](dict(zip(names, row, strict=True))) for row in rows]


def run_in_database(database, code, names, rows):
    columns = ["position INTEGER"]
    for name, values in zip(names, zip(*rows, strict=True), strict=True):
        column_type = "TEXT" if any(isinstance(value, str) for value in values) else "DOUBLE"
        columns.append('"{}" {}'.format(name.replace('"', '""'), column_type))
    database.execute(f"CREATE TABLE your_table ({', '.join(columns)})")
    placeholders = ", ".join([f"({', '.join('?' * len(columns))})"] * len(rows))
    cells = [cell for i, row in enumerate(rows) for cell in (i, *row)]
    database.execute(f"INSERT INTO your_table VALUES {placeholders}", cells)
    output_rows = sorted(database.execute(code).fetchall())
    database.close()
    assert len(output_rows[0]) == len(columns) + 1
    return [row[-1] for row in output_rows]


def assert_risks_equal(actual, expected):
    assert [risk is None for risk in actual] == [risk is None for risk in expected]
    np.testing.assert_allclose(np.array(actual, float), np.array(expected, float), 0, 1e-9)


@pytest.mark.parametrize("case", CASES)
def test_exported_code_equals_apply(run_cli, case):
    update, names, valid_rows, invalid_rows = CASES[case]
    sql, python = export_code(run_cli, update, "sql"), export_code(run_cli, update, "python")
    expected = apply_update(run_cli, names, valid_rows) + [None] * len(invalid_rows)
    assert_risks_equal(run_in_python(python, names, valid_rows + invalid_rows), expected)
    for connect in (sqlite3.connect, duckdb.connect):
        assert_risks_equal(
            run_in_database(connect(":memory:"), sql, names, valid_rows + invalid_rows), expected
        )
    test_cases = [
        map(json.loads, match) for match in re.findall("^#   (.*) gives (.*)", python, re.M)
    ]
    cells, risks = zip(*test_cases, strict=True)
    assert len(risks) >= 4
    assert_risks_equal(
        run_in_python(python, names, [[row[n] for n in names] for row in cells]), risks
    )


def test_words_and_codes_in_place_of_numbers_get_no_risk(run_cli):
    rows = [("",), ("NA",), ("0.2x",), ("1_0",), ("-999",), ("0.2",)]
    update, names = load_recalibrator("v1/logistic", scale="logit"), ["prediction"]
    sql, python = export_code(run_cli, update, "sql"), export_code(run_cli, update, "python")
    expected = [None] * 5 + apply_update(run_cli, names, [(0.2,), (-3,)])[:1]
    assert_risks_equal(run_in_python(python, names, rows), expected)
    assert_risks_equal(run_in_database(sqlite3.connect(":memory:"), sql, names, rows), expected)


def test_labels_stay_text_in_r_and_spreadsheets(run_cli):
    update = CASES["odd-text"][0] | {"missing": []}
    assert r'''"a'b\U{22}c\U{a}-- /* */ # \U{5c} {0} %s \U{e9}\U{5c}"''' in export_code(
        run_cli, update, "r"
    )
    *comments, formula = export_code(run_cli, update, "spreadsheet").splitlines()
    assert """EXACT(B2&"","a'b""c"&CHAR(10)&"-- /* */ # \\ {0} %s é\\")""" in formula
    assert '(0+EXACT(B2&"","a*")>0)*-0.2' in formula
    assert not any(line.lstrip().startswith(("=", "-", "+", "@")) for line in comments)


def test_a_spreadsheet_formula_over_the_length_limit_is_refused(run_cli, run_refused):
    risks = np.linspace(0.01, 0.99, 301)
    steps = {"cuts": np.log(risks[1:]).tolist(), "risks": risks.tolist()}
    export_code(run_cli, load_recalibrator("v1/isotonic", parameters=steps), "sql")
    assert "too many steps" in run_refused("update.json", "--to", "spreadsheet", command="export")


def test_a_published_model_needs_the_column_of_its_risks(run_cli, run_refused):
    model = {"name": "m.yaml", "sha256": "0", "intercept": -2.0, "terms": {"age": 0.01}}
    code = export_code(
        run_cli, load_recalibrator("v1/logistic", model=model), "python", "--prediction", "risk"
    )
    assert "--prediction COL" in run_refused("update.json", "--to", "r", command="export")
    export_code(run_cli, load_recalibrator("v1/logistic"), "python")
    assert_risks_equal(
        run_in_python(code, ["risk"], [(0.2,)]), apply_update(run_cli, ["prediction"], [(0.2,)])
    )


def test_named_classes_are_refused(run_refused):
    update = load_recalibrator("v1/logistic", predicted_class="class", event="died")
    Path("update.json").write_text(json.dumps(update))
    assert "the other class" in run_refused("update.json", "--to", "sql", command="export")


def test_output_is_a_file_but_never_the_input(run_cli, run_refused):
    code = export_code(run_cli, load_recalibrator("v1/logistic"), "r")
    assert not export_code(run_cli, load_recalibrator("v1/logistic"), "r", "--output", "update.R")
    assert Path("update.R").read_text() == code
    run_refused("update.json", "--to", "r", "--output", "update.json", command="export")
    assert json.loads(Path("update.json").read_text())["method"] == "logistic"
