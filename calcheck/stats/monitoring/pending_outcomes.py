"""Distinguishing recent events that are not recorded yet from a real fall in the event rate.

Daily events are Poisson, with a free scale. Under a delay, the recorded proportion rises from
about 0 on the last date to 1 at the delay. Under a real fall, the rate keeps at least 15% of its
baseline, after a step or a linear decline over months.
"""

from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats, as_array, maximum, minimum

SIGNAL_LIMIT = 16.0
"""The log likelihood ratio against no change that a delay must reach."""

_MARGIN = 3.0  # A likelihood ratio of 20: against a real fall, and for the delay's upper limit.
_MIN_REAL_RATIO = 0.15
_DECLINE_RATIOS, _DECLINE_DAYS = (0.15, 0.25, 0.35, 0.5), np.geomspace(90, 2048, 48)
_UNRECORDED_RATIO = 0.01  # Not 0, so that a few early events do not exclude a delay.
_ACCRUAL_EXPONENTS = (0.5, 1.0, 2.0)  # Events early, uniform or late in the delay.
# The shortest adequate window is used, so that an earlier drift is not part of the baseline.
_WINDOW_DAYS = (64, 128, 256, 512, 1024, 2048)
_MAX_WINDOW_PROPORTION, _MAX_SERIES_PROPORTION = 0.5, 0.85  # The remainder is the baseline.


class RecordingDelay(NamedTuple):
    """The estimated delay and its upper limit in days, and the baseline observed / expected."""

    days: int
    upper_days: int
    baseline_ratio: float


def estimate_recording_delay(observed: Floats, expected: Floats) -> RecordingDelay | None:
    """Return the delay that explains a deficit of recent events, or None if none does.

    `observed` and `expected` are the events on consecutive days, from the last day backwards.
    """
    for window in _WINDOW_DAYS:
        is_whole = window >= len(observed)
        proportion = _MAX_SERIES_PROPORTION if is_whole else _MAX_WINDOW_PROPORTION
        delay = _fit_delay(observed[:window], expected[:window])
        if delay and delay.upper_days <= proportion * min(window, len(observed)):
            return delay
        if is_whole:
            break
    return None


def _fit_delay(observed: Floats, expected: Floats) -> RecordingDelay | None:
    if not observed.any() or not expected.any():
        return None
    log_ratios = np.max(
        [
            _compute_step_ratios(observed, expected, _UNRECORDED_RATIO),
            *(_compute_accrual_ratios(observed, expected, power) for power in _ACCRUAL_EXPONENTS),
        ],
        axis=0,
    )
    best = float(log_ratios.max())
    if best < SIGNAL_LIMIT:
        return None
    alternatives = _fit_step(observed, expected), _fit_decline(observed, expected)
    if best < max(alternatives) + _MARGIN:
        return None
    days = int(log_ratios.argmax()) + 1
    if not expected[days:].any():
        return None
    upper_days = int(np.flatnonzero(log_ratios >= best - _MARGIN)[-1]) + 1
    return RecordingDelay(days, upper_days, float(observed[days:].sum() / expected[days:].sum()))


def _fit_step(observed: Floats, expected: Floats) -> float:
    """Return the largest log likelihood ratio of a step down to at least `_MIN_REAL_RATIO`."""
    recent_observed, recent_expected = observed.cumsum(), expected.cumsum()
    numerator = recent_observed * (expected.sum() - recent_expected)
    denominator = recent_expected * (observed.sum() - recent_observed)
    ratio = minimum(maximum(numerator / maximum(denominator, 1e-12), _MIN_REAL_RATIO), 1)
    return float(_compute_step_ratios(observed, expected, ratio).max())


def _fit_decline(observed: Floats, expected: Floats) -> float:
    """Return the largest log likelihood ratio of a linear decline to one of `_DECLINE_RATIOS`."""
    progress = minimum((np.arange(len(observed)) + 0.5) / _DECLINE_DAYS[:, None], 1)
    rates = np.concatenate([ratio + (1 - ratio) * progress for ratio in _DECLINE_RATIOS])
    scale_terms = observed.sum() * np.log(rates @ expected / expected.sum())
    return float((np.log(rates) @ observed - scale_terms).max())


def _compute_step_ratios(observed: Floats, expected: Floats, ratio: Floats | float) -> Floats:
    """Return the log likelihood ratio for the rate times `ratio` in each number of last days."""
    log_terms = as_array(observed.cumsum() * np.log(ratio))
    return _profile_scale(observed, expected, log_terms, expected.cumsum() * ratio)


def _compute_accrual_ratios(observed: Floats, expected: Floats, power: float) -> Floats:
    """Return each delay's log likelihood ratio for the proportion `(age / delay) ** power`."""
    delay = np.arange(1.0, len(observed) + 1)
    age = delay - 0.5
    log_terms = power * ((observed * np.log(age)).cumsum() - observed.cumsum() * np.log(delay))
    recorded = (expected * age**power).cumsum() / delay**power
    return _profile_scale(observed, expected, log_terms, recorded)


def _profile_scale(
    observed: Floats, expected: Floats, log_terms: Floats, recorded: Floats
) -> Floats:
    """Maximise over the scale, where the last days' expected events are reduced to `recorded`."""
    remainder = maximum(expected.sum() - expected.cumsum(), 0)
    proportion = maximum((recorded + remainder) / expected.sum(), 1e-12)
    return as_array(log_terms - observed.sum() * np.log(proportion))
