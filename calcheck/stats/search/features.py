"""The columns that a search reads, and conditions on them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from calcheck.stats.arrays import Floats, Ints, Mask

RISK_NAME, LOG_ODDS_NAME = ".risk", ".log_odds"
"""The names by which a term reads the original prediction, whatever its column and scale."""


@dataclass(frozen=True)
class Feature:
    """Numeric `values`, or each row's index in `categories`; NaN where missing."""

    name: str
    values: Floats
    categories: list[str] | None = None

    def select_rows(self, rows: Ints | Mask) -> Feature:
        """Return the feature restricted to `rows`."""
        return replace(self, values=self.values[rows])


@dataclass(frozen=True)
class Condition:
    """A test of one feature: `lower <= value < upper`, or a value in `category_indices`.

    A bound of None is open. Without bounds, an empty `category_indices` matches no known value,
    and None matches every known value. A missing value matches if `includes_missing`.
    """

    feature_index: int
    lower: float | None = None
    upper: float | None = None
    category_indices: tuple[int, ...] | None = None
    includes_missing: bool = False

    def match_values(self, values: Floats) -> Mask:
        """Return the mask of the feature's `values` that meet the condition."""
        is_missing = np.isnan(values)
        is_match = ~is_missing
        if self.category_indices is not None:
            is_match &= np.isin(values, self.category_indices)
        if self.lower is not None:
            is_match &= values >= self.lower
        if self.upper is not None:
            is_match &= values < self.upper
        return is_match | is_missing if self.includes_missing else is_match


def match_conditions(conditions: Iterable[Condition], features: Sequence[Feature]) -> Mask:
    """Return the mask of the rows of `features` that meet all `conditions`."""
    is_match = np.ones(len(features[0].values), bool)
    for condition in conditions:
        is_match &= condition.match_values(features[condition.feature_index].values)
    return is_match
