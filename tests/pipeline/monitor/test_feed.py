"""Feed alarms: one for each fault, in the right subgroup, and none for routine patterns."""

import numpy as np
import pytest

from calcheck.cohort.arguments import read_cohort_from_arguments
from calcheck.pipeline.monitor.duplicated_loads import find_duplicated_loads
from calcheck.pipeline.monitor.feed_alarms import find_feed_alarms
from calcheck.pipeline.monitor.feed_streams import build_feed_streams
from tests.pipeline.monitor.hospital import build_date_mask, select_rows, simulate_wards
from tests.support import write_csv


def detect_feed_alarms(data, **settings):
    settings = {"time": "day", "by": "ward", **settings}
    timeline = read_cohort_from_arguments("monitor", data, settings)[0].timeline
    streams = build_feed_streams(timeline.unfiltered_rows)
    return find_feed_alarms(timeline, streams, find_duplicated_loads(timeline, streams))


def list_feed_alarms(data, **settings):
    alarms = detect_feed_alarms(data, **settings)
    assert all(alarm.onset <= alarm.time < (alarm.ended or "9999") for alarm in alarms)
    return [(alarm.direction, alarm.level, alarm.onset, alarm.ended) for alarm in alarms]


def inject_fault(data, fault, rows):
    if fault == "stopped":
        return select_rows(data, ~rows)
    return data | {"p": np.where(rows, np.nan if fault == "missing" else 0.2, data["p"])}


@pytest.mark.parametrize("fault", ["missing", "stuck", "stopped"])
def test_a_fault_in_every_ward_is_one_alarm(fault):
    data = simulate_wards()
    alarms = list_feed_alarms(
        inject_fault(data, fault, build_date_mask(data, "2023-05-01", "2023-07-01"))
    )
    assert alarms == [(fault, None, "2023-05-01", "2023-07-01")]


@pytest.mark.parametrize("fault", ["missing", "stuck", "stopped"])
def test_an_ongoing_fault_in_one_ward_is_detected_without_outcomes(fault):
    data = simulate_wards(8000)
    data["sex"] = np.arange(8000) % 2
    data["y"][build_date_mask(data, "2023-10-01")] = np.nan
    data = inject_fault(data, fault, build_date_mask(data, "2023-11-01") & (data["ward"] == "B"))
    assert list_feed_alarms(data, by=["ward", "sex"]) == [(fault, "B", "2023-11-01", None)]


@pytest.mark.parametrize("fault", ["missing", "stuck"])
def test_a_fault_in_most_of_the_file_is_not_the_baseline(fault):
    data = simulate_wards()
    alarms = list_feed_alarms(inject_fault(data, fault, build_date_mask(data, "2023-03-01")))
    assert alarms == [(fault, None, "2023-03-01", None)]


def test_a_stuck_points_score_is_detected():
    data = simulate_wards()
    data["p"] = np.array([0.05, 0.2, 0.5])[np.digitize(data["p"], [0.1, 0.3])]
    alarms = list_feed_alarms(inject_fault(data, "stuck", build_date_mask(data, "2023-10-01")))
    assert alarms == [("stuck", None, "2023-10-01", None)]


def test_dates_by_month_give_episodes_by_month():
    data = simulate_wards()
    data = select_rows(data, ~build_date_mask(data, "2023-05-01", "2023-06-01"))
    data["day"] = data["day"].astype("M8[M]").astype(str)
    assert list_feed_alarms(data) == [("stopped", None, "2023-05", "2023-06")]


def drop_weekends_and_holidays(data, rng):
    return select_rows(
        data, np.is_busday(data["day"]) & ~build_date_mask(data, "2023-12-23", "2024-01-08")
    )


def extend_holiday_in_one_ward(data, rng):
    is_closed = build_date_mask(data, "2023-12-20", "2024-01-11") & (data["ward"] == "A")
    return drop_weekends_and_holidays(select_rows(data, ~is_closed), rng)


def test_an_annual_closure_raises_an_alarm_in_its_first_year_only():
    data = simulate_wards(8000, days=735)
    data = select_rows(data, data["day"].astype("M8[M]").astype(int) % 12 != 7)
    assert list_feed_alarms(data) == [("stopped", None, "2023-08-01", "2023-09-01")]


def add_sparse_ward(data, rng):
    return data | {"ward": np.where(rng.random(len(data["y"])) < 0.004, "E", data["ward"])}


def test_a_points_score_whose_modal_level_triples_has_shifted_and_is_not_stuck():
    data, rng = simulate_wards(8000, days=735), np.random.default_rng(1)
    is_low = rng.random(len(data["y"])) < np.where(build_date_mask(data, "2024-06-01"), 0.85, 0.3)
    data["p"] = np.where(is_low, 0.02, rng.choice([0.1, 0.2, 0.4], len(is_low)))
    assert list_feed_alarms(data) == [("score_shift", None, "2024-06-01", None)]


def blank_constant_proportion(data, rng):
    proportion = np.where(data["ward"] == "A", 0.6, 0.2)
    return inject_fault(data, "missing", rng.random(len(proportion)) < proportion)


def blank_weekend_predictions(data, rng):
    return inject_fault(data, "missing", ~np.is_busday(data["day"]))


def blank_last_day_predictions(data, rng):
    return inject_fault(data, "missing", data["day"] == data["day"].max())


def add_long_stay(data, rng):
    in_stay = build_date_mask(data, "2023-05-01", "2023-05-15") & (data["ward"] == "A")
    return inject_fault(data, "stuck", in_stay) | {
        "patient_id": np.where(in_stay, -1, np.arange(len(in_stay)))
    }


@pytest.mark.parametrize(
    "transform",
    [
        drop_weekends_and_holidays,
        extend_holiday_in_one_ward,
        add_sparse_ward,
        blank_constant_proportion,
        blank_weekend_predictions,
        blank_last_day_predictions,
        add_long_stay,
    ],
)
def test_a_routine_pattern_raises_no_alarm(transform):
    assert (
        list_feed_alarms(transform(simulate_wards(8000, days=735), np.random.default_rng(1))) == []
    )


def test_a_feed_alarm_sets_the_exit_code(run_cli):
    data = simulate_wards(1500)
    path = write_csv(**inject_fault(data, "missing", build_date_mask(data, "2023-11-01")))
    completed = run_cli(
        "monitor", path, "--time=day", "--every=year", "--no-plots", "--fail-on-alarm"
    )
    assert completed.exit_code == 1
    assert "have been missing since 2023-11-01" in " ".join(completed.stdout.split())
