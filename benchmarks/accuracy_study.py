"""Coverage of sensitivity and its companions: `python -m benchmarks.accuracy_study [RUNS]`."""

import sys

import numpy as np

from benchmarks.tables import format_markdown_table
from calcheck.messages.decisions import ACCURACY_LABELS
from calcheck.stats.design import Design
from calcheck.stats.measures.net_benefit import DecisionAnalysis
from calcheck.stats.numerics import expit
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.outcomes.known_prevalence import KnownPrevalenceDesign
from calcheck.stats.sample import Sample

THRESHOLDS = np.array([0.05, 0.15, 0.4])
_METHOD_SUFFIXES = ("sensitivity", "specificity", "ppv", "npv", "treated_proportion")


def compute_risk(score):
    """Return the true risk at the standard normal `score`."""
    return expit(-2.3 + 1.2 * score)


def compute_true_values():
    """Return the event rate and each accuracy measure by threshold, by numerical integration."""
    score = np.linspace(-8, 8, 200_001)
    density = np.exp(-(score**2) / 2)
    density /= density.sum()
    events = density * compute_risk(score)
    non_events, is_treated = density - events, compute_risk(score) >= THRESHOLDS[:, None]
    proportions = [
        is_treated @ events / events.sum(),
        ~is_treated @ non_events / non_events.sum(),
        is_treated @ events / (is_treated @ density),
        ~is_treated @ non_events / (~is_treated @ density),
        is_treated @ density,
    ]
    return events.sum(), np.array(proportions)


EVENT_RATE, TRUE_ACCURACY = compute_true_values()


def simulate_patients(rng, row_count):
    """Return the risks and outcomes of `row_count` patients, drawn from `rng`."""
    risk = compute_risk(rng.normal(size=row_count))
    return risk, rng.random(row_count) < risk


def draw_plain_sample(rng):
    """Return 300 independent patients from `rng`."""
    risk, event = simulate_patients(rng, 300)
    return Sample.from_arrays(Outcome(event), risk, Design.from_arrays(300))


def draw_weighted_sample(rng):
    """Return about 300 patients from `rng`, with outcome-dependent sampling weights."""
    risk, event = simulate_patients(rng, 2500)
    sampling_probability = np.where(event, 0.4, 0.08) * rng.choice([0.5, 1.5], 2500)
    selected = rng.random(2500) < sampling_probability
    return Sample.from_arrays(
        Outcome(event[selected]),
        risk[selected],
        Design.from_arrays(selected.sum(), 1 / sampling_probability[selected]),
    )


def draw_clustered_sample(rng):
    """Return 150 patients from `rng`, each with 1 to 7 correlated rows."""
    patient = np.arange(150).repeat(rng.integers(1, 8, 150))
    risk = compute_risk(
        0.9 * rng.normal(size=150)[patient] + 0.19**0.5 * rng.normal(size=len(patient))
    )
    event = rng.random(150)[patient] < risk
    return Sample.from_arrays(Outcome(event), risk, Design.from_arrays(len(patient), None, patient))


def draw_case_control_sample(rng):
    """Return 80 cases and 80 controls from `rng`, weighted to the known prevalence."""
    risk, event = simulate_patients(rng, 1500)
    selected = np.r_[np.flatnonzero(event)[:80], np.flatnonzero(~event)[:80]]
    design = KnownPrevalenceDesign.from_sampling(
        Design.from_arrays(len(selected)), event[selected], EVENT_RATE
    )
    return Sample.from_arrays(Outcome(event[selected]), risk[selected], design)


def draw_censored_sample(rng):
    """Return 500 patients from `rng`, whose censoring depends on their risk."""
    risk, _ = simulate_patients(rng, 500)
    time, censoring_time = rng.exponential(-1 / np.log1p(-risk)), rng.exponential(1 / (0.4 + risk))
    outcome = CensoredOutcome.from_follow_up(
        np.minimum(time, censoring_time),
        time < censoring_time,
        np.zeros(500, bool),
        horizon=1,
        score=risk,
        by_risk=True,
    )
    return Sample.from_arrays(outcome, risk, Design.from_arrays(500))


SCENARIOS = {
    "300 patients": draw_plain_sample,
    "About 300, weights up to 15 times apart": draw_weighted_sample,
    "150 patients with 1 to 7 rows": draw_clustered_sample,
    "80 cases and 80 controls": draw_case_control_sample,
    "500, censored by risk": draw_censored_sample,
}


def simulate_coverage(draw_sample, run_count):
    """Return each measure's range of coverage over the thresholds, as text.

    It uses those of `run_count` samples from `draw_sample` in which the measure is defined.
    """
    rng = np.random.default_rng(14)
    decisions = (
        DecisionAnalysis(draw_sample(rng), THRESHOLDS, confidence_level=0.95)
        for _ in range(run_count)
    )
    intervals = np.array(
        [[getattr(run, f"estimate_{key}")() for key in _METHOD_SUFFIXES] for run in decisions]
    )
    value, lower, upper = np.moveaxis(intervals, 2, 0)
    is_covered = (lower <= TRUE_ACCURACY) & (upper >= TRUE_ACCURACY)
    coverage = is_covered.sum(axis=0) / np.isfinite(value).sum(axis=0)
    return [f"{row.min():.1%} to {row.max():.1%}" for row in coverage]


if __name__ == "__main__":
    run_count = int(sys.argv[1]) if sys.argv[1:] else 1000
    rows = [
        [name, *simulate_coverage(draw_sample, run_count)]
        for name, draw_sample in SCENARIOS.items()
    ]
    print(format_markdown_table(["Sample", *ACCURACY_LABELS], rows))
