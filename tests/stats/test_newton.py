"""The Newton solver, against statsmodels and scikit-learn."""

from functools import partial

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from calcheck.stats.logistic import evaluate_columns
from calcheck.stats.newton import maximise_likelihood
from tests.support import simulate

OUTCOME, RISK = simulate(300, intercept=0.3, slope=0.7)
COLUMNS = np.array([np.ones(300), logit(RISK), np.random.default_rng(1).normal(size=300)])
EXPECTED = sm.Logit(OUTCOME, COLUMNS.T).fit(disp=False)


def build_likelihood(columns):
    return partial(evaluate_columns, columns, OUTCOME.astype(float), np.ones(300))


def test_near_and_distant_starts_in_one_batch_reach_the_statsmodels_fit():
    evaluate, starts = build_likelihood(COLUMNS), np.array([[0, 0, 0], [0, 1, 0], [9.0, -6, 4]])
    optimum = maximise_likelihood(evaluate, evaluate(starts), range(3)).optimum
    assert optimum.coefficients == pytest.approx(np.tile(EXPECTED.params, (3, 1)), abs=1e-9)
    assert optimum.log_likelihood == pytest.approx([EXPECTED.llf] * 3)
    assert optimum.compute_covariance(range(3))[2] == pytest.approx(EXPECTED.cov_params(), rel=1e-4)


@pytest.mark.parametrize("last_column", [np.zeros(300), OUTCOME], ids=["singular", "separated"])
def test_a_failed_problem_is_nan_and_does_not_affect_its_batch(last_column):
    evaluate = build_likelihood(np.array([[*COLUMNS[:2], last_column], COLUMNS]))
    result = maximise_likelihood(evaluate, evaluate(np.zeros((2, 3))), range(3))
    failed, converged = result.optimum.coefficients
    assert np.isnan(failed).all()
    assert converged == pytest.approx(EXPECTED.params, abs=1e-9)


def test_a_ridge_fit_matches_scikit_learn():
    def evaluate(coefficients):
        return build_likelihood(COLUMNS)(coefficients).penalise(np.array([0, 20.0, 20]))

    actual = maximise_likelihood(evaluate, evaluate(np.zeros(3)), range(3)).optimum.coefficients
    model = LogisticRegression(alpha=20, solver="newton-cholesky", tol=1e-12)
    model.fit(COLUMNS[1:].T, OUTCOME)
    assert actual == pytest.approx(np.r_[model.intercept_, model.coef_[0]], abs=1e-8)
