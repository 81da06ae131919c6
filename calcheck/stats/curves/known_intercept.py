"""Removing from a curve's variance the part that a known prevalence rules out.

A curve is fitted as if the numbers of cases and controls were random. Their ratio would shift all
of its log odds alike, independently of its other errors (Prentice and Pyke 1979). So the variance
of that shift is subtracted.
"""

import numpy as np

from calcheck.stats.arrays import Floats, as_array

# The two variances are estimated separately, so for a nearly flat curve their ratio can exceed 1.
_MAX_REMOVED_PROPORTION = 0.98


def compute_shrinkage_matrix(shift: Floats) -> Floats:
    """Return the matrix that removes the intercept's variance from standard normal deviates.

    It is the symmetric square root of `I - outer(shift, shift)`, where `shift` is the intercept's
    standard deviation as a vector in those coordinates. Its squared norm is capped at
    `_MAX_REMOVED_PROPORTION`.
    """
    squared_norm = float(shift @ shift)
    if squared_norm == 0:
        return np.eye(len(shift))
    removed = 1 - np.sqrt(1 - min(squared_norm, _MAX_REMOVED_PROPORTION))
    return as_array(np.eye(len(shift)) - removed * np.outer(shift, shift) / squared_norm)
