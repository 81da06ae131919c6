"""The assessment of a yes/no test or rule."""

from dataclasses import dataclass

from calcheck.results.assessment import Accuracy, DecisionCurve, NetBenefit
from calcheck.stats.estimate import Estimate


@dataclass(frozen=True, kw_only=True)
class RuleDifference:
    """The net benefit of the model `first` minus that of the rule `second`, on the same rows."""

    first: str
    second: str
    difference: Estimate


@dataclass(frozen=True, kw_only=True)
class RuleBenefit(NetBenefit):
    """The consequences of following a rule, with harms weighed as `threshold` implies.

    `model` is the rule's net benefit. What is read from a calibration curve is null.
    """

    differences: list[RuleDifference]


@dataclass(frozen=True, kw_only=True)
class Rule(Accuracy):
    """A rule treats the same rows at every threshold, so only its net benefit depends on one."""

    name: str
    net_benefit: list[RuleBenefit]
    decision_curve: DecisionCurve
