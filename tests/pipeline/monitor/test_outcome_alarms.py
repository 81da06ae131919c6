"""Overdue outcomes, and pending outcomes that are recorded as 0."""

import numpy as np
import pytest

from calcheck.stats.monitoring.pending_outcomes import estimate_recording_delay
from tests.pipeline.monitor.hospital import (
    build_date_mask,
    run_monitor,
    select_rows,
    simulate_wards,
)
from tests.support import write_csv


def simulate_half_year():
    """Return 40 rows a day from 2023-01-01 to 2023-06-29."""
    return simulate_wards(7200, days=180)


def list_alarms(result):
    return [(alarm.direction, alarm.level, alarm.onset, alarm.ended) for alarm in result.alarms]


def test_outcomes_that_stop_in_a_joined_file_raise_an_alarm_and_no_gate_passes(run_json):
    data = simulate_half_year() | {"key": np.arange(7200)}
    recorded = select_rows(data, ~build_date_mask(data, "2023-03-01"))
    scores = write_csv("scores.csv", key=data["key"], day=data["day"], p=data["p"])
    outcomes = write_csv("outcomes.csv", key=recorded["key"], y=recorded["y"])
    flags = ["--join=key", "--time=day", "--outcome-delay=30", "--gate=auc>0.5"]
    result = run_json(scores, "--outcomes", outcomes, *flags, command="monitor", code=3)
    (alarm,), (gate,) = result["alarms"], result["gates"]
    assert (alarm["direction"], alarm["size"]) == ("outcomes_stopped", 1)
    assert (alarm["onset"], alarm["time"], alarm["ended"]) == ("2023-03-01", "2023-03-04", None)
    assert "stale" in gate["reason"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("wards", "start", "stop", "delay", "expected"),
    [
        ("B", "2023-04-01", "2100", 30, [("B", "2023-04-01", None)]),
        ("B", "2023-04-01", "2100", None, [("B", "2023-04-01", None)]),
        ("ABC", "2023-04-01", "2100", 30, [(ward, "2023-04-01", None) for ward in "ABC"]),
        ("ABCD", "2023-03-01", "2023-04-01", None, [(None, "2023-03-01", "2023-04-01")]),
        ("ABCD", "2023-05-28", "2100", 30, []),
        ("ABCD", "2023-04-01", "2100", None, []),
        ("B", "2023-06-10", "2100", None, []),
    ],
)
def test_only_overdue_blank_outcomes_raise_an_alarm(wards, start, stop, delay, expected):
    data = simulate_half_year()
    data["y"][build_date_mask(data, start, stop) & np.isin(data["ward"], list(wards))] = np.nan
    alarms = list_alarms(run_monitor(data, by="ward", outcome_delay=delay))
    assert sorted(alarms) == [("outcomes_stopped", *alarm) for alarm in expected]


@pytest.mark.slow
def test_appending_rows_keeps_the_signal_date_of_overdue_outcomes():
    data = simulate_half_year()
    data["y"][build_date_mask(data, "2023-01-15")] = np.nan
    early = select_rows(data, ~build_date_mask(data, "2023-01-29"))
    times = [run_monitor(rows, outcome_delay=7).alarms[0].time for rows in (early, data)]
    assert times == ["2023-01-18"] * 2


def test_pending_outcomes_recorded_as_0_are_named_with_a_safe_delay(run_json):
    data = simulate_half_year()
    data["y"][build_date_mask(data, "2023-05-31")] = 0
    (alarm,) = run_json(write_csv(**data), "--time=day", command="monitor")["alarms"]
    assert alarm["direction"] == "outcomes_pending"
    assert 30 <= alarm["size"] <= 33


@pytest.mark.slow
@pytest.mark.parametrize(
    ("wards", "delay", "recorded_proportion", "expected"),
    [
        ("B", None, 0, ("outcomes_pending", "B")),
        ("ABCD", 10, 0, ("outcomes_stopped", None)),
        ("ABCD", None, 0.25, ("overprediction", None)),
    ],
)
def test_a_deficit_of_recent_events_is_attributed(wards, delay, recorded_proportion, expected):
    data = simulate_half_year()
    is_affected = build_date_mask(data, "2023-05-15") & np.isin(data["ward"], list(wards))
    data["y"][is_affected & (np.random.default_rng(1).random(7200) >= recorded_proportion)] = 0
    result = run_monitor(data, by="ward", outcome_delay=delay)
    assert [alarm[:2] for alarm in list_alarms(result)] == [expected]


def test_a_gradual_accrual_is_a_delay_and_a_real_fall_is_not():
    rng, expected, age = np.random.default_rng(0), np.full(400, 10.0), np.arange(400) + 0.5
    for _ in range(20):
        delay = estimate_recording_delay(rng.poisson(10 * np.minimum(age / 60, 1)), expected)
        assert 55 <= delay.upper_days <= 130
        for rate in (np.where(age < 60, 3, 10), np.minimum(3 + age / 26, 10)):
            assert estimate_recording_delay(rng.poisson(rate), expected) is None
