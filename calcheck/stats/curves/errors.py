"""The distance between the calibration curve and the diagonal: ICI, E50, E90 and Emax.

Noise alone makes a distance positive, so the percentiles of drawn curves lie too high. They serve
as upper limits. The lower limits come from inverting a test, and can reach 0. The limits then
allow for the sampling of the predictions, so they are for the population's values.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats, Ints, as_array, maximum, minimum
from calcheck.stats.curves.fitted import FittedCurve
from calcheck.stats.curves.fitting import MIN_RISKS_TO_SMOOTH
from calcheck.stats.curves.prediction_sampling import (
    QUANTILE_PROBABILITIES,
    SamplingError,
    combine_margins,
    estimate_sampling_error,
)
from calcheck.stats.estimate import Estimate
from calcheck.stats.numerics import MIN_DIVISOR, compute_quantile, compute_ranked_quantiles
from calcheck.stats.prediction_table import PredictionTable

# The lower limits test null curves that lie this many standard errors nearer to the diagonal.
_NULL_SHIFTS = np.array([1e30, 3.2, 2.1, 1.4, 0.7, 0], np.float32)
# Drawn curves are measured on at least 100 bins, and on more where the curve can show finer detail.
_MIN_BIN_COUNT, _BINS_PER_DIMENSION = 100, 6

type _Measure = Callable[[Floats], Floats]
"""Maps rows of signed errors to rows of measures."""


class CurveErrors(NamedTuple):
    """The mean, median, 90th percentile and maximum of the absolute errors."""

    ici: Estimate = Estimate()
    e50: Estimate = Estimate()
    e90: Estimate = Estimate()
    emax: Estimate = Estimate()


@dataclass(frozen=True)
class DrawnErrors:
    """The signed errors in `bins`, of the estimated curve and of each drawn curve."""

    bins: PredictionTable
    estimated: Floats
    drawn: Floats

    @classmethod
    def from_curve(
        cls, curve: FittedCurve, bins: PredictionTable, deviates: Floats, *, pointwise: bool = False
    ) -> DrawnErrors:
        """Return `curve`'s errors at `bins` per row of `deviates`; `pointwise` undersmooths."""
        with_centre = np.vstack([np.zeros_like(deviates[0]), deviates])
        errors = curve.model.draw_curves(bins, with_centre, pointwise=pointwise)
        errors -= bins.risk.astype(np.float32)
        return cls(bins, errors[0], errors[1:])

    def compute_ici(self, errors: Floats) -> Floats:
        """Return the ICI of each row of signed `errors`, as one column."""
        proportion = self.bins.total / self.bins.total.sum()
        return as_array(np.abs(errors) @ proportion.astype(np.float32)[:, None])

    @property
    def drawn_icis(self) -> Floats:
        """The ICI of each drawn curve."""
        return self.compute_ici(self.drawn)[:, 0]


def estimate_curve_errors(
    curve: FittedCurve, span: slice, deviates: Floats, *, confidence_level: float
) -> CurveErrors:
    """Return the errors of `curve` over the predictions `span`, at `confidence_level`.

    A curve is drawn for each row of `deviates`. The estimates are those of Austin and Steyerberg
    (2019). Limits are for the population, but those of Emax are for the sample's range of risks.
    """
    table, probability = curve.sample.table[span], (1 + confidence_level) / 2
    estimates = modelled = summarise_errors(table, curve.at_predictions[span])
    if curve.smoother is not curve.model:
        modelled = summarise_errors(table, curve.model.predict(table))
    bin_starts = _choose_bin_starts(curve, table)
    bins = table.merge_bins(bin_starts)
    bin_errors = (curve.model.predict(bins) - bins.risk)[None]
    sampling_error = estimate_sampling_error(curve.sample, span, bin_starts, bins, bin_errors[0])
    ici_limits = _compute_ici_limits(DrawnErrors.from_curve(curve, bins, deviates), probability)
    pointwise = DrawnErrors.from_curve(curve, bins, deviates, pointwise=True)
    rows, compute_quantiles = _choose_quantile_estimator(bins)
    # Rolling gives each drawn curve a deviate that is independent of its own.
    offsets = np.outer(np.roll(deviates[:, 0], 1), sampling_error.probabilities)
    e50_e90 = partial(compute_quantiles, QUANTILE_PROBABILITIES[None])
    resampled = partial(compute_quantiles, QUANTILE_PROBABILITIES + offsets)
    estimated, drawn = pointwise.estimated[rows], pointwise.drawn[:, rows].copy()
    quantile_limits = _compute_quantile_limits(estimated, drawn, e50_e90, resampled, probability)
    emax_limits = _compute_emax_limits(pointwise.drawn, probability)
    limits = np.hstack([ici_limits, quantile_limits, emax_limits])
    # The bins give the distance to each limit, and the estimates come from every row.
    binned_ici = pointwise.compute_ici(bin_errors).item()
    binned = np.array([binned_ici, *e50_e90(bin_errors[:, rows])[0], np.abs(bin_errors).max()])
    limits = np.where(limits > 0, np.clip(limits + modelled - binned, 0, 1), 0)
    limits[0, -1] = max(limits[0, -1], limits[0, 0])  # Emax is at least the ICI.
    critical_value = curve.sample.design.compute_critical_value(confidence_level)
    limits[:, 0] = _widen_ici_limits(modelled[0], limits[:, 0], sampling_error, critical_value)
    lower, upper = minimum(limits[0], estimates), maximum(limits[1], estimates)
    return CurveErrors(*map(Estimate.from_values, estimates, lower, upper, strict=True))


def estimate_smoothing_bias(
    curve: FittedCurve, deviates: Floats, *, confidence_level: float
) -> float:
    """Return the rise in `curve`'s upper ICI limit if its draws from `deviates` are undersmoothed.

    Smoothing flattens curvature, but not a shift or a slope. An update removes those two, so the
    limit at `confidence_level` of the error that remains needs undersmoothing (Hall 1992).
    """
    table, probability = curve.sample.table, (1 + confidence_level) / 2
    bins = table.merge_bins(_choose_bin_starts(curve, table))
    smoothed = DrawnErrors.from_curve(curve, bins, deviates).drawn_icis
    undersmoothed = DrawnErrors.from_curve(curve, bins, deviates, pointwise=True).drawn_icis
    icis = np.column_stack([smoothed, undersmoothed]).astype(float)
    return max(np.diff(_select_quantile(icis, probability)).item(), 0.0)


def _choose_bin_starts(curve: FittedCurve, table: PredictionTable) -> Ints:
    bin_count = max(_MIN_BIN_COUNT, _BINS_PER_DIMENSION * curve.model.dimension_count)
    return table.compute_bin_starts(bin_count)


def _widen_ici_limits(
    ici: float, limits: Floats, sampling_error: SamplingError, critical_value: float
) -> Floats:
    """Add the margin for the sampling of predictions to the lower and upper `limits`.

    That margin is proportional to the true ICI, so the margins are combined on the log scale. A
    lower limit is therefore 0 only if it was 0 for fixed predictions.
    """
    if ici <= 0:
        return limits
    log_margins = combine_margins(
        np.abs(np.log(maximum(limits, MIN_DIVISOR) / ici)),
        critical_value * sampling_error.ici / ici,
        sampling_error.correlation,
    )
    return np.where(limits > 0, minimum(ici * np.exp(np.array([-1, 1]) * log_margins), 1), 0)


def summarise_errors(table: PredictionTable, observed_risk: Floats) -> Floats:
    """Return ICI, E50, E90 and Emax of `observed_risk` at `table`, with R's type 7 quantiles."""
    tied = np.flatnonzero(table.total != 1)
    repeats = table.total[tied] - 1
    if repeats.sum() < len(table) and (repeats == np.abs(np.rint(repeats))).all():
        # With few ties, selecting among all the rows in place takes the least memory.
        absolute = np.empty(len(table) + round(repeats.sum()))
        np.subtract(observed_risk, table.risk, out=absolute[: len(table)])
        absolute[len(table) :] = absolute[tied].repeat(repeats.astype(int))
        mean, emax = np.abs(absolute, out=absolute).mean(), absolute.max()
        e50, e90 = np.quantile(absolute, QUANTILE_PROBABILITIES, overwrite_input=True)
        return np.array([mean, e50, e90, emax])
    absolute = np.abs(observed_risk - table.risk)
    # The errors rise and fall in a few long runs, which a stable sort only has to merge.
    order = absolute.argsort(kind="stable")
    ranks = np.rint(table.total[order].cumsum())
    e50, e90 = compute_ranked_quantiles(absolute[order], ranks, QUANTILE_PROBABILITIES)
    return np.array([table.total @ absolute / table.total.sum(), e50, e90, absolute.max()])


def _choose_quantile_estimator(
    bins: PredictionTable,
) -> tuple[Ints, Callable[[Floats, Floats], Floats]]:
    """Return the bin indices for E50 and E90, and a function of probabilities and errors there.

    The probabilities have one row, or one for each row of errors.
    """
    proportion = bins.total / bins.total.sum()
    if len(proportion) < MIN_RISKS_TO_SMOOTH:
        return np.arange(len(proportion)), partial(_compute_discrete_quantiles, proportion)
    # Evenly spaced rows stand in for all, as sorting them is far quicker than ranking weights.
    row_count = 10 * max(len(proportion) // 15, _MIN_BIN_COUNT // 10)
    rows = np.searchsorted(np.cumsum(proportion), (np.arange(row_count) + 0.5) / row_count + 1e-9)
    return rows, _interpolate_quantiles


def _compute_discrete_quantiles(weights: Floats, probabilities: Floats, errors: Floats) -> Floats:
    """Return uninterpolated quantiles: in a points score they jump from one error to another."""
    absolute = np.abs(errors)
    cumulative = weights[np.argsort(absolute, axis=1)].cumsum(axis=1)
    indices = (cumulative[:, :-1, None] < probabilities[:, None]).sum(axis=1)
    return np.take_along_axis(np.sort(absolute, axis=1), indices, axis=1)


def _interpolate_quantiles(probabilities: Floats, errors: Floats) -> Floats:
    absolute, row_count = np.abs(errors), errors.shape[1]
    absolute.sort(axis=1)
    rank = np.clip(probabilities * row_count - 0.5, 0, row_count - 1)
    index = minimum(rank.astype(int), row_count - 2)
    below, above = (np.take_along_axis(absolute, index + offset, axis=1) for offset in (0, 1))
    return as_array(below + (rank - index) * (above - below))


def _compute_ici_limits(errors: DrawnErrors, probability: float) -> Floats:
    measure = errors.compute_ici
    lower = _invert_test(errors.estimated, errors.drawn, measure, measure, probability)
    return np.array([lower, _select_quantile(measure(errors.drawn), probability)])


def _compute_quantile_limits(
    estimated: Floats, drawn: Floats, measure: _Measure, resampled: _Measure, probability: float
) -> Floats:
    """Return limits as for the ICI, allowing that noise can also lower a quantile.

    They include the lower percentile and its reflection about the estimate (the basic bootstrap).
    `resampled` is `measure` plus the sampling error of the predictions.
    """
    observed, draws = measure(estimated[None])[0], resampled(drawn)
    low, high = _select_quantile(draws, 1 - probability), _select_quantile(draws, probability)
    lower = _invert_test(estimated, drawn, measure, resampled, probability)
    return np.array([minimum(lower, low), maximum(high, 2 * observed - low)])


def _invert_test(
    estimated: Floats, drawn: Floats, measure: _Measure, resampled: _Measure, probability: float
) -> Floats:
    """Return the lower limit of each measure, by test inversion (Carpenter 1999).

    The null curve moves from the diagonal towards the estimate by equal numbers of standard errors,
    until the `probability` quantile of its measure reaches the observed value.
    """
    noise = estimated - drawn
    variance = np.einsum("ij,ij->j", noise, noise) / len(noise) - noise.mean(axis=0) ** 2
    shifts = np.outer(_NULL_SHIFTS, np.sqrt(maximum(variance, 0)))
    nulls = np.sign(estimated) * maximum(np.abs(estimated) - shifts, 0)
    values = measure(nulls)
    observed, cutoffs = values[-1], []
    for null in nulls:
        cutoffs.append(_select_quantile(resampled(null + noise), probability))
        if (cutoffs[-1] > observed).all():
            break
    columns = zip(observed, np.maximum.accumulate(cutoffs).T, values[: len(cutoffs)].T, strict=True)
    return np.array([np.interp(*column) for column in columns])


def _select_quantile(values: Floats, probability: float) -> Floats:
    return as_array(np.sort(values, axis=0)[int(probability * len(values))])


def _compute_emax_limits(drawn: Floats, probability: float) -> Floats:
    upper = _select_quantile(maximum(drawn.max(axis=1), -drawn.min(axis=1)), probability)
    return np.array([[_compute_band_gap(drawn, probability)], [upper]])


def _compute_band_gap(drawn: Floats, probability: float) -> float:
    """Return the largest gap between the diagonal and a simultaneous band.

    Shrinking the errors would keep their peak where a few patients happened to put it. The band is
    the pointwise one, widened to contain a proportion `probability` of the drawn curves entirely.
    """
    ranks = (len(drawn) * np.array([1 - probability, 0.5, probability])).astype(int)
    below = (drawn < 0).sum(axis=0, dtype=np.int32)
    if ranks[0] < below.min() and below.max() <= ranks[-1]:
        return 0  # Even the narrower pointwise band contains the diagonal.
    low, middle, high = np.sort(drawn, axis=0)[ranks]
    margins = maximum(middle - low, 1e-9), maximum(high - middle, 1e-9)
    offset = drawn - middle
    max_deviation = maximum((offset / -margins[0]).max(axis=1), (offset / margins[1]).max(axis=1))
    factor = compute_quantile(max_deviation, probability)
    gaps = np.clip(0, middle - factor * margins[0], middle + factor * margins[1])
    return float(np.abs(gaps).max())
