"""Scorers inside scikit-learn's own estimators, and `Recalibrated` with a precomputed kernel."""

from functools import partial

import numpy as np
import pytest
import sklearn
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TunedThresholdClassifierCV, cross_val_predict
from sklearn.svm import SVC

import calcheck
from calcheck.sklearn import Recalibrated, scorer

X, Y = make_classification(300, n_features=5, weights=[0.7], flip_y=0.2, random_state=0)
LABELS = np.where(Y, "died", "lived")
KERNEL = X @ X.T


def compute_net_benefit(y, y_pred, sample_weight=None, pos_label=1):
    gain = (y_pred == pos_label) * np.where(y == pos_label, 1, -0.2 / 0.8)
    return np.average(gain, weights=sample_weight)


def tune_threshold(scoring, y=Y, estimator=None, **fit_params):
    search = TunedThresholdClassifierCV(
        estimator or LogisticRegression(),
        scoring=scoring,
        cv=2,
        thresholds=15,
        store_cv_results=True,
    )
    return search.fit(X, y, **fit_params).cv_results_["scores"]


def test_a_scorer_controls_early_stopping():
    model = partial(HistGradientBoostingClassifier, early_stopping=True, max_iter=5, random_state=0)
    actual = model(scoring=scorer("brier")).fit(X, Y).validation_score_
    assert actual == pytest.approx(model(scoring="neg_brier_score").fit(X, Y).validation_score_)


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("auc", "balanced_accuracy"),
        ("average_precision", metrics.make_scorer(metrics.average_precision_score)),
        ("brier", metrics.make_scorer(metrics.zero_one_loss, greater_is_better=False)),
    ],
)
def test_a_scorer_tunes_a_threshold(name, reference):
    assert tune_threshold(scorer(name)) == pytest.approx(tune_threshold(reference))


@pytest.mark.parametrize(("y", "pos_label"), [(Y, 1), (LABELS, "died")])
def test_net_benefit_tunes_a_threshold(y, pos_label):
    actual = tune_threshold(scorer("net_benefit", threshold=0.2, pos_label=pos_label), y)
    reference = metrics.make_scorer(compute_net_benefit, pos_label=pos_label)
    assert actual == pytest.approx(tune_threshold(reference, y))


def test_weights_are_routed_to_threshold_tuning():
    with sklearn.config_context(enable_metadata_routing=True):
        options = {
            "estimator": LogisticRegression().set_fit_request(sample_weight=True),
            "sample_weight": 1 + 2 * Y,
        }
        reference = metrics.make_scorer(compute_net_benefit).set_score_request(sample_weight=True)
        actual = tune_threshold(scorer("net_benefit", threshold=0.2), **options)
        assert actual == pytest.approx(tune_threshold(reference, **options))


def test_a_calibration_measure_cannot_tune_a_threshold():
    with pytest.raises(calcheck.CalcheckError, match="net_benefit"):
        tune_threshold(scorer("ici"))


def test_a_precomputed_kernel_equals_the_linear_kernel():
    def predict_risks(kernel, features):
        model = Recalibrated(SVC(kernel=kernel, tol=1e-8), cv=3)
        return cross_val_predict(model, features, Y, cv=2, method="predict_proba")

    assert predict_risks("precomputed", KERNEL) == pytest.approx(predict_risks("linear", X), 1e-4)


def test_a_frozen_kernel_model_keeps_its_columns():
    def predict_risks(kernel, features):
        frozen = FrozenEstimator(SVC(kernel=kernel, tol=1e-8).fit(features[:100], Y[:100]))
        return Recalibrated(frozen).fit(features[100:], Y[100:]).predict_proba(features)

    actual = predict_risks("precomputed", KERNEL[:, :100])
    assert actual == pytest.approx(predict_risks("linear", X), 1e-4)
