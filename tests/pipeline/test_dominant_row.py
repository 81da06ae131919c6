"""A sample whose weight lies in one row has no band, and supports no claim about errors."""

import json
from pathlib import Path

import numpy as np

import calcheck

HEAVY_ROW = Path(__file__).parents[1] / "data" / "faults" / "heavy_row.csv"


def test_no_output_has_a_band_or_claims_that_no_error_is_clear(run_cli):
    completed = run_cli("assess", HEAVY_ROW, "--weight", "w", "--details", "--out", "output")
    assert completed.exit_code == 0, completed.output
    model = json.loads(Path("output/result.json").read_text())["models"][0]
    for curve in model["curve"], model["decision_curve"]:
        assert (curve["lower"], curve["upper"]) == (None, None)
    for text in completed.stdout, Path("output/report.md").read_text():
        normalised_text = " ".join(text.lower().split())
        assert "no error is clear" not in normalised_text
        assert "calibration cannot be judged" in normalised_text
    assert calcheck.load("output/result.json").curve.lower is None


def test_imputations_have_no_band():
    outcome, risk, weight = np.tile(np.loadtxt(HEAVY_ROW, delimiter=",", skiprows=1).T, 2)
    imputation = np.repeat([1, 2], len(risk) // 2)
    result = calcheck.assess(
        outcome, risk ** (1 + imputation / 50), weight=weight, imputation=imputation
    )
    assert (result.curve.lower, result.decision_curve.lower) == (None, None)
    assert np.isfinite(result.curve.observed + result.decision_curve.model).all()


def test_only_the_subgroup_with_the_heavy_row_has_no_band():
    outcome, risk, weight = np.loadtxt(HEAVY_ROW, delimiter=",", skiprows=1).T
    is_heavy_group = np.arange(len(risk)) % 2 == weight.argmax() % 2
    result = calcheck.assess(outcome, risk, weight=weight, by=np.where(is_heavy_group, "a", "b"))
    assert [group.curve.lower is None for group in result.subgroups] == [True, False]
