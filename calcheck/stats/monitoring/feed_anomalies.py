"""Detecting intervals in which a proportion is far above its baseline, or no rows arrive."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats, Ints, as_array, maximum

# With independent rows, a chart has a false signal in ten years with a probability below 1e-5.
# The limit is constant, so that later rows cannot remove a signal.
SIGNAL_LIMIT = 20.0
_MIN_HISTORY_SIZE = 20  # Fewer earlier patients give no baseline.
_BOUND_STANDARD_ERRORS = 3
_MIN_SEGMENT_SIZE = 50  # Gives a proportion with a standard error of at most 0.07.
_MAX_HOLIDAY_DAYS = 18  # Between visits: two weeks, their weekends and a public holiday.
# Exponential gaps exceed their 90th percentile by this many (90th - 50th) once in three million.
_GAP_SPREAD_MULTIPLE = 8
_SKIPPED_DELIVERY_RATIO = 1.5  # One skipped delivery doubles a regular gap.
_RATE_WINDOW_DATES = 30  # Enough for a rate, and few enough to follow a declining volume.
_MIN_DATE_COUNT = 3  # Two inter-arrival intervals are the minimum for estimating their spread.
_DAYS_PER_YEAR = 365


class Anomaly(NamedTuple):
    """The steps at which an anomaly began, was signalled and ended (None if it continues).

    `recovery` is the step at which the end was signalled.
    """

    onset: int
    signal: int
    end: int | None
    recovery: int | None = None

    @property
    def steps(self) -> slice:
        """The steps from `onset` to before `end`."""
        return slice(self.onset, self.end)

    def overlaps(self, other: Anomaly) -> bool:
        """Return whether `other` shares a step with this anomaly."""
        return self.onset < (other.end or np.inf) and other.onset < (self.end or np.inf)

    def is_open(self, step: int) -> bool:
        """Return whether the anomaly had been signalled at `step`, and its end had not."""
        return self.signal <= step < (self.recovery or np.inf)


def estimate_earlier_proportion(affected: Floats, total: Floats, weekday: Ints) -> Floats:
    """Return each step's baseline for `affected / total` from earlier steps, or 1 if too few.

    It is the proportion, plus its error, in the initial steps with the lowest upper confidence
    bound, so a lasting fault does not become the baseline. A `weekday` may keep a higher one.
    """
    count, size = _select_lowest_history(affected, total)
    baseline = (count / maximum(size, 1)).clip(0, 1)
    baseline += np.sqrt(baseline * (1 - baseline) / maximum(size, 1))
    baseline[size < _MIN_HISTORY_SIZE] = 1
    for steps in (np.flatnonzero(weekday == value) for value in np.unique(weekday)):
        count, size = _select_lowest_history(affected[steps], total[steps])
        by_weekday = np.where(size > 0, (count + baseline[steps]) / (size + 1), 1)
        baseline[steps] = maximum(baseline[steps], by_weekday)
    return as_array(baseline.clip(max=1))


def _select_lowest_history(affected: Floats, total: Floats) -> tuple[Floats, Floats]:
    """Return, for each step, the sums over the earlier prefix with the lowest Wilson bound."""
    count, size = np.r_[0, affected.cumsum()[:-1]], np.r_[0, total.cumsum()[:-1]]
    z = _BOUND_STANDARD_ERRORS
    margin = z * np.sqrt(count * maximum(size - count, 0) / maximum(size, 1) + z**2 / 4)
    bound = np.where(size < _MIN_SEGMENT_SIZE, np.inf, (count + z**2 / 2 + margin) / (size + z**2))
    is_lowest = bound == np.minimum.accumulate(bound)
    lowest = np.maximum.accumulate(np.arange(len(bound)) * is_lowest)
    return count[lowest], size[lowest]


def compute_log_likelihood_ratios(
    affected: Floats, total: Floats, baseline: Floats, fault_proportion: Floats | float
) -> Floats:
    """Return each step's binomial log likelihood ratio for `affected` rows of `total`.

    The null is `baseline`; under the alternative, `fault_proportion` of the rest are affected too.
    """
    alternative = baseline + (1 - baseline) * fault_proportion
    unaffected_term = (total - affected) * np.log1p(-fault_proportion)
    return as_array(affected * np.log(alternative / baseline) + unaffected_term)


def iter_anomalies(log_ratios: Floats, limit: float = SIGNAL_LIMIT) -> Iterator[Anomaly]:
    """Yield the anomalies in the log likelihood ratios `log_ratios`, signalled at `limit`.

    Page's CUSUM (Biometrika 1954;41:100) runs alternately for a change and for its reversal. With
    independent rows, the probability of a false signal is below `exp(-limit)` per row.
    """
    start = 0
    while rise := find_signal(log_ratios, start, limit):
        fall = find_signal(-log_ratios, rise[1] + 1, limit)
        yield Anomaly(*rise, *(fall or (None, None)))
        if not fall:
            return
        start = fall[1] + 1


def find_signal(
    log_ratios: Floats, start: int, limit: float = SIGNAL_LIMIT
) -> tuple[int, int] | None:
    """Return the step after the CUSUM's last zero, and the step at which it reaches `limit`."""
    walk = np.r_[0, log_ratios[start:].cumsum()]
    cusum = walk - np.minimum.accumulate(walk)
    if not (is_above := cusum >= limit).any():
        return None
    signal = int(is_above.argmax())
    return start + int(np.flatnonzero(cusum[:signal] == 0)[-1]), start + signal - 1


def iter_arrival_gaps(
    days: Ints, patient_counts: Floats, end_day: int
) -> Iterator[tuple[int, int]]:
    """Yield the index in `days` before each abnormal gap, and the days until it became abnormal.

    `days` are the sorted dates with rows, observed until `end_day`. A gap is abnormal if it exceeds
    a holiday and the earlier routine gaps, and has a probability below `exp(-SIGNAL_LIMIT)` in a
    Poisson process whose rate is estimated from the recent `patient_counts`.
    """
    if len(days) < _MIN_DATE_COUNT:
        return
    gaps = np.diff(days, append=max(end_day + 1, days[-1] + 1))
    for last in map(int, np.flatnonzero(gaps > _MAX_HOLIDAY_DAYS)):
        if last + 1 < _MIN_DATE_COUNT:
            continue
        first = max(last - _RATE_WINDOW_DATES, 0)
        # After n patients in a time T, the predictive probability of a gap g is (1 + g / T) ** -n.
        count = max(float(patient_counts[first + 1 : last + 1].sum()), 1)
        min_gap = (days[last] - days[first]) * np.expm1(SIGNAL_LIMIT / count)
        if gaps[last] <= min_gap:
            continue
        median, upper = np.quantile(gaps[:last], [0.5, 0.9], method="nearest")
        signal_delay = max(
            _MAX_HOLIDAY_DAYS,
            _SKIPPED_DELIVERY_RATIO * upper,
            upper + _GAP_SPREAD_MULTIPLE * (upper - median),
            min_gap,
        )
        if gaps[last] > signal_delay:
            yield last, int(signal_delay)


def find_annual_gap_end(days: Ints, first_day: int) -> int:
    """Return the day on which a gap after `first_day` is due to end, going by the year before.

    A week's margin is allowed at each end, since a closure keeps its weekdays and not its dates.
    Without such a gap in `days` a year earlier, it is `first_day`.
    """
    index = int(np.searchsorted(days, first_day - _DAYS_PER_YEAR + 7, "right"))
    if 0 < index < len(days) and days[index] - days[index - 1] > _MAX_HOLIDAY_DAYS:
        return int(days[index]) + _DAYS_PER_YEAR + 7
    return first_day
