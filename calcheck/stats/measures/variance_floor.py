"""A floor on standard errors, which allows for unsampled rows of large weight."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats
from calcheck.stats.curves.local_weights import estimate_local_weights
from calcheck.stats.influence import Linearised
from calcheck.stats.measures.declaration import EstimationContext
from calcheck.stats.sample import Sample


class Spread(NamedTuple):
    """The standard error and skewness of an estimate."""

    error: float = 0
    skewness: float = 0


def iter_outcome_influences(sample: Sample, statistic: Linearised) -> Iterator[Floats]:
    """Yield each row's influence on `statistic` in `sample` as an event, then as a non-event."""
    for influence in statistic.compute_influence():
        yield influence[sample.prediction_index]


def estimate_spread(context: EstimationContext, influences: Iterable[Floats]) -> Spread:
    """Return the spread expected if the outcomes of `context` were redrawn from its curve.

    A case-control sample may contain no control at high risk, although each would have a large
    influence, and the sandwich is then too small. `influences` come from
    `iter_outcome_influences`. A row whose outcome changes takes the weight of similar rows. The
    spread is 0 without weights. The method is calcheck's own, and unpublished.
    """
    sample, weight = context.sample, context.sample.design.patient_weight
    if weight is None or sample.sampling.patient_weight is None or (curve := context.curve) is None:
        return Spread()
    bin_index, is_event = sample.assign_bins(curve.bin_starts), sample.outcome.is_event
    risk = curve.model_at_bins[bin_index]
    local_weights = estimate_local_weights(sample, curve.bin_starts)
    event_weight = np.where(is_event, weight, local_weights.event_weight[bin_index])
    non_event_weight = np.where(is_event, local_weights.non_event_weight[bin_index], weight)
    event_probability = risk / event_weight / (risk / event_weight + (1 - risk) / non_event_weight)
    event_influence, non_event_influence = influences
    observed_influence = np.where(is_event, event_influence, non_event_influence)
    non_event_mean, event_mean = sample.design.compute_outcome_means(observed_influence)
    event_term = event_weight * (event_influence - event_mean)
    non_event_term = non_event_weight * (non_event_influence - non_event_mean)
    events = sample.sampling.apply_counts(event_probability)
    non_events = sample.sampling.apply_counts(1 - event_probability)
    squares, cubes = (events @ event_term**k + non_events @ non_event_term**k for k in (2, 3))
    error = float(squares**0.5 / sample.design.total_weight)
    return Spread(error, float(cubes / squares**1.5) if squares else 0)
