"""The confidence in a predicted class, as PyCaret writes it."""

import numpy as np
import pytest

import calcheck
from tests.support import ROOT

FILE = ROOT / "tests/data/exports/winning_class_score.csv"
COLUMNS = ("--outcome", "recovered", "--prediction", "prediction_score")


def test_confidence_without_predicted_class_is_refused(run_refused):
    assert "--predicted-class prediction_label" in " ".join(run_refused(FILE, *COLUMNS).split())


def test_confidence_becomes_the_risk(run_json):
    (model,) = run_json(FILE, *COLUMNS, "--predicted-class", "prediction_label")["models"]
    expected = {
        "intercept": 0.13937704,
        "slope": 1.02376781,
        "auc": 0.82366166,
        "brier": 0.15499969,
    }
    assert {key: model["metrics"][key]["estimate"] for key in expected} == pytest.approx(expected)


def test_high_risks_with_thresholded_classes_pass():
    risk = np.linspace(0.55, 0.95, 40)
    data = {"y": np.arange(40) % 3 > 0, "risk": risk, "predicted_class": risk > 0.7}
    assert calcheck.assess(data=data).n == 40


@pytest.mark.slow
def test_an_update_stores_the_predicted_class():
    update = calcheck.recalibrate(
        "recovered", "prediction_score", data=FILE, predicted_class="prediction_label"
    )
    new = {"prediction_score": [0.9, 0.9], "prediction_label": [0, 1]}
    assert update.apply(data=new) == pytest.approx([0.11, 0.92], abs=0.01)


@pytest.mark.parametrize(("spelling", "expected"), [("yes", 0.9), ("no", 0.1), ("other", 0.1)])
def test_a_single_class_batch_may_use_another_boolean_spelling(spelling, expected):
    rng = np.random.default_rng(0)
    risk = rng.uniform(0.05, 0.95, 300).round(2)
    data = {"y": rng.binomial(1, risk), "p": np.maximum(risk, 1 - risk), "label": 1 * (risk >= 0.5)}
    update = calcheck.recalibrate(
        data=data, outcome="y", predicted_class="label", event="1", method="intercept", resamples=20
    )
    actual = update.apply(data={"p": [0.9], "label": [spelling]})
    assert actual == pytest.approx([expected], abs=0.05)
