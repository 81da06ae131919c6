"""Features as small integer codes, and histograms of sums over those codes."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np

from calcheck.stats.arrays import Floats, Ints, Mask, as_array
from calcheck.stats.design import count_selected_rows
from calcheck.stats.search.cuts import MIN_ROW_COUNT, find_cuts
from calcheck.stats.search.features import Feature

# Deciles, and three quantiles in each tail. A cut point is the roundest number in its window.
_LOWER_WINDOWS = [(0.001, 0.003), (0.007, 0.015), (0.03, 0.06), (0.08, 0.13), (0.17, 0.23)]
_CENTRAL_WINDOWS = [(decile / 10 - 0.03, decile / 10 + 0.03) for decile in range(3, 8)]
_WINDOWS = np.array(
    _LOWER_WINDOWS + _CENTRAL_WINDOWS + [(1 - b, 1 - a) for a, b in reversed(_LOWER_WINDOWS)]
)
MAX_CUT_COUNT = len(_WINDOWS)
# A rule never names a category with fewer rows.
MIN_CATEGORY_ROW_COUNT = MIN_ROW_COUNT // 2
# The joint histogram of a block of features has at most this many cells, to stay in the CPU cache.
_MAX_CELL_COUNT = 5000
_CHUNK_ROW_COUNT = 1 << 16


@dataclass(frozen=True)
class Bins:
    """One feature's bins: the intervals between `cuts`, or one for each of `category_indices`.

    Categories have one more bin, for those too rare to name. The last bin holds missing values,
    and `has_missing` is whether they are numerous enough to name.
    """

    cuts: tuple[float, ...]
    category_indices: tuple[int, ...] | None
    has_missing: bool

    @property
    def count(self) -> int:
        """The number of bins, including that of missing values."""
        return len(self.cuts if self.category_indices is None else self.category_indices) + 2


@dataclass(frozen=True)
class _Block:
    """The joint codes of consecutive features, so that one pass over the rows serves them all."""

    shape: tuple[int, ...]
    codes: Ints


@dataclass(frozen=True)
class BinnedFeatures:
    """`features` with their `bins`, and each row's bin index in `codes`.

    In a table of counts, each row stands for `count` patients.
    """

    features: list[Feature]
    bins: list[Bins]
    codes: list[Ints]
    blocks: list[_Block]
    count: Floats | None
    # The cache of refinement's cut points, by feature index.
    fine_cuts: dict[int, dict[float, float]] = field(default_factory=dict)

    def select_rows(self, rows: Ints | Mask) -> BinnedFeatures:
        """Return the same bins, restricted to `rows`."""
        indices = np.asarray(np.flatnonzero(rows) if rows.dtype == bool else rows, np.intp)
        return BinnedFeatures(
            [feature.select_rows(indices) for feature in self.features],
            self.bins,
            [codes.take(indices) for codes in self.codes],
            [replace(block, codes=block.codes.take(indices)) for block in self.blocks],
            self.select_counts(indices),
        )

    def select_counts(self, rows: Ints) -> Floats | None:
        """Return the `count` of each of `rows`, or None if every row is one patient."""
        return None if self.count is None else self.count.take(rows)

    def sum_rows(self, rows: Ints, residual: Floats, variance: Floats) -> Floats:
        """Return the sums of `residual`, `variance` and the counts over `rows`."""
        row_count = len(rows) if self.count is None else self.count.take(rows).sum()
        return np.array([residual.take(rows).sum(), variance.take(rows).sum(), row_count])

    def sum_bins(self, rows: Ints, residual: Floats, variance: Floats) -> Floats:
        """Return the sums of `residual`, `variance` and the counts over `rows`, one in each row.

        The columns are the bins of all features, in order.
        """
        weights = residual.take(rows), variance.take(rows), self.select_counts(rows)
        histograms = []
        for block in self.blocks:
            codes = block.codes.take(rows).astype(np.intp)
            joint = as_array([np.bincount(codes, w, math.prod(block.shape)) for w in weights])
            for bin_count in block.shape:
                joint = joint.reshape(3, bin_count, -1)
                histograms.append(joint.sum(axis=2))
                joint = joint.sum(axis=1)
        return np.concatenate(histograms, axis=1)


def bin_features(features: Sequence[Feature], count: Floats | None = None) -> BinnedFeatures:
    """Return `features` in bins that depend on neither the outcomes nor the row order.

    If `count` is given, the bins and searches are those of each row repeated that many times.
    """
    with ThreadPoolExecutor(2) as executor:
        encoded = list(executor.map(lambda feature: _encode_feature(feature, count), features))
    bins, codes = [pair[0] for pair in encoded], [pair[1] for pair in encoded]
    return BinnedFeatures(list(features), bins, codes, _build_blocks(bins, codes), count)


def _encode_feature(feature: Feature, count: Floats | None) -> tuple[Bins, Ints]:
    is_missing = np.isnan(feature.values)
    # A few missing rows would join a rule by their own residuals, which reveals their outcomes.
    has_missing = count_selected_rows(is_missing, count) >= MIN_CATEGORY_ROW_COUNT
    if feature.categories is not None:
        category_count = len(feature.categories)
        indices = np.where(is_missing, category_count, feature.values).astype(np.intp)
        row_counts = np.bincount(indices, count, category_count + 1)[:-1]
        named = np.flatnonzero(row_counts >= MIN_CATEGORY_ROW_COUNT)
        lookup = np.full(category_count + 1, len(named), np.min_scalar_type(len(named) + 1))
        lookup[named], lookup[-1] = np.arange(len(named)), len(named) + 1
        return Bins((), tuple(named.tolist()), has_missing), lookup.take(indices)
    values = np.ascontiguousarray(feature.values, float)
    cuts = tuple(find_cuts(values, _WINDOWS, count))
    codes = is_missing.view(np.uint8) * np.uint8(len(cuts) + 1)
    # Comparisons on a chunk in the CPU cache are several times faster than a binary search.
    for start in range(0, len(values), _CHUNK_ROW_COUNT):
        chunk = slice(start, start + _CHUNK_ROW_COUNT)
        for cut in cuts:
            codes[chunk] += (values[chunk] >= cut).view(np.uint8)
    return Bins(cuts, None, has_missing), codes


def _build_blocks(bins: list[Bins], codes: list[Ints]) -> list[_Block]:
    blocks: list[_Block] = []
    for feature_bins, feature_codes in zip(bins, codes, strict=True):
        cell_limit = min(_MAX_CELL_COUNT, len(feature_codes) // 10)
        if blocks and math.prod(blocks[-1].shape) * feature_bins.count <= cell_limit:
            last = blocks[-1]
            joint_codes = last.codes.astype(np.uint16) * feature_bins.count + feature_codes
            blocks[-1] = _Block((*last.shape, feature_bins.count), joint_codes)
        else:
            blocks.append(_Block((feature_bins.count,), feature_codes))
    return blocks
