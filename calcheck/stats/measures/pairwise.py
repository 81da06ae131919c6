"""The differences between every two of several groups, from the groups' own intervals."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats, maximum
from calcheck.stats.estimate import Estimate


class PairwiseDifferences(NamedTuple):
    """Square matrices of the row's group minus the column's, with NaN where undefined."""

    estimate: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def from_estimates(
        cls, estimates: Sequence[Estimate], *, are_independent: bool
    ) -> PairwiseDifferences:
        """Return the differences of `estimates`, with recovered limits (Zou and Donner 2008).

        Unless they `are_independent`, their correlation is taken as -1, which is the worst case.
        """
        value, lower, upper = np.array([estimate.to_tuple() for estimate in estimates], float).T
        combine = np.hypot if are_independent else np.add
        upper_margin = combine.outer(maximum(upper - value, 0), maximum(value - lower, 0))
        difference = np.subtract.outer(value, value)
        return cls(difference, difference - upper_margin.T, difference + upper_margin)

    def widen(self, comparison_count: int, confidence_level: float) -> PairwiseDifferences:
        """Return limits at `confidence_level` that hold for `comparison_count` pairs at once.

        Each margin grows by the ratio of Bonferroni's normal quantile to the ordinary one.
        """
        tail, quantile = (1 - confidence_level) / 2, NormalDist().inv_cdf
        factor = quantile(tail / comparison_count) / quantile(tail)
        return PairwiseDifferences(*(self.estimate + factor * (x - self.estimate) for x in self))

    def get_estimate(self, first: int, second: int) -> Estimate:
        """Return the group at index `first` minus that at `second`."""
        return Estimate.from_values(*(values[first, second] for values in self))

    def find_largest_estimate(self) -> tuple[int, int]:
        """Return the indices of the two groups with the largest difference."""
        return _find_off_diagonal_maximum(self.estimate)

    def find_largest_upper_limit(self) -> tuple[int, int]:
        """Return the indices of the two groups whose difference has the largest upper limit."""
        return _find_off_diagonal_maximum(self.upper)


def _find_off_diagonal_maximum(matrix: Floats) -> tuple[int, int]:
    candidates = np.where(np.eye(len(matrix), dtype=bool), -np.inf, matrix)
    return divmod(int(candidates.argmax()), len(matrix))
