"""The disclosure pass of an audit, whose subgroups and profile points overlap."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calcheck.assessment.disclosure.assessments import protect_assessments
from calcheck.assessment.disclosure.cells import (
    NO_GROUP,
    OVERALL,
    build_cell_table,
    is_below_minimum,
)
from calcheck.assessment.disclosure.layout import Layout
from calcheck.assessment.disclosure.span import select_safe_groups
from calcheck.assessment.imputations.assessment import ScoredCohort
from calcheck.results.assessment import Assessment
from calcheck.results.audit import ResidualProfile
from calcheck.settings.fields import EstimationSettings
from calcheck.stats.arrays import Ints, Mask
from calcheck.stats.design import Design, count_selected_rows

type SubgroupMasks = Sequence[Sequence[Mask]]
"""For each subgroup, the mask of its rows in each imputation."""


def protect_subgroups(
    assessments: Sequence[Assessment],
    imputations: Sequence[ScoredCohort],
    masks: SubgroupMasks,
    settings: EstimationSettings,
) -> list[Assessment]:
    """Return `assessments`, of all rows and then of each subgroup of `masks`, ready to publish.

    A subgroup that cannot be published beside the others has no `events`.
    """
    layouts = [
        Layout(
            [cohort.outcome],
            cohort.design,
            [prediction],
            [sample],
            _build_partitions(masks, index),
            len(assessments),
        )
        for index, (cohort, prediction, sample) in enumerate(imputations)
    ]
    # An audit publishes no sum of outcomes on either side of a threshold.
    settings = replace(settings, threshold=())
    return protect_assessments(
        [assessments], layouts, settings, preferred_index=1 if masks else None
    )[0][0]


def protect_profiles(
    profiles: Sequence[ResidualProfile],
    codes: Sequence[Sequence[Ints]],
    masks: SubgroupMasks,
    designs: Sequence[Design],
) -> list[ResidualProfile]:
    """Return `profiles` without the points that isolate too few patients, alone or by subtraction.

    For each profile and imputation, `codes` holds each row's point index, or -1. `masks` are the
    published subgroups, and `designs` those of the imputations.
    """
    if not profiles:
        return []
    required_count = len(masks) + 1
    offsets = np.cumsum([required_count, *(len(profile.points) for profile in profiles)]).tolist()
    tables = []
    for index, design in enumerate(designs):
        partitions = [np.full(design.row_count, OVERALL), *_build_partitions(masks, index)]
        for profile_codes, offset in zip(codes, offsets, strict=False):
            point_indices = profile_codes[index].astype(np.int32)
            partitions.append(np.where(point_indices < 0, NO_GROUP, point_indices + offset))
        tables.append(build_cell_table(design, partitions, []))
    sizes = [point.n for profile in profiles for point in profile.points]
    costs = np.r_[np.full(required_count, np.inf), sizes]
    is_published = np.ones(len(costs), bool)
    # Withholding a point never makes another table unsafe, so one pass is enough.
    for table in tables:
        is_published = select_safe_groups(table, is_published, np.isinf(costs), costs)
    protected = (
        replace(
            profile,
            points=[
                point for index, point in enumerate(profile.points, offset) if is_published[index]
            ],
        )
        for profile, offset in zip(profiles, offsets, strict=False)
    )
    return [profile for profile in protected if profile.points]


def count_publishable_rows(design: Design, is_selected: Mask) -> int | None:
    """Return the count of `is_selected` rows of `design`, or None for too few patients."""
    row_count = count_selected_rows(is_selected, design.count)
    patients = design.patient
    patient_count = row_count if patients is None else len(np.unique(patients[is_selected]))
    return None if is_below_minimum(patient_count) else row_count


def _build_partitions(masks: SubgroupMasks, imputation_index: int) -> list[Ints]:
    """Return a partition for each subgroup, as subgroups can overlap. Their indices start at 1."""
    return [
        np.where(subgroup_masks[imputation_index], np.int16(index), np.int16(NO_GROUP))
        for index, subgroup_masks in enumerate(masks, 1)
    ]
