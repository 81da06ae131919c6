"""Coverage under a known prevalence: `python -m benchmarks.case_control_study [RUNS]`."""

import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import calcheck
from calcheck.results.assessment import Assessment
from calcheck.stats.arrays import Floats
from calcheck.stats.estimate import Estimate
from calcheck.stats.numerics import expit

_THRESHOLD = 0.05
_POPULATION_SIZE = 10**9
_MEASURES = ("intercept", "oe_ratio", "slope", "auc", "brier")


class Scenario(NamedTuple):
    """The true log odds are `intercept` + `slope` x the predicted ones, at `grid_size` points."""

    case_count: int
    control_count: int
    intercept: float
    slope: float
    grid_size: int = 2001


SCENARIOS = {
    "Calibrated, 250 + 250": Scenario(250, 250, 0, 1),
    "Overfitted, 100 + 400": Scenario(100, 400, -0.6, 0.7),
    "Points score, 300 + 300": Scenario(300, 300, 0.4, 1, grid_size=7),
}


def _collect_estimates(model: Assessment) -> dict[str, Estimate]:
    estimates = {name: getattr(model.metrics, name) for name in (*_MEASURES, "ici")}
    return estimates | {
        "net benefit": model.net_benefit[0].model,
        "subgroup intercept": model.subgroups[0].metrics.intercept,
    }


def _iter_coverage(scenario: Scenario, run_count: int) -> Iterator[dict[str, float]]:
    """Yield, for each of `run_count` samples, whether each interval covers the true value."""
    z = np.linspace(-1, 1, scenario.grid_size) * (4 if scenario.grid_size > 10 else 2.5)
    log_odds, density = -3.5 + 1.2 * z, np.exp(-(z**2) / 2) / np.exp(-(z**2) / 2).sum()
    risk, true_risk = expit(log_odds), expit(scenario.intercept + scenario.slope * log_odds)
    joint_probabilities, rng = (
        (density * true_risk, density * (1 - true_risk)),
        np.random.default_rng(2027),
    )
    prevalence = float(joint_probabilities[0].sum())

    def assess_counts(count: Floats, **settings: float) -> Assessment:
        return calcheck.assess(
            np.repeat([1, 0], len(z)),
            np.tile(risk, 2),
            count=count,
            by=np.tile(np.arange(len(z)) % 2, 2),
            threshold=[_THRESHOLD],
            draws=300,
            **settings,
        ).models[0]

    true_values = _collect_estimates(
        assess_counts(np.rint(np.concatenate(joint_probabilities) * _POPULATION_SIZE))
    )
    true_values["ici"] = Estimate(float(density @ np.abs(true_risk - risk)))
    for _ in range(run_count):
        counts = [
            rng.multinomial(n, p / p.sum())
            for n, p in zip(scenario, joint_probabilities, strict=False)
        ]
        model = assess_counts(
            np.concatenate(counts).astype(float), population_prevalence=prevalence
        )
        covered = {
            name: float(
                value.lower is not None and not value.compare_to(true_values[name].estimate or 0)
            )
            for name, value in _collect_estimates(model).items()
        }
        curve = model.curve
        assert curve
        decile_indices = np.searchsorted(density.cumsum(), np.linspace(0.1, 0.9, 9))
        lower, upper = (
            np.interp(risk[decile_indices], curve.predicted, x) for x in (curve.lower, curve.upper)
        )
        yield covered | {
            "band": float(
                np.mean((lower <= true_risk[decile_indices]) & (true_risk[decile_indices] <= upper))
            )
        }


def main(run_count: int) -> None:
    """Print the coverage of 95% intervals over `run_count` samples of each scenario."""
    for name, scenario in SCENARIOS.items():
        results = list(_iter_coverage(scenario, run_count))
        cells = (f"{key} {np.mean([run[key] for run in results]):.0%}" for key in results[0])
        print(f"{name}: {', '.join(cells)}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300)
