"""Finding covariate values outside the range that supports a fitted update."""

import math

import numpy as np

from calcheck.results.covariates import CovariateTerms
from calcheck.results.notes import Note
from calcheck.stats.arrays import Floats, Mask
from calcheck.text import format_count, quote_value

_MAX_SD_DISTANCE = 10  # Skewed measurements seldom reach this, but a change of units does.
_MIN_POSITIVE_MEAN_SDS = 4  # A measurement whose mean is this far above 0 is positive.


def compute_supported_range(values: Floats, mean: float, sd: float) -> tuple[float, float]:
    """Return limits twice as far from `mean` as the extremes of `values`, keeping their sign.

    They are rounded outward at the scale of `sd`, so that they disclose no patient's value.
    """
    minimum, maximum = float(values.min()), float(values.max())
    if not 0 < sd < math.inf:
        return minimum, maximum
    digits = -math.floor(math.log10(sd))
    step = 10.0**-digits
    lower = round(math.floor((2 * minimum - mean) / step) * step, digits)
    upper = round(math.ceil((2 * maximum - mean) / step) * step, digits)
    return (max(lower, 0.0) if minimum >= 0 else lower), upper


def find_out_of_range_rows(values: Floats, fitted: CovariateTerms) -> tuple[Mask, list[Note]]:
    """Return the mask of `values` outside the supported range of `fitted`, and a note on any."""
    lower, upper = get_supported_range(fitted)
    is_outside = (values < lower) | (values > upper)
    message = (
        f"No updated risk for {format_count(int(np.count_nonzero(is_outside)), 'row')} where "
        f"{quote_value(fitted.column)} is outside {lower:g} to {upper:g}, far from the values that "
        "fitted the update. Check its units and missing-value codes."
    )
    return is_outside, [Note("extrapolation", message, "warning")] if is_outside.any() else []


def get_supported_range(fitted: CovariateTerms) -> tuple[float, float]:
    """Return the supported range of `fitted`. For a version 1 file, it follows from mean and SD."""
    if fitted.lowest is not None and fitted.highest is not None:
        return fitted.lowest, fitted.highest
    if fitted.mean is None or fitted.sd is None:
        return -math.inf, math.inf
    lower, upper = (fitted.mean + sign * _MAX_SD_DISTANCE * fitted.sd for sign in (-1, 1))
    return (max(lower, 0) if fitted.mean > _MIN_POSITIVE_MEAN_SDS * fitted.sd else lower), upper
