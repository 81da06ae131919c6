"""The intercept update from two prevalences, with and without outcomes."""

import json
from pathlib import Path

import numpy as np
import pytest

import calcheck
from tests.support import ROOT, list_codes, simulate, write_csv

SCORES = ROOT / "tests/data/exports/balanced_training_scores.csv"
FLAGS = ("--method", "intercept", "--training-prevalence", 0.5, "--population-prevalence", 0.08)
EXPECTED_FIRST_RISKS = [0.14947476, 0.06523682, 0.13150543]


def test_the_correction_is_stored_unevaluated_without_outcomes(run_cli):
    completed = run_cli("recalibrate", SCORES, *FLAGS, "--out", "out")
    assert completed.exit_code == 0, completed.output
    result = json.loads(Path("out/result.json").read_text())
    assert result["parameters"]["a"] == pytest.approx(-2.44234704, abs=1e-8)
    assert result["evaluation"] is None
    assert result["notes"][0]["code"] == "not_evaluated"
    assert "It was not evaluated" in Path("out/report.html").read_text()
    lines = run_cli("apply", "out/recalibrator.json", SCORES).stdout.splitlines()[1:4]
    assert [float(line.split(",")[1]) for line in lines] == pytest.approx(
        EXPECTED_FIRST_RISKS, abs=1e-8
    )


def test_the_python_function_gives_the_same_risks():
    risk = np.loadtxt(SCORES, skiprows=1)
    update = calcheck.recalibrate(
        prediction=risk, method="intercept", training_prevalence=0.5, population_prevalence=0.08
    )
    assert update.apply(risk[:3]) == pytest.approx(EXPECTED_FIRST_RISKS, abs=1e-8)
    assert list_codes(update.findings) == ["prior_correction"]


@pytest.mark.parametrize("files", [["data.csv"], [SCORES, "--test", "data.csv"]])
def test_outcomes_judge_the_fixed_update(run_json, files):
    outcome, risk = simulate(2000, intercept=-2.44, mean=-0.6)
    write_csv(outcome=outcome, risk=risk)
    result = run_json(*files, *FLAGS, "--gate", "auc>0.6", command="recalibrate")
    evaluation = result["evaluation"]
    before, after = (
        evaluation[side]["metrics"]["intercept"]["estimate"] for side in ("before", "after")
    )
    assert after - before == pytest.approx(2.44234704)
    assert (evaluation["design"], evaluation["verdict"]) == ("test_data", "better")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((*FLAGS, "--gate", "slope>0.8"), "nothing for a gate"),
        (FLAGS[:4], "needs --population-prevalence"),
        ((*FLAGS[2:], "--method", "logistic"), "--method intercept"),
    ],
)
def test_invalid_settings_are_rejected(run_refused, flags, message):
    assert message in run_refused(SCORES, *flags, command="recalibrate")
