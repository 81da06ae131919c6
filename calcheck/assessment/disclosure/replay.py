"""Deciding which sums of a replay are published."""

from collections.abc import Sequence

import numpy as np

from calcheck.assessment.disclosure.layout import Layout, index_subgroups
from calcheck.assessment.disclosure.minimum_sizes import MIN_CURVE_PATIENT_COUNT, MIN_PATIENT_COUNT
from calcheck.assessment.disclosure.plan import ModelPlan, plan_disclosure
from calcheck.assessment.groups import split_rows_by_code
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.prediction import Prediction
from calcheck.results.assessment import Subgroup
from calcheck.settings.fields import EstimationSettings
from calcheck.stats.arrays import Ints
from calcheck.stats.sample import Sample


def find_span_starts(cohort: Cohort, period_index: Ints) -> list[int]:
    """Return the first period of each run of periods that has enough patients to be plotted.

    `period_index` is each row's period in `cohort`. The last run takes any remaining periods.
    """
    starts, rows = [int(period_index.min())], np.zeros(0, np.int64)
    for index, added in enumerate(split_rows_by_code(period_index, int(period_index.max()) + 1)):
        if not len(added):
            continue
        rows = np.r_[rows, added]
        design = cohort.design.select_rows(rows)
        minority_count = min(design.count_effective_by_outcome(cohort.outcome.is_event[rows]))
        if design.patient_count >= MIN_CURVE_PATIENT_COUNT and minority_count >= MIN_PATIENT_COUNT:
            starts.append(index + 1)
            rows = rows[:0]
    return starts[:-1] or starts


def plan_replay_disclosure(
    cohort: Cohort,
    models: Sequence[tuple[Prediction, Sample]],
    span_index: Ints,
    subgroups: Sequence[Subgroup],
    settings: EstimationSettings,
) -> list[ModelPlan]:
    """Return the plan of each of `models` for all rows of `cohort`, then for each span.

    `span_index` is each row's span. The result also publishes `subgroups`, so a span is withheld
    where the two together would isolate a few patients.
    """
    span_count = int(span_index.max()) + 1
    (partitions,), _ = index_subgroups([cohort])
    partitions = [span_index + 1, *(partition + span_count for partition in partitions)]
    has_totals = [True] * (span_count + 1) + [group.events is not None for group in subgroups]
    costs = np.r_[np.inf, np.ones(span_count), np.full(len(subgroups), np.inf)]
    layout = Layout(
        [cohort.outcome] * len(models),
        cohort.design,
        [prediction for prediction, _ in models],
        [sample for _, sample in models],
        [partition.astype(np.int16) for partition in partitions],
        len(has_totals),
    )
    return plan_disclosure([layout], np.array(has_totals), costs, settings)[0]
