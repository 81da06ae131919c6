"""SQLite and DuckDB files give the results of the same rows in a CSV, and stay unchanged."""

import gzip
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest

import calcheck

RANDOM = np.random.default_rng(1)
RISKS = RANDOM.uniform(0.05, 0.9, 300).tolist()
ROWS = [(i, int(RANDOM.random() < p), p, "ab"[i % 2]) for i, p in enumerate(RISKS)]
EVENT_COUNT = sum(row[1] for row in ROWS)
CREATE_SCORES = (
    "CREATE TABLE scores (stay INTEGER, y INTEGER, p DOUBLE, site TEXT)",
    f"INSERT INTO scores VALUES {', '.join(f"({i}, {y}, '{p}', '{s}')" for i, y, p, s in ROWS)}",
)


def write_database(connect, path, *statements):
    with closing(connect(path)) as connection:
        for statement in statements:
            connection.execute(statement)
        connection.commit()
    return path


@pytest.fixture(params=["sqlite", "duckdb"])
def create_database(request):
    connect = sqlite3.connect if request.param == "sqlite" else lambda path: duckdb.connect(path)
    return lambda *statements, path="data.db": write_database(connect, path, *statements)


def read_directory():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def assert_all_rows_read(result):
    assert result.metrics.oe_ratio.estimate == pytest.approx(EVENT_COUNT / sum(RISKS), rel=1e-12)


def test_database_matches_csv(create_database, run_json):
    pl.DataFrame(ROWS, ["stay", "y", "p", "site"], orient="row").write_csv("data.csv")
    path = create_database(*CREATE_SCORES, "CREATE TABLE other (a INT)", path="it's ?#%[1].db")
    files = read_directory()
    result = run_json(path, "--by", "site")
    assert result["models"] == run_json("data.csv", "--by", "site")["models"]
    assert any("'scores'" in note["message"] for note in result["notes"])
    assert read_directory() == files


def test_table_setting_selects_a_view(create_database, run_json, run_refused):
    view = 'a"; DROP TABLE scores; --'
    path = create_database(
        *CREATE_SCORES, 'CREATE VIEW "a""; DROP TABLE scores; --" AS SELECT * FROM scores LIMIT 200'
    )
    assert "Choose one with --table" in run_refused(path)
    assert run_json(path, "--table", view)["input"]["rows_read"] == 200
    assert run_json(path, "--table", "SCORES")["input"]["rows_read"] == 300
    assert "no table or view 'score'" in run_refused(path, "--table", "score")
    assert "No table or view" in run_refused(path, "--outcome", "died")


def test_outcomes_come_from_another_table(create_database):
    path = create_database(
        *CREATE_SCORES,
        "CREATE TABLE events AS SELECT stay, y FROM scores ORDER BY p",
        "CREATE TABLE risks AS SELECT stay, p FROM scores",
        "DROP TABLE scores",
    )
    assert_all_rows_read(calcheck.assess(data=path, outcomes=path, join="stay"))


def test_update_is_tested_on_and_applied_to_a_database(create_database, run_json, run_cli):
    path = create_database(*CREATE_SCORES)
    test = create_database(*CREATE_SCORES, "UPDATE scores SET p = p * 0.9", path="test.db")
    run_json(path, "--test", test, "--out", "update", command="recalibrate")
    arguments = ("update/recalibrator.json", path, "--table", "scores", "--output", "new.csv")
    assert run_cli("apply", *arguments).exit_code == 0
    applied = pl.read_csv("new.csv")
    assert applied[:, :4].rows() == ROWS
    expected = calcheck.apply("update/recalibrator.json", data=path, table="scores")
    assert applied[:, 4].to_numpy() == pytest.approx(expected)


def test_unreadable_databases_are_refused(create_database, run_refused):
    content = Path(create_database(*CREATE_SCORES)).read_bytes()
    Path("truncated.db").write_bytes(content[:5000])
    Path("data.db.gz").write_bytes(gzip.compress(content))
    assert "Cannot read the" in run_refused("truncated.db")
    assert "path of the database file" in run_refused("data.db.gz")
    assert "has no rows" in run_refused(create_database(CREATE_SCORES[0], path="empty.db"))


def test_sqlite_log_is_read():
    with closing(sqlite3.connect("data.db", autocommit=True)) as writer:
        for statement in ("PRAGMA journal_mode = WAL", *CREATE_SCORES):
            writer.execute(statement)
        Path("link.db").symlink_to("data.db")
        assert_all_rows_read(before := calcheck.assess(data="link.db"))
        writer.execute("UPDATE scores SET site = 'c'")
        assert calcheck.assess(data="data.db").input.sha256 != before.input.sha256
    files = read_directory()
    assert_all_rows_read(calcheck.assess(data="data.db"))
    assert read_directory() == files


def test_duckdb_log_is_read():
    with duckdb.connect("live.db") as writer:
        writer.execute(";".join(CREATE_SCORES))
        shutil.copy("live.db", "data.db")
        shutil.copy("live.db.wal", "data.db.wal")
    files = read_directory()
    assert_all_rows_read(calcheck.assess(data="data.db"))
    assert read_directory() == files


def test_duckdb_view_cannot_read_a_file(run_refused):
    Path("other.csv").write_text("y,p\n0,0.1\n1,0.6\n")
    write_database(duckdb.connect, "data.db", "CREATE VIEW copied AS FROM read_csv('other.csv')")
    assert "reads another file" in run_refused("data.db")


def test_duckdb_schemas_and_types():
    write_database(
        duckdb.connect,
        "data.db",
        *CREATE_SCORES,
        "CREATE SCHEMA mart",
        "CREATE VIEW mart.scores AS SELECT y::BOOL AS y, p, -INTERVAL 1 DAY AS lag, "
        "(1::HUGEINT << 100) + stay % 150 AS mrn, site::ENUM('b', 'a') AS site "
        "FROM data.main.scores",
    )
    result = calcheck.assess(data="data.db", table="mart.scores", by="site")
    assert_all_rows_read(result)
    assert result.input.id == "mrn"


@pytest.mark.slow
def test_sqlite_cells_of_mixed_types_are_copied(run_cli):
    calcheck.recalibrate([row[1] for row in ROWS], {"p": RISKS}, out="update", plots=False)
    write_database(
        sqlite3.connect,
        "data.db",
        "CREATE TABLE new (p, code, comment)",
        "INSERT INTO new VALUES (0.25, 9007199254740993, 'a,\"b\"\r\nc'), ('0.5', 1.5, x'00ff'), "
        "(NULL, NULL, NULL)",
    )
    process = run_cli("apply", "update/recalibrator.json", "data.db", "--output", "new.csv")
    assert process.exit_code == 0, process.output
    assert pl.read_csv("new.csv", infer_schema=False)[:, :3].rows() == [
        ("0.25", "9007199254740993", 'a,"b"\r\nc'),
        ("0.5", "1.5", "00ff"),
        (None, None, None),
    ]
