"""The error against the overall curve in each range or category of a feature."""

from itertools import pairwise

import numpy as np

from calcheck.stats.arrays import Floats, Ints, maximum
from calcheck.stats.estimate import Estimate
from calcheck.stats.numerics import MIN_DIVISOR, expit
from calcheck.stats.search.baseline import Baseline
from calcheck.stats.search.binning import BinnedFeatures
from calcheck.stats.search.censoring import estimate_weights_by_level
from calcheck.stats.search.features import Condition
from calcheck.stats.search.findings import Profile, ProfilePoint
from calcheck.stats.search.testing import Tester
from calcheck.stats.search.trends import compute_quantiles

_MAX_CATEGORY_COUNT = 12
_MIN_RANGE_PROPORTION = 0.07
_ITERATION_COUNT = 15


def build_profile(tester: Tester, binned: BinnedFeatures, feature_index: int) -> Profile:
    """Return the profile of `feature_index` in `binned`, over the imputations of `tester`."""
    conditions = _list_conditions(binned, feature_index)
    critical_value = tester.compute_critical_value(0)
    levels = [_assign_levels(conditions, x[feature_index].values) for x in tester.features]
    intervals = np.array(
        [
            _estimate_shifts(baseline, level, len(conditions) + 1, critical_value)
            for baseline, level in zip(tester.baselines, levels, strict=True)
        ]
    )
    points = []
    for index, condition in enumerate(conditions):
        if (rows := levels[0] == index).any():
            is_range = condition.category_indices is None
            median = compute_quantiles(binned, feature_index, [0.5], rows)[0] if is_range else None
            odds_ratio = np.exp(tester.pool_intervals(intervals[..., index], 0))
            point = ProfilePoint(
                condition=condition,
                rows=rows,
                value=median,
                odds_ratio=Estimate.from_values(*odds_ratio),
            )
            points.append(point)
    return Profile(feature_index=feature_index, points=points)


def _list_conditions(binned: BinnedFeatures, index: int) -> list[Condition]:
    """Return the feature's largest categories or its merged bins, and then its missing values."""
    bins = binned.bins[index]
    counts = np.bincount(binned.codes[index], binned.count, bins.count)[:-1]
    missing = [Condition(index, category_indices=(), includes_missing=True)] * bins.has_missing
    if (categories := bins.category_indices) is not None:
        largest = sorted(np.argsort(-counts[:-1], kind="stable")[:_MAX_CATEGORY_COUNT])
        return [Condition(index, category_indices=(categories[i],)) for i in largest] + missing
    cuts, previous = [], 0.0
    for cut, proportion in zip(bins.cuts, counts.cumsum() / max(counts.sum(), 1), strict=False):
        if (
            len(bins.cuts) < 5
            or min(proportion - previous, 1 - proportion) >= _MIN_RANGE_PROPORTION
        ):
            cuts.append(cut)
            previous = proportion
    return [Condition(index, *bounds) for bounds in pairwise([None, *cuts, None])] + missing


def _assign_levels(conditions: list[Condition], values: Floats) -> Ints:
    masks = [condition.match_values(values) for condition in conditions]
    return np.select(masks, list(range(len(masks))), len(masks))


def _estimate_shifts(
    baseline: Baseline, level: Ints, level_count: int, critical_value: float
) -> Floats:
    """Return the shift in each `level`, and its Wald limits; NaN where it has one outcome."""
    weight = estimate_weights_by_level(baseline, level)
    cells = baseline.tabulate(level, [], weight)
    cell_level = np.empty(len(cells.total), np.intp)
    cell_level[cells.cell] = level
    offset = baseline.coefficients @ baseline.build_basis(cells.log_odds)
    events, total = (np.bincount(cell_level, x, level_count) for x in (cells.events, cells.total))
    shift = np.zeros(level_count)
    for _ in range(_ITERATION_COUNT):
        risk = expit(offset + shift[cell_level])
        expected = np.bincount(cell_level, cells.total * risk, level_count)
        information = np.bincount(cell_level, cells.total * risk * (1 - risk), level_count)
        shift += np.clip((events - expected) / maximum(information, MIN_DIVISOR), -1, 1)
    score_variance, sample = information, baseline.sample
    if not sample.design.is_simple:
        sampling = sample.sampling.unstratified
        scores = (sample.outcome.is_event - risk[cells.cell]) * weight
        unweighted = scores / sampling.apply_weights(np.ones(len(level)))
        score_variance = np.diag(sampling.compute_cell_products(level, unweighted, level_count))
    # Censored rows keep a negligible weight, which must not count as non-events.
    has_both = (events > 0) & (total - events > 1e-9 * total)
    margin = critical_value * np.sqrt(score_variance) / np.where(has_both, information, np.nan)
    return np.where(has_both, [shift, shift - margin, shift + margin], np.nan)
