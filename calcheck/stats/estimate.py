"""The interval and test types that every layer shares."""

from dataclasses import dataclass, fields, is_dataclass, replace
from math import inf, isfinite
from typing import Any, Self, SupportsFloat, cast


@dataclass(frozen=True)
class Estimate:
    """A point estimate with its confidence limits, each None if undefined."""

    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None

    @classmethod
    def from_values(cls, *values: SupportsFloat) -> Self:
        """Return the estimate for `values` (estimate, lower, upper), with None for non-finite."""
        return cls(*map(to_finite_or_none, values))

    def to_tuple(self) -> tuple[float | None, float | None, float | None]:
        """Return (estimate, lower, upper)."""
        return self.estimate, self.lower, self.upper

    def shift(self, offset: float, low: float = -inf, high: float = inf) -> Self:
        """Return the estimate and limits plus `offset`, clipped to [`low`, `high`]."""
        shifted = (None if x is None else min(max(x + offset, low), high) for x in self.to_tuple())
        return type(self)(*shifted)

    def scale(self, factor: float) -> Self:
        """Return the estimate and limits times `factor`; a negative one swaps the limits."""
        limits = (self.lower, self.upper) if factor >= 0 else (self.upper, self.lower)
        return type(self)(*(None if x is None else x * factor for x in (self.estimate, *limits)))

    def compare_to(self, value: float) -> int:
        """Return 1 if the whole interval lies above `value`, -1 if below it, and otherwise 0."""
        if self.lower is not None and self.lower > value:
            return 1
        if self.upper is not None and self.upper < value:
            return -1
        return 0


@dataclass(frozen=True)
class Significance:
    """A test statistic with its degrees of freedom (null for a z score) and p-value."""

    statistic: float | None = None
    df: int | None = None
    p: float | None = None


def to_finite_or_none(value: SupportsFloat) -> float | None:
    """Return `value` as a float, or None if it is NaN or infinite."""
    number = float(value)
    return number if isfinite(number) else None


def remove_limits[T](value: T) -> T:
    """Return `value` with the limits removed from every `Estimate` in its fields and lists.

    A curve's band, which is a pair of lists named `lower` and `upper`, becomes None.
    """
    result: Any = value
    if isinstance(value, Estimate):
        result = Estimate(value.estimate)
    elif isinstance(value, list):
        result = list(map(remove_limits, value))
    elif isinstance(getattr(value, "lower", None), list):
        result = replace(result, lower=None, upper=None)
    elif is_dataclass(value):
        names = [field.name for field in fields(result)]
        result = replace(result, **{name: remove_limits(getattr(result, name)) for name in names})
    return cast(T, result)
