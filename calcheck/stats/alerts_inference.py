"""Intervals for ratios and medians, with weights and with patients as the independent units."""

from typing import NamedTuple

import numpy as np
lazy from scipy.special import stdtrit

from calcheck.stats.arrays import Floats, Ints
from calcheck.stats.estimate import Estimate
from calcheck.stats.intervals import (
    Scale,
    compute_mover_sum,
    compute_wald_interval,
    compute_wilson_limits,
)

# With fewer patients, Student's t quantile is so large that the interval is uninformative.
_MIN_EFFECTIVE_COUNT = 5


class ClusteredEstimate(NamedTuple):
    """An estimate and each patient's influence on it, up to a positive factor."""

    value: Estimate = Estimate()
    influence: Floats | None = None


def estimate_proportion(successes: Floats, trials: Floats, level: float) -> ClusteredEstimate:
    """Return the ratio of the patients' weighted `successes` to their `trials`.

    The limits at `level` are Wilson's, at the effective sample size of Korn and Graubard (1998).
    """
    if not trials.any():
        return ClusteredEstimate()
    proportion, influence = _linearise_ratio(successes, trials)
    size = _count_effective_patients(trials)
    lower, upper = compute_wilson_limits(
        np.array(min(proportion, 1)),
        np.array(influence @ influence),
        sample_size=size,
        critical_value=_compute_critical_value(size, level),
    )
    return ClusteredEstimate(Estimate.from_values(proportion, lower, upper), influence)


def estimate_rate(counts: Floats, exposure: Floats, level: float) -> ClusteredEstimate:
    """Return the patients' weighted `counts` per unit of `exposure`, with limits at `level`."""
    if not exposure.any():
        return ClusteredEstimate()
    rate, influence = _linearise_ratio(counts, exposure)
    if not rate:  # The exact Poisson limit, for the effective number of patients.
        mean_exposure = np.average(exposure, weights=exposure)
        upper = -np.log((1 - level) / 2) / _count_effective_patients(exposure) / mean_exposure
        return ClusteredEstimate(Estimate.from_values(0, 0, upper), influence)
    critical_value = _compute_critical_value(_count_effective_patients(counts), level)
    margin = critical_value * float(np.linalg.norm(influence))
    return ClusteredEstimate(compute_wald_interval(rate, margin, Scale.LOG), influence)


def estimate_median(
    values: Floats, weight: Floats, patient: Ints, *, patient_count: int, bound: float, level: float
) -> ClusteredEstimate:
    """Return the median of `values` by `weight`, with Woodruff's (1952) limits at `level`.

    `values` lie between 0 and `bound`, and `patient` holds codes below `patient_count`.
    """
    if not len(values):
        return ClusteredEstimate()
    order = np.argsort(values)
    padded = np.r_[0, values[order], bound]
    cumulative = np.r_[0, weight[order].cumsum()] / weight.sum()
    median = padded[cumulative.searchsorted([0.5 - 1e-12, 0.5 + 1e-12])].mean()
    totals = np.bincount(patient, weight, patient_count).astype(float)
    above = np.bincount(patient, weight * (np.sign(values - median) + 1) / 2, patient_count)
    _, influence = _linearise_ratio(above.astype(float), totals)
    size = _count_effective_patients(totals)
    # Ties at the median shrink the linearised variance, so the binomial one is its floor.
    error = max(float(np.linalg.norm(influence)), 0.5 / size**0.5)
    margin = _compute_critical_value(size, level) * error
    limits = padded[cumulative.searchsorted([0.5 - margin, 0.5 + margin])]
    return ClusteredEstimate(Estimate.from_values(median, *limits), influence)


def estimate_difference(first: ClusteredEstimate, second: ClusteredEstimate) -> Estimate:
    """Return `first` minus `second`, on the same patients, by MOVER (Zou and Donner 2008)."""
    if first.influence is None or second.influence is None:
        return Estimate()
    value, lower, upper = np.array([first.value.to_tuple(), second.value.to_tuple()], float).T
    influences = np.array([first.influence, second.influence])
    signs = np.array([1.0, -1.0])
    covariance = influences @ influences.T
    return Estimate.from_values(*compute_mover_sum(signs, (value, lower, upper), covariance))


def _linearise_ratio(numerators: Floats, denominators: Floats) -> tuple[float, Floats]:
    total = float(denominators.sum())
    ratio = float(numerators.sum()) / total
    return ratio, (numerators - ratio * denominators) / total


def _count_effective_patients(totals: Floats) -> float:
    return float(totals.sum() ** 2 / (totals @ totals))


def _compute_critical_value(effective_count: float, level: float) -> float:
    df = max(effective_count, _MIN_EFFECTIVE_COUNT) - 1
    return float(stdtrit(df, (1 + level) / 2) * np.sqrt((df + 1) / df))
