"""Running the charts of all patients and of each subgroup under one false-alarm probability."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats, Ints, as_array
from calcheck.stats.design import Design
from calcheck.stats.monitoring.attribution import detect_changes
from calcheck.stats.monitoring.design_effect import estimate_step_scales
from calcheck.stats.monitoring.e_process import compute_log_start_weights
from calcheck.stats.monitoring.episodes import Episode, describe_episodes
from calcheck.stats.monitoring.likelihood_ratios import (
    CHART_SHARES,
    compute_log_ratios,
    find_detectable_odds_ratio,
)
from calcheck.stats.monitoring.reference import fit_reference
from calcheck.stats.monitoring.runs import StreamCharts
from calcheck.stats.monitoring.streams import BinnedCounts, MonitoredRows, Stream
from calcheck.stats.risk_groups import MIN_GROUP_PATIENT_COUNT
from calcheck.stats.sample import Sample

# The subgroups' share of the false-alarm probability. The overall charts have the rest.
_SUBGROUP_SHARE = 0.25


class ControlChartResult(NamedTuple):
    """The charts of each stream, overall first, and the episodes of all streams.

    `detectable_odds_ratio` is the smallest shift that would have been signalled had it begun at
    `last_quarter_step`, with a quarter of the monitored rows remaining.
    """

    charts: list[StreamCharts]
    episodes: list[Episode]
    detectable_odds_ratio: float | None
    last_quarter_step: int


def run_control_charts(
    sample: Sample,
    step: Ints,
    subgroups: Sequence[tuple[int, Ints]],
    *,
    day_numbers: Ints,
    reference_step_count: int,
    odds_ratio: float,
    false_alarm: float,
) -> ControlChartResult:
    """Return the level and slope charts of `sample`, and the episodes that explain their signals.

    `step` is each row's time step, `day_numbers` are the steps' dates, and the first
    `reference_step_count` set the expected calibration. `subgroups` are pairs of `Stream.family`
    and rows. The charts are tuned to `odds_ratio`. `false_alarm` bounds the probability that any
    of them ever signals for a calibrated model.
    """
    members, first_step = [(0, np.arange(len(step))), *subgroups], reference_step_count
    monitored, errors = fit_reference(
        sample.design,
        MonitoredRows.from_sample(sample, step),
        [rows for _, rows in members],
        reference_step_count,
    )
    step_count = monitored.step_count
    weights = np.r_[
        np.full(first_step, -np.inf), compute_log_start_weights(day_numbers[first_step:])
    ]
    shares = _compute_log_shares([int(step[rows].min()) for _, rows in subgroups], step_count)
    overall_share = 1 - _SUBGROUP_SHARE if subgroups else 1
    charts = []
    for (family, rows), share, error in zip(members, shares, errors, strict=True):
        stream = Stream(family, rows, estimate_step_scales(sample.design, monitored, rows))
        counts = monitored.bin_rows(rows, stream.scale).select_steps(first_step, step_count)
        ratios = compute_log_ratios(counts, step_count, odds_ratio, error)
        limits = -np.log(
            false_alarm * (_SUBGROUP_SHARE if family else overall_share) * CHART_SHARES
        )
        earliest = _find_earliest_signal_step(sample.design, monitored, rows) if family else 0
        charts.append(StreamCharts(stream, counts, ratios, weights + share, limits, earliest))
    detections = detect_changes(monitored, charts, odds_ratio)
    last_quarter_step = _find_last_quarter_step(charts[0].counts)
    return ControlChartResult(
        charts,
        list(describe_episodes(monitored, charts, detections, odds_ratio, first_step)),
        find_detectable_odds_ratio(
            charts[0].counts.select_steps(last_quarter_step, step_count),
            charts[0].limits[0] - weights[last_quarter_step],
            odds_ratio,
            errors[0, 0],
        ),
        last_quarter_step,
    )


def _compute_log_shares(first_steps: Sequence[int], step_count: int) -> Floats:
    """Return each stream's log share of each step's start weight, overall first.

    A step's weight is divided equally among the subgroups whose `first_steps` are not after it.
    """
    is_present = np.array(first_steps, int)[:, None] <= np.arange(step_count)
    shares = np.where(is_present, -np.log(is_present.sum(axis=0).clip(1)), -np.inf)
    return as_array(np.vstack([np.zeros(step_count), shares]))


def _find_earliest_signal_step(design: Design, monitored: MonitoredRows, rows: Ints) -> int:
    """Return the first step by which `rows` hold too many patients for an alarm to disclose one."""
    step, count = monitored.step[rows], None if design.count is None else design.count[rows]
    if design.patient is not None:
        order = np.argsort(step, kind="stable")
        step, count = (
            step[order][np.unique(design.patient[rows][order], return_index=True)[1]],
            None,
        )
    totals = np.bincount(step, count, monitored.step_count).cumsum()
    return int(np.searchsorted(totals, MIN_GROUP_PATIENT_COUNT))


def _find_last_quarter_step(counts: BinnedCounts) -> int:
    cumulative = counts.total.cumsum()
    return int(counts.step[np.searchsorted(cumulative, 0.75 * cumulative[-1], "right")])
