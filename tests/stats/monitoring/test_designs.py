"""The charts' weights, scales and margins are right for each design, and use no later row."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import logit
from scipy.stats import norm

from benchmarks import alarm_designs
from calcheck.stats.design import Design
from calcheck.stats.monitoring.chart_weights import (
    compute_censoring_weights,
    compute_prevalence_weights,
)
from calcheck.stats.monitoring.design_effect import estimate_step_scales
from calcheck.stats.monitoring.reference import compute_margins, fit_reference
from calcheck.stats.monitoring.streams import MonitoredRows
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.sample import Sample


def draw_columns(design, row_count=6000):
    return alarm_designs.DESIGNS[design][0](np.random.default_rng(0), row_count)


def build_monitored_rows(columns):
    design = Design.from_arrays(len(columns["day"]), columns.get("weight"), columns.get("id"))
    sample = Sample.from_arrays(Outcome(columns["outcome"]), columns["risk"], design)
    return design, MonitoredRows.from_sample(sample, columns["day"])


def compute_scaled_weights(columns):
    design, monitored = build_monitored_rows(columns)
    scales = estimate_step_scales(design, monitored, np.arange(design.row_count))
    return scales[monitored.step] * monitored.weight


def weight_follow_up(columns):
    status = columns["outcome"]
    outcome = CensoredOutcome.from_follow_up(
        columns["follow_up"],
        status == 1,
        status == 2,
        horizon=alarm_designs.HORIZON,
        score=columns["risk"],
        by_risk=True,
    )
    return compute_censoring_weights(
        outcome, Design(len(status)), columns["day"], columns["risk"], [columns["ward"]]
    )


@pytest.mark.parametrize(
    "design",
    ["20 rows per stay", "20 visits over the years", "lognormal weights", "weights by outcome"],
)
def test_later_rows_do_not_change_the_scaled_weights(design):
    columns = draw_columns(design)
    earlier = compute_scaled_weights(alarm_designs.extract_rows(columns, 700))
    assert compute_scaled_weights(columns)[columns["day"] < 700] == pytest.approx(earlier)


def test_ten_copies_of_a_row_count_as_one():
    columns = draw_columns("independent rows", 300) | {"id": np.arange(300)}
    copies = alarm_designs.select_rows(columns, np.tile(np.arange(300), 10))
    assert compute_scaled_weights(copies) == pytest.approx(0.1)


def test_the_scale_follows_a_change_of_design():
    columns = draw_columns("independent rows")
    columns["weight"] = np.where(columns["day"] < 1500, 1.0, 10.0)
    assert compute_scaled_weights(columns)[columns["day"] > 1520].max() < 1.3


def test_censoring_weights_are_final_and_preserve_calibration():
    columns = draw_columns("censoring and competing events", 20_000)
    weight, step = weight_follow_up(columns)
    for rows, tolerance in [(columns["ward"] >= 0, 0.04), (columns["ward"] == 0, 0.12)]:
        observed = weight[rows] @ (columns["outcome"][rows] == 1)
        assert observed == pytest.approx(weight[rows] @ columns["risk"][rows], rel=tolerance)
    earlier_weight, earlier_step = weight_follow_up(alarm_designs.extract_rows(columns, 700))
    rows = np.flatnonzero(earlier_weight)
    assert (
        700 - alarm_designs.HORIZON - 50 < earlier_step[rows].max() <= 700 - alarm_designs.HORIZON
    )
    assert weight[rows] == pytest.approx(earlier_weight[rows])
    assert (step[rows] == earlier_step[rows]).all()


def test_prevalence_weights_use_the_rows_so_far():
    is_event, step = np.array([1, 0, 0, 0, 1, 0], bool), np.array([0, 1, 1, 1, 2, 2])
    weight = compute_prevalence_weights(Design(6), is_event, step, 0.1)
    assert weight == pytest.approx([0, 1.2, 1.2, 1.2, 0.3, 1.35])


def test_the_reference_errors_agree_with_statsmodels():
    columns = draw_columns("reference of 12 months")
    design, monitored = build_monitored_rows(columns)
    fitted, errors = fit_reference(design, monitored, [np.arange(design.row_count)], 900)
    is_reference, basis = columns["day"] < 900, sm.add_constant(logit(columns["risk"]))
    expected = sm.Logit(columns["outcome"][is_reference], basis[is_reference]).fit(disp=0)
    assert fitted.log_odds == pytest.approx(basis @ expected.params, abs=0.05)
    assert errors[0, 1] == pytest.approx(expected.bse[1] / expected.params[1], rel=0.02)


def test_a_margin_restores_the_mean_crossing_probability():
    standard_error, effect_size, log_limit = 0.05, 0.7, 10
    margin = compute_margins(standard_error, effect_size)
    error = standard_error * norm.ppf((np.arange(100_000) + 0.5) / 100_000)
    probability = np.exp(-log_limit * (1 + 2 * (margin - error) / effect_size)).mean()
    assert probability == pytest.approx(np.exp(-log_limit), rel=0.01)
