"""Every setting takes effect or is refused, in every command."""

from pathlib import Path
from typing import get_args

import numpy as np
import pytest
import yaml

import calcheck
from calcheck.settings.fields import Method
from calcheck.settings.validation import build_settings
from calcheck.stats.recalibration.procedure import get_candidate_methods
from calcheck.stats.recalibration.registry import UPDATE_METHODS
from tests.support import CLEAN, QUICK, simulate, write_csv

DELAY = {"time": "date", "time_format": "%d/%m/%Y", "outcome_delay": 30}
DELAY_FLAGS = ["--time", "date", "--time-format", "%d/%m/%Y", "--outcome-delay", 30]
DUE_ROW_COUNT = 700


def simulate_pending_outcomes(seed=0):
    """Ten rows on each of 100 days. The outcomes of the last 30 days are still recorded as 0."""
    outcome, risk = simulate(1000, seed=seed)
    outcome[DUE_ROW_COUNT:] = 0
    days = np.datetime64("2025-01-01") + np.repeat(np.arange(100), 10).astype("timedelta64[D]")
    return {"outcome": outcome, "risk": risk, "date": [f"{day:%d/%m/%Y}" for day in days.tolist()]}


def compute_due_oe_ratio(columns):
    return columns["outcome"][:DUE_ROW_COUNT].sum() / columns["risk"][:DUE_ROW_COUNT].sum()


@pytest.mark.parametrize("source", ["flags", "config", "init"])
def test_outcome_delay_holds_in_assess(run_cli, run_json, source):
    columns = simulate_pending_outcomes()
    path = write_csv(**columns)
    if source == "config":
        Path("calcheck.yaml").write_text(yaml.safe_dump(DELAY))
    if source == "init":
        assert run_cli("init", path, *DELAY_FLAGS).exit_code == 0
    result = run_json(path, *(DELAY_FLAGS if source == "flags" else []))
    assert result["input"]["rows_used"] == DUE_ROW_COUNT
    oe_ratio = result["models"][0]["metrics"]["oe_ratio"]["estimate"]
    assert oe_ratio == pytest.approx(compute_due_oe_ratio(columns))


def test_outcome_delay_holds_in_samplesize(run_json):
    columns = simulate_pending_outcomes()
    result = run_json(write_csv(**columns), *DELAY_FLAGS, command="samplesize")
    expected = columns["outcome"][:DUE_ROW_COUNT].mean()
    assert result["assumptions"]["prevalence"] == pytest.approx(expected)


@pytest.mark.parametrize("source", ["command", "frames", "arrays"])
def test_outcome_delay_holds_in_recalibrate_and_its_test_data(run_json, source):
    fit, test = simulate_pending_outcomes(), simulate_pending_outcomes(seed=1)
    if source == "command":
        Path("calcheck.yaml").write_text(yaml.safe_dump(DELAY))
        arguments = (write_csv(**fit), "--test", write_csv("test.csv", **test), "--out", "out")
        run_json(*arguments, command="recalibrate")
        result = calcheck.load("out")
    elif source == "frames":
        result = calcheck.recalibrate(data=fit, test=test, **DELAY)
    else:
        fit_arrays, test_arrays = (
            {"outcome": data["outcome"], "prediction": data["risk"], "time": data["date"]}
            for data in (fit, test)
        )
        result = calcheck.recalibrate(**DELAY | fit_arrays, test=test_arrays)
    assert result.input.rows_used == result.evaluation.input.rows_used == DUE_ROW_COUNT
    oe_ratio = result.evaluation.before.metrics.oe_ratio.estimate
    assert oe_ratio == pytest.approx(compute_due_oe_ratio(test))


def test_test_arrays_need_their_own_dates():
    outcome, risk, dates = simulate_pending_outcomes().values()
    with pytest.raises(calcheck.CalcheckError, match="outcome, prediction and time"):
        calcheck.recalibrate(outcome, risk, test=(outcome, risk), **DELAY | {"time": dates})


def test_config_time_without_delay_excludes_no_row_from_assess(run_json):
    columns = simulate_pending_outcomes()
    columns["date"][0] = ""
    Path("calcheck.yaml").write_text("time: date")
    assert run_json(write_csv(**columns))["input"]["rows_used"] == 1000


def test_config_outcome_delay_without_time_is_refused(run_refused):
    Path("calcheck.yaml").write_text("outcome_delay: 30")
    assert "line 1, outcome_delay: add --time" in run_refused(CLEAN)


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        ("assess", "--knots 5"),
        ("assess", "--span 0.5 --curve spline"),
        ("assess", "--time date"),
        ("assess", "--time-format excel"),
        ("assess", "--gate-on estimate"),
        ("assess", "--net-benefit-width 0.1"),
        ("assess", "--scale percent --model model.yaml"),
        ("assess", "--figure-format svg --no-plots"),
        ("monitor", "--knots 3 --time date"),
        ("recalibrate", "--knots 3"),
        ("recalibrate", "--folds 5 --test new.csv"),
        ("recalibrate", "--folds 5 --training-prevalence 0.5"),
        ("samplesize", "--net-benefit-width 0.1"),
    ],
)
def test_ineffective_flag_is_refused(run_refused, command, arguments):
    words = arguments.split()
    assert run_refused(CLEAN, *words, command=command).startswith(f"Error: {words[0]}: ")


def test_ineffective_keyword_is_refused():
    with pytest.raises(calcheck.CalcheckError, match="knots: it has no effect without curve="):
        calcheck.assess(data=CLEAN, knots=3)
    with pytest.raises(calcheck.CalcheckError, match="folds: it has no effect with test="):
        calcheck.recalibrate(data=CLEAN, test={"outcome": [0, 1], "risk": [0.1, 0.2]}, folds=5)


@pytest.mark.parametrize("method", get_args(Method))
def test_knots_are_accepted_by_exactly_the_methods_that_use_them(method):
    values = {"method": method, "knots": 3}
    is_binary = method in {*UPDATE_METHODS, "auto"}
    if is_binary and any(update.takes_knots for update in get_candidate_methods(method)):
        assert build_settings("recalibrate", values, {}).knots == 3
    else:
        with pytest.raises(calcheck.CalcheckError, match="no effect"):
            build_settings("recalibrate", values, {})


@pytest.mark.parametrize("command", ["assess", "audit", "recalibrate", "samplesize"])
def test_shared_config_and_recorded_settings_may_hold_ineffective_values(run_json, command):
    config = QUICK | {"knots": 3, "gate_on": "estimate", "net_benefit_width": 0.1, "time": "date"}
    Path("calcheck.yaml").write_text(yaml.safe_dump(config))
    recorded = run_json(CLEAN, command=command)["settings"]
    assert getattr(calcheck, command)(data=CLEAN, **recorded).settings == recorded
    Path("calcheck.yaml").write_text(yaml.safe_dump(recorded))
    assert run_json(CLEAN, command=command)["settings"] == recorded


def test_samplesize_refuses_a_design_without_a_pilot(run_refused):
    arguments = ("--prevalence", 0.1, "--auc", 0.8, "--id", "patient")
    assert "--id describes a pilot's data" in run_refused(*arguments, command="samplesize")
    with pytest.raises(calcheck.CalcheckError, match="describes a pilot's data"):
        calcheck.samplesize(prevalence=0.1, auc=0.8, population_prevalence=0.01)
