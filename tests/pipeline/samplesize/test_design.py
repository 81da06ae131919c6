"""Planning under censoring, repeated rows and weights."""

from pathlib import Path

import numpy as np
import pytest

import calcheck
from benchmarks.update_and_plan_study import PLANNED_STUDIES, PlannedStudy, simulate_designed_plan
from tests.support import list_codes, simulate, write_csv


def list_effects(plan):
    return [criterion.design_effect for criterion in vars(plan.criteria).values() if criterion]


def write_censored_pilot():
    pilot = PlannedStudy(censoring_hazard=1).draw_arguments(np.random.default_rng(1), 2000)
    path = write_csv(risk=pilot["prediction"], outcome=pilot["outcome"], years=pilot["follow_up"])
    return pilot, (path, "--follow-up", "years", "--at", 1)


def test_a_censored_pilot_predicts_its_own_intervals(run_json):
    pilot, arguments = write_censored_pilot()
    plan = run_json(*arguments, "--n", 2000, command="samplesize")
    metrics = calcheck.assess(**pilot, draws=100).metrics
    for key in ("oe_ratio", "intercept", "slope", "auc"):
        interval = getattr(metrics, key)
        expected = pytest.approx(interval.upper - interval.lower, rel=0.1)
        assert plan["criteria"][key]["width"] == expected
    is_observed = (pilot["outcome"] == 1) & (pilot["follow_up"] <= 1)
    assert plan["events"] == is_observed.sum()
    assert plan["design"]["censoring_source"] == "pilot"


def test_censoring_needs_exactly_one_source(run_refused):
    _, arguments = write_censored_pilot()
    message = run_refused(*arguments, "--censoring-rate", 0.2, command="samplesize")
    assert "cannot be combined with --follow-up" in message
    Path("calcheck.yaml").write_text("follow_up: years\nat: 5")
    assert "Add --censoring-rate" in run_refused(
        "--prevalence", 0.1, "--auc", 0.8, command="samplesize"
    )


def test_stated_censoring_of_a_rare_outcome_matches_the_closed_form():
    # Events are then uniform in time, so the effect is the mean of exp(hazard * time).
    plan = calcheck.samplesize(np.linspace(1e-4, 3e-4, 200), censoring_rate=0.5, threshold=2e-4)
    assert list_effects(plan)[:3] == pytest.approx([1 / np.log(2)] * 3, rel=0.002)
    assert plan.events == pytest.approx(plan.n * 2e-4 * 0.5 / np.log(2), rel=0.002)
    assert "exponential and independent" in plan.protocol


def test_duplicated_rows_add_no_precision():
    outcome, risk = simulate(3000, mean=-1, sd=1)
    single = calcheck.samplesize(risk, outcome=outcome)
    patient = np.arange(3000).repeat(3)
    repeated = calcheck.samplesize(risk[patient], outcome=outcome[patient], id=patient)
    assert repeated.criteria.slope.design_effect == pytest.approx(1)
    assert repeated.n == pytest.approx(single.n, rel=0.01)
    assert repeated.rows == 3 * repeated.n
    assert f"{repeated.rows:,} rows" in repeated.protocol


@pytest.mark.slow
def test_weights_without_outcomes_give_kishs_design_effect():
    _, risk = simulate(20_000, mean=-1, sd=1)
    weight = np.tile([0.5, 2.5], 10_000)
    plan = calcheck.samplesize(risk, weight=weight, threshold=0.3)
    expected = np.mean(weight**2) / weight.mean() ** 2
    assert list_effects(plan)[1:] == pytest.approx([expected] * 4, rel=0.03)


@pytest.mark.slow
def test_repeated_rows_without_outcomes_assume_maximal_correlation():
    _, risk = simulate(5000, mean=-1, sd=1)
    plan = calcheck.samplesize(risk.repeat(2), id=np.arange(5000).repeat(2))
    assert plan.criteria.slope.design_effect == pytest.approx(1)
    assert "outcome_correlation_assumed" in list_codes(plan.notes)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["Heavy censoring, stated", "Repeated rows, pilot", "Weights, pilot"]
)
def test_studies_of_the_planned_size_reach_the_target_widths(name):
    ratios = simulate_designed_plan(PLANNED_STUDIES[name], 12, seed=3)
    assert list(ratios.values()) == pytest.approx([1] * 5, abs=0.1)


def test_sampling_units_need_a_pilot_with_outcomes():
    _, risk = simulate(200)
    with pytest.raises(calcheck.CalcheckError, match="needs events and non-events"):
        calcheck.samplesize(risk, psu=np.arange(200) % 20)
