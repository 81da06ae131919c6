"""The history replayed under each update policy."""

from dataclasses import dataclass
from typing import Literal

from calcheck.stats.estimate import Estimate

PolicyName = Literal["never", "scheduled", "after_alarm"]
POLICY_MEASURES = ("oe_ratio", "intercept", "slope", "ici", "brier", "log_loss")

MIN_OUTCOME_COUNT = 100
"""The effective number of patients with each outcome below which no update is fitted."""

TARGET_OUTCOME_COUNT = 200
"""The effective number of patients with each outcome at which a training window stops growing."""


@dataclass(frozen=True, kw_only=True)
class PolicyUpdate:
    """An update in use from `date`, fitted on `n` rows dated `fitted_from` to `fitted_until`."""

    date: str
    fitted_from: str
    fitted_until: str
    n: int


@dataclass(frozen=True, kw_only=True)
class ThresholdValue:
    """A net benefit, or a difference of two, at `threshold`."""

    threshold: float
    value: Estimate


@dataclass(frozen=True, kw_only=True)
class Policy:
    """The updates of one policy, and the measures of its risks over the whole history.

    `mean_predictions` and `log_loss_changes` (this policy minus never updating) have one value
    for each of the replay's `spans`, which is null where it is withheld.
    """

    name: PolicyName
    updates: list[PolicyUpdate]
    oe_ratio: Estimate = Estimate()
    intercept: Estimate = Estimate()
    slope: Estimate = Estimate()
    ici: Estimate = Estimate()
    brier: Estimate = Estimate()
    log_loss: Estimate = Estimate()
    net_benefit: list[ThresholdValue]
    mean_predictions: list[float | None]
    log_loss_changes: list[float | None]


@dataclass(frozen=True, kw_only=True)
class PolicyDifference:
    """`first` minus `second` on the same rows. `verdict` judges `first` by both scores."""

    first: PolicyName
    second: PolicyName
    brier: Estimate
    log_loss: Estimate
    net_benefit: list[ThresholdValue]
    verdict: Literal["better", "unclear", "worse", "unchanged"]


@dataclass(frozen=True, kw_only=True)
class TimeSpan:
    """One or more consecutive periods, from `start` to `end` inclusive."""

    start: str
    end: str
    event_rate: float | None


@dataclass(frozen=True, kw_only=True)
class Replay:
    """The policies on all rows, each predicted with outcomes at least `delay_days` older.

    `choices` are the policies that no other was clearly better than.
    """

    every: str
    delay_days: int
    policies: list[Policy]
    differences: list[PolicyDifference]
    choices: list[PolicyName]
    spans: list[TimeSpan]
