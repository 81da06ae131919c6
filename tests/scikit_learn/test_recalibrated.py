"""`Recalibrated`, against a hand-built procedure and scikit-learn's own checks."""

import numpy as np
import pandas as pd
import pytest
import sklearn
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    TimeSeriesSplit,
    cross_val_predict,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import calcheck
from calcheck.sklearn import Recalibrated

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 1)) + RNG.normal(0, 0.5, (600, 4))
Y = (RNG.random(600) < expit(X[:, 0] - 1)).astype(int)
WEIGHT = RNG.integers(0, 4, 600)


def predict_risks(model):
    return model.predict_proba(X)[:, 1]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")  # The checks' toy data are often separable or pure noise.
def test_scikit_learns_estimator_checks():
    results = check_estimator(Recalibrated(LogisticRegression(), cv=2), on_fail=None)
    assert {
        check["check_name"]: check["exception"] for check in results if check["status"] == "failed"
    } == {}
    assert sum(check["status"] == "passed" for check in results) > 50


@pytest.mark.parametrize(
    "estimator", [GaussianNB(), make_pipeline(FunctionTransformer(), GaussianNB())]
)
def test_it_is_a_weighted_regression_on_out_of_fold_log_odds(estimator):
    held_out = cross_val_predict(
        GaussianNB(), X, Y, cv=KFold(), method="predict_proba", params={"sample_weight": WEIGHT}
    )
    columns = sm.add_constant(logit(held_out[:, 1]))
    a, b = sm.GLM(Y, columns, sm.families.Binomial(), freq_weights=WEIGHT).fit().params
    expected = expit(a + b * logit(predict_risks(GaussianNB().fit(X, Y, WEIGHT))))
    model = Recalibrated(estimator, cv=KFold()).fit(X, Y, sample_weight=WEIGHT)
    assert predict_risks(model) == pytest.approx(expected)


@pytest.mark.parametrize("method", ["intercept", "beta", "spline", "isotonic", "auto"])
def test_each_method_repairs_the_level_and_can_be_applied(method):
    weighted = LogisticRegression(class_weight="balanced")
    model = Recalibrated(weighted, method, cv=3).fit(X, Y)
    assert predict_risks(model.estimator_).mean() > Y.mean() + 0.1
    assert predict_risks(model).mean() == pytest.approx(Y.mean(), abs=0.01)
    applied = calcheck.apply(model.recalibrator_, predict_risks(model.estimator_))
    assert applied == pytest.approx(predict_risks(model))


@pytest.mark.parametrize("estimator_type", [LogisticRegression, RidgeClassifier])
def test_named_classes_in_a_frame(estimator_type):
    frame, labels = pd.DataFrame(X, columns=list("abcd")), pd.Series(np.where(Y, "died", "lived"))
    named = Recalibrated(
        estimator_type(class_weight={"died": 3, "lived": 1}), cv=KFold(3), pos_label="died"
    )
    coded = Recalibrated(estimator_type(class_weight={1: 3, 0: 1}), cv=KFold(3)).fit(X, Y)
    assert named.fit(frame, labels).predict_proba(frame)[:, 0] == pytest.approx(
        predict_risks(coded)
    )
    assert ((named.predict(frame) == "died") == coded.predict(X)).all()
    assert list(named.feature_names_in_) == list("abcd")


def test_groups_prevent_leakage_between_a_patients_rows():
    patient = np.arange(150).repeat(4)
    features, y = X[patient], Y[patient]
    model = Recalibrated(KNeighborsClassifier(8))
    leaky = model.fit(features, y).recalibrator_.parameters["b"]
    assert model.fit(features, y, groups=patient).recalibrator_.parameters["b"] < leaky / 2
    with sklearn.config_context(enable_metadata_routing=True):
        params = {"groups": patient}
        results = cross_validate(
            model, features, y, cv=GroupKFold(2), params=params, return_estimator=True
        )
    assert all(fitted.recalibrator_.parameters["b"] < leaky / 2 for fitted in results["estimator"])


def test_routed_weights_reach_the_estimator():
    expected = predict_risks(Recalibrated(GaussianNB()).fit(X, Y, WEIGHT))
    with sklearn.config_context(enable_metadata_routing=True):
        model = Recalibrated(GaussianNB().set_fit_request(sample_weight=True)).fit(X, Y, WEIGHT)
    assert predict_risks(model) == pytest.approx(expected)


def test_an_estimator_without_weights_gets_a_warning():
    with pytest.warns(UserWarning, match="update alone"):
        Recalibrated(KNeighborsClassifier(30)).fit(X, Y, WEIGHT)


def test_splits_in_time_use_only_the_rows_that_are_held_out():
    model = Recalibrated(GaussianNB(), cv=TimeSeriesSplit(3)).fit(X, Y)
    assert model.recalibrator_.sample.n == 450


@pytest.mark.parametrize("method", ["logistic", "auto"])
def test_a_model_without_signal_gives_the_event_rate(method):
    with pytest.warns(FitFailedWarning, match="event rate"):
        model = Recalibrated(DummyClassifier(), method, cv=KFold()).fit(X, Y)
    assert predict_risks(model) == pytest.approx(Y.mean())


def test_separated_classes_leave_the_model_as_it_is():
    with pytest.warns(FitFailedWarning, match="left as they are"):
        model = Recalibrated(LogisticRegression()).fit(X + 20 * Y[:, None], Y)
    assert predict_risks(model) == pytest.approx(predict_risks(model.estimator_))


@pytest.mark.parametrize(
    ("options", "arguments", "pattern"),
    [
        ({"method": "sigmoid"}, {}, "method"),
        ({"method": "revision"}, {}, "covariates"),
        ({"cv": [(np.arange(300), np.arange(300, 600))]}, {"groups": np.arange(600) % 7}, "both"),
        ({"cv": [(np.flatnonzero(Y), np.flatnonzero(1 - Y))]}, {}, "only one class"),
    ],
)
def test_invalid_parameters_are_rejected(options, arguments, pattern):
    with pytest.raises(calcheck.CalcheckError, match=pattern):
        Recalibrated(GaussianNB(), **options).fit(X, Y, **arguments)
