"""The risk groups, and the expected calibration error over them."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from statsmodels.stats.proportion import proportion_confint

import calcheck
from tests.support import load_columns, simulate


@pytest.mark.parametrize(
    ("name", "group_count"), [("flchain", 10), ("ties", 10), ("pima", 4), ("wilms", 25)]
)
def test_groups_and_ece_equal_those_of_pandas(name, group_count):
    frame = pd.DataFrame(load_columns(name))
    cut = pd.cut(
        frame.prediction,
        np.r_[
            -1, np.unique(frame.prediction.quantile(np.arange(1, group_count + 1) / group_count))
        ],
    )
    table = frame.groupby(cut, observed=True).agg(
        n=("outcome", "size"), events=("outcome", "sum"), predicted=("prediction", "mean")
    )
    result = calcheck.assess(frame.outcome, frame.prediction, risk_groups=group_count)
    actual = np.array(
        [
            [group.n, group.events, group.predicted, group.observed.lower, group.observed.upper]
            for group in result.risk_groups
        ]
    )
    wilson = proportion_confint(table.events, table.n, method="wilson")
    assert actual == pytest.approx(np.c_[table, np.transpose(wilson)])
    expected_ece = (table.events - table.n * table.predicted).abs().sum() / len(frame)
    assert result.metrics.ece.estimate == pytest.approx(expected_ece)


def test_no_group_has_fewer_than_five_patients():
    assert min(group.n for group in calcheck.assess(*simulate(14, mean=0)).risk_groups) >= 5


@pytest.mark.slow
@pytest.mark.parametrize(("shift", "mean"), [(0, -1.5), (0, -4), (0.7, -1.5)])
def test_the_interval_covers_the_groups_true_error(shift, mean):
    covered_count = 0
    for seed in range(60):
        outcome, risk = simulate(1000, intercept=shift, mean=mean, seed=seed)
        ece = calcheck.assess(outcome, risk, draws=200).metrics.ece
        covered_count += (
            ece.lower <= abs((expit(logit(risk) + shift) - risk).mean()) + 1e-12 <= ece.upper
        )
    assert covered_count >= 55
