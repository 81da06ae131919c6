"""Headlines for simulated data with known miscalibration."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import expit

import calcheck
from calcheck.messages.advice import suggest_update_method
from tests.support import simulate

RNG = np.random.default_rng(1)
SCORE, UNIFORM, NOISE = RNG.normal(-1.2, 1.2, 6000), RNG.random(6000), RNG.normal(size=6000)
SEX, RISK = RNG.choice(["F", "M"], 6000), expit(SCORE)
DAYS = np.datetime64("2025-01-01") + (np.arange(6000) // 20).astype("m8[D]")
RISK_BY_SEX = expit(SCORE + np.where(SEX == "F", 0.45, -0.45))


def test_a_borderline_slope_is_named():
    result = calcheck.assess(*simulate(900, intercept=-0.15, slope=0.85, seed=11))
    assert result.metrics.slope.upper < 1
    assert "no error is clear (the slope is borderline)" in result.headline[0]


def test_errors_that_cancel_are_named_and_get_no_global_update():
    result = calcheck.assess(RISK_BY_SEX > UNIFORM, RISK, by={"sex": SEX})
    assert [group.stands_out for group in result.subgroups] == ["too_low", "too_high"]
    assert "hides errors" in result.headline[0]
    assert "sex is 'F'" in result.headline[1]
    assert "sex is 'M'" in result.headline[1]


def test_a_subgroups_error_suggests_no_update_but_a_shared_one_does():
    local = calcheck.assess(expit(SCORE + 0.8 * (SEX == "F")) > UNIFORM, RISK, by={"sex": SEX})
    shared = calcheck.assess(expit(SCORE + 0.8) > UNIFORM, RISK, by={"sex": SEX})
    assert suggest_update_method(local.models[0], 0.95) is None
    assert suggest_update_method(shared.models[0], 0.95)
    assert not any(group.stands_out for group in shared.subgroups)


def test_a_subgroup_without_events_stands_out():
    site = np.arange(6000) // 300
    result = calcheck.assess((RISK > UNIFORM) & (site != 3), RISK, by={"site": site})
    assert [group.level for group in result.subgroups if group.stands_out == "too_high"] == ["3"]


def test_a_clear_but_tiny_error_suggests_no_update():
    risk, size = np.array([0.1, 0.2, 0.3]), 10**7
    table = {"outcome": np.rint((risk + 0.002) * size), "prediction": risk, "size": [size] * 3}
    model = calcheck.assess(data=table, total="size").models[0]
    assert model.metrics.intercept.lower > 0
    assert suggest_update_method(model, 0.95) is None


@pytest.mark.parametrize("order", [1, -1])
def test_the_better_model_is_named_in_either_order(order):
    models = dict([("old", expit(SCORE + 0.8 * NOISE)), ("new", RISK)][::order])
    headline = calcheck.assess(RISK > UNIFORM, models).headline
    assert headline[0].startswith("For 'new'")
    assert headline[-1].startswith("'new' does better than 'old'")


def test_similar_models_are_not_ranked():
    result = calcheck.assess(RISK > UNIFORM, {"a": RISK, "b": expit(SCORE + 0.01 * NOISE)})
    assert result.headline[-1].startswith("The data cannot tell")


def test_all_topics_fit_five_sentences_in_priority_order():
    incomplete_risk = np.where(np.arange(6000) < 2400, np.nan, RISK)
    result = calcheck.assess(
        RISK_BY_SEX > UNIFORM,
        {"old": expit(SCORE + 1), "new": incomplete_risk},
        by={"sex": SEX},
        threshold=0.2,
        gate=["auc>=0.99"],
    )
    fragments = [
        "2,400 rows (40%)",
        "gate failed",
        "had the event",
        "sex is",
        "does better than 'old'",
    ]
    assert all(fragment in line for fragment, line in zip(fragments, result.headline, strict=True))
    assert "20% threshold" in result.headline[-1]
    assert result.verdict == "fail"


def test_rare_outcomes_use_a_larger_denominator():
    table = {"outcome": [200, 900], "prediction": [0.0001, 0.0004], "size": [10**6] * 2}
    result = calcheck.assess(data=table, total="size")
    assert "in 100,000 had the event" in result.headline[0]
    assert result.verdict is None


@pytest.mark.parametrize("shift", [0, 1])
def test_slope_alarm_also_reports_an_intercept_shift(shift):
    is_changed = (SEX == "F") & (np.arange(6000) >= 2000)
    truth = expit(np.where(is_changed, 0.5 * (SCORE + 0.8) - 0.8 + shift, SCORE))
    result = calcheck.monitor(truth > UNIFORM, RISK, time=DAYS, by={"sex": SEX}, every="year")
    (alarm,) = result.alarms
    assert (alarm.kind, alarm.level) == ("slope", "F")
    mask = (SEX == "F") & (np.datetime64(alarm.onset) <= DAYS)
    intercept = brentq(
        lambda offset: expit(SCORE[mask] + offset).sum() - (truth > UNIFORM)[mask].sum(), -3, 3
    )
    assert alarm.odds_ratio == (pytest.approx(np.exp(intercept), rel=0.01) if shift else None)
    assert ("risks were too low as well" in result.headline[0]) == bool(shift)


@pytest.mark.filterwarnings("ignore::calcheck.CalcheckWarning")
@pytest.mark.parametrize("delay", [None, 30])
def test_open_alarms_come_first_and_pending_outcomes_are_not_lost(delay):
    outcome = np.where(np.arange(6000) < 5400, expit(SCORE + 0.8) > UNIFORM, np.nan)
    settings = {"time": DAYS, "outcome_delay": delay, "every": "year"}
    headline = calcheck.monitor(outcome, RISK, **settings).headline
    assert headline[0].startswith("Risks have been too low")
    assert "left out" not in " ".join(headline)
    undated = np.where(np.arange(6000) % 10, DAYS, np.datetime64("NaT", "D"))
    headline = calcheck.monitor(outcome, RISK, **settings | {"time": undated}).headline
    assert headline[1].startswith("600 of 5,460 rows (11.0%) that are not awaiting outcomes")
