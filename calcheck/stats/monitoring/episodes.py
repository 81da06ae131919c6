"""Describing each detection as an episode, with a kind, start, end and size, from all steps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from calcheck.stats.monitoring.attribution import Detection
from calcheck.stats.monitoring.change_points import CHANGE_PENALTY, find_segments
from calcheck.stats.monitoring.runs import StreamCharts
from calcheck.stats.monitoring.streams import (
    STRONG_LOG_LIKELIHOOD_RATIO,
    BinnedCounts,
    CalibrationFit,
    MonitoredRows,
)

type ChangeKind = Literal["level", "slope", "discrimination"]
type Segment = tuple[int, int]
"""The first step of one calibration line, and the step after its last."""

# Discrimination is lost when the slope is under a quarter, and the fitted log odds have so small
# a standard deviation that a binormal AUC is under 0.6.
_MAX_FLAT_SLOPE, _MAX_FLAT_SD = 0.25, 0.36
# A significant slope beyond this factor sets the kind, even if the level gains more likelihood.
_LARGE_SLOPE = 1.22


class Episode(NamedTuple):
    """One alarm of one stream. `kind`, `size` and `odds_ratio` describe the last of `segments`."""

    stream_index: int
    signal_step: int
    segments: list[Segment]
    kind: ChangeKind
    size: float
    odds_ratio: float | None


def describe_episodes(
    monitored: MonitoredRows,
    charts: Sequence[StreamCharts],
    detections: Sequence[Detection],
    odds_ratio: float,
    first_step: int,
) -> Iterator[Episode]:
    """Yield one episode for each of `detections`, within the steps from `first_step` on.

    Overall episodes are estimated without the rows of subgroups' runs, and those of a subgroup
    after adjusting `monitored` for the earlier streams. The `charts` are tuned to `odds_ratio`.
    """
    adjusted = replace(monitored, log_odds=monitored.log_odds.copy())
    for index in sorted({detection.runs[0].stream_index for detection in detections}):
        stream, raw = charts[index].stream, charts[index].counts
        own = [detection for detection in detections if detection.runs[0].stream_index == index]
        is_used = monitored.step >= first_step
        for run in (
            run for _, runs in detections for run in runs if run.stream_index and not index
        ):
            rows = charts[run.stream_index].stream.rows
            is_used[monitored.filter_rows(rows, run.start, run.stop)] = False
        counts = adjusted.bin_rows(stream.rows[is_used[stream.rows]], stream.scale)
        segments = [
            (max(start, int(raw.step[0])), stop)
            for start, stop in find_segments(counts, monitored.step_count)
            if min(counts.fit_steps(start, stop).gain, raw.fit_steps(start, stop).gain)
            > STRONG_LOG_LIKELIHOOD_RATIO
        ]
        for detection in own:
            selected = _select_segments(detection, own, segments, raw)
            earlier = [stop for _, stop in segments if stop <= selected[0][0]]
            bounds = max(earlier, default=int(raw.step[0])), detection.signal_step
            selected[0] = _estimate_onset(counts, selected[0], *bounds), selected[0][1]
            residual, last = (c.select_steps(*selected[-1]).pool_steps() for c in (counts, raw))
            kind = _classify_change(residual, residual.fit()) if len(residual.step) else "level"
            shift = _estimate_accompanying_odds_ratio(last, kind, odds_ratio)
            size = _estimate_change_size(last, kind)
            yield Episode(index, detection.signal_step, selected, kind, size, shift)
            for segment in selected:
                rows = monitored.filter_rows(stream.rows, *segment)
                adjusted.log_odds[rows] = counts.fit_steps(*segment).predict(
                    adjusted.log_odds[rows]
                )


def _select_segments(
    detection: Detection,
    stream_detections: Sequence[Detection],
    segments: Sequence[Segment],
    counts: BinnedCounts,
) -> list[Segment]:
    """Return the `segments` that match `detection` best, or its runs if there are none."""
    runs = [(run.start, run.stop) for run in detection.runs]
    pooled, run_fits = counts.pool_steps(), [counts.fit_steps(*run) for run in runs]
    selected = []
    for segment in segments:
        best = max(stream_detections, key=lambda other: _count_shared_steps(other, segment))
        if best is detection and _count_shared_steps(best, segment):
            fit = counts.fit_steps(*segment)
            if any(pooled.are_aligned(fit, run_fit) for run_fit in run_fits):
                selected.append(segment)
    return selected or runs


def _estimate_onset(counts: BinnedCounts, segment: Segment, earliest: int, latest: int) -> int:
    """Return the posterior median of the start of `segment`, from `earliest` to `latest`.

    The likelihood of a change point has several peaks, so the median errs less than the maximum.
    A segment that starts at `earliest` keeps that start.
    """
    start, stop = segment
    latest = min(max(latest, earliest), stop - 1)
    if start <= earliest:
        return start
    window = counts.select_steps(earliest, latest + 1)
    ratios = window.compute_log_likelihood_ratios(
        counts.fit_steps(*segment).predict(window.log_odds)
    )
    by_step = np.bincount(window.step - earliest, ratios, latest + 1 - earliest)
    cumulative = np.logaddexp.accumulate(by_step[::-1].cumsum()[::-1])
    return earliest + int(np.searchsorted(cumulative, cumulative[-1] - np.log(2)))


def _count_shared_steps(detection: Detection, segment: Segment) -> int:
    start, stop = segment
    return sum(max(min(run.stop, stop) - max(run.start, start), 0) for run in detection.runs)


def _estimate_change_size(counts: BinnedCounts, kind: ChangeKind) -> float:
    """Return the observed-to-expected odds ratio of `counts` if `kind` is level, else the slope."""
    if kind == "level":
        return float(np.exp(counts.fit(free_slope=False).intercept))
    return counts.fit().slope


def _estimate_accompanying_odds_ratio(
    counts: BinnedCounts, kind: ChangeKind, chart_odds_ratio: float
) -> float | None:
    """Return the odds ratio of `counts` if a change of another `kind` also shifted the level.

    The shift must be strongly favoured, and make a chart tuned to `chart_odds_ratio` rise.
    """
    if kind == "level" or counts.fit(free_slope=False).gain <= STRONG_LOG_LIKELIHOOD_RATIO:
        return None
    odds_ratio = _estimate_change_size(counts, "level")
    return None if chart_odds_ratio**-0.5 < odds_ratio < chart_odds_ratio**0.5 else odds_ratio


def _classify_change(counts: BinnedCounts, fit: CalibrationFit) -> ChangeKind:
    """Choose the slope if it gains more than the level, or its change is large and significant."""
    level_gain = counts.fit(free_slope=False).gain
    is_large = not 1 / _LARGE_SLOPE < fit.slope < _LARGE_SLOPE
    if fit.gain - level_gain <= (min(level_gain, CHANGE_PENALTY) if is_large else level_gain):
        return "level"
    mean = np.average(counts.log_odds, weights=counts.total)
    sd = np.sqrt(np.average((counts.log_odds - mean) ** 2, weights=counts.total))
    is_flat = fit.slope < _MAX_FLAT_SLOPE and fit.slope * sd < _MAX_FLAT_SD
    return "discrimination" if is_flat else "slope"
