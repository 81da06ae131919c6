"""The horizons of --at, --horizon and a model file must agree."""

from pathlib import Path

import numpy as np
import pytest

import calcheck
from calcheck.settings.horizons import are_horizons_inconsistent
from tests.support import QUICK, write_csv

COX_MODEL = "baseline_survival: 0.7\nterms:\n  x: 0.8\n"


@pytest.fixture
def arguments():
    """Exponential times in years, for which `COX_MODEL` gives the true 5-year risk."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    time = rng.exponential(5 / -np.log(0.7) / np.exp(0.8 * x))
    path = write_csv(x=x, time=np.minimum(time, 8), status=(time < 8).astype(int))
    return (path, "--model", "model.yaml", "--follow-up", "time")


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (5.0, 5.0, False),
        (5.0, 60.0, True),
        ("5 years", 3.0, True),
        ("Five-year risk", 3.0, True),
        ("within 30 days of discharge", 90.0, True),
        ("5y", 1826.0, False),
        ("5 years", 60.0, False),
        ("5 years", "60 months", False),
        ("5 years", "3 years", True),
        ("30 days", 28.0, True),
        ("1 month", 28.0, False),
        ("1 year", 52.0, False),
        ("5 years (20 quarters)", 20.0, False),
        ("2 years and a half", 2.5, False),
        ("by age 65 years", 10.0, False),
        (None, 3.0, False),
    ],
)
def test_horizon_comparison(first, second, expected):
    assert are_horizons_inconsistent(first, second) is expected
    assert are_horizons_inconsistent(second, first) is expected


@pytest.mark.parametrize("horizon", ["5", "5 years", "60 months"])
def test_model_horizon_must_match_at(run_refused, run_json, arguments, horizon):
    Path("model.yaml").write_text(f"{COX_MODEL}horizon: {horizon}")
    assert "but --at is 3" in run_refused(*arguments, "--at", 3)
    result = run_json(*arguments, "--at", 5)
    assert "model_horizon_assumed" not in [note["code"] for note in result["notes"]]


def test_model_without_horizon_opens_with_a_warning(run_refused, run_json, arguments):
    Path("model.yaml").write_text(COX_MODEL)
    assert "contradicts --at 3" in run_refused(*arguments, "--at", 3, "--horizon", "5 years")
    result = run_json(*arguments, "--at", 3)
    assert "model_horizon_assumed" in [note["code"] for note in result["notes"]]


@pytest.mark.parametrize("horizon", ["0", "-5", "soon", "[1, 5]", ""])
def test_invalid_model_horizon_is_refused(run_refused, arguments, horizon):
    Path("model.yaml").write_text(f"{COX_MODEL}horizon: {horizon}")
    assert "line 4: horizon should be" in run_refused(*arguments, "--at", 5)


def test_updated_model_keeps_its_horizon(run_refused, arguments):
    Path("model.yaml").write_text("intercept: 1\nhorizon: 8 years\nterms:\n  x: 0.8")
    data = {"data": arguments[0], "complete_follow_up": True, "plots": False}
    calcheck.recalibrate(model="model.yaml", out="out", **data, **QUICK)
    assert calcheck.load("out").recalibrator.model.horizon == "8 years"
    with pytest.raises(calcheck.CalcheckError, match="at the horizon '8 years'"):
        calcheck.assess(model="out/model.yaml", horizon="5 years", **data)
