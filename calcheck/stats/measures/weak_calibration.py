"""Weak calibration: calibration-in-the-large and the calibration slope (Cox 1958)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from calcheck.stats.arrays import Floats, as_array
from calcheck.stats.calibration_line import (
    JOINT_MODEL,
    OFFSET_MODEL,
    compute_profile_limits,
    diagnose_failed_fit,
    fit_line,
    fit_lines,
)
from calcheck.stats.estimate import Estimate, to_finite_or_none
from calcheck.stats.influence import ByOutcome, Linearised
from calcheck.stats.measures.declaration import EstimationContext, Measure, MeasureResult
from calcheck.stats.newton import LikelihoodPoint
from calcheck.stats.numerics import expit
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.sample import Sample

# A smaller root of the deviance means that the sandwich variance is 0, so no limits exist.
_MIN_DEVIANCE_ROOT = 1e-6


def estimate_calibration_intercept(sample: Sample, *, confidence_level: float) -> MeasureResult:
    """Return the intercept of `sample` with the log odds as an offset, at `confidence_level`."""
    return _estimate_one_group(sample, OFFSET_MODEL, confidence_level)[0]


def estimate_calibration_line(sample: Sample, *, confidence_level: float) -> list[MeasureResult]:
    """Return the joint intercept and the slope of `sample`, with limits at `confidence_level`."""
    return _estimate_one_group(sample, JOINT_MODEL, confidence_level)


def estimate_line_coefficients(
    samples: Sequence[Sample], free: Sequence[int], confidence_level: float
) -> list[list[MeasureResult] | None]:
    """Return the `free` coefficients of all `samples` at once, or None for a sample without a fit.

    The limits at `confidence_level` are from the profile likelihood, with the cut-off scaled by
    the design effect (Rao and Scott 1981).
    """
    all_fits = fit_lines([sample.table for sample in samples], free)
    fits = {index: fit for index, fit in enumerate(all_fits) if fit}
    errors, roots = np.empty((2, len(fits), len(free)))
    for row, (index, fit) in enumerate(fits.items()):
        ratios = _compute_error_ratios(samples[index], fit.exact, free)
        errors[row] = ratios * _compute_model_errors(fit.exact, free)
        roots[row] = ratios * samples[index].design.compute_critical_value(confidence_level)
    roots = np.where(roots > _MIN_DEVIANCE_ROOT, roots, np.nan)
    limits = compute_profile_limits(list(fits.values()), free, roots)
    results: list[list[MeasureResult] | None] = [None] * len(samples)
    for row, (index, fit) in enumerate(fits.items()):
        values = fit.exact.coefficients[list(free)]
        results[index] = list(map(_build_result, values, limits[row], errors[row], strict=True))
    return results


def compute_design_effect(sample: Sample) -> float:
    """Return the factor by which the design of `sample` inflates a deviance (Rao and Scott 1981).

    It is estimated from the variance of the intercept, and is at least 1.
    """
    if sample.design.is_simple:
        return 1
    sample = replace(sample, design=sample.design.unstratified)
    (ratio,) = _compute_error_ratios(sample, fit_line(sample.table, OFFSET_MODEL), OFFSET_MODEL)
    return float(max(ratio**2, 1))


def _estimate_one_group(
    sample: Sample, free: Sequence[int], confidence_level: float
) -> list[MeasureResult]:
    (results,) = estimate_line_coefficients([sample], free, confidence_level)
    if results is None:
        raise diagnose_failed_fit(sample.table, free)
    return results


def _build_result(value: float, limits: Floats, standard_error: float) -> MeasureResult:
    if np.isnan(limits).any():
        return MeasureResult(Estimate.from_values(value))
    return MeasureResult(Estimate.from_values(value, *limits), to_finite_or_none(standard_error))


def _compute_model_errors(fit: LikelihoodPoint, free: Sequence[int]) -> Floats:
    return as_array(np.sqrt(fit.compute_covariance(free).diagonal()[list(free)]))


def _compute_error_ratios(sample: Sample, fit: LikelihoodPoint, free: Sequence[int]) -> Floats:
    """Return the sandwich standard errors divided by the model-based ones."""
    if sample.design.is_simple:
        return np.ones(len(free))
    errors = [sample.compute_standard_error(_linearise(sample, fit, free, index)) for index in free]
    return as_array(errors / _compute_model_errors(fit, free))


def _linearise(sample: Sample, fit: LikelihoodPoint, free: Sequence[int], index: int) -> Linearised:
    """Return coefficient `index`, whose influence is its row of the covariance times the score."""

    def compute_influence(block: PredictionTable) -> ByOutcome:
        intercept, slope = fit.coefficients
        covariance_row = fit.compute_covariance(free)[index] * sample.design.total_weight
        leverage = covariance_row[0] + covariance_row[1] * block.log_odds
        non_event = -leverage * expit(intercept + slope * block.log_odds)
        return ByOutcome(non_event + leverage, non_event)

    return sample.linearise(float(fit.coefficients[index]), compute_influence)


def _fit_context(context: EstimationContext, free: Sequence[int]) -> LikelihoodPoint:
    return fit_line(context.sample.table, free)


def _estimate_coefficient(
    free: Sequence[int], index: int, context: EstimationContext
) -> Linearised:
    return _linearise(context.sample, context.compute_once(_fit_context, free), free, index)


def _estimate_intervals(context: EstimationContext, free: Sequence[int]) -> list[MeasureResult]:
    return _estimate_one_group(context.sample, free, context.confidence_level)


def _precompute_intervals(free: Sequence[int], contexts: Sequence[EstimationContext]) -> None:
    samples = [context.sample for context in contexts]
    all_results = estimate_line_coefficients(samples, free, contexts[0].confidence_level)
    for context, results in zip(contexts, all_results, strict=True):
        if results:
            context.store_result(results, _estimate_intervals, free)


INTERCEPT = Measure(
    label="Intercept (in the large)",
    name="intercept",
    group="Calibration",
    estimator=partial(_estimate_coefficient, OFFSET_MODEL, 0),
    ideal=0,
    interval=lambda context: context.compute_once(_estimate_intervals, OFFSET_MODEL)[0],
    precompute=partial(_precompute_intervals, OFFSET_MODEL),
    min_sandwich_minority_count=3,
    is_paired=True,
    decimals=2,
)
SLOPE = Measure(
    label="Slope",
    name="slope",
    group="Calibration",
    estimator=partial(_estimate_coefficient, JOINT_MODEL, 1),
    ideal=1,
    interval=lambda context: context.compute_once(_estimate_intervals, JOINT_MODEL)[1],
    precompute=partial(_precompute_intervals, JOINT_MODEL),  # Includes the joint intercept.
    min_sandwich_minority_count=4,
    is_paired=True,
    decimals=2,
)
JOINT_INTERCEPT = Measure(
    label="Joint intercept*",
    name="joint intercept",
    group="Calibration",
    estimator=partial(_estimate_coefficient, JOINT_MODEL, 0),
    ideal=0,
    interval=lambda context: context.compute_once(_estimate_intervals, JOINT_MODEL)[0],
    min_sandwich_minority_count=4,
    decimals=2,
)
