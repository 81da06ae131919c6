"""Detecting an abrupt change in the mean or the spread of predicted log odds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calcheck.stats.arrays import Floats, Ints, Mask, as_array, maximum, minimum
from calcheck.stats.monitoring.adaptive_charts import (
    ChartRun,
    accumulate_steps,
    compute_max_log_ratios,
    run_adaptive_charts,
)

# Each chart tests a gross change against the largest ordinary change of case mix.
_NULL_SHIFT, _FAULT_SHIFT = 0.4, 1.0  # In standard deviations.
_NULL_SPREAD_RATIO, _FAULT_SPREAD_RATIO = 1.3, 2.0
_MIN_DAY_COUNT = 5  # Longer than a weekend with two public holidays.
# The reference ends this long before a step, so that it excludes a change not yet signalled.
_LAG_DAYS, _LAG_PATIENTS = 14, 200
_REFERENCE_DAYS, _REFERENCE_PATIENTS = 56, 600
_MIN_REFERENCE_DAYS, _MIN_REFERENCE_PATIENTS = 14, 200
_SEASON_DAYS, _YEAR_DAYS = 91, 365
_CENTRE_PATIENTS = 20  # The spread is taken about the mean of at least this many recent patients.
_MAX_DISPERSION = 3  # Of daily means, relative to independent rows. Beyond it, evidence is scaled.
_MIN_VARIANCE = 1e-6
# Subtracted on each date, so that a sparse stream does not accumulate a seasonal change.
_DATE_ALLOWANCE = 0.25


@dataclass(frozen=True)
class ScoreSeries:
    """`power_sums[k]` is the weighted sum of log odds to the power k (0 to 4) on each of `days`."""

    days: Ints
    power_sums: Floats

    @classmethod
    def from_rows(cls, days: Ints, step: Ints, log_odds: Floats, weight: Floats) -> ScoreSeries:
        """Return the sums of rows with `log_odds` and `weight`, at the indices `step` in `days`."""
        sums = []
        for _ in range(5):
            sums.append(np.bincount(step, weight, len(days)))
            weight = weight * log_odds
        return cls(days, np.array(sums, float))

    def run_charts(self) -> ChartRun:
        """Return the charts for a higher mean, a lower mean, a wider and a narrower spread."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return run_adaptive_charts(
                self._estimate_reference, self._compute_log_ratios, len(self.days)
            )

    def measure_change(self, steps: slice, reference: Floats) -> tuple[float, float]:
        """Return the mean's shift in standard deviations, and the spread ratio, over `steps`."""
        count, total, squares = self.power_sums[:3, steps].sum(axis=1)
        mean, variance = reference[:2, steps.start]
        spread_ratio = np.sqrt(max(squares / count - (total / count) ** 2, 0) / variance)
        return float((total / count - mean) / np.sqrt(variance)), float(spread_ratio)

    def _estimate_reference(self, is_usable: Mask) -> Floats:
        """Return the earlier mean and variance, and the scales of the evidence about each."""
        count, total = self.power_sums[:2]
        between = np.where(count > 0, total**2 / count, 0)
        sums = accumulate_steps(np.vstack([self.power_sums, between, count > 0]) * is_usable)
        start, stop = self._find_reference_windows(sums[0])
        size, *powers, between, date_count = sums[:, stop] - sums[:, start]
        mean, second, third, fourth = np.array(powers) / size
        variance = second - mean**2
        variance[(stop == 0) | (variance < _MIN_VARIANCE)] = np.nan
        kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2
        dispersion = (between - size * mean**2) / maximum(date_count - 1, 1) / variance
        mean_scale = 1 / maximum(dispersion / _MAX_DISPERSION, 1)
        # A sample variance has (kurtosis - 1) / 2 times the variance that it has for normal data.
        return np.array([mean, variance, mean_scale, mean_scale * 2 / maximum(kurtosis - 1, 2)])

    def _find_reference_windows(self, counts: Floats) -> tuple[Ints, Ints]:
        """Return each step's first and stop step. `counts` are the patients before each step."""
        days = self.days
        launch_day = days[min(int(np.searchsorted(counts, 0, "right")) - 1, len(days) - 1)]
        min_stop = max(
            np.searchsorted(counts, _MIN_REFERENCE_PATIENTS),
            np.searchsorted(days, launch_day + _MIN_REFERENCE_DAYS),
        )
        stop = minimum(
            np.searchsorted(days, days - _LAG_DAYS, "right"),
            np.searchsorted(counts, counts[:-1] - _LAG_PATIENTS),
        )
        stop = np.where(np.arange(len(days)) < min_stop, 0, maximum(stop, min_stop))
        start = minimum(
            np.searchsorted(days, days[stop] - _REFERENCE_DAYS),
            np.searchsorted(counts, counts[stop] - _REFERENCE_PATIENTS, "right") - 1,
        )
        start = maximum(start, 0)
        # A sparse stream's reference would be another season, so it covers all four.
        year_start = np.searchsorted(days, days[stop] - _YEAR_DAYS)
        return np.where(days - days[start] > _SEASON_DAYS, minimum(start, year_start), start), stop

    @cached_property
    def _squared_deviations(self) -> Floats:
        """Each step's sum of squares about the recent mean, which a shift of the mean spares."""
        count, total, squares = self.power_sums[:3]
        sums = accumulate_steps(self.power_sums[:2])
        start = maximum(np.searchsorted(sums[0], sums[0, 1:] - _CENTRE_PATIENTS, "right") - 1, 0)
        recent_count, recent_total = sums[:, 1:] - sums[:, start]
        centre = recent_total / recent_count
        return as_array(squares - 2 * centre * total + count * centre**2)

    def _compute_log_ratios(self, reference: Floats) -> Floats:
        """Return the normal log likelihood ratios, which are 0 where there is no `reference`."""
        count, total = self.power_sums[:2]
        mean, variance, mean_scale, spread_scale = reference
        deviation, squares = (total - count * mean) / np.sqrt(variance), self._squared_deviations
        midpoint, slope = (_FAULT_SHIFT + _NULL_SHIFT) / 2, _FAULT_SHIFT - _NULL_SHIFT
        charts = [mean_scale * slope * (sign * deviation - midpoint * count) for sign in (1, -1)]
        for sign in (1, -1):
            null, fault = _NULL_SPREAD_RATIO**sign, _FAULT_SPREAD_RATIO**sign
            quadratic_term = squares / variance * (null**-2 - fault**-2) / 2
            charts.append(spread_scale * (count * np.log(null / fault) + quadratic_term))
        log_ratios = np.array(charts) - _DATE_ALLOWANCE * minimum(count, 1)
        bound = compute_max_log_ratios(self.days, _MIN_DAY_COUNT)
        is_varied = squares > _MIN_VARIANCE * count  # Equal scores are for the `stuck` alarm.
        return as_array(np.nan_to_num(np.clip(log_ratios, -bound, bound * is_varied)))
