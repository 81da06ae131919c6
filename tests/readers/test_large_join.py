"""A file that DuckDB scans in parallel must keep each row with its own outcome."""

import duckdb
import numpy as np
import pytest

from calcheck.cohort.assembly import read_cohort
from calcheck.settings.validation import build_settings

ROW_COUNT, ROWS_PER_KEY = 500_000, 2


@pytest.mark.slow
def test_rows_of_a_large_file_keep_their_outcomes(tmp_path):
    scores, outcomes = str(tmp_path / "scores.csv"), str(tmp_path / "outcomes.csv")
    duckdb.sql(
        f"SELECT range // {ROWS_PER_KEY} AS ticket, if(ticket % 7 = 0, 0.8, 0.2) AS risk, "
        f"repeat('x', 60) AS padding FROM range({ROW_COUNT})"
    ).write_csv(scores)
    duckdb.sql(
        f"SELECT range AS ticket, ticket % 7 = 0 AS outcome FROM range({ROW_COUNT // ROWS_PER_KEY})"
    ).write_csv(outcomes)
    values = {"data": scores, "outcomes": outcomes, "join": ["ticket"], "detect_id": False}
    cohort = read_cohort(scores, build_settings("assess", values, {}))
    assert np.array_equal(cohort.outcome.is_event, cohort.predictions[0].risk > 0.5)
