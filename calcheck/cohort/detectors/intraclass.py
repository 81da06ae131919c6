"""Measuring how much the rows that share an identifier resemble each other."""

import numpy as np

from calcheck.readers.table import ColumnData
from calcheck.stats.arrays import Floats, Ints


def compute_column_icc(cells: ColumnData, codes: Ints) -> float:
    """Return the intraclass correlation of `cells` in the groups `codes`; -1 marks no group."""
    values, keys = cells.numbers, cells.keys
    if np.isnan(values).all():  # An outcome given as text.
        values = np.where(keys == 0, np.nan, keys == keys.max())
    is_known = np.isfinite(values) & (codes >= 0)
    return _compute_epsilon_squared(values[is_known], codes[is_known])


def _compute_epsilon_squared(values: Floats, codes: Ints) -> float:
    """Return the bias-corrected proportion of variance between groups (Kelley, 1935)."""
    sizes = np.bincount(codes)
    within_df = len(values) - np.count_nonzero(sizes)
    if within_df < 1 or np.ptp(values) == 0:
        return 0
    residuals = values - np.bincount(codes, values)[codes] / sizes[codes]
    return float(1 - residuals @ residuals / within_df / values.var(ddof=1))
