"""The latest rows, with or without outcomes, for the gates that need no outcomes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from calcheck.assessment.decisions import estimate_net_benefits
from calcheck.assessment.disclosure.minimum_sizes import MIN_PATIENT_COUNT
from calcheck.assessment.groups import split_rows_by_code
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.timeline import Timeline, UnfilteredRows
from calcheck.pipeline.monitor.period_assessment import (
    build_empty_assessment,
    count_patients,
    select_disclosable_rows,
)
from calcheck.pipeline.monitor.periods import Calendar
from calcheck.results.assessment import Assessment, Subgroup
from calcheck.settings.fields import Settings
from calcheck.stats.arrays import Ints
from calcheck.stats.design import Design
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.outcomes.counted import CountedDesign
from calcheck.stats.sample import Sample

_SUFFICIENT_ROW_COUNT = 400  # A proportion then has a standard error of at most 0.025.


class PeriodSpan(NamedTuple):
    """The `label` of consecutive whole periods, from the day `start` to before `stop`."""

    label: str
    start: str
    stop: str


def select_latest_span(
    timeline: Timeline, calendar: Calendar, *, is_count: bool
) -> PeriodSpan | None:
    """Return the last period of `calendar`, with the one before if it has few rows in `timeline`.

    A count (`is_count`) needs a period that has ended, and the result is None if none has. Spans
    are whole periods, as subtracting periods from any other span could disclose a few patients.
    """
    last, ended_count = len(calendar.labels) - 1, calendar.count_ended_periods(timeline)
    if is_count:
        return _build_span(calendar, ended_count - 1, ended_count - 1) if ended_count else None
    if last == 0 or ended_count > last:
        return _build_span(calendar, last, last)
    unfiltered = timeline.unfiltered_rows
    previous, current = calendar.group_rows_by_period(unfiltered)[-2:]
    if count_patients(unfiltered, current) < MIN_PATIENT_COUNT:
        return _build_span(calendar, last - 1, last - 1)
    min_count = min(_SUFFICIENT_ROW_COUNT, float(unfiltered.row_counts[previous].sum()) / 2)
    is_sufficient = unfiltered.row_counts[current].sum() >= min_count
    return _build_span(calendar, last if is_sufficient else last - 1, last)


def _build_span(calendar: Calendar, first: int, last: int) -> PeriodSpan:
    label = " and ".join(calendar.labels[first : last + 1])
    return PeriodSpan(label, str(calendar.edges[first]), str(calendar.edges[last + 1]))


def may_be_withheld(timeline: Timeline, calendar: Calendar, span: PeriodSpan) -> bool:
    """Return whether the totals of `span` may be withheld to protect a small period of `calendar`.

    They can only complete such a subtraction if `span` has no pending or missing outcomes in
    `timeline`, so the latest complete period is then recent too.
    """
    unfiltered, rows_by_period = timeline.unfiltered_rows, _group_rows(timeline, calendar, span)
    unassessed = [rows[~unfiltered.is_used[rows]] for rows in rows_by_period]
    if count_patients(unfiltered, unassessed[-1]) >= MIN_PATIENT_COUNT:
        return False
    return any(
        0 < count_patients(unfiltered, rows[unfiltered.is_used[rows]]) < MIN_PATIENT_COUNT
        for rows in calendar.group_rows_by_period(unfiltered)
    )


def _group_rows(timeline: Timeline, calendar: Calendar, span: PeriodSpan) -> list[Ints]:
    """Return the indices of the unfiltered rows in each period of `span`."""
    first, stop = calendar.find_period_indices(np.array([span.start, span.stop], "M8[D]"))
    return calendar.group_rows_by_period(timeline.unfiltered_rows)[first:stop]


def assess_latest_predictions(
    cohort: Cohort, calendar: Calendar, span: PeriodSpan, settings: Settings
) -> Assessment:
    """Return the predictions of `cohort` in the periods of `calendar` within `span`, summarised.

    Only the mean prediction and the numbers flagged at `settings.threshold` are meaningful.
    """
    assert cohort.timeline
    unfiltered = cohort.timeline.unfiltered_rows
    is_scored = ~np.isnan(unfiltered.prediction.risk) & (unfiltered.row_counts > 0)
    if unfiltered.weight is not None:
        is_scored &= unfiltered.weight > 0
    scored = [rows[is_scored[rows]] for rows in _group_rows(cohort.timeline, calendar, span)]
    rows = np.concatenate([select_disclosable_rows(unfiltered, part) for part in scored])
    subgroups = [
        Subgroup(**vars(_assess_predictions(cohort, indices, settings)), column=column, level=level)
        for column, level, indices in _iter_disclosable_subgroups(unfiltered, rows)
    ]
    return replace(_assess_predictions(cohort, rows, settings), subgroups=subgroups)


def _iter_disclosable_subgroups(
    unfiltered: UnfilteredRows, rows: Ints
) -> Iterator[tuple[str, str, Ints]]:
    """Yield each subgroup's part of `rows`, which is empty if it could disclose a few patients."""
    for grouping in unfiltered.groupings:
        codes, categories = grouping.codes[rows], grouping.categories
        parts = [rows[indices] for indices in split_rows_by_code(codes, len(categories))]
        withheld_count, withheld = 0.0, set()
        sizes = [count_patients(unfiltered, part) for part in parts]
        for index in np.argsort(sizes, kind="stable").tolist():
            # The total minus the published subgroups must also cover enough patients.
            if sizes[index] < MIN_PATIENT_COUNT or 0 < withheld_count < MIN_PATIENT_COUNT:
                withheld.add(index)
                withheld_count += sizes[index]
        for index, part in enumerate(parts):
            if len(part):
                yield grouping.column, categories[index], part[:0] if index in withheld else part


def _assess_predictions(cohort: Cohort, rows: Ints, settings: Settings) -> Assessment:
    assert cohort.timeline
    unfiltered, empty = cohort.timeline.unfiltered_rows, build_empty_assessment(cohort)
    if not len(rows):
        return empty
    weight = None if unfiltered.weight is None else unfiltered.weight[rows]
    keys = None if unfiltered.patient_keys is None else unfiltered.patient_keys[rows]
    design = (
        Design.from_arrays(len(rows), weight, keys)
        if unfiltered.count is None
        else CountedDesign.from_counts(unfiltered.count[rows], weight)
    )
    no_events = Outcome(np.zeros(len(rows), bool))
    sample = Sample.from_arrays(no_events, unfiltered.prediction.risk[rows], design)
    benefits = estimate_net_benefits(sample, settings)
    return replace(empty, mean_prediction=sample.mean_risk, net_benefit=benefits)
