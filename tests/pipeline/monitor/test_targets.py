import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import calcheck

LABELS = ["aki", "sepsis", "falls"]
LABEL_FLAGS = [*(f"--outcome={label}" for label in LABELS), "--prediction=p_{}"]
TIME_FLAGS = ["--time=date", "--every=quarter", "--as-of=2024-01-01", "--draws=100"]
ROW_COUNT = 4380
CHANGE_DATE = "2023-07-01"


def build_dates(row_count=ROW_COUNT):
    days = np.arange(row_count) * 365 // row_count
    return (np.datetime64("2023-01-01") + days.astype("m8[D]")).astype(str)


def simulate_labels(seed=0, row_count=ROW_COUNT, **shifts):
    """Return calibrated labels, except that `shifts` add to the log odds from `CHANGE_DATE`."""
    rng, table = np.random.default_rng(seed), pd.DataFrame({"date": build_dates(row_count)})
    for label in LABELS:
        log_odds = rng.normal(-1.2, 1.1, row_count)
        true_risk = expit(log_odds + shifts.get(label, 0) * (table.date >= CHANGE_DATE))
        table[f"p_{label}"] = expit(log_odds)
        table[label] = (rng.random(row_count) < true_risk).astype("Int64")
    return table


@pytest.fixture
def run_monitor(run_json):
    def get_result(table, *flags, code=0):
        table.to_csv("data.csv", index=False)
        return run_json("data.csv", *LABEL_FLAGS, *TIME_FLAGS, *flags, command="monitor", code=code)

    return get_result


def test_alarms_name_their_target_and_the_worst_leads(run_monitor):
    result = run_monitor(simulate_labels(aki=0.6, sepsis=-1.3), "--fail-on-alarm", code=1)
    assert [target["name"] for target in result["targets"]] == LABELS
    alarms = {alarm["target"]: alarm for alarm in result["alarms"]}
    assert {name: alarm["direction"] for name, alarm in alarms.items()} == {
        "aki": "underprediction",
        "sepsis": "overprediction",
    }
    assert np.log(alarms["sepsis"]["size"]) == pytest.approx(-1.3, abs=0.25)
    assert result["headline"][0].startswith("For 'sepsis', risks have been too high since 2023-0")
    assert "No drift was detected for 'falls'" in result["headline"][-1]
    assert result["gates"][0]["checks"][0]["value"]["estimate"] == 2


def test_target_equals_its_own_run_with_a_part_of_the_budget(run_monitor, run_json):
    target = run_monitor(simulate_labels(aki=0.6), "--false-alarm=0.15")["targets"][0]
    flags = ["--outcome=aki", "--prediction=p_aki", f"--false-alarm={0.15 / 3}", *TIME_FLAGS]
    expected = run_json("data.csv", *flags, command="monitor")
    for key in ["cusum", "slope_cusum", "alarms", "monitored"]:
        assert target[key] == expected[key]
    assert [period["metrics"] for period in target["periods"]] == [
        period["metrics"] for period in expected["periods"]
    ]


def test_shared_feed_alarm_is_reported_once(run_monitor):
    table = simulate_labels()
    table = table[~table.date.between("2023-03-01", "2023-03-31")].copy()
    table.loc[table.date >= "2023-11-01", "p_falls"] = 0.2
    result = run_monitor(table)
    feed_alarms = [alarm for alarm in result["alarms"] if alarm["kind"] == "feed"]
    assert [(alarm["direction"], alarm["target"]) for alarm in feed_alarms] == [
        ("stopped", None),
        ("stuck", "falls"),
    ]
    assert all(target["alarms"][0]["direction"] == "stopped" for target in result["targets"])


def test_missing_predictions_of_one_label_are_its_own_alarm(run_monitor):
    table = simulate_labels()
    table.loc[table.date.between("2023-03-01", "2023-03-31"), "p_aki"] = None
    alarms = run_monitor(table)["alarms"]
    assert [(alarm["direction"], alarm["target"]) for alarm in alarms] == [("missing", "aki")]


def test_gate_applies_to_every_target_or_to_the_named_one(run_monitor):
    gates = ["--gate=intercept>=-0.6", "--gate=target[aki].intercept>=-0.6"]
    result = run_monitor(simulate_labels(sepsis=-1.3), *gates, code=1)
    verdicts = [[check["verdict"] for check in gate["checks"]] for gate in result["gates"]]
    assert verdicts == [["pass", "fail", "pass"], ["pass"]]
    assert "sepsis, 2023-Q4" in result["gates"][0]["checks"][1]["subject"]


@pytest.mark.parametrize(
    ("gate", "expected"),
    [("target[ak].auc>=0.5", "names no target"), ("joint.brier<=1", "cannot be judged by monitor")],
)
def test_unusable_gate_is_refused(run_refused, gate, expected):
    simulate_labels(row_count=400).to_csv("data.csv", index=False)
    flags = [*LABEL_FLAGS, *TIME_FLAGS, f"--gate={gate}"]
    assert expected in " ".join(run_refused("data.csv", *flags, command="monitor").split())


def test_rows_lost_by_one_label_prevent_a_pass(run_monitor):
    table = simulate_labels()
    table.loc[::8, "p_falls"] = None
    assert run_monitor(table, "--fail-on-alarm", code=3)["gates"][0]["reason"]


def test_target_without_a_usable_reference_has_no_charts_and_prevents_a_pass(run_monitor):
    table = simulate_labels()
    table.loc[table.date < "2023-04-01", "falls"] = 0
    result = run_monitor(table, "--reference-until=2023-03", "--fail-on-alarm", code=3)
    assert [bool(target["cusum"]) for target in result["targets"]] == [True, True, False]
    assert len(result["targets"][2]["periods"]) == 4
    assert "drift could not be monitored" in result["headline"][0].lower()


def test_classes_are_written_and_loaded(run_cli):
    rng, classes = np.random.default_rng(1), ["routine", "soon", "urgent"]
    probabilities = softmax(rng.normal(size=(ROW_COUNT, 3)), axis=1)
    class_index = (rng.random((ROW_COUNT, 1)) > probabilities.cumsum(axis=1)).sum(axis=1)
    table = pd.DataFrame(probabilities, columns=[f"p_{name}" for name in classes])
    table = table.assign(date=build_dates(), outcome=np.array(classes)[class_index])
    table.to_csv("data.csv", index=False)
    process = run_cli("monitor", "data.csv", "--prediction=p_{}", *TIME_FLAGS, "--out=results")
    assert process.exit_code == 0, process.output
    assert "in any of the 3 targets" in " ".join(process.stdout.split())
    rows = [line.split()[:2] for line in process.stdout.splitlines()]
    assert all([name, "none"] in rows for name in classes)
    names = {path.name for path in Path("results").iterdir()}
    assert names >= {"targets_over_time.png", "target_cusums.png", "report.html", "measures.csv"}
    loaded = calcheck.load("results")
    assert json.loads(loaded.to_json()) == json.loads(Path("results/result.json").read_bytes())
    called = calcheck.monitor(data=table, prediction="p_{}", time="date", every="quarter")
    assert called.targets[2].overall.events == (class_index == 2).sum()
