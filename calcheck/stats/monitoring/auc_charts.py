"""A sequential test for a material fall in the AUC of one stream of rows.

Whole time steps are pooled into blocks, and rows are ranked within their block, so a change of
level or of slope has no effect. A block's result is final on its last step.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats, Ints, Mask, as_array, maximum
from calcheck.stats.monitoring.e_process import compute_log_evidence, compute_log_start_weights
from calcheck.stats.monitoring.streams import STRONG_LOG_LIKELIHOOD_RATIO
from calcheck.stats.numerics import MIN_DIVISOR

# With ten rows of each outcome, a block's AUC is about normal.
_MIN_OUTCOME_COUNT = 10
# A placement value's variance at an AUC of 0.5 (Mann and Whitney 1947); it is less at higher AUCs.
_PLACEMENT_VARIANCE = 1 / 12
# The confidence sequence for the baseline is tightest at ten times this information (1,000 events).
_MIXTURE_INFORMATION = 100 / _PLACEMENT_VARIANCE
# The alternatives, as distances below the threshold.
_ALTERNATIVE_DROPS = np.array([[0.04], [0.12]])


class RankedRows(NamedTuple):
    """Rows by ascending `risk`, with their time `step`.

    `events` and `non_events` are each row's weight for that outcome. `patients` is its number
    of them, and `variance` its increment to the sum of squared patient weights of its outcome.
    """

    risk: Floats
    step: Ints
    events: Floats
    non_events: Floats
    patients: Floats
    variance: Floats

    def select_rows(self, rows: Ints | Mask) -> RankedRows:
        """Return `rows`, given as ascending indices or as a mask."""
        return RankedRows._make(values[rows] for values in self)


class AucEstimates(NamedTuple):
    """Each block's AUC, and the inverse of its variance."""

    auc: Floats
    information: Floats


class AucEpisode(NamedTuple):
    """The steps of one fall in the AUC, which lasts from `onset` to just before `stop`.

    `signal`, `onset_at_signal` and `recovery_signal` use no later rows. `stop` and
    `recovery_signal` are the step count while it lasts. The baseline ends before `baseline_stop`.
    """

    signal: int
    onset_at_signal: int
    recovery_signal: int
    baseline_stop: int
    onset: int
    stop: int


def compute_material_drop(auc: Floats | float) -> Floats:
    """Return the smallest material fall from `auc`: a quarter of its excess over 0.5, or 0.05."""
    return maximum((np.asarray(auc) - 0.5) / 4, 0.05)


def compute_variance_increments(step: Ints, weight: Floats, cluster: Ints) -> Floats:
    """Return each row's increment to the square of its `cluster`'s `weight`, in `step` order.

    This takes the rows of a cluster as perfectly correlated (Kish 1965), and uses no later step.
    """
    order = np.lexsort((step, cluster))
    sorted_weight, increments = weight[order], np.empty(len(weight))
    cumulative = sorted_weight.cumsum() - sorted_weight
    is_first = np.diff(cluster[order], prepend=-1) != 0
    earlier_weight = cumulative - np.maximum.accumulate(cumulative * is_first)
    increments[order] = sorted_weight * (sorted_weight + 2 * earlier_weight)
    return increments


def find_block_edges(rows: RankedRows, step_count: int, reference_count: int) -> Ints:
    """Return the first step of each block of `rows`, and the stop of the last complete block.

    The first `reference_count` of the `step_count` steps are all in the first block.
    """
    counts = np.bincount(2 * rows.step + (rows.events > 0), rows.patients, 2 * step_count)
    cumulative = [np.r_[0, counts[outcome::2].cumsum()] for outcome in (0, 1)]
    stops = np.max([np.searchsorted(sums, sums + _MIN_OUTCOME_COUNT) for sums in cumulative], 0)
    edges, stop = [0], max(int(stops[0]), reference_count)
    while stop <= step_count:
        edges.append(stop)
        stop = int(stops[stop])
    return np.array(edges)


def estimate_block_aucs(rows: RankedRows, edges: Ints) -> AucEstimates:
    """Return the AUC of `rows` between consecutive steps of `edges`; ties count half.

    A block that lacks an outcome has no information.
    """
    block_by_step = np.searchsorted(edges, np.arange(rows.step.max(initial=0) + 1), "right")
    block = block_by_step.astype(np.min_scalar_type(len(edges)))[rows.step]
    order = np.argsort(block, kind="stable")
    block, risk = block[order].astype(np.intp), rows.risk[order]
    events, non_events, variance = rows.events[order], rows.non_events[order], rows.variance[order]

    def sum_by_block(values: Floats, selection: Ints | slice = slice(None)) -> Floats:
        return np.asarray(np.bincount(block[selection], values, len(edges) + 1)[1:-1], float)

    event_rows = np.flatnonzero(events)
    is_boundary = np.r_[True, (risk[1:] != risk[:-1]) | (block[1:] != block[:-1]), True]
    boundaries = np.flatnonzero(is_boundary)
    tie_index = np.searchsorted(boundaries, event_rows, "right")
    cumulative = np.r_[0, non_events.cumsum()]
    block_offsets = cumulative[np.searchsorted(block, np.arange(len(edges) + 2))]
    below = (cumulative[boundaries[tie_index - 1]] + cumulative[boundaries[tie_index]]) / 2
    below -= block_offsets[block[event_rows]]
    event_weight = sum_by_block(events[event_rows], event_rows)
    non_event_weight = np.diff(block_offsets)[1:-1]
    pair_weight = event_weight * non_event_weight
    auc = sum_by_block(events[event_rows] * below, event_rows) / maximum(pair_weight, MIN_DIVISOR)
    event_variance = sum_by_block(variance[event_rows], event_rows)
    non_event_variance = sum_by_block(variance) - event_variance
    scaled = event_variance * non_event_weight**2 + non_event_variance * event_weight**2
    return AucEstimates(auc, pair_weight**2 / maximum(_PLACEMENT_VARIANCE * scaled, MIN_DIVISOR))


def iter_auc_episodes(
    estimates: AucEstimates, edges: Ints, days: Ints, *, has_reference: bool, alpha: float
) -> Iterator[AucEpisode]:
    """Yield the episodes in the `estimates` of the blocks between `edges`.

    `days` holds each step's day number. The baseline is the first block if `has_reference`, and
    otherwise all earlier blocks. Half of the false-alarm probability `alpha` bounds the baseline,
    and half is for the e-process.
    """
    auc, information = estimates
    baseline, threshold = _compute_thresholds(estimates, has_reference, alpha / 2)
    log_ratios = information * _ALTERNATIVE_DROPS * (threshold - _ALTERNATIVE_DROPS / 2 - auc)
    log_weights = np.r_[-np.inf, compute_log_start_weights(days[edges[2:] - 1])]
    step_count, start = len(days), 1
    while start < len(auc):
        evidence = compute_log_evidence(log_ratios[:, start:], log_weights[start:])
        log_e_values = np.logaddexp.reduce(evidence)
        crossings = np.flatnonzero(log_e_values >= np.log(2 * len(_ALTERNATIVE_DROPS) / alpha))
        if not len(crossings):
            return
        signal = start + int(crossings[0])
        normal = baseline[signal]
        recovery = _find_recovery(estimates, signal + 1, normal, threshold[signal])
        first_onset, _ = _date_episode(estimates, normal, start, signal, signal + 1)
        onset, stop = _date_episode(estimates, normal, start, signal, recovery + 1)
        has_ended = recovery < len(auc)
        yield AucEpisode(
            signal=int(edges[signal + 1]) - 1,
            onset_at_signal=int(edges[first_onset]),
            recovery_signal=int(edges[recovery + 1]) - 1 if has_ended else step_count,
            baseline_stop=int(edges[1 if has_reference else onset]),
            onset=int(edges[onset]),
            stop=int(edges[min(stop, recovery)]) if has_ended else step_count,
        )
        start = recovery + 1


def _compute_thresholds(
    estimates: AucEstimates, has_reference: bool, alpha: float
) -> tuple[Floats, Floats]:
    """Return each block's baseline AUC and the threshold below it, from earlier blocks only.

    The threshold is under Robbins's (1970) normal mixture confidence sequence, so its running
    maximum is valid, and the rows after a fall cannot lower it.
    """
    information = estimates.information.cumsum()
    mean = (estimates.information * estimates.auc).cumsum() / information
    total = information + _MIXTURE_INFORMATION
    radius = np.sqrt(total * np.log(total / _MIXTURE_INFORMATION / alpha**2)) / information
    threshold = mean - np.hypot(radius, compute_material_drop(mean))
    is_record = threshold == np.maximum.accumulate(threshold)
    index = np.maximum.accumulate(np.arange(len(mean)) * (is_record & (not has_reference)))
    index = np.r_[0, index][:-1]
    return as_array(mean[index]), as_array(threshold[index])


def _find_recovery(estimates: AucEstimates, start: int, baseline: float, threshold: float) -> int:
    """Return the block in which a CUSUM favours `baseline` over `threshold`, or the block count."""
    auc, information = (values[start:] for values in estimates)
    sums = (information * (baseline - threshold) * (auc - (baseline + threshold) / 2)).cumsum()
    cusum = sums - np.minimum.accumulate(np.minimum(sums, 0))
    return start + int(np.argmax(np.r_[cusum > STRONG_LOG_LIKELIHOOD_RATIO, True]))


def _date_episode(
    estimates: AucEstimates, baseline: float, start: int, signal: int, stop: int
) -> tuple[int, int]:
    """Return the most likely first and stop blocks of a fall at `signal`, within `start:stop`."""
    auc, information = (values[:stop] for values in estimates)
    score = np.r_[0, (information * (baseline - auc)).cumsum()]
    total = np.r_[0, information.cumsum()]

    def find_best(first: Ints | int, last: Ints | int) -> int:
        return int(np.argmax((score[last] - score[first]) / np.sqrt(total[last] - total[first])))

    onsets, stops = np.arange(start, signal + 1), np.arange(signal + 1, len(score))
    end = int(stops[find_best(int(onsets[find_best(onsets, signal + 1)]), stops)])
    return int(onsets[find_best(onsets, end)]), end
