"""Survival probabilities, follow-up from two dates, and follow-up recognised by structure."""

import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROW_COUNT = 500
CENSORED_FLAGS = ["--follow-up=x1", "--at=365"]


@pytest.fixture
def table():
    rng = np.random.default_rng(5)
    risk = rng.uniform(0.05, 0.6, ROW_COUNT).round(4)
    event_days = np.ceil(rng.exponential(365 / -np.log1p(-risk)))
    censoring_days = rng.integers(20, 800, ROW_COUNT)
    days = np.minimum(event_days, censoring_days).astype(int)
    return pd.DataFrame({"outcome": (event_days <= censoring_days) * 1, "risk": risk, "x1": days})


def write_table(table, name="data.csv"):
    table.to_csv(name, index=False)
    return name


def add_dates(table):
    start = np.datetime64("2019-01-01") + np.arange(ROW_COUNT).astype("m8[D]")
    return table.assign(d1=start, d2=start + table.x1.to_numpy().astype("m8[D]")).drop(columns="x1")


@pytest.mark.slow
def test_two_dates_give_the_result_of_their_difference(table, run_json, run_refused):
    (expected,) = run_json(write_table(table), *CENSORED_FLAGS)["models"]
    path = write_table(add_dates(table))
    assert "--origin d1 --follow-up d2 --at T" in run_refused(path)
    (model,) = run_json(path, "--origin=d1", "--follow-up=d2", "--at=365d")["models"]
    assert model["metrics"] == expected["metrics"]
    assert "before those in 'd2'" in run_refused(path, "--origin=d2", "--follow-up=d1", "--at=1y")


@pytest.mark.slow
def test_survival_scale_is_kept_by_apply_and_export(table, run_json, run_cli):
    survival = table.assign(risk=(1 - table.risk).round(4))
    updated = {}
    for scale, rows in [("probability", table), ("survival", survival)]:
        flags = [*CENSORED_FLAGS, f"--scale={scale}", "--method=logistic", f"--out={scale}"]
        run_json(write_table(rows), *flags, command="recalibrate")
        process = run_cli(
            "apply", f"{scale}/recalibrator.json", "data.csv", f"--output={scale}.csv"
        )
        assert process.exit_code == 0, process.output
        updated[scale] = pd.read_csv(f"{scale}.csv").iloc[:, -1].tolist()
    assert updated["survival"] == pytest.approx(updated["probability"])
    stored = json.loads(Path("survival/recalibrator.json").read_text())
    assert "1 minus the column" in stored["equation"]
    process = run_cli("export", "survival/recalibrator.json", "--to=python")
    Path("exported.py").write_text(process.stdout)
    compute_risk = runpy.run_path("exported.py")["new_risk"]
    assert compute_risk({"risk": survival.risk[0]}) == pytest.approx(updated["survival"][0])


def test_risks_declared_as_survival_are_refused(table, run_refused):
    message = run_refused(write_table(table), *CENSORED_FLAGS, "--scale=survival")
    assert "Drop --scale survival" in message


def test_unnamed_follow_up_is_refused_unless_ignored(table, run_refused, run_json):
    assert "--follow-up x1" in run_refused(write_table(table))
    assert run_json("data.csv", "--ignore=x1")["models"][0]["n"] == ROW_COUNT


def test_measurements_that_are_lower_in_events_are_not_follow_up(table, run_json):
    rng = np.random.default_rng(6)
    measurements = table.assign(
        x1=np.exp(rng.normal(2 - 0.5 * table.outcome, 0.8)).round(),
        T3=np.exp(rng.normal(1 - 0.5 * table.outcome, 0.5)).round(1),
        duration=np.exp(rng.normal(3, 0.7, ROW_COUNT)).round(1),
        x2=rng.normal(60 - 10 * table.outcome, 25).clip(2).round(),
    )
    assert run_json(write_table(measurements))["models"][0]["n"] == ROW_COUNT


def test_columns_that_accumulate_during_follow_up_are_not_entry_times(table, run_json):
    rng = np.random.default_rng(7)
    other_endpoint = np.minimum(table.x1, rng.integers(1, 1500, ROW_COUNT))
    path = write_table(table.assign(x2=other_endpoint, x3=table.x1 / 7, x4=table.x1 // 30))
    assert run_json(path, *CENSORED_FLAGS)["models"][0]["n"] == ROW_COUNT
