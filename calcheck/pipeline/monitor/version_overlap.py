"""Finding and comparing the model versions that ran side by side."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from calcheck.assessment.disclosure.minimum_sizes import MIN_PATIENT_COUNT
from calcheck.assessment.models import compare_samples
from calcheck.assessment.single_sample import assess_sample, build_estimation_context
from calcheck.assessment.subgroups import are_groups_dependent
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.groups import Grouping
from calcheck.cohort.timeline import UnfilteredRows
from calcheck.results.assessment import Comparison, NetBenefitDifference
from calcheck.results.monitor_targets import VersionComparison
from calcheck.settings.fields import Settings
from calcheck.stats.arrays import Floats, Ints, Mask, as_array
from calcheck.stats.estimate import Estimate
from calcheck.stats.measures.between_groups import (
    compute_group_covariance,
    estimate_group_difference,
)
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.sample import Sample

_MIN_PAIRED_PROPORTION = 0.8  # Of the rows of the version that has fewer.
_UNPAIRED_MEASURES = ("intercept", "slope", "auc", "brier")


class Overlap(NamedTuple):
    """The `names` of a later and an earlier version, and each one's unfiltered `rows`.

    The rows are those of the dates on which both ran. If `is_paired`, they match one to one.
    """

    names: tuple[str, str]
    rows: tuple[Ints, Ints]
    is_paired: bool


def find_overlaps(rows: UnfilteredRows, versions: Grouping) -> Iterator[Overlap]:
    """Yield each pair of `versions` that ran side by side in `rows`."""
    dated = rows.dated_indices
    members = [dated[versions.codes[dated] == code] for code in range(len(versions.categories))]
    dates = [np.unique(rows.days[indices]) for indices in members]
    for earlier, later in combinations(range(len(members)), 2):
        if not len(common := np.intersect1d(dates[earlier], dates[later])):
            continue
        first, second = (
            m[np.isin(rows.days[m], common)] for m in (members[later], members[earlier])
        )
        names = versions.categories[later], versions.categories[earlier]
        pairs = _pair_rows(rows, first, second)
        if len(pairs[0]) >= _MIN_PAIRED_PROPORTION * min(len(first), len(second)):
            yield Overlap(names, pairs, is_paired=True)
        elif len(common) > 1:  # A single common date is that of the release.
            yield Overlap(names, (first, second), is_paired=False)


def _pair_rows(rows: UnfilteredRows, first: Ints, second: Ints) -> tuple[Ints, Ints]:
    """Return the matching indices of `first` and `second`, in order within a date and patient.

    A date and patient is matched if both have the same sequence of outcomes and counts there.
    """
    indices = np.r_[first, second]
    groups = np.unique(rows.days[indices], return_inverse=True)[1]
    if rows.patient_keys is not None:
        patients = np.unique(rows.patient_keys[indices], return_inverse=True)[1]
        groups = np.unique(groups * len(indices) + patients, return_inverse=True)[1]
    left, right = groups[: len(first)], groups[len(first) :]
    left_sizes, right_sizes = (np.bincount(g, minlength=groups.max() + 1) for g in (left, right))
    is_equal = left_sizes == right_sizes
    left_order, right_order = (
        np.flatnonzero(is_equal[g])[np.argsort(g[is_equal[g]], kind="stable")]
        for g in (left, right)
    )
    first, second, left = first[left_order], second[right_order], left[left_order]
    differs = rows.is_event[first] != rows.is_event[second]
    differs |= rows.row_counts[first] != rows.row_counts[second]
    is_matched = ~np.isin(left, left[differs])
    return first[is_matched], second[is_matched]


def find_repeated_scores(overlaps: list[Overlap], rows: UnfilteredRows) -> Mask:
    """Return the mask of the `rows` of a later version that repeat an earlier one in `overlaps`."""
    is_repeated = np.zeros(len(rows.days), bool)
    for overlap in overlaps:
        is_repeated[overlap.rows[0]] |= overlap.is_paired or _has_equal_volumes(rows, overlap)
    return is_repeated


def _has_equal_volumes(rows: UnfilteredRows, overlap: Overlap) -> bool:
    """Detect the same patients in another order, by each date's counts of rows and events."""
    first, second = (
        np.array([np.bincount(codes), np.bincount(codes, rows.is_event[indices])], float)
        for indices in overlap.rows
        for codes in [np.unique(rows.days[indices], return_inverse=True)[1]]
    )
    return bool((first == second).all(axis=0).mean() >= _MIN_PAIRED_PROPORTION)


def compare_versions(
    cohort: Cohort, overlap: Overlap, settings: Settings
) -> VersionComparison | None:
    """Return the differences in `overlap` for the single-target `cohort`.

    Returns None if either version has too few patients with outcomes to be published.
    """
    assert cohort.timeline
    is_used = cohort.timeline.unfiltered_rows.is_used
    masks = [is_used[rows] for rows in overlap.rows]
    if overlap.is_paired:
        masks = [masks[0] & masks[1]] * 2
    used_index = as_array(np.cumsum(is_used) - 1)
    first, second = (used_index[rows[mask]] for rows, mask in zip(overlap.rows, masks, strict=True))
    if not (len(first) and len(second)):
        return None
    samples = [cohort.to_sample(cohort.predictions[0], rows) for rows in (first, second)]
    if min(sample.design.patient_count for sample in samples) < MIN_PATIENT_COUNT:
        return None
    if overlap.is_paired:
        contexts = [build_estimation_context(sample, settings) for sample in samples]
        differences = compare_samples(overlap.names, contexts[0], contexts[1], settings.threshold)
    else:
        differences = _compare_unpaired(cohort, overlap.names, (first, second), samples, settings)
    days = cohort.timeline.days[np.r_[first, second]]
    return VersionComparison(
        start=str(days.min()),
        end=str(days.max()),
        paired=overlap.is_paired,
        target=cohort.targets[0].name if cohort.layout else None,
        differences=differences,
    )


def _compare_unpaired(
    cohort: Cohort,
    names: tuple[str, str],
    rows: tuple[Ints, Ints],
    samples: list[Sample],
    settings: Settings,
) -> Comparison:
    """Return the differences between the `samples` of `rows`, which may share some patients."""
    (first, first_context), (second, second_context) = (
        assess_sample(name, sample, settings) for name, sample in zip(names, samples, strict=True)
    )
    is_dependent = are_groups_dependent(cohort.design, *rows)
    needs_covariance = is_dependent and not isinstance(cohort.outcome, CensoredOutcome)
    joint_design = cohort.design.select_rows(np.concatenate(rows))

    def estimate_difference(measure: str, threshold: float | None = None) -> Estimate:
        estimates = first.get_estimate(measure, threshold), second.get_estimate(measure, threshold)
        covariance: Floats | None = None if is_dependent else np.eye(2)
        if needs_covariance and all(estimate.lower is not None for estimate in estimates):
            contexts = first_context, second_context
            covariance = compute_group_covariance(contexts, joint_design, measure, threshold)
        return estimate_group_difference(*estimates, covariance)

    return Comparison(
        first=names[0],
        second=names[1],
        net_benefit=[
            NetBenefitDifference(threshold=t, difference=estimate_difference("net_benefit", t))
            for t in settings.threshold
        ],
        alerts=[],
        pooled=[],
        **{measure: estimate_difference(measure) for measure in _UNPAIRED_MEASURES},
    )
