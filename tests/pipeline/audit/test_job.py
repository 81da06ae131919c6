"""`audit` through the command and the function."""

import json
import shlex
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest

import calcheck
from calcheck.stats.numerics import expit


def simulate_frame(row_count=6000, odds_ratio=4.0, *, min_risk=None):
    rng = np.random.default_rng(3)
    age, ward = rng.integers(20, 90, row_count), rng.choice(list("ABC"), row_count)
    log_odds = rng.normal(-1.5, 1, row_count)
    is_member = (ward == "B") & (age >= 60 if min_risk is None else expit(log_odds) >= min_risk)
    true_risk = expit(log_odds + np.log(odds_ratio) * is_member)
    outcome = (rng.random(row_count) < true_risk).astype(int)
    return pd.DataFrame({"outcome": outcome, "risk": expit(log_odds), "age": age, "ward": ward})


@pytest.mark.slow
def test_result_files_schema_and_gate_agree(run_cli, run_json):
    frame = simulate_frame()
    frame.to_csv("data.csv", index=False)
    flags = ["--threshold=0.3", "--fail-on-finding", "--junit=gates.xml", "--out=out"]
    result = run_json("data.csv", *flags, command="audit", code=1)
    jsonschema.validate(result, json.loads(run_cli("schema", "result").stdout))
    assert json.loads(calcheck.load("out").to_json()) == result
    assert result["verdict"] == "fail"
    assert 'failures="1"' in Path("gates.xml").read_text()
    subgroup = result["subgroups"][0]
    assert subgroup["odds_ratio"]["lower"] < 4 < subgroup["odds_ratio"]["upper"]
    assert subgroup["curve"]
    measures = pd.read_csv("out/measures.csv").set_index(["level", "measure"]).sort_index()
    assert measures.n[subgroup["where"], "odds_ratio"].item() == subgroup["n"]
    risk = frame.risk[(frame.ward == "B") & (frame.age >= 60)]
    expected_count = ((risk < 0.3) & (4 * risk / (1 + 3 * risk) >= 0.3)).sum()
    assert subgroup["decisions"][0]["newly_treated"] == pytest.approx(expected_count, rel=0.2)


@pytest.mark.parametrize("scale", ["percent", "logit"])
def test_condition_on_the_prediction_uses_the_scale_of_its_column(scale):
    frame = simulate_frame(odds_ratio=6, min_risk=0.25)
    frame["risk"] = (
        100 * frame.risk if scale == "percent" else np.log(frame.risk / (1 - frame.risk))
    )
    subgroup = calcheck.audit(data=frame, scale=scale).subgroups[0]
    assert "risk >= " in subgroup.where
    selected = calcheck.assess(data=frame, scale=scale, where=subgroup.where, draws=100)
    assert (selected.n, selected.events) == (subgroup.n, subgroup.events)


@pytest.mark.slow
def test_arrays_give_the_result_of_a_frame():
    frame = simulate_frame()
    result = calcheck.audit(frame.outcome, frame.risk, covariate=frame[["age", "ward"]])
    assert result.subgroups == calcheck.audit(data=frame).subgroups != []


@pytest.mark.parametrize(
    ("row_count", "dropped_count", "columns", "reason"),
    [
        (3000, 0, ["age", "ward"], None),
        (3000, 100, ["age", "ward"], "were lost"),
        (3000, 0, [], "no usable covariate"),
        (25, 0, ["age", "ward"], "too few"),
    ],
)
def test_gate_passes_only_after_a_search(run_json, row_count, dropped_count, columns, reason):
    frame = simulate_frame(row_count, odds_ratio=1)[["outcome", "risk", *columns]]
    frame.assign(risk=frame.risk[dropped_count:]).to_csv("data.csv", index=False)
    result = run_json("data.csv", "--fail-on-finding", command="audit", code=3 if reason else 0)
    (gate,) = result["gates"]
    assert reason in gate["reason"] if reason else gate["reason"] is None


def test_several_models_are_refused(run_refused):
    simulate_frame(500).assign(other=lambda frame: frame.risk / 2).to_csv("data.csv", index=False)
    message = run_refused("data.csv", "--prediction=risk", "--prediction=other", command="audit")
    assert "one model. Choose it with --prediction" in message


@pytest.mark.slow
def test_suggested_command_runs_beside_a_shared_config(run_cli):
    simulate_frame().to_csv("data.csv", index=False)
    Path("calcheck.yaml").write_text("by: ward\ngate: auc>=0.6\njunit: gates.xml\nresamples: 20\n")
    process = run_cli("audit", "data.csv", "--no-plots")
    assert process.exit_code == 0
    assert not Path("gates.xml").exists()
    arguments = shlex.split(process.stdout.split("Next: calcheck")[1].replace("\\\n", ""))
    assert run_cli(*arguments, "--no-plots").exit_code == 0
