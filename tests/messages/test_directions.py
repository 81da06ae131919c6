"""A direction in a sentence agrees with the numbers beside it."""

import re
from dataclasses import replace

import pytest

import calcheck
from calcheck.messages.findings import build_findings
from calcheck.stats.estimate import Estimate
from tests.support import ROOT, list_codes, simulate

CLAIM = re.compile(
    r"([\d.]+) in [\d,]+(?: rows)? had the event where the model expected ([\d.]+)"
    r"(?: \(risks|, so on average the risks are) too (low|high)"
)


@pytest.mark.parametrize("censoring", ["by_risk", "independent"])
def test_directions_follow_the_rates_under_censoring(censoring):
    result = calcheck.assess(
        data=ROOT / "tests/data/faults/two_models_17.csv",
        prediction=["A", "B"],
        follow_up="time",
        at=5,
        censoring=censoring,
        by="B:0.3",
        draws=100,
    )
    messages = [note.message for model in result.models for note in model.findings]
    claims = CLAIM.findall(" ".join([*result.headline, *messages]))
    assert claims
    for observed, expected, direction in claims:
        assert direction == ("low" if float(observed) > float(expected) else "high")


@pytest.mark.parametrize(
    ("ratio", "expected"),
    [(Estimate(0.99, 0.92, 1.07), "mean_imprecise"), (Estimate(0.8, 0.75, 0.85), "overprediction")],
)
def test_an_intercept_that_contradicts_the_rates_gives_no_direction(ratio, expected):
    (model,) = calcheck.assess(*simulate(3000, intercept=0.5), draws=100).models
    model = replace(
        model,
        event_rate=ratio.scale(model.mean_prediction),
        metrics=replace(model.metrics, oe_ratio=ratio),
    )
    assert model.metrics.intercept.lower > 0
    assert list_codes(build_findings(model, 0.95))[0] == expected


def test_low_risks_are_not_called_too_low_when_every_risk_is_too_high():
    result = calcheck.assess(*simulate(20_000, intercept=-1.5, slope=0.8), draws=100)
    (message,) = (note.message for note in result.findings if note.code == "too_extreme")
    assert message.endswith("they are too extreme.")
