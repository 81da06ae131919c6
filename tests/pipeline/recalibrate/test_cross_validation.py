"""An update is judged on rows that did not fit it."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import logit
from sklearn.metrics import roc_auc_score

import calcheck
from tests.support import (
    QUICK,
    load_columns,
    simulate,
    tabulate_metrics,
)


def test_leave_one_out_predictions_come_from_the_other_rows():
    outcome, risk = simulate(60, slope=0.7)
    terms, held_out = sm.add_constant(logit(risk)), np.eye(60, dtype=bool)
    after = [
        sm.Logit(outcome[~row], terms[~row]).fit(disp=False).predict(terms[row])[0]
        for row in held_out
    ]
    result = calcheck.recalibrate(outcome, risk, folds=60, threshold=0.2, **QUICK)
    assert result.evaluation.after.metrics.brier.estimate == pytest.approx(
        np.mean((outcome - after) ** 2)
    )
    assert (
        result.evaluation.crossings[0].newly_treated
        == ((risk < 0.2) & (np.array(after) >= 0.2)).sum()
    )


def test_a_patients_rows_stay_in_one_fold():
    outcome, risk = (values.repeat(8) for values in simulate(150))
    clustered, unclustered = (
        calcheck.recalibrate(outcome, risk, method="isotonic", **design, **QUICK).evaluation
        for design in ({"id": np.arange(150).repeat(8)}, {})
    )
    assert clustered.difference.brier.estimate > 0
    assert (clustered.verdict, unclustered.verdict) == ("unclear", "better")


@pytest.mark.parametrize("extra", [None, "id", "weight", "covariate"])
def test_row_order_changes_nothing(extra):
    outcome, risk = simulate(500, slope=0.7)
    rng = np.random.default_rng(1)
    data = {"outcome": outcome, "prediction": risk.round(2)}
    if extra:
        data[extra] = rng.integers(1, 250 if extra == "id" else 5, 500)
    method, order = "revision" if extra == "covariate" else "logistic", rng.permutation(500)
    first, second = (
        calcheck.recalibrate(
            **{name: values[rows] for name, values in data.items()}, method=method, **QUICK
        )
        for rows in (order, order[::-1])
    )
    assert first.mapping.updated == pytest.approx(second.mapping.updated)
    assert tabulate_metrics(first.evaluation.after.metrics) == pytest.approx(
        tabulate_metrics(second.evaluation.after.metrics), abs=1e-6
    )


def test_a_monotonic_update_reports_the_auc_of_its_predictions():
    data = load_columns("wilms")
    outcome, risk = data["outcome"], data["prediction"]
    result = calcheck.recalibrate(outcome, risk, **QUICK)
    after, updated = result.evaluation.after, result.apply(risk)
    truth = roc_auc_score(outcome, updated)
    assert after.metrics.auc.estimate == pytest.approx(truth)
    assert result.evaluation.difference.auc.estimate == pytest.approx(
        truth - roc_auc_score(outcome, risk)
    )


@pytest.mark.slow
def test_isotonic_regression_loses_the_auc_that_it_loses_in_new_patients():
    new_outcome, new_risk = simulate(50_000, seed=100)
    original, errors = roc_auc_score(new_outcome, new_risk), []
    for seed in range(10):
        result = calcheck.recalibrate(*simulate(300, seed=seed), method="isotonic", **QUICK)
        before, after = (model.metrics.auc.estimate for model in result.models)
        assert result.evaluation.difference.auc.estimate == pytest.approx(after - before)
        errors.append(
            after - before - (roc_auc_score(new_outcome, result.apply(new_risk)) - original)
        )
    # The mean has a standard error of 0.003. The true loss is about 0.01; pooling the folds would
    # overstate it, and the fitting rows would show a gain.
    assert abs(np.mean(errors)) < 0.009


def test_cross_validation_biases_neither_gates_nor_subgroup_aucs():
    outcome, risk = simulate(120)
    risk, group = risk.round(1), np.arange(120) % 2
    settings = {"gate": "-0.1<intercept<0.1", "gate_on": "estimate", "by": group}
    result = calcheck.recalibrate(outcome, risk, **settings, **QUICK)
    assert result.gates[0].verdict == "inconclusive"
    updated = result.apply(risk)
    assert [
        subgroup.metrics.auc.estimate for subgroup in result.evaluation.after.subgroups
    ] == pytest.approx(
        [roc_auc_score(outcome[group == code], updated[group == code]) for code in (0, 1)]
    )
