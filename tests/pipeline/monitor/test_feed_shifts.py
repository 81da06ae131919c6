"""The alarms for score shifts, volume and duplicated loads, and their stability under reruns."""

import numpy as np
import pytest

from benchmarks.feed_study import (
    DIRECTION_BY_FAULT,
    FAULT_DAYS,
    ROUTINE_PATTERNS,
    build_table,
    convert_to_dates,
    detect_feed_alarms,
    inject_fault,
    select_rows,
    simulate_feed,
)
from tests.support import write_csv

ONSET = 70


def simulate_fault(fault, ward=None, patterns=(), daily_rate=100):
    rng = np.random.default_rng(7)
    return inject_fault(rng, simulate_feed(rng, patterns, 135, daily_rate), fault, ONSET, ward)


def count_days_after(label, day):
    return (np.datetime64(label) - convert_to_dates(day)).item().days


@pytest.mark.parametrize("ward", [None, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("fault", DIRECTION_BY_FAULT)
def test_a_fault_is_one_alarm_within_a_week_that_ends(fault, ward):
    rows = simulate_fault(fault, ward, daily_rate=100 if ward is None else 330)
    (alarm,) = detect_feed_alarms(build_table(rows))
    assert (alarm.direction, alarm.level) == (DIRECTION_BY_FAULT[fault], ward and "1")
    assert 0 <= count_days_after(alarm.time, ONSET) < 7
    assert abs(count_days_after(alarm.ended, ONSET + FAULT_DAYS)) <= 1


@pytest.mark.parametrize(
    ("fault", "size", "spread_ratio"),
    [
        ("mean down", -1, 1),
        ("spread doubled", 0, 2),
        ("surge", 3, None),
        ("loaded twice", 0.5, None),
    ],
)
def test_the_size_is_that_of_the_fault(fault, size, spread_ratio):
    (alarm,) = detect_feed_alarms(build_table(simulate_fault(fault)))
    assert (alarm.size, alarm.spread_ratio) == pytest.approx((size, spread_ratio), abs=0.15)


@pytest.mark.parametrize("decimals", [2, 15])
@pytest.mark.parametrize("patterns", [[], ["repeated rows"], ["points score"]])
def test_a_shuffled_duplicated_load_is_detected(patterns, decimals):
    rows = simulate_fault("loaded twice", patterns=patterns)
    rows = select_rows(rows, np.random.default_rng(0).permutation(len(rows["day"])))
    (alarm,) = detect_feed_alarms(build_table(rows, decimals))
    assert (alarm.direction, alarm.size) == ("duplicated", 0.5)


def test_a_file_that_is_appended_to_itself_is_duplicated_from_its_first_date():
    table = build_table(simulate_feed(np.random.default_rng(0), day_count=30), 3)
    (alarm,) = detect_feed_alarms({name: np.tile(values, 2) for name, values in table.items()})
    assert (alarm.direction, alarm.onset, alarm.size) == ("duplicated", "2021-01-01", 0.5)


def test_a_load_that_repeats_half_of_the_rows_is_detected():
    rng = np.random.default_rng(0)
    rows = simulate_feed(rng, day_count=135)
    counts = 1 + (rows["day"] >= ONSET) * rng.integers(0, 2, len(rows["day"]))
    table = build_table(select_rows(rows, np.repeat(np.arange(len(counts)), counts)))
    (alarm,) = detect_feed_alarms(table)
    assert (alarm.direction, alarm.size) == ("duplicated", pytest.approx(1 / 3, abs=0.02))


@pytest.mark.parametrize("step", [0.01, 1 / 997, 1 / 31])
def test_a_change_to_rounded_scores_is_no_duplicate(step):
    rows = simulate_feed(np.random.default_rng(0), day_count=135)
    table = build_table(rows)
    table["p"] = np.where(rows["day"] < ONSET, table["p"], np.ceil(table["p"] / step) * step).clip(
        max=1
    )
    assert "duplicated" not in {alarm.direction for alarm in detect_feed_alarms(table)}


def test_a_table_of_counts_is_no_duplicate():
    rows = simulate_fault("loaded twice", patterns=["points score"])
    table = build_table(rows) | {"n": np.where(rows["day"] // FAULT_DAYS == 2, 2, 3)}
    assert detect_feed_alarms(table, count="n") == []


@pytest.mark.parametrize("rollout_days", [1, 40])
def test_a_subgroup_that_replaces_another_raises_no_alarm(rollout_days):
    rng = np.random.default_rng(0)
    rows = simulate_feed(rng, day_count=200)
    rows["ward"] = (rng.random(len(rows["day"])) < (rows["day"] - ONSET) / rollout_days) * 1
    rows["z"] += rows["ward"] * 1.2 * (rollout_days == 1)
    assert detect_feed_alarms(build_table(rows)) == []


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ROUTINE_PATTERNS)
def test_a_routine_pattern_raises_no_alarm(pattern):
    rows = simulate_feed(np.random.default_rng(3), [pattern], 500)
    assert detect_feed_alarms(build_table(rows, 2 if pattern == "rounded scores" else 15)) == []


@pytest.mark.slow
@pytest.mark.parametrize("ward", [None, 1])
@pytest.mark.parametrize(
    "fault", ["missing", "stuck", "stopped", "mean up", "collapse", "replayed"]
)
def test_later_rows_neither_remove_nor_redate_a_signal(fault, ward):
    rows = simulate_fault(fault if fault in DIRECTION_BY_FAULT else "mean up", ward, daily_rate=60)
    if fault not in DIRECTION_BY_FAULT:
        clean = simulate_feed(np.random.default_rng(7), day_count=135, daily_rate=60)
        is_faulty = rows["z"] != clean["z"]
        rows["z"] = np.where(is_faulty, np.nan if fault == "missing" else 0, clean["z"])
        rows = select_rows(rows, ~is_faulty) if fault == "stopped" else rows
    earlier = set()
    for stop in ONSET + np.array([1, 3, 5, 7, 21, 45, 64]):
        alarms = detect_feed_alarms(build_table(select_rows(rows, rows["day"] <= stop)))
        signals = {(alarm.direction, alarm.level, alarm.time) for alarm in alarms}
        assert earlier <= signals
        earlier = signals
    assert len(earlier) == 1


@pytest.mark.parametrize("fault", ["mean down", "collapse", "loaded twice"])
def test_the_command_reports_a_fault_in_rows_whose_outcomes_are_pending(run_json, fault):
    rows = simulate_fault(fault, daily_rate=40)
    table = build_table(select_rows(rows, rows["day"] < ONSET + 20))
    result = run_json(
        write_csv(**table), "--time=day", "--every=year", "--outcome-delay=25", command="monitor"
    )
    assert [alarm["direction"] for alarm in result["alarms"]] == [DIRECTION_BY_FAULT[fault]]


@pytest.mark.slow
def test_copies_are_left_out_of_the_measures_and_the_periods(run_json):
    table = build_table(simulate_fault("loaded twice", daily_rate=20))
    result = run_json(write_csv(**table), "--time=day", "--every=year", command="monitor")
    assert result["overall"]["n"] == result["periods"][0]["n"] == len(np.unique(table["p"]))
