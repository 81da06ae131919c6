"""Appending rows never removes or redates a calibration alarm."""

import numpy as np
import pytest
from scipy.special import expit

import calcheck
from benchmarks.alarm_study import START, HospitalData, detect_alarms

DAY_COUNT = 540
# Each change is (first day, day after the last, ward or None, log odds ratio, slope).
SCENARIOS = {
    "repeated": [(60, 150, None, 0.8, 1), (330, 540, None, 0.8, 1)],
    "reversed": [(60, 250, None, 0.8, 1), (250, 540, None, -0.8, 1)],
    "ward within overall": [(0, 540, None, 0.6, 1), (250, 540, 2, 1.4, 1)],
    "overall within ward": [(30, 540, 2, 1.4, 1), (300, 540, None, -0.8, 1)],
    "two wards": [(100, 540, 0, 1.3, 1), (100, 540, 1, -1.5, 1)],
    "level then slope": [(50, 150, None, 0.8, 1), (300, 540, None, 0, 0.4)],
    "late ward": [(0, 540, 4, 1.5, 1)],
}


def simulate_changes(changes, seed=0):
    """Return 30 rows a day in five wards, of which the last opens on day 200."""
    rng, day = np.random.default_rng(seed), np.arange(30 * DAY_COUNT) // 30
    ward, log_odds = rng.integers(np.where(day < 200, 4, 5)), rng.normal(-2, 1.4, len(day))
    truth = log_odds.copy()
    for start, stop, changed_ward, shift, slope in changes:
        mask = (day >= start) & (day < stop) & (changed_ward is None or ward == changed_ward)
        truth[mask] += shift + (slope - 1) * (log_odds[mask] + 1.3)
    outcome = rng.random(len(day)) < expit(truth)
    return HospitalData(outcome, expit(log_odds), START + day.astype("m8[D]"), ward)


def run_monitor(data, **settings):
    return calcheck.monitor(
        data.outcome, data.risk, time=data.day, by={"ward": data.ward}, every="year", **settings
    )


@pytest.mark.slow
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_truncated_file_has_exactly_the_signals_up_to_its_last_date(scenario):
    data = simulate_changes(SCENARIOS[scenario])
    times = [np.datetime64(alarm.time) for alarm in detect_alarms(data, wards=True)]
    assert times
    cutoffs = [*data.day[900::3000], *times, *(time - np.timedelta64(1, "D") for time in times)]
    for cutoff in cutoffs:
        truncated = HospitalData(*(column[data.day <= cutoff] for column in data))
        actual = [alarm.time for alarm in detect_alarms(truncated, wards=True)]
        assert actual == [str(time) for time in times if time <= cutoff]


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ("repeated", {("underprediction", None, True), ("underprediction", None, False)}),
        ("reversed", {("underprediction", None, True), ("overprediction", None, False)}),
        ("two wards", {("underprediction", "A", False), ("overprediction", "B", False)}),
        ("level then slope", {("underprediction", None, True), ("too_extreme", None, False)}),
        ("late ward", {("underprediction", "E", False)}),
    ],
)
def test_each_change_has_its_own_alarm(scenario, expected):
    alarms = detect_alarms(simulate_changes(SCENARIOS[scenario]), wards=True)
    assert len(alarms) == len(expected)
    assert {(alarm.direction, alarm.level, bool(alarm.ended)) for alarm in alarms} == expected


def test_drift_odds_affects_signals_but_draws_and_seed_do_not():
    data = simulate_changes([(100, 540, None, 0.4, 1)])
    default = detect_alarms(data, wards=False)
    assert detect_alarms(data, wards=False, seed=7, draws=3000) == default
    tuned = detect_alarms(data, wards=False, drift_odds=1.03)
    assert [alarm.time for alarm in tuned] != [alarm.time for alarm in default]


@pytest.mark.slow
def test_only_the_subgroup_that_alarmed_has_charts_and_they_start_with_its_rows():
    result = run_monitor(simulate_changes(SCENARIOS["late ward"]))
    (alarm,) = [alarm for alarm in result.alarms if alarm.kind == "level"]
    assert [chart.level for chart in result.subgroup_charts] == ["4"] * 4
    chart = result.subgroup_charts[0]
    assert min(chart.times[0], alarm.onset) >= str(START + np.timedelta64(200, "D"))
    assert chart.values[0] < chart.limit < chart.values[-1]
    assert not (np.array(chart.values) % 0.25).any()


@pytest.mark.parametrize(("patient_count", "expected"), [(4, []), (12, ["H"])])
def test_a_small_subgroup_signals_from_five_patients_on(patient_count, expected):
    data = simulate_changes([])
    rows = np.flatnonzero(data.risk < 0.03)[::100][:patient_count]
    data.ward[rows], data.outcome[rows] = 7, True
    assert [alarm.level for alarm in detect_alarms(data, wards=True)] == expected


@pytest.mark.slow
def test_a_stuck_alarm_keeps_the_time_of_the_calibration_alarm_that_it_replaces():
    data, onset = simulate_changes([]), START + np.timedelta64(200, "D")
    data.risk[data.day >= onset] = 0.9
    first, later = (
        run_monitor(HospitalData(*(column[data.day <= cutoff] for column in data))).alarms
        for cutoff in (onset, onset + np.timedelta64(30, "D"))
    )
    assert [alarm.time for alarm in first if alarm.kind != "feed"] == [str(onset)]
    assert [(alarm.direction, alarm.time) for alarm in later] == [("stuck", str(onset))]
