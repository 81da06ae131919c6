from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import logit

import calcheck
from tests.assessment.imputations.support import load_mice_frame, simulate_imputations
from tests.support import QUICK, get_interval_width, simulate


@pytest.mark.slow
def test_one_update_is_fitted_to_the_stack_with_rubins_limits():
    frame = load_mice_frame(10)
    result = calcheck.recalibrate(data=frame, method="logistic", **QUICK)
    stack = frame[frame[".imp"] > 0]
    fit = sm.Logit(stack["outcome"], sm.add_constant(logit(stack["prediction"]))).fit(disp=0)
    assert list(result.parameters.values()) == pytest.approx(fit.params.to_numpy(), abs=1e-6)
    # mice gives the slope limits of 0.609 and 1.085. The stack alone gives a quarter of that width.
    assert get_interval_width(result.coefficients[1].value) == pytest.approx(0.476, abs=0.02)
    assert result.recalibrator.sample.n == result.evaluation.after.n == 700


@pytest.mark.parametrize("has_id", [True, False])
def test_cross_validation_keeps_a_patients_imputations_together(has_id):
    """With a fold for each patient, identical imputations must give the result of one."""
    outcome, risk = simulate(40, mean=0)
    single = pd.DataFrame({"outcome": outcome, "prediction": risk, "patient_id": range(40)})
    stack = pd.concat([single.assign(_Imputation_=imputation) for imputation in range(1, 4)])
    stack = stack.sample(frac=1, random_state=0) if has_id else stack.drop(columns="patient_id")
    plain, pooled = (
        calcheck.recalibrate(data=data, method="logistic", folds=40, **QUICK).evaluation.after
        for data in (single, stack)
    )
    assert pooled.metrics.brier.estimate == pytest.approx(plain.metrics.brier.estimate)


def test_rows_that_cannot_be_matched_are_rejected():
    stack = simulate_imputations().drop(columns=".id").sample(frac=1, random_state=0)
    with pytest.raises(calcheck.CalcheckError, match="id="):
        calcheck.recalibrate(data=stack, **QUICK)


@pytest.mark.slow
def test_imputations_are_not_evidence_for_a_choice():
    single = simulate_imputations(imputation_count=1).drop(columns=".imp")
    stack = pd.concat([single.assign(_Imputation_=imputation) for imputation in range(1, 5)])
    plain, pooled = (
        calcheck.recalibrate(data=data, method="auto", **QUICK) for data in (single, stack)
    )
    gains = [
        [candidate.deviance_gain for candidate in result.candidates[:3]]
        for result in (plain, pooled)
    ]
    assert gains[1] == pytest.approx(gains[0], abs=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "intercept", "follow_up": "seen", "at": 5},
        {"method": "spline", "weight": "w"},
        {"method": "revision", "covariate": ["age"]},
    ],
)
def test_imputed_test_data_are_pooled(options):
    test = simulate_imputations(seed=1)
    result = calcheck.recalibrate(data=simulate_imputations(), test=test, draws=100, **options)
    shared = {key: options[key] for key in options.keys() - {"method", "covariate"}}
    before = calcheck.assess(data=test, draws=100, **shared)
    assert result.evaluation.design == "test_data"
    assert result.evaluation.before.metrics == before.metrics
    estimate, lower, upper = np.array(astuple(result.coefficients[0].value))
    assert lower < estimate < upper


def test_test_data_may_be_complete():
    test = simulate_imputations(imputation_count=1, seed=1).drop(columns=".imp")
    result = calcheck.recalibrate(
        data=simulate_imputations(), test=test, imputation=".imp", draws=100
    )
    assert (result.input.imputations, result.evaluation.input.imputations) == (3, None)
