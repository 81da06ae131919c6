"""Missing values, and the rows that they drop."""

import numpy as np
import pandas as pd
import pytest

import calcheck
from tests.support import write_csv

Y, P = [0, 1, 0, 1, 1, 0], [0.1, 0.8, 0.4, 0.3, 0.6, 0.2]


@pytest.mark.parametrize("token", ["", "NA", "nan", "NULL", ".", " ", "#N/A"])
def test_missing_values_drop_rows_only_in_used_columns(token):
    write_csv(
        y=[*Y, token, 1, token],
        p=[*P, 0.5, token, token],
        patient_id=[token] * 8 + [1],
        age=[token] * 9,
    )
    result = calcheck.assess(data="data.csv")
    assert result.metrics == calcheck.assess(Y, P).metrics
    assert result.input.dropped == {
        "missing_outcome": 2,
        "missing_prediction": 2,
        "several_reasons": 1,
    }


def test_a_code_of_one_column_drops_no_real_values_of_another(run_refused, run_json):
    write_csv(died=[*Y, 9], p=[9, 80, 40, 30, 60, 5, 50], ward=[8, 9, 10, 8, 9, 10, 8])
    percent = ["data.csv", "--outcome=died", "--scale=percent"]
    assert "--missing died=9 or --missing p=9" in run_refused(*percent, "--missing=9")
    assert "--missing ward=9" in run_refused(*percent, "--missing=9", "--by=ward")
    assert "Did you mean 'died'" in run_refused(*percent, "--missing=dead=9")
    (model,) = run_json(*percent, "--missing=Died=9", "--by=ward")["models"]
    assert model["mean_prediction"] == pytest.approx(2.24 / 6)
    assert [group["level"] for group in model["subgroups"]] == ["8", "9", "10"]


def test_python_missing_values():
    risk = np.ma.array([*P, 0.5, 0.5, 0.9], mask=[0] * 8 + [1])
    assert calcheck.assess([*Y, None, pd.NA, 1], risk).metrics == calcheck.assess(Y, P).metrics
