"""`apply` and `export` for updates with an output for each class or horizon."""

import csv
import io
import json
import re
import shutil
import sqlite3
import subprocess
from itertools import product
from pathlib import Path
from string import ascii_uppercase

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sqlglot
from scipy.special import expit, logit, softmax

import calcheck
from tests.cli.sql_servers import run_mariadb, run_postgres
from tests.cli.test_export import export_code, load_recalibrator
from tests.cli.test_export_dialects import make_table_script
from tests.support import write_csv

CLASSES, COLUMNS = ["routine", "soon", "urgent"], ["p_routine", "p_soon", "p_urgent"]
OUTPUT_COLUMNS = [f"{name}_recalibrated" for name in COLUMNS]
PROBABILITIES = np.array([[0.7, 0.2, 0.1], [0.33, 0.33, 0.33], [0, 0.25, 0.75], [1e-200, 1, 0]])
WEIGHTS = np.array([[1.1, -0.2, 0], [0.3, 0.8, 0.1], [0, -0.1, 1.4]])
PARAMETERS = {
    "none": {},
    "temperature": {"temperature": 0.01},
    "intercept": {"a": [0.4, -1]},
    "logistic": {"a": [0.4, -1], "b": [0.7, 1.2]},
    "matrix": {"a": [0, 0.4, -1], "w": WEIGHTS.ravel().tolist(), "penalty": 1},
}
SPREADSHEET_FUNCTIONS = {
    "IF": np.where,
    "IFERROR": lambda value, _: value,
    "AND": lambda *conditions: np.all(conditions, axis=0),
    "ISNUMBER": np.isfinite,
    "NA": lambda: np.nan,
    "MIN": np.minimum,
    "MAX": np.maximum,
    "ABS": np.abs,
    "EXP": np.exp,
    "LN": np.log,
}
COX = {"b": 0.3, "mean_score": -1, "at": [1, 5], "baseline_survival": [0.9, 0.6]}


def write_update(content):
    Path("update.json").write_text(json.dumps(content))
    return content


def build_class_update(method="logistic", **changes):
    fields = {"parameters": PARAMETERS[method], "classes": CLASSES, "columns": COLUMNS, "floor": -9}
    return load_recalibrator("v1/logistic", method=method, **fields | changes)


def build_cox_update(**changes):
    fields = {"parameters": COX, "horizons": ["1", "5"]}
    return load_recalibrator("v1/logistic", method="cox", **fields | changes)


def compute_logistic_update(probabilities):
    x = np.log(np.maximum(probabilities / probabilities.sum(1, keepdims=True), np.exp(-9)))
    return softmax([0, 0.4, -1] + [0, 0.7, 1.2] * (x - x[:, :1]), axis=1)


def iter_cases():
    """Yield a name, a recalibrator, valid rows, and rows that must get no risk."""
    invalid_rows = [[0.5, 0.4, 0.3], [0, 0, 0], [-0.5, 0.5, 1]]
    for method in PARAMETERS:
        yield method, build_class_update(method), PROBABILITIES, invalid_rows
    yield "percent", build_class_update(scale="percent"), 100 * PROBABILITIES, [[0.2, 0.3, 0.5]]
    logits = [[0, 1, -2], [800, -800, 799], [5, 5, 5]]
    yield "logit", build_class_update("matrix", scale="logit"), logits, [[1e300, 0, 0]]
    risks = [[p] for p in (0, 1e-200, 1e-12, 6e-6, 7e-6, 0.01, 0.5, 1 - 1e-15, 1)]
    yield "cox", build_cox_update(), risks, [[1.5]]
    yield "cox-logit", build_cox_update(scale="logit"), [[-800], [-3], [2], [800]], []
    single = COX | {"b": 0.05, "at": [5], "baseline_survival": [0.6]}
    yield "cox-single", build_cox_update(parameters=single, horizons=[]), risks[1:], []
    binary = load_recalibrator("v1/logistic", method="temperature", parameters={"temperature": 2})
    yield "binary-temperature", binary, risks, [[-1]]


CASES = {name: case for name, *case in iter_cases()}


def prepare_case(run_cli, case):
    """Return the update, its input frame, and the output columns of `apply` for that frame."""
    update, valid_rows, invalid_rows = CASES[case]
    names = write_update(update).get("columns", ["prediction"])
    valid = pd.DataFrame([*valid_rows, [*valid_rows[0][:-1], np.nan]], columns=names, dtype=float)
    valid.to_csv("new.csv", index_label="row")
    process = run_cli("apply", "update.json", "new.csv")
    assert process.exit_code == 0, process.output
    frame = pd.DataFrame([*valid.to_numpy(), *invalid_rows], columns=names, dtype=float)
    applied = pd.read_csv(io.StringIO(process.stdout)).iloc[:, 1 + len(names) :]
    assert applied.isna().any(axis=1).tolist() == [False] * len(valid_rows) + [True]
    return update, frame, applied.reindex(frame.index)


def assert_rows_equal(actual, expected):
    np.testing.assert_allclose(np.array(actual, float), np.array(expected, float), 0, 1e-9)


def run_in_python(code, rows):
    module = {}
    exec(code, module)
    results = map(module["new_risk"], rows)
    return [list(result.values()) if isinstance(result, dict) else [result] for result in results]


@pytest.mark.parametrize("case", CASES)
def test_exported_code_equals_apply(run_cli, case):
    update, frame, expected = prepare_case(run_cli, case)
    python = export_code(run_cli, update, "python")
    assert_rows_equal(run_in_python(python, frame.to_dict("records")), expected)
    engines = [(sqlite3, []), (duckdb, []), (duckdb, ["--dialect=duckdb"])]
    for engine, flags in engines:
        database = engine.connect(":memory:")
        definitions = ", ".join(f"{name} DOUBLE" for name in frame)
        database.execute(f"CREATE TABLE your_table (position INTEGER, {definitions})")
        rows = frame.astype(object).where(frame.notna(), None).itertuples(name=None)
        database.executemany(
            f"INSERT INTO your_table VALUES (?{', ?' * frame.shape[1]})", list(rows)
        )
        cursor = database.execute(export_code(run_cli, update, "sql", *flags))
        assert [item[0] for item in cursor.description] == ["position", *frame, *expected]
        assert_rows_equal(
            [row[1 + frame.shape[1] :] for row in sorted(cursor.fetchall())], expected
        )
        database.close()
    *test_cases, _ = re.findall("^#   (.*) gives (.*)", python, re.M)
    assert len(test_cases) >= 4
    for cells, risks in test_cases:
        assert_rows_equal(run_in_python(python, [json.loads(cells)])[0], json.loads(risks))


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
@pytest.mark.parametrize("case", CASES)
def test_exported_r_equals_apply(run_cli, case):
    update, frame, expected = prepare_case(run_cli, case)
    frame.to_csv("rows.csv", index=False, na_rep="NA")
    call = 'write.csv(new_risk(read.csv("rows.csv")))'
    Path("update.R").write_text(export_code(run_cli, update, "r") + call)
    process = subprocess.run(["Rscript", "update.R"], capture_output=True, text=True, check=True)
    assert not process.stderr
    assert_rows_equal(pd.read_csv(io.StringIO(process.stdout), index_col=0), expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("run_server", "dialect", "flags"),
    [
        (run_postgres, "postgres", [[], ["--dialect=postgres"]]),
        (run_mariadb, "mysql", [["--dialect=mysql"]]),
    ],
)
def test_a_database_server_equals_apply(run_cli, run_server, dialect, flags):
    with run_server() as execute_script:
        for case, arguments in product(CASES, flags):
            update, frame, expected = prepare_case(run_cli, case)
            rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
            script = make_table_script(list(frame), rows, dialect)
            lines = execute_script(script + export_code(run_cli, update, "sql", *arguments))
            cells = np.array([line[1 + frame.shape[1] :] for line in lines if len(line) > 1])
            assert_rows_equal(np.where(cells == "NULL", "nan", cells), expected)


@pytest.mark.parametrize("case", ["matrix", "cox"])
@pytest.mark.parametrize("dialect", ["sqlserver", "bigquery", "snowflake"])
def test_other_dialects_equal_apply_when_transpiled(run_cli, dialect, case):
    update, frame, expected = prepare_case(run_cli, case)
    code = export_code(run_cli, update, "sql", f"--dialect={dialect}")
    (query,) = sqlglot.transpile(code, {"sqlserver": "tsql"}.get(dialect, dialect), "duckdb")
    query = query.replace("INNER JOIN", "CROSS JOIN")  # sqlglot omits the ON of a CROSS APPLY.
    with duckdb.connect() as database:
        database.register("your_table", frame.reset_index())
        actual = database.execute(query).df().set_index("index").sort_index()
    assert list(actual) == [*frame, *expected]
    assert_rows_equal(actual[list(expected)], expected)


@pytest.mark.parametrize("case", ["none", "matrix", "logit", "cox"])
def test_spreadsheet_formulas_equal_apply(run_cli, case):
    update, frame, expected = prepare_case(run_cli, case)
    line = export_code(run_cli, update, "spreadsheet").splitlines()[-1]
    formulas = [
        re.sub("(?<![<>])=", "==", text[1:]).replace("<>", "!=") for text in line.split("\t")
    ]
    addresses = [f"{letter}2" for letter in ascii_uppercase]
    scope = SPREADSHEET_FUNCTIONS | dict(zip(addresses, frame.to_numpy().T, strict=False))
    cells = list(zip(addresses[frame.shape[1] :], formulas, strict=False))
    outputs, intermediates = cells[: expected.shape[1]], cells[expected.shape[1] :]
    with np.errstate(all="ignore"):
        for address, formula in intermediates + outputs:
            scope[address] = eval(formula.replace('""', "NA()"), scope)
    assert_rows_equal(np.column_stack([scope[address] for address, _ in outputs]), expected)


def test_apply_matches_columns_by_name_and_filters_rows(run_cli):
    write_update(build_class_update())
    columns = dict(reversed(list(zip(COLUMNS, PROBABILITIES.T, strict=True))))
    path = write_csv(**columns, ward=[1, 2, 1, 1])
    process = run_cli("apply", "update.json", path, "--where=ward == 1", "--output=out.parquet")
    assert process.exit_code == 0, process.output
    actual = pl.read_parquet("out.parquet").select(OUTPUT_COLUMNS)
    assert_rows_equal(actual.to_numpy(), compute_logistic_update(PROBABILITIES)[[0, 2, 3]])


@pytest.mark.parametrize("names", [["q_{}"], ["q_urgent", "q_routine", "q_soon"]])
def test_apply_reads_renamed_columns(run_cli, names):
    write_update(build_class_update())
    path = write_csv(**{f"q_{name}": p for name, p in zip(CLASSES, PROBABILITIES.T, strict=True)})
    process = run_cli("apply", "update.json", path, *(f"--prediction={name}" for name in names))
    header, *rows = csv.reader(io.StringIO(process.stdout))
    assert header[3:] == [f"q_{name}_recalibrated" for name in CLASSES]
    assert_rows_equal([row[3:] for row in rows], compute_logistic_update(PROBABILITIES))


@pytest.mark.filterwarnings("ignore")
def test_python_takes_matrices_and_frames():
    write_update(build_class_update())
    expected = compute_logistic_update(PROBABILITIES)
    frames = [pd.DataFrame(PROBABILITIES, columns=n).iloc[:, ::-1] for n in (COLUMNS, CLASSES)]
    frames.append(pd.DataFrame(PROBABILITIES))
    for value in (PROBABILITIES, PROBABILITIES.tolist(), *frames, pl.from_pandas(frames[0])):
        assert_rows_equal(calcheck.apply("update.json", value), expected)
    assert_rows_equal(calcheck.apply("update.json", [0, 1, 0]), expected[-1:])
    assert np.isnan(calcheck.apply("update.json", [[0.5, None, 0.5]])).all()
    with pytest.raises(calcheck.CalcheckError, match=r"column for each class.*\(3, 4\)"):
        calcheck.apply("update.json", PROBABILITIES.T)


@pytest.mark.filterwarnings("ignore")
def test_apply_reads_a_column_of_vectors():
    pl.DataFrame({"p": PROBABILITIES.tolist(), "row": range(4)}).write_parquet("new.parquet")
    expected = compute_logistic_update(PROBABILITIES)
    write_update(build_class_update())
    assert_rows_equal(calcheck.apply("update.json", "p", data="new.parquet"), expected)
    with pytest.raises(calcheck.CalcheckError, match="a column for each class"):
        calcheck.apply("update.json", "row", data="new.parquet")
    write_update(build_class_update(prediction="p", columns=[f"p[{name}]" for name in CLASSES]))
    for value in ("new.parquet", PROBABILITIES):
        assert_rows_equal(calcheck.apply("update.json", value), expected)


def test_apply_refuses_invalid_class_probabilities(run_refused):
    write_update(build_class_update())
    path = write_csv(p_routine=[0.21, 0.5], p_soon=[0.3, 0.4], p_urgent=[0.49, 0.3])
    assert "must sum to 1" in run_refused("update.json", path, command="apply")
    path = write_csv(p_routine=[0.2], p_soon=[0.8])
    assert "p_urgent" in run_refused("update.json", path, command="apply")


def test_apply_gives_each_cox_horizon_from_the_last():
    write_update(build_cox_update())
    risk = np.array([0.01, 0.3, 0.9])
    hazard_ratio = np.exp(0.3 * (np.log(-np.log1p(-risk)) + 1))
    expected = 1 - np.array([0.9, 0.6]) ** hazard_ratio[:, None]
    assert_rows_equal(calcheck.apply("update.json", risk), expected)
    assert_rows_equal(calcheck.apply("update.json", np.c_[risk / 3, risk]), expected)


def test_apply_gives_each_horizon_of_a_model_file():
    Path("model.yaml").write_text("baseline_survival: {1: 0.9, 5: 0.6}\nterms: {x: 0.5}\n")
    x = np.array([-1, 0, 0.5])
    expected = 1 - np.array([0.9, 0.6]) ** np.exp(0.5 * x)[:, None]
    assert_rows_equal(calcheck.apply("model.yaml", {"x": x}), expected)


def test_apply_divides_binary_log_odds_by_the_temperature():
    write_update(CASES["binary-temperature"][0])
    assert_rows_equal(calcheck.apply("update.json", [0.1, 0.7]), expit(logit([0.1, 0.7]) / 2))


@pytest.mark.parametrize(
    "update",
    [
        build_class_update(columns=COLUMNS[:2]),
        build_class_update(classes=["a", "a", "b"]),
        build_class_update(classes=[]),
        build_class_update("matrix", classes=[], columns=[]),
        build_class_update(floor=None),
        build_class_update(parameters={"a": [0.4], "b": [0.7, 1.2]}),
        build_class_update("temperature", parameters={"temperature": -1}),
        build_class_update() | {"method": "spline"},
        build_cox_update(horizons=[]),
        build_cox_update(horizons=["1", "1"]),
        build_cox_update(parameters=COX | {"baseline_survival": [0.6, 0.9]}),
        build_cox_update(parameters={}),
        load_recalibrator("v1/logistic", horizons=["1", "5"]),
    ],
)
def test_a_damaged_recalibrator_is_refused(run_refused, update):
    write_update(update)
    assert "is damaged" in run_refused("update.json", "--to=sql", command="export")
