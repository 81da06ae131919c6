"""`Recalibrated(method="multicalibration")` repairs an interaction that its estimator lacks."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import calcheck
from calcheck.errors import CalcheckError
from calcheck.sklearn import Recalibrated


def simulate_patients(seed, row_count=6000):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "score": rng.normal(size=row_count),
            "age": rng.uniform(20, 90, row_count),
            "ward": rng.choice(["A", "B", "C"], row_count),
        }
    )
    risk = expit(frame.score - 1.5 + 2 * ((frame.age >= 60) & (frame.ward == "B"))).to_numpy()
    return frame, rng.random(row_count) < risk, risk


def build_model():
    estimator = make_pipeline(make_column_transformer(("passthrough", [0])), LogisticRegression())
    return Recalibrated(estimator, "multicalibration", cv=3)


@pytest.mark.parametrize("convert", [pd.DataFrame, pd.DataFrame.to_numpy])
def test_most_of_the_error_is_removed_on_new_rows(convert):
    (frame, outcome, _), (new_frame, _, risk) = simulate_patients(1), simulate_patients(2)
    weight = np.arange(len(frame)) % 10 > 0
    model = build_model().fit(convert(frame), outcome, sample_weight=weight)
    before, after = (m.predict_proba(convert(new_frame))[:, 1] for m in (model.estimator_, model))
    assert np.mean((after - risk) ** 2) < 0.15 * np.mean((before - risk) ** 2)
    if convert is not pd.DataFrame:
        new_frame.columns = ["x0", "x1", "x2"]
    applied = calcheck.apply(model.recalibrator_, data=new_frame.assign(prediction=before))
    np.testing.assert_allclose(applied, after, atol=1e-12)


def test_a_new_category_is_in_no_rule():
    frame, outcome, _ = simulate_patients(1)
    model = build_model().fit(frame, outcome)
    with pytest.warns(UserWarning, match="In 1 row of X"):
        risk = model.predict_proba(pd.DataFrame({"score": 0, "age": 80, "ward": [*"ADB"]}))[:, 1]
    assert risk[0] == risk[1] < risk[2]


def test_sparse_features_are_refused():
    with pytest.raises(CalcheckError, match="dense two-dimensional"):
        build_model().fit(sparse.eye(10).tocsr(), np.arange(10) % 2)
