"""Each update method, against R and statsmodels and by its properties."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize
from scipy.special import logit

import calcheck
from tests.support import (
    METHODS,
    QUICK,
    get_dataset_path,
    load_columns,
    load_expected,
    simulate,
)

DATA = load_columns("flchain")
OUTCOME, RISK = DATA["outcome"], DATA["prediction"]


@pytest.mark.parametrize("name", ["flchain", "wilms", "pima", "rare", "ties", "score", "small"])
def test_parameters_match_r(name):
    reference = load_expected(f"{name}.expected")["recalibration"]
    for method, key in [("intercept", "intercept_only"), ("logistic", "logistic")]:
        result = calcheck.recalibrate(data=get_dataset_path(name), method=method, **QUICK)
        assert result.parameters == pytest.approx(reference[key], abs=1e-6)


@pytest.mark.slow
def test_beta_and_revision_match_statsmodels():
    covariate = {"age": DATA["age"], "sex": DATA["sex"]}
    cases = [
        ({"method": "beta"}, [np.log(RISK), -np.log1p(-RISK)]),
        (
            {"method": "revision", "covariate": covariate},
            [logit(RISK), DATA["age"], DATA["sex"] == "M"],
        ),
    ]
    for settings, terms in cases:
        fit = sm.Logit(OUTCOME, sm.add_constant(np.column_stack(terms))).fit(disp=False)
        result = calcheck.recalibrate(OUTCOME, RISK, **settings, **QUICK)
        actual = [list(vars(term.value).values()) for term in result.coefficients]
        assert actual == pytest.approx(np.c_[fit.params, fit.conf_int()], abs=1e-5)
        assert result.apply(RISK, covariate=settings.get("covariate")) == pytest.approx(
            fit.predict(), abs=1e-7
        )


def test_the_spline_is_the_best_monotone_one():
    data = load_columns("wilms")
    outcome, x = data["outcome"], logit(data["prediction"])
    result = calcheck.recalibrate(outcome, data["prediction"], method="spline", **QUICK)
    knots, grid = result.parameters["knots"], np.linspace(x.min(), x.max(), 20_001)

    def compute_log_loss(parameters):
        slopes = np.interp(grid, knots, parameters[1:])
        predictor = parameters[0] + np.interp(x, grid, slopes.cumsum() * (grid[1] - grid[0]))
        return (np.logaddexp(0, predictor) - outcome * predictor).mean()

    best = minimize(
        compute_log_loss, np.r_[-3, np.ones(5)], bounds=[(None, None)] + [(0, None)] * 5, tol=1e-14
    )
    actual = logit(result.apply(data["prediction"]))
    assert 0 in result.parameters["slopes"]
    assert (np.logaddexp(0, actual) - outcome * actual).mean() == pytest.approx(best.fun, abs=1e-5)


@pytest.mark.parametrize("name", ["flchain", "ties", "small"])
@pytest.mark.parametrize("method", METHODS)
def test_every_update_is_monotone_and_within_0_and_1(method, name):
    result = calcheck.recalibrate(data=get_dataset_path(name), method=method, **QUICK)
    updated = result.apply(np.r_[0, 1e-300, 1e-12, np.linspace(0.001, 0.999, 500), 1 - 1e-12, 1])
    assert 0 < updated[0] <= updated[-1] < 1
    assert (np.diff(updated) > -1e-12).all()
    if result.method != "none":
        data = load_columns(name)
        assert result.apply(data["prediction"]).mean() == pytest.approx(data["outcome"].mean())


def test_platt_scaling_takes_any_score():
    outcome, risk = simulate(1000)
    score = 500 + 80 * logit(risk)
    fit = sm.Logit(outcome, sm.add_constant(score)).fit(disp=False)
    result = calcheck.recalibrate(outcome, score, scale="logit", **QUICK)
    assert result.apply(score) == pytest.approx(fit.predict(), abs=1e-7)
    assert result.evaluation.verdict == "better"


@pytest.mark.parametrize(
    ("risk", "method", "pattern"),
    [
        (np.linspace(0.1, 0.9, 20), "logistic", "separation.*method='intercept'"),
        (np.full(20, 0.3), "isotonic", "constant.*method='intercept'"),
        (np.roll(np.linspace(0.9, 0.1, 20), 2), "logistic", "reverse the ranking.*event="),
        (np.roll(np.linspace(0.9, 0.1, 20), 2), "auto", "reverse the ranking"),
        (np.linspace(0.1, 0.9, 20), "revision", "covariate="),
    ],
)
def test_undefined_fits_are_refused(risk, method, pattern):
    with pytest.raises(calcheck.CalcheckError, match=pattern):
        calcheck.recalibrate([0] * 10 + [1] * 10, risk, method=method)
