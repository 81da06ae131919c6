"""The printed equation of an update."""

import re
from functools import cache

import numpy as np
import pytest
from scipy.special import expit, logit

import calcheck
from calcheck.messages.worked_example import iter_example_paragraphs
from calcheck.output.views.recalibrate import build_update_section
from tests.support import FLCHAIN, QUICK, load_columns

DATA = load_columns("flchain")
OUTCOME, RISK = DATA["outcome"], DATA["prediction"]


@cache
def fit_update(method):
    return calcheck.recalibrate(OUTCOME[::5], RISK[::5], method=method, threshold=[0.2], **QUICK)


@pytest.mark.parametrize("method", ["intercept", "logistic", "beta", "spline"])
def test_printed_equation_evaluates_to_the_updated_risks(method):
    result = fit_update(method)
    formula = re.match(r"new risk = 1 / \(1 \+ exp\(-z\)\), where z = (.*?);", result.equation)[1]
    assert "p is the old risk" in result.equation
    p = np.array([0.001, 0.05, 0.3, 0.99])
    namespace = {"p": p, "x": logit(p), "logit": logit, "ln": np.log, "max": np.maximum}
    assert expit(eval(formula.replace("^", "**"), namespace)) == pytest.approx(
        result.apply(p), abs=1e-6
    )


@pytest.mark.parametrize("method", ["intercept", "logistic", "beta", "spline", "isotonic"])
def test_the_example_and_the_old_threshold_agree_with_apply(method):
    result = fit_update(method)
    example, threshold = iter_example_paragraphs(result)
    new_risk = float(re.search(r"new risk of ([\d.]+)%", example)[1]) / 100
    old_threshold = float(re.search(r"old risk of ([\d.]+)% or more", threshold)[1]) / 100
    at_example, below, above = result.apply([0.2, old_threshold - 1e-4, old_threshold + 1e-4])
    assert new_risk == pytest.approx(at_example, abs=5e-5)
    assert below < 0.2 <= above


def test_a_beta_table_has_the_signs_of_its_equation():
    result = fit_update("beta")
    label, estimate = build_update_section(result).blocks[1].rows[2]
    assert label == "(-ln(1 - p)) (b)"
    assert float(estimate.split()[0]) > 0
    assert f"+ {result.parameters['b']:.8g} * (-ln(1 - p))" in result.equation


def test_revision_example_states_its_covariate_values():
    result = calcheck.recalibrate(
        data=FLCHAIN, method="revision", covariate=["sex", "age"], threshold=[0.2], **QUICK
    )
    example, threshold = iter_example_paragraphs(result)
    age = float(re.search(r"with sex = F and age = ([\d.]+),", example)[1])
    a, b, (_, per_year) = (result.parameters[key] for key in ("a", "b", "covariates"))
    assert f"z = {a + b * logit(0.2) + per_year * age:.3f}" in example
    assert "depends on the covariates" in threshold
