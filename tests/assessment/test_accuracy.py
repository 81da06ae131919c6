"""Sensitivity, specificity, predictive values and the proportion treated."""

from dataclasses import astuple

import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

import calcheck
from calcheck.stats.intervals import compute_mover_fraction_limits, compute_mover_sum
from tests.support import REFERENCE, load_expected

ACCURACY_KEYS = ("sensitivity", "specificity", "ppv", "npv", "treated_share")
RNG = np.random.default_rng(5)
RISK = RNG.beta(2, 5, 300).round(2).clip(0.01)
EVENT = RNG.random(300) < RISK
TREATED = RISK >= 0.3
FRACTIONS = {
    "sensitivity": (TREATED, EVENT),
    "specificity": (~TREATED, ~EVENT),
    "ppv": (EVENT, TREATED),
    "npv": (~EVENT, ~TREATED),
    "treated_share": (TREATED, np.ones(300, bool)),
}


def assess_at_threshold(outcome=EVENT, risk=RISK, threshold=0.3, **settings):
    return calcheck.assess(outcome, risk, threshold=threshold, draws=100, **settings).net_benefit[0]


def test_accuracy_matches_r():
    expected = load_expected("pima.expected")["net_benefit"]
    result = calcheck.assess(
        data=REFERENCE / "pima.csv", threshold=[entry["threshold"] for entry in expected]
    )
    for benefit, entry in zip(result.net_benefit, expected, strict=True):
        assert benefit.sensitivity.estimate == pytest.approx(entry["sensitivity"])
        assert benefit.specificity.estimate == pytest.approx(entry["specificity"])
        assert benefit.patients_flagged == entry["tp"] + entry["fp"]


def test_independent_rows_and_their_table_of_counts_have_wilson_limits():
    cells, count = np.unique(np.c_[EVENT, RISK], axis=0, return_counts=True)
    for benefit in assess_at_threshold(), assess_at_threshold(*cells.T, count=count):
        assert benefit.patients_flagged == TREATED.sum()
        for key, (is_numerator, is_denominator) in FRACTIONS.items():
            limits = proportion_confint(
                is_numerator[is_denominator].sum(), is_denominator.sum(), method="wilson"
            )
            assert astuple(getattr(benefit, key)) == pytest.approx(
                (is_numerator[is_denominator].mean(), *limits)
            )


def test_repeating_a_patients_rows_adds_neither_precision_nor_patients():
    single_row, benefit = (
        assess_at_threshold(),
        assess_at_threshold(EVENT.repeat(4), RISK.repeat(4), id=np.arange(300).repeat(4)),
    )
    assert benefit.patients_flagged == TREATED.sum()
    for key in ACCURACY_KEYS:
        assert astuple(getattr(benefit, key)) == pytest.approx(
            astuple(getattr(single_row, key)), abs=0.004
        )


def test_a_known_prevalence_gives_bayes_predictive_values():
    benefit = assess_at_threshold(population_prevalence=0.02)
    true_positives, false_positives = 0.02 * TREATED[EVENT].mean(), 0.98 * TREATED[~EVENT].mean()
    assert benefit.ppv.estimate == pytest.approx(
        true_positives / (true_positives + false_positives)
    )
    assert benefit.treated_share.estimate == pytest.approx(true_positives + false_positives)


def test_no_flagged_control_does_not_prove_a_high_ppv_for_a_rare_outcome():
    risk = np.where(EVENT, RISK, RISK / 4)
    for benefit in (
        assess_at_threshold(risk=risk, population_prevalence=0.002),
        assess_at_threshold(risk=risk, weight=np.where(EVENT, 1, 200.5)),
    ):
        assert benefit.ppv.estimate == 1
        assert benefit.ppv.lower < 0.1


def test_the_treated_proportion_includes_censored_rows():
    time = np.random.default_rng(1).uniform(0, 3, 300)
    benefit = assess_at_threshold(follow_up=time, at=2, censoring="independent")
    assert astuple(benefit.treated_share) == pytest.approx(
        astuple(assess_at_threshold().treated_share)
    )


def test_a_fractions_limit_is_where_the_recovered_difference_reaches_zero():
    parts = np.array([0.1, 0.3]), np.array([0.07, 0.22]), np.array([0.15, 0.4])
    low, high = compute_mover_fraction_limits(parts, np.array(0.4))
    correlation = np.array([[1, 0.4], [0.4, 1]])
    assert compute_mover_sum(np.array([1 - low, -low]), parts, correlation)[1] == pytest.approx(0)
    assert compute_mover_sum(np.array([1 - high, -high]), parts, correlation)[2] == pytest.approx(0)


@pytest.mark.parametrize("settings", [{}, {"weight": 1.5 + RISK}])
def test_an_empty_denominator_is_null_with_a_reason(settings):
    result = calcheck.assess(EVENT, RISK, threshold=[0.99, 0.001], gate="ppv@0.99>0", **settings)
    none_treated, all_treated = result.net_benefit
    assert astuple(none_treated.ppv) == astuple(all_treated.npv) == (None, None, None)
    assert none_treated.sensitivity.estimate == 0 < none_treated.sensitivity.upper
    assert {"no_ppv", "no_npv"} <= {note.code for note in result.notes}
    assert result.gates[0].verdict == "inconclusive"


def test_gates_apply_to_accuracy_measures():
    gates = {
        "sensitivity@0.3>=0.4": "pass",
        "subgroup.specificity@0.3>=0.95": "fail",
        f"patients_flagged@0.3<={TREATED.sum()}": "pass",
    }
    result = calcheck.assess(EVENT, RISK, by=np.arange(300) % 2, gate=list(gates), draws=100)
    assert {gate.expression: gate.verdict for gate in result.gates} == gates
    with pytest.raises(calcheck.CalcheckError, match="is a proportion"):
        calcheck.assess(EVENT, RISK, gate="sensitivity@0.3>=80")
