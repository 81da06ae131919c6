"""The adaptive curve: a penalised logistic spline, averaged over the amount of smoothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats, as_array, maximum, minimum
from calcheck.stats.curves.known_intercept import compute_shrinkage_matrix
from calcheck.stats.curves.penalised_spline import (
    NONLINEARITY_SCALES,
    PenalisedFit,
    SplineBasis,
    iter_penalised_fits,
)
from calcheck.stats.numerics import apply_blockwise, compute_matrix_root, expit
from calcheck.stats.prediction_table import PredictionTable

# The nonlinearity scale has an exponential prior with this mean, in log odds. Real models deviate
# from a line by a few tenths, and the tail allows several times that.
_PRIOR_MEAN_SCALE = 0.7
_LOG_PRIOR = np.log(NONLINEARITY_SCALES) - NONLINEARITY_SCALES / _PRIOR_MEAN_SCALE
# Rougher fits are skipped once their posterior weight has fallen to exp(-8), or 0.03%.
_MAX_LOG_POSTERIOR_DROP = 8
# The minimum resolves any curvature that 30 events can show; the maximum, that of a million rows.
_MIN_KNOTS, _MAX_KNOTS = 12, 80
_TAIL_PROPORTION = 0.01  # The band is meant to hold from the 1st to the 99th percentile of risk.
# Linear interpolation with this many points per knot interval is within 1e-4 of the spline.
_POINTS_PER_KNOT = 32


def choose_knot_count(minority_count: float) -> int:
    """Return the number of knots for `minority_count` patients with the rarer outcome.

    A smoothing spline's bandwidth shrinks with the fifth root of that number, so knots that grow
    with the fourth root leave the smoothing to the penalty.
    """
    return int(np.clip(4 * minority_count**0.25, _MIN_KNOTS, _MAX_KNOTS))


class Posterior(NamedTuple):
    """A normal distribution of the coefficients: `mean + root @ z`, for standard normal z."""

    mean: Floats
    root: Floats


@dataclass(frozen=True)
class AdaptiveCurve:
    """The log odds of the event as a spline in the predicted log odds.

    The linear part is not penalised, so any shift or slope is fitted without bias. Nonlinear terms
    enter as far as the marginal likelihood supports them. It assumes a continuous true curve. Its
    Bayesian intervals cover on average along the curve (Wahba 1983; Marra and Wood 2012).
    """

    bins: PredictionTable
    basis: SplineBasis
    columns: Floats  # The basis at the bins.
    fits: list[PenalisedFit]
    remaining_fits: Iterator[PenalisedFit]
    intercept_variance: float = 0
    method: str = "adaptive"

    @classmethod
    def fit(cls, bins: PredictionTable, intercept_variance: float = 0) -> AdaptiveCurve:
        """Return the curve for narrow `bins`, whose weights are effective numbers of patients.

        `intercept_variance` is that of a shift in all log odds which a known prevalence rules out.
        """
        basis = SplineBasis.from_bins(bins, min(choose_knot_count(bins.minority_weight), len(bins)))
        columns = basis(bins.log_odds)
        remaining_fits, fits, max_log_posterior = iter_penalised_fits(columns, bins), [], -np.inf
        for log_prior, fit in zip(_LOG_PRIOR, remaining_fits, strict=True):
            fits.append(fit)
            max_log_posterior = max(max_log_posterior, fit.log_evidence + log_prior)
            if fit.log_evidence + log_prior < max_log_posterior - _MAX_LOG_POSTERIOR_DROP:
                break
        return cls(bins, basis, columns, fits, remaining_fits, intercept_variance)

    @cached_property
    def weights(self) -> Floats:
        """The posterior probability of each fit's nonlinearity scale."""
        return _softmax([fit.log_evidence for fit in self.fits] + _LOG_PRIOR[: len(self.fits)])

    @cached_property
    def posterior(self) -> Posterior:
        """The posterior for averages along the curve, in which smoothing bias cancels."""
        return self._average_fits(self.fits, self.weights)

    @cached_property
    def undersmoothed(self) -> Posterior:
        """The posterior for single points, where the bias at a peak would spoil coverage.

        Smoothing less makes the bias fall faster than the standard error (Hall 1992). Each scale is
        multiplied by the fifth root of the minority count, which is calcheck's own rule.
        """
        log_spacing = np.log(NONLINEARITY_SCALES[1] / NONLINEARITY_SCALES[0])
        steps = max(round(np.log(self.bins.minority_weight) / 5 / log_spacing), 1)
        fits = [*self.fits, *islice(self.remaining_fits, steps)]
        shifted = minimum(np.arange(len(self.fits)) + steps, len(fits) - 1)
        return self._average_fits(fits, np.asarray(np.bincount(shifted, self.weights), float))

    def predict(self, table: PredictionTable) -> Floats:
        """Return the observed risk at each prediction in `table`."""
        return apply_blockwise(lambda x: expit(np.interp(x, *self._polyline)), table.log_odds)

    def compute_band(self, table: PredictionTable, critical_value: float) -> tuple[Floats, Floats]:
        """Return limits at `table`, `critical_value` standard errors away on the logit scale."""
        mean, root = self._compute_log_odds_posterior(table, pointwise=True)
        margin = critical_value * np.linalg.norm(root, axis=1)
        return expit(mean - margin), expit(mean + margin)

    @property
    def dimension_count(self) -> int:
        """The number of normal deviates per drawn curve."""
        return len(self.basis.knots)

    def draw_curves(self, table: PredictionTable, deviates: Floats, *, pointwise: bool) -> Floats:
        """Return a curve at `table` per row of `deviates`, undersmoothed if `pointwise`."""
        mean, root = self._compute_log_odds_posterior(table, pointwise=pointwise)
        # Each prediction's draws are contiguous in memory, which makes them faster to summarise.
        log_odds = root.astype(np.float32) @ deviates.T
        log_odds += mean.astype(np.float32)[:, None]
        return expit(log_odds, out=log_odds).T

    def compute_loadings(self) -> Floats:
        """Return the loading of each bin's standardised residual on each normal deviate."""
        risk = self.predict(self.bins)
        binomial_sd = np.sqrt(self.bins.total * risk * (1 - risk))[:, None]
        standardised = binomial_sd * self.columns @ self.posterior.root
        left, singular_values, right = np.linalg.svd(standardised, full_matrices=False)
        is_identified = singular_values > 1e-8 * singular_values[0]  # The rest is rounding noise.
        return as_array(left[:, is_identified] @ right[is_identified])

    def compute_null_standard_errors(self, bins: PredictionTable, design_effect: Floats) -> Floats:
        """Return the standard errors at `bins` for a calibrated model, under `design_effect`."""
        risk = expit(bins.log_odds)
        variance, columns = risk * (1 - risk), self._evaluate_basis(bins)
        scaled = np.sqrt(bins.total / design_effect * variance)[:, None] * columns
        line_inverse = np.linalg.pinv(scaled[:, :2])
        projection = line_inverse @ scaled[:, 2:]
        residual = scaled[:, 2:] - scaled[:, :2] @ projection
        _, singular, directions = np.linalg.svd(residual, full_matrices=False)
        signal = np.outer(NONLINEARITY_SCALES, singular) ** 2
        expected_evidence = (signal / (1 + signal) - np.log1p(signal)).sum(axis=1) / 2
        posterior_variances = NONLINEARITY_SCALES[:, None] ** 2 / (1 + signal)
        gain = _softmax(expected_evidence + _LOG_PRIOR) @ posterior_variances * singular
        nonlinear = (columns[:, 2:] - columns[:, :2] @ projection) @ directions.T * gain
        loadings = np.hstack([columns[:, :2] @ line_inverse, nonlinear])
        return as_array(variance * np.linalg.norm(loadings, axis=1))

    def _average_fits(self, fits: Sequence[PenalisedFit], weights: Floats) -> Posterior:
        """Return the mixture's moments (Buckland et al. 1997), less `intercept_variance`."""
        modes = np.array([fit.mode.coefficients for fit in fits])
        within = np.array([fit.covariance for fit in fits]).T @ weights
        mean = weights @ modes
        root = compute_matrix_root(within + ((modes - mean).T * weights) @ (modes - mean))
        if self.intercept_variance:
            shift = np.sqrt(self.intercept_variance) * np.linalg.pinv(root)[:, 0]
            root = root @ compute_shrinkage_matrix(shift)
        return Posterior(mean, root)

    def _evaluate_basis(self, table: PredictionTable) -> Floats:
        return self.columns if table.log_odds is self.bins.log_odds else self.basis(table.log_odds)

    def _compute_log_odds_posterior(self, table: PredictionTable, *, pointwise: bool) -> Posterior:
        columns, (mean, root) = self._evaluate_basis(table), self.posterior
        if not pointwise:
            return Posterior(columns @ mean, columns @ root)
        (low, high), rough, clamped = self._informative_range, self.undersmoothed, columns.copy()
        clamped[table.log_odds < self.bins.log_odds[low]] = self.columns[low]
        clamped[table.log_odds > self.bins.log_odds[high]] = self.columns[high]
        return Posterior(
            columns @ mean + clamped @ (rough.mean - mean),
            columns @ root + clamped @ (rough.root - root),
        )

    @cached_property
    def _informative_range(self) -> tuple[int, int]:
        """The indices of the bins beyond which the undersmoothing correction is constant.

        A tail of under 1% of the rows that expects less than one of its rarer outcome cannot
        identify local structure. An undersmoothed curve could range from 0 to 1 there.
        """
        risk, total = self.predict(self.bins), self.bins.total
        information = maximum(total * risk * (1 - risk), total / (_TAIL_PROPORTION * total.sum()))
        first, last = (np.searchsorted(information[::step].cumsum(), 1) for step in (1, -1))
        return int(first), -1 - int(last)

    @cached_property
    def _polyline(self) -> tuple[Floats, Floats]:
        knots = self.basis.knots
        steps = np.linspace(0, len(knots) - 1, _POINTS_PER_KNOT * (len(knots) - 1) + 1)
        x = np.interp(steps, np.arange(len(knots)), knots)
        return x, self.basis(x) @ (self.weights @ [fit.mode.coefficients for fit in self.fits])


def _softmax(log_weights: Floats) -> Floats:
    weights = np.exp(log_weights - log_weights.max())
    return as_array(weights / weights.sum())
