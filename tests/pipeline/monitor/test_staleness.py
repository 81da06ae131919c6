"""Stale extracts and periods, and the gates that judge the latest rows."""

from datetime import date

import numpy as np
import pytest

from tests.pipeline.monitor.hospital import (
    START,
    build_date_mask,
    run_monitor,
    select_rows,
    simulate_wards,
)
from tests.support import write_csv


def test_the_default_as_of_finds_an_old_extract_stale_and_makes_no_outcome_due(run_json):
    data = simulate_wards(2000, days=100)
    is_pending = build_date_mask(data, "2023-03-12")
    data["y"][is_pending] = 0
    flags = ["--time=day", "--outcome-delay=30", "--fail-on-alarm", "--gate=auc>0.5"]
    result = run_json(write_csv(**data), *flags, command="monitor", code=1)
    (alarm,) = result["alarms"]
    assert (alarm["direction"], alarm["time"]) == ("stale", "2023-04-17")
    assert alarm["size"] == pytest.approx((date.today() - date(2023, 4, 10)).days, abs=1)
    assert result["input"]["excluded"]["outcome_not_due"] == is_pending.sum()
    assert result["gates"][0]["verdict"] == "inconclusive"
    assert "2023-04-10" in result["gates"][0]["reason"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("gap", "age", "is_stale"),
    [(1, 6, False), (1, 7, True), (7, 14, False), (7, 15, True), (30, 45, False), (30, 70, True)],
)
def test_the_allowed_age_follows_the_gaps_between_dates(gap, age, is_stale):
    data = simulate_wards(1000, days=20)
    data["day"] = START + (data["day"] - START) * gap
    result = run_monitor(data, as_of=str(data["day"][-1] + np.timedelta64(age, "D")))
    assert [alarm.direction for alarm in result.alarms] == ["stale"] * is_stale


def test_gates_that_need_no_outcomes_judge_the_latest_rows():
    data = simulate_wards(3000, days=120)
    is_april = build_date_mask(data, "2023-04-01")
    data["p"][is_april] /= 100
    data["y"][is_april] = np.nan
    gates = ["treated_share@0.1>0.2", "subgroup[ward=A].mean_prediction>0.1", "rows_read>=700"]
    flagged, mean, count, auc = run_monitor(
        data, every="month", by="ward", outcome_delay=30, gate=[*gates, "auc>0.5"]
    ).gates
    assert (flagged.verdict, flagged.checks[0].value.estimate) == ("fail", 0)
    expected_mean = data["p"][is_april & (data["ward"] == "A")].mean()
    assert mean.checks[0].value.estimate == pytest.approx(expected_mean)
    assert (count.verdict, count.checks[0].value.estimate) == ("pass", is_april.sum())
    assert (count.checks[0].subject, auc.checks[0].subject) == ("2023-04", "2023-03")


@pytest.mark.slow
def test_a_period_that_has_just_begun_is_pooled_for_a_mean_and_skipped_for_a_count():
    data = simulate_wards(3000, days=92)
    gates = ["mean_prediction>0.1", "rows_read>=700"]
    mean, count = run_monitor(data, every="month", outcome_delay=30, gate=gates).gates
    expected_mean = data["p"][build_date_mask(data, "2023-03-01")].mean()
    assert mean.checks[0].value.estimate == pytest.approx(expected_mean)
    assert (mean.checks[0].subject, count.checks[0].subject) == ("2023-03 and 2023-04", "2023-03")


@pytest.mark.slow
def test_a_gate_on_the_latest_rows_discloses_no_small_subgroup():
    data = simulate_wards(3000, days=120)
    is_omitted = build_date_mask(data, "2023-04-01", "2023-04-30") & (data["ward"] == "B")
    is_omitted[np.flatnonzero(data["ward"] == "B")[-10:-1]] = True
    result = run_monitor(
        select_rows(data, ~is_omitted),
        **{"every": "month", "by": "ward", "outcome_delay": 30},
        gate="subgroup.mean_prediction>0",
    )
    assert sum(check.value.estimate is None for check in result.gates[0].checks) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("start", "verdict"), [("2023-03-01", "inconclusive"), ("2023-06-05", "pass")]
)
def test_fail_on_alarm_cannot_pass_after_months_without_outcomes(start, verdict):
    data = simulate_wards(3000, days=180)
    data["y"][build_date_mask(data, start)] = np.nan
    result = run_monitor(data, every="month", fail_on_alarm=True, as_of="2023-06-30")
    assert (result.alarms, result.verdict) == ([], verdict)


def test_scores_that_stop_while_joined_outcomes_continue_raise_an_alarm(run_json):
    data = simulate_wards(2000, days=100) | {"key": np.arange(2000)}
    scored = select_rows(data, ~build_date_mask(data, "2023-03-01"))
    scores = write_csv("scores.csv", key=scored["key"], day=scored["day"], p=scored["p"])
    outcomes = write_csv("outcomes.csv", key=data["key"], day=data["day"], y=data["y"])
    flags = ["--outcomes", outcomes, "--join=key", "--time=day"]
    (alarm,) = run_json(scores, *flags, command="monitor")["alarms"]
    assert alarm["direction"] == "stopped"
    assert (alarm["onset"], alarm["time"]) == ("2023-03-01", "2023-03-07")
