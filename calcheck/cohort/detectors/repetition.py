"""Testing whether rows repeat the same patients, beyond what chance or sorting could explain."""

import math

import numpy as np

from calcheck.cohort.detectors.sample import Factor
from calcheck.stats.arrays import Floats, Ints, Mask, as_array

MIN_KEY_COUNT = 20
_MIN_SURPRISAL = -math.log(1e-6)  # Per column tested, so that even a wide file seldom reaches it.
_MIN_MATCHED_PROPORTION = 0.75  # A model may lack the predictions of some patients.
_MAX_PERIOD = 12  # Of a designed pattern, such as one case followed by its controls.
_MAX_SIZE_RATIO = 10  # Of an identifier's largest row count to its mean.
_MAX_RELATIVE_DIFFERENCE = 0.05  # In standard deviations of the log odds.
_RISK_BOUND = 1e-4


def number_rows_within_levels(factor: Factor) -> Ints:
    """Return the zero-based position of each row among the rows of its level of `factor`."""
    positions = np.empty(len(factor.codes), np.intp)
    starts = np.repeat(np.cumsum(factor.sizes) - factor.sizes, factor.sizes)
    positions[np.argsort(factor.codes, kind="stable")] = np.arange(len(positions)) - starts
    return positions


def tabulate_matched_keys(factor: Factor, keys: Ints, values: Floats | Mask) -> Floats | None:
    """Return the mean of `values` by key and level, for the `keys` that all levels hold equally.

    Returns None unless those keys cover most rows of `factor`.
    """
    shape = int(keys.max()) + 1, factor.level_count
    if shape[0] * shape[1] > 2 * len(keys):
        return None
    cells = keys * shape[1] + factor.codes
    counts = np.bincount(cells, minlength=math.prod(shape)).reshape(shape)
    is_matched = (counts == counts[:, :1]).all(axis=1)
    if counts[is_matched].sum() < _MIN_MATCHED_PROPORTION * len(keys):
        return None
    sums = np.bincount(cells, values, minlength=math.prod(shape)).reshape(shape)
    return as_array(sums[is_matched] / counts[is_matched])


def has_repeated_outcomes(event_rates: Floats) -> bool:
    """Return whether all columns of `event_rates` are equal, and that is no coincidence."""
    if not (event_rates == event_rates[:, :1]).all():
        return False
    copy_count = event_rates.shape[1] - 1
    is_event = event_rates[:, 0] > event_rates[:, 0].min()
    if np.mean(event_rates[:, 0] % 1 > 0) > 0.5:  # Matched sets of cases and controls.
        return False
    return _is_irregular(is_event) and copy_count * _measure_surprisal(is_event) > _MIN_SURPRISAL


def has_monotone_risks(risks: Floats) -> bool:
    """Return whether every row of `risks` rises across the columns, or every row falls.

    Rows that were merely sorted by risk do not count.
    """
    risks = risks[~np.isnan(risks).any(axis=1)]
    if len(risks) < MIN_KEY_COUNT or _is_monotone(np.diff(risks[:, 0])):
        return False
    steps = np.diff(risks, axis=1)
    first, last = risks[:, 0], risks[:, -1]
    has_overlap = first.max() > last.min() and last.max() > first.min()
    return bool(has_overlap and _is_monotone(steps) and np.mean(steps != 0) > 0.5)


def has_exchangeable_risks(risks: Floats) -> bool:
    """Return whether the columns of `risks` are distributed alike, as refits of one model are."""
    bounded = risks[~np.isnan(risks).any(axis=1)].clip(_RISK_BOUND, 1 - _RISK_BOUND)
    if len(bounded) < 2:
        return False
    log_odds = np.log(bounded / (1 - bounded))
    deviations = log_odds.std(axis=0)
    noise = (log_odds - log_odds.mean(axis=1, keepdims=True)).std() / math.sqrt(len(log_odds))
    tolerance = _MAX_RELATIVE_DIFFERENCE * deviations.mean() + 5 * noise
    return bool(max(np.ptp(log_odds.mean(axis=0)), np.ptp(deviations)) <= tolerance)


def is_repeated_key(factor: Factor) -> bool:
    """Return whether `factor` has many values that repeat, none of which dominates."""
    row_count = len(factor.codes)
    return bool(
        MIN_KEY_COUNT <= factor.level_count <= 0.8 * row_count
        and factor.sizes.max() <= _MAX_SIZE_RATIO * row_count / factor.level_count
    )


def has_one_outcome_per_value(factor: Factor, is_event: Mask) -> bool:
    """Return whether `is_event` is constant within each level of `factor`, beyond chance.

    An outcome that is a threshold on a numeric `factor` does not count.
    """
    event_counts = np.bincount(factor.codes, is_event)
    if ((event_counts > 0) & (event_counts < factor.sizes)).any():
        return False
    if not _is_irregular(event_counts > 0):
        return False
    # The arrangements of the events that keep levels whole, as a proportion of all of them.
    row_surprisal = _log_binomial(len(is_event), int(is_event.sum()))
    level_surprisal = _log_binomial(factor.level_count, int(np.count_nonzero(event_counts)))
    return row_surprisal - level_surprisal > _MIN_SURPRISAL


def _is_monotone(steps: Floats) -> bool:
    return bool((steps >= 0).all() or (steps <= 0).all())


def _is_irregular(is_event: Mask) -> bool:
    """Return whether `is_event` changes too often to have been sorted."""
    return int(np.count_nonzero(is_event[1:] != is_event[:-1])) > 4


def _measure_surprisal(is_event: Mask) -> float:
    """Return minus the log probability of guessing `is_event`, allowing for runs and periods."""
    length = len(is_event)
    lags = range(1, min(_MAX_PERIOD, length // 2) + 1)
    counts = [np.count_nonzero(is_event[lag:] != is_event[:-lag]) for lag in lags]
    return min(_log_binomial(length, int(count)) for count in [is_event.sum(), *counts])


def _log_binomial(total: int, count: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(count + 1) - math.lgamma(total - count + 1)
