"""CUSUMs for an abrupt change from a trailing reference, which is frozen during an anomaly."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats, Ints, Mask, as_array, minimum
from calcheck.stats.monitoring.feed_anomalies import SIGNAL_LIMIT, Anomaly, find_signal


class ChartRun(NamedTuple):
    """Log likelihood ratios and reference values (rows, by step), and each anomaly's chart."""

    log_ratios: Floats
    reference: Floats
    chart_by_anomaly: dict[Anomaly, int]


def run_adaptive_charts(
    estimate_reference: Callable[[Mask], Floats],
    compute_log_ratios: Callable[[Floats], Floats],
    step_count: int,
    *,
    is_periodic: bool = False,
) -> ChartRun:
    """Return the anomalies of several charts over `step_count` steps, one anomaly at a time.

    `estimate_reference` maps a mask of the usable steps to reference values from earlier steps, and
    `compute_log_ratios` maps those to one row for each chart. From its signal to its recovery, an
    anomaly keeps the reference of its onset, or of all the steps before it if `is_periodic`.
    """
    is_usable, start = np.ones(step_count, bool), 0
    reference = estimate_reference(is_usable)
    run = ChartRun(compute_log_ratios(reference), reference, {})
    while signals := _list_signals(run.log_ratios, start):
        signal, onset, chart = min(signals)
        is_usable[onset:] = False
        frozen = estimate_reference(is_usable)
        if not is_periodic:
            frozen = np.broadcast_to(run.reference[:, [onset]], frozen.shape)
        run.reference[:, onset:] = frozen[:, onset:]
        run.log_ratios[:, signal + 1 :] = compute_log_ratios(frozen)[:, signal + 1 :]
        end, recovery = find_signal(-run.log_ratios[chart], signal + 1) or (None, None)
        run.chart_by_anomaly[Anomaly(onset, signal, end, recovery)] = chart
        if recovery is None:
            break
        is_usable[end:], start = True, recovery + 1
        run.reference[:, start:] = estimate_reference(is_usable)[:, start:]
        run.log_ratios[:, start:] = compute_log_ratios(run.reference)[:, start:]
    return run


def _list_signals(log_ratios: Floats, start: int) -> list[tuple[int, int, int]]:
    """Return the signal step, the onset step and the index of each chart that signals."""
    signals = (find_signal(row, start) for row in log_ratios)
    return [(steps[1], steps[0], chart) for chart, steps in enumerate(signals) if steps]


def accumulate_steps(values: Floats) -> Floats:
    """Return the sums of `values` before each step (the last axis), and then their total."""
    return as_array(np.insert(values.cumsum(axis=-1), 0, 0, axis=-1))


def compute_max_log_ratios(days: Ints, min_day_count: int) -> Floats:
    """Return a bound for each of `days`, so that a signal takes `min_day_count` days of evidence.

    A date after a closure counts for two days, and a weekly or monthly date for its whole period.
    """
    gaps = np.diff(days, prepend=days[0] - 1)
    period = minimum(gaps, np.r_[1, gaps[:-1]])
    day_counts = np.where(period >= 7, period, minimum(gaps, 2))
    return as_array(SIGNAL_LIMIT * day_counts / (min_day_count - 0.5))
