"""The scorers and `Recalibrated` with three classes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning, UndefinedMetricWarning
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

import calcheck
from calcheck.sklearn import Recalibrated, scorer

REFERENCE_DIRECTORY = Path(__file__).parents[1] / "data" / "reference" / "targets"
CLASSES = np.array(["a", "b", "c"])
RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 2))
Y = CLASSES[(X @ [[0, 1, -1], [0, 0.5, 1]] + [0, -1, -2] + RNG.gumbel(size=(600, 3))).argmax(1)]
WEIGHT = RNG.integers(0, 4, 600)
MODEL = LogisticRegression(class_weight="balanced").fit(X, Y)


class IdentityClassifier(ClassifierMixin, BaseEstimator):
    def fit(self, features, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, features):
        return features[[f"p_{name}" for name in self.classes_]].to_numpy()


@pytest.mark.parametrize("weight", [None, WEIGHT])
def test_scores_equal_scikit_learns(weight):
    p, keywords = MODEL.predict_proba(X), {"sample_weight": weight}
    expected = {
        ("log_loss", None): -log_loss(Y, p, **keywords),
        ("brier", None): -brier_score_loss(Y, p, **keywords),
        ("auc", None): roc_auc_score(Y, p, multi_class="ovr", **keywords),
        ("auc", "b"): roc_auc_score(Y == "b", p[:, 1], **keywords),
        ("brier", "c"): -brier_score_loss(Y == "c", p[:, 2], **keywords),
    }
    for (name, label), value in expected.items():
        assert scorer(name, pos_label=label)(MODEL, X, Y, weight) == pytest.approx(value)


def test_joint_scores_equal_r():
    frame = pd.read_csv(REFERENCE_DIRECTORY / "triage.csv")
    expected = json.loads((REFERENCE_DIRECTORY / "triage.expected.json").read_text())
    grades = [name.removeprefix("p_") for name in frame if name.startswith("p_")]
    y = frame["outcome"]
    model = IdentityClassifier().fit(frame, y)
    assert scorer("pdi")(model, frame, y) == pytest.approx(expected["pdi"], abs=1e-5)
    for name, sign in [("orc", 1), ("rps", -1)]:
        score = scorer(name, category=grades)(model, frame, y)
        assert score == pytest.approx(sign * expected[name], abs=1e-5)


@pytest.mark.parametrize("name", ["auc", "pdi"])
def test_an_absent_class_scores_nan(name):
    with pytest.warns(UndefinedMetricWarning):
        assert np.isnan(scorer(name)(MODEL, X[Y != "c"], Y[Y != "c"]))


def test_it_is_a_weighted_multinomial_regression_on_out_of_fold_log_odds():
    def update(coefficients, p):
        intercepts, slopes = np.insert(coefficients.reshape(2, 2), 0, 0, axis=1)
        return softmax(intercepts + slopes * np.log(p / p[:, :1]), axis=1)

    def compute_loss(coefficients):
        return -WEIGHT @ np.log(update(coefficients, held_out)[Y[:, None] == CLASSES])

    held_out = cross_val_predict(
        GaussianNB(), X, Y, cv=KFold(), method="predict_proba", params={"sample_weight": WEIGHT}
    )
    model = Recalibrated(GaussianNB(), cv=KFold()).fit(X, Y, sample_weight=WEIGHT)
    expected = update(minimize(compute_loss, [0, 0, 1, 1]).x, model.estimator_.predict_proba(X))
    assert model.predict_proba(X) == pytest.approx(expected, abs=1e-5)


def test_temperature_equals_scikit_learns():
    frozen = FrozenEstimator(MODEL)
    expected = CalibratedClassifierCV(frozen, method="temperature").fit(X, Y).predict_proba(X)
    actual = Recalibrated(frozen, "temperature").fit(X, Y).predict_proba(X)
    assert actual == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("method", ["intercept", "logistic", "matrix", "auto"])
def test_each_method_repairs_class_weights_and_can_be_applied(method):
    model = Recalibrated(MODEL, method, cv=3).fit(X, Y)
    p = model.predict_proba(X)
    assert p.mean(axis=0) == pytest.approx((Y[:, None] == CLASSES).mean(axis=0), abs=0.015)
    assert calcheck.apply(model.recalibrator_, MODEL.predict_proba(X)) == pytest.approx(p)


def test_a_decision_function_is_taken_as_logits():
    model = Recalibrated(LinearSVC()).fit(X, Y)
    assert scorer("slope")(model, X, Y) > -0.15


def test_a_class_that_a_training_fold_lacks_keeps_its_column():
    y = np.append("0", Y[1:])
    p = Recalibrated(GaussianNB(), cv=KFold()).fit(X, y).predict_proba(X)
    assert p[:, 1:].mean(axis=0) == pytest.approx((Y[:, None] == CLASSES).mean(axis=0), abs=0.02)


def test_constant_predictions_become_the_class_frequencies():
    with pytest.warns(FitFailedWarning, match="matrix scaling"):
        model = Recalibrated(DummyClassifier(strategy="uniform")).fit(X, Y)
    expected = (Y[:, None] == CLASSES).mean(axis=0)
    assert model.predict_proba(X)[0] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("call", "pattern"),
    [
        (lambda: scorer("rps")(MODEL, X, Y), "needs category="),
        (lambda: scorer("rps", category=["a", "b"])(MODEL, X, Y), "must list each"),
        (lambda: scorer("auc", category=CLASSES), "applies only to"),
        (lambda: scorer("pdi", pos_label="a"), "Drop pos_label"),
        (lambda: scorer("net_benefit", threshold=0.1)(MODEL, X, Y), "needs pos_label"),
        (lambda: Recalibrated(MODEL, "spline").fit(X, Y), "y has 3 classes. Use"),
        (lambda: Recalibrated(MODEL, pos_label="a").fit(X, Y), "Drop pos_label"),
        (lambda: Recalibrated(MODEL, "matrix").fit(X, Y == "a"), "three or more"),
        (lambda: Recalibrated(MODEL, "cox").fit(X, Y), "follow-up"),
    ],
)
def test_invalid_arguments_are_rejected(call, pattern):
    with pytest.raises(calcheck.CalcheckError, match=pattern):
        call()
