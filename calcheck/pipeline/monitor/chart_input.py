"""The rows that the control charts run over, and the time step of each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from calcheck.cohort.columns.dates import Days
from calcheck.cohort.columns.groups import Grouping
from calcheck.pipeline.monitor.periods import parse_date_range
from calcheck.results.monitor import Alarm
from calcheck.stats.arrays import Ints, Mask
from calcheck.stats.design import Design
from calcheck.stats.monitoring.chart_weights import (
    compute_censoring_weights,
    compute_prevalence_weights,
)
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.outcomes.counted import CountedDesign
from calcheck.stats.sample import Sample


class ChartInput(NamedTuple):
    """The charted rows and their dates. `unit` is the resolution of an alarm's time."""

    sample: Sample
    days: Days
    unit: str
    groupings: Sequence[Grouping] = ()


class TimeSteps(NamedTuple):
    """Each row's step index, each step's first and last day, and the reference step count."""

    step_index: Ints
    first: Days
    last: Days
    reference_count: int


def build_time_steps(days: Days, reference_stop: np.datetime64 | None) -> TimeSteps:
    """Return one step for each distinct date in `days`; the reference ends at `reference_stop`."""
    offset = (days - days.min()).astype(np.int64)
    has_rows = np.bincount(offset) > 0
    dates = days.min() + np.flatnonzero(has_rows).astype("m8[D]")
    boundary = 0 if reference_stop is None else int(np.searchsorted(dates, reference_stop))
    return TimeSteps(has_rows.cumsum()[offset] - 1, dates, dates, boundary)


def reweight_chart_input(chart_input: ChartInput) -> ChartInput:
    """Return `chart_input` as binary rows whose weights later rows cannot change.

    Censoring weights and those of a known prevalence come from the whole sample, so they are
    estimated again from earlier rows.
    """
    sample, days, unit, groupings = chart_input
    outcome, sampling = sample.outcome, sample.sampling
    if isinstance(outcome, CensoredOutcome) and outcome.is_censored.any():
        steps = build_time_steps(days, None)
        codes = [grouping.codes for grouping in groupings]
        weight, final_step = compute_censoring_weights(
            outcome, sampling, steps.step_index, sample.risk, codes
        )
        days = steps.last[final_step]
    elif sampling.known_rate:
        step = build_time_steps(days, None).step_index
        weight = compute_prevalence_weights(sampling, outcome.is_event, step, sampling.known_rate)
    else:
        return chart_input
    rows = np.flatnonzero(weight)
    patient = None if sampling.patient is None else sampling.patient[rows]
    design = Design.from_arrays(len(rows), weight[rows], patient)
    if (count := sampling.count) is not None:
        design = CountedDesign.from_counts(count[rows], weight[rows] / count[rows])
    binary = Sample.from_arrays(Outcome(outcome.is_event[rows]), sample.risk[rows], design)
    groupings = [grouping.select_rows(rows) for grouping in groupings]
    return ChartInput(binary, days[rows], unit, groupings)


def drop_stuck_rows(chart_input: ChartInput, feed_alarms: Sequence[Alarm]) -> ChartInput:
    """Return `chart_input` without the stuck rows of `feed_alarms`, to avoid a duplicate alarm."""
    is_stuck = np.zeros(len(chart_input.days), bool)
    for alarm in feed_alarms:
        if alarm.direction == "stuck":
            is_stuck |= build_alarm_mask(alarm, chart_input)
    if is_stuck.all() or not is_stuck.any():
        return chart_input
    return select_chart_rows(chart_input, np.flatnonzero(~is_stuck))


def select_chart_rows(chart_input: ChartInput, rows: Ints) -> ChartInput:
    """Return the `rows` of `chart_input`."""
    sample, days, unit, groupings = chart_input
    groupings = [grouping.select_rows(rows) for grouping in groupings]
    return ChartInput(sample.select_rows(rows), days[rows], unit, groupings)


def build_alarm_mask(alarm: Alarm, chart_input: ChartInput) -> Mask:
    """Return the mask of the rows of `chart_input` in the dates and subgroup of `alarm`."""
    mask = np.ones(len(chart_input.days), bool)
    if onset := parse_date_range(alarm.onset):
        mask &= chart_input.days >= onset.start
    if ended := parse_date_range(alarm.ended):
        mask &= chart_input.days < ended.start
    for grouping in chart_input.groupings:
        if grouping.column == alarm.column:
            mask &= np.array([name == alarm.level for name in grouping.categories])[grouping.codes]
    return mask
