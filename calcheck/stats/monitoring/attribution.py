"""Attributing runs to alarms in time order, since one change makes many streams signal.

Whether a step raises an alarm depends on no later step. Later steps can only move the alarm to a
stream that explains it better.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil, log
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Ints
from calcheck.stats.monitoring.change_points import CHANGE_PENALTY
from calcheck.stats.monitoring.likelihood_ratios import compute_log_ratios
from calcheck.stats.monitoring.runs import Run, StreamCharts, iter_runs
from calcheck.stats.monitoring.streams import BinnedCounts, MonitoredRows

# A run that other alarms explain is tested again whenever its length has grown by this factor.
_RETEST_GROWTH = 1.5
# During another alarm, a new one needs this residual log likelihood ratio plus the log of the
# number of streams, since each stream is tested many times.
_NEW_ALARM_LOG_RATIO = 10


class Detection(NamedTuple):
    """The step at which an alarm was raised, and the runs of one stream that it covers."""

    signal_step: int
    runs: list[Run]


class _Cell(NamedTuple):
    """The counts of the rows that belong to exactly `stream_indices`."""

    stream_indices: set[int]
    counts: BinnedCounts


def detect_changes(
    monitored: MonitoredRows, charts: Sequence[StreamCharts], odds_ratio: float
) -> list[Detection]:
    """Return one detection for each distinct change that the `charts` of `monitored` signal.

    A change in one subgroup names that subgroup, and a change in all of them is reported once.
    The charts are tuned to `odds_ratio`.
    """
    runs = [
        run for index, chart in enumerate(charts) for run in iter_runs(chart, index, odds_ratio)
    ]
    tests = [(step, run) for run in runs for step in _iter_test_steps(run, monitored.step_count)]
    attribution = _Attribution(monitored, charts, odds_ratio)
    for step, run in sorted(tests, key=lambda test: (test[0], -test[1].excess)):
        attribution.attribute_run(run, step, may_raise=True)
    # The last step is not a scheduled test, so an alarm raised there would move with later rows.
    for run in runs:
        if run.closing_step == monitored.step_count:
            attribution.attribute_run(run, monitored.step_count - 1, may_raise=False)
    return attribution.detections


def _iter_test_steps(run: Run, step_count: int) -> Iterator[int]:
    step = run.signal_step
    while step < run.closing_step:
        yield step
        step = run.start + ceil(_RETEST_GROWTH * (step + 1 - run.start)) - 1
    if run.closing_step < step_count:
        yield run.closing_step


@dataclass
class _Attribution:
    monitored: MonitoredRows
    charts: Sequence[StreamCharts]
    odds_ratio: float
    detections: list[Detection] = field(default_factory=list)
    _cells: dict[int, list[_Cell]] = field(default_factory=dict)

    def attribute_run(self, run: Run, step: int, *, may_raise: bool) -> None:
        """Add `run` to a detection, or to a new one if `may_raise`, unless explained at `step`."""
        held = [other for detection in self.detections for other in detection.runs]
        if run in held or (evidence := self._compute_residual(run, held, step)) < CHANGE_PENALTY:
            return
        for detection in self.detections:
            if self._is_continuation(detection.runs[-1], run, step):
                detection.runs.append(run)
                return
        for detection in self.detections:
            if any(self._share_rows(run, other, step) for other in detection.runs) and all(
                self._compute_residual(other, [*held, run], step) < CHANGE_PENALTY
                for other in detection.runs
            ):
                detection.runs[:] = [run]
                return
        if may_raise and evidence >= _NEW_ALARM_LOG_RATIO + log(len(self.charts)):
            self.detections.append(Detection(step, [run]))

    def _share_rows(self, first: Run, second: Run, step: int) -> bool:
        families = {self.charts[run.stream_index].stream.family for run in (first, second)}
        stop = min(first.get_known_stop(step), second.get_known_stop(step))
        return len(families) > 1 and max(first.start, second.start) < stop

    def _compute_residual(self, run: Run, others: Sequence[Run], step: int) -> float:
        """Return the log likelihood ratio for a change in `run`, given the lines of `others`.

        It is infinite if none of `others` shares rows with `run` by `step`.
        """
        if not (others := [other for other in others if self._share_rows(run, other, step)]):
            return np.inf
        stop, parts = run.get_known_stop(step), []
        for stream_indices, cell in self._get_cells(run.stream_index):
            counts = cell.select_steps(run.start, stop)
            log_odds = counts.log_odds.copy()
            # The overall stream has the lowest index, so a subgroup's line overwrites its line.
            for other in sorted(other for other in others if other.stream_index in stream_indices):
                steps = other.start, other.get_known_stop(step)
                bins = slice(*np.searchsorted(counts.step, steps))
                fit = self.charts[other.stream_index].fit_steps(*steps)
                log_odds[bins] = fit.predict(counts.log_odds[bins])
            parts.append((log_odds, counts.events, counts.total))
        log_odds, events, total = np.concatenate(parts, axis=1)
        residual = BinnedCounts(np.zeros(len(total), int), log_odds, events, total).pool_steps()
        return float(compute_log_ratios(residual, 1, self.odds_ratio).max())

    def _get_cells(self, stream_index: int) -> list[_Cell]:
        """Return the stream's counts, split by the other streams to which its rows belong."""
        if stream_index not in self._cells:
            self._cells[stream_index] = list(self._iter_cells(self.charts[stream_index]))
        return self._cells[stream_index]

    def _iter_cells(self, charts: StreamCharts) -> Iterator[_Cell]:
        rows, scale = charts.stream.rows, charts.stream.scale
        key = np.zeros(len(rows), np.int64)
        for indices in self._stream_indices_by_family:
            key = key * len(self.charts) + indices[rows]
            key = np.cumsum(np.bincount(key) > 0)[key] - 1
        ordered = rows[np.argsort(key.astype(np.min_scalar_type(key.max())), kind="stable")]
        for cell_rows in np.split(ordered, np.bincount(key).cumsum()[:-1]):
            streams = {0, *self._stream_indices_by_family[:, cell_rows[0]].tolist()}
            yield _Cell(streams, self.monitored.bin_rows(cell_rows, scale))

    @cached_property
    def _stream_indices_by_family(self) -> Ints:
        """Each row's stream in each column of subgroups, or 0 if it has none."""
        indices = np.zeros((self.charts[-1].stream.family, len(self.monitored.step)), np.int64)
        for index, charts in enumerate(self.charts[1:], 1):
            indices[charts.stream.family - 1, charts.stream.rows] = index
        return indices

    def _is_continuation(self, earlier: Run, run: Run, step: int) -> bool:
        """Return whether `run` differs from `earlier` only in size, with no recovery between."""
        if earlier.stream_index != run.stream_index or earlier.stop > run.start:
            return False
        counts = self.charts[run.stream_index].counts
        fit = self.charts[run.stream_index].fit_steps(run.start, run.get_known_stop(step))
        earlier_counts = counts.select_steps(earlier.start, earlier.stop).pool_steps()
        fits, gap = (earlier_counts.fit(), fit), counts.select_steps(earlier.stop, run.start)
        return earlier_counts.are_aligned(*fits) and any(
            gap.compute_log_likelihood_ratios(line.predict(gap.log_odds)).sum() > -CHANGE_PENALTY
            for line in fits
        )
