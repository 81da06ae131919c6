"""The coverage of intervals and of the band when outcomes are censored."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import repeat
from zlib import crc32

import numpy as np
from scipy.special import expit

from benchmarks.scenarios import compute_true_measures
from benchmarks.tables import format_markdown_table
from calcheck.assessment.single_sample import build_estimation_context
from calcheck.settings.fields import Settings
from calcheck.stats.design import Design
from calcheck.stats.measures.inference import estimate_measure
from calcheck.stats.measures.net_benefit import DecisionAnalysis
from calcheck.stats.measures.registry import MEASURES
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.sample import Sample

KEYS = ("oe_ratio", "intercept", "slope", "auc", "brier", "brier_scaled", "net_benefit", "ici")
# How the hazard of censoring changes with one SD of the predicted log odds, on the log scale.
DEPENDENCE = {"unrelated": 0, "high risks leave": 0.5, "low risks leave": -0.5}
THRESHOLD = 0.25


@dataclass(frozen=True)
class CensoringScenario:
    """`n` patients, with `censored_proportion` censored before a horizon of 1.

    `slope` is the true calibration slope, and `kind` is a key of `DEPENDENCE`.
    """

    n: int
    censored_proportion: float
    kind: str
    slope: float = 0.8
    competing: float = 0

    def __str__(self):
        competing = ", competing events" if self.competing else ""
        return f"n = {self.n:,}, {self.censored_proportion:.0%} censored, {self.kind}{competing}"

    def compute_risks(self, score):
        """Return the predicted and the true risk by the horizon at `score`."""
        return expit(-1.2 + score), expit(-1.2 + self.slope * score)

    def draw_patients(self, rng, row_count):
        """Return follow-up, status (0, 1 or 2) and prediction for `row_count` rows from `rng`."""
        score = rng.normal(size=row_count)
        risk, true_risk = self.compute_risks(score)
        status = np.where(
            rng.random(row_count) < true_risk, 1, 2 * (rng.random(row_count) < self.competing)
        )
        event_time = np.where(status > 0, rng.random(row_count), 2)
        unscaled_time = rng.exponential(size=row_count) / np.exp(DEPENDENCE[self.kind] * score)
        # The hazard that censors the requested proportion.
        hazard = np.quantile(unscaled_time / np.minimum(event_time, 1), self.censored_proportion)
        censoring_time = unscaled_time / hazard
        status = np.where(censoring_time < event_time, 0, status)
        return np.minimum(event_time, censoring_time), status, risk


SCENARIOS = [
    *(
        CensoringScenario(n, proportion, kind)
        for n in (700, 5000)
        for proportion in (0.3, 0.7)
        for kind in DEPENDENCE
    ),
    *(CensoringScenario(1500, 0.5, kind, slope=1, competing=0.3) for kind in DEPENDENCE),
]


def simulate_censored_coverage(scenario, run_count):
    """Return each interval's coverage in `run_count` runs of `scenario`, and the band's mean."""
    rng, covered = np.random.default_rng(crc32(str(scenario).encode())), defaultdict(list)
    predicted, true_risk = scenario.compute_risks(rng.normal(size=400_000))
    true_values = compute_true_measures(predicted, true_risk, THRESHOLD)
    true_values["ici"] = round(np.abs(true_risk - predicted).mean(), 9)
    for run in range(run_count):
        time, status, risk = scenario.draw_patients(rng, scenario.n)
        outcome = CensoredOutcome.from_follow_up(
            time, status == 1, status == 2, horizon=1, score=risk, by_risk=True
        )
        context = build_estimation_context(
            Sample.from_arrays(outcome, risk, Design(scenario.n)), Settings(seed=run, draws=400)
        )
        table = context.sample.table
        truth = scenario.compute_risks(table.log_odds + 1.2)[1]
        decisions = DecisionAnalysis(context.sample, np.array([THRESHOLD]), confidence_level=0.95)
        for key in KEYS:
            value = (
                decisions.estimate_net_benefit().get_estimate(0)
                if key == "net_benefit"
                else estimate_measure(MEASURES[key], context).interval
            )
            covered[key].append(value.lower is not None and not value.compare_to(true_values[key]))
        _, lower, upper = context.curve.predict_with_band(table, 0.95)
        covered["band"].append(np.mean((lower <= truth) & (truth <= upper)))
    return {key: np.mean(values) for key, values in covered.items()}


def print_censoring_table(executor, run_count):
    results = executor.map(simulate_censored_coverage, SCENARIOS, repeat(run_count))
    rows = [
        [scenario, *(f"{value:.0%}" for value in coverage.values())]
        for scenario, coverage in zip(SCENARIOS, results, strict=True)
    ]
    print(format_markdown_table(["Scenario", *KEYS, "band"], rows))
