"""What `discover_errors` returns. Row masks and counts refer to the first imputation."""

from dataclasses import dataclass, field
from typing import Literal

from calcheck.stats.arrays import Floats, Mask
from calcheck.stats.estimate import Estimate
from calcheck.stats.search.features import Condition

type TrendShape = Literal["increasing", "decreasing", "u_shaped", "inverted_u"]


@dataclass(frozen=True, kw_only=True)
class SubgroupFinding:
    """The `rows` that meet all `conditions`, with intervals that allow for their selection.

    `odds_ratio` compares them with other rows at the same predicted risk. `corrected_risk` has one
    element for each of the subgroup's rows: the overall curve with the subgroup's shift.
    """

    conditions: tuple[Condition, ...]
    rows: Mask
    predicted: float
    observed: Estimate
    odds_ratio: Estimate
    corrected_risk: Floats


@dataclass(frozen=True, kw_only=True)
class TrendFinding:
    """A smooth error along a feature. `odds_ratio` compares its value `high` with `low`."""

    feature_index: int
    shape: TrendShape
    low: float
    high: float
    odds_ratio: Estimate


@dataclass(frozen=True, kw_only=True)
class ProfilePoint:
    """The odds ratio against the overall curve in the `rows` that meet `condition`.

    `value` is the median of a numeric range. The interval is pointwise.
    """

    condition: Condition
    rows: Mask
    value: float | None
    odds_ratio: Estimate


@dataclass(frozen=True, kw_only=True)
class Profile:
    """The error along a feature that is part of a finding."""

    feature_index: int
    points: list[ProfilePoint]


@dataclass(frozen=True, kw_only=True)
class Discovery:
    """The findings of a search, in the order in which they were found.

    `detection_limits` maps a proportion of the rows to the odds ratio that the search would find
    there with 80% power, or to None if there is no such odds ratio.
    """

    subgroups: list[SubgroupFinding] = field(default_factory=list)
    trends: list[TrendFinding] = field(default_factory=list)
    profiles: list[Profile] = field(default_factory=list)
    detection_limits: dict[float, float | None] = field(default_factory=dict)
