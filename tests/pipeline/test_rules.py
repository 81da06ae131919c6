"""Yes/no rules beside the models."""

from dataclasses import astuple
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import calcheck

RNG = np.random.default_rng(8)
RISK = RNG.beta(2, 5, 200)
EVENT = RNG.random(200) < RISK
IS_POSITIVE = RNG.random(200) < np.where(EVENT, 0.8, 0.3)
FRAME = pd.DataFrame(
    {"y": EVENT.astype(int), "p": RISK, "scan": np.where(IS_POSITIVE, "Positive", "neg")}
)


def compute_net_benefit(treated, threshold):
    return np.mean(treated * (EVENT - threshold)) / (1 - threshold)


def test_a_rule_has_a_decision_curve_and_a_difference_from_the_model(run_cli):
    FRAME.to_csv("data.csv", index=False)
    process = run_cli(
        "assess", "data.csv", "--rule", "scan", "--threshold", 0.3, "--no-plots", "--out", "out"
    )
    assert process.exit_code == 0, process.output
    assert "p minus scan" in Path("out/report.md").read_text()
    result = calcheck.assess(data="data.csv", rule="scan", threshold=0.3)
    (rule,) = result.rules
    (entry,) = rule.net_benefit
    assert rule.sensitivity.estimate == pytest.approx(IS_POSITIVE[EVENT].mean())
    assert entry.model.estimate == pytest.approx(compute_net_benefit(IS_POSITIVE, 0.3))
    difference = compute_net_benefit(RISK >= 0.3, 0.3) - compute_net_benefit(IS_POSITIVE, 0.3)
    assert entry.differences[0].difference.estimate == pytest.approx(difference)
    expected_curve = [
        compute_net_benefit(IS_POSITIVE, threshold) for threshold in rule.decision_curve.threshold
    ]
    assert rule.decision_curve.model == pytest.approx(expected_curve)


@pytest.mark.parametrize(
    "settings",
    [
        {"weight": 1.5 + RISK, "id": np.arange(200) // 2},
        {"count": np.arange(200) % 3},
        {"population_prevalence": 0.1},
        {"follow_up": RNG.uniform(0, 5, 200), "at": 2},
        {"imputation": np.arange(200) // 100 + 1},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_a_rule_that_follows_the_model_has_its_results(settings):
    result = calcheck.assess(EVENT, RISK, rule=RISK >= 0.3, threshold=0.3, draws=100, **settings)
    (model,), (rule,) = result.net_benefit, result.rules[0].net_benefit
    for key in ("model", "gain", "sensitivity", "ppv", "treated_share"):
        assert astuple(getattr(rule, key)) == pytest.approx(astuple(getattr(model, key)))
    assert rule.differences[0].difference.estimate == 0


def test_a_rule_that_is_never_positive_has_no_ppv():
    result = calcheck.assess(EVENT, RISK, rule={"a:b": [False] * 200})
    assert result.rules[0].ppv.estimate is None
    assert any(note.code == "no_ppv" and "a:b" in note.message for note in result.notes)


def test_rows_without_a_rule_result_are_dropped_and_counted():
    result = calcheck.assess(EVENT, RISK, rule=[None, *IS_POSITIVE[1:].tolist()])
    assert (result.n, result.input.dropped["missing_rule"]) == (199, 1)


def test_invalid_rule_columns_are_rejected(run_refused):
    FRAME.to_csv("data.csv", index=False)
    assert "positive/negative" in run_refused("data.csv", "--rule", "p")
    assert "both --outcome and --rule" in run_refused("data.csv", "--rule", "y")


def test_periods_have_the_decisions_at_a_threshold():
    year = 2020 + np.arange(200) // 100
    result = calcheck.monitor(
        EVENT, RISK, time=year, threshold=0.3, draws=100, out="out", plots=False
    )
    assert result.periods[1].net_benefit[0].patients_flagged == (RISK[100:] >= 0.3).sum()
    assert "Decisions at 30% by year" in Path("out/report.md").read_text()
