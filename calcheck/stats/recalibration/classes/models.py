"""Each class update as a multinomial regression, with the old log probabilities as an offset.

The coefficients are departures from the identity: a row for each class, and a column for each of
its features. The first feature of a model with intercepts is the constant.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from calcheck.stats.arrays import Floats, Mask, as_array
from calcheck.stats.recalibration.classes.update import (
    ClassInterceptUpdate,
    ClassLogisticUpdate,
    ClassTemperatureUpdate,
    ClassUpdate,
    MatrixUpdate,
)
from calcheck.stats.recalibration.types import Parameters
from calcheck.stats.undefined import UndefinedError, UndefinedReason

# Normal priors with standard deviations of 1 for an intercept and 0.25 for a slope.
_PRIOR_PRECISIONS = np.array([1.0, 16.0])
# Standard deviations of 5 and 1, which only keep the diagonal of matrix scaling finite.
_WEAK_PRECISIONS = np.array([0.04, 1.0])
# The information matrix of matrix scaling has about this number to the fourth power of entries.
MAX_DENSE_CLASS_COUNT = 15


@dataclass(frozen=True)
class ClassModel(ABC):
    """A regression for `class_count` classes. The intercept of class `anchor` is fixed at 0."""

    class_count: int
    anchor: int

    update_type: ClassVar[type[ClassUpdate]]
    penalties: ClassVar[tuple[float, ...]] = (0.0,)
    """The values of the tuning parameter, from which each fit selects one."""

    @property
    @abstractmethod
    def is_free(self) -> Mask:
        """Whether each coefficient is estimated."""

    @property
    def is_block_diagonal(self) -> bool:
        """Whether the information between different classes' coefficients is left out."""
        return False

    @abstractmethod
    def build_features(self, x: Floats) -> Floats:
        """Return the features of log probabilities `x`, broadcastable to (class, feature, row)."""

    def compute_precisions(self, is_rare: Mask, penalty: float) -> Floats:
        """Return each coefficient's ridge penalty, given which class `is_rare` and `penalty`."""
        return as_array(np.outer(is_rare, _PRIOR_PRECISIONS[: self.is_free.shape[1]]))

    @abstractmethod
    def build_parameters(self, coefficients: Floats, penalty: float) -> Parameters:
        """Return the stored form of `coefficients`, fitted with `penalty`."""


class TemperatureModel(ClassModel):
    """One coefficient of x, which all classes share."""

    update_type = ClassTemperatureUpdate

    @property
    def is_free(self) -> Mask:
        """The shared coefficient, as a single row."""
        return np.ones((1, 1), bool)

    def build_features(self, x: Floats) -> Floats:
        """Return each class's own `x`."""
        return x[:, None]

    def compute_precisions(self, is_rare: Mask, penalty: float) -> Floats:
        """Return no penalty, whichever class `is_rare`."""
        return np.zeros((1, 1))

    def build_parameters(self, coefficients: Floats, penalty: float) -> Parameters:
        """Return the temperature for `coefficients`; undefined unless it is above 0."""
        if (slope := 1 + coefficients.item()) <= 0:
            raise UndefinedError(UndefinedReason.REVERSED)
        return {"temperature": 1 / slope}


class InterceptModel(ClassModel):
    """A constant for each class."""

    update_type: ClassVar[type[ClassUpdate]] = ClassInterceptUpdate

    @property
    def is_free(self) -> Mask:
        """Every intercept but the anchor's."""
        return np.arange(self.class_count)[:, None] != self.anchor

    def build_features(self, x: Floats) -> Floats:
        """Return a constant for each row of `x`."""
        return np.ones((1, 1, x.shape[1]))

    def build_parameters(self, coefficients: Floats, penalty: float) -> Parameters:
        """Return the intercepts in `coefficients`, relative to the reference class."""
        return {"a": (coefficients[1:, 0] - coefficients[0, 0]).tolist()}


class LogisticModel(InterceptModel):
    """A constant for each class, and a slope on its log odds against the reference."""

    update_type = ClassLogisticUpdate

    @property
    def is_free(self) -> Mask:
        """Every intercept but the anchor's, and every slope but the reference's."""
        return np.column_stack([super().is_free, np.arange(self.class_count) > 0])

    def build_features(self, x: Floats) -> Floats:
        """Return a constant, and each class's `x` minus that of the reference."""
        return np.stack([np.ones_like(x), x - x[0]], axis=1)

    def build_parameters(self, coefficients: Floats, penalty: float) -> Parameters:
        """Return the intercepts and slopes; undefined if no slope in `coefficients` is above 0."""
        slopes = 1 + coefficients[1:, 1]
        if (slopes <= 0).all():
            raise UndefinedError(UndefinedReason.REVERSED)
        return super().build_parameters(coefficients, penalty) | {"b": slopes.tolist()}


class MatrixModel(ClassModel):
    """A constant and a coefficient of every class's x, with a ridge off the diagonal."""

    update_type = MatrixUpdate
    penalties = tuple(10 ** (exponent / 2) for exponent in range(12, -1, -1))

    @property
    def is_free(self) -> Mask:
        """Every coefficient, since the penalties identify them."""
        return np.ones((self.class_count, self.class_count + 1), bool)

    @property
    def is_block_diagonal(self) -> bool:
        """Whether there are too many classes for the whole information matrix."""
        return self.class_count > MAX_DENSE_CLASS_COUNT

    def build_features(self, x: Floats) -> Floats:
        """Return a constant and all of `x`, which the classes share."""
        return np.vstack([np.ones(x.shape[1]), x])[None]

    def compute_precisions(self, is_rare: Mask, penalty: float) -> Floats:
        """Return `penalty` off the diagonal, and elsewhere a prior by which class `is_rare`."""
        priors = np.where(is_rare[:, None], _PRIOR_PRECISIONS, _WEAK_PRECISIONS)
        precisions = np.full(self.is_free.shape, penalty)
        precisions[is_rare] = max(penalty, _PRIOR_PRECISIONS[1])
        precisions[:, 0] = priors[:, 0]
        np.fill_diagonal(precisions[:, 1:], priors[:, 1])
        return precisions

    def build_parameters(self, coefficients: Floats, penalty: float) -> Parameters:
        """Return the intercepts and the matrix for `coefficients`, and `penalty`."""
        matrix = coefficients[:, 1:] + np.eye(self.class_count)
        return {"a": coefficients[:, 0].tolist(), "w": matrix.ravel().tolist(), "penalty": penalty}


CLASS_MODELS: dict[str, type[ClassModel]] = {
    model.update_type.method: model
    for model in (TemperatureModel, InterceptModel, LogisticModel, MatrixModel)
}
"""The regression of each method, simplest first."""
