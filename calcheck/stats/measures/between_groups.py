"""The difference in a measure between two groups of rows."""

import numpy as np

from calcheck.stats.arrays import Floats
from calcheck.stats.design import Design
from calcheck.stats.estimate import Estimate
from calcheck.stats.influence import Linearised
from calcheck.stats.intervals import compute_mover_sum
from calcheck.stats.measures.declaration import EstimationContext
from calcheck.stats.measures.registry import MEASURES


def estimate_group_difference(
    first: Estimate, second: Estimate, covariance: Floats | None
) -> Estimate:
    """Return `first` minus `second`, with limits recovered from theirs (Zou and Donner 2008).

    Only the correlation in `covariance` is used. Where it is unknown, or either estimate lacks a
    limit, the difference has no limits.
    """
    if first.estimate is None or second.estimate is None:
        return Estimate()
    values, lower, upper = np.array([first.to_tuple(), second.to_tuple()], float).T
    if covariance is None or np.isnan([lower, upper]).any():
        return Estimate.from_values(first.estimate - second.estimate)
    signs = np.array([1.0, -1.0])
    return Estimate.from_values(*compute_mover_sum(signs, (values, lower, upper), covariance))


def compute_group_covariance(
    groups: tuple[EstimationContext, EstimationContext],
    combined_design: Design,
    measure: str,
    threshold: float | None,
) -> Floats:
    """Return the sandwich covariance of `measure` in two `groups`, each up to a factor.

    `combined_design` is the design of the first group's rows followed by the second's. A row has no
    influence on the other group, so the estimates are tied only by shared patients or a known
    prevalence. Outcomes must be uncensored. A `measure` outside `MEASURES` is the net benefit at
    `threshold`, or else the event rate.
    """
    first, second = (_compute_row_influence(group, measure, threshold) for group in groups)
    return combined_design.compute_covariance(
        np.r_[first, np.zeros_like(second)], np.r_[np.zeros_like(first), second]
    )


def _compute_row_influence(
    context: EstimationContext, measure: str, threshold: float | None
) -> Floats:
    sample = context.sample
    if measure in MEASURES:
        statistic = MEASURES[measure].estimator(context)
        assert isinstance(statistic, Linearised)
        return sample.expand_to_rows(statistic.compute_influence())
    values = sample.get_outcome_values()
    if threshold is not None:
        benefit_if_treated = np.where(sample.outcome.is_event, 1, -threshold / (1 - threshold))
        values = np.where(sample.risk >= threshold, benefit_if_treated, 0)
    return values - sample.design.compute_mean(values)
