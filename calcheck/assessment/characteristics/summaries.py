"""One column's quartiles or frequencies in each group, without what would disclose a patient."""

import math

import numpy as np

from calcheck.assessment.characteristics.rows import GroupedRows, pool_small_levels
from calcheck.assessment.disclosure.frequency_tables import is_small, select_protected_rows
from calcheck.assessment.disclosure.minimum_sizes import MIN_CURVE_PATIENT_COUNT
from calcheck.results.characteristics import Characteristic, CharacteristicSummary
from calcheck.stats.arrays import Floats, Ints, Mask, as_array
from calcheck.stats.design import select_at_ranks
from calcheck.stats.search.features import Feature

POOLED_LABEL = "(pooled categories)"
_QUARTILES = np.array([0.25, 0.5, 0.75])
_SIGNIFICANT_DIGITS = 3


def summarise_numbers(feature: Feature, rows: GroupedRows) -> Characteristic:
    """Return the quartiles and missing counts of `feature`, in all `rows` and in each group."""
    is_known = ~np.isnan(feature.values)
    sizes = rows.count_patients(is_known.astype(np.intp), 2)[1]
    masks = [is_known, *(is_known & (rows.group == i) for i in range(len(rows.group_names)))]
    summaries = []
    for mask, size, missing in zip(masks, sizes, count_marked_rows(~is_known, rows), strict=True):
        is_large = size >= MIN_CURVE_PATIENT_COUNT
        quartiles = _compute_quartiles(feature.values[mask], rows, mask) if is_large else None
        summaries.append(CharacteristicSummary(missing=missing, quartiles=quartiles))
    return Characteristic(column=feature.name, categories=None, summaries=summaries)


def summarise_categories(feature: Feature, rows: GroupedRows) -> Characteristic:
    """Return the frequencies of `feature`, in all `rows` and in each group.

    Proportions are of the whole group, as another denominator would reveal a withheld count.
    """
    labels, level = _pool_rare_categories(feature, rows)
    counts, is_withheld = _count_levels(level, len(labels) + 1, rows)
    weights = rows.tabulate(level, len(labels) + 1, rows.weight)
    proportions = np.where(is_withheld, np.nan, weights / weights.sum(axis=0))[:-1]
    summaries = [
        CharacteristicSummary(
            missing=group_counts[-1],
            counts=group_counts[:-1],
            proportions=[None if math.isnan(p) else round(p, 6) for p in group_proportions],
        )
        for group_counts, group_proportions in zip(counts, proportions.T.tolist(), strict=True)
    ]
    if labels == [POOLED_LABEL]:  # A single pool describes nothing.
        labels, summaries = [], [CharacteristicSummary(missing=s.missing) for s in summaries]
    return Characteristic(column=feature.name, categories=labels, summaries=summaries)


def count_marked_rows(mask: Mask, rows: GroupedRows) -> list[int | None]:
    """Return the count of `mask` in all `rows` and in each group, or None where it is withheld."""
    return [counts[1] for counts in _count_levels(mask.astype(np.intp), 2, rows)[0]]


def _count_levels(
    level: Ints, level_count: int, rows: GroupedRows
) -> tuple[list[list[int | None]], Mask]:
    """Return each group's counts by `level`, and the mask of withheld cells, a row per level."""
    sizes = rows.count_patients(level, level_count)
    is_total_withheld = select_protected_rows(
        sizes[:, :1], rows.count_union, np.zeros(level_count, bool)
    )
    # A level is withheld in all groups or in none, as its total would reveal a single one.
    is_split_withheld = select_protected_rows(sizes[:, 1:], rows.count_union, is_total_withheld)
    is_withheld = np.c_[is_total_withheld, np.tile(is_split_withheld[:, None], sizes.shape[1] - 1)]
    counts = np.where(is_withheld, np.nan, rows.tabulate(level, level_count, rows.count))
    return [
        [None if math.isnan(n) else round(n) for n in g] for g in counts.T.tolist()
    ], is_withheld


def _pool_rare_categories(feature: Feature, rows: GroupedRows) -> tuple[list[str], Ints]:
    """Return the labels to publish, and each row's index in them. Missing is one past the last."""
    labels = feature.categories or []
    level = np.nan_to_num(feature.values, nan=len(labels)).astype(np.intp)
    sizes = rows.count_patients(level, len(labels) + 1)[:-1, 0]
    indices, pools = pool_small_levels(rows, sizes, labels)
    is_pooled = [len(pool) > 1 or bool(is_small(sizes)[labels.index(pool[0])]) for pool in pools]
    names = [POOLED_LABEL if pooled else p[0] for p, pooled in zip(pools, is_pooled, strict=True)]
    return names, as_array(np.r_[indices, len(pools)][level])


def _compute_quartiles(values: Floats, rows: GroupedRows, mask: Mask) -> list[float]:
    """Return the rounded quartiles of `values`, which are those of the `mask` of `rows`."""
    if rows.is_weighted:
        quartiles = np.quantile(
            values, _QUARTILES, weights=rows.weight[mask], method="inverted_cdf"
        )
        return _round_quartiles(quartiles.tolist())
    order = np.argsort(values)
    count = rows.count[mask][order]
    ranks = _QUARTILES * (count.sum() - 1)
    low, high = (
        select_at_ranks(values[order], count, bound.astype(np.intp))
        for bound in (np.floor(ranks), np.ceil(ranks))
    )
    return _round_quartiles((low + (high - low) * (ranks % 1)).tolist())


def _round_quartiles(quartiles: list[float]) -> list[float]:
    """Round to `_SIGNIFICANT_DIGITS`, or to the first digit of the range if that is finer."""

    def count_decimals(value: float, digits: int) -> int:
        return digits - 1 - math.floor(math.log10(abs(value))) if value else 0

    spread = quartiles[-1] - quartiles[0]
    range_decimals = count_decimals(spread, 1)
    return [
        round(q, max(count_decimals(q, _SIGNIFICANT_DIGITS), range_decimals)) for q in quartiles
    ]
