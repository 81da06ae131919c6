"""measures.csv."""

import numpy as np
import pandas as pd
import pytest

import calcheck
from tests.support import simulate


def test_rows_match_the_result_and_formula_labels_are_escaped():
    outcome, risk = simulate(400)
    wards = np.resize(["=1+1", "@a,b", "-1"], 400)
    models = {"+old": risk / 2, "new": risk}
    result = calcheck.assess(outcome, models, by=wards, threshold=0.2, out="out", plots=False)
    table = pd.read_csv("out/measures.csv")
    assert set(table.level.dropna()) == {"'=1+1", "'@a,b", "-1"}
    assert not table.duplicated(list(table.loc[:, :"minus_level"])).any()
    overall = {(row.model, row.measure): row for row in table[table.level.isna()].itertuples()}
    assert overall["new", "slope"].lower == pytest.approx(
        result.models[1].metrics.slope.lower, rel=1e-12
    )
    brier = overall["'+old", "difference.brier"]
    assert brier.minus_model == "new"
    assert brier.estimate == pytest.approx(result.comparisons[0].brier.estimate, rel=1e-12)
