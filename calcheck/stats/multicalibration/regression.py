"""The joint fit of a multicalibration update, and the variances of its coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from calcheck.stats.arrays import Floats, Ints, as_array, maximum
from calcheck.stats.design import Design
from calcheck.stats.logistic import compute_binomial_terms
from calcheck.stats.newton import LikelihoodPoint, maximise_likelihood
from calcheck.stats.numerics import MIN_DIVISOR
from calcheck.stats.undefined import UndefinedError, UndefinedReason

# A normal prior with this SD, on a column's largest effect, keeps a separated fit finite.
_PRIOR_SD = 10.0
# Newton's method ends when its next step would gain less deviance than this.
_DEVIANCE_TOLERANCE = 1e-3


@dataclass(frozen=True)
class TrainingRows:
    """Each row's original `log_odds` and `outcome`, and its `multiplier` of the design's weight.

    A multiplier of 0 holds a row out. `imputation_rows` partitions stacked imputations.
    """

    log_odds: Floats
    outcome: Floats
    design: Design
    multiplier: Floats
    imputation_rows: Sequence[Ints] = ()

    @cached_property
    def weight(self) -> Floats:
        """Each row's weight in the likelihood."""
        return self.design.apply_weights(self.multiplier)

    @cached_property
    def events(self) -> Floats:
        """Each row's weight of events."""
        return self.weight * self.outcome

    def scale_weights(self, factor: Floats | float) -> TrainingRows:
        """Return the rows with their weights multiplied by `factor`."""
        return replace(self, multiplier=self.multiplier * factor)

    def compute_score_variance(self, scores: Floats) -> float:
        """Return the sandwich variance of the weighted sum of `scores`, by Rubin's rules."""
        design, scores = self.design.unstratified, scores * self.multiplier
        if (count := len(self.imputation_rows)) < 2:
            return (design.compute_standard_error(scores) * design.total_weight) ** 2
        within, totals = 0.0, []
        for rows in self.imputation_rows:
            masked = np.zeros(len(scores))
            masked[rows] = scores[rows]
            within += (design.compute_standard_error(masked) * design.total_weight) ** 2
            totals.append(design.apply_weights(masked).sum())
        return count * within + count * (count + 1) * float(np.var(totals, ddof=1))


@dataclass(frozen=True)
class OffsetRegression:
    """The fit to `rows` of their log odds plus `point.coefficients @ columns`."""

    rows: TrainingRows
    columns: Floats
    point: LikelihoodPoint

    @classmethod
    def fit(cls, rows: TrainingRows, columns: Floats, start: Floats) -> OffsetRegression:
        """Return the penalised maximum likelihood fit of `columns` to `rows`, from `start`."""
        penalty = np.square(maximum(columns.max(axis=1), -columns.min(axis=1)) / _PRIOR_SD)
        # The overall update is not penalised, so that it equals the other methods' fit.
        penalty[:2] *= 1e-6

        def evaluate(coefficients: Floats) -> LikelihoodPoint:
            log_likelihood, residual, variance = compute_binomial_terms(
                rows.log_odds + coefficients @ columns, rows.events, rows.weight
            )
            information = (columns * variance) @ columns.T
            point = LikelihoodPoint(coefficients, log_likelihood, columns @ residual, information)
            return point.penalise(penalty)

        result = maximise_likelihood(
            evaluate,
            evaluate(start),
            range(len(start)),
            lambda point, step: bool(point.score @ step < _DEVIANCE_TOLERANCE),
        )
        if np.isnan(result.step).any():
            raise UndefinedError(UndefinedReason.NO_CONVERGENCE)
        return cls(rows, columns, result.optimum)

    def add_column(self, column: Floats) -> OffsetRegression:
        """Return the fit with `column` appended."""
        start = np.append(self.point.coefficients, 0)
        return self.fit(self.rows, np.vstack([self.columns, column]), start)

    def remove_column(self, index: int) -> OffsetRegression:
        """Return the fit without the column at `index`."""
        coefficients, covariances = self.point.coefficients, self.covariance[index]
        start = coefficients - covariances * coefficients[index] / covariances[index]
        return self.fit(self.rows, np.delete(self.columns, index, 0), np.delete(start, index))

    @cached_property
    def log_odds(self) -> Floats:
        """Each row's fitted log odds, also where it is held out."""
        return as_array(self.rows.log_odds + self.point.coefficients @ self.columns)

    @cached_property
    def residual_and_variance(self) -> tuple[Floats, Floats]:
        """Each row's weighted residual and weighted binomial variance."""
        return compute_binomial_terms(self.log_odds, self.rows.events, self.rows.weight)[1:]

    @cached_property
    def covariance(self) -> Floats:
        """The model-based covariance of the coefficients."""
        return self.point.compute_covariance(range(len(self.columns)))

    def compute_score_statistic(self, column: Floats) -> float:
        """Return Rao's model-based statistic for adding `column`; 0 if it is collinear."""
        residual, variance = self.residual_and_variance
        weighted = column * variance
        cross_products, total = self.columns @ weighted, weighted @ column
        information = total - cross_products @ self.covariance @ cross_products
        return float((column @ residual) ** 2 / information) if information > 1e-6 * total else 0

    def compute_deviance_gain(self, reduced: OffsetRegression) -> float:
        """Return the likelihood ratio statistic against the `reduced` fit to the same rows."""
        return 2 * float(self.point.log_likelihood - reduced.point.log_likelihood)

    def compute_design_effect(self, index: int, reduced: OffsetRegression | None = None) -> float:
        """Return the sandwich variance of coefficient `index` over its model-based variance.

        A test passes the `reduced` fit without that coefficient, whose residuals it then uses.
        """
        rows = self.rows
        if rows.design.is_simple and len(rows.imputation_rows) < 2:
            return float(rows.multiplier.max())
        residual = (reduced or self).residual_and_variance[0] / maximum(rows.weight, MIN_DIVISOR)
        influence = (self.covariance[index] @ self.columns) * residual
        return rows.compute_score_variance(influence) / float(self.covariance[index, index])
