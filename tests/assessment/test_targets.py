"""`assess` with several targets, from the command and from Python."""

import csv
import json
import pickle
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import calcheck
from tests.support import CLEAN, OUTPUT_DIRECTORY, REFERENCE

DIRECTORY = REFERENCE / "targets"
GRADES = ["routine", "soon", "urgent", "emergency"]
TRIAGE = [DIRECTORY / "triage.csv", "--prediction", "p_{}", "--draws", "100"]
ORDINAL = ["--ordinal", *(f"--category={name}" for name in GRADES)]
HORIZONS = [
    *(DIRECTORY / "gbsg_horizons.csv", "--outcome", "status", "--follow-up", "time"),
    *("--at", 1, "--at", 3, "--at", 5, "--prediction", "risk_{}", "--censoring", "independent"),
]


def load_expected(name):
    return json.loads((DIRECTORY / f"{name}.expected.json").read_text())


def get_estimate(target, measure):
    return target["models"][0]["metrics"][measure]["estimate"]


@pytest.fixture(scope="module")
def frame():
    """The triage data, with a noisier second model and columns for the other features."""
    frame = pd.read_csv(DIRECTORY / "triage.csv")
    rng = np.random.default_rng(0)
    noisier = frame[[f"p_{name}" for name in GRADES]].to_numpy() * rng.lognormal(0, 1, (1500, 4))
    frame[[f"q_{name}" for name in GRADES]] = noisier / noisier.sum(axis=1, keepdims=True)
    return frame.assign(
        sex=rng.choice(["F", "M"], len(frame)),
        site=rng.choice(list("abcde"), len(frame)),
        w=rng.uniform(0.5, 2, len(frame)),
        person=rng.integers(0, 900, len(frame)),
        flag=(frame.p_urgent + rng.normal(0, 0.1, len(frame)) > 0.3).astype(int),
    )


def assess_frame(frame, **settings):
    defaults = {"prediction": ["p_{}", "q_{}"], "category": GRADES, "draws": 100}
    return calcheck.assess(data=frame, **defaults | settings)


def test_classes_and_grades_match_r(run_json):
    result, expected = run_json(*TRIAGE, *ORDINAL), load_expected("triage")
    targets = {target["name"]: target for target in result["targets"]}
    assert list(targets) == [*GRADES, *(f">={name}" for name in GRADES[1:]), "top_class"]
    for prefix, key in [("", "per_class"), (">=", "at_least")]:
        for name, values in expected[key].items():
            actual = {measure: get_estimate(targets[prefix + name], measure) for measure in values}
            assert actual == pytest.approx(values, abs=1e-5)
    for measure in ("pdi", "orc", "brier", "log_loss", "rps"):
        actual = result["joint"][0]["metrics"][measure]["estimate"]
        assert actual == pytest.approx(expected[measure], abs=1e-5)


def test_horizons_match_r(run_json):
    result, expected = (
        run_json(*HORIZONS, "--gate", "target[5.0].auc>0.5"),
        load_expected("gbsg_horizons"),
    )
    for measure in ("auc", "brier", "oe_ratio"):
        actual = [get_estimate(target, measure) for target in result["targets"]]
        assert actual == pytest.approx(expected[measure], abs=1e-5)
    integrated = result["joint"][0]["metrics"]["integrated_brier"]["estimate"]
    assert integrated == pytest.approx(expected["integrated_brier"], abs=1e-5)
    assert [check["subject"] for check in result["gates"][0]["checks"]] == ["horizon 5"]


@pytest.mark.slow
def test_each_target_equals_a_binary_run(frame):
    settings = {"by": "sex", "centre": "site", "weight": "w", "id": "person", "draws": 100}
    result = assess_frame(frame, rule="flag", threshold=0.2, **settings)
    binary = calcheck.assess(
        data=frame.assign(outcome=frame.outcome == "urgent", p=frame.p_urgent, q=frame.q_urgent),
        prediction=["p", "q"],
        rule="flag",
        threshold=0.2,
        **settings,
    )
    target, top = result["urgent"], result["top_class"]
    assert target["q"].metrics.slope.to_tuple() == pytest.approx(
        binary["q"].metrics.slope.to_tuple()
    )
    assert target.comparisons[0].auc.to_tuple() == pytest.approx(
        binary.comparisons[0].auc.to_tuple()
    )
    assert target.rules[0].sensitivity == binary.rules[0].sensitivity
    assert (top.comparisons, top.rules, top["q"].net_benefit) == ([], [], [])
    for name in "pq":
        probabilities = frame[[f"{name}_{grade}" for grade in GRADES]].to_numpy()
        is_correct = np.array(GRADES)[probabilities.argmax(axis=1)] == frame.outcome
        assert top[name].events == is_correct.sum()
        assert top[name].mean_prediction == pytest.approx(
            np.average(probabilities.max(axis=1), weights=frame.w)
        )
        assert len(top[name].subgroups) == len(target[name].subgroups) == 7


@pytest.mark.slow
def test_gates_select_targets_models_and_subgroups(frame):
    classes = [f"class {name}" for name in GRADES]
    expected = {
        "model[p].slope>=0.9": ("fail", [f"{label}, p" for label in [*classes, "top class"]]),
        "model[p].auc>0.65": ("pass", [f"{label}, p" for label in classes]),
        "target[Urgent].model[p].slope>=0.8": ("inconclusive", ["class urgent, p"]),
        "model[p].target[>=soon].subgroup[sex=F].auc>0.6": ("pass", ["grade >=soon, p, sex=F"]),
        "target[urgent].model[q].difference.auc>0": ("fail", ["class urgent, q minus p"]),
        "joint.difference.pdi>0": ("pass", ["joint, p minus q"]),
        "joint.model[p].subgroup[sex=M].pdi>0.3": ("pass", ["joint, p, sex=M"]),
        "joint.model[p].slope>0.3": ("pass", [f"joint, p, {label}" for label in classes[1:]]),
        "rows_dropped<=0": ("pass", ["overall"]),
    }
    result = assess_frame(frame, by="sex", ordinal=True, gate=list(expected))
    for gate in result.gates:
        subjects = [check.subject for check in gate.checks]
        if "target" not in gate.expression:
            subjects = [subject for subject in subjects if not subject.startswith("grade")]
        assert (gate.verdict, subjects) == expected[gate.expression]
    assert result.verdict == "fail"


@pytest.mark.parametrize(
    ("arguments", "gate", "message"),
    [
        (TRIAGE, "target[urgnet].slope>0", "names no target"),
        (TRIAGE, "joint.pid>0", "names no measure"),
        (TRIAGE, "pdi>0.5", "joint.pdi"),
        (TRIAGE, "joint.pdi>50", "proportion"),
        (TRIAGE, "joint.orc>0.5", "--ordinal"),
        (TRIAGE, "target[top_class].ppv@0.5>0", "top class"),
        (HORIZONS, "difference.auc>0", "second"),
        (HORIZONS, "joint.pdi>0", "several classes"),
        ([CLEAN], "joint.brier<1", "one outcome"),
        ([CLEAN], "target[1].slope>0", "one outcome"),
    ],
)
def test_gate_without_a_subject_is_refused(run_refused, arguments, gate, message):
    assert message in run_refused(*arguments, "--gate", gate)


def test_absent_class_makes_gates_inconclusive(frame):
    subset = frame[frame.outcome != "emergency"]
    result = assess_frame(subset, prediction="p_{}", gate=["auc>0.5", "joint.pdi>0.1"])
    assert [gate.verdict for gate in result.gates] == ["inconclusive"] * 2
    assert any(note.message.startswith("For class emergency: ") for note in result.notes)


def test_label_with_gaps_blocks_only_its_own_gates(frame):
    labels = frame.assign(**{name: (frame.outcome == name) * 1.0 for name in GRADES})
    labels.loc[:299, "soon"] = np.nan
    gates = ["target[urgent].auc>0.5", "auc>0.5", "target[soon].rows_used<=1200"]
    settings = {"outcome": ["soon", "urgent"], "prediction": "p_{}", "threshold": 0.9999}
    result = calcheck.assess(data=labels, gate=gates, **settings)
    assert [target.n for target in result.targets] == [1200, 1500]
    assert [gate.verdict for gate in result.gates[:2]] == ["pass", "inconclusive"]
    assert result.gates[2].checks[0].value.estimate == 1200
    (note,) = (note for note in result.notes if note.code == "threshold_off_curve")
    assert note.message.startswith("No observed risk")


@pytest.mark.slow
def test_imputations_are_pooled_for_every_target(frame):
    copies = [frame, frame.assign(outcome=np.r_[frame.outcome[:1400], ["soon"] * 100])]
    stacked = pd.concat(copy.assign(copy=index + 1) for index, copy in enumerate(copies))
    pooled = assess_frame(stacked, prediction="p_{}", imputation="copy")
    parts = [assess_frame(copy, prediction="p_{}") for copy in copies]
    for target in pooled.targets:
        slopes = [part[target.name].metrics.slope.estimate for part in parts]
        assert target.metrics.slope.estimate == pytest.approx(np.mean(slopes))


def test_files_agree_with_the_loaded_result(run_cli):
    gates = ["--gate", "target[routine].slope>=0.95", "--junit", "gates.xml"]
    assert run_cli("assess", *TRIAGE, *gates, "--no-plots").exit_code == 1
    assert "fail: class routine" in Path("gates.xml").read_text()
    result = calcheck.load(OUTPUT_DIRECTORY)
    assert result.to_json() == (OUTPUT_DIRECTORY / "result.json").read_text()
    assert pickle.loads(pickle.dumps(result)) == result
    with (OUTPUT_DIRECTORY / "measures.csv").open() as stream:
        rows = list(csv.DictReader(stream))
    assert list(result.to_frame().columns) == list(rows[0])
    values = {(row["target"], row["kind"], row["measure"]): row["estimate"] for row in rows}
    assert float(values["soon", "class", "auc"]) == result["soon"].metrics.auc.estimate
    assert float(values["", "joint", "pdi"]) == result.joint[0].metrics.pdi.estimate
    with pytest.raises(KeyError, match="No target is named 'late'"):
        result["late"]
    with pytest.raises(AttributeError, match="several targets"):
        _ = result.metrics


@pytest.mark.slow
def test_suggested_update_runs(run_cli, frame):
    frame.drop(columns="person").to_csv("data.csv", index=False)
    models = ["--prediction", "q_{}", "--prediction", "p_{}"]
    summary = run_cli("assess", "data.csv", *models, "--no-plots").stdout
    arguments = shlex.split(summary.partition("Next: calcheck")[2].replace("\\\n", ""))
    assert "--prediction=p_{}" in arguments
    process = run_cli(*arguments, "--no-plots", "--resamples", 20)
    assert process.exit_code == 0, process.output
