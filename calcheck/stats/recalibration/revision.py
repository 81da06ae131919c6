"""Model revision: an update with further covariates."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from calcheck.stats.arrays import Floats, as_array
from calcheck.stats.numerics import logit
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.recalibration.covariate_regression import CovariateRegression
from calcheck.stats.recalibration.formula import CovariateTerm, LinearPredictor, LogOdds
from calcheck.stats.recalibration.regression import RegressionUpdate
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.stats.recalibration.types import FittedMethod
from calcheck.stats.recalibration.update import ParameterShapes, RowTable
from calcheck.stats.undefined import UndefinedError, UndefinedReason

# Keeps the starting intercept finite in a resample that has only one outcome.
_MIN_RATE = 1e-9


class RevisionUpdate(RegressionUpdate):
    """a + b x plus a coefficient for each covariate's term (Steyerberg et al. 2004).

    It assumes that the log odds x and the terms act linearly and additively.
    """

    method: ClassVar[FittedMethod] = "revision"
    takes_covariates = True
    coefficient_names: ClassVar[tuple[str, ...]] = ("a", "b", "covariates")
    preserves_ranking = False

    @classmethod
    def fit(cls, table: PredictionTable, *, knot_count: int) -> Self:
        """Return the maximum likelihood fit to the rows of `table`, without shrinkage."""
        assert isinstance(table, RowTable)
        return cls({})._fit_from(table, _compute_null_coefficients(table))

    def refit(self, table: PredictionTable, *, knot_count: int) -> Self:
        """Return the fit to the resample `table`, starting from these coefficients."""
        assert isinstance(table, RowTable)
        return self._fit_from(table, self.coefficients)

    def _fit_from(self, rows: RowTable, start: Floats) -> Self:
        a, b, *effects = CovariateRegression(rows).fit_from(start).tolist()
        # Covariates that replace the model can leave its slope negative without reversing anything.
        if b < 0 and _has_reversed_ranking(rows):
            raise UndefinedError(UndefinedReason.REVERSED)
        return type(self)(dict(zip(self.coefficient_names, (a, b, effects), strict=True)))

    @property
    def formula(self) -> LinearPredictor:
        """The line in x, and the covariates' terms."""
        a, b, *effects = self.coefficients.tolist()
        terms = ((weight, CovariateTerm(index)) for index, weight in enumerate(effects))
        return LinearPredictor(a, [(b, LogOdds()), *terms])

    def build_columns(self, log_odds: Floats, covariates: TermMatrix | None) -> Floats:
        """Return 1, `log_odds` and the terms of `covariates`."""
        assert covariates is not None
        return np.vstack([np.ones_like(log_odds), log_odds, covariates.to_dense()])

    def get_term_names(self, covariate_terms: Sequence[str]) -> list[str]:
        """Return the names of the intercept and slope, followed by `covariate_terms`."""
        return ["a", "b", *covariate_terms]

    def _transform(self, log_odds: Floats, covariates: TermMatrix | None) -> Floats:
        assert covariates is not None
        intercept, slope, *effects = self.coefficients
        covariate_effect = covariates.compute_linear_predictor(np.array(effects))
        return as_array(intercept + slope * log_odds + covariate_effect)

    def _get_parameter_shapes(self, covariate_term_count: int) -> ParameterShapes:
        return dict(zip(self.coefficient_names, [(), (), (covariate_term_count,)], strict=True))


def _compute_null_coefficients(rows: RowTable) -> Floats:
    """Return the coefficients that give every row the overall event rate."""
    rate = np.clip(rows.events.sum() / rows.total.sum(), _MIN_RATE, 1 - _MIN_RATE)
    return np.append(logit(float(rate)), np.zeros(1 + rows.terms.term_count))


def _has_reversed_ranking(table: PredictionTable) -> bool:
    rates = table.events / table.total
    return bool(np.cov(table.log_odds, rates, aweights=table.total)[0, 1] < 0)
