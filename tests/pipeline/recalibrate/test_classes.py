"""`recalibrate` for an outcome with several classes."""

import json

import numpy as np
import pytest

from calcheck.stats.design import Design
from calcheck.stats.recalibration.classes.procedure import ClassProcedure
from tests.support import ROOT

DIRECTORY = ROOT / "tests/data/reference/targets"
TRIAGE = DIRECTORY / "triage.csv"
EXPECTED = json.loads((DIRECTORY / "triage.expected.json").read_text())


def load_triage():
    cells = np.loadtxt(TRIAGE, str, delimiter=",", skiprows=1)
    class_index = np.array([EXPECTED["categories"].index(name) for name in cells[:, 0]])
    return class_index, cells[:, 1:].astype(float).T


def fit_update(method, class_index, probabilities):
    design = Design(len(class_index))
    return (
        ClassProcedure.from_arrays(method, class_index, probabilities, design).candidates[0].update
    )


@pytest.mark.parametrize(
    ("method", "parameter", "key"),
    [
        ("temperature", "temperature", "temperature"),
        ("intercept", "a", "intercepts"),
        ("logistic", "b", "slopes"),
    ],
)
def test_parameters_match_r(method, parameter, key):
    update = fit_update(method, *load_triage())
    assert update.parameters[parameter] == pytest.approx(EXPECTED[key], abs=1e-5)


def test_an_unseen_zero_does_not_distort_the_other_classes():
    update = fit_update("logistic", *load_triage())
    zero, small = update(np.array([[0, 0.167, 0.333, 0.5], [0.005, 0.166, 0.331, 0.498]]).T).T
    assert zero == pytest.approx(small, abs=0.005)


@pytest.mark.parametrize("absent_index", [0, 3])
@pytest.mark.parametrize("method", ["intercept", "logistic", "matrix"])
def test_an_absent_class_keeps_a_positive_probability(method, absent_index):
    class_index, probabilities = load_triage()
    is_kept = class_index != absent_index
    updated = fit_update(method, class_index[is_kept], probabilities[:, is_kept])(probabilities)
    assert updated.sum(axis=0) == pytest.approx(1)
    assert 1e-4 < updated[absent_index].mean() < 0.02


@pytest.mark.slow
def test_a_failed_gate_rejects_matrix_scaling(run_json):
    options = ["--method", "matrix", "--resamples", 20, "--folds", 3, "--gate", "joint.pdi>=0.9"]
    result = run_json(TRIAGE, *options, command="recalibrate", code=1)
    assert result["recalibrator"]["verdict"] == "fail"
    assert [model["name"] for model in result["evaluation"]["joint"]] == ["before", "after"]


def test_a_binary_method_is_refused_by_name(run_refused):
    assert "sum to 1" in run_refused(TRIAGE, "--method", "spline", command="recalibrate")
