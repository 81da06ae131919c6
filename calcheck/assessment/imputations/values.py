"""Generic pooling of result fields over imputations, so that a new field needs no code here."""

from collections.abc import Sequence
from dataclasses import fields, is_dataclass, replace
from math import inf
from statistics import fmean, mode
from typing import Any, cast

from calcheck.messages.decisions import ACCURACY_LABELS
from calcheck.results.assessment import Comparison, NetBenefitDifference, PooledMeasure
from calcheck.stats.estimate import Estimate, Significance
from calcheck.stats.intervals import Scale
from calcheck.stats.measures.declaration import Measure
from calcheck.stats.measures.registry import MEASURES
from calcheck.stats.rubin import RubinRules
from calcheck.stats.sample import Sample

# The range of each estimate that has one and is not a declared measure.
_RANGES = {
    **dict.fromkeys(["event_rate", "observed", "observed_risk", "wrong_side_share"], (0.0, 1.0)),
    **dict.fromkeys(ACCURACY_LABELS, (0.0, 1.0)),
    "cumulative_incidence": (0.0, 1.0),
    **dict.fromkeys(["true_positives_per_100", "false_positives_per_100"], (0.0, 100.0)),
    **dict.fromkeys(["model", "treat_all", "standardised"], (-inf, 1.0)),
}


def pool_imputations[T](
    values: Sequence[T], samples: Sequence[Sample], confidence_level: float
) -> T:
    """Return `values`, one from each of `samples`, pooled. A single value is returned unchanged."""
    if len(values) == 1:
        return values[0]
    rubin = RubinRules.from_designs([sample.design for sample in samples], confidence_level)
    return cast(T, pool_values(values, rubin))


def pool_fields[T](results: Sequence[T], rubin: RubinRules, **overrides: Any) -> T:
    """Return the dataclasses `results` pooled with `rubin`, with the fields `overrides` set."""
    first: Any = results[0]
    pooled = {}
    for field in fields(first):
        if (name := field.name) in overrides:
            continue
        values = [getattr(result, name) for result in results]
        if not all(isinstance(value, Estimate) for value in values):
            pooled[name] = pool_values(values, rubin)
        elif measure := field.metadata.get("measure") or _get_field_measure(first, name):
            pooled[name] = _pool_measure(values, measure, rubin)
        else:
            pooled[name] = rubin.pool_estimates(values).shift(0, *_get_field_range(first, name))
    return cast(T, replace(first, **pooled, **overrides))


def pool_values(values: Sequence[Any], rubin: RubinRules) -> Any:
    """Pool `values`: estimates and tests with `rubin`, numbers by mean, and the rest by mode.

    Return None if any value is None, because pooling only the others would select on the result.
    """
    first = values[0]
    if any(value is None for value in values):
        return None
    if isinstance(first, Estimate):
        return rubin.pool_estimates(values)
    if isinstance(first, Significance):
        return rubin.pool_tests(values)
    if is_dataclass(first):
        return pool_fields(values, rubin)
    if isinstance(first, dict):
        return {key: pool_values([value.get(key) for value in values], rubin) for key in first}
    if isinstance(first, list):
        if any(len(value) != len(first) for value in values):
            return []
        return [pool_values(items, rubin) for items in zip(*values, strict=True)]
    if all(value == first for value in values) or isinstance(first, str | bool):
        return mode(values)
    mean = fmean(values)
    return round(mean) if all(isinstance(value, int) for value in values) else mean


def _get_field_measure(owner: object, name: str) -> Measure | None:
    """Return the measure that gives a field its scale and range. A difference has neither."""
    if isinstance(owner, Comparison):
        return None
    return MEASURES.get(owner.measure if isinstance(owner, PooledMeasure) else name)


def _get_field_range(owner: object, name: str) -> tuple[float, float]:
    low, high = _RANGES.get(name, (-inf, inf))
    return (low - high, high - low) if isinstance(owner, NetBenefitDifference) else (low, high)


def _pool_measure(estimates: Sequence[Estimate], measure: Measure, rubin: RubinRules) -> Estimate:
    value = rubin.pool_estimates(estimates, measure.scale, is_distance=measure.is_distance)
    if measure.is_proportion:
        return value.shift(0, 0, 1)
    low = -inf if measure.scale is Scale.IDENTITY else 0
    high = measure.ideal if measure.better > 0 and measure.ideal is not None else inf
    return value.shift(0, low, high)
