"""The coverage of pooled intervals, for the true mean and for a new centre's true value."""

from itertools import repeat
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from benchmarks.tables import format_markdown_table
from calcheck.stats.design import Design
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.pooling.pool import POOLING_MODELS
from calcheck.stats.pooling.pool import pool_measures as pool_centres
from calcheck.stats.sample import Sample


class CentreScenario(NamedTuple):
    """Centres whose true calibration intercept and slope vary. Their sizes vary fourfold."""

    centre_count: int
    median_row_count: int
    log_odds: float
    intercept_sd: float
    slope_sd: float
    kind: str = "plain"
    slope: float = 1
    seed: int = 1

    def __str__(self):
        return (
            f"{self.centre_count} x {self.median_row_count}, {expit(self.log_odds):.0%}, "
            f"slope {self.slope}, SDs {self.intercept_sd} and {self.slope_sd}, {self.kind}"
        )

    def draw_coefficients(self, rng, count):
        """Return the true intercept and slope of `count` centres, drawn from `rng`."""
        return rng.normal([0, self.slope], [self.intercept_sd, self.slope_sd], (count, 2))

    def compute_true_risk(self, intercept, slope, deviation):
        """Return the risk for `intercept` and `slope` at `deviation` from the mean log odds."""
        return expit(self.log_odds + intercept + slope * deviation)

    def draw_samples(self, rng):
        """Return a sample for each centre, drawn from `rng`."""
        return [
            self.draw_sample(rng, *line) for line in self.draw_coefficients(rng, self.centre_count)
        ]

    def draw_sample(self, rng, intercept, slope):
        """Return the sample of a centre with `intercept` and `slope`, drawn from `rng`."""
        row_count = int(self.median_row_count * 2 ** rng.uniform(-1, 1))
        patient = np.arange(row_count)
        if self.kind == "repeated":  # A patient's rows are copies, the strongest dependence.
            patient = np.repeat(patient, rng.integers(1, 6, row_count))
        deviation, uniform = rng.normal(size=row_count)[patient], rng.random(row_count)[patient]
        outcome, weight = (
            uniform < self.compute_true_risk(intercept, slope, deviation),
            np.ones(len(patient)),
        )
        if self.kind == "weighted":
            weight = rng.lognormal(0, 0.7, row_count)
        if self.kind == "case-control":
            weight = np.where(outcome, 1.0, 5.0)
            is_sampled = rng.random(row_count) < 1 / weight
            outcome, deviation, weight, patient = (
                column[is_sampled] for column in (outcome, deviation, weight, patient)
            )
        design = Design.from_arrays(len(outcome), weight, patient)
        return Sample.from_arrays(Outcome(outcome), expit(self.log_odds + deviation), design)

    def compute_true_values(self, count=4000):
        """Return each measure's true value in `count` centres, by numerical integration."""
        deviation = np.linspace(-5, 5, 201)
        density = np.exp(-(deviation**2) / 2) / np.exp(-(deviation**2) / 2).sum()
        intercept, slope = self.draw_coefficients(np.random.default_rng(0), count // 2).T
        # Antithetic draws make the mean intercept and slope exact.
        intercept, slope = np.r_[intercept, -intercept], np.r_[slope, 2 * self.slope - slope]
        events = density * self.compute_true_risk(intercept[:, None], slope[:, None], deviation)
        rate, non_events, shifts = events.sum(axis=1), density - events, np.linspace(-6, 6, 1201)
        rates = self.compute_true_risk(shifts[:, None], 1, deviation) @ density
        concordance = (events * (non_events.cumsum(axis=1) - non_events / 2)).sum(axis=1)
        return {
            "intercept": np.interp(rate, rates, shifts),
            "slope": slope,
            "oe_ratio": rate / (self.compute_true_risk(0, 1, deviation) @ density),
            "auc": concordance / (rate * (1 - rate)),
        }


SCENARIOS = [
    CentreScenario(5, 2000, -1.5, 0, 0),
    CentreScenario(5, 2000, -1.5, 0.1, 0.07),
    CentreScenario(5, 2000, -1.5, 0.5, 0.25),
    CentreScenario(20, 200, -2, 0.3, 0.15),
    CentreScenario(100, 50, -3.5, 0, 0),
    CentreScenario(100, 50, -3.5, 0.5, 0.25),
    CentreScenario(30, 80, -3, 0.4, 0.2, "repeated"),
    CentreScenario(30, 100, -3, 0.4, 0.2, "weighted"),
    CentreScenario(30, 300, -4, 0.4, 0.2, "case-control"),
]
# These were first run once the method was fixed.
HOLDOUT_SCENARIOS = [
    CentreScenario(7, 1000, 0, 0.3, 0.1, slope=0.6, seed=2),
    CentreScenario(6, 1500, -2.5, 0.2, 0.2, "repeated", 1.3, seed=3),
    CentreScenario(12, 500, -2, 0, 0, "case-control", 0.8, seed=4),
    CentreScenario(60, 25, -1.5, 0.8, 0.1, slope=0.7, seed=5),
]
_SCALES = {None: np.asarray, "log": np.log, "logit": logit}


def simulate_pooling(scenario, run_count):
    """Return, by measure, statistics over `run_count` runs of `scenario`.

    They are the coverage of the mean and of a new centre, the bias, and the median width.
    """
    rng = np.random.default_rng(scenario.seed)
    results = [
        pool_centres(scenario.draw_samples(rng), confidence_level=0.95) for _ in range(run_count)
    ]
    summary = {}
    for measure, values in scenario.compute_true_values().items():
        model = POOLING_MODELS[measure]
        truth = model.inverse_link(_SCALES[model.scale](values).mean())
        estimate, lower, upper, _, low, high = np.array(
            [
                [*vars(result[measure].mean).values(), *vars(result[measure].new_centre).values()]
                for result in results
            ],
            float,
        ).T
        summary[measure] = (
            np.mean((lower <= truth) & (truth <= upper)),
            np.mean((low[:, None] <= values) & (values <= high[:, None])),
            np.nanmean(estimate) - truth,
            np.nanmedian(upper - lower),
        )
    return summary


def print_centre_table(executor, run_count):
    scenarios = SCENARIOS + HOLDOUT_SCENARIOS
    rows = [
        [scenario, *("{:.0%}, {:.0%} ({:+.3f}, {:.2f})".format(*cell) for cell in summary.values())]
        for scenario, summary in zip(
            scenarios, executor.map(simulate_pooling, scenarios, repeat(run_count)), strict=True
        )
    ]
    print(format_markdown_table(["Scenario", "Intercept", "Slope", "O:E ratio", "AUC"], rows))
