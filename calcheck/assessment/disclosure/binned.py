"""Merging the bins of risk groups, points scores and histograms at cuts that are not safe."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from calcheck.assessment.disclosure import redaction
from calcheck.assessment.disclosure.cuts import Cut, CutSet
from calcheck.assessment.imputations.assessment import tabulate_risk_groups
from calcheck.assessment.imputations.values import pool_imputations
from calcheck.messages.disclosure import LEVELS_MERGED, RISK_GROUPS_MERGED
from calcheck.messages.notes import build_errors_withheld_note
from calcheck.results.assessment import Assessment
from calcheck.stats.arrays import minimum
from calcheck.stats.curves.errors import summarise_errors
from calcheck.stats.curves.summary import build_rate_curve
from calcheck.stats.distribution import compute_distribution
from calcheck.stats.estimate import remove_limits
from calcheck.stats.risk_groups import RiskGroup
from calcheck.stats.sample import Sample

type SampleFactory = Callable[[], Sequence[Sample]]
"""Builds a group's sample in each imputation, which is needed only if bins are merged."""


def protect_score_levels[T: Assessment](
    part: T, cuts: CutSet, build_samples: SampleFactory, confidence_level: float
) -> T:
    """Return `part`, whose curve is the observed rate at each level, with unsafe levels merged.

    The remaining boundaries are added to `cuts`.
    """
    risks = np.unique(np.concatenate([order.get_distinct_risks() for order in cuts.orders]))
    boundaries = [cuts.get_cut(risk) for risk in risks[1:]]
    kept = [cut for cut in boundaries if cuts.try_add_cut(cut)]
    if len(kept) == len(boundaries):
        return part
    samples = build_samples()
    groups = _tabulate_groups(samples, kept, confidence_level)
    keys = [
        key
        for key in redaction.POINTWISE_ERRORS
        if any(
            _is_read_from_merged_level(key, sample, cuts, index, kept)
            for index, sample in enumerate(samples)
        )
    ]
    keys += redaction.FITTED_SQUARES
    part = redaction.redact_errors(redaction.redact_curve_readings(part), keys, in_range=True)
    curve = build_rate_curve(groups) if groups else None
    if samples[0].design.has_dominant_row:
        curve = remove_limits(curve)
    part = redaction.add_note(replace(part, curve=curve), LEVELS_MERGED)
    return redaction.add_note(part, build_errors_withheld_note(keys))


def protect_risk_groups[T: Assessment](
    part: T, cuts: CutSet, build_samples: SampleFactory, confidence_level: float
) -> T:
    """Return `part` with risk groups merged at unsafe boundaries, adding the others to `cuts`."""
    ranks = accumulate(group.n for group in part.risk_groups[:-1])
    boundaries = list(map(cuts.get_cut_at_rank, ranks))
    kept = [cut for cut in boundaries if cuts.try_add_cut(cut)]
    if len(kept) == len(boundaries):
        return part
    samples = build_samples()
    groups = _tabulate_groups(samples, kept, confidence_level)
    if samples[0].design.has_dominant_row:
        groups = remove_limits(groups)
    return redaction.add_note(replace(part, risk_groups=groups), RISK_GROUPS_MERGED)


def protect_histogram[T: Assessment](
    part: T, cuts: CutSet, samples: Sequence[Sample], confidence_level: float
) -> T:
    """Return `part` with one event rate for all the bins between two safe edges."""
    if part.distribution is None:
        return part
    *starts, end = edges = part.distribution.edges
    boundaries = [*map(cuts.get_cut, starts), cuts.get_cut(end, "right")]
    is_safe = np.array([cuts.try_add_cut(cut) for cut in boundaries])
    if is_safe.all():
        return part
    histograms = [compute_distribution(sample, np.array(edges), is_safe) for sample in samples]
    return replace(part, distribution=pool_imputations(histograms, samples, confidence_level))


def pool_histogram_outcomes[T: Assessment](part: T) -> T:
    """Return the subgroup or period `part` with a histogram that is not split by outcome.

    All groups have the same edges, so subtracting their bins from the overall ones would give the
    outcomes in every sparse bin.
    """
    if (histogram := part.distribution) is None:
        return part
    rate = part.event_rate.estimate or 0
    proportions = rate * np.array(histogram.events) + (1 - rate) * np.array(histogram.non_events)
    # The rounding error of the sum depends on the split.
    values = [float(f"{proportion:.12g}") for proportion in proportions]
    histogram = replace(histogram, events=values, non_events=values, by_outcome=False)
    return replace(part, distribution=histogram)


def _tabulate_groups(
    samples: Sequence[Sample], cuts: list[Cut], confidence_level: float
) -> list[RiskGroup]:
    tables = []
    for index, sample in enumerate(samples):
        starts = sample.rows_before.searchsorted([0, *(cut[index] for cut in cuts)])
        tables.append(tabulate_risk_groups(sample, starts, confidence_level))
    return pool_imputations(tables, samples, confidence_level)


def _is_read_from_merged_level(
    key: str, sample: Sample, cuts: CutSet, imputation_index: int, kept: list[Cut]
) -> bool:
    """Return whether the error `key` equals, or is interpolated from, that of a merged level."""
    table, row_count = sample.table, cuts.orders[imputation_index].row_count
    rates = minimum(table.events / table.total, 1)
    value = summarise_errors(table, rates)[1 + redaction.POINTWISE_ERRORS.index(key)]
    published_ranks = [0, row_count, *(cut[imputation_index] for cut in kept)]
    is_published = np.isin(sample.rows_before, published_ranks)
    errors = np.abs(rates - table.risk)
    separate = errors[is_published[:-1] & is_published[1:]]
    below = errors[errors <= value].max(initial=errors.min())
    above = errors[errors >= value].min(initial=errors.max())
    return not (below in separate and above in separate)
