"""The sampling weight that a row would have had with either outcome.

A sandwich variance sees only the rows that were sampled. It is too small wherever no heavily
weighted row happened to be drawn, as among the high risks of a case-control study. Variances that
use the typical weights of nearby rows allow for such rows.
"""

from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats, Ints, as_array, maximum, minimum
from calcheck.stats.sample import Sample

_NEIGHBOUR_COUNT = 30


class LocalWeights(NamedTuple):
    """For each bin, the size-biased mean weight of the nearest events and non-events."""

    event_weight: Floats
    non_event_weight: Floats


def estimate_local_weights(sample: Sample, bin_starts: Ints) -> LocalWeights:
    """Return the typical weights around each bin of `sample` that begins at `bin_starts`."""
    weight, bin_count = sample.design.patient_weight, len(bin_starts)
    if weight is None:
        return LocalWeights(np.ones(bin_count), np.ones(bin_count))
    bin_index, outcome = sample.assign_bins(bin_starts), sample.outcome
    counts = sample.sampling.apply_counts()
    event_weight, non_event_weight = (
        _compute_size_biased_means(bin_index[rows], weight[rows], counts[rows], bin_count)
        for rows in (outcome.is_event, outcome.is_non_event)
    )
    return LocalWeights(event_weight, non_event_weight)


def _compute_size_biased_means(
    bin_index: Ints, weight: Floats, counts: Floats, bin_count: int
) -> Floats:
    ranks, total, squares = (
        np.r_[0, np.bincount(bin_index, counts * weight**power, bin_count).cumsum()]
        for power in range(3)
    )
    radius = _NEIGHBOUR_COUNT / 2
    low = maximum(minimum(ranks[:-1], ranks[-1] - radius) - radius, 0)
    high = maximum(ranks[1:] + radius, low + _NEIGHBOUR_COUNT)
    local_total, local_squares = (
        np.interp(high, ranks, x) - np.interp(low, ranks, x) for x in (total, squares)
    )
    # Beside a huge weight, differences of the running sums can round to 0.
    min_weight = weight.min(initial=np.inf)
    return as_array(maximum(local_squares / maximum(local_total, min_weight), min_weight))
