"""Assessment of disjoint groups of rows, such as subgroups or periods, which can be very small."""

import numpy as np

from calcheck.assessment.disclosure.minimum_sizes import MIN_PATIENT_COUNT
from calcheck.assessment.single_sample import assess_context, build_estimation_context
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.groups import Grouping
from calcheck.cohort.columns.prediction import Prediction
from calcheck.messages.follow_up import HORIZON_PAST_FOLLOW_UP
from calcheck.messages.notes import build_too_few_patients_note
from calcheck.progress import track_progress
from calcheck.results.assessment import Assessment
from calcheck.settings.fields import EstimationSettings
from calcheck.stats.arrays import Ints
from calcheck.stats.measures.declaration import EstimationContext
from calcheck.stats.measures.groups import iter_precomputed
from calcheck.stats.measures.registry import get_metrics_type


def assess_groups(
    cohort: Cohort,
    prediction: Prediction,
    codes: Ints,
    group_count: int,
    settings: EstimationSettings,
) -> list[Assessment | None]:
    """Assess `prediction` on the rows of `cohort` with each of `group_count` values of `codes`.

    The result has one entry per code, which is None for a code without rows.
    """
    row_sets = split_rows_by_code(codes, group_count)
    samples = (cohort.to_sample(prediction, rows) for rows in row_sets if len(rows))
    contexts = iter_precomputed(build_estimation_context(sample, settings) for sample in samples)
    return [
        _assess_group(prediction.name, next(contexts), settings) if len(rows) else None
        for rows in track_progress(row_sets, "Groups")
    ]


def split_rows_by_code(codes: Ints, group_count: int) -> list[Ints]:
    """Return the indices of the rows with each value of `codes` from 0 to `group_count` - 1."""
    ends = np.bincount(codes, minlength=group_count).cumsum()
    return np.split(np.argsort(codes.astype(np.int16), kind="stable"), ends[:-1])


def split_rows_by_category(grouping: Grouping) -> list[tuple[str, Ints]]:
    """Return each category of `grouping` that has rows, with its row indices."""
    row_sets = split_rows_by_code(grouping.codes, len(grouping.categories))
    pairs = zip(grouping.categories, row_sets, strict=True)
    return [(category, rows) for category, rows in pairs if len(rows)]


def _assess_group(
    name: str, context: EstimationContext, settings: EstimationSettings
) -> Assessment:
    """Assess a subgroup or period, unless its size or follow-up supports no estimate."""
    sample, design = context.sample, context.sample.design
    is_small = design.patient_count < MIN_PATIENT_COUNT
    if is_small or not sample.outcome.is_estimable:
        note = (
            build_too_few_patients_note(MIN_PATIENT_COUNT) if is_small else HORIZON_PAST_FOLLOW_UP
        )
        return Assessment(
            name=name,
            n=design.expanded_row_count,
            events=None if is_small else sample.event_count,
            patients=design.patient_count,
            metrics=get_metrics_type(sample.outcome)(),
            notes=[note],
        )
    return assess_context(name, context, settings)
