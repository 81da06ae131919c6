"""Censoring weights that several models share."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from statsmodels.duration.hazard_regression import PHReg

import calcheck
from calcheck.stats.design import Design
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.outcomes.censoring_score import compute_censoring_score
from calcheck.stats.sample import Sample
from tests.support import ROOT, tabulate_metrics

SETTINGS = {"outcome": "status", "follow_up": "time", "at": 5, "draws": 100}


def simulate_cohort(row_count, censoring_coefficients, seed):
    """Return data with a calibrated model A, a weak model B, and the uncensored outcome."""
    rng = np.random.default_rng(seed)
    predictors = rng.normal(size=(row_count, 2))
    hazard = 0.07 * np.exp(0.9 * predictors[:, 0])
    event_time = rng.exponential(1 / hazard)
    censoring_hazard = 0.09 * np.exp((predictors * censoring_coefficients).sum(axis=1))
    censoring_time = rng.exponential(1 / censoring_hazard)
    return pd.DataFrame(
        {
            "time": np.minimum(event_time, censoring_time),
            "status": (event_time <= censoring_time).astype(int),
            "A": np.minimum(-np.expm1(-5 * hazard), 1 - 1e-9),
            "B": expit(-0.8 + predictors @ [0.3, 1]),
            "uncensored": (event_time <= 5).astype(int),
        }
    )


def build_sample(data, score, design=None):
    is_event = data.status.to_numpy() == 1
    outcome = CensoredOutcome.from_follow_up(
        data.time.to_numpy(), is_event, is_event & False, horizon=5, score=score, by_risk=True
    )
    return Sample.from_arrays(outcome, data.A.to_numpy(), design or Design(len(data)))


def get_log_odds(data):
    return logit(data[["A", "B"]].to_numpy())


def test_the_score_matches_statsmodels():
    data = simulate_cohort(3000, [0.6, -0.4], seed=1)
    time, log_odds = np.minimum(data.time.to_numpy(), 5), get_log_odds(data)
    is_censored = (data.status.to_numpy() == 0) & (time < 5)
    expected = (log_odds - log_odds.mean(axis=0)) @ PHReg(time, log_odds, is_censored).fit().params
    score = compute_censoring_score(log_odds, time, is_censored, np.ones(len(time)))
    # The ridge penalty shrinks by about one part in the 1,000 censored rows.
    assert score == pytest.approx(expected, rel=0.003, abs=0.005)


@pytest.mark.parametrize("coefficients", [[0.9, 0], [0, 0.9], [0.6, 0.6], [-0.8, 0], [0, 0]])
def test_censoring_may_follow_either_model(coefficients):
    data = simulate_cohort(60_000, coefficients, seed=2)
    # Tenths leave a bias of 1% under the strongest dependence. Mean log odds left 6%.
    assert build_sample(data, get_log_odds(data)).event_rate == pytest.approx(
        data.uncensored.mean(), rel=0.02
    )


@pytest.mark.parametrize("slope", [1, 0.5, 0])
@pytest.mark.parametrize("coefficient", [0.9, -0.9])
def test_a_collinear_comparator_changes_no_weight(slope, coefficient):
    data = simulate_cohort(1003, [coefficient, 0], seed=3)
    score = get_log_odds(data)[:, 0]
    together = build_sample(data, np.column_stack([score, 0.3 + slope * score]))
    assert together.design.weight == pytest.approx(build_sample(data, score).design.weight)


def test_integer_weights_fit_as_repeated_rows():
    data = simulate_cohort(400, [0.9, 0], seed=4)
    time, weight = np.minimum(data.time.to_numpy().round(1), 5), np.arange(400) % 3 + 1
    columns = get_log_odds(data), time, (data.status.to_numpy() == 0) & (time < 5)
    repeated = (column.repeat(weight, axis=0) for column in columns)
    assert compute_censoring_score(*columns, weight.astype(float)).repeat(weight) == pytest.approx(
        compute_censoring_score(*repeated, np.ones(weight.sum()))
    )


def test_a_monotone_likelihood_gives_a_finite_score():
    time = np.linspace(0.01, 5, 2000)
    log_odds = np.column_stack([-np.exp(5 - time), np.cos(time)])
    assert np.isfinite(compute_censoring_score(log_odds, time, time < 3, np.ones(2000))).all()


def test_a_comparator_does_not_bias_the_command(run_json):
    arguments = [ROOT / "tests/data/faults/two_models_28.csv", "--follow-up", "time", "--at", 5]
    alone, together = (
        run_json(*arguments, "--prediction", "A", *extra_flags)["models"][0]["metrics"]["oe_ratio"]
        for extra_flags in ([], ["--prediction", "B"])
    )
    assert together == pytest.approx(alone, abs=0.01)


@pytest.mark.slow
def test_each_centre_fits_its_own_censoring_model():
    coefficients = {"x": [0.9, 0], "y": [0, 0.9], "z": [-0.8, 0]}
    data = pd.concat(
        simulate_cohort(12_000, values, seed).assign(site=site)
        for seed, (site, values) in enumerate(coefficients.items())
    )
    model = calcheck.assess(data=data, prediction=["A", "B"], centre="site", **SETTINGS)["A"]
    expected = data.groupby("site").uncensored.mean().to_numpy()
    assert [group.event_rate.estimate for group in model.subgroups] == pytest.approx(
        expected, rel=0.03
    )
    pooled = {entry.measure: entry.mean.estimate for entry in model.pooled}
    assert pooled["oe_ratio"] == pytest.approx(1, abs=0.03)


@pytest.mark.slow
def test_imputations_and_rules_are_unbiased_beside_a_comparator():
    data = simulate_cohort(20_000, [0.9, 0], seed=5).assign(rule=lambda rows: rows.A > 0.4)
    rng = np.random.default_rng(6)
    stacked = pd.concat(
        data.assign(copy=index, B=expit(logit(data.B) + rng.normal(0, 0.3, len(data))))
        for index in (1, 2)
    )
    result = calcheck.assess(
        data=stacked, prediction=["A", "B"], imputation="copy", rule="rule", **SETTINGS
    )
    assert result["A"].event_rate.estimate == pytest.approx(data.uncensored.mean(), rel=0.025)
    expected = data.rule[data.uncensored == 1].mean()
    assert result.rules[0].sensitivity.estimate == pytest.approx(expected, abs=0.015)


def test_the_order_of_rows_and_models_changes_nothing():
    data = simulate_cohort(800, [0.6, 0.3], seed=7).round(2).query("time > 0 and A < 1")
    first, second = (
        tabulate_metrics(
            calcheck.assess(data=rows, prediction=names, **SETTINGS)["A"].metrics, ["estimate"]
        )
        for rows, names in [(data, ["A", "B"]), (data[::-1], ["B", "A"])]
    )
    assert first == pytest.approx(second, nan_ok=True)


@pytest.mark.slow
def test_intervals_cover_the_truth_beside_a_comparator():
    results = (
        calcheck.assess(
            data=simulate_cohort(2000, [0.9, 0], seed), prediction=["A", "B"], **SETTINGS
        )
        for seed in range(100, 200)
    )
    assert sum(result["A"].metrics.oe_ratio.compare_to(1) == 0 for result in results) >= 89
