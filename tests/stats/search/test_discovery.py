"""`discover_errors` against simulated truths and statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit

from benchmarks.audit_study import DESIGNS, AuditScenario, simulate_audit_data, simulate_audits
from calcheck.stats.design import Design
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.outcomes.counted import CountedDesign
from calcheck.stats.sample import Sample
from calcheck.stats.search.discovery import discover_errors
from calcheck.stats.search.features import Feature


def simulate(*arguments, **keywords):
    scenario = AuditScenario(*arguments, covariate_count=5, **keywords)
    return simulate_audit_data(scenario, np.random.default_rng(0))[:2]


def discover(is_event, risk, *columns, sampling=None, **keywords):
    sample = Sample.from_arrays(Outcome(is_event), risk, sampling or Design(len(risk)))
    features = [Feature(f"x{index}", values) for index, values in enumerate(columns)]
    return discover_errors([sample], [features], **keywords)


def test_odds_ratio_matches_logistic_regression():
    samples, features = simulate(20_000, "two conditions", 3)
    found = discover_errors(samples, features)
    (subgroup,) = found.subgroups
    is_event, risk = samples[0].outcome.is_event, samples[0].risk
    matrix = np.column_stack([np.ones(len(risk)), logit(risk), subgroup.rows])
    expected = np.exp(sm.Logit(is_event, matrix).fit(disp=0).params[-1])
    assert subgroup.odds_ratio.estimate == pytest.approx(expected, rel=0.03)
    assert subgroup.observed.estimate == pytest.approx(is_event[subgroup.rows].mean())
    assert subgroup.corrected_risk.mean() == pytest.approx(subgroup.observed.estimate, abs=1e-3)
    assert sorted(profile.feature_index for profile in found.profiles) == [0, 2]
    assert not found.trends


@pytest.mark.parametrize("design", DESIGNS)
def test_subgroup_is_found_in_each_design(design):
    found = discover_errors(*simulate(12_000, "two conditions", 5, design))
    (subgroup,) = found.subgroups
    assert {condition.feature_index for condition in subgroup.conditions} == {0, 2}
    assert subgroup.odds_ratio.compare_to(5) == 0
    assert found.detection_limits[0.2] < found.detection_limits[0.05] < 5


@pytest.mark.parametrize(
    ("error", "design"),
    [("shared curve", "simple"), ("shared step", "one predictor"), ("none", "censoring")],
)
def test_shared_error_and_uneven_censoring_are_no_finding(error, design):
    found = discover_errors(*simulate(50_000, error, design=design, correlation=0.9))
    assert (found.subgroups, found.trends) == ([], [])


@pytest.mark.parametrize(
    ("error", "odds_ratio", "shape"),
    [
        ("line", 1.5, "increasing"),
        ("line", 0.7, "decreasing"),
        ("parabola", 1.3, "u_shaped"),
        ("parabola", 0.7, "inverted_u"),
    ],
)
def test_smooth_error_is_one_trend(error, odds_ratio, shape):
    found = discover_errors(*simulate(20_000, error, odds_ratio))
    (trend,) = found.trends
    power = 1 if error == "line" else 2
    assert (trend.feature_index, trend.shape, found.subgroups) == (2, shape, [])
    assert trend.odds_ratio.compare_to(odds_ratio ** (trend.high**power - trend.low**power)) == 0


def test_step_is_one_rule_and_its_profile_shows_it():
    rng = np.random.default_rng(1)
    risk, x = expit(rng.normal(-1, 1, 30_000)), rng.normal(size=30_000)
    found = discover(rng.random(30_000) < expit(logit(risk) + (x >= 0.5)), risk, x)
    ((condition,),) = [subgroup.conditions for subgroup in found.subgroups]
    first, *_, last = found.profiles[0].points
    assert (condition.lower, found.trends) == (0.5, [])
    assert last.odds_ratio.estimate / first.odds_ratio.estimate == pytest.approx(np.e, rel=0.2)


def test_errors_in_both_tails_are_reported_as_the_tails():
    rng = np.random.default_rng(5)
    risk, x = expit(rng.normal(-1, 1, 20_000)), rng.uniform(0, 100, 20_000)
    found = discover(rng.random(20_000) < expit(logit(risk) + 2 * (abs(x - 50) >= 45)), risk, x)
    bounds = {(c.lower, c.upper) for subgroup in found.subgroups for c in subgroup.conditions}
    assert (bounds, found.trends) == ({(None, 5), (95, None)}, [])


def test_additive_trends_are_not_reported_as_a_rule():
    rng = np.random.default_rng(2)
    risk, x = expit(rng.normal(-1, 1, 20_000)), rng.normal(size=(3, 20_000))
    found = discover(rng.random(20_000) < expit(logit(risk) + 0.3 * x.sum(axis=0)), risk, *x)
    assert (len(found.trends), found.subgroups) == (3, [])


def test_tolerance_omits_a_smaller_error():
    data = simulate(40_000, "one condition", 3)
    assert discover_errors(*data, tolerance=1.5).subgroups[0].odds_ratio.lower > 1.5
    found = discover_errors(*data, tolerance=3)
    assert (found.subgroups, found.trends) == ([], [])
    assert found.detection_limits[0.05] > 3


def test_table_of_counts_equals_its_expanded_rows():
    rng = np.random.default_rng(3)
    risk, x = rng.choice([0.1, 0.2, 0.4], 9000), rng.integers(2, size=9000).astype(float)
    is_event = rng.random(9000) < expit(logit(risk) + x)
    cells, count = np.unique([is_event, risk, x], axis=1, return_counts=True)
    sampling = CountedDesign.from_counts(count.astype(float))
    (counted,) = discover(cells[0] == 1, *cells[1:], sampling=sampling).subgroups
    rows = np.repeat(cells, count, axis=1)
    (expanded,) = discover(rows[0] == 1, *rows[1:]).subgroups
    assert counted.odds_ratio.to_tuple() == pytest.approx(expanded.odds_ratio.to_tuple())
    assert counted.observed.to_tuple() == pytest.approx(expanded.observed.to_tuple())


@pytest.mark.parametrize("risks", [[0.3], [0.1, 0.4], [0, 0.2, 0.3, 1]])
def test_subgroup_without_events_is_found_with_few_distinct_predictions(risks):
    rng = np.random.default_rng(4)
    risk, x = rng.choice(risks, 3000), np.where(rng.random(3000) < 0.15, np.nan, 1.0)
    (subgroup,) = discover((rng.random(3000) < risk) & (x == 1), risk, x).subgroups
    assert subgroup.observed.estimate == 0
    assert subgroup.odds_ratio.upper < 0.5


@pytest.mark.parametrize("event_count", [0, 1, 5])
def test_tiny_sample_has_no_finding_and_no_detection_limit(event_count):
    found = discover(np.arange(10) < event_count, np.linspace(0.1, 0.9, 10), np.arange(10.0))
    assert not found.subgroups
    assert list(found.detection_limits.values()) == [None] * 3


@pytest.mark.slow
@pytest.mark.parametrize("design", ["simple", "weights", "repeated rows", "censoring"])
def test_false_findings_are_at_most_five_percent(design):
    scenario = AuditScenario(1500, design=design, mean_log_odds=-3, covariate_count=8)
    assert simulate_audits(scenario, 100)["any"] <= 0.05
