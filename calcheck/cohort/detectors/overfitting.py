"""Recognising training rows by their optimism, whatever their labels say."""

import math
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats, Mask

_MIN_CLASS_SIZE = 10  # Events, and non-events, in each part.
_TRAINING_PROPORTIONS = (0.45, 0.92)
_MIN_AUC_GAP = 0.1
_MIN_AUC_GAP_Z = 3.8  # One in 14,000 by chance, for each level tested.
_MAX_RATE_Z = 3  # A random split has one event rate, whereas a clinical subgroup seldom has.


class _Auc(NamedTuple):
    estimate: float
    variance: float


def has_training_optimism(is_training: Mask, is_event: Mask, risk: Floats) -> bool:
    """Return whether `risk` separates `is_event` far better where `is_training` than elsewhere.

    Both parts must also look like a random split of one population.
    """
    is_known = ~np.isnan(risk)
    is_training, is_event, risk = is_training[is_known], is_event[is_known], risk[is_known]
    cell_counts = np.bincount(2 * is_training + is_event, minlength=4)
    proportion, rate = float(is_training.mean()), float(is_event.mean())
    low, high = _TRAINING_PROPORTIONS
    if cell_counts.min() < _MIN_CLASS_SIZE or not low <= proportion <= high:
        return False
    rate_error = math.sqrt(rate * (1 - rate) / (len(risk) * proportion * (1 - proportion)))
    if abs(is_event[is_training].mean() - is_event[~is_training].mean()) > _MAX_RATE_Z * rate_error:
        return False
    training, held_out = (_estimate_auc(is_event[r], risk[r]) for r in (is_training, ~is_training))
    gap_error = math.sqrt(training.variance + held_out.variance)
    return training.estimate - held_out.estimate > max(_MIN_AUC_GAP, _MIN_AUC_GAP_Z * gap_error)


def _estimate_auc(is_event: Mask, risk: Floats) -> _Auc:
    """Return the AUC with the variance of DeLong et al. (1988)."""
    events, non_events = np.sort(risk[is_event]), np.sort(risk[~is_event])
    placements = _compute_placements(events, non_events), _compute_placements(non_events, events)
    variance = sum(values.var(ddof=1) / len(values) for values in placements)
    return _Auc(float(placements[0].mean()), float(variance))


def _compute_placements(values: Floats, sorted_others: Floats) -> Floats:
    """Return the proportion of `sorted_others` below each of `values`, with ties as a half."""
    below = np.searchsorted(sorted_others, values, "left")
    return (below + np.searchsorted(sorted_others, values, "right")) / (2 * len(sorted_others))
