"""Each change is reported once, with its kind, its subgroup and its dates."""

import json

import numpy as np
import pytest
from scipy.special import expit, logit

import calcheck
from benchmarks.alarm_study import CHANGE, CHANGES, RECOVERY, detect_alarms, simulate_hospital
from calcheck.errors import CalcheckError
from tests.support import simulate_drift, write_csv


def simulate_change(change, seed=0):
    return simulate_hospital(change, np.random.default_rng(seed))


def multiply_odds(data, *changes):
    """Redraw the outcomes after applying each (odds ratio, row mask) in `changes`."""
    truth = logit(data.risk) + sum(np.where(rows, np.log(odds), 0) for odds, rows in changes)
    return data._replace(outcome=np.random.default_rng(5).random(len(truth)) < expit(truth))


def count_days_between(label, day):
    return abs((np.datetime64(label) - day).astype(int))


def run_monitor(intercept, **settings):
    outcome, risk, time = simulate_drift(intercept)
    return calcheck.monitor(outcome, risk, time=time, every="year", **settings)


@pytest.mark.parametrize(
    ("change", "direction", "size"),
    [
        ("halved odds", "overprediction", 0.5),
        ("halved slope", "too_extreme", 0.5),
        ("shuffled scores", "too_extreme", 0),
        ("tripled odds in one ward", "underprediction", 3),
    ],
)
def test_a_persistent_change_is_one_open_episode(change, direction, size):
    (alarm,) = detect_alarms(simulate_change(change), wards=True)
    assert (alarm.kind, alarm.level) == CHANGES[change]
    assert (alarm.direction, alarm.ended) == (direction, None)
    assert count_days_between(alarm.onset, CHANGE) < 30
    assert alarm.size == pytest.approx(size, rel=0.15, abs=0.07)


def test_a_transient_change_ends_and_since_marks_it_past():
    data = simulate_change("doubled odds for two months")
    (alarm,) = detect_alarms(data, wards=False, since="2023-08")
    assert count_days_between(alarm.ended, RECOVERY) < 15
    assert not alarm.past
    assert detect_alarms(data, wards=False, since="2023-Q4")[0].past


def test_an_error_that_grows_has_not_ended():
    data = simulate_change("no change")
    data = multiply_odds(data, (0.6, True), (0.5, data.day >= CHANGE))
    (alarm,) = detect_alarms(data, wards=False)
    assert (alarm.onset, alarm.ended) == ("2022-01-01", None)
    assert count_days_between(alarm.changed, CHANGE) < 30
    assert alarm.size == pytest.approx(0.3, rel=0.15)


def test_a_ward_alarm_is_separate_from_an_overall_alarm():
    data = simulate_change("no change")
    data = multiply_odds(data, (1.6, True), (3, (data.day >= CHANGE) & (data.ward == 2)))
    overall, ward = detect_alarms(data, wards=True)
    assert (overall.level, overall.onset, ward.level) == (None, "2022-01-01", "C")
    assert count_days_between(ward.onset, CHANGE) < 45


def test_a_reference_accepts_offsets_but_not_a_later_change():
    data = simulate_change("no change")
    offsets = [(0.5, True), (2, data.ward == 0)]
    settings = {"wards": True, "reference_until": "2022-09"}
    assert not detect_alarms(multiply_odds(data, *offsets), **settings)
    (alarm,) = detect_alarms(multiply_odds(data, *offsets, (2, data.day >= CHANGE)), **settings)
    assert (alarm.direction, alarm.level) == ("underprediction", None)
    assert alarm.size == pytest.approx(2, rel=0.15)


def test_headlines_distinguish_drift_constant_error_and_no_drift():
    outcome, risk, time = simulate_drift(0)
    constant_error = calcheck.monitor(outcome, expit(logit(risk) + 0.7), time=time, every="year")
    assert constant_error.headline[0].startswith("Risks have been too high from the start (")
    assert constant_error.headline[0].endswith("with no change seen since.")
    result = run_monitor(0.7)
    assert f"too low since {result.alarms[0].onset} (event odds" in result.headline[0]
    no_drift_headline = run_monitor(0).headline[0]
    assert no_drift_headline.startswith(
        "No drift detected from 2021-01-01 to 2022-12-31. Calibration, discrimination"
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"since": "last week"}, "^since: 'last week' is not a date"),
        ({"reference_until": 2022}, "leaves no later rows to monitor"),
        ({"reference_until": "2021-01-02"}, "is too early"),
    ],
)
def test_unusable_dates_are_refused(settings, message):
    with pytest.raises(CalcheckError, match=message):
        run_monitor(0, **settings)


def test_since_excludes_only_ended_episodes_from_the_exit_code(run_cli):
    outcome, risk, time = simulate_drift(1)
    args = ["--time=day", "--every=year", "--fail-on-alarm", "--no-plots", "--json"]
    args.append("--as-of=2023-01-01")
    ended_path = write_csv(y=outcome[::-1], p=risk[::-1], day=time)
    result = run_cli("monitor", ended_path, *args, "--since=2022-06-01")
    assert (result.exit_code, json.loads(result.stdout)["alarms"][0]["past"]) == (0, True)
    ongoing_path = write_csv(y=outcome, p=risk, day=time)
    assert run_cli("monitor", ongoing_path, *args, "--since=2022-06-01").exit_code == 1


def test_stuck_predictions_are_one_fault():
    outcome, risk, time = simulate_drift(0)
    stuck = np.where(time >= np.datetime64("2022-07-01"), 0.6, risk)
    (alarm,) = calcheck.monitor(outcome, stuck, time=time, every="year").alarms
    assert (alarm.kind, alarm.direction) == ("feed", "stuck")
