"""The result of `samplesize`."""

from dataclasses import dataclass
from typing import Literal

from calcheck.results.base import Result
from calcheck.results.input import Input


@dataclass(frozen=True, kw_only=True)
class Criterion:
    """A sample size and the full interval width that it gives.

    These are the size needed and the target or, for a planned size, that size and the width to
    expect. An `implied` target is the one that the O:E target gives the intercept.
    `design_effect` is the variance relative to that of as many independent, uncensored patients
    with one row each.
    """

    n: int
    width: float
    target_width: float
    target_source: Literal["user", "convention", "implied"]
    n_for_target: int
    threshold: float | None
    widths: list[float]
    design_effect: float = 1


@dataclass(frozen=True, kw_only=True)
class Criteria:
    """Net benefit is standardised, for the threshold that needs most; null without one."""

    oe_ratio: Criterion
    intercept: Criterion
    slope: Criterion
    auc: Criterion
    net_benefit: Criterion | None = None


@dataclass(frozen=True, kw_only=True)
class Assumptions:
    """What the calculation rests on, whether given or derived."""

    distribution: Literal["binormal", "normal", "beta", "pilot"]
    mean_risk: float
    prevalence: float
    auc: float
    sensitivity: float | None
    specificity: float | None


@dataclass(frozen=True, kw_only=True)
class StudyDesign:
    """The censoring and sampling that the sizes allow for.

    `outcomes_simulated` is true if the design effects come from outcomes drawn for the pilot.
    """

    censoring_source: Literal["pilot", "stated"] | None = None
    censoring_rate: float = 0
    has_competing_events: bool = False
    rows_per_patient: float = 1
    is_weighted: bool = False
    is_survey: bool = False
    outcomes_simulated: bool = False


@dataclass(frozen=True, kw_only=True)
class SampleSizeResult(Result):
    """`sizes` are the sample sizes at which each criterion lists its `widths`.

    `protocol` justifies the size in a paragraph for a study protocol. `n` counts patients, and
    `events` the events that will be observed. `rows` is null if each patient has one row, and
    `design` for a simple random sample without censoring.
    """

    command: Literal["samplesize"] = "samplesize"
    input: Input | None
    n: int
    events: int
    deciding: str
    criteria: Criteria
    assumptions: Assumptions
    sizes: list[int]
    protocol: str = ""
    rows: int | None = None
    design: StudyDesign | None = None
