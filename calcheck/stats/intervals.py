"""Confidence limits that several measures share."""

from enum import Enum, auto

import numpy as np

from calcheck.stats.arrays import Floats, as_array, maximum, minimum
from calcheck.stats.estimate import Estimate
from calcheck.stats.numerics import expit, logit

_SIGNS = np.array([-1.0, 1.0])


class Scale(Enum):
    """The scale on which an estimate is nearest to normal."""

    IDENTITY = auto()
    LOG = auto()
    LOGIT = auto()


def compute_wald_interval(value: float, margin: float, scale: Scale = Scale.IDENTITY) -> Estimate:
    """Return `value` plus and minus `margin`, computed on `scale` by the delta method.

    A value at the boundary of its scale has no limits.
    """
    if scale is Scale.IDENTITY:
        return Estimate.from_values(value, value - margin, value + margin)
    if scale is Scale.LOGIT and 0 < value < 1:
        limits = expit(logit(value) + _SIGNS * margin / (value * (1 - value)))
        return Estimate.from_values(value, *limits)
    if scale is Scale.LOG and value > 0 and margin != 0:
        with np.errstate(over="ignore"):
            return Estimate.from_values(value, *value * np.exp(_SIGNS * margin / value))
    return Estimate.from_values(value)


def compute_cornish_fisher_multipliers(skewness: float, critical_value: float) -> Floats:
    """Return the signed multiples of the standard error at the limits of a skewed mean.

    On the long side of `skewness`, `critical_value` grows by the Cornish-Fisher term (Johnson
    1978). Leaving the other limit in place is calcheck's own choice.
    """
    shift = skewness * (2 * critical_value**2 + 1) / 6
    return np.array([-critical_value + min(shift, 0), critical_value + max(shift, 0)])


def compute_wilson_limits(
    proportion: Floats, variance: Floats, *, sample_size: Floats | float, critical_value: float
) -> tuple[Floats, Floats]:
    """Return Wilson's (1927) score limits for `proportion` at `critical_value`.

    The effective sample size is the one that `variance` implies (Korn and Graubard 1998), which
    allows for weights and clustering. A proportion of 0 or 1 uses `sample_size` instead.
    """
    bernoulli_variance = proportion * (1 - proportion)
    inverse_size = np.full(np.shape(proportion), 1 / sample_size)
    has_variance = (bernoulli_variance > 1e-12) & (variance > 0)
    np.divide(variance, bernoulli_variance, out=inverse_size, where=has_variance)
    prior = critical_value**2 * inverse_size
    centre = (proportion + prior / 2) / (1 + prior)
    margin = np.sqrt(prior * bernoulli_variance + prior**2 / 4) / (1 + prior)
    return np.clip(centre - margin, 0, proportion), np.clip(centre + margin, proportion, 1)


def compute_correlation(covariance: Floats) -> Floats:
    """Return the correlations of `covariance` (last two axes), with 0 where a variance is 0."""
    deviation = np.sqrt(maximum(np.diagonal(covariance, axis1=-2, axis2=-1), 0))
    scale = deviation[..., :, None] * deviation[..., None, :]
    correlation = np.full(scale.shape, np.eye(deviation.shape[-1]))
    return as_array(np.divide(covariance, scale, out=correlation, where=scale > 0))


def compute_mover_sum(
    coefficients: Floats, components: tuple[Floats, Floats, Floats], covariance: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the sum of `components` times `coefficients`, with its lower and upper limits.

    `components` holds the estimates, lower limits and upper limits along the last axis; only the
    correlations in `covariance` are used. This is the method of variance estimates recovery
    (Zou and Donner 2008), which keeps the skew of each component's interval.
    """
    value, lower, upper = (coefficients * values for values in components)
    correlation = compute_correlation(covariance)

    def compute_margin(limit: Floats) -> Floats:
        distances = np.abs(limit - value) * np.sign(coefficients)
        variance = np.einsum("...i,...ij,...j", distances, correlation, distances)
        return as_array(np.sqrt(maximum(variance, 0)))

    total = value.sum(axis=-1)
    low, high = minimum(lower, upper), maximum(lower, upper)
    return total, total - compute_margin(low), total + compute_margin(high)


def compute_mover_fraction_limits(
    components: tuple[Floats, Floats, Floats], correlation: Floats
) -> tuple[Floats, Floats]:
    """Return the limits of a / (a + b), for non-negative `components` with this `correlation`.

    `components` is as in `compute_mover_sum`. Each limit comes from the ratio R at which the MOVER
    limit for a - R b is 0 (Donner and Zou 2012).
    """
    value, lower, upper = components
    lower_margin, other, other_margin = value - lower, value[..., ::-1], (upper - value)[..., ::-1]
    constant, quadratic = value**2 - lower_margin**2, other**2 - other_margin**2
    linear = value * other - correlation[..., None] * lower_margin * other_margin
    denominator = constant + linear + np.sqrt(maximum(linear**2 - quadratic * constant, 0))
    limits = np.divide(constant, denominator, out=np.zeros_like(denominator), where=denominator > 0)
    return limits[..., 0], 1 - limits[..., 1]
