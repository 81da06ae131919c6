"""Which rows of a batch `apply` leaves without a risk, and labels that differ only in spaces."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

import calcheck

AGES = np.random.default_rng(3).integers(30, 90, 300).astype(float)


def write_model(terms):
    Path("model.yaml").write_text(f"intercept: -5\nterms:\n  {terms}\n")
    return "model.yaml"


@pytest.mark.parametrize("absurd", [[270], [270, 650, 1954]])
def test_absurd_predictor_is_named_and_left_empty(absurd):
    with pytest.warns(calcheck.CalcheckWarning, match="'age' is far outside .* 30 to 88: '270'"):
        risks = calcheck.apply(write_model("age: 0.06"), data={"age": [*absurd, *AGES]})
    assert np.isnan(risks[: len(absurd)]).all()
    assert risks[len(absurd) :] == pytest.approx(expit(-5 + 0.06 * AGES))


def test_declared_range_admits_an_isolated_value():
    model = write_model("age: 0.06\nranges:\n  age: [0, 300]")
    assert calcheck.apply(model, data={"age": [270, *AGES]})[0] == pytest.approx(expit(11.2))


@pytest.mark.parametrize("term", ["x: 0.01", "log(x): 0.5"])
def test_skewed_predictor_keeps_every_risk(term):
    for seed in range(20):
        values = np.random.default_rng(seed).lognormal(1, 1.3, 200)
        assert not np.isnan(calcheck.apply(write_model(term), data={"x": values})).any()


@pytest.mark.slow
@pytest.mark.parametrize(("scale", "code"), [("percent", 9), ("logit", -9)])
def test_code_that_never_occurred_blanks_no_valid_risk(scale, code):
    random = np.random.default_rng(4)
    log_odds = random.normal(-1, 1, 500)
    scores = 100 * expit(log_odds) if scale == "percent" else log_odds
    data = {"outcome": random.random(500) < expit(log_odds), "risk": scores}
    update = calcheck.recalibrate(data=data, scale=scale, missing=[code, -999])
    risks = calcheck.apply(update, data={"risk": [code - 1, code, code + 1, -999]})
    assert risks[0] < risks[1] < risks[2]
    assert np.isnan(risks[3])


def test_no_break_space_makes_no_second_subgroup(run_json):
    wards = ["North wing", "North\u00a0wing", "North\u202fwing", "South"]
    rows = (f"{index % 3 // 2},0.{index % 7 + 1},{wards[index % 4]}\n" for index in range(400))
    Path("data.csv").write_text("y,p,ward\n" + "".join(rows), encoding="utf-8")
    subgroups = run_json("data.csv", "--by", "ward")["models"][0]["subgroups"]
    assert {group["level"]: group["n"] for group in subgroups} == {"North wing": 300, "South": 100}
