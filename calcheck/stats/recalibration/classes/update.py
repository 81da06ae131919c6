"""The maps from old class probabilities to new ones.

Arrays have a row for each class, the reference first, and a column for each patient. With
x = max(ln p, floor), each map is softmax(intercepts + weights @ x).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from calcheck.stats.arrays import Floats, as_array
from calcheck.stats.recalibration.types import FittedMethod, Parameters
from calcheck.stats.recalibration.update import BOUNDARY_LOG_ODDS, MAX_PARAMETER, ParameterShapes


@dataclass(frozen=True)
class ClassUpdate(ABC):
    """A fitted update of `class_count` classes, with its `parameters` as they are stored.

    A probability whose logarithm is below `floor` is taken as exp(`floor`).
    """

    parameters: Parameters
    class_count: int
    floor: float = -BOUNDARY_LOG_ODDS

    method: ClassVar[FittedMethod]
    changes_risks: ClassVar[bool] = True

    def __call__(self, probabilities: Floats) -> Floats:
        """Return the updated `probabilities`, whose columns sum to 1; a column with NaN is NaN."""
        return softmax(self.compute_scores(compute_log_probabilities(probabilities, self.floor)))

    @property
    def intercepts(self) -> Floats:
        """The constant in each class's score."""
        return np.zeros(self.class_count)

    @property
    def weights(self) -> Floats:
        """The matrix whose row k holds the coefficients of x in the score of class k."""
        return np.eye(self.class_count)

    def compute_scores(self, log_probabilities: Floats) -> Floats:
        """Return the argument of the softmax, for floored `log_probabilities`."""
        scores = self.weights @ log_probabilities
        scores += self.intercepts[:, None]
        return as_array(scores)

    def has_valid_parameters(self) -> bool:
        """Return whether the parameters and floor could be a fit to `class_count` classes."""
        shapes = {name: np.shape(value) for name, value in self.parameters.items()}
        return (
            self.class_count > 1
            and -MAX_PARAMETER < self.floor < 0
            and shapes == self._get_parameter_shapes()
            and all((np.abs(self._get_parameter(name)) < MAX_PARAMETER).all() for name in shapes)
            and self._has_feasible_values()
        )

    @abstractmethod
    def _get_parameter_shapes(self) -> ParameterShapes:
        """Return the shape that each parameter must have."""

    def _has_feasible_values(self) -> bool:
        return True

    def _get_parameter(self, name: str) -> Floats:
        return np.atleast_1d(np.array(self.parameters[name], float))


class NoClassUpdate(ClassUpdate):
    """The identity, which leaves the model unchanged."""

    method = "none"
    changes_risks = False

    def __call__(self, probabilities: Floats) -> Floats:
        """Return `probabilities`, including any that are 0."""
        return probabilities

    def _get_parameter_shapes(self) -> ParameterShapes:
        return {}


class ClassInterceptUpdate(ClassUpdate):
    """The log odds against the reference class, L_k, become a_k + L_k."""

    method: ClassVar[FittedMethod] = "intercept"

    @property
    def intercepts(self) -> Floats:
        """0 for the reference class, then `a`."""
        return np.append(0.0, self._get_parameter("a"))

    def _get_parameter_shapes(self) -> ParameterShapes:
        return {"a": (self.class_count - 1,)}


class ClassLogisticUpdate(ClassInterceptUpdate):
    """L_k becomes a_k + b_k L_k (Van Hoorde et al. 2014)."""

    method = "logistic"

    @property
    def weights(self) -> Floats:
        """`b` on the diagonal, and its negative in the column of the reference class."""
        slopes = np.append(0.0, self._get_parameter("b"))
        weights = np.diag(slopes)
        weights[:, 0] -= slopes
        return as_array(weights)

    def _get_parameter_shapes(self) -> ParameterShapes:
        return dict.fromkeys("ab", (self.class_count - 1,))


class ClassTemperatureUpdate(ClassUpdate):
    """The probabilities become proportional to p^(1 / temperature) (Guo et al. 2017)."""

    method = "temperature"

    @property
    def weights(self) -> Floats:
        """The identity matrix divided by the temperature."""
        return as_array(np.eye(self.class_count) / self._get_parameter("temperature"))

    def _get_parameter_shapes(self) -> ParameterShapes:
        return {"temperature": ()}

    def _has_feasible_values(self) -> bool:
        return bool(self._get_parameter("temperature")[0] > 1 / MAX_PARAMETER)


class MatrixUpdate(ClassUpdate):
    """Matrix scaling of the log probabilities, a + W x (Kull et al. 2019).

    `w` holds W row by row. `penalty` is the ridge penalty of the fit, which the map does not use.
    """

    method = "matrix"

    @property
    def intercepts(self) -> Floats:
        """`a`, with a value for every class."""
        return self._get_parameter("a")

    @property
    def weights(self) -> Floats:
        """W."""
        return self._get_parameter("w").reshape(self.class_count, self.class_count)

    def _get_parameter_shapes(self) -> ParameterShapes:
        return {"a": (self.class_count,), "w": (self.class_count**2,), "penalty": ()}


_CLASSES: list[type[ClassUpdate]] = [
    NoClassUpdate,
    ClassTemperatureUpdate,
    ClassInterceptUpdate,
    ClassLogisticUpdate,
    MatrixUpdate,
]
CLASS_UPDATE_METHODS: dict[str, type[ClassUpdate]] = {update.method: update for update in _CLASSES}


def compute_log_probabilities(probabilities: Floats, floor: float) -> Floats:
    """Return the logarithms of `probabilities`, raised to at least `floor`."""
    with np.errstate(divide="ignore"):
        logarithms = np.log(probabilities)
    return as_array(np.maximum(logarithms, floor, out=logarithms))


def softmax(scores: Floats) -> Floats:
    """Return the probabilities that are proportional to exp(`scores`) in each column."""
    probabilities = scores - scores.max(axis=0)
    np.exp(probabilities, out=probabilities)
    probabilities /= probabilities.sum(axis=0)
    return as_array(probabilities)
