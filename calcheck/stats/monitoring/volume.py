"""Detecting a collapse or a surge in the number of rows, against earlier dates of the weekday."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from calcheck.stats.arrays import Floats, Ints, Mask, as_array, maximum, minimum
from calcheck.stats.monitoring.adaptive_charts import (
    ChartRun,
    compute_max_log_ratios,
    run_adaptive_charts,
)
from calcheck.stats.monitoring.feed_anomalies import SIGNAL_LIMIT

# The ratios to the reference under the null and the alternative, for a collapse and for a surge.
_NULL_RATIOS, _FAULT_RATIOS = np.array([[0.5], [1.6]]), np.array([[0.15], [2.8]])
_MIN_DAY_COUNT = 6  # Longer than a weekend with three public holidays.
_MIN_DATE_COUNT = 2  # Applies to weekly and monthly dates.
_REFERENCE_DATE_COUNT, _MIN_REFERENCE_DATE_COUNT = 8, 4
# A wider range among the reference dates, as in a ramp-up, raises the reference for a surge.
_MAX_STABLE_RANGE = 2


@dataclass(frozen=True)
class VolumeSeries:
    """The numbers of rows and of independent patients on each of `days`, and its `weekday`.

    A date without rows is no evidence: it is a closure, or else a gap for `iter_arrival_gaps`.
    """

    days: Ints
    weekday: Ints
    row_counts: Floats
    patient_counts: Floats

    def run_charts(self) -> ChartRun:
        """Return the charts for a collapse and for a surge."""
        return run_adaptive_charts(
            self._estimate_reference, self._compute_log_ratios, len(self.days), is_periodic=True
        )

    def measure_change(self, steps: slice, reference: Floats) -> float:
        """Return the ratio of the rows in `steps` to the median number in `reference`."""
        counts, expected = self.row_counts[steps], reference[2, steps]
        is_compared = (counts > 0) & ~np.isnan(expected)
        return float(counts[is_compared].sum() / expected[is_compared].sum())

    def _estimate_reference(self, is_usable: Mask) -> Floats:
        """Return a low, a high and the median row count of earlier dates of each step's weekday."""
        reference = np.full((3, len(self.days)), np.nan)
        for weekday in np.unique(self.weekday):
            steps = np.flatnonzero(self.weekday == weekday)
            usable = steps[is_usable[steps] & (self.row_counts[steps] > 0)]
            padded = np.r_[np.full(_REFERENCE_DATE_COUNT, np.nan), self.row_counts[usable]]
            earlier_count = np.searchsorted(usable, steps)
            windows = np.sort(sliding_window_view(padded, _REFERENCE_DATE_COUNT)[earlier_count])
            size = minimum(earlier_count, _REFERENCE_DATE_COUNT)
            ranks = [size * 3 // 8 - 1, size - 2, (size - 1) // 2, size // 2]
            low, high, *middle = windows[np.arange(len(steps)), ranks]
            high = high * maximum(high / low / _MAX_STABLE_RANGE, 1)
            values = [low, high, np.mean(middle, axis=0)]
            reference[:, steps] = np.where(size >= _MIN_REFERENCE_DATE_COUNT, values, np.nan)
        return reference

    def _compute_log_ratios(self, reference: Floats) -> Floats:
        """Return the Poisson log likelihood ratios, scaled from rows to independent patients."""
        counts = self.row_counts
        log_ratios = counts * np.log(_FAULT_RATIOS / _NULL_RATIOS)
        log_ratios -= reference[:2] * (_FAULT_RATIOS - _NULL_RATIOS)
        log_ratios *= minimum(self.patient_counts.cumsum() / maximum(counts.cumsum(), 1), 1)
        bound = compute_max_log_ratios(self.days, _MIN_DAY_COUNT)
        bound = minimum(bound, SIGNAL_LIMIT / (_MIN_DATE_COUNT - 0.5))
        return as_array(np.nan_to_num(np.clip(log_ratios, -bound, bound)) * (counts > 0))
