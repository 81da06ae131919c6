"""What every registered update method must do."""

from typing import get_args

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit

from calcheck.messages.methods import UPDATE_DESCRIPTIONS
from calcheck.settings.fields import Method
from calcheck.stats.design import Design
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.recalibration import formula
from calcheck.stats.recalibration.classes.update import CLASS_UPDATE_METHODS
from calcheck.stats.recalibration.procedure import AUTO_METHOD
from calcheck.stats.recalibration.registry import UPDATE_METHODS
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.stats.recalibration.types import FittedMethod
from calcheck.stats.recalibration.update import build_training_table
from calcheck.stats.sample import Sample

ROW_COUNT = 1500
RNG = np.random.default_rng(7)
LOG_ODDS, AGE = RNG.normal(-1, 1.2, ROW_COUNT), RNG.normal(size=ROW_COUNT)
OUTCOME = RNG.random(ROW_COUNT) < expit(0.3 + 0.8 * LOG_ODDS + 0.5 * AGE)
# The Cox update is fitted to follow-up times.
every_method = pytest.mark.parametrize("name", [name for name in UPDATE_METHODS if name != "cox"])


def fit_update(name, patient=None):
    method = UPDATE_METHODS[name]
    sample = Sample.from_arrays(
        Outcome(OUTCOME), expit(LOG_ODDS), Design.from_arrays(ROW_COUNT, patient=patient)
    )
    covariates = TermMatrix.from_covariates([AGE]) if method.takes_covariates else None
    return method.fit(build_training_table(sample, covariates), knot_count=4), sample, covariates


def evaluate_term(term):
    match term:
        case formula.TruncatedSquare(knot):
            return np.maximum(LOG_ODDS - knot, 0) ** 2
        case formula.CovariateTerm(0):
            return AGE
    return {
        formula.LogOdds(): LOG_ODDS,
        formula.LogRisk(): np.log(expit(LOG_ODDS)),
        formula.LogComplement(): np.log(1 - expit(LOG_ODDS)),
    }[term]


def evaluate_formula(equation):
    match equation:
        case formula.Identity():
            return LOG_ODDS
        case formula.StepFunction(cuts, risks):
            return logit(np.select([cut > LOG_ODDS for cut in cuts], risks[:-1], risks[-1]))
        case formula.LinearPredictor(constant, terms):
            return constant + sum(weight * evaluate_term(term) for weight, term in terms)


def test_the_declarations_name_the_registered_methods():
    methods = UPDATE_METHODS | CLASS_UPDATE_METHODS
    assert set(get_args(FittedMethod.__value__)) == set(methods)
    offered = {
        AUTO_METHOD,
        *(name for name, method in methods.items() if method.changes_risks),
    }
    assert set(get_args(Method)) == set(UPDATE_DESCRIPTIONS) == offered


@every_method
def test_the_formula_gives_the_updated_log_odds(name):
    update, _, covariates = fit_update(name)
    assert update(LOG_ODDS, covariates) == pytest.approx(
        evaluate_formula(update.formula), abs=1e-10
    )


@every_method
def test_preserves_ranking_matches_the_updated_order(name):
    update, _, covariates = fit_update(name)
    assert (
        np.diff(update(LOG_ODDS, covariates)[np.argsort(LOG_ODDS)]) > 0
    ).all() == update.preserves_ranking


@every_method
def test_missing_extra_or_huge_parameters_are_invalid(name):
    update, _, _ = fit_update(name)
    method, parameters = type(update), update.parameters
    assert update.has_valid_parameters(1)
    assert not method({**parameters, "other": 1.0}).has_valid_parameters(1)
    for key, value in parameters.items():
        assert not method({k: v for k, v in parameters.items() if k != key}).has_valid_parameters(1)
        assert not method(
            {**parameters, key: np.multiply(value, 1e200).tolist()}
        ).has_valid_parameters(1)


@pytest.mark.parametrize("clustered", [False, True])
def test_wald_limits_match_statsmodels(clustered):
    patient = np.arange(ROW_COUNT) // 3 if clustered else None
    update, sample, covariates = fit_update("revision", patient)
    robust = {"cov_type": "cluster", "cov_kwds": {"groups": patient, "use_correction": False}}
    model = sm.Logit(OUTCOME.astype(float), np.c_[np.ones(ROW_COUNT), LOG_ODDS, AGE])
    expected = model.fit(disp=False, **(robust if clustered else {}))
    limits = update.estimate_coefficients(sample, covariates, confidence_level=0.95)
    critical_value = sample.design.compute_critical_value(0.95)
    assert [limit.estimate for limit in limits] == pytest.approx(expected.params)
    assert [(limit.upper - limit.estimate) / critical_value for limit in limits] == pytest.approx(
        expected.bse
    )
