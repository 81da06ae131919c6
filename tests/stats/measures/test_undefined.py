"""Measures at the edge of what is defined."""

import json

import numpy as np
import pytest

import calcheck
from tests.support import list_codes, simulate, tabulate_metrics


@pytest.mark.parametrize(
    ("risk", "reason"),
    [
        ([0.3] * 12, "constant_prediction"),
        (np.linspace(0.1, 0.9, 12), "separation"),
        ([0.1] * 4 + [0.5] * 4 + [0.9] * 4, "separation"),
    ],
)
def test_an_undefined_slope_is_null_with_its_reason(risk, reason):
    result = calcheck.assess([0] * 6 + [1] * 6, risk)
    assert result.metrics.slope.estimate is None
    assert reason in list_codes(result.notes)
    assert result.metrics.intercept.lower < result.metrics.intercept.upper
    assert result.metrics.ici.upper > result.metrics.ici.estimate


def test_extreme_log_odds_keep_their_order():
    outcome, risk = simulate(400)
    scores = 200 * np.log(risk / (1 - risk))
    plain, extreme = calcheck.assess(outcome, risk), calcheck.assess(outcome, scores, scale="logit")
    assert extreme.metrics.auc.estimate == pytest.approx(plain.metrics.auc.estimate)
    assert extreme.metrics.slope.estimate == pytest.approx(plain.metrics.slope.estimate / 200)


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.slow
def test_any_small_sample_gives_ordered_finite_intervals_or_a_reason(seed):
    rng = np.random.default_rng(seed)
    row_count = rng.choice([2, 3, 6, 15, 60])
    outcome, risk = simulate(
        row_count, mean=rng.choice([-30, -4, 0, 5]), sd=rng.choice([1e-7, 1, 20]), seed=seed
    )
    risk = risk.round(rng.choice([1, 300]))
    outcome[:2], risk[0] = [0, 1], np.clip(risk[0], 1e-200, 0.99)
    design = [{}, {"weight": rng.lognormal(0, 2, row_count)}, {"id": np.arange(row_count) % 3}][
        seed % 3
    ]
    settings = {"curve": rng.choice(["loess", "spline"]), "span": rng.choice([0.1, 0.75])}
    if settings["curve"] == "spline":
        del settings["span"]  # It applies only to loess, and is refused otherwise.
    result = calcheck.assess(
        outcome,
        {"a": risk, "b": risk / 2},
        by=np.arange(row_count) % 2,
        threshold=0.2,
        risk_range=(0, 0.5),
        significance_tests=True,
        **design,
        **settings,
    )
    json.loads(result.to_json())
    for model in [*result.models, *result["a"].subgroups]:
        estimate, lower, upper = table = tabulate_metrics(model.metrics).T
        assert not ((lower > estimate + 1e-9) | (upper < estimate - 1e-9)).any()
        assert model.notes or not np.isnan(table).any()
