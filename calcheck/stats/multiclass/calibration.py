"""The multinomial calibration intercepts and slopes, with their intervals."""

import numpy as np

from calcheck.stats.arrays import Floats, Mask, as_array, maximum, minimum
from calcheck.stats.estimate import Estimate
from calcheck.stats.intervals import compute_wald_interval
from calcheck.stats.multiclass.regression import MultinomialRegression
from calcheck.stats.multiclass.sample import ClassSample
from calcheck.stats.undefined import UndefinedError, UndefinedReason

# The effective number of patients that limits need, in the class and in the reference.
_MIN_CLASS_COUNT = 5
# Log ratios that differ by less are equal, apart from rounding.
_TIE_TOLERANCE = 1e-10


def estimate_coefficients(
    sample: ClassSample, log_ratios: Floats, *, has_slopes: bool, confidence_level: float
) -> list[Estimate | UndefinedReason]:
    """Return for each of `log_ratios` its slope if `has_slopes`, or else its offset intercept.

    A class of `sample` without a finite estimate gets the reason instead, and is omitted with its
    rows, which leaves the model of the other classes unchanged. Limits are at `confidence_level`.
    """
    reasons = _diagnose_classes(sample, log_ratios, has_slopes=has_slopes)
    is_fitted = np.array([index not in reasons for index in range(sample.class_count)])
    results: dict[int, Estimate | UndefinedReason] = {**reasons}
    if indices := np.flatnonzero(is_fitted)[1:].tolist():
        try:
            estimates = _fit_classes(sample, log_ratios, is_fitted, has_slopes, confidence_level)
            results.update(zip(indices, estimates, strict=True))
        except UndefinedError as error:
            results.update(dict.fromkeys(indices, error.reason))
    return [results[index] for index in range(1, sample.class_count)]


def _diagnose_classes(
    sample: ClassSample, log_ratios: Floats, *, has_slopes: bool
) -> dict[int, UndefinedReason]:
    """Return by class index the reasons for an infinite or undetermined coefficient."""
    indices, weights = range(1, sample.class_count), sample.class_weights
    if not weights[0]:
        return dict.fromkeys(indices, UndefinedReason.ABSENT_REFERENCE)
    reasons = {index: UndefinedReason.ABSENT_CLASS for index in indices if not weights[index]}
    is_used = np.ones(sample.design.row_count, bool)
    # Omitting one class's rows can separate another class.
    while has_slopes:
        previous_count = len(reasons)
        for index in (index for index in indices if index not in reasons):
            is_member = sample.class_index == index
            if reason := _diagnose_overlap(log_ratios[index - 1], is_member, is_used & ~is_member):
                reasons[index] = reason
                is_used &= ~is_member
        if len(reasons) == previous_count:
            break
    return reasons


def _diagnose_overlap(values: Floats, is_member: Mask, is_other: Mask) -> UndefinedReason | None:
    members, others = values.compress(is_member), values.compress(is_other)
    overlaps = members.max() - others.min(), others.max() - members.min()
    if max(overlaps) < _TIE_TOLERANCE:
        return UndefinedReason.CONSTANT_RATIO
    return UndefinedReason.CLASS_SEPARATION if min(overlaps) < _TIE_TOLERANCE else None


def _fit_classes(
    sample: ClassSample,
    log_ratios: Floats,
    is_fitted: Mask,
    has_slopes: bool,
    confidence_level: float,
) -> list[Estimate]:
    if not is_fitted.all():
        rows = is_fitted[sample.class_index]
        class_index = (is_fitted.cumsum() - 1)[sample.class_index[rows]]
        sample = ClassSample(class_index, int(is_fitted.sum()), sample.design.select_rows(rows))
        log_ratios = log_ratios[is_fitted[1:]].compress(rows, axis=1)
    design, count = sample.design, len(log_ratios)
    regression = MultinomialRegression(sample.class_index, log_ratios, design.weight)
    fit = regression.fit(has_slopes=has_slopes)
    covariance = fit.compute_covariance(range(len(fit.coefficients)))
    bread = covariance[-count:] * design.total_weight
    influences = regression.compute_influences(fit.coefficients, bread)
    sandwich_errors = np.array(list(map(design.compute_standard_error, influences)))
    errors = maximum(sandwich_errors, _compute_model_errors(sample, covariance.diagonal()[-count:]))
    counts = minimum(sample.effective_counts[1:], sample.effective_counts[0])
    return [
        compute_wald_interval(value, error * sample.compute_critical_value(confidence_level, n))
        if n >= _MIN_CLASS_COUNT and not design.has_dominant_row
        else Estimate.from_values(value)
        for value, error, n in zip(fit.coefficients[-count:], errors, counts, strict=True)
    ]


def _compute_model_errors(sample: ClassSample, variances: Floats) -> Floats:
    """Return the model-based errors, a floor for the sandwich, which is too small in a rare class.

    The inverse information `variances` count weights as patients. They are rescaled by the
    smaller of the typical weights of the class and of the reference.
    """
    if (weight := sample.design.patient_weight) is None:
        return np.sqrt(variances)
    typical_weights = sample.sum_by_class(weight) / sample.class_weights
    return as_array(np.sqrt(variances * minimum(typical_weights[1:], typical_weights[0])))
