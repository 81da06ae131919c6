"""The proportion of comparable pairs in which the earlier event has the higher prediction."""

from collections.abc import Sequence

import numpy as np

from calcheck.stats.arrays import Floats, Ints, Mask, as_array
from calcheck.stats.influence import LinearisedByRow
from calcheck.stats.survival.inversions import compute_prefix_sums, count_inversions
from calcheck.stats.survival.risk_sets import RiskSets
from calcheck.stats.undefined import UndefinedError, UndefinedReason


def estimate_concordances(
    risk_sets: RiskSets, rank: Ints, time_weights: Sequence[Floats]
) -> list[LinearisedByRow]:
    """Return the concordance of `rank` in `risk_sets`, under each of `time_weights`.

    A pair is an event and a row that survives its time. It counts by both rows' weights and that of
    the event's time, and a tie in rank counts half. The influences are the infinitesimal
    jackknife with the times' weights held fixed, as in R's `survival::concordance`. One pass over
    the pairs serves every weighting.
    """
    survivors = risk_sets.sum_over_survivors(risk_sets.weight)
    events = risk_sets.sum_over_events(risk_sets.weight)
    if not survivors.any():
        raise UndefinedError(UndefinedReason.NO_PAIRS)
    as_event, *as_survivor = _sum_concordant_weights(risk_sets, rank, time_weights)
    rows, time_index = risk_sets.event_rows, risk_sets.event_time_index
    as_event = as_event[rows]

    def linearise_concordance(time_weight: Floats, influence: Floats) -> LinearisedByRow:
        pair_weight = (time_weight * events) @ survivors
        concordant = (time_weight[time_index] * risk_sets.weight[rows]) @ as_event
        value = round(float(concordant / pair_weight), 12)  # A perfect ranking gives exactly 1.
        influence -= value * risk_sets.sum_over_survived_times(time_weight * events)
        influence[rows] += time_weight[time_index] * (as_event - value * survivors[time_index])
        influence *= risk_sets.weight.sum() / pair_weight
        return LinearisedByRow(value, lambda: influence)

    return list(map(linearise_concordance, time_weights, as_survivor, strict=True))


def _sum_concordant_weights(
    risk_sets: RiskSets, rank: Ints, time_weights: Sequence[Floats]
) -> list[Floats]:
    """Return the weight of each row's concordant pairs: as the event, then as the survivor."""
    survived_count = risk_sets.survived_count
    order = np.argsort(rank.astype(np.int64) * (risk_sets.time_count + 1) + survived_count)
    rank, survived_count, weight = rank[order], survived_count[order], risk_sets.weight[order]
    event_weights = [
        np.where(risk_sets.is_event[order], weight * np.r_[values, 0][survived_count], 0)
        for values in time_weights
    ]
    totals = count_inversions(survived_count, [weight], event_weights)
    if not (is_new := np.r_[True, rank[1:] != rank[:-1]]).all():
        rank_start, rank_end = _find_run_bounds(is_new)
        is_new_time = np.r_[True, survived_count[1:] != survived_count[:-1]]
        time_start, time_end = _find_run_bounds(is_new | is_new_time)
        totals[0] += _sum_ranges(weight, time_end, rank_end) / 2
        for total, values in zip(totals[1:], event_weights, strict=True):
            total += _sum_ranges(values, rank_start, time_start) / 2
    for total in totals:
        total[order] = total.copy()
    return totals


def _find_run_bounds(is_new: Mask) -> tuple[Ints, Ints]:
    """Return, for each index, the start of its run and the start of the next run."""
    bounds = np.r_[np.flatnonzero(is_new), len(is_new)].astype(np.int32)
    sizes = np.diff(bounds)
    return np.repeat(bounds[:-1], sizes), np.repeat(bounds[1:], sizes)


def _sum_ranges(weight: Floats, start: Ints, stop: Ints) -> Floats:
    prefix_sums = compute_prefix_sums(weight)
    return as_array(prefix_sums[stop] - prefix_sums[start])
