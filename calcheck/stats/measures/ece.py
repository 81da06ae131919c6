"""The expected calibration error: the mean gap between predicted and observed risk in groups."""

from collections.abc import Iterator

import numpy as np

from calcheck.stats.estimate import Estimate
from calcheck.stats.influence import ByOutcome, Linearised
from calcheck.stats.intervals import compute_correlation
from calcheck.stats.measures.declaration import EstimationContext, Measure, MeasureResult
from calcheck.stats.numerics import compute_matrix_root, compute_quantile
from calcheck.stats.risk_groups import GroupedRates, compute_quantile_starts


def compute_grouped_rates(context: EstimationContext) -> GroupedRates:
    """Return the event rates in the quantile groups of `context`, for the table and the ECE."""
    starts = compute_quantile_starts(context.sample.table, context.risk_group_count)
    return GroupedRates.from_sample(context.sample, starts)


def estimate_ece(context: EstimationContext) -> Linearised:
    """Return the mean absolute gap between event rate and mean risk in the groups of `context`.

    This is the binned estimate of Naeini, Cooper and Hauskrecht (2015). Errors of opposite sign
    cancel within a group, and noise makes the rest positive.
    """
    sample, grouped = context.sample, context.compute_once(compute_grouped_rates)
    gaps = grouped.rate - grouped.groups.risk
    value = float(grouped.groups.total @ np.abs(gaps)) / sample.design.total_weight

    def iter_influences() -> Iterator[ByOutcome]:
        sign = np.repeat(np.sign(gaps), np.diff(grouped.starts, append=len(sample.table)))
        non_event = -sign * sample.table.risk - value
        return ByOutcome(non_event + sign, non_event).iter_blocks()

    return Linearised(value, iter_influences)


def estimate_ece_interval(context: EstimationContext) -> MeasureResult:
    """Return the ECE of `context`, with limits for the population value of the same groups.

    By the triangle inequality, noise adds at most its own mean absolute size, which gives a lower
    limit that can reach 0. It takes away at most a normal amount, which gives the upper limit.
    Each group's noise is read from its Wilson limits, so a group without events still has some.
    The method is calcheck's own, and unpublished.
    """
    grouped, critical_value = context.compute_once(compute_grouped_rates), context.critical_value
    (low, high), rate = grouped.compute_limits(critical_value), grouped.rate
    proportion = grouped.groups.total / context.sample.design.total_weight
    inward_margin = np.where(rate > grouped.groups.risk, rate - low, high - rate) * proportion
    outward_margin = np.where(rate > grouped.groups.risk, high - rate, rate - low) * proportion
    correlation = compute_correlation(grouped.covariance)
    deviates = context.create_rng().standard_normal((context.draw_count, len(rate)))
    noise = np.abs(deviates @ compute_matrix_root(correlation)) @ inward_margin / critical_value
    inflation = compute_quantile(noise, (1 + context.confidence_level) / 2)
    margin = np.sqrt(outward_margin @ np.abs(correlation) @ outward_margin)
    ece = estimate_ece(context).value
    return MeasureResult(Estimate.from_values(ece, max(ece - inflation, 0), min(ece + margin, 1)))


ECE = Measure(
    label="ECE (risk groups)",
    name="ECE",
    group="Calibration",
    estimator=estimate_ece,
    ideal=0,
    better=-1,
    interval=estimate_ece_interval,
    min_sandwich_minority_count=3,
    is_proportion=True,
    is_distance=True,
)
