"""Assessment of subgroups, their differences, and meta-analysis of those that are centres."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from calcheck.assessment.disclosure.minimum_sizes import MIN_PATIENT_COUNT
from calcheck.assessment.groups import assess_groups, split_rows_by_category
from calcheck.assessment.single_sample import build_estimation_context
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.groups import MISSING_CATEGORY, Grouping
from calcheck.cohort.columns.prediction import Prediction
from calcheck.messages.follow_up import build_excluded_centres_note
from calcheck.messages.notes import build_pooling_notes
from calcheck.results.assessment import PooledMeasure, Subgroup, SubgroupDifference
from calcheck.results.notes import Note
from calcheck.settings.fields import EstimationSettings
from calcheck.stats.arrays import Floats, Ints
from calcheck.stats.design import Design
from calcheck.stats.measures.between_groups import (
    compute_group_covariance,
    estimate_group_difference,
)
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.pooling.pool import pool_measures

type _SubgroupRows = tuple[Subgroup, Ints]

_COMPARED_MEASURES = ("event_rate", "oe_ratio", "slope", "auc")
_NO_LIMITS_NOTE = Note(
    "subgroup_difference_without_limits",
    "Differences from the largest subgroup have no limits, as the two share patients or a "
    "survey's design, and the outcomes are censored.",
)


def assess_subgroups(
    cohort: Cohort, prediction: Prediction, settings: EstimationSettings
) -> list[Subgroup]:
    """Return the assessment of `prediction` in each nonempty category of `cohort.groupings`."""
    settings = replace(settings, significance_tests=False)
    subgroups = []
    for grouping in cohort.groupings:
        group_count = len(grouping.categories)
        assessments = assess_groups(cohort, prediction, grouping.codes, group_count, settings)
        subgroups += [
            Subgroup(**vars(assessment), column=grouping.column, level=category)
            for category, assessment in zip(grouping.categories, assessments, strict=True)
            if assessment
        ]
    return subgroups


def pool_centres(
    cohort: Cohort, prediction: Prediction, grouping: Grouping, confidence_level: float
) -> tuple[list[PooledMeasure], list[Note]]:
    """Return the measures of `prediction` pooled over the centres in `grouping`, and their notes.

    Every named centre of `cohort` contributes, even if it is too small for its own estimates.
    """
    samples = {
        name: cohort.to_sample(prediction, rows)
        for name, rows in split_rows_by_category(grouping)
        if name != MISSING_CATEGORY
    }
    estimable = [sample for sample in samples.values() if sample.outcome.is_estimable]
    pooled = [
        PooledMeasure(column=grouping.column, measure=measure, **pooling._asdict())
        for measure, pooling in pool_measures(estimable, confidence_level=confidence_level).items()
    ]
    notes = [note for entry in pooled for note in build_pooling_notes(entry, len(estimable))]
    if excluded_count := len(samples) - len(estimable):
        # The name of a smaller centre would disclose that its patients were censored.
        names = [
            name
            for name, sample in samples.items()
            if not sample.outcome.is_estimable and sample.design.patient_count >= MIN_PATIENT_COUNT
        ]
        notes.insert(0, build_excluded_centres_note(names, excluded_count, len(samples)))
    return pooled, notes


def select_reference_categories(cohort: Cohort) -> list[str | None]:
    """Return the largest non-missing category, if any, of each grouping of `cohort`."""
    references = []
    for grouping in cohort.groupings:
        row_counts = np.bincount(grouping.codes, cohort.design.count, len(grouping.categories))
        row_counts[[category == MISSING_CATEGORY for category in grouping.categories]] = 0
        references.append(grouping.categories[row_counts.argmax()] if row_counts.any() else None)
    return references


def add_subgroup_differences(
    subgroups: Sequence[Subgroup],
    references: Sequence[str | None],
    cohort: Cohort,
    prediction: Prediction,
    settings: EstimationSettings,
) -> list[Subgroup]:
    """Return `subgroups`, each with its differences from its column's category in `references`.

    `subgroups` is the result of `assess_subgroups` for `cohort` and `prediction`.
    """
    remaining, compared = iter(subgroups), []
    for grouping, category in zip(cohort.groupings, references, strict=True):
        members = [(next(remaining), rows) for _, rows in split_rows_by_category(grouping)]
        reference = next((member for member in members if member[0].level == category), None)
        compared += [
            member[0]
            if reference is None or member is reference
            else _compare_subgroups(member, reference, cohort, prediction, settings)
            for member in members
        ]
    return compared


def mark_independent_subgroups(
    subgroups: Sequence[Subgroup], imputations: Sequence[Cohort]
) -> list[Subgroup]:
    """Return `subgroups` with `independent` set, given their cohort in each of `imputations`."""
    design = imputations[0].design
    columns = {
        grouping.column
        for grouping in imputations[0].groupings
        if len(imputations) == 1 and not design.known_rate and _is_nested(design, grouping)
    }
    return [replace(group, independent=group.column in columns) for group in subgroups]


def _is_nested(design: Design, grouping: Grouping) -> bool:
    """Return whether all rows of each patient are in one category of `grouping`."""
    if design.survey:
        return False
    if design.patient is None:
        return True
    patient_codes = np.empty_like(grouping.codes, shape=design.patient_count)
    patient_codes[design.patient] = grouping.codes
    return np.array_equal(patient_codes[design.patient], grouping.codes)


def _compare_subgroups(
    member: _SubgroupRows,
    reference: _SubgroupRows,
    cohort: Cohort,
    prediction: Prediction,
    settings: EstimationSettings,
) -> Subgroup:
    (group, rows), (reference_group, reference_rows) = member, reference
    are_dependent = are_groups_dependent(cohort.design, rows, reference_rows)
    is_covariance_unknown = are_dependent and isinstance(cohort.outcome, CensoredOutcome)
    if needs_covariance := are_dependent and not is_covariance_unknown:
        contexts = (
            build_estimation_context(cohort.to_sample(prediction, rows), settings),
            build_estimation_context(cohort.to_sample(prediction, reference_rows), settings),
        )
        joint_design = cohort.design.select_rows(np.r_[rows, reference_rows])
    differences = []
    keys = [*product(_COMPARED_MEASURES, [None]), *product(["net_benefit"], settings.threshold)]
    for measure, threshold in keys:
        first = group.get_estimate(measure, threshold)
        second = reference_group.get_estimate(measure, threshold)
        covariance: Floats | None = None if are_dependent else np.eye(2)
        if needs_covariance and first.lower is not None and second.lower is not None:
            covariance = compute_group_covariance(contexts, joint_design, measure, threshold)
        differences.append(
            SubgroupDifference(
                minus=reference_group.level,
                measure=measure,
                threshold=threshold,
                difference=estimate_group_difference(first, second, covariance),
            )
        )
    notes = [*group.notes, _NO_LIMITS_NOTE] if is_covariance_unknown else group.notes
    return replace(group, differences=differences, notes=notes)


def are_groups_dependent(design: Design, rows: Ints, reference_rows: Ints) -> bool:
    """Return whether the groups share patients, a survey's design or a known prevalence."""
    if design.known_rate or design.survey:
        return True
    patient = design.patient
    return patient is not None and bool(np.isin(patient[rows], patient[reference_rows]).any())
