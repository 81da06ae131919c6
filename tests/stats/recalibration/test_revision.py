"""The fit of a revised model, from any start, against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit

from calcheck.stats.numerics import BLOCK_SIZE
from calcheck.stats.recalibration.covariate_regression import CovariateRegression
from calcheck.stats.recalibration.revision import RevisionUpdate
from calcheck.stats.recalibration.terms import CategoricalCovariate, TermMatrix
from calcheck.stats.recalibration.update import RowTable
from calcheck.stats.undefined import UndefinedError, UndefinedReason

ROW_COUNT = BLOCK_SIZE + 500
RNG = np.random.default_rng(3)
LOG_ODDS, AGE, WARD = (
    RNG.normal(-1, 1, ROW_COUNT),
    RNG.normal(60, 10, ROW_COUNT),
    RNG.integers(5, size=ROW_COUNT) * 1.0,
)
OUTCOME = RNG.random(ROW_COUNT) < expit(0.8 * LOG_ODDS + 0.03 * (AGE - 60) + 0.2 * WARD)
WEIGHT = RNG.integers(1, 4, ROW_COUNT) * 1.0


def build_rows(outcome=OUTCOME, numeric_term=AGE):
    terms = TermMatrix.from_covariates([CategoricalCovariate(WARD, 5), numeric_term])
    return RowTable(expit(LOG_ODDS), LOG_ODDS, WEIGHT * outcome, WEIGHT, terms=terms)


@pytest.fixture(scope="module")
def maximum():
    matrix = np.column_stack(
        [np.ones(ROW_COUNT), LOG_ODDS, *(np.arange(1, 5)[:, None] == WARD), AGE]
    )
    model = sm.GLM(OUTCOME * 1.0, matrix, sm.families.Binomial(), freq_weights=WEIGHT)
    return model.fit(tol=1e-13).params


def test_fit_from_zero_matches_statsmodels(maximum):
    actual = CovariateRegression(build_rows()).fit_from(np.zeros(7))
    assert actual == pytest.approx(maximum, abs=1e-8)


def test_a_start_from_which_full_steps_overshoot_gives_the_same_fit(maximum):
    distant_start = RevisionUpdate({"a": 9.0, "b": -3.0, "covariates": [0.0] * 5})
    assert distant_start.refit(build_rows(), knot_count=4).coefficients == pytest.approx(
        maximum, abs=1e-8
    )


def test_a_large_mean_changes_the_intercept_alone(maximum):
    update = RevisionUpdate.fit(build_rows(numeric_term=AGE + 1e8), knot_count=4)
    assert update.coefficients[1:] == pytest.approx(maximum[1:], abs=1e-8)


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        (build_rows(numeric_term=np.full(ROW_COUNT, 0.1)), UndefinedReason.COLLINEAR),
        (build_rows(numeric_term=3 * LOG_ODDS + 1), UndefinedReason.COLLINEAR),
        (build_rows()[WARD != 0], UndefinedReason.COLLINEAR),
        (build_rows()[WARD != 2], UndefinedReason.COLLINEAR),
        (build_rows(OUTCOME & (WARD != 0)), UndefinedReason.NO_CONVERGENCE),
        (build_rows(OUTCOME | (WARD == 2)), UndefinedReason.NO_CONVERGENCE),
        (build_rows(LOG_ODDS + AGE / 10 > 5)[:300], UndefinedReason.NO_CONVERGENCE),
    ],
)
def test_rows_without_a_single_maximum_have_no_fit(rows, reason):
    with pytest.raises(UndefinedError) as raised:
        RevisionUpdate.fit(rows, knot_count=4)
    assert raised.value.reason is reason


@pytest.mark.slow
def test_joint_separation_by_two_covariates_is_undefined():
    for seed in range(100):
        rng = np.random.default_rng(seed)
        x, (first, second) = rng.normal(size=60), rng.integers(2, size=(2, 60)) * 1.0
        outcome = np.where(first == second, first, rng.random(60) < expit(x))
        rows = RowTable(
            expit(x), x, outcome, np.ones(60), terms=TermMatrix.from_covariates([first, second])
        )
        with pytest.raises(UndefinedError) as raised:
            RevisionUpdate.fit(rows, knot_count=4)
        assert raised.value.reason is UndefinedReason.NO_CONVERGENCE
