"""The evidence that risks are off on average, in the direction that the displayed rates show."""

from calcheck.stats.estimate import Estimate
from calcheck.stats.measures.registry import Metrics


def get_mean_error_side(metrics: Metrics) -> int:
    """Return 1 if `metrics` show risks too low on average, -1 if too high, and otherwise 0.

    A nonzero result has the sign of the event rate minus the mean prediction.
    """
    value, ideal = select_mean_measure(metrics)
    return value.compare_to(ideal)


def select_mean_measure(metrics: Metrics) -> tuple[Estimate, int]:
    """Return the intercept, or the O:E ratio where their directions conflict, with its ideal.

    Under censoring the intercept in `metrics` reweights the predictions and the ratio does not.
    """
    intercept, ratio = metrics.intercept.estimate, metrics.oe_ratio.estimate
    if intercept and ratio is not None and intercept * (ratio - 1) <= 0:
        return metrics.oe_ratio, 1
    return metrics.intercept, 0
