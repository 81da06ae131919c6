"""Change-point detection for the calibration line of one stream."""

from itertools import pairwise

import numpy as np

from calcheck.stats.arrays import Floats, as_array, maximum
from calcheck.stats.monitoring.streams import BIN_WIDTH, BinnedCounts
from calcheck.stats.numerics import softplus

CHANGE_PENALTY = 8
"""The log likelihood that a change point must gain. About 1% of null series reach it, by the
tables for the supremum of the chi-squared statistic of two coefficients (Andrews 1993)."""

# The grid of calibration lines: odds ratios up to 55, and slopes from -1 to 3.
_SHIFTS = np.linspace(-4, 4, 81)
_SLOPES = np.r_[-1, -0.5, 0, 0.15, np.linspace(0.3, 1.2, 10), 1.35, 1.5, 1.75, 2, 2.5, 3]
# Very large samples switch between adjacent grid points without any real change.
_GRID_SPACING = 0.1


def find_segments(counts: BinnedCounts, step_count: int) -> list[tuple[int, int]]:
    """Return the (start, stop) steps that partition `counts` into one calibration line each.

    This is optimal partitioning (Jackson et al. 2005, IEEE Signal Process Lett 12:105) of
    `step_count` steps: it maximises the penalised binomial likelihood over a grid of lines.
    """
    segments: list[tuple[int, int]] = []
    for segment in pairwise(_find_change_points(_compute_log_likelihoods(counts, step_count))):
        if segments and _has_same_line(counts, segments[-1], segment):
            segments[-1] = (segments[-1][0], segment[1])
        else:
            segments.append(segment)
    return segments


def _compute_log_likelihoods(counts: BinnedCounts, step_count: int) -> Floats:
    """Return the log likelihood of each step (rows) under each line of the grid (columns)."""
    bins, bin_index = np.unique(np.rint(counts.log_odds / BIN_WIDTH), return_inverse=True)
    events, total = np.zeros((2, step_count, len(bins)))
    np.add.at(events, (counts.step, bin_index), counts.events)
    np.add.at(total, (counts.step, bin_index), counts.total)
    centre = counts.centre
    log_odds_by_slope = centre + np.outer(bins * BIN_WIDTH - centre, _SLOPES)
    log_odds = (log_odds_by_slope[..., None] + _SHIFTS).reshape(len(bins), -1)
    return as_array(events @ log_odds - total @ softplus(log_odds))


def _find_change_points(log_likelihoods: Floats) -> list[int]:
    """Return the segment boundaries, by dynamic programming on the best path to each line."""
    line_count = log_likelihoods.shape[1]
    path_score, segment_start = np.zeros(line_count), np.zeros(line_count, int)
    best_start_by_step = []
    for step, log_likelihood in enumerate(log_likelihoods):
        switch_score = path_score.max() - CHANGE_PENALTY
        segment_start[path_score < switch_score] = step
        path_score = maximum(path_score, switch_score) + log_likelihood
        best_start_by_step.append(int(segment_start[path_score.argmax()]))
    boundaries = [len(best_start_by_step)]
    while boundaries[-1]:
        boundaries.append(best_start_by_step[boundaries[-1] - 1])
    return boundaries[::-1]


def _has_same_line(counts: BinnedCounts, earlier: tuple[int, int], later: tuple[int, int]) -> bool:
    earlier_counts = counts.select_steps(*earlier)
    first, second = earlier_counts.fit(), counts.select_steps(*later).fit()
    shift = float(first.predict(earlier_counts.centre) - second.predict(earlier_counts.centre))
    return max(abs(shift), abs(first.slope - second.slope)) < _GRID_SPACING
