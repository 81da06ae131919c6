"""Input past a stated limit is refused, and the refusal names the limit."""

import json
from pathlib import Path

import duckdb
import numpy as np
import pytest

import calcheck
from calcheck import limits
from calcheck.errors import CalcheckError
from tests.support import ROOT, simulate

STORED = ROOT / "tests/stored/v1"
OUTCOME, RISK = simulate(1200)
DATA = {"y": OUTCOME, "p": RISK, "a": np.arange(1200) % 15, "b": np.arange(1200) // 80}


def exceed_limit(limit, pattern="{}"):
    return [pattern.format(number) for number in range(2, limit + 3)]


@pytest.mark.parametrize(
    ("limit", "settings"),
    [
        (limits.RULES, {"rule": exceed_limit(limits.RULES)}),
        (limits.RISK_GROUPS, {"risk_groups": limits.RISK_GROUPS + 1}),
        (limits.COMPETING_VALUES, {"competing": exceed_limit(limits.COMPETING_VALUES)}),
        (limits.JOIN_COLUMNS, {"join": exceed_limit(limits.JOIN_COLUMNS)}),
        (limits.THRESHOLDS, {"gate": exceed_limit(limits.THRESHOLDS, "net_benefit@0.{}1>0")}),
        (limits.CROSSED_COLUMNS, {"by": "+".join("a" * (limits.CROSSED_COLUMNS + 1))}),
        (limits.SUBGROUP_LEVELS, {"by": "a+b"}),
        (limits.SUBGROUP_LEVELS, {"centre": "row"}),
        (limits.IMPUTATIONS, {"imputation": "row"}),
    ],
)
def test_settings_and_columns(limit, settings):
    with pytest.raises(CalcheckError, match=f"(limit.*| to) {limit:,}"):
        calcheck.assess(data=DATA | {"row": np.arange(1200)}, **settings)


def test_the_outcome_delay():
    with pytest.raises(CalcheckError, match=f"to {limits.OUTCOME_DELAY_DAYS:,}"):
        calcheck.monitor(data=DATA, time="a", outcome_delay=limits.OUTCOME_DELAY_DAYS + 1)


@pytest.mark.parametrize(
    "field",
    [
        lambda: '{"a":' * 2000 + "1" + "}" * 2000,
        lambda: json.dumps("x" * 2 * limits.RECORD_BYTES),
        lambda: json.dumps(dict.fromkeys(exceed_limit(limits.COLUMNS), 1)),
    ],
    ids=["deep", "long", "wide"],
)
def test_json_lines(field):
    Path("data.jsonl").write_text(f'{{"y": 0, "p": 0.1}}\n{{"y": 1, "p": 0.2, "x": {field()}}}\n')
    with pytest.raises(CalcheckError, match="limit"):
        calcheck.assess(data="data.jsonl")


@pytest.mark.parametrize("limit", ["PARTS", "DIRECTORY_DEPTH", "COLUMNS", "ROWS", "FILE_BYTES"])
def test_a_parquet_directory(monkeypatch, limit):
    Path("parts/site=A/year=2020").mkdir(parents=True)
    for name in "ab":
        duckdb.sql(f"COPY (SELECT 1 AS y, 0.2 AS p) TO 'parts/site=A/year=2020/{name}.parquet'")
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(CalcheckError, match="limit"):
        calcheck.assess(data="parts")


def test_joined_outcomes(monkeypatch):
    Path("outcomes.csv").write_text("key,y\n1,0\n2,1\n3,0\n")
    monkeypatch.setattr(limits, "ROWS", 2)
    with pytest.raises(CalcheckError, match=r"outcomes\.csv has over 2 rows, the limit"):
        calcheck.assess(data={"key": [1, 2], "p": [0.1, 0.2]}, outcomes="outcomes.csv", join="key")


def test_stored_files(monkeypatch, run_refused):
    monkeypatch.setattr(limits, "RESULT_BYTES", 100)
    monkeypatch.setattr(limits, "RECALIBRATOR_BYTES", 100)
    with pytest.raises(CalcheckError, match="limit of 100 bytes"):
        calcheck.load(STORED / "assess.result.json")
    exported = run_refused(STORED / "logistic.recalibrator.json", "--to", "sql", command="export")
    assert "limit of 100 bytes" in exported
