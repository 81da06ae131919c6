"""The coverage and width of the intervals that do not come from the calibration curve."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cache
from zlib import crc32

import numpy as np

from benchmarks.scenarios import Scenario, compute_true_measures
from calcheck.assessment.single_sample import build_estimation_context
from calcheck.settings.fields import Settings
from calcheck.stats.measures.ece import compute_grouped_rates
from calcheck.stats.measures.event_rate import estimate_event_rate
from calcheck.stats.measures.inference import estimate_measure, estimate_paired_difference
from calcheck.stats.measures.net_benefit import DecisionAnalysis, estimate_net_benefit_difference
from calcheck.stats.measures.registry import MEASURES
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.sample import Sample
from calcheck.stats.undefined import UndefinedError

STUDIED_MEASURES = {
    key: measure
    for key, measure in MEASURES.items()
    if measure.has_interval and key not in {"ici", "e50", "e90", "emax", "brier_uncertainty"}
}
SETTINGS = Settings(draws=400)
SMALL_RATES = (0.02, 0.05, 0.1, 0.2, 0.4)


class IntervalTrials:
    """One interval over many runs.

    Each of `runs` is an estimate, its limits, the truth, and the rarer outcome's patient count.
    """

    def __init__(self, runs):
        self.runs = np.array(runs, float).reshape(-1, 5)
        self.estimate, self.lower, self.upper, self.truth, self.patient_count = self.runs.T
        self.has_interval = ~np.isnan(self.lower + self.upper)

    def select_runs(self, mask):
        """Return the trials where `mask` is true."""
        return IntervalTrials(self.runs[mask])

    @property
    def miss_rates(self):
        """The proportions of runs whose interval lies below, and above, the truth."""
        return np.mean([self.upper < self.truth - 1e-9, self.lower > self.truth + 1e-9], axis=1)

    @property
    def coverage(self):
        """The proportion of runs that cover the truth. A run without an interval does not."""
        return self.has_interval.mean() - self.miss_rates.sum()

    @property
    def width(self):
        """The mean width divided by 2 x 1.96 times the estimates' root mean squared error."""
        error = np.sqrt(np.nanmean((self.estimate - self.truth) ** 2))
        return np.nanmean(self.upper - self.lower) / (2 * 1.96 * error)


def simulate_intervals(scenario, run_count, measures=STUDIED_MEASURES, *, decisions=True):
    """Return `IntervalTrials` by name, over `run_count` samples of `scenario`.

    They cover `measures`, and the decision measures if `decisions`.
    """
    rng = np.random.default_rng(crc32(str(scenario).encode()))
    return _run_trials([scenario] * run_count, rng, measures, decisions)


def simulate_small_sample_intervals(
    kind, shapes, run_count, measures=STUDIED_MEASURES, *, decisions=True
):
    """Return `simulate_intervals` for samples of `kind` and `shapes`, with 5 to 200 rows.

    The `run_count` sample sizes are uniform on the log scale.
    """
    rng = np.random.default_rng(crc32(f"{kind}{shapes}".encode()))
    sizes = np.rint(np.exp(rng.uniform(np.log(5), np.log(200), run_count))).astype(int)
    scenarios = [Scenario(n, rng.choice(SMALL_RATES), rng.choice(shapes), kind) for n in sizes]
    return _run_trials(scenarios, rng, measures, decisions)


def remove_patient_minimums(measures):
    """Return copies of `measures` that give limits for any patient count."""
    return {
        key: replace(measure, min_minority_count=0, min_sandwich_minority_count=0)
        for key, measure in measures.items()
    }


def build_model_contexts(study):
    """Return the estimation contexts of the model and the rival in `study`."""
    outcome, design = Outcome(study.outcome), study.design
    return [
        build_estimation_context(Sample.from_arrays(outcome, risk, design), SETTINGS)
        for risk in (study.risk, study.rival)
    ]


def _run_trials(scenarios, rng, measures, decisions):
    runs = defaultdict(list)
    for scenario in scenarios:
        study = scenario.draw_study(rng)
        model, rival = build_model_contexts(study)
        intervals = _estimate_measures(measures, model, rival)
        true_values = _compute_true_values(replace(scenario, n=0))
        if decisions:
            intervals |= _estimate_decision_measures(model, rival, scenario.rate)
        if "ece" in measures:
            true_values = true_values | _compute_true_group_values(model, study)
            groups = model.compute_once(compute_grouped_rates).to_risk_groups(model.critical_value)
            intervals["top_risk_group"] = groups[-1].observed
        patient_count = model.sample.design.effective_minority_count
        for name, value in intervals.items():
            runs[name].append(
                [value.estimate, value.lower, value.upper, true_values[name], patient_count]
            )
    return {name: IntervalTrials(rows) for name, rows in runs.items()}


def _estimate_measures(measures, model, rival):
    intervals = {}
    for key, measure in measures.items():
        with suppress(UndefinedError):
            intervals[key] = estimate_measure(measure, model).interval
            if measure.is_paired:
                intervals[f"{key}_difference"] = estimate_paired_difference(measure, model, rival)
    return intervals


def _estimate_decision_measures(model, rival, threshold):
    sample, confidence_level = model.sample, model.confidence_level
    decisions = DecisionAnalysis(sample, np.array([threshold]), confidence_level=confidence_level)
    difference = estimate_net_benefit_difference(
        sample, rival.sample, threshold, confidence_level=confidence_level
    )
    return {
        "event_rate": estimate_event_rate(sample, confidence_level=confidence_level),
        "net_benefit": decisions.estimate_net_benefit().get_estimate(0),
        "net_benefit_gain": decisions.estimate_gain_over_best_default().get_estimate(0),
        "net_benefit_standardised": decisions.estimate_standardised_benefit().get_estimate(0),
        "net_benefit_difference": difference,
    }


@cache
def _compute_true_values(scenario):
    population, threshold = scenario.build_population_lattice(), scenario.rate
    model, rival = (
        compute_true_measures(risk, population.truth, threshold)
        for risk in (population.risk, population.rival)
    )
    treat_all = (model["event_rate"] - threshold) / (1 - threshold)
    return {
        **model,
        "net_benefit_gain": model["net_benefit"] - max(treat_all, 0),
        "net_benefit_standardised": model["net_benefit"] / model["event_rate"],
        **{f"{name}_difference": model[name] - rival[name] for name in model},
    }


def _compute_true_group_values(context, study):
    """Return the true ECE and top group's risk, for the risk groups of this `study`."""
    group = context.sample.assign_bins(context.compute_once(compute_grouped_rates).starts)
    weight = study.design_columns.get("weight", np.ones(len(group)))
    total, true_events, predicted = (
        np.bincount(group, weight * x) for x in (1, study.truth, study.risk)
    )
    return {
        "ece": np.abs(true_events - predicted).sum() / total.sum(),
        "top_risk_group": true_events[-1] / total[-1],
    }
