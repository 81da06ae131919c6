"""Detection of miscalibrated subgroups, corrected for multiple comparisons."""

from collections.abc import Sequence
from math import copysign, erfc, exp, lgamma, log, sqrt
from statistics import NormalDist
from typing import NamedTuple

from calcheck.stats.estimate import Estimate
from calcheck.stats.numerics import expit, logit

_SEARCH_ITERATIONS = 25  # Each discards a third of the bracket, which leaves 4e-5 of it.


class SubgroupDeviation(NamedTuple):
    """A subgroup's distance from the ideal, and its variance. An intercept has an event `rate`."""

    error: float
    variance: float
    rate: float | None = None

    @classmethod
    def from_estimate(
        cls, value: Estimate, ideal: float, confidence_level: float, rate: float | None = None
    ) -> SubgroupDeviation | None:
        """Return the deviation of `value` from `ideal`, or None if it has no interval.

        The variance is derived from the limits at `confidence_level`, which allow for small samples
        and the design. `rate` is the event rate, for an intercept.
        """
        if value.estimate is None or value.lower is None or value.upper is None:
            return None
        error = (value.upper - value.lower) / (2 * _compute_critical_value(1 - confidence_level))
        return cls(value.estimate - ideal, error**2, rate) if error else None

    @classmethod
    def from_constant_outcome(
        cls, rate: float, mean_risk: float, patient_count: float
    ) -> SubgroupDeviation:
        """Return the intercept's deviation for an event `rate` of 0 or 1, given `mean_risk`.

        No finite intercept exists, so 0.5 of `patient_count` gets the other outcome (Haldane 1956).
        """
        rate = abs(rate - 0.5 / patient_count)
        variance = 1 / (patient_count * rate * (1 - rate))
        return cls(float(logit(rate) - logit(mean_risk)), variance, rate)

    def compute_z_score(self, reference: float = 0, variance: float = 0) -> float:
        """Return the z score against `reference`, which has its own `variance`.

        It is Wald's for a slope. For an intercept it is the signed root of the binomial likelihood
        ratio, as Wald's would overstate an excess of a few events.
        """
        difference, rate = self.error - reference, self.rate
        if rate is not None:
            log_odds = logit(rate) - difference
            risk, complement = float(expit(log_odds)), float(expit(-log_odds))
            divergence = rate * log(rate / risk) + (1 - rate) * log((1 - rate) / complement)
            difference = copysign(sqrt(max(2 * divergence, 0) / (rate * (1 - rate))), difference)
        return difference / sqrt(self.variance + variance)


def find_outlying_errors(
    deviations: Sequence[SubgroupDeviation | None],
    candidates: Sequence[int],
    *,
    family_count: int,
    confidence_level: float,
) -> dict[int, float]:
    """Test one measure for heterogeneity across a column's subgroups, then locate it.

    A subgroup is outlying if it lies on the same side of both the ideal and the mean of the
    others. Given heterogeneity, at most k - 1 of k subgroups are at the ideal, so Bonferroni's
    criterion is for k - 1 tests (Shaffer 1986). If none meets it, the most extreme subgroup in
    each direction is outlying where its own interval excludes the ideal.

    Args:
        deviations: Each subgroup's error, or None where it is undefined.
        candidates: The indices of the subgroups that are tested.
        family_count: The number of measures, columns and models that share the error rate.
        confidence_level: One minus the family-wise error rate.

    Returns:
        The error of each outlying subgroup, by its index in `deviations`.
    """
    defined = {index: deviation for index, deviation in enumerate(deviations) if deviation}
    tested = {index: defined[index] for index in candidates if index in defined}
    if not tested or len(defined) < 2:
        return {}
    alpha, contrasts = 1 - confidence_level, _compute_contrasts(defined, tested)
    if not _is_heterogeneous(list(tested.values()), list(contrasts.values()), alpha / family_count):
        return {}
    scores = {index: deviation.compute_z_score() for index, deviation in tested.items()}
    scores = {index: z for index, z in scores.items() if z * contrasts[index] > 0}
    critical = _compute_critical_value(alpha / max(len(tested) - 1, 1))
    indices = [i for i, z in scores.items() if min(abs(z), abs(contrasts[i])) > critical]
    if not indices and scores:
        highest, lowest = max(scores, key=scores.__getitem__), min(scores, key=scores.__getitem__)
        critical = _compute_critical_value(alpha)
        indices = [i for i, sign in [(highest, 1), (lowest, -1)] if sign * scores[i] > critical]
    return {index: tested[index].error for index in indices}


def _compute_contrasts(
    defined: dict[int, SubgroupDeviation], tested: dict[int, SubgroupDeviation]
) -> dict[int, float]:
    """Return the z score of each of `tested` against the inverse-variance mean of the others."""
    contrasts = {}
    for index, deviation in tested.items():
        others = [other for other_index, other in defined.items() if other_index != index]
        variance = 1 / sum(1 / other.variance for other in others)
        mean = variance * sum(other.error / other.variance for other in others)
        contrasts[index] = deviation.compute_z_score(mean, variance)
    return contrasts


def _is_heterogeneous(
    tested: Sequence[SubgroupDeviation], contrasts: Sequence[float], alpha: float
) -> bool:
    """Spend half of `alpha` on the largest contrast, and half on Cochran's (1954) Q.

    The contrast has more power against one outlier, and Q against many small differences.
    """
    if max(map(abs, contrasts)) > _compute_critical_value(alpha / 2 / len(tested)):
        return True
    df = len(tested) - 1
    return df > 0 and compute_chi_squared_tail(_compute_cochran_q(tested), df) < alpha / 2


def _compute_cochran_q(deviations: Sequence[SubgroupDeviation]) -> float:
    """Minimise the sum of squared z scores over a common error, by ternary search."""

    def sum_squares(common_error: float) -> float:
        return sum(deviation.compute_z_score(common_error) ** 2 for deviation in deviations)

    low, *_, high = sorted(deviation.error for deviation in deviations)
    for _ in range(_SEARCH_ITERATIONS):
        left, right = (2 * low + high) / 3, (low + 2 * high) / 3
        low, high = (low, right) if sum_squares(left) < sum_squares(right) else (left, high)
    return sum_squares((low + high) / 2)


def compute_chi_squared_tail(statistic: float, degrees_of_freedom: int) -> float:
    """Return the chance that chi-squared on `degrees_of_freedom` exceeds `statistic`.

    The finite series for whole degrees of freedom avoids the import of SciPy.
    """
    if (half := statistic / 2) <= 0:
        return 1.0
    term_count, is_odd = divmod(degrees_of_freedom, 2)
    powers = (index + is_odd / 2 for index in range(term_count))
    series = sum(exp(power * log(half) - half - lgamma(power + 1)) for power in powers)
    return series + is_odd * erfc(sqrt(half))


def _compute_critical_value(alpha: float) -> float:
    return NormalDist().inv_cdf(1 - alpha / 2)
