"""Internal validation of a user's own procedure."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import calcheck
from tests.support import load_columns, load_expected

TABLE = pd.DataFrame(load_columns("overfitted"))
Y, X = TABLE.pop("y"), TABLE.to_numpy()


def fit_logistic_model(features, outcome):
    fit = sm.Logit(outcome, sm.add_constant(features)).fit(disp=False)
    return lambda new: expit(fit.params[0] + new @ fit.params[1:])


class OverconfidentEstimator:
    """An estimator in scikit-learn's manner."""

    def fit(self, features, outcome):
        self.model = fit_logistic_model(features.to_numpy()[:, :2], outcome)

    def predict_proba(self, features):
        risk = self.model(features.to_numpy()[:, :2])
        risk = risk**3 / (risk**3 + (1 - risk) ** 3)
        return np.c_[1 - risk, risk]


def test_the_bootstrap_matches_rms_validate():
    result, truth = (
        calcheck.validate_internally(fit_logistic_model, X, Y, design="bootstrap", resamples=300),
        load_expected("overfitted"),
    )
    assert result.apparent.metrics.slope.estimate == pytest.approx(1)
    # Three standard errors of a mean over 300 resamples.
    assert result.metrics.slope.estimate == pytest.approx(truth["slope"], abs=0.021)
    assert result.metrics.auc.estimate == pytest.approx(truth["auc"], abs=0.005)


def test_nested_recalibration_repairs_an_overconfident_estimator():
    estimator = OverconfidentEstimator()
    raw, nested = (
        calcheck.validate_internally(
            estimator, TABLE, Y, design="cross_validation", recalibrate=method
        )
        for method in (None, "logistic")
    )
    assert raw.metrics.slope.upper < 0.5 < nested.metrics.slope.lower
    assert nested.metrics.log_loss.estimate < raw.metrics.log_loss.estimate
    assert not vars(estimator)


def test_no_patient_is_on_both_sides_of_a_fold():
    patient, overlaps = np.arange(200) // 4, []

    def fit_and_record_overlap(features, outcome):
        def predict(new):
            overlaps.append(len(np.intersect1d(features[:, 0], new[:, 0])))
            return expit(new[:, 1])

        return predict

    calcheck.validate_internally(
        fit_and_record_overlap,
        np.c_[patient, X[:, 0]],
        Y,
        id=patient,
        design="cross_validation",
        folds=5,
    )
    # Each fold's model predicts its held-out rows, and then all rows for the weight of its fold.
    assert overlaps == [50, *[0, 40] * 5]


@pytest.mark.parametrize(
    ("fit", "outcome", "pattern"),
    [
        (lambda *_: lambda new: new[:, 0], Y, "from 0 to 1"),
        (lambda *_: None, Y, "must return"),
        (lambda *_: lambda new: new[:, 0] > 0, Y, "class labels"),
        (
            lambda *_: lambda new: 0.2 + 0.6 * np.isin(new.sum(axis=1), X[Y == 1].sum(axis=1)),
            Y,
            "cross_validation",
        ),
        (fit_logistic_model, Y[1:], "length"),
    ],
)
def test_invalid_procedures_are_rejected(fit, outcome, pattern):
    with pytest.raises(calcheck.CalcheckError, match=pattern):
        calcheck.validate_internally(fit, X, outcome, design="bootstrap")


def test_the_default_is_not_optimistic_for_a_flexible_model():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(11_000, 8))
    outcome = rng.random(11_000) < expit(features[:, 0] - 1)
    tree = DecisionTreeClassifier(min_samples_leaf=10, random_state=0)
    old, new = slice(1000), slice(1000, None)
    risk = tree.fit(features[old], outcome[old]).predict_proba(features[new])[:, 1]
    default, bootstrap = (
        calcheck.validate_internally(tree, features[old], outcome[old], **options)
        for options in ({}, {"design": "bootstrap", "resamples": 20})
    )
    truth = roc_auc_score(outcome[new], risk)
    assert default.metrics.auc.lower < truth < default.metrics.auc.upper
    assert truth < bootstrap.metrics.auc.lower
    assert "optimism_limits" in [note.code for note in bootstrap.notes]


def test_folds_share_the_events_so_a_null_model_has_an_auc_of_a_half():
    def fit_null_model(features, outcome):
        return lambda new: np.full(len(new), outcome.mean())

    assert (
        calcheck.validate_internally(fit_null_model, X, np.arange(200) < 20).metrics.auc.estimate
        == 0.5
    )


def test_a_single_event_cannot_be_cross_validated():
    with pytest.raises(calcheck.CalcheckError, match="Too few patients"):
        calcheck.validate_internally(fit_logistic_model, X, np.arange(200) == 0)


def test_resamples_without_the_bootstrap_get_a_warning():
    with pytest.warns(UserWarning, match="resamples= has no effect"):
        result = calcheck.validate_internally(fit_logistic_model, X, Y, resamples=200)
    assert result.design == "cross_validation"
