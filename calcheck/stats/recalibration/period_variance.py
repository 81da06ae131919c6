"""The error of a paired difference that varies between periods, beyond that of their rows."""

import numpy as np

from calcheck.stats.arrays import Floats, Ints
from calcheck.stats.design import Design
from calcheck.stats.estimate import Estimate


def compute_period_error(values: Floats, period_index: Ints, design: Design) -> float:
    """Return the standard error of the mean of `values` under `design`, between periods.

    Each update has its own estimation error and each alarm its own delay, which all the rows of a
    period share. Successive differences of the period totals (von Neumann 1941) measure that
    variance, and count a lasting change of the mean only once.
    """
    weights = np.bincount(period_index, design.apply_weights(np.ones(len(values))))
    centred = design.apply_weights(values - design.compute_mean(values))
    totals = np.bincount(period_index, centred)[weights > 0]
    if len(totals) < 2:
        return 0
    variance = len(totals) * float(np.mean(np.diff(totals) ** 2)) / 2
    return float(variance**0.5 / design.total_weight)


def extend_to_margin(value: Estimate, margin: float) -> Estimate:
    """Return `value` with each limit at least `margin` from its estimate."""
    if value.estimate is None or value.lower is None or value.upper is None:
        return value
    lower = min(value.lower, value.estimate - margin)
    return Estimate(value.estimate, lower, max(value.upper, value.estimate + margin))
