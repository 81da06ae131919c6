"""Inputs that could produce a confident but wrong result."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import calcheck
from tests.support import QUICK, list_codes, simulate, tabulate_metrics, write_csv


def test_apparent_results_are_called_optimistic_and_get_no_advice(run_cli):
    outcome, risk = simulate(600, slope=2)
    process = run_cli("assess", write_csv(y=outcome, p=risk), "--validation=apparent", "--no-plots")
    assert "optimistic" in process.output
    assert "too moderate" not in " ".join(process.output.split())
    assert "calcheck recalibrate" not in process.output
    assert list_codes(calcheck.assess(outcome, risk, validation="apparent").findings) == [
        "apparent"
    ]


def test_one_event_is_too_few_for_an_update():
    risk = np.linspace(0.01, 0.6, 500)
    with pytest.raises(calcheck.CalcheckError, match="1 event, which is too few"):
        calcheck.recalibrate(np.arange(500) == 20, risk)


def test_series_with_different_indices_are_rejected():
    outcome, risk = map(pd.Series, simulate(240))
    for first, second in [(0, 239), (3, 100)]:
        with pytest.raises(calcheck.CalcheckError, match="Align them"):
            calcheck.assess(outcome.drop(first), risk.drop(second))


def test_a_sampled_outcome_is_paired_by_position_with_a_default_index():
    outcome, risk = (pd.Series(values).sample(120, random_state=0) for values in simulate(240))
    reindexed = pd.Series(risk.to_numpy())
    assert calcheck.assess(outcome, reindexed).metrics == calcheck.assess(outcome, risk).metrics


def test_reordered_features_are_rejected():
    outcome, risk = map(pd.Series, simulate(240))
    with pytest.raises(calcheck.CalcheckError, match="Align them"):
        calcheck.validate_internally(LogisticRegression(), risk.to_frame()[::-1], outcome)


def test_a_fitted_estimator_starts_each_repeat_unfitted():
    rng = np.random.default_rng(0)
    noise, outcome = rng.normal(size=(300, 5)), rng.integers(0, 2, 300)
    forest = RandomForestClassifier(10, warm_start=True, random_state=0).fit(noise, outcome)
    result = calcheck.validate_internally(
        forest, noise, outcome, design="cross_validation", folds=3
    )
    assert result.metrics.auc.estimate == pytest.approx(0.5, abs=0.1)


def test_one_row_with_nearly_all_the_weight_gives_no_limits():
    outcome, risk = simulate(1000)
    outcome[0], risk[0], weight = 1, 0.7, np.r_[1e9, np.ones(999)]
    result = calcheck.recalibrate(outcome, risk, weight=weight, threshold=[0.2], **QUICK)
    evaluation = result.evaluation
    assert "one_heavy_row" in list_codes(result.notes)
    assert np.isnan(tabulate_metrics(evaluation.after.metrics, ("lower", "upper"))).all()
    assert evaluation.difference.brier.upper is None
    assert evaluation.after.net_benefit[0].model.lower is None
