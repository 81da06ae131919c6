"""Discrimination as the area under the precision-recall curve."""

from collections.abc import Iterator

import numpy as np

from calcheck.stats.arrays import Floats
from calcheck.stats.influence import ByOutcome, Linearised
from calcheck.stats.intervals import Scale
from calcheck.stats.measures.declaration import EstimationContext, Measure
from calcheck.stats.numerics import RunningSum
from calcheck.stats.prediction_table import PredictionTable


def estimate_average_precision(context: EstimationContext) -> Linearised:
    """Return the mean, over the events of `context`, of the precision at their prediction.

    This is the step-wise area of Boyd, Eng and Page (2013), with tied rows entering together. A
    model without information scores the event rate, so it compares only within one population.
    """
    sample = context.sample
    sample.require_both_outcomes()
    table, event_rate = sample.table, sample.event_rate
    total = sum(block.events @ precision for block, _, precision in _iter_precisions(table))
    value = round(float(total / table.events.sum()), 14)

    def iter_influences() -> Iterator[ByOutcome]:
        # A row is flagged at every threshold up to its own, and so enters each of those precisions.
        flagged_sum, event_sum = RunningSum(), RunningSum()
        for block, flagged_weight, precision in _iter_precisions(table):
            events_per_flagged = block.events / flagged_weight
            non_event = flagged_sum(events_per_flagged * precision) / -event_rate
            event_excess = (event_sum(events_per_flagged) + precision - value) / event_rate
            yield ByOutcome(non_event + event_excess, non_event)

    return Linearised(value, iter_influences)


def _iter_precisions(table: PredictionTable) -> Iterator[tuple[PredictionTable, Floats, Floats]]:
    """Yield each block, the weight at or above each prediction, and the event rate in it."""
    blocks = list(table.iter_blocks())
    # Summed from the top, as a difference of two large sums would lose the lightest rows.
    sums = np.array([[block.events.sum(), block.total.sum()] for block in blocks[1:]] + [[0, 0]])
    for block, (events_above, weight_above) in zip(blocks, _sum_from_end(sums), strict=True):
        flagged_weight = _sum_from_end(block.total) + weight_above
        yield block, flagged_weight, (_sum_from_end(block.events) + events_above) / flagged_weight


def _sum_from_end(weights: Floats) -> Floats:
    return weights[::-1].cumsum(axis=0)[::-1]


AVERAGE_PRECISION = Measure(
    label="Average precision",
    name="average precision",
    group="Discrimination",
    estimator=estimate_average_precision,
    ideal=1,
    better=1,
    scale=Scale.LOGIT,
    uses_variance_floor=True,
    min_minority_count=5,
    is_paired=True,
    is_proportion=True,
)
