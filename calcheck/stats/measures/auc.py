"""Discrimination: the area under the ROC curve."""

from collections.abc import Iterator

import numpy as np

from calcheck.stats.arrays import Floats
from calcheck.stats.influence import ByOutcome, Linearised
from calcheck.stats.intervals import Scale
from calcheck.stats.measures.declaration import EstimationContext, Measure
from calcheck.stats.numerics import RunningSum
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.sample import Sample


def estimate_auc(context: EstimationContext) -> Linearised:
    """Return the probability that an event outranks a non-event in `context`; ties count half.

    The influences are the placement values of DeLong, DeLong and Clarke-Pearson (1988), so
    independent rows give DeLong's variance. It needs at least two rows with each outcome.
    """
    sample = context.sample
    sample.require_both_outcomes()
    counts = sample.event_count, sample.design.expanded_row_count - sample.event_count
    bessel_factors = (float(np.sqrt(n / (n - 1))) if n > 1 else np.nan for n in counts)
    return linearise_placements(sample, compute_auc(sample.table), *bessel_factors)


def linearise_placements(
    sample: Sample, auc: float, event_factor: float = 1, non_event_factor: float = 1
) -> Linearised:
    """Return `auc` with the centred placement values of `sample` as its influences.

    They are multiplied by `event_factor` or `non_event_factor`, according to the outcome.
    """
    table, event_rate = sample.table, sample.event_rate

    def iter_influences() -> Iterator[ByOutcome]:
        below = (_iter_proportions_below(table, outcome) for outcome in ("non_events", "events"))
        for non_events_below, events_below in zip(*below, strict=True):
            event = (non_events_below - auc) * (event_factor / event_rate)
            yield ByOutcome(event, (1 - auc - events_below) * (non_event_factor / (1 - event_rate)))

    return Linearised(auc, iter_influences)


def compute_auc(table: PredictionTable) -> float:
    """Return the AUC of `table`, rounded so that perfect separation gives exactly 1."""
    pairs = zip(table.iter_blocks(), _iter_proportions_below(table, "non_events"), strict=True)
    concordant_weight = sum(block.events @ below for block, below in pairs)
    return round(float(concordant_weight / table.events.sum()), 14)


def _iter_proportions_below(table: PredictionTable, outcome: str) -> Iterator[Floats]:
    """Yield by block the proportion of `outcome` below each prediction, with ties counting half."""
    # Added in the same order as the running sum, so that the last proportion is exactly 1.
    total_weight = sum(getattr(block, outcome).cumsum()[-1] for block in table.iter_blocks())
    running_sum = RunningSum()
    for block in table.iter_blocks():
        weight = getattr(block, outcome)
        yield (running_sum(weight) - weight / 2) / total_weight


AUC = Measure(
    label="AUC",
    name="AUC",
    group="Discrimination",
    estimator=estimate_auc,
    ideal=1,
    better=1,
    scale=Scale.LOGIT,
    min_minority_count=5,
    is_paired=True,
    is_proportion=True,
)
