"""The manual's GROUP BY gives the results of the rows that it aggregates."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest

import calcheck

GUIDE = Path(__file__).parents[2] / "docs" / "study-designs.md"


@pytest.mark.parametrize("engine", [sqlite3, duckdb])
def test_grouped_rows_match_patient_rows(engine, run_json):
    query, arguments = re.search(
        r"```sql\n(.*?)```.*?`calcheck assess (counts.csv.*?)`", GUIDE.read_text("utf-8"), re.DOTALL
    ).groups()
    random = np.random.default_rng(5)
    risk = random.choice(random.beta(2, 8, 500), 4000)
    died, site = (random.random(4000) < risk**1.1).astype(int), random.integers(1, 3, 4000)
    frame = pl.DataFrame({"risk": risk, "died": died, "site": site})
    with closing(engine.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE scores (risk DOUBLE, died INT, site INT)")
        connection.execute(f"INSERT INTO scores VALUES {', '.join(map(str, frame.rows()))}")
        cursor = connection.execute(query)
        names = [column[0] for column in cursor.description]
        pl.DataFrame(cursor.fetchall(), names, orient="row").write_csv("counts.csv")
    (grouped,) = run_json(*arguments.split())["models"]
    expected = calcheck.assess(data=frame, outcome="died")
    assert grouped["n"] == 4000
    for name in ("intercept", "slope", "oe_ratio", "auc", "brier"):
        for field in ("estimate", "lower", "upper"):
            value = getattr(getattr(expected.metrics, name), field)
            assert grouped["metrics"][name][field] == pytest.approx(value, abs=1e-4)
