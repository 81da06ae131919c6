"""Axis limits and arrays for plots of estimates with intervals."""

from collections.abc import Sequence

import numpy as np

from calcheck.stats.arrays import Floats, maximum, minimum
from calcheck.stats.estimate import Estimate

_MAX_WIDTH_RATIO = 3  # In median interval widths. Wider intervals are clipped.
_MARGIN_RATIO = 0.08  # Of the range, so that a marker at either end is not clipped.
# Each measure's title and ideal value.
MEASURE_PANELS = {
    "intercept": ("Intercept", 0),
    "slope": ("Slope", 1),
    "ici": ("ICI", 0),
    "auc": ("AUC", None),
}


def stack_estimates(values: Sequence[Estimate]) -> Floats:
    """Return `values` as rows of estimates, lower limits and upper limits; NaN where undefined."""
    return np.array([[value.estimate, value.lower, value.upper] for value in values], float).T


def compute_limits_for_estimates(
    series: Sequence[Sequence[Estimate]], ideal: float | None
) -> tuple[float, float]:
    """Return axis limits that include `ideal` and every estimate in `series`.

    Very wide intervals are clipped, so that one small group does not compress the others.
    """
    estimate, lower, upper = stack_estimates([value for values in series for value in values])
    widths = (upper - lower)[np.isfinite(upper - lower)]
    max_extent = _MAX_WIDTH_RATIO * np.median(widths) if len(widths) else 0
    bounds = np.r_[
        estimate, maximum(lower, estimate - max_extent), minimum(upper, estimate + max_extent)
    ]
    return _compute_padded_range(bounds, ideal)


def _compute_padded_range(bounds: Floats, ideal: float | None) -> tuple[float, float]:
    bounds = np.r_[bounds[np.isfinite(bounds)], [] if ideal is None else ideal]
    low, high = (float(bounds.min()), float(bounds.max())) if len(bounds) else (0, 1)
    margin = _MARGIN_RATIO * (high - low) or 0.1
    return low - margin, high + margin


def compute_limits_for_intervals(
    series: Sequence[Sequence[Estimate]], ideal: float | None
) -> tuple[float, float]:
    """Return axis limits that include `ideal` and each interval of typical width in `series`.

    Of a far wider interval, only the point nearest to the median estimate is included.
    """
    estimate, lower, upper = stack_estimates([value for values in series for value in values])
    has_interval = np.isfinite(upper - lower)
    if not has_interval.any():
        return _compute_padded_range(estimate, ideal)
    is_wide = upper - lower > _MAX_WIDTH_RATIO * np.median((upper - lower)[has_interval])
    nearest = np.clip(np.nanmedian(estimate), lower[is_wide], upper[is_wide])
    return _compute_padded_range(
        np.r_[estimate[~is_wide], lower[~is_wide], upper[~is_wide], nearest], ideal
    )
