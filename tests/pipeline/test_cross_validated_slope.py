"""The default slope of `validate_internally`, against the slope in new patients."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import KNeighborsClassifier

import calcheck
from calcheck.stats.optimism import compute_fold_weights

COEFFICIENTS = np.array([0.6, 0.4, 0.3, 0.2, 0, 0, 0, 0])


def simulate_patients(row_count, rng):
    features = rng.normal(size=(row_count, len(COEFFICIENTS)))
    risk = expit(features @ COEFFICIENTS - 1.6)
    return features, (rng.random(row_count) < risk).astype(int), risk


def fit_logistic_model(features, outcome):
    design_matrix, coefficients = sm.add_constant(features), np.zeros(features.shape[1] + 1)
    for _ in range(6):
        risk = expit(design_matrix @ coefficients)
        information = design_matrix.T * (risk * (1 - risk)) @ design_matrix
        coefficients += np.linalg.solve(information, design_matrix.T @ (outcome - risk))
    return lambda new: expit(coefficients[0] + new @ coefficients[1:])


def fit_boosted_model(features, outcome):
    model = HistGradientBoostingClassifier(max_iter=30, max_depth=3).fit(features, outcome)
    return lambda new: model.predict_proba(new)[:, 1]


def compute_mean_slope_error(fit, run_count):
    rng, errors = np.random.default_rng(21), []
    new_features, _, true_risk = simulate_patients(3000, rng)
    for _ in range(run_count):
        features, outcome, _ = simulate_patients(300, rng)
        log_odds = sm.add_constant(logit(fit(features, outcome)(new_features)))
        true_slope = sm.GLM(true_risk, log_odds, family=sm.families.Binomial()).fit().params[1]
        validation = calcheck.validate_internally(fit, features, outcome, draws=100)
        errors.append(validation.metrics.slope.estimate - true_slope)
    return np.mean(errors)


def test_slope_is_that_of_an_inverse_variance_weighted_regression():
    features, outcome, _ = simulate_patients(300, np.random.default_rng(0))
    log_odds, weight = np.empty((2, len(outcome)))

    def fit_and_record(training_features, training_outcome):
        predict = fit_logistic_model(training_features, training_outcome)
        is_held_out = ~np.isin(features[:, 0], training_features[:, 0])
        all_log_odds = logit(predict(features))
        log_odds[is_held_out], weight[is_held_out] = (
            all_log_odds[is_held_out],
            1 / all_log_odds.var(),
        )
        return predict

    metrics = calcheck.validate_internally(fit_and_record, features, outcome).metrics
    expected = sm.GLM(
        outcome, sm.add_constant(log_odds), sm.families.Binomial(), var_weights=weight
    )
    assert [metrics.joint_intercept.estimate, metrics.slope.estimate] == pytest.approx(
        expected.fit().params, abs=1e-6
    )


@pytest.mark.slow
def test_slope_of_a_small_logistic_model_is_nearly_unbiased():
    # The standard error is 0.01, and the unweighted pooled slope has a bias of -0.1.
    assert compute_mean_slope_error(fit_logistic_model, 700) == pytest.approx(0, abs=0.055)


@pytest.mark.slow
def test_slope_of_a_boosted_model_is_not_overstated():
    assert compute_mean_slope_error(fit_boosted_model, 40) < 0.03


def test_findings_quote_the_reported_slope():
    features, outcome, _ = simulate_patients(150, np.random.default_rng(3))
    validation = calcheck.validate_internally(LogisticRegression(), features, outcome)
    slope = validation.metrics.slope
    assert validation.cross_validated.metrics.slope == slope
    messages = " ".join(finding.message for finding in validation.cross_validated.findings)
    assert f"{slope.estimate if slope.compare_to(1) else slope.upper:.2f}" in messages


def test_constant_fold_models_have_bounded_weights():
    assert compute_fold_weights(np.array([0, 1, 1, 1.25, 9])).tolist() == [2, 1, 1, 0.8, 0.5]
    assert compute_fold_weights(np.array([0.0, 0, 1])).tolist() == [1, 1, 1]


def test_precomputed_distances_give_the_same_result_as_features():
    features, outcome, _ = simulate_patients(200, np.random.default_rng(0))
    expected = calcheck.validate_internally(KNeighborsClassifier(25), features, outcome)
    actual = calcheck.validate_internally(
        KNeighborsClassifier(25, metric="precomputed"), pairwise_distances(features), outcome
    )
    assert actual.metrics == expected.metrics
