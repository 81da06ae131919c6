"""The observed classes of some rows, with their sampling design."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats, Ints, as_array
from calcheck.stats.design import Design


class RowStatistic(NamedTuple):
    """A `value`, and each row's `influence` on it."""

    value: float
    influence: Floats


@dataclass(frozen=True)
class ClassSample:
    """Each row's `class_index` among `class_count` classes, sampled by `design`."""

    class_index: Ints
    class_count: int
    design: Design

    @cached_property
    def class_weights(self) -> Floats:
        """The total weight of each class."""
        return self.sum_by_class(np.ones(self.design.row_count))

    @cached_property
    def effective_counts(self) -> Floats:
        """Kish's effective number of patients in each class."""
        if self.design.is_simple:
            return self.class_weights
        masks = (self.class_index == index for index in range(self.class_count))
        return np.round([self.design.count_effective_by_outcome(mask)[0] for mask in masks], 9)

    @property
    def effective_minority_count(self) -> float:
        """The effective number of patients outside the largest class."""
        return float(self.effective_counts.sum() - self.effective_counts.max())

    def sum_by_class(self, values: Floats) -> Floats:
        """Return the weighted sum of the rows' `values` in each class."""
        weighted = self.design.apply_weights(values)
        return as_array(np.bincount(self.class_index, weighted, self.class_count))

    def compute_critical_value(self, confidence_level: float, effective_count: float) -> float:
        """Return the critical value at `confidence_level`, limited by one `effective_count`."""
        design = replace(self.design, effective_minority_count=effective_count)
        return design.compute_critical_value(confidence_level)
