"""No value is dropped when a setting is given twice."""

from pathlib import Path

import pytest

import calcheck
from tests.support import CLEAN, simulate, write_csv

FAILING_GATE, PASSING_GATE = "auc>=0.999", "rows_dropped<=50"


def get_gates(result):
    return [gate["expression"] for gate in result["gates"]]


@pytest.mark.parametrize("config", [f"gates: [{FAILING_GATE}]", f"gate: {FAILING_GATE}"])
def test_gate_flag_adds_to_config_gates(run_json, config):
    Path("calcheck.yaml").write_text(config)
    result = run_json(CLEAN, "--gate", PASSING_GATE, code=1)
    assert get_gates(result) == [FAILING_GATE, PASSING_GATE]


@pytest.mark.parametrize(
    ("config", "flags", "expected_gates"),
    [
        ("", ["--replace-gates", "--gate", PASSING_GATE], [PASSING_GATE]),
        ("", ["--replace-gates"], []),
        ("replace_gates: true", ["--gate", PASSING_GATE], [PASSING_GATE]),
        ("replace_gates: true", [], [FAILING_GATE]),
        ("replace_gates: false", ["--gate", PASSING_GATE], [FAILING_GATE, PASSING_GATE]),
    ],
)
def test_replace_gates_discards_config_gates(run_json, config, flags, expected_gates):
    Path("calcheck.yaml").write_text(f"gates: [{FAILING_GATE}]\n{config}")
    result = run_json(CLEAN, *flags, code=int(FAILING_GATE in expected_gates))
    assert get_gates(result) == expected_gates


def test_missing_flag_adds_to_config_codes(run_json):
    outcome, risk = simulate(200)
    risk[:3], risk[3:5] = 0.999, -1
    Path("calcheck.yaml").write_text("missing: 0.999")
    result = run_json(write_csv(outcome=outcome, risk=risk), "--missing=-1")
    assert result["input"]["rows_used"] == 195


def test_missing_flag_adds_to_config_codes_in_apply(run_cli):
    Path("calcheck.yaml").write_text("missing: 77")
    Path("model.yaml").write_text("intercept: 0\nterms:\n  x: 0.01")
    Path("new.csv").write_text("x\n0\n77\n55\n")
    output = run_cli("apply", "model.yaml", "new.csv", "--missing", 55).stdout
    assert output.splitlines()[1:] == ["0,0.5", "77,", "55,"]


@pytest.mark.parametrize(
    ("command", "flag", "arguments"),
    [
        ("assess", "--follow-up", "--follow-up time --follow-up=days --at 1"),
        ("assess", "--config", "--config a.yaml --config b.yaml"),
        ("assess", "--risk-range", "--risk-range 0.1 0.2 --risk-range 0.1 0.3"),
        ("recalibrate", "--test", "--test a.csv --test b.csv"),
        ("monitor", "--event", "--event 1 --event 2"),
        ("samplesize", "--auc", "--auc 0.7 --auc 0.8"),
        ("init", "--id", "--id a --id b"),
        ("apply", "--output", "new.csv --output a.csv --output b.csv"),
        ("export", "--to", "--to sql --to r"),
    ],
)
def test_repeated_single_valued_flag_is_refused(run_refused, command, flag, arguments):
    assert f"{flag} is given 2 times" in run_refused(CLEAN, *arguments.split(), command=command)


def test_flag_and_its_negation_are_refused(run_refused):
    assert "--plots contradicts --no-plots" in run_refused(CLEAN, "--no-plots", "--plots")


def test_repeated_boolean_flag_and_value_resembling_flag_are_accepted(run_json):
    result = run_json(CLEAN, "--no-plots", "--population", "--population")
    assert result["context"]["population"] == "--population"


@pytest.mark.parametrize(("first", "second"), [("gate", "gates"), ("risk-groups", "risk_groups")])
def test_aliases_of_one_setting_are_refused(run_refused, first, second):
    Path("calcheck.yaml").write_text(f"{first}: 5\n{second}: 6")
    assert "duplicate key" in run_refused(CLEAN)
    with pytest.raises(calcheck.CalcheckError, match="are the same setting"):
        calcheck.assess(data=CLEAN, **{first: 5, second: 6})


@pytest.mark.parametrize("config_encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encoding_key_applies_to_data_and_not_to_config(run_json, config_encoding):
    rows = [f"{int(event)},{risk}" for event, risk in zip(*simulate(100), strict=True)]
    Path("data.csv").write_text("\n".join(["décès,risk", *rows]), encoding="cp1252")
    config = "data: data.csv\nencoding: cp1252\noutcome: décès"
    Path("calcheck.yaml").write_text(config, encoding=config_encoding)
    assert run_json()["input"]["outcome"] == "décès"
