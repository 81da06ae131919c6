"""What the updates that are logistic regressions have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from calcheck.stats.arrays import Floats, as_array
from calcheck.stats.calibration_line import JOINT_MODEL, fit_line, require_overlap
from calcheck.stats.estimate import Estimate
from calcheck.stats.intervals import compute_wald_interval
from calcheck.stats.logistic import build_line_basis, evaluate_likelihood, fit_logistic
from calcheck.stats.numerics import expit
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.stats.recalibration.update import (
    ParameterShapes,
    RowTable,
    Update,
    build_row_table,
    build_training_table,
)
from calcheck.stats.sample import Sample
from calcheck.stats.undefined import UndefinedError, UndefinedReason


class RegressionUpdate(Update):
    """An update whose new log odds are `coefficients @ columns`."""

    coefficient_names: ClassVar[tuple[str, ...]]
    """The parameters that are estimated, in the order of the columns."""
    nonnegative_names: ClassVar[tuple[str, ...]] = ()
    """The parameters that must not be negative for the map to be monotone."""

    @classmethod
    def count_parameters(cls, *, knot_count: int) -> int:
        """Return the number of estimated coefficients for `knot_count`, without covariates."""
        return len(cls.coefficient_names)

    @property
    def coefficients(self) -> Floats:
        """The coefficient of each column of the design matrix."""
        return np.concatenate([self._get_parameter(name) for name in self.coefficient_names])

    @abstractmethod
    def build_columns(self, log_odds: Floats, covariates: TermMatrix | None) -> Floats:
        """Return the transposed design matrix of `log_odds` and `covariates`, constant first."""

    def build_basis(self, table: PredictionTable) -> Floats:
        """Return the transposed design matrix of `table`."""
        covariates = table.terms if isinstance(table, RowTable) else None
        return self.build_columns(table.log_odds, covariates)

    def get_term_names(self, covariate_terms: Sequence[str]) -> list[str]:
        """Return the parameter names; `covariate_terms` is unused."""
        return list(self.coefficient_names)

    def estimate_coefficients(
        self, sample: Sample, covariates: TermMatrix | None, *, confidence_level: float
    ) -> list[Estimate]:
        """Return the coefficients for `sample` and `covariates`, with `confidence_level` limits.

        These are large-sample Wald limits, which take the active constraints as known; a
        coefficient held at 0 has none. Weights or repeated rows use the sandwich (Liang and Zeger
        1986).
        """
        coefficients, design = self.coefficients, sample.design
        free = np.flatnonzero(coefficients)
        table = build_training_table(sample, covariates)
        fit = evaluate_likelihood(table, self.build_basis, coefficients)
        covariance = np.linalg.pinv(fit.information[np.ix_(free, free)])
        if not design.is_simple:
            rows = build_row_table(sample, covariates)
            scores = self.build_basis(rows)[free]
            scores *= sample.get_outcome_values() - expit(coefficients[free] @ scores)
            covariance = design.compute_sandwich(covariance, scores)
        margins = np.full(len(coefficients), np.nan)
        standard_errors = np.sqrt(np.abs(np.diag(covariance)))
        margins[free] = design.compute_critical_value(confidence_level) * standard_errors
        return list(map(compute_wald_interval, coefficients, margins, strict=True))

    def _transform(self, log_odds: Floats, covariates: TermMatrix | None) -> Floats:
        # A matrix product rounds by a row's position, which would break ties between equal rows.
        terms = self.coefficients[:, None] * self.build_columns(log_odds, covariates)
        return as_array(terms.sum(axis=0))

    def _get_parameter_shapes(self, covariate_term_count: int) -> ParameterShapes:
        return dict.fromkeys(self.coefficient_names, ())

    def _has_feasible_values(self) -> bool:
        return all((self._get_parameter(name) >= 0).all() for name in self.nonnegative_names)


def fit_increasing_line(table: PredictionTable, start: Floats | None = None) -> tuple[float, float]:
    """Return the calibration intercept and slope of `table`, searching from `start` if given.

    They are undefined unless the slope is positive: no monotone update suits a reversed ranking.
    """
    if start is None:
        fit = fit_line(table, JOINT_MODEL)
    else:
        require_overlap(table)
        fit = fit_logistic(table, build_line_basis, start, JOINT_MODEL)
    intercept, slope = fit.coefficients.tolist()
    if slope <= 0:
        raise UndefinedError(UndefinedReason.REVERSED)
    return intercept, slope


def require_distinct_predictions(table: PredictionTable, coefficient_count: int) -> None:
    """Raise unless `table` has enough distinct risks to identify `coefficient_count` terms."""
    if len(table) < coefficient_count:
        raise UndefinedError(UndefinedReason.TOO_FEW_RISKS)
