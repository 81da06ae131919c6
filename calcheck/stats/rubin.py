"""Rubin's rules, which pool estimates, intervals and tests over multiple imputations."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

import numpy as np
lazy from scipy.special import fdtrc, stdtr, stdtrit

from calcheck.stats.arrays import Floats, as_array, maximum
from calcheck.stats.design import Design
from calcheck.stats.estimate import Estimate, Significance
from calcheck.stats.intervals import Scale
from calcheck.stats.numerics import MIN_DIVISOR, expit, logit

# With so many patients, Barnard and Rubin's degrees of freedom are Rubin's large-sample ones.
_INFINITE_PATIENT_COUNT = 10**12


@dataclass(frozen=True)
class ImputationVariance:
    """The mean variance `within` imputations, and the variance `added` by their differences."""

    within: Floats
    added: Floats
    imputation_count: int

    @classmethod
    def from_estimates(cls, estimates: Floats, standard_errors: Floats) -> ImputationVariance:
        """Return U and (1 + 1/m) B of Rubin (1987) from `estimates` and their `standard_errors`.

        The m imputations lie along the first axis. It assumes proper imputations, and an estimate
        that is about normal in complete data.
        """
        m, within = len(estimates), (standard_errors**2).mean(axis=0)
        between = (estimates - estimates[0]).var(axis=0, ddof=1)
        return cls(within, (1 + 1 / m) * between, m)

    @property
    def total(self) -> Floats:
        """The variance of the pooled estimate."""
        return self.within + self.added

    @property
    def added_proportion(self) -> Floats:
        """The proportion of the total variance that is due to the missing values."""
        return as_array(self.added / maximum(self.total, MIN_DIVISOR))

    def compute_degrees_of_freedom(self, patient_count: int) -> Floats:
        """Return Barnard and Rubin's (1999) degrees of freedom for `patient_count` patients."""
        complete_df, proportion = max(patient_count - 1, 1), self.added_proportion
        observed_df = (complete_df + 1) / (complete_df + 3) * complete_df * (1 - proportion)
        df = observed_df / (1 + observed_df * proportion**2 / (self.imputation_count - 1))
        # The formula falls to 0 with the variance within, though one degree of freedom remains.
        return as_array(maximum(df, 1))

    def compute_missing_information(self, patient_count: int) -> Floats:
        """Return the fraction of missing information for `patient_count`, adjusted for finite m."""
        proportion, df = self.added_proportion, self.compute_degrees_of_freedom(patient_count)
        return as_array(proportion + (1 - proportion) * 2 / (df + 3))


@dataclass(frozen=True)
class RubinRules:
    """The pooling rules for `patient_count` patients at `confidence_level`."""

    patient_count: int
    confidence_level: float

    @classmethod
    def from_designs(cls, designs: Sequence[Design], confidence_level: float) -> RubinRules:
        """Return the rules for the imputations' `designs` at `confidence_level`.

        A sandwich interval already includes a small-sample correction, so it gets no second one.
        """
        if not all(design.is_simple for design in designs):
            return cls(_INFINITE_PATIENT_COUNT, confidence_level)
        return cls(round(fmean(design.patient_count for design in designs)), confidence_level)

    def pool_limits(
        self, intervals: Floats, scale: Scale = Scale.IDENTITY, *, is_distance: bool = False
    ) -> Floats:
        """Return the pooled (estimate, lower, upper) of `intervals`, computed on `scale`.

        `intervals` has the axes (imputation, the three values, ...). Each limit uses the standard
        error that its side of each interval implies, which is calcheck's own use of Zou and Donner
        (2008). Wald intervals give exactly Rubin's rules, and other intervals keep their skew. A
        value at the boundary of `scale` is pooled untransformed, and NaN propagates.

        Imputation noise inflates a distance equally in every imputation, so the variance between
        them omits it. If `is_distance`, the two parts of the lower margin are therefore added.
        """
        scaled = _to_scale(intervals, scale)
        is_on_scale = ~np.isinf(scaled).any(axis=(0, 1))
        values = np.where(is_on_scale, scaled, intervals)
        estimates, tail = values[:, :1], (1 + self.confidence_level) / 2
        margins = np.abs(values[:, 1:] - estimates)
        errors = margins / NormalDist().inv_cdf(tail)
        variance = ImputationVariance.from_estimates(estimates, errors)
        t_quantiles = stdtrit(variance.compute_degrees_of_freedom(self.patient_count), tail)
        lower_margin, upper_margin = t_quantiles * np.sqrt(variance.total)
        if is_distance:
            lower_margin = margins[:, 0].mean(axis=0) + t_quantiles[0] * np.sqrt(variance.added[0])
        mean = estimates[:, 0].mean(axis=0)
        pooled = np.array([mean, mean - lower_margin, mean + upper_margin])
        return np.where(is_on_scale, _from_scale(pooled, scale), pooled)

    def pool_estimates(
        self,
        estimates: Sequence[Estimate],
        scale: Scale = Scale.IDENTITY,
        *,
        is_distance: bool = False,
    ) -> Estimate:
        """Return `pool_limits` of one quantity's `estimates`, with `scale` and `is_distance`."""
        values = np.array([estimate.to_tuple() for estimate in estimates], float)
        return Estimate.from_values(*self.pool_limits(values, scale, is_distance=is_distance))

    def pool_standard_errors(
        self, estimates: Floats, standard_errors: Floats, scale: Scale
    ) -> tuple[float, float]:
        """Return the pooled standard error of `estimates`, and the fraction of missing information.

        `standard_errors` go to `scale` and back by the delta method. At its boundary, both are NaN.
        """
        scaled = _to_scale(estimates, scale)
        if not np.isfinite(scaled).all():
            return np.nan, np.nan
        scaled_errors = standard_errors / _compute_derivative(estimates, scale)
        variance = ImputationVariance.from_estimates(scaled, scaled_errors)
        pooled = _from_scale(as_array(scaled.mean()), scale)
        error = np.sqrt(variance.total) * _compute_derivative(pooled, scale)
        return float(error), float(variance.compute_missing_information(self.patient_count))

    def pool_tests(self, tests: Sequence[Significance]) -> Significance:
        """Return the mean statistic of `tests`, with a p-value that allows for their spread.

        A z score is an estimate with a standard error of 1. Chi-squared statistics combine by the
        D2 rule (Li, Meng, Raghunathan and Rubin 1991).
        """
        statistics = np.array([test.statistic for test in tests], float)
        df, m = tests[0].df, len(tests)
        if np.isnan(mean := float(statistics.mean())):
            return Significance()
        if df is None:
            variance = ImputationVariance.from_estimates(statistics, np.ones(m))
            t = abs(mean) / np.sqrt(variance.total)
            p = 2 * stdtr(variance.compute_degrees_of_freedom(self.patient_count), -t)
            return Significance(mean, None, float(p))
        # The floor keeps the degrees of freedom finite where the imputations agree.
        variance = ImputationVariance.from_estimates(np.sqrt(statistics), np.ones(m))
        increase = max(float(variance.added), 1e-4)
        ratio = max(mean / df - (m + 1) / (m - 1) * increase, 0) / (1 + increase)
        p = fdtrc(df, df ** (-3 / m) * (m - 1) * (1 + 1 / increase) ** 2, ratio)
        return Significance(mean, df, float(p))


def _to_scale(values: Floats, scale: Scale) -> Floats:
    if scale is Scale.LOG:
        with np.errstate(divide="ignore"):
            return as_array(np.log(values))
    return logit(values) if scale is Scale.LOGIT else values


def _from_scale(values: Floats, scale: Scale) -> Floats:
    if scale is Scale.LOG:
        with np.errstate(over="ignore"):
            return as_array(np.exp(values))
    return expit(values) if scale is Scale.LOGIT else values


def _compute_derivative(values: Floats, scale: Scale) -> Floats:
    """Return the derivative of the inverse transformation of `scale`, at `values`."""
    if scale is Scale.LOG:
        return values
    return values * (1 - values) if scale is Scale.LOGIT else np.ones_like(values)
