"""The result of `audit`."""

from dataclasses import dataclass, field
from typing import Literal

from calcheck.results.base import Context, GatedResult
from calcheck.results.gates import Gate
from calcheck.results.input import Input
from calcheck.stats.curves.summary import Curve
from calcheck.stats.estimate import Estimate

type ExclusionReason = Literal[
    "identifier", "free_text", "time", "reveals_outcome", "constant", "too_many_categories"
]


@dataclass(frozen=True, kw_only=True)
class ExcludedColumn:
    """A column that the search did not read."""

    column: str
    reason: ExclusionReason


@dataclass(frozen=True, kw_only=True)
class DecisionChange:
    """The subgroup's rows that would cross `threshold` if its error were corrected."""

    threshold: float
    newly_treated: int | None
    no_longer_treated: int | None


@dataclass(frozen=True, kw_only=True)
class AuditSubgroup:
    """The rows that meet the condition `where`, in which the risks are wrong.

    `odds_ratio` compares them with other rows at the same predicted risk. Its interval, and that
    of `observed`, allow for the selection of the subgroup.
    """

    where: str
    n: int
    events: int | None
    predicted: float
    observed: Estimate
    odds_ratio: Estimate
    decisions: list[DecisionChange] = field(default_factory=list)
    curve: Curve | None = None


@dataclass(frozen=True, kw_only=True)
class ResidualPoint:
    """The odds ratio in one range or category of a covariate. `value` is a range's median."""

    label: str
    value: float | None
    n: int
    odds_ratio: Estimate


@dataclass(frozen=True, kw_only=True)
class ResidualProfile:
    """The error along a covariate that is part of a finding."""

    column: str
    points: list[ResidualPoint]


@dataclass(frozen=True, kw_only=True)
class AuditTrend:
    """An error that changes smoothly with `column`.

    `odds_ratio` compares rows at the value `high` with rows at `low` and the same predicted risk.
    """

    column: str
    shape: Literal["increasing", "decreasing", "u_shaped", "inverted_u"]
    low: float
    high: float
    odds_ratio: Estimate


@dataclass(frozen=True, kw_only=True)
class DetectionLimit:
    """The odds ratio that the search would usually find in a `proportion` of the rows."""

    proportion: float
    odds_ratio: float | None


@dataclass(frozen=True, kw_only=True)
class AuditResult(GatedResult):
    """The result of `audit`. `predicted`, `observed`, `slope` and `curve` describe all rows."""

    command: Literal["audit"] = "audit"
    input: Input
    context: Context
    model: str
    n: int
    events: int | None
    predicted: float
    observed: Estimate
    slope: Estimate
    curve: Curve | None
    covariates: list[str]
    excluded: list[ExcludedColumn]
    tolerance: float
    subgroups: list[AuditSubgroup]
    trends: list[AuditTrend]
    profiles: list[ResidualProfile]
    detection_limits: list[DetectionLimit]
    gates: list[Gate]
