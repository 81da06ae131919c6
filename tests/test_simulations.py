"""A quick subset of `make coverage`. Each bound allows for simulation error at this size."""

import numpy as np
import pytest

from benchmarks.interval_study import STUDIED_MEASURES, build_model_contexts, simulate_intervals
from benchmarks.interval_tables import WIDTH_GOAL
from benchmarks.scenarios import Scenario, compute_true_measures
from benchmarks.update_and_plan_study import simulate_plan, simulate_update
from calcheck.stats.measures.inference import estimate_measure
from tests.support import QUICK

pytestmark = pytest.mark.slow

# docs/coverage.md lists these as wider than the goal.
CONSERVATIVE_INTERVALS = {"ece", "net_benefit_difference"}


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario(200, 0.2, "perfect"),
        Scenario(400, 0.1, "wavy", "repeated"),
        Scenario(1000, 0.05, "overfitted", "weighted"),
    ],
    ids=str,
)
def test_interval_coverage_width_and_gate_error_rates(scenario):
    for name, all_trials in simulate_intervals(scenario, 150).items():
        trials = all_trials.select_runs(all_trials.has_interval | (all_trials.patient_count >= 5))
        assert trials.coverage >= 0.88, name
        # A gate at the true value errs exactly when the interval misses on that side.
        assert trials.miss_rates.max() <= 0.09, name
        assert name in CONSERVATIVE_INTERVALS or trials.width <= WIDTH_GOAL, name


def test_intervals_allow_for_unsampled_rows_of_large_weight():
    measures = {key: STUDIED_MEASURES[key] for key in ("average_precision", "brier")}
    scenario = Scenario(1000, 0.01, "perfect", "case-control")
    results = simulate_intervals(scenario, 150, measures, decisions=False)
    for name in ("average_precision", "average_precision_difference", "brier_difference"):
        assert results[name].coverage >= 0.9, name


def test_scaled_brier_lower_limit_rarely_exceeds_the_truth_in_case_control_samples():
    scenario, rng = Scenario(1000, 0.01, "perfect", "case-control"), np.random.default_rng(0)
    population = scenario.draw_population(rng, 500_000)
    truth = compute_true_measures(population.risk, population.truth, 0.5)["brier_scaled"]
    results = [
        estimate_measure(
            STUDIED_MEASURES["brier_scaled"], build_model_contexts(scenario.draw_study(rng))[0]
        )
        for _ in range(150)
    ]
    assert np.mean([result.interval.lower > truth for result in results]) <= 0.05


def test_update_evaluation_covers_the_truth_without_optimism():
    results = simulate_update(Scenario(300, 0.2, "overfitted"), "logistic", 30, **QUICK)
    assert min(results[name].mean() for name in ("intercept", "slope", "ici")) >= 0.85
    for name in ("brier_optimism", "net_benefit_optimism"):
        # Disclosure control withholds a net benefit if 1 to 4 patients cross the threshold.
        optimism = results[name][~np.isnan(results[name])]
        assert len(optimism) >= 20
        assert optimism.mean() < 2.5 * optimism.std() / np.sqrt(len(optimism))


def test_isotonic_update_of_a_calibrated_model_has_no_optimism():
    results = simulate_update(Scenario(200, 0.2, "perfect"), "isotonic", 20, **QUICK)
    assert results["brier_optimism"].mean() < 2.5 * results["brier_optimism"].std() / np.sqrt(20)
    # The verdict needs an interval above 0, which 200 rows give in a minority of samples.
    assert results["worse"].mean() > 0


def test_planned_sample_size_achieves_the_target_width():
    assert list(simulate_plan(0.2, 0.75, 15).values()) == pytest.approx([1] * 5, abs=0.07)
