"""Config files, and how flags override them."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml

import calcheck
from calcheck.settings.fields import SETTINGS
from calcheck.storage.config import read_config
from tests.support import CLEAN, ROOT, write_csv

CONFIG = Path("calcheck.yaml")


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted((ROOT / "configs").iterdir()), ids=lambda path: path.name)
def test_shipped_configs_run_and_fit_the_schemas(path, run_cli, run_json):
    config, result = (json.loads(run_cli("schema", name).stdout) for name in ("config", "result"))
    jsonschema.validate(yaml.safe_load(path.read_text()), config)
    jsonschema.validate(run_json("--config", path), result)


def test_the_full_config_has_every_setting():
    keys = yaml.safe_load((ROOT / "configs/full.yaml").read_text())
    assert {"gate" if key == "gates" else key for key in keys} == set(SETTINGS)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("outcom: y", ["line 1", "Did you mean 'outcome'"]),
        ("level: 0.9\nlevel: 0.8", ["line 2", "duplicate", "level"]),
        ("gate: a\ngates: b", ["duplicate"]),
        ("\ncurve: lowess", ["line 2, curve", "Did you mean 'loess'"]),
        ("level: 95", ["level", "0.999"]),
        ("draws: 1e9", ["draws"]),
        ("threshold: [0.1, x]", ["threshold", "'x'"]),
        ("risk_range: [0.5, 0.1]", ["the lower first"]),
        ("risk_range: 0.5", ["two numbers"]),
        ("encoding: klingon", ["not an encoding"]),
        ("figure_format: svgg", ["Did you mean 'svg'"]),
        ("outcome: {a: b}", ["nothing nested"]),
        ("outcome: 'open", ["not valid YAML"]),
        ("- a", ["key: value"]),
        ("by: " + "[" * 5000, ["limit"]),
        ("#" * 100_000, ["limit"]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_configs_are_refused(text, parts, run_refused):
    CONFIG.write_text(text)
    message = run_refused(CLEAN, "--no-plots")
    assert all(part in message for part in parts), message


def test_flags_override_the_config_whose_paths_are_its_own(run_json):
    Path("study").mkdir()
    write_csv("study/data.csv", no=["no", "yes", "no", "yes"], p=[0.2, 0.3, 0.6, 0.5])
    text = "data: data.csv\noutcome: no\nevent: no\nlevel: 0.8\nthreshold: 0.3\nhorizon: 30 días"
    Path("study/c.yaml").write_text(text, encoding="utf-16")
    result = run_json("--config", "study/c.yaml", "--threshold", "0.4")
    assert (result["input"]["outcome"], result["input"]["event"]) == ("no", "no")
    assert (result["settings"]["level"], result["settings"]["threshold"]) == (0.8, [0.4])
    assert result["context"]["horizon"] == "30 días"


def test_any_key_may_be_empty_in_the_code_and_in_the_schema(run_cli, run_json):
    CONFIG.write_text("".join(f"{name}:\n" for name in SETTINGS))
    assert run_json(CLEAN)["settings"]["level"] == 0.95
    validator = jsonschema.Draft202012Validator(json.loads(run_cli("schema", "config").stdout))
    validator.validate(yaml.safe_load(CONFIG.read_text()))
    for wrong in ({"level": 95}, {"curve": "lowess"}, {"threshold": ["x"]}, {"outcom": None}):
        assert not validator.is_valid(wrong)


def test_a_tilde_is_the_home_directory(run_json, monkeypatch, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(home))
    (home / "x.csv").write_bytes(CLEAN.read_bytes())
    CONFIG.write_text("data: ~/x.csv\njunit: ~gates.xml")
    run_json("--out=~/results")
    assert (home / "results/result.json").exists()
    assert Path("~gates.xml").exists()
    assert calcheck.assess(data="~/x.csv").input.name == "x.csv"


@pytest.mark.parametrize(
    ("text", "groupings"),
    [
        ("[age:60,75]", ["age:60,75"]),
        ("[sex,age:60, 75.5,80, z:-1,1]", ["sex", "age:60,75.5,80", "z:-1,1"]),
        ("[age:60,75+sex]", ["age:60,75+sex"]),
        ("[sex, 2020]", ["sex", "2020"]),
        ("[age:60, '2020']", ["age:60", "2020"]),
        ("\n- age:60\n- 2020", ["age:60", "2020"]),
    ],
)
def test_cuts_stay_with_their_column(text, groupings):
    CONFIG.write_text(f"by: {text}")
    assert read_config(CONFIG)[0]["by"] == groupings
