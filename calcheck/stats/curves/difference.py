"""The difference between two models' ICIs, from true curves that are drawn for both together."""

from math import hypot

import numpy as np

from calcheck.stats.arrays import Floats, as_array, maximum, minimum
from calcheck.stats.curves.errors import DrawnErrors, summarise_errors
from calcheck.stats.curves.fitted import FittedCurve
from calcheck.stats.curves.prediction_sampling import (
    combine_margins,
    estimate_error_and_correlation,
)
from calcheck.stats.estimate import Estimate
from calcheck.stats.numerics import MIN_DIVISOR, compute_matrix_root, compute_quantile

# This many evenly spaced rows give the noise of a mean over all rows to a few percent.
_GAP_ROW_COUNT = 400


def estimate_ici_difference(
    first: FittedCurve,
    second: FittedCurve,
    *,
    confidence_level: float,
    draw_count: int,
    rng: np.random.Generator,
) -> Estimate:
    """Return the ICI of `first` minus that of `second` on the same rows, at `confidence_level`.

    Each curve is drawn `draw_count` times with `rng`. Noise inflates the drawn ICIs of a nearly
    calibrated model, so plain percentiles would undercover. Two inequalities hold for any true
    curves: an ICI is at least the mean of its errors times any signs, and two ICIs differ by at
    most the mean gap between their errors, which is small for similar models. Each limit is the
    tighter of the two bounds' percentiles, and allows for the sampling of the predictions. The
    method is calcheck's own, and unpublished.
    """
    if np.array_equal(first.sample.risk, second.sample.risk):
        return Estimate(0.0, 0.0, 0.0)
    curves, design, probability = (first, second), first.sample.design, (1 + confidence_level) / 2
    joint_weights = _cross_tabulate_bins(first, second)
    deviates = [curve.draw_deviates(draw_count, confidence_level, rng) for curve in curves]
    deviate_correlation = _compute_deviate_correlation(first, second, joint_weights)
    second_deviates = _correlate_deviates(deviates[0], deviates[1], deviate_correlation)
    first_errors = DrawnErrors.from_curve(first, first.bins, deviates[0])
    second_errors = DrawnErrors.from_curve(second, second.bins, second_deviates)
    row_errors = [_compute_row_errors(curve) for curve in curves]
    # The bins give the distance to each limit, and the estimates come from every row.
    binned = [errors.compute_ici(errors.estimated) for errors in (first_errors, second_errors)]
    modelled = design.compute_mean(np.abs(row_errors[0]) - np.abs(row_errors[1]))
    shift = modelled - (binned[0] - binned[1]).item()
    lower = shift - _bound_ici_difference(second_errors, first_errors, probability)
    upper = shift + _bound_ici_difference(first_errors, second_errors, probability)
    critical_value = design.compute_critical_value(confidence_level)
    gaps = np.abs(row_errors[0] - row_errors[1])
    gap_error = design.compute_standard_error(gaps - design.compute_mean(gaps))
    gap_margin = _compute_gap_margin(first_errors, second_errors, joint_weights, probability)
    max_difference = design.compute_mean(gaps) + hypot(gap_margin, critical_value * gap_error)
    icis = [summarise_errors(curve.sample.table, curve.at_predictions)[0] for curve in curves]
    difference = icis[0] - icis[1]
    margins = maximum([difference - lower, upper - difference], 0)
    error, correlation = _estimate_sampling_error(first, second, row_errors)
    below, above = combine_margins(margins, critical_value * error, correlation)
    lower, upper = max(difference - below, -max_difference), min(difference + above, max_difference)
    return Estimate.from_values(difference, min(lower, difference), max(upper, difference))


def _estimate_sampling_error(
    first: FittedCurve, second: FittedCurve, row_errors: list[Floats]
) -> tuple[float, float]:
    """Return the difference's standard error at fixed curves, and its correlation with the rest."""
    design, outcome = first.sample.design, first.sample.get_outcome_values()
    differences = np.abs(row_errors[0]) - np.abs(row_errors[1])
    first_influence, second_influence = (
        np.sign(errors) * (outcome - curve.sample.risk - errors)
        for curve, errors in zip((first, second), row_errors, strict=True)
    )
    return estimate_error_and_correlation(
        design, differences - design.compute_mean(differences), first_influence - second_influence
    )


def _compute_row_errors(curve: FittedCurve) -> Floats:
    table = curve.sample.table
    risk = curve.at_predictions if curve.smoother is curve.model else curve.model.predict(table)
    return as_array((risk - table.risk)[curve.sample.prediction_index])


def _bound_ici_difference(first: DrawnErrors, second: DrawnErrors, probability: float) -> float:
    """Return an upper limit for `first`'s ICI minus `second`'s, from the latter's signed errors.

    A sign that the data chose would inflate their mean, so each counts in full only where the error
    is two standard errors from 0, and not at all within one.
    """
    z_scores = np.abs(second.estimated) / maximum(second.drawn.std(axis=0), 1e-30)
    signs = np.sign(second.estimated) * np.clip(z_scores - 1, 0, 1)
    signed_means = second.drawn @ (signs * second.bins.total / second.bins.total.sum())
    return compute_quantile(first.drawn_icis - signed_means, probability)


def _compute_gap_margin(
    first_errors: DrawnErrors, second_errors: DrawnErrors, joint_weights: Floats, probability: float
) -> float:
    """Return how far the mean gap between the two models' errors may exceed its estimate."""
    ranks = (np.arange(_GAP_ROW_COUNT) + 0.5) / _GAP_ROW_COUNT + 1e-9
    cells = np.searchsorted(joint_weights.cumsum() / joint_weights.sum(), ranks)
    rows, columns = np.unravel_index(cells, joint_weights.shape)
    drawn = np.abs(first_errors.drawn[:, rows] - second_errors.drawn[:, columns]).mean(axis=1)
    estimated = np.abs(first_errors.estimated[rows] - second_errors.estimated[columns]).mean()
    return max(compute_quantile(drawn, probability) - float(estimated), 0)


def _cross_tabulate_bins(first: FittedCurve, second: FittedCurve) -> Floats:
    """Return the total weight of the rows in each pair of the two models' bins."""
    shape = len(first.bins), len(second.bins)
    rows, columns = (curve.sample.assign_bins(curve.bin_starts) for curve in (first, second))
    cells = np.ravel_multi_index((rows, columns), shape)
    joint_weights = np.bincount(cells, first.sample.design.weight, shape[0] * shape[1])
    return np.asarray(joint_weights, float).reshape(shape)


def _compute_deviate_correlation(
    first: FittedCurve, second: FittedCurve, joint_weights: Floats
) -> Floats:
    """Return the correlations between the two curves' normal deviates.

    One outcome gives both residuals, so their covariance is half the sum of their variances less
    half the squared gap between the curves.
    """
    first_risk, second_risk = first.model_at_bins[:, None], second.model_at_bins[None]
    variances = first_risk * (1 - first_risk), second_risk * (1 - second_risk)
    covariance = joint_weights * (variances[0] + variances[1] - (first_risk - second_risk) ** 2) / 2
    first_variance = (joint_weights * variances[0]).sum(axis=1)
    totals = np.outer(first_variance, (joint_weights * variances[1]).sum(axis=0))
    between_bins = np.clip(covariance / np.sqrt(maximum(totals, MIN_DIVISOR)), -1, 1)
    first_loadings = first.model.compute_loadings()
    return as_array(first_loadings.T @ between_bins @ second.model.compute_loadings())


def _correlate_deviates(deviates: Floats, independent: Floats, correlation: Floats) -> Floats:
    """Return deviates, built from `independent`, that have `correlation` with `deviates`."""
    left, singular_values, right = np.linalg.svd(correlation, full_matrices=False)
    shared = (left * minimum(singular_values, 1)) @ right
    remainder = compute_matrix_root(np.eye(shared.shape[1]) - shared.T @ shared)
    return np.asarray(deviates @ shared + independent @ remainder, np.float32)
