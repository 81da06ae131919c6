"""Published models through each command, against R's predictions."""

import hashlib
import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import calcheck
from tests.support import QUICK, REFERENCE, ROOT

MODEL, WILMS = ROOT / "sample_data/wilms_model.yaml", ROOT / "sample_data/wilms.csv"
COX, LUNG = REFERENCE / "lung_cox.yaml", REFERENCE / "lung_cox.csv"
FAST = ("--resamples", 20, "--draws", 100)


@pytest.fixture
def patients():
    frame = pd.read_csv(WILMS).drop(columns="prediction")
    frame.assign(year=2000 + frame.index % 2).to_csv("patients.csv", index=False)
    return frame


@pytest.fixture
def applied(run_cli):
    def table(*args):
        process = run_cli("apply", *args)
        assert process.exit_code == 0, process.output
        return pd.read_csv(io.StringIO(process.stdout))

    return table


def test_logistic_risks_match_glm(patients, applied):
    from_r = pd.read_csv(WILMS).prediction.to_numpy()  # Rounded to 7 digits.
    assert applied(MODEL, "patients.csv").prediction.to_numpy() == pytest.approx(from_r, abs=1e-7)
    assert calcheck.apply(MODEL, patients) == pytest.approx(from_r, abs=1e-7)
    assert calcheck.apply(MODEL, data="patients.csv") == pytest.approx(from_r, abs=1e-7)


def test_cox_risks_match_survfit(run_cli):
    process = run_cli("apply", COX, LUNG)
    table = pd.read_csv(io.StringIO(process.stdout))
    np.testing.assert_allclose(table.prediction, table.survfit, rtol=0, atol=1e-12)
    assert "empty in 48 rows: 1 without 'ph.ecog' and 47 without 'meal.cal'" in process.stderr


def test_missing_predictors_are_counted_by_column(run_json):
    result = run_json(LUNG, "--model", COX, "--outcome", "died", "--follow-up", "days", "--at", 365)
    counts = {reason: n for reason, n in result["input"]["dropped"].items() if n}
    assert counts == {"missing_predictor:ph.ecog": 1, "missing_predictor:meal.cal": 47}
    assert "47 without 'meal.cal'" in str(result["notes"])


def test_a_model_is_recorded_and_described(patients, run_json):
    result = run_json("patients.csv", "--model", MODEL)
    recorded = result["input"]["model"]
    assert [model["name"] for model in result["models"]] == ["prediction"]
    assert recorded["name"] == MODEL.name
    assert recorded["sha256"] == hashlib.sha256(MODEL.read_bytes()).hexdigest()
    assert "logistic model with 5 terms" in Path("calcheck-results/assess/report.md").read_text()


def test_a_model_is_compared_with_a_column(run_json, run_refused):
    both = (WILMS, "--model", MODEL, "--prediction", "prediction")
    column, model = run_json(*both, "--gate", "difference.auc>-0.1")["models"]
    assert model["name"] == "model"
    assert model["metrics"]["slope"] == pytest.approx(column["metrics"]["slope"], abs=1e-5)
    assert "--model or --prediction, not both" in run_refused(*both, command="recalibrate")


def test_the_other_commands_take_a_model(patients, run_cli, run_json):
    assert "settle" not in run_cli("init", "patients.csv", "--model", MODEL).stdout
    assert "prediction:" not in Path("calcheck.yaml").read_text()
    assert sum(p["n"] for p in run_json("--time", "year", command="monitor")["periods"]) == 1834
    assert run_json(command="samplesize")["n"] == calcheck.samplesize(data=WILMS).n


@pytest.mark.parametrize("method", ["intercept", "logistic"])
def test_the_updated_model_file_equals_the_recalibrator(method, patients, run_json, applied):
    patients[:900].to_csv("first.csv", index=False)
    patients[900:].to_csv("second.csv", index=False)
    options = ("--model", MODEL, "--method", method, "--test", "second.csv", "--out", "out", *FAST)
    result = run_json("first.csv", *options, command="recalibrate")
    assert result["evaluation"]["design"] == "test_data"
    by_file = applied("out/model.yaml", "first.csv").prediction
    by_update = applied("out/recalibrator.json", "first.csv").prediction_recalibrated
    np.testing.assert_allclose(by_file, by_update, rtol=0, atol=1e-12)
    assert by_file.mean() == pytest.approx(patients.outcome[:900].mean())


def test_an_update_in_python_takes_predictors_or_risks(patients):
    update = calcheck.recalibrate(
        data=patients[:900], test=patients[900:], model=MODEL, method="logistic", **QUICK
    )
    from_risks = update.apply(calcheck.apply(MODEL, patients))
    assert update.apply(patients) == pytest.approx(from_risks, abs=1e-12)
    assert update.apply(data=WILMS, prediction="prediction") == pytest.approx(from_risks, abs=1e-6)


def test_another_update_removes_the_outdated_model_file(patients):
    for method, is_written in [("intercept", True), ("beta", False)]:
        calcheck.recalibrate(
            data=patients, model=MODEL, method=method, out="out", plots=False, **QUICK
        )
        assert Path("out/model.yaml").exists() == is_written


def test_a_model_file_is_never_written_over(patients, run_refused):
    shutil.copy(MODEL, "model.yaml")
    options = ("--model", "model.yaml", "--method", "intercept", "--out", ".", "--no-plots", *FAST)
    assert "is an input" in run_refused("patients.csv", *options, command="recalibrate")
    assert "is an input" in run_refused(
        "model.yaml", "patients.csv", "--output", "model.yaml", command="apply"
    )
    assert Path("model.yaml").read_bytes() == MODEL.read_bytes()
