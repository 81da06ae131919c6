"""The verdicts of gates, and their exit codes."""

from pathlib import Path

import pytest

import calcheck
from tests.support import CASES, CLEAN, FLCHAIN

# On flchain the slope is 1.28 (1.19 to 1.39), and 1.23 (1.13 to 1.34) for prediction_b.
VERDICTS = {
    "slope>=1.1": "pass",
    "slope>=1.15": "inconclusive",
    "model[prediction].slope >= 1.15": "pass",
    "slope<1.15": "fail",
    "1<=slope<=1.5": "pass",
    "1.2<=SLOPE<=1.3": "inconclusive",
    "1.1>=slope>=0.9": "fail",
    "events>=508": "pass",
    "events>508": "fail",
    "rows_dropped<=0": "pass",
    "range.oe_ratio<0.8": "fail",
    "range.n>1000": "pass",
    "subgroup.events>=250": "fail",
    "subgroup[sex=F].events>=250": "pass",
    "subgroup[sex].range.ici<0.2": "pass",
    "net_benefit@0.1>0.02": "pass",
    "net_benefit_gain@0.15>0": "pass",
    "difference.auc>0": "pass",
    "model[prediction_b].difference.auc>0": "fail",
    "difference.net_benefit@0.1>0": "pass",
    "difference.ici<0": "inconclusive",
}


def test_each_kind_of_gate_has_the_expected_verdict():
    settings = {
        "prediction": ["prediction", "prediction_b"],
        "by": "sex",
        "risk_range": (0.05, 0.3),
    }
    result = calcheck.assess(data=FLCHAIN, gate=list(VERDICTS), **settings)
    assert {gate.expression: gate.verdict for gate in result.gates} == VERDICTS


@pytest.mark.parametrize(
    ("args", "exit_code"),
    [
        (["--gate=n>=40"], 0),
        (["--gate=slope>=1"], 3),
        (["--gate=slope>=1", "--gate-on=estimate"], 0),
        (["--gate=slope>=1", "--gate=n>40"], 1),
    ],
)
def test_the_exit_code_follows_the_verdict_and_results_are_written(args, exit_code, run_cli):
    process = run_cli("assess", CLEAN, *args, "--no-plots")
    assert process.exit_code == exit_code
    assert args[0].removeprefix("--gate=") in process.stdout
    assert Path("calcheck-results/assess/result.json").exists()


@pytest.mark.parametrize("gate_on", ["interval", "estimate"])
def test_an_undefined_measure_is_inconclusive(gate_on):
    data = {"data": CASES / "separation.csv", "outcome": "cancer"}
    assert (
        calcheck.assess(**data, gate="slope>0", gate_on=gate_on).gates[0].verdict == "inconclusive"
    )
