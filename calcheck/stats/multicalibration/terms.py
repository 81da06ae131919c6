"""The terms that a multicalibration update adds to the log odds."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from calcheck.stats.arrays import Floats, as_array
from calcheck.stats.search.features import Condition, Feature


@dataclass(frozen=True)
class Ramp:
    """A feature clipped to `[lower, upper]`, minus `centre`; 0 where it is missing.

    With `centre` at one of the bounds, it is a hinge.
    """

    feature_index: int
    lower: float
    upper: float
    centre: float


type Factor = Ramp | Condition


@dataclass(frozen=True)
class ProductTerm:
    """The product of `factors`, selected from `exp(log_hypothesis_count)` possible terms.

    Refining a rule's cut points afterwards multiplies that number by `exp(log_cut_count)`.
    """

    factors: tuple[Factor, ...]
    log_hypothesis_count: float = field(default=0, compare=False)
    log_cut_count: float = field(default=0, compare=False)

    @property
    def ramps(self) -> list[Ramp]:
        """The numeric factors. A rule has none."""
        return [factor for factor in self.factors if isinstance(factor, Ramp)]

    @property
    def conditions(self) -> list[Condition]:
        """The factors that are 0 or 1."""
        return [factor for factor in self.factors if isinstance(factor, Condition)]

    def evaluate(self, features: Sequence[Feature]) -> Floats:
        """Return the value of the term in each row of `features`."""
        values = np.ones(len(features[0].values))
        for factor in self.factors:
            values *= evaluate_factor(factor, features)
        return values


def evaluate_factor(factor: Factor, features: Sequence[Feature]) -> Floats:
    """Return the value of `factor` in each row of `features`."""
    values = features[factor.feature_index].values
    if isinstance(factor, Condition):
        return factor.match_values(values).astype(float)
    centred = np.clip(values, factor.lower, factor.upper) - factor.centre
    centred[np.isnan(values)] = 0
    return as_array(centred)


def round_to_resolution(value: float, resolution: float) -> float:
    """Return `value` rounded to the largest power of ten that is at most `resolution`."""
    return round(float(value), -int(np.floor(np.log10(resolution)))) + 0.0
