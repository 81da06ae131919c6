"""Invariance of results to row order, weight scale, input container and repeated rows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import logit

import calcheck
from calcheck.stats.estimate import Estimate
from calcheck.stats.measures.registry import Metrics
from tests.support import FLCHAIN, get_interval_width, load_columns, simulate, tabulate_metrics

SETTINGS = {"threshold": [0.2], "risk_range": (0.1, 0.4)}


def tabulate_estimates(result, parts=("estimate", "lower", "upper")):
    result = result.models[0]
    others = [result.net_benefit[0].model, result.net_benefit[0].gain, result.risk_range.ici]
    return np.vstack(
        [
            tabulate_metrics(result.metrics, parts),
            [[getattr(estimate, part) for part in parts] for estimate in others],
        ]
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("curve", ["adaptive", "loess", "spline"])
def test_row_order_changes_nothing(seed, curve):
    rng = np.random.default_rng(seed)
    outcome, risk = simulate(600, slope=0.7, seed=seed)
    data = {"outcome": outcome, "prediction": risk.round(2 + seed)}
    data |= {"weight": rng.uniform(1, 4, 600), "id": rng.integers(0, 200, 600)} if seed % 2 else {}
    order = rng.permutation(600)
    shuffled = calcheck.assess(
        **{key: values[order] for key, values in data.items()}, curve=curve, **SETTINGS
    )
    assert tabulate_estimates(shuffled) == pytest.approx(
        tabulate_estimates(calcheck.assess(**data, curve=curve, **SETTINGS)), abs=1e-6
    )


@pytest.mark.parametrize("min_weight", [1, 2])
@pytest.mark.parametrize("curve", ["loess", "spline"])
def test_integer_weights_equal_repeated_rows(curve, min_weight):
    outcome, risk = simulate(400, intercept=0.3)
    weight = np.random.default_rng(1).integers(min_weight, 6, 400)
    weighted = calcheck.assess(outcome, risk, weight=weight, curve=curve, **SETTINGS)
    repeated = calcheck.assess(outcome.repeat(weight), risk.repeat(weight), curve=curve, **SETTINGS)
    assert tabulate_estimates(weighted, ["estimate"]) == pytest.approx(
        tabulate_estimates(repeated, ["estimate"]), abs=1e-9
    )
    # Disclosure control merges bins by row count, so only the combined histogram must agree.
    rate = weighted.event_rate.estimate
    first, second = (
        np.dot([rate, 1 - rate], [result.distribution.events, result.distribution.non_events])
        for result in (weighted, repeated)
    )
    assert first == pytest.approx(second)
    assert get_interval_width(weighted.metrics.slope) > 1.5 * get_interval_width(
        repeated.metrics.slope
    )


@pytest.mark.parametrize("is_integer", [True, False])
@pytest.mark.parametrize("factor", [1e-4, 0.37, 1e6])
def test_scaling_the_weights_changes_nothing(factor, is_integer):
    outcome, risk = simulate(500)
    weight = np.random.default_rng(2).uniform(1, 5, 500).round(0 if is_integer else 9)
    first, second = (
        calcheck.assess(outcome, risk, weight=weights, **SETTINGS)
        for weights in (weight, weight * factor)
    )
    assert tabulate_estimates(second) == pytest.approx(tabulate_estimates(first), abs=1e-6)
    assert second.curve.upper == pytest.approx(first.curve.upper, abs=1e-8)


def test_duplicate_rows_of_a_patient_add_no_precision():
    outcome, risk = simulate(800, slope=0.7)
    single = calcheck.assess(outcome, {"a": risk, "b": risk**1.3}, **SETTINGS)
    predictions = {"a": risk.repeat(6), "b": risk.repeat(6) ** 1.3}
    repeated = calcheck.assess(
        outcome.repeat(6), predictions, id=np.arange(800).repeat(6), **SETTINGS
    )
    widths = [
        np.diff(tabulate_estimates(result, ["lower", "upper"])) for result in (single, repeated)
    ]
    # The sandwich and the model-based variances are different estimators of one quantity.
    assert widths[1] == pytest.approx(widths[0], rel=0.15)
    bands = [
        np.subtract(result["a"].curve.upper, result["a"].curve.lower).mean()
        for result in (single, repeated)
    ]
    assert bands[1] == pytest.approx(bands[0], rel=0.05)
    assert get_interval_width(repeated.comparisons[0].brier) == pytest.approx(
        get_interval_width(single.comparisons[0].brier), rel=0.01
    )


@pytest.mark.slow
def test_every_container_and_scale_gives_the_commands_result(run_json):
    data = load_columns("flchain")
    outcome, risk = data["outcome"], data["prediction"]
    metrics = run_json(FLCHAIN)["models"][0]["metrics"]
    command = tabulate_metrics(Metrics(**{key: Estimate(**metrics[key]) for key in metrics}))
    results = [
        calcheck.assess(outcome.tolist(), risk.tolist()),
        calcheck.assess(outcome == 1, risk[:, None]),
        calcheck.assess(pd.Series(outcome, dtype="Int64"), pd.Series(risk)),
        calcheck.assess(pl.Series(np.where(outcome, "Yes", "no")), pl.Series(risk)),
        calcheck.assess(2 - outcome, 100 * risk, event=1, scale="percent"),
        calcheck.assess(outcome, logit(risk), scale="logit"),
        calcheck.assess(data=pd.read_csv(FLCHAIN)),
        calcheck.assess("outcome", "prediction", data=pl.read_csv(FLCHAIN)),
    ]
    for result in results:
        assert tabulate_metrics(result.metrics) == pytest.approx(command, abs=1e-6)


def test_level_draws_and_seed_act_on_intervals_alone():
    outcome, risk = simulate(500, intercept=0.5)
    default = tabulate_metrics(calcheck.assess(outcome, risk).metrics)
    assert (tabulate_metrics(calcheck.assess(outcome, risk).metrics) == default).all()
    narrower = tabulate_metrics(calcheck.assess(outcome, risk, level=0.8).metrics)
    assert (np.diff(narrower[:, 1:]) < np.diff(default[:, 1:])).all()
    for change in ({"seed": 2}, {"draws": 300}):
        other = tabulate_metrics(calcheck.assess(outcome, risk, **change).metrics)
        assert (other[:, 0] == default[:, 0]).all()
        assert (other != default).any()
