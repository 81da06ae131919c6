"""Planning a validation study."""

from pathlib import Path

import pytest

import calcheck
from tests.support import list_codes, load_expected, simulate, write_csv

SCENARIOS = load_expected("samplesize")
KEYS_BY_R_NAME = {"oe": "oe_ratio", "c_statistic": "auc"}
TYPICAL_INPUTS = {"prevalence": 0.1, "auc": 0.8}


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario["name"])
def test_sizes_match_r(scenario, run_json):
    inputs = dict(scenario["inputs"])
    kind, *shape = inputs.pop("lp").values()
    flags = {"c_statistic": "auc", "c_width": "auc-width"}
    args = [f"--{flags.get(key, key.replace('_', '-'))}={value}" for key, value in inputs.items()]
    args += {"normal": ["--lp-normal", *shape], "beta": ["--risk-beta", *shape], "binormal": []}[
        kind
    ]
    result = run_json(*args, command="samplesize")
    for key, n in scenario["exact"]["n"].items():
        assert result["criteria"][KEYS_BY_R_NAME.get(key, key)]["n"] == pytest.approx(n, rel=0.002)
    assert result["n"] == pytest.approx(scenario["exact"]["required"], rel=0.002)


def test_a_planned_size_gives_the_widths_to_expect(run_cli):
    required = calcheck.samplesize(**TYPICAL_INPUTS)
    planned = calcheck.samplesize(**TYPICAL_INPUTS, n=4 * required.n)
    assert planned.criteria.slope.width == pytest.approx(
        required.criteria.slope.width / 2, rel=1e-3
    )
    text = run_cli("samplesize", "--prevalence=0.1", "--auc=0.8", "--auc-width=0.02").stdout
    assert all(part in text for part in ("(convention)", "(yours)", "deciding criterion: AUC"))
    assert Path("calcheck-results/samplesize/sample_size.png").exists()


def test_a_pilot_needs_no_outcomes(run_json):
    outcome, risk = simulate(50_000, mean=-2, sd=1)
    pilot = run_json(write_csv(risk=risk), command="samplesize")
    assert pilot["n"] == pytest.approx(calcheck.samplesize(lp_normal=(-2, 1)).n, rel=0.02)
    assert calcheck.samplesize(risk, outcome=outcome).assumptions.prevalence == outcome.mean()


@pytest.mark.parametrize(
    "conflict",
    [
        {"prevalence": 0.4},
        {"auc": 0.95},
        {"sensitivity": 0.1, "specificity": 0.9, "threshold": 0.1},
    ],
)
def test_contradictory_inputs_get_a_note(conflict):
    assert "inputs_contradict" in list_codes(
        calcheck.samplesize(lp_normal=(-2, 1), **conflict).notes
    )
    assert "inputs_contradict" not in list_codes(
        calcheck.samplesize(lp_normal=(-2, 1), prevalence=0.15).notes
    )


@pytest.mark.parametrize(
    ("args", "hint"),
    [
        ("--prevalence 0.1", "--auc"),
        ("--prevalence 10 --auc 0.8", "--prevalence"),
        ("--lp-normal -2 1 --risk-beta 1 5", "once"),
        ("--lp-normal -2 0", "SD"),
        ("--risk-beta 1 5 --sensitivity 0.8", "together"),
    ],
)
def test_invalid_settings_are_rejected(args, hint, run_refused):
    assert hint in run_refused(*args.split(), "--no-plots", command="samplesize")
