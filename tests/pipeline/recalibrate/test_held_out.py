"""Judging an update on separate test data."""

import numpy as np
import pytest

import calcheck
from tests.support import (
    simulate,
    write_csv,
)


def test_test_data_are_assessed_with_the_stored_update(run_json):
    for name, seed in [("fit.csv", 1), ("new.csv", 2)]:
        outcome, risk = simulate(900, intercept=-0.8, seed=seed)
        write_csv(name, y=outcome, p=risk)
    gates = ["--gate=intercept>-0.5", "--gate=difference.brier<0"]
    evaluation = run_json("fit.csv", "--test=new.csv", *gates, command="recalibrate")["evaluation"]
    expected = calcheck.assess(
        outcome, calcheck.apply("calcheck-results/recalibrate/recalibrator.json", risk)
    )
    assert evaluation["design"] == "test_data"
    assert evaluation["after"]["metrics"]["slope"] == pytest.approx(vars(expected.metrics.slope))
    in_python = calcheck.recalibrate(*simulate(900, intercept=-0.8, seed=1), test=(outcome, risk))
    assert vars(in_python.evaluation.after.metrics.brier) == pytest.approx(
        evaluation["after"]["metrics"]["brier"]
    )


def test_test_data_are_read_as_the_updating_sample_was(run_json):
    (outcome, risk), (new_outcome, new_risk) = simulate(900), simulate(600, seed=1)
    stage, new_stage = np.resize(["1", "2", "3a"], 900), np.resize([1, 2], 600)
    write_csv("fit.csv", y=outcome | (stage == "2") & (risk > 0.3), risk=risk, stage=stage)
    write_csv("new.csv", y=new_outcome, risk=new_risk, prediction=new_risk / 9, stage=new_stage)
    flags = ["--test=new.csv", "--method=revision", "--covariate=stage"]
    after = run_json("fit.csv", *flags, command="recalibrate")["evaluation"]["after"]
    # The new data lack the effect of stage, so the update is worse there.
    recalibrator_path = "calcheck-results/recalibrate/recalibrator.rejected.json"
    updated = calcheck.apply(recalibrator_path, new_risk, covariate={"stage": new_stage})
    assert after["mean_prediction"] == pytest.approx(updated.mean())
