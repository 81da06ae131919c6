"""Gates do not pass after a material proportion of rows is dropped."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import calcheck
from tests.support import QUICK


def simulate_frame(row_count=3000):
    rng = np.random.default_rng(4)
    risk = rng.beta(1, 8, row_count)
    return pd.DataFrame({"outcome": rng.binomial(1, risk), "prediction": risk})


def remove_predictions(frame, rows):
    return frame.assign(prediction=frame.prediction.mask(frame.index.isin(rows)))


def test_dropping_the_highest_risks_makes_gates_inconclusive(run_json):
    frame = simulate_frame()
    high_risk_rows = frame.index[frame.prediction > 0.2]
    remove_predictions(frame, high_risk_rows).to_csv("data.csv", index=False)
    result = run_json("data.csv", "--gate", "auc>=0.5", "--junit", "gates.xml", code=3)
    counts = result["input"]["without_prediction"]["models"]["prediction"]
    assert (counts["rows"], counts["events"]) == (
        len(high_risk_rows),
        frame.outcome[high_risk_rows].sum(),
    )
    assert result["gates"][0]["verdict"] == "inconclusive"
    assert "no gate passes" in Path("gates.xml").read_text()


@pytest.mark.parametrize("job", [calcheck.assess, partial(calcheck.recalibrate, **QUICK)])
@pytest.mark.parametrize(
    ("event", "row_count", "extra_gates", "verdict"),
    [
        (0, 30, [], "pass"),
        (0, 31, [], "inconclusive"),
        (1, 10, [], "inconclusive"),
        (1, 10, ["rows_dropped<=10"], "pass"),
    ],
)
def test_dropping_over_one_percent_of_rows_or_events_blocks_a_pass(
    job, event, row_count, extra_gates, verdict
):
    frame = simulate_frame()
    frame = remove_predictions(frame, frame.index[frame.outcome == event][:row_count])
    assert job(data=frame, gate=["auc>=0.5", *extra_gates]).gates[0].verdict == verdict


def test_a_failed_gate_stays_failed():
    result = calcheck.assess(
        data=remove_predictions(simulate_frame(), range(300)), gate=["auc>=0.99"]
    )
    assert result.gates[0].verdict == "fail"


def test_rows_without_an_outcome_do_not_count_as_missing_predictions():
    frame = remove_predictions(simulate_frame(), range(300)).astype(float)
    frame.loc[:299, "outcome"] = np.nan
    result = calcheck.assess(data=frame, gate=["auc>=0.5"])
    assert result.input.without_prediction is None
    assert (result.input.rows_dropped, result.verdict) == (300, "inconclusive")


def test_each_model_has_its_own_count():
    frame = remove_predictions(
        simulate_frame().assign(other=lambda rows: rows.prediction / 2), range(40)
    )
    dropped = calcheck.assess(
        data=frame, prediction=["prediction", "other"]
    ).input.without_prediction
    assert {name: counts.rows for name, counts in dropped.models.items()} == {
        "prediction": 40,
        "other": 0,
    }


def build_complete_frame(row_count=3000):
    index = np.arange(row_count)
    return simulate_frame(row_count).assign(
        key=index,
        flag=index % 2,
        w=1.5,
        age=40.5 + index % 37,
        day=np.datetime64("2024-01-01") + (index * 91 // row_count).astype("m8[D]"),
    )


@pytest.mark.parametrize(
    ("job", "column", "settings"),
    [
        (calcheck.assess, "outcome", {}),
        (calcheck.assess, "flag", {"rule": "flag"}),
        (calcheck.assess, "w", {"weight": "w"}),
        (calcheck.assess, "key", {"id": "key"}),
        (calcheck.recalibrate, "age", {"method": "revision", "covariate": "age", **QUICK}),
        (calcheck.monitor, "day", {"time": "day"}),
    ],
)
def test_a_material_loss_blocks_a_pass_whatever_its_cause(job, column, settings):
    frame = build_complete_frame()
    assert job(data=frame, gate="auc>=0.55", **settings).verdict == "pass"
    frame[column] = frame[column].mask(frame.index % 20 == 0)
    result = job(data=frame, gate="auc>=0.55", **settings)
    assert (result.verdict, result.input.rows_dropped) == ("inconclusive", 150)
    assert result.input.rows_read == result.input.rows_used + 150 == 3000


@pytest.mark.parametrize(
    ("command", "flags"),
    [
        ("assess", ["--gate", "auc>=0.55"]),
        ("monitor", ["--gate", "auc>=0.55", "--time", "day"]),
        ("monitor", ["--fail-on-alarm", "--time", "day", "--as-of", "2024-04-01"]),
    ],
)
@pytest.mark.parametrize(
    ("event", "dropped_count", "exit_code"), [(0, 8, 0), (1, 8, 3), (0, 31, 3)]
)
def test_unmatched_outcomes_count_as_dropped_rows(
    command, flags, event, dropped_count, exit_code, run_json
):
    frame = build_complete_frame()
    dropped = frame[frame.outcome == event].sample(dropped_count, random_state=1).index
    frame.drop(dropped)[["key", "prediction", "day"]].to_csv("scores.csv", index=False)
    labels = frame.outcome.map({0: "No", 1: "Yes"})
    frame.assign(outcome=labels)[["key", "outcome"]].to_csv("outcomes.csv", index=False)
    join = ["--outcomes", "outcomes.csv", "--join", "key"]
    counts = run_json("scores.csv", *join, *flags, command=command, code=exit_code)["input"]
    assert counts["rows_dropped"] == counts["dropped"]["unmatched_outcome"] == dropped_count
    assert counts["rows_read"] == 3000


def test_a_few_dropped_rows_with_large_weights_block_a_pass():
    frame = build_complete_frame()
    dropped = frame.index[frame.outcome == 0][:10]
    frame.loc[dropped, "w"] = 30.5
    result = calcheck.assess(data=remove_predictions(frame, dropped), weight="w", gate="auc>=0.55")
    assert result.verdict == "inconclusive"


def test_excluded_rows_do_not_count_as_dropped():
    frame = remove_predictions(build_complete_frame(), range(100))
    frame.loc[:299, "w"] = 0
    result = calcheck.assess(data=frame, weight="w", gate="auc>=0.55")
    assert (result.verdict, result.input.rows_dropped) == ("pass", 0)
    assert (result.input.rows_excluded, result.input.excluded) == (300, {"zero_weight": 300})


def test_only_a_maximum_for_rows_dropped_accepts_a_loss():
    frame = remove_predictions(simulate_frame(), range(300))
    assert calcheck.assess(data=frame, gate=["auc>=0.5", "rows_dropped>=0"]).passed is False


def test_the_events_of_a_few_dropped_patients_are_withheld():
    frame = remove_predictions(simulate_frame().assign(patient=np.arange(3000) // 10), range(20))
    dropped = calcheck.assess(data=frame, id="patient").input.without_prediction
    assert (dropped.any_model.rows, dropped.any_model.events) == (20, None)
    frame = remove_predictions(
        simulate_frame().assign(other=lambda rows: rows.prediction.mask(rows.index < 41)), range(40)
    )
    dropped = calcheck.assess(
        data=frame, prediction=["prediction", "other"]
    ).input.without_prediction
    assert dropped.any_model.events == frame.outcome[:41].sum()
    assert dropped.models["prediction"].events is None


@pytest.mark.parametrize(("lost_count", "exit_code"), [(0, 0), (100, 3)])
def test_outcomes_that_the_other_file_matches_are_no_loss(lost_count, exit_code, run_json):
    frame = build_complete_frame()
    frame[["key", "outcome"]].to_csv("outcomes.csv", index=False)
    frame[["key", "prediction"]][:1500].to_csv("fit.csv", index=False)
    frame[["key", "prediction"]][1500 + lost_count :].to_csv("new.csv", index=False)
    flags = ["--outcomes=outcomes.csv", "--join=key", "--test=new.csv", "--gate=auc>=0.55"]
    result = run_json("fit.csv", *flags, command="recalibrate", code=exit_code)
    assert result["evaluation"]["input"]["rows_dropped"] == lost_count
    assert ("unmatched_rows" in [note["code"] for note in result["notes"]]) == bool(lost_count)
