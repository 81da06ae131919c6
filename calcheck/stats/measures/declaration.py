"""The declaration of a measure, and the context that its estimator receives."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from calcheck.stats.curves.fitted import FittedCurve
from calcheck.stats.curves.fitting import SmoothingOptions, fit_curve
from calcheck.stats.design import Design
from calcheck.stats.estimate import Estimate
from calcheck.stats.influence import Linearised, LinearisedByRow
from calcheck.stats.intervals import Scale
from calcheck.stats.sample import Sample


@dataclass(frozen=True, kw_only=True)
class EstimationContext:
    """One model on one sample, with the options of the estimators."""

    sample: Sample
    smoothing: SmoothingOptions
    confidence_level: float
    draw_count: int
    seed: int
    risk_group_count: int
    _cache: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @cached_property
    def curve(self) -> FittedCurve | None:
        """The calibration curve, which needs both outcomes."""
        return fit_curve(self.sample, self.smoothing) if self.sample.has_both_outcomes else None

    @property
    def critical_value(self) -> float:
        """The number of standard errors in each arm of an interval."""
        return self.sample.design.compute_critical_value(self.confidence_level)

    @property
    def sampling_critical_value(self) -> float:
        """The critical value for a statistic that uses only the sampling weights."""
        sampling = self.sample.sampling.bind_outcome(self.sample.outcome.is_event)
        return sampling.compute_critical_value(self.confidence_level)

    def create_rng(self) -> np.random.Generator:
        """Return a newly seeded generator, so that no result depends on what else is assessed."""
        return np.random.default_rng(self.seed)

    def compute_once[T](self, compute: Callable[..., T], *arguments: Hashable) -> T:
        """Return `compute(self, *arguments)`, cached for all measures of this context."""
        if (key := (compute, arguments)) not in self._cache:
            self._cache[key] = compute(self, *arguments)
        result: T = self._cache[key]
        return result

    def store_result[T](self, result: T, compute: Callable[..., T], *arguments: Hashable) -> None:
        """Cache `result` as the value of `compute_once(compute, *arguments)`."""
        self._cache[compute, arguments] = result


class MeasureResult(NamedTuple):
    """An estimate with its limits, and its standard error where it has one."""

    interval: Estimate = Estimate()
    standard_error: float | None = None


@dataclass(frozen=True, kw_only=True)
class Measure:
    """All that tables, gates, comparisons and resampling need to know about a measure.

    Attributes:
        label: Its name in tables.
        name: Its name within a sentence.
        group: The heading that tables put it under.
        estimator: Its value and influence function.
        ideal: Its value for a perfect model.
        better: 1 if higher is better, -1 if lower is, and 0 if neither.
        scale: The scale on which its Wald interval is symmetric.
        interval: Its own interval estimator, which replaces Wald's.
        has_interval: False if no known interval covers the population's value.
        precompute: Computes `interval` for many groups at once, and caches it in their contexts.
        uses_variance_floor: Whether its Wald error allows for unsampled rows of large weight.
        min_minority_count: The effective number of patients with the rarer outcome that its limits
            need. Simulated coverage reaches 90% at these counts; see docs/coverage.md.
        min_sandwich_minority_count: The higher count under weights or repeated rows, and for a
            paired difference, which estimate the variance from the residuals alone.
        is_paired: Whether comparisons of models report its difference.
        difference: Its own estimator of the paired difference, which replaces the default.
        is_proportion: Whether it is at most 1, so that a gate at 3 must mean 3%.
        is_distance: Whether it is an absolute error, which noise alone makes positive.
        decimals: The minimum number of decimals in tables.
    """

    label: str
    name: str
    group: Literal["Discrimination", "Calibration", "Overall accuracy"]
    estimator: Callable[[EstimationContext], Linearised | LinearisedByRow]
    ideal: float | None
    better: Literal[-1, 0, 1] = 0
    scale: Scale = Scale.IDENTITY
    interval: Callable[[EstimationContext], MeasureResult] | None = None
    has_interval: bool = True
    precompute: Callable[[Sequence[EstimationContext]], None] | None = None
    uses_variance_floor: bool = False
    min_minority_count: int = 0
    min_sandwich_minority_count: int = 0
    is_paired: bool = False
    difference: Callable[[EstimationContext, EstimationContext], Estimate] | None = None
    is_proportion: bool = False
    is_distance: bool = False
    decimals: int = 3

    def get_min_minority_count(self, *, uses_sandwich: bool) -> int:
        """Return the minority count that limits need, which depends on `uses_sandwich`."""
        return max(self.min_minority_count, uses_sandwich * self.min_sandwich_minority_count)

    def has_limits(self, design: Design, *, is_paired: bool = False) -> bool:
        """Return whether `design` supports an interval, or one for a difference if `is_paired`."""
        if not self.has_interval:
            return False
        min_count = self.get_min_minority_count(uses_sandwich=is_paired or not design.is_simple)
        return not design.has_dominant_row and design.effective_minority_count >= min_count


def declare_measure(measure: Measure) -> Estimate:
    """Return a dataclass field for `Metrics` with `measure` in its metadata."""
    return field(default=Estimate(), metadata={"measure": measure})
