"""Coverage under `leave_centre_out`: python -m benchmarks.held_out_centre_study [REPLICATIONS].

The truth is the performance of the update fitted to all rows, in the population of centres.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

import calcheck
from calcheck.results.recalibrate import RecalibrateResult
from calcheck.stats.arrays import Floats
from calcheck.stats.estimate import Estimate
from calcheck.stats.numerics import expit

_THRESHOLD, _CENTRE_SIZE, _BETWEEN_SD = 0.2, 300, 0.4
# The number of centres, and the mean intercept and the slope of the true log odds.
_SCENARIOS = [(4, 0.0, 1.0), (4, -0.6, 0.7), (10, -0.6, 0.7)]


def _iter_truths(
    result: RecalibrateResult, intercept: float, slope: float, rng: np.random.Generator
) -> Iterator[tuple[str, Estimate, Floats]]:
    """Yield each interval in `result`, with its true value or its values in new centres."""
    assert result.evaluation
    after, difference = result.evaluation.after, result.evaluation.difference
    log_odds = rng.normal(-1.3, 1, 3000)
    risk = expit(rng.normal(intercept, _BETWEEN_SD, (500, 1)) + slope * log_odds)
    old, new = expit(log_odds), expit(result.recalibrator.update(log_odds, None))
    gain = risk - (1 - risk) * _THRESHOLD / (1 - _THRESHOLD)
    benefit = (gain * (new >= _THRESHOLD)).mean(axis=1)
    brier_change = ((new - risk) ** 2 - (old - risk) ** 2).mean(axis=1)
    benefit_change = benefit - (gain * (old >= _THRESHOLD)).mean(axis=1)
    ratio = risk.mean(axis=1) / new.mean()
    pooled = {entry.measure: entry for entry in after.pooled}
    changes = {entry.measure: entry for entry in difference.pooled}
    for name, overall, entry, values in [
        ("O:E ratio", after.metrics.oe_ratio, pooled["oe_ratio"], ratio),
        ("net benefit", after.net_benefit[0].model, pooled["net_benefit"], benefit),
        ("Brier change", difference.brier, changes["brier"], brier_change),
        (
            "net benefit change",
            difference.net_benefit[0].difference,
            changes["net_benefit"],
            benefit_change,
        ),
    ]:
        yield f"{name}, overall", overall, values.mean(keepdims=True)
        yield f"{name}, pooled", entry.mean, values.mean(keepdims=True)
        yield f"{name}, new centre", entry.new_centre, values


def measure_coverage(
    centre_count: int, intercept: float, slope: float, replication_count: int
) -> dict[str, list[float]]:
    """Return each interval's coverage in each of `replication_count` studies that gave it."""
    rng, coverage = np.random.default_rng(centre_count), defaultdict(list)
    centre = np.repeat(np.arange(centre_count), _CENTRE_SIZE)
    for _ in range(replication_count):
        log_odds = rng.normal(-1.3, 1, len(centre))
        risk = expit(rng.normal(intercept, _BETWEEN_SD, centre_count)[centre] + slope * log_odds)
        result = calcheck.recalibrate(
            outcome=rng.binomial(1, risk),
            prediction=expit(log_odds),
            centre=centre,
            leave_centre_out=True,
            method="logistic",
            threshold=_THRESHOLD,
            draws=100,
        )
        assert isinstance(result, RecalibrateResult)
        for name, value, truth in _iter_truths(result, intercept, slope, rng):
            if value.lower is not None and value.upper is not None:
                coverage[name].append(
                    float(np.mean((value.lower <= truth) & (truth <= value.upper)))
                )
        assert result.evaluation
        for verdict in ("better", "worse"):
            coverage[f"verdict {verdict}"].append(float(result.evaluation.verdict == verdict))
    return coverage


if __name__ == "__main__":
    for scenario in _SCENARIOS:
        for label, rates in measure_coverage(*scenario, int((sys.argv[1:] or [500])[0])).items():
            print(scenario, label, f"{np.mean(rates):.1%} of {len(rates)}", flush=True)
