"""The scorers, against scikit-learn's and statsmodels' own values."""

import importlib
import pickle
import sys

import numpy as np
import pytest
import sklearn
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.svm import LinearSVC

import calcheck
from calcheck.sklearn import scorer
from calcheck.sklearn.scoring import SCORER_NAMES

RNG = np.random.default_rng(0)
X = RNG.normal(-1, 1.5, (1500, 1))
Y = (RNG.random(1500) < expit(X[:, 0])).astype(int)
WEIGHT = RNG.integers(0, 4, 1500)
LABELS = np.where(Y, "died", "lived")


class DistortedModel(ClassifierMixin, BaseEstimator):
    """The true risks, distorted by a known line."""

    def __init__(self, a=0.0, b=1.0):
        self.a, self.b = a, b

    def fit(self, features, y, sample_weight=None):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, features):
        risk = expit(self.a + self.b * features[:, 0])
        return np.c_[risk, 1 - risk] if self.classes_[0] == "died" else np.c_[1 - risk, risk]


MODEL = DistortedModel(0.4, 0.7).fit(X, Y)
RISK = MODEL.predict_proba(X)[:, 1]


@pytest.mark.parametrize("weight", [None, WEIGHT])
def test_values_and_signs_match_other_libraries(weight):
    w = np.ones(len(Y)) if weight is None else weight
    options = {"family": sm.families.Binomial(), "freq_weights": w}
    line = sm.GLM(Y, sm.add_constant(logit(RISK)), **options).fit().params
    intercept = sm.GLM(Y, np.ones(len(Y)), offset=logit(RISK), **options).fit().params[0]
    expected = {
        "auc": metrics.roc_auc_score(Y, RISK, sample_weight=w),
        "average_precision": metrics.average_precision_score(Y, RISK, sample_weight=w),
        "brier": -metrics.brier_score_loss(Y, RISK, sample_weight=w),
        "log_loss": -metrics.log_loss(Y, RISK, sample_weight=w),
        "intercept": -abs(intercept),
        "joint_intercept": -abs(line[0]),
        "slope": -abs(line[1] - 1),
        "oe_ratio": -abs(np.log((w @ Y) / (w @ RISK))),
    }
    assert {name: scorer(name)(MODEL, X, Y, weight) for name in expected} == pytest.approx(expected)
    benefit = np.average((RISK >= 0.2) * (Y - (1 - Y) / 4), weights=w)
    assert scorer("net_benefit", threshold=0.2)(MODEL, X, Y, weight) == pytest.approx(benefit)


def test_a_pickled_scorer_with_settings_matches_assess():
    restored = pickle.loads(pickle.dumps(scorer("ici", span=0.5)))
    assessed = calcheck.assess(Y, RISK, span=0.5).metrics.ici.estimate
    assert restored(MODEL, X, Y) == pytest.approx(-assessed)


def test_every_search_finds_the_true_model():
    names = set(SCORER_NAMES) - {"auc", "average_precision", "net_benefit"}
    grid = [{"a": [a], "b": [b]} for a, b in [(-1, 0.5), (0, 1), (1.5, 2), (1, 0.5)]]
    search = GridSearchCV(
        DistortedModel(), grid, scoring={name: scorer(name) for name in names}, refit=False, cv=2
    )
    results = search.fit(X, Y, sample_weight=WEIGHT).cv_results_
    assert {name: results[f"rank_test_{name}"][1] for name in names} == dict.fromkeys(names, 1)


def test_scorers_with_different_events_share_a_run():
    def compute_scores(y, event):
        scoring = {"brier": scorer("brier"), "oe": scorer("oe_ratio", pos_label=event)}
        results = cross_validate(DistortedModel(0.4), X, y, scoring=scoring, cv=2)
        return np.r_[results["test_brier"], results["test_oe"]]

    assert compute_scores(LABELS, "died") == pytest.approx(compute_scores(Y, None))


@pytest.mark.parametrize("is_requested", [True, False])
def test_weights_are_routed(is_requested):
    rows = np.arange(len(Y))
    with sklearn.config_context(enable_metadata_routing=True):
        results = cross_validate(
            DistortedModel(0.4, 0.7).set_fit_request(sample_weight=True),
            X,
            Y,
            scoring=scorer("brier")
            if is_requested
            else scorer("brier").set_score_request(sample_weight=False),
            params={"sample_weight": WEIGHT},
            cv=[(rows, rows)],
        )
    brier = metrics.brier_score_loss(Y, RISK, sample_weight=WEIGHT if is_requested else None)
    assert results["test_score"] == pytest.approx([-brier])


def test_a_measure_without_a_curve_fits_none(monkeypatch):
    monkeypatch.delattr("calcheck.stats.measures.declaration.fit_curve")
    assert scorer("slope")(MODEL, X, Y) < 0


def test_an_undefined_score_is_nan_with_its_reason():
    with pytest.warns(UndefinedMetricWarning, match="same outcome"):
        assert np.isnan(scorer("ici")(MODEL, X[Y == 0], Y[Y == 0]))


@pytest.mark.parametrize(
    ("call", "pattern"),
    [
        (lambda: scorer("brier_null"), "no scorer .* log_loss"),
        (lambda: scorer("auc", span=0.5), "not a setting"),
        (lambda: scorer("net_benefit"), "one threshold"),
        (lambda: scorer("oe_ratio")(DistortedModel().fit(X, LABELS), X, LABELS), "needs pos_label"),
        (lambda: scorer("ici", pos_label="died")(MODEL, X, Y), "not one of the classes"),
        (lambda: scorer("ici")(MODEL, X, Y + 1), "not fitted on"),
        (lambda: scorer("ici")(MODEL, X, Y, -WEIGHT), "not negative"),
        (lambda: scorer("ici")(LinearSVC(), X, Y), "predict_proba"),
    ],
)
def test_invalid_arguments_are_rejected(call, pattern):
    with pytest.raises(calcheck.CalcheckError, match=pattern):
        call()


def test_a_missing_scikit_learn_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.utils", None)
    monkeypatch.delitem(sys.modules, "calcheck.sklearn")
    with pytest.raises(ImportError, match="'sklearn' extra"):
        importlib.import_module("calcheck.sklearn")
