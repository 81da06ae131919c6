"""The base class of update methods, and the tables that they are fitted to."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self, cast

import numpy as np

from calcheck.stats.arrays import Floats, Ints, Mask
from calcheck.stats.estimate import Estimate
from calcheck.stats.numerics import iter_block_slices
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.recalibration.formula import Formula, Identity
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.stats.recalibration.types import FittedMethod, Parameters
from calcheck.stats.sample import Sample

type ParameterShapes = dict[str, tuple[int, ...]]

# A risk of exactly 0 or 1 that an update would leave so is moved to these log odds, 1e-13 from it.
BOUNDARY_LOG_ODDS = 30
# Stands in for infinite log odds, which a coefficient of 0 would turn into NaN.
MAX_INPUT_LOG_ODDS = 1e13
# Far beyond any fit, yet too small to overflow when squared and multiplied by another.
MAX_PARAMETER = 1e100


@dataclass(frozen=True)
class RowTable(PredictionTable):
    """A table with an entry for each row, in any order, and its covariates' `terms`."""

    terms: TermMatrix

    def __getitem__(self, rows: slice | Mask | Ints) -> RowTable:
        if not isinstance(rows, slice) and rows.dtype == bool:
            rows = np.flatnonzero(rows)
        arrays = (self.risk, self.log_odds, self.events, self.total)
        risk, log_odds, events, total = (array[rows] for array in arrays)
        return RowTable(risk, log_odds, events, total, terms=self.terms[cast(slice | Ints, rows)])


@dataclass(frozen=True)
class Update(ABC):
    """A map from old log odds to new ones, with its parameters as recalibrator.json has them.

    A subclass is a method, and an instance is a fitted update.
    """

    parameters: Parameters

    method: ClassVar[FittedMethod]
    changes_risks: ClassVar[bool] = True
    takes_covariates: ClassVar[bool] = False
    takes_knots: ClassVar[bool] = False
    has_steps: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def fit(cls, table: PredictionTable, *, knot_count: int) -> Self:
        """Return the fit to `table`; undefined if it is infinite or would reverse the ranking.

        Only methods with `takes_knots` use `knot_count`.
        """

    def refit(self, table: PredictionTable, *, knot_count: int) -> Self:
        """Return `fit(table, knot_count)` for a resample of the rows that gave this update."""
        return self.fit(table, knot_count=knot_count)

    def __call__(self, log_odds: Floats, covariates: TermMatrix | None = None) -> Floats:
        """Return the updated `log_odds`, given any `covariates`; NaN stays NaN.

        Infinite log odds become finite, and stay ranked beyond the others.
        """
        updated = np.empty(len(log_odds))
        for block in iter_block_slices(len(log_odds)):
            updated[block] = self._transform(
                np.clip(log_odds[block], -MAX_INPUT_LOG_ODDS, MAX_INPUT_LOG_ODDS),
                None if covariates is None else covariates[block],
            )
        if (is_infinite := np.isinf(log_odds)).any():
            finite = updated[np.isfinite(log_odds) & ~np.isnan(updated)]
            lowest = min(-BOUNDARY_LOG_ODDS, finite.min(initial=0) - 1)
            highest = max(BOUNDARY_LOG_ODDS, finite.max(initial=0) + 1)
            updated[is_infinite] = np.clip(updated[is_infinite], lowest, highest)
        return updated

    @property
    @abstractmethod
    def formula(self) -> Formula:
        """The equation of the map."""

    @property
    @abstractmethod
    def preserves_ranking(self) -> bool:
        """Whether the map is strictly increasing, which leaves the AUC as it was."""

    def get_term_names(self, covariate_terms: Sequence[str]) -> list[str]:
        """Return the name of each coefficient that has limits, given those of `covariate_terms`."""
        return []

    def estimate_coefficients(
        self, sample: Sample, covariates: TermMatrix | None, *, confidence_level: float
    ) -> list[Estimate]:
        """Return the coefficients for `sample` and `covariates`, with `confidence_level` limits."""
        return []

    def convert_coefficients(self, coefficients: list[Estimate]) -> list[Estimate]:
        """Return the estimated `coefficients` as the parameters that are reported."""
        return coefficients

    def has_valid_parameters(self, term_count: int) -> bool:
        """Return whether the parameters could be a fit with `term_count` covariate terms."""
        shapes = {name: np.shape(value) for name, value in self.parameters.items()}
        return (
            shapes == self._get_parameter_shapes(term_count)
            and all((np.abs(self._get_parameter(name)) < MAX_PARAMETER).all() for name in shapes)
            and self._has_feasible_values()
        )

    @abstractmethod
    def _transform(self, log_odds: Floats, covariates: TermMatrix | None) -> Floats:
        """Return the updated `log_odds`, which are finite or NaN."""

    @abstractmethod
    def _get_parameter_shapes(self, covariate_term_count: int) -> ParameterShapes:
        """Return the shape that each parameter must have."""

    def _has_feasible_values(self) -> bool:
        """Return whether parameters of the right shapes have values that the method allows."""
        return True

    def _get_parameter(self, name: str) -> Floats:
        """Return the parameter `name` as a vector, which is empty if a damaged file lacks it."""
        return np.atleast_1d(np.array(self.parameters.get(name, []), float))


class NoUpdate(Update):
    """The identity, which leaves the model unchanged."""

    method = "none"
    changes_risks = False
    preserves_ranking = True
    formula = Identity()

    @classmethod
    def fit(cls, table: PredictionTable, *, knot_count: int) -> Self:
        """Return the identity, whatever `table` holds."""
        return cls({})

    def _transform(self, log_odds: Floats, covariates: TermMatrix | None) -> Floats:
        return log_odds

    def _get_parameter_shapes(self, covariate_term_count: int) -> ParameterShapes:
        return {}


NO_UPDATE = NoUpdate({})


def build_row_table(sample: Sample, covariates: TermMatrix | None) -> PredictionTable:
    """Return a table with an entry for each row of `sample`, in order, with any `covariates`."""
    design, log_odds = sample.design, sample.table.log_odds[sample.prediction_index]
    total = design.apply_weights(np.ones(design.row_count))
    arrays = sample.risk, log_odds, design.apply_weights(sample.get_outcome_values()), total
    return PredictionTable(*arrays) if covariates is None else RowTable(*arrays, terms=covariates)


def build_training_table(sample: Sample, covariates: TermMatrix | None) -> PredictionTable:
    """Return the distinct predictions of `sample` or, if there are `covariates`, its rows."""
    return sample.table if covariates is None else build_row_table(sample, covariates)


def get_boundary_log_odds(table: PredictionTable) -> tuple[float | None, float | None]:
    """Return the finite log odds that stand for risks of 0 and 1 in `table`; None if absent."""
    return (
        float(table.log_odds[0]) if table.risk[0] == 0 else None,
        float(table.log_odds[-1]) if table.risk[-1] == 1 else None,
    )
