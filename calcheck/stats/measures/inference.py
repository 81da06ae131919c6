"""Intervals and paired differences for any measure, from its estimator."""

from collections.abc import Iterable

import numpy as np

from calcheck.stats.arrays import Floats
from calcheck.stats.estimate import Estimate, to_finite_or_none
from calcheck.stats.influence import Linearised, LinearisedByRow
from calcheck.stats.intervals import compute_wald_interval
from calcheck.stats.measures.declaration import EstimationContext, Measure, MeasureResult
from calcheck.stats.measures.variance_floor import estimate_spread, iter_outcome_influences
from calcheck.stats.undefined import UndefinedError

_MAX_CACHED_ROW_COUNT = 200_000  # The influences of ten models then take about 100 MB.


def estimate_measure(measure: Measure, context: EstimationContext) -> MeasureResult:
    """Return `measure` in `context`, with its own interval or else the sandwich Wald interval.

    With too few patients it has no limits. Raises `UndefinedError` if the measure does not exist.
    """
    if not measure.has_limits(context.sample.design):
        return MeasureResult(Estimate.from_values(measure.estimator(context).value))
    if measure.interval:
        return context.compute_once(measure.interval)
    return _estimate_wald_interval(measure, context)


def compute_point_estimates(measures: Iterable[Measure], context: EstimationContext) -> Floats:
    """Return the values of `measures` in `context` without limits, or NaN where undefined."""

    def compute_value(measure: Measure) -> float:
        try:
            return measure.estimator(context).value
        except UndefinedError:
            return np.nan

    return np.array(list(map(compute_value, measures)))


def estimate_paired_difference(
    measure: Measure, first: EstimationContext, second: EstimationContext
) -> Estimate:
    """Return `measure` in `first` minus that in `second`, which are models on the same rows.

    Its error comes from the difference of their influences, as in DeLong, DeLong and
    Clarke-Pearson (1988), so identical models differ by exactly 0.
    """
    if not measure.has_limits(first.sample.design, is_paired=True):
        difference = measure.estimator(first).value - measure.estimator(second).value
        return Estimate.from_values(difference)
    if measure.difference:
        return measure.difference(first, second)
    first_statistic, first_influence = _get_row_influences(measure, first)
    second_statistic, second_influence = _get_row_influences(measure, second)
    value = first_statistic.value - second_statistic.value
    influence = first_influence - second_influence
    if not (isinstance(first_statistic, Linearised) and isinstance(second_statistic, Linearised)):
        error = first.sample.sampling.compute_standard_error(influence)
        return compute_wald_interval(value, first.sampling_critical_value * error)
    error = first.sample.design.compute_standard_error(influence)
    if measure.uses_variance_floor:
        minuends = iter_outcome_influences(first.sample, first_statistic)
        subtrahends = iter_outcome_influences(second.sample, second_statistic)
        differences = map(np.subtract, minuends, subtrahends, strict=True)
        # Either curve could draw the outcomes. The better model's keeps the result symmetric.
        better_context = first if measure.better * value > 0 else second
        error = max(error, estimate_spread(better_context, differences).error)
    return compute_wald_interval(value, first.critical_value * error)


def _get_row_influences(
    measure: Measure, context: EstimationContext
) -> tuple[Linearised | LinearisedByRow, Floats]:
    """Return the statistic and its row influences, cached for further pairs if memory allows."""
    if len(context.sample.risk) <= _MAX_CACHED_ROW_COUNT:
        return context.compute_once(_compute_row_influences, measure)
    return _compute_row_influences(context, measure)


def _compute_row_influences(
    context: EstimationContext, measure: Measure
) -> tuple[Linearised | LinearisedByRow, Floats]:
    statistic = measure.estimator(context)
    if isinstance(statistic, LinearisedByRow):
        return statistic, statistic.compute_influence()
    return statistic, context.sample.expand_to_rows(statistic.compute_influence())


def _estimate_wald_interval(measure: Measure, context: EstimationContext) -> MeasureResult:
    sample, statistic = context.sample, measure.estimator(context)
    if isinstance(statistic, LinearisedByRow):
        error = sample.sampling.compute_standard_error(statistic.compute_influence())
        critical_value = context.sampling_critical_value
    else:
        error = sample.compute_standard_error(statistic)
        critical_value = context.critical_value
        if measure.uses_variance_floor:
            influences = iter_outcome_influences(sample, statistic)
            error = max(error, estimate_spread(context, influences).error)
    interval = compute_wald_interval(statistic.value, critical_value * error, measure.scale)
    return MeasureResult(interval, to_finite_or_none(error))
