"""Fitting the requested calibration curve, with a fallback where the data do not support it."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats, Ints
from calcheck.stats.curves.adaptive import AdaptiveCurve, choose_knot_count
from calcheck.stats.curves.design_effects import (
    estimate_bin_design_effects,
    scale_to_effective_counts,
)
from calcheck.stats.curves.fitted import CurveModel, FittedCurve, Smoother
from calcheck.stats.curves.loess import fit_loess
from calcheck.stats.curves.rates import ObservedRates
from calcheck.stats.curves.spline import fit_spline
from calcheck.stats.numerics import compute_ranked_quantiles
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.sample import Sample
from calcheck.stats.undefined import UndefinedError

MIN_RISKS_TO_SMOOTH = 10
"""Fewer distinct risks are a points score, whose values need not lie on any smooth curve."""

# With this many bins per knot, binning moves the curve by far less than its standard error.
_BINS_PER_KNOT = 4
# Only risks within 6 in a million of 0 or 1 can be clipped as outliers.
_MIN_OUTLIER_LOG_ODDS = 12


class SmoothingOptions(NamedTuple):
    """The requested curve method, with the loess span and the spline's number of knots."""

    method: str = "adaptive"
    span: float = 0.75
    knot_count: int = 5


def fit_curve(sample: Sample, smoothing: SmoothingOptions) -> FittedCurve:
    """Return the curve that `smoothing` requests for `sample`, which must have both outcomes."""
    table = sample.table
    bin_starts = _find_run_starts(table.risk)  # Large log odds share a risk of exactly 1.
    if len(bin_starts) < MIN_RISKS_TO_SMOOTH:
        return _fit_curve_model(sample, bin_starts, table.merge_bins(bin_starts), ObservedRates)
    clipped, design = _clip_outliers(table), sample.design
    minority_count = table.minority_weight * design.effective_patient_count / design.total_weight
    bin_starts = clipped.compute_bin_starts(_BINS_PER_KNOT * choose_knot_count(minority_count))
    curve = _fit_curve_model(sample, bin_starts, clipped.merge_bins(bin_starts), AdaptiveCurve.fit)
    if smoothing.method == "adaptive":
        return curve
    try:
        return replace(curve, smoother=_fit_fixed_smoother(table, smoothing))
    except UndefinedError as error:
        return replace(curve, fallback_reasons=[error.reason])


def _fit_curve_model(
    sample: Sample,
    bin_starts: Ints,
    bins: PredictionTable,
    fit: Callable[[PredictionTable, float], CurveModel],
) -> FittedCurve:
    """Fit on effective counts. A pilot fit gives the risks that the design effects need."""
    design = sample.design
    design_effect: Floats = np.ones(len(bins))
    if not design.is_simple:
        kish_effect = design.total_weight / design.effective_patient_count
        pilot = fit(scale_to_effective_counts(bins, kish_effect), 0)
        design_effect = estimate_bin_design_effects(sample, bin_starts, pilot.predict(bins))
    model = fit(scale_to_effective_counts(bins, design_effect), design.intercept_shift_variance)
    return FittedCurve(sample, bin_starts, bins, design_effect, model, model)


def _fit_fixed_smoother(table: PredictionTable, smoothing: SmoothingOptions) -> Smoother:
    if smoothing.method == "spline":
        return fit_spline(table, knot_count=smoothing.knot_count)
    return fit_loess(table.merge_bins(_find_run_starts(table.risk)), span=smoothing.span)


def _clip_outliers(table: PredictionTable) -> PredictionTable:
    """Clip extreme log odds, such as those of a risk of 1e-300, which would take most knots.

    The fences lie twice the span of the middle 90% beyond it, which is 8 SDs if it is normal.
    """
    low, high = compute_ranked_quantiles(table.log_odds, table.ranks, np.array([0.05, 0.95]))
    lower_fence = min(3 * low - 2 * high, -_MIN_OUTLIER_LOG_ODDS)
    upper_fence = max(3 * high - 2 * low, _MIN_OUTLIER_LOG_ODDS)
    if lower_fence <= table.log_odds[0] and table.log_odds[-1] <= upper_fence:
        return table
    return replace(table, log_odds=np.clip(table.log_odds, lower_fence, upper_fence))


def _find_run_starts(values: Floats) -> Ints:
    return np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
