"""Data that look censored are refused, and data with other times are not."""

from pathlib import Path

import numpy as np
import pytest

import calcheck
from calcheck.errors import CalcheckError
from calcheck.readers.memory import MemoryTable
from tests.cohort.test_censoring import BREAST, DATES, RISK, STATUS, TIME, read_test_data
from tests.support import simulate, write_csv

RNG = np.random.default_rng(0)
HOUR, MINUTE = RNG.integers(0, 24, 686), RNG.integers(0, 60, 686)
FOLLOW_UP_NAMES = (
    "time,rfstime,os_months,OS.time,fu_days,tte,_t,AVAL,futime,follow_up,survival_months,duration,"
    "time_to_event,days_to_death,Overall Survival (Months),days_to_last_follow_up,PFS_MONTHS,t,"
    "survtime,time_years,lenfol,dtime,ttodead,event_time,followup_time_cvd,person_years,days,"
    "time2event,Follow-up (years),TIMEDTH"
)
OTHER_NAMES = (
    "los,los_days,length_of_stay,icu_days,op_time,operation_time,surgery_duration,age,age_months,"
    "age_years_at_follow_up,time_to_antibiotics,diabetes_duration,followup_sbp,survival_prob,"
    "sample_year,month,day,prothrombin_time,dose,total,cost,follow_up_date,tumour"
)


def read_with_column(name, values, **settings):
    return read_test_data({"status": STATUS, "risk": RISK, name: values}, **settings)


@pytest.mark.parametrize("name", FOLLOW_UP_NAMES.split(","))
def test_follow_up_is_detected_in_any_unit(name):
    for time in (
        TIME,
        np.ceil(TIME),
        (TIME * 12).round(),
        (TIME * 365).round(),
        np.minimum(TIME, 2) * 12,
    ):
        with pytest.raises(CalcheckError, match=r"looks like follow-up.*--complete-follow-up"):
            read_with_column(name, time)
    assert read_with_column(name, TIME, complete_follow_up=True).input.follow_up is None


@pytest.mark.parametrize(
    "values",
    [
        RNG.exponential(3, 686),
        [-99, -0.1, "unknown", None, *TIME[4:]],
        (TIME * 365).astype("m8[D]"),
    ],
)
def test_follow_up_with_invalid_values_is_detected(values):
    with pytest.raises(CalcheckError, match="--follow-up time --at T"):
        read_with_column("time", values)


def test_an_outcome_prefix_and_a_censoring_flag_are_detected():
    with pytest.raises(CalcheckError, match="--follow-up cvd_days"):
        read_test_data({"cvd": STATUS, "risk": RISK, "cvd_days": TIME}, outcome="cvd")
    with pytest.raises(CalcheckError, match="as censored"):
        read_with_column("censored", (STATUS == 0) & (TIME < 5))


def test_unrelated_columns_are_read_only_in_a_bounded_sample(monkeypatch):
    row_limits, original = [], MemoryTable.read_columns

    def record_read(table, requests, max_rows=None):
        if requests:
            row_limits.append(max_rows)
        return original(table, requests, max_rows)

    monkeypatch.setattr(MemoryTable, "read_columns", record_read)
    durations = dict.fromkeys(OTHER_NAMES.split(","), np.random.default_rng(1).permutation(TIME))
    read_test_data({"status": STATUS, "risk": RISK} | durations)
    assert row_limits.count(None) == 1


OTHER_TIMES = {
    "dates": DATES,
    "written dates": DATES.astype(str),
    "serial dates": DATES.astype(int) + 25569,
    "yyyymmdd": [int(str(date).replace("-", "")) for date in DATES],
    "unix": DATES.astype("M8[s]").astype(int),
    "years": 2015 + TIME.round(),
    "clock": [f"{h}:{m:02}" for h, m in zip(HOUR, MINUTE, strict=True)],
    "hhmm": HOUR * 100 + MINUTE,
    "hhmmss": HOUR * 10_000 + MINUTE * 101,
    "hours": HOUR,
    "office hours": 8 + HOUR % 10,
    "fraction of a day": (HOUR + MINUTE / 60) / 24,
    "visits": HOUR % 3,
    "signed": TIME - 2,
    "complete": np.where(STATUS == 1, TIME / 2, 5),
    "events only": np.where(STATUS == 1, TIME, np.nan),
}


@pytest.mark.parametrize("kind", OTHER_TIMES)
def test_other_times_pass(kind):
    assert read_with_column("time", OTHER_TIMES[kind]).input.rows_used == 686


def test_sorted_timestamps_pass():
    outcome, risk = simulate(500)
    assert (
        read_test_data({"y": outcome, "risk": risk, "time": np.arange(500) * 7}).input.rows_used
        == 500
    )


@pytest.mark.slow
def test_every_command_refuses(run_refused, run_json):
    path = write_csv(status=STATUS, risk=RISK, rfstime=TIME, time=DATES)
    for command, *flags in (
        ["assess"],
        ["audit"],
        ["recalibrate"],
        ["samplesize"],
        ["monitor", "--time=time"],
    ):
        assert "--follow-up rfstime" in run_refused(path, *flags, command=command)
    assert run_json(path, "--complete-follow-up")["models"][0]["events"] == STATUS.sum()


def test_a_pilot_may_have_a_status_that_is_no_outcome():
    pilot = {"risk": RISK, "status": np.array(["in", "out", "moved"])[HOUR % 3]}
    assert calcheck.samplesize(data=pilot).input.outcome is None


def test_init_writes_the_choice(run_cli, run_refused, run_json):
    assert "--complete-follow-up" in run_cli("init", BREAST).stdout
    assert "looks like follow-up" in run_refused()
    config = Path("calcheck.yaml")
    text = config.read_text()
    config.write_text(text.replace("# follow_up:", "follow_up:").replace("# at:", "at: 5"))
    assert run_json()["input"]["follow_up"] == "follow_up"
    config.write_text(text.replace("# complete_follow_up:", "complete_follow_up:"))
    assert run_json()["input"]["follow_up"] is None
