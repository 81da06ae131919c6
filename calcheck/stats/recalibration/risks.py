"""Updated log odds as risks that keep their order."""

import numpy as np

from calcheck.stats.arrays import Floats, maximum, minimum
from calcheck.stats.numerics import apply_blockwise, expit

# Above this, doubles near 1 are too coarse to tell log odds apart at their twelfth decimal.
_MAX_RESOLVED_LOG_ODDS = 9
# Below this, a risk is about to underflow.
_MIN_RESOLVED_LOG_ODDS = -700


def to_distinct_risks(log_odds: Floats) -> Floats:
    """Return the risks of `log_odds`: never 0 or 1, and without ties from rounding near either.

    Log odds of 40 and 50 both round to a risk of 1. Such risks take neighbouring doubles in the
    order of their log odds, which moves each by at most 1.2e-16 for every such row.
    """
    risk = apply_blockwise(expit, log_odds)
    if (is_high := log_odds > _MAX_RESOLVED_LOG_ODDS).any():
        negated, inverse = np.unique(-log_odds[is_high], return_inverse=True)
        bits = minimum(expit(-negated), np.nextafter(1.0, 0.0)).view(np.int64)
        # Positive doubles are ordered as their bits are, and neighbours differ by 1.
        steps = np.arange(len(bits))
        risk[is_high] = (np.minimum.accumulate(bits + steps) - steps).view(np.float64)[inverse]
    if (is_low := log_odds < _MIN_RESOLVED_LOG_ODDS).any():
        ascending, inverse = np.unique(log_odds[is_low], return_inverse=True)
        bits = maximum(expit(ascending), np.finfo(float).tiny).view(np.int64)
        steps = np.arange(len(bits))
        risk[is_low] = (np.maximum.accumulate(bits - steps) + steps).view(np.float64)[inverse]
    return risk
