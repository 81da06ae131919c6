"""The rows that fit a class update, and the limits of its coefficients."""

from dataclasses import replace

import numpy as np

from calcheck.stats.arrays import Floats, Ints, Mask
from calcheck.stats.design import Design
from calcheck.stats.estimate import Estimate
from calcheck.stats.intervals import compute_wald_interval
from calcheck.stats.recalibration.classes.likelihood import (
    ClassRows,
    build_likelihood,
    compute_row_scores,
)
from calcheck.stats.recalibration.classes.regression import RegressionFit, refresh_information

_MAX_FLOOR_PROBABILITY = 0.005


def compute_floor(probabilities: Floats) -> float:
    """Return the log probability that stands for a 0, in `probabilities` or in new rows.

    It is half the smallest positive one, and at most 0.005. A far lower one would distort the
    other classes, through the differences between their slopes.
    """
    smallest = float(probabilities.min(where=probabilities > 0, initial=1))
    return float(min(np.log(smallest) - np.log(2), np.log(_MAX_FLOOR_PROBABILITY)))


def estimate_effective_size(class_index: Ints, probabilities: Floats, design: Design) -> float:
    """Return the size of a simple sample that is as informative as `design`.

    It matches the summed variances of the mean residuals of `probabilities` for `class_index`,
    which is a first-order correction of the deviance (Rao and Scott 1984).
    """
    if design.is_simple:
        return design.expanded_row_count
    simple_variance = design_variance = 0.0
    for index, risk in enumerate(probabilities):
        residuals = (class_index == index) - risk
        residuals -= design.compute_mean(residuals)
        simple_variance += design.compute_mean(residuals**2)
        design_variance += design.compute_standard_error(residuals) ** 2
    if not design_variance:
        return design.effective_patient_count
    return min(simple_variance / design_variance, design.expanded_row_count)


def estimate_coefficients(
    fit: RegressionFit, rows: ClassRows, design: Design, is_rare: Mask, confidence_level: float
) -> list[Estimate]:
    """Return the intercepts against the reference, then the slopes, one Newton step from `fit`.

    The Wald limits at `confidence_level` are for `rows`, with the sandwich unless `design` is
    simple. The coefficients of a class that `is_rare` are shrunk, and have no limits.
    """
    likelihood, coefficients = build_likelihood(fit.model, rows), fit.point.coefficients
    point = likelihood.evaluate(coefficients)
    (covariance,) = refresh_information(fit, likelihood, is_rare).covariance
    contrasts, offsets, is_shrunk = _build_contrasts(coefficients.shape, is_rare)
    gradient = point.score - fit.model.compute_precisions(is_rare, fit.penalty) * coefficients
    values = offsets + contrasts @ (coefficients.ravel() + covariance @ gradient.ravel())
    if not design.is_simple:
        bread = covariance * rows.weight.sum() / design.total_weight
        covariance = design.compute_sandwich(
            bread, compute_row_scores(fit.model, rows, coefficients)
        )
    errors = np.sqrt(np.abs(np.vecdot(contrasts @ covariance, contrasts)))
    errors[is_shrunk | design.has_dominant_row] = np.nan
    smallest_count = float(rows.count_classes().min(where=~is_rare, initial=np.inf))
    design = replace(design, effective_minority_count=smallest_count)
    margins = design.compute_critical_value(confidence_level) * errors
    return list(map(compute_wald_interval, values, margins, strict=True))


def _build_contrasts(shape: tuple[int, ...], is_rare: Mask) -> tuple[Floats, Floats, Mask]:
    """Return the matrix and offsets that give the reported terms, and which terms are shrunk."""
    class_count, feature_count = shape
    if class_count == 1:
        return np.ones((1, 1)), np.ones(1), np.zeros(1, bool)
    units = np.eye(class_count * feature_count).reshape(*shape, -1)
    contrasts = np.vstack([units[1:, 0] - units[0, 0], *units[1:, 1:]])
    offsets = np.repeat(np.arange(feature_count, dtype=float), class_count - 1)
    return contrasts, offsets, np.tile(is_rare[1:] | is_rare[0], feature_count)
