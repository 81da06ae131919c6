"""Refinement of a candidate's cut points on a fine grid of round numbers."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from calcheck.stats.arrays import Floats, minimum
from calcheck.stats.search.beam import Candidate
from calcheck.stats.search.binning import BinnedFeatures
from calcheck.stats.search.cuts import MIN_ROW_COUNT, find_cuts
from calcheck.stats.search.features import Condition, match_conditions
from calcheck.stats.search.scoring import Scorer, build_scorer

_TAIL_LEVELS = np.geomspace(0.0001, 0.04, 25, endpoint=False)
_LEVELS = np.concatenate([_TAIL_LEVELS, np.linspace(0.04, 0.96, 151), 1 - _TAIL_LEVELS[::-1]])
_WINDOWS = np.array(list(pairwise(_LEVELS)))
_PASS_COUNT = 2


def refine_cuts(
    binned: BinnedFeatures,
    candidate: Candidate,
    residual: Floats,
    variance: Floats,
    *,
    log_tolerance: float = 0.0,
) -> Candidate:
    """Return `candidate` with each bound moved to the best round number, one bound at a time.

    `candidate` must come from the same `binned`. The other parameters are those of
    `find_candidates`. The `log_hypothesis_count` returned allows for every rule on the fine grid;
    the test of whether a subgroup exists needs only the unrefined `candidate` and its count.
    """
    scorer = build_scorer(residual, variance, binned.count, log_tolerance)
    conditions = list(candidate.conditions)
    for _ in range(_PASS_COUNT):
        previous = conditions.copy()
        for index, condition in enumerate(previous):
            if _list_bounds(condition):
                others = conditions[:index] + conditions[index + 1 :]
                grid = _get_grid(binned, condition.feature_index)
                sums = _sum_grid(binned, condition.feature_index, others, (residual, variance))
                for bound in _list_bounds(condition):
                    conditions[index] = _move_bound(conditions[index], bound, grid, sums, scorer)
        if conditions == previous:
            break
    rows = np.flatnonzero(match_conditions(conditions, binned.features))
    totals = binned.sum_rows(rows, residual, variance)
    log_count = candidate.log_hypothesis_count + sum(_count_moves(binned, c) for c in conditions)
    return Candidate(tuple(conditions), rows, log_count, float(scorer.compute_statistic(totals)))


def _list_bounds(condition: Condition) -> list[float]:
    return [bound for bound in (condition.lower, condition.upper) if bound is not None]


def _count_moves(binned: BinnedFeatures, condition: Condition) -> float:
    """Return the log ratio of the numbers of such conditions on the fine and the coarse grid."""
    bound_count = len(_list_bounds(condition))
    if not bound_count:
        return 0.0
    fine_count = math.comb(len(_get_grid(binned, condition.feature_index)), bound_count)
    return math.log(
        fine_count / math.comb(len(binned.bins[condition.feature_index].cuts), bound_count)
    )


def _get_grid(binned: BinnedFeatures, feature_index: int) -> dict[float, float]:
    """Return the feature's fine and coarse cut points, ascending, each mapped to its step."""
    if feature_index not in binned.fine_cuts:
        fine = find_cuts(binned.features[feature_index].values, _WINDOWS, binned.count)
        coarse = dict.fromkeys(binned.bins[feature_index].cuts, min(fine.values(), default=1.0))
        binned.fine_cuts[feature_index] = dict(sorted((coarse | fine).items()))
    return binned.fine_cuts[feature_index]


def _sum_grid(
    binned: BinnedFeatures,
    feature_index: int,
    others: list[Condition],
    weights: tuple[Floats, Floats],
) -> Floats:
    """Return the sums of `weights` and counts by fine bin, over the rows that meet `others`."""
    rows = np.flatnonzero(match_conditions(others, binned.features))
    cuts = list(_get_grid(binned, feature_index))
    # NaN sorts last, so missing values have the last bin.
    codes = np.searchsorted([*cuts, np.nan], binned.features[feature_index].values[rows], "right")
    columns = weights[0].take(rows), weights[1].take(rows), binned.select_counts(rows)
    return np.array([np.bincount(codes, column, len(cuts) + 2) for column in columns])


def _move_bound(
    condition: Condition, bound: float, grid: dict[float, float], bin_sums: Floats, scorer: Scorer
) -> Condition:
    """Return `condition` with `bound` at the best cut point that keeps the residual's sign."""
    cuts = list(grid)
    cumulative = bin_sums[:, :-1].cumsum(axis=1)
    below, is_lower = cumulative[:, :-1], bound == condition.lower
    if is_lower:
        stop = -1 if condition.upper is None else cuts.index(condition.upper)
        sums = cumulative[:, [stop]] - below
    else:
        sums = below - (0 if condition.lower is None else below[:, [cuts.index(condition.lower)]])
    is_valid = sums[2] >= MIN_ROW_COUNT
    sums = sums + condition.includes_missing * bin_sums[:, -1:]
    is_positive = scorer.compute_excess(sums) > 0
    is_valid &= is_positive == is_positive[cuts.index(bound)]
    is_valid &= bin_sums[2].sum() - sums[2] >= MIN_ROW_COUNT
    # A cut point with one more digit must add log(10) to the statistic.
    steps = np.array(list(grid.values()))
    roundness = np.log(minimum(steps, 100 * np.median(steps)))
    merit = np.where(is_valid, scorer.compute_statistic(sums) + roundness, -np.inf)
    if merit.max() == -np.inf:
        return condition
    cut = cuts[merit.argmax()]
    return replace(condition, lower=cut) if is_lower else replace(condition, upper=cut)
