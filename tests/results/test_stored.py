"""Files written by every released format version still open, and mean the same."""

import json
from functools import cache

import jsonschema
import numpy as np
import pytest

import calcheck
from calcheck.results.schemas import build_json_schema
from tests.stored.write_results import find_patients
from tests.support import ROOT


@cache
def get_validator(name):
    return jsonschema.Draft202012Validator(build_json_schema(name))


def parametrize_stored(*patterns):
    paths = sorted(path for pattern in patterns for path in (ROOT / "tests/stored").glob(pattern))
    return pytest.mark.parametrize("path", paths, ids=[f"{p.parent.name}/{p.name}" for p in paths])


@parametrize_stored("v1/*.recalibrator.json", "v2/revision.recalibrator.json")
def test_a_recalibrator_gives_the_same_risks(path):
    risks = json.loads(path.with_name("risks.json").read_text())[path.name.split(".")[0]]
    covariate = {"stage": ["I", "II", "IV"], "age_months": [10, 50, 90]}
    assert calcheck.apply(path, [0.02, 0.3, 0.9], covariate=covariate) == pytest.approx(
        risks, abs=1e-12
    )


@parametrize_stored("*/*.result.json")
def test_a_result_fits_the_current_schema(path):
    get_validator("result").validate(json.loads(path.read_text()))


@parametrize_stored("*/*.recalibrator.json")
def test_a_recalibrator_fits_the_current_schema(path):
    get_validator("recalibrator").validate(json.loads(path.read_text()))


@parametrize_stored("v[2-9]/*.recalibrator.json", "v[2-9]/*.model.yaml")
def test_stored_patients_get_the_same_risks(path):
    risks = json.loads(path.with_suffix(".risks.json").read_text())
    applied = calcheck.apply(path, data=find_patients(path))
    assert applied == pytest.approx(np.array(risks), abs=1e-12)


@pytest.mark.parametrize(
    ("name", "command", "recorded"),
    [
        ("censored", "assess", {"follow_up": "follow_up", "rows_used": 686}),
        ("counts", "recalibrate", {"total": "patients", "rows_used": 450}),
        ("joined", "assess", {"outcome": "outcome", "rows_used": 24}),
        ("imputed", "assess", {"imputations": 2, "rows_used": 140}),
        ("published", "samplesize", {"rows_used": 1834}),
        ("monitor", "monitor", {"name": "flchain.csv"}),
    ],
)
def test_a_config_with_the_keys_of_version_2_runs(name, command, recorded, run_json):
    config = ROOT / f"tests/stored/v2/{name}.calcheck.yaml"
    assert recorded.items() <= run_json("--config", config, command=command)["input"].items()


@parametrize_stored("*/calcheck.yaml")
def test_a_config_runs(path, run_json):
    assert [gate["verdict"] for gate in run_json("--config", path)["gates"]] == ["pass", "pass"]


def flatten_json(value, key_path=()):
    if not isinstance(value, dict | list):
        return {key_path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {
        k: leaf for key, item in items for k, leaf in flatten_json(item, (*key_path, key)).items()
    }


@parametrize_stored("*/*.result.json")
def test_a_result_opens_whole_and_writes_its_files_again(path):
    result, before = calcheck.load(path), flatten_json(json.loads(path.read_text()))
    del before["schema_version",]
    assert before.items() <= flatten_json(json.loads(result.to_json())).items()
    words = result.protocol if result.command == "samplesize" else result.headline[0]
    assert words in " ".join(str(result).split())
    assert "None" not in result.summary(details=True)
    written = {file.stem for file in result.write("again", plots=False)}
    assert result.command == "samplesize" or "report" in written
    assert calcheck.load("again") == result


@pytest.mark.slow
@parametrize_stored("*/*.result.json")
def test_a_result_draws_its_figures_again(path):
    result = calcheck.load(path)
    assert {file.stem for file in result.write("again")} >= set(result.figures)


def test_a_shared_config_still_serves_monitor(run_json):
    config = ROOT / "tests/stored/v1/calcheck.yaml"
    result = run_json("--config", config, "--prediction", "prediction", command="monitor", code=1)
    assert [gate["expression"] for gate in result["gates"]] == ["events>=100"]
    assert "gate_not_judged" in [note["code"] for note in result["notes"]]
