"""Sequential detection of the runs of steps in which one stream is miscalibrated.

Every decision uses only the steps up to the one at which it is made.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats
from calcheck.stats.monitoring.change_points import CHANGE_PENALTY
from calcheck.stats.monitoring.e_process import compute_log_evidence, find_change_start
from calcheck.stats.monitoring.likelihood_ratios import (
    CHART_ALTERNATIVES,
    LOG_ALTERNATIVE_WEIGHTS,
    compute_log_ratios,
)
from calcheck.stats.monitoring.streams import BinnedCounts, CalibrationFit, Stream

# With unit start weights, evidence is about 2 above the log likelihood ratio of the best start.
_LINE_CHANGE_LIMITS = np.full(len(CHART_ALTERNATIVES), CHANGE_PENALTY + 2.0)
# A run's line is fitted again after at least this many steps, or when its length has doubled.
_MIN_REFIT_STEP_COUNT = 60


@dataclass(frozen=True, eq=False)
class StreamCharts:
    """The four charts of one stream, which may signal from `earliest_signal_step` on.

    `log_ratios` is indexed by alternative and step, `log_start_weights` by step, `limits` by chart.
    """

    stream: Stream
    counts: BinnedCounts
    log_ratios: Floats
    log_start_weights: Floats
    limits: Floats
    earliest_signal_step: int
    _fits: dict[tuple[int, int], CalibrationFit] = field(default_factory=dict)

    def fit_steps(self, start: int, stop: int) -> CalibrationFit:
        """Return the stream's calibration line from the step `start` to before `stop`, cached."""
        if (start, stop) not in self._fits:
            self._fits[start, stop] = self.counts.fit_steps(start, stop)
        return self._fits[start, stop]

    @cached_property
    def log_evidence(self) -> Floats:
        """The log of each chart's e-process by step, without restarts."""
        return _compute_chart_evidence(self.log_ratios, self.log_start_weights)


class Run(NamedTuple):
    """The steps of a stream from `start` to before `stop`, signalled at `signal_step`.

    The end became known at `closing_step`; both are the step count while the run is open.
    `excess` is the log evidence above the limit at the signal.
    """

    stream_index: int
    start: int
    stop: int
    signal_step: int
    closing_step: int
    excess: float

    def get_known_stop(self, step: int) -> int:
        """Return the step after the run's last, as it was known at `step`."""
        return self.stop if self.closing_step <= step else step + 1


class _Signal(NamedTuple):
    start: int
    step: int
    chart_index: int
    excess: float


def iter_runs(charts: StreamCharts, stream_index: int, odds_ratio: float) -> Iterator[Run]:
    """Yield the runs of `charts`, which are tuned to `odds_ratio` and belong to `stream_index`.

    A run starts with a signal, and stops when calibration recovers or its line changes. The charts
    then restart, so a later change is signalled too.
    """
    start, earliest = 0, charts.earliest_signal_step
    while signal := _find_signal(
        charts.log_ratios, charts.log_start_weights, charts.limits, start, earliest
    ):
        start, earliest = _find_line_change(
            charts, signal, _find_recovery(charts.log_ratios, signal), odds_ratio
        )
        yield Run(stream_index, signal.start, start, signal.step, earliest, signal.excess)


def _compute_chart_evidence(log_ratios: Floats, log_start_weights: Floats) -> Floats:
    evidence = compute_log_evidence(log_ratios, log_start_weights) + LOG_ALTERNATIVE_WEIGHTS
    return np.array([np.logaddexp.reduce(evidence[chart]) for chart in CHART_ALTERNATIVES])


def _find_signal(
    log_ratios: Floats, log_start_weights: Floats, limits: Floats, start: int, earliest: int
) -> _Signal | None:
    """Return the first signal from the step `earliest` on, of charts that restart at `start`."""
    evidence = _compute_chart_evidence(log_ratios[:, start:], log_start_weights[start:])
    excess = evidence[:, earliest - start :] - limits[:, None]
    if not len(offsets := np.flatnonzero((excess >= 0).any(axis=0))):
        return None
    step, chart_index = earliest + int(offsets[0]), int(excess[:, offsets[0]].argmax())
    alternatives, steps = CHART_ALTERNATIVES[chart_index], slice(start, step + 1)
    weights = log_start_weights[steps] + LOG_ALTERNATIVE_WEIGHTS[alternatives]
    start += find_change_start(log_ratios[alternatives, steps], weights)
    return _Signal(start, step, chart_index, float(excess[chart_index, offsets[0]]))


def _find_recovery(log_ratios: Floats, signal: _Signal) -> tuple[int, int]:
    """Return the (stop, closing step) at which the data reject the chart's smallest change."""
    walk = log_ratios[CHART_ALTERNATIVES[signal.chart_index].start, signal.step :].cumsum()
    declines = np.flatnonzero(walk < np.maximum.accumulate(walk) - CHANGE_PENALTY)
    if not len(declines):
        return log_ratios.shape[1], log_ratios.shape[1]
    return signal.step + int(walk[: declines[0]].argmax()) + 1, signal.step + int(declines[0])


def _find_line_change(
    charts: StreamCharts, signal: _Signal, recovery: tuple[int, int], odds_ratio: float
) -> tuple[int, int]:
    """Return the (stop, closing step) of a change in the run's line, or else `recovery`."""
    step, (_, closing_step) = signal.step, recovery
    while step + 1 < closing_step:
        fit = charts.fit_steps(signal.start, step + 1)
        stop = min(step + 1 + max(step - signal.start, _MIN_REFIT_STEP_COUNT), closing_step)
        later = charts.counts.select_steps(signal.step + 1, stop)
        later = replace(later, log_odds=fit.predict(later.log_odds))
        ratios = compute_log_ratios(later, stop, odds_ratio)
        change = _find_signal(
            ratios, np.zeros(stop), _LINE_CHANGE_LIMITS, signal.step + 1, step + 1
        )
        if change is None:
            step = stop - 1
            continue
        step = change.step
        gain = charts.fit_steps(signal.start, change.start).gain
        gain += charts.fit_steps(change.start, step + 1).gain
        if gain - charts.fit_steps(signal.start, step + 1).gain > CHANGE_PENALTY:
            return change.start, step
    return recovery
