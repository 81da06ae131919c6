"""A date far from all others is named, and does not move the ends of the data."""

import numpy as np
import pytest

from calcheck.stats.stray_dates import find_stray_days
from tests.pipeline.monitor.hospital import build_date_mask, simulate_wards
from tests.support import write_csv


@pytest.mark.parametrize(
    ("command", "stray_date"),
    [("monitor", "2024-01-11"), ("assess", "2024-01-11"), ("assess", "1923-01-11")],
)
def test_a_mistyped_year_is_named_and_does_not_defeat_the_delay(run_json, command, stray_date):
    data = simulate_wards(2000, days=100)
    is_pending = build_date_mask(data, "2023-03-12")
    data["y"][is_pending] = 0
    data["day"][200] = np.datetime64(stray_date)
    result = run_json(write_csv(**data), "--time=day", "--outcome-delay=30", command=command)
    (note,) = (note for note in result["notes"] if note["code"] == "stray_date")
    assert f"{stray_date} (line 202)" in note["message"]
    assert result["input"]["dropped"]["stray_date"] == result["input"]["rows_dropped"] == 1
    assert result["input"]["excluded"]["outcome_not_due"] == is_pending.sum()
    assert not result.get("alarms")


@pytest.mark.parametrize("column", ["day", "event_day"])
def test_a_mistyped_year_does_not_complete_the_last_windows(run_json, column):
    data = simulate_wards(2000, days=100)
    event_day = data["day"] + np.timedelta64(1, "D")
    has_event = (data.pop("y") == 1) & (event_day <= data["day"][-1])
    data["event_day"] = np.where(has_event, event_day.astype(str), "")
    data[column][np.flatnonzero(~has_event)[0]] = "2024-01-11"
    flags = ["--time=day", "--event-time=event_day", "--within=10d", "--encounter=stay"]
    result = run_json(write_csv(**data, stay=np.arange(2000)), *flags)
    assert result["input"]["excluded"]["window_incomplete"] == 200
    assert "stray_date" in [note["code"] for note in result["notes"]]


def test_a_resumed_feed_and_sparse_dates_are_not_stray():
    resumed = np.repeat([*range(700), 760], 100)
    assert not find_stray_days(resumed, None, 1).any()
    rng = np.random.default_rng(0)
    for _ in range(200):
        assert not find_stray_days(rng.integers(0, 3650, 150), None, 1).any()
