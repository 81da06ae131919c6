"""Internal validation of a model of censored outcomes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import calcheck
from benchmarks.survival_validation_study import (
    compute_errors,
    fit_exponential_model,
    simulate_patients,
)

FEATURES, STATUS, TIME = simulate_patients(np.random.default_rng(0), 300, has_competing=True)
SETTINGS = {"follow_up": TIME, "at": 1, "event": 1, "competing": 2, "draws": 100}


def test_fit_receives_the_statuses_and_uncut_times_of_its_rows():
    labels, row_counts = np.array(["alive", "relapse", "died"])[STATUS], []

    def fit_and_check_arguments(features, outcome, follow_up):
        rows = features[:, 0].astype(int)
        assert (outcome == labels[rows]).all()
        assert (follow_up == TIME[rows]).all()
        row_counts.append(len(rows))
        predict = fit_exponential_model(features[:, 1:], STATUS[rows], follow_up)
        return lambda new: predict(new[:, 1:])

    settings = SETTINGS | {"follow_up": pd.Series(TIME), "event": "relapse", "competing": "died"}
    features = np.c_[np.arange(300), FEATURES]
    calcheck.validate_internally(fit_and_check_arguments, features, labels, folds=3, **settings)
    assert row_counts == [300, 200, 200, 200]


@pytest.mark.slow
@pytest.mark.parametrize("censoring", ["by_risk", "independent"])
def test_a_fixed_model_has_the_measures_of_assess(censoring):
    predict, settings = fit_exponential_model(FEATURES, STATUS, TIME), {"censoring": censoring}
    settings |= SETTINGS
    expected = calcheck.assess(STATUS, predict(FEATURES), **settings).metrics
    actual = calcheck.validate_internally(lambda *_: predict, FEATURES, STATUS, **settings).metrics
    for key in ("auc", "slope", "oe_ratio", "brier", "harrell_c"):
        assert getattr(actual, key).estimate == pytest.approx(getattr(expected, key).estimate)


@pytest.mark.slow
@pytest.mark.parametrize("design", ["cross_validation", "bootstrap"])
def test_a_nested_update_corrects_risks_that_are_too_low(design):
    def fit_biased_model(*arguments):
        predict = fit_exponential_model(*arguments)
        return lambda new: predict(new) / 3

    settings = SETTINGS | {"design": design, "resamples": 20, "instability": True}
    result = calcheck.validate_internally(
        fit_biased_model, FEATURES, STATUS, recalibrate="logistic", **settings
    )
    assert result.metrics.oe_ratio.estimate == pytest.approx(1, abs=0.1)


@pytest.mark.slow
def test_both_designs_remove_the_optimism_against_new_patients():
    seeds = range(1000, 1012)
    errors = np.array([compute_errors(seed, has_competing=False, row_count=150) for seed in seeds])
    z_scores = errors.mean(axis=0) / (errors.std(axis=0, ddof=1) / np.sqrt(len(errors)))
    assert z_scores[0, -1] > 3  # The apparent Cox slope.
    assert np.abs(z_scores[1:]).max() < 3


def fit_survival_probability(*arguments):
    predict = fit_exponential_model(*arguments)
    return lambda new: 1 - predict(new)


@pytest.mark.parametrize(
    ("fit", "settings", "pattern"),
    [
        (LogisticRegression(), {}, "inside such a function"),
        (lambda features, outcome: None, {}, r"\(features, outcome, follow_up\)"),
        (fit_survival_probability, {}, "survival probabilities"),
        (fit_exponential_model, {"at": [1, 2]}, "one at="),
        (fit_exponential_model, {"at": None}, "at="),
        (fit_exponential_model, {"recalibrate": "cox"}, "cannot be nested"),
        (fit_exponential_model, {"follow_up": np.r_[np.nan, TIME[1:]]}, "Remove them"),
    ],
)
def test_invalid_survival_arguments_are_rejected(fit, settings, pattern):
    with pytest.raises(calcheck.CalcheckError, match=pattern):
        calcheck.validate_internally(fit, FEATURES, STATUS, **SETTINGS | settings)
