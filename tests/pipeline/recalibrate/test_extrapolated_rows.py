"""Test rows to which `apply` would give no risk."""

import numpy as np

from tests.support import simulate, write_csv

FLAGS = ["--method", "revision", "--covariate", "age", "--draws", 100, "--test", "test.csv"]


def write_cohort(path, seed, outlier_count=0, start=0):
    outcome, risk = simulate(300, seed=seed)
    age = np.random.default_rng(seed + 10).normal(60, 8, 300).round(1)
    age[:outlier_count] *= 12
    return write_csv(path, outcome=outcome[start:], prediction=risk[start:], age=age[start:])


def test_extrapolated_rows_are_dropped_and_counted(run_json):
    write_cohort("test.csv", 1, outlier_count=7)
    result = run_json(write_cohort("fit.csv", 0), *FLAGS, command="recalibrate")
    summary = result["evaluation"]["input"]
    assert (summary["rows_used"], summary["rows_dropped"]) == (293, 7)
    assert summary["dropped"]["far_covariate"] == 7
    assert any("7 rows where 'age' is outside" in note["message"] for note in result["notes"])
    write_cohort("test.csv", 1, start=7)
    expected = run_json("fit.csv", *FLAGS, command="recalibrate")
    for side in ("before", "after"):
        assert result["evaluation"][side]["metrics"] == expected["evaluation"][side]["metrics"]


def test_extrapolated_rows_make_gates_inconclusive(run_json):
    write_cohort("test.csv", 1, outlier_count=7)
    result = run_json(
        write_cohort("fit.csv", 0), *FLAGS, "--gate=auc>0.1", command="recalibrate", code=3
    )
    assert result["evaluation"]["input"]["without_prediction"]["any_model"]["rows"] == 7


def test_a_majority_of_extrapolated_rows_is_rejected(run_refused):
    write_cohort("test.csv", 1, outlier_count=200)
    assert "200 rows where 'age'" in run_refused(
        write_cohort("fit.csv", 0), *FLAGS, command="recalibrate"
    )
