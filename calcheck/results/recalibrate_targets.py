"""The result of `recalibrate` for several classes or horizons."""

from dataclasses import dataclass, field

from calcheck.results.input import Input
from calcheck.results.recalibrate import (
    EvaluationDesign,
    EvaluationVerdict,
    ThresholdCrossing,
    UpdateResult,
)
from calcheck.results.targets import TargetAssessments


@dataclass(frozen=True, kw_only=True)
class TargetEvaluation(TargetAssessments):
    """The models `before` and `after`, in that order, on rows that did not fit the update.

    Each target's one comparison, and the one joint comparison, is `after` minus `before`.
    `crossings` are listed by the name of their target.
    """

    design: EvaluationDesign
    input: Input
    verdict: EvaluationVerdict
    crossings: dict[str, list[ThresholdCrossing]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class MultiTargetRecalibrateResult(UpdateResult):
    """The result of `recalibrate` for several classes or horizons."""

    evaluation: TargetEvaluation
