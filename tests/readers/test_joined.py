"""Outcomes from a second table give what the joined table gives."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import calcheck

RNG = np.random.default_rng(3)
RISK = RNG.uniform(0.05, 0.9, 200)
WHOLE = pl.DataFrame(
    {"ticket": np.arange(200) + 10**17, "risk": RISK, "died": RNG.binomial(1, RISK)}
)
SCORES, OUTCOMES = WHOLE[:190].drop("died"), WHOLE[5:].drop("risk").reverse()
BRIER = ((WHOLE["risk"] - WHOLE["died"])[5:190] ** 2).mean()
JOIN = ("--outcomes", "late.csv", "--join", "ticket", "--outcome", "died")


def test_unmatched_rows_are_counted_and_keys_stay_out(run_json):
    SCORES.with_columns(died=0).write_parquet("scores.parquet")  # A stale column of that name.
    OUTCOMES.write_csv("late.csv")
    result = run_json("scores.parquet", *JOIN)
    assert result["models"][0]["metrics"]["brier"]["estimate"] == pytest.approx(BRIER)
    join = result["input"]["join"]
    assert (join["unmatched_predictions"], join["unmatched_outcomes"]) == (5, 10)
    assert result["input"]["rows_used"] == 185
    assert "1000000000000000" not in json.dumps(result)


def test_frames_join_on_several_keys():
    keys = {"site": pl.col("ticket") % 2, "number": pl.col("ticket") % 1000 // 2}
    scores = SCORES.with_columns(**keys).drop("ticket")
    outcomes = OUTCOMES.with_columns(**keys).cast({"number": pl.Float64}).drop("ticket")
    result = calcheck.assess("died", data=scores, outcomes=outcomes, join=["site", "number"])
    assert result.metrics.brier.estimate == pytest.approx(BRIER)


def test_predictions_of_one_outcome_are_one_patient(run_json):
    pl.concat([SCORES, SCORES]).write_ndjson("scores.jsonl")
    OUTCOMES.write_csv("late.csv")
    assert "ticket" in run_json("scores.jsonl", *JOIN)["input"]["id"]


def test_missing_keys_match_nothing(run_json):
    Path("scores.csv").write_text(SCORES.write_csv() + ",0.5\nNA,0.5\n")
    Path("late.csv").write_text(OUTCOMES.write_csv() + ",1\n,0\nNA,1\n")
    assert run_json("scores.csv", *JOIN)["input"]["rows_used"] == 185


@pytest.mark.parametrize(
    ("outcomes", "extra_arguments", "expected"),
    [
        (pl.concat([OUTCOMES, OUTCOMES[:1]]), (), "line 2 and line 197"),
        (OUTCOMES.with_columns(pl.col("ticket") + 1000), (), "No row"),
        (OUTCOMES, ("--by", "ticket"), "identif"),
    ],
)
def test_refusals_name_no_key(outcomes, extra_arguments, expected, run_refused):
    SCORES.write_csv("scores.csv")
    outcomes.write_csv("late.csv")
    message = " ".join(run_refused("scores.csv", *JOIN, *extra_arguments).split())
    assert expected in message
    assert "1000000000000000" not in message
