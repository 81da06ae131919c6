"""The results of runs that have several targets."""

from dataclasses import dataclass, field
from typing import Literal

from calcheck.results.assess import ModelCollection
from calcheck.results.assessment import Assessment, CensoredComparison, Comparison
from calcheck.results.base import ChecklistItem, Context, GatedResult
from calcheck.results.characteristics import Characteristics
from calcheck.results.gates import Gate
from calcheck.results.input import Input
from calcheck.results.notes import Note
from calcheck.results.rules import Rule
from calcheck.stats.estimate import Estimate

type TargetKind = Literal["class", "at_least", "top_class", "horizon", "outcome"]
"""One class against the rest, that grade or a higher one, whether the most probable class is
right, the event by a horizon, or a binary column."""

TOP_CLASS = "top_class"
"""The name of the target of that kind."""


@dataclass(frozen=True, kw_only=True)
class NamedTargetResult:
    """The identity of a target, and its own notes. The run's `notes` repeat those."""

    name: str
    kind: TargetKind
    notes: list[Note] = field(default_factory=list)

    @property
    def label(self) -> str:
        """The name, with enough of the kind to be understood in a gate's check or a note."""
        if self.kind == "top_class":
            return "top class"
        return f"{'grade' if self.kind == 'at_least' else self.kind} {self.name}"


@dataclass(frozen=True, kw_only=True)
class TargetResult(NamedTargetResult, ModelCollection):
    """Each model's assessment for one binary outcome, and their comparisons.

    `input` is null unless the target's rows differ from the run's, as for a label with gaps.
    """

    models: list[Assessment]
    comparisons: list[Comparison | CensoredComparison] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    input: Input | None = None


@dataclass(frozen=True, kw_only=True)
class JointMetrics:
    """The measures of all targets together. One that does not apply to them is null."""

    log_loss: Estimate = Estimate()
    brier: Estimate = Estimate()
    pdi: Estimate = Estimate()
    orc: Estimate = Estimate()
    rps: Estimate = Estimate()
    integrated_brier: Estimate = Estimate()


@dataclass(frozen=True, kw_only=True)
class JointAssessment:
    """The joint measures of the model `name`.

    `intercepts` and `slopes` are multinomial, with one for each class after the reference.
    """

    name: str
    metrics: JointMetrics = JointMetrics()
    intercepts: list[Estimate] = field(default_factory=list)
    slopes: list[Estimate] = field(default_factory=list)
    subgroups: list[JointSubgroup] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class JointSubgroup:
    """The joint measures in the `n` rows where `column` has the category `level`."""

    column: str
    level: str
    n: int
    metrics: JointMetrics = JointMetrics()
    notes: list[Note] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class JointComparison:
    """The joint measures of `first` minus those of `second`, on the same rows."""

    first: str
    second: str
    metrics: JointMetrics


@dataclass(frozen=True, kw_only=True)
class TargetAssessments:
    """The assessments of each target, and of all of them together."""

    targets: list[TargetResult]
    joint: list[JointAssessment]
    joint_comparisons: list[JointComparison] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class MultiTargetResult(TargetAssessments, GatedResult):
    """The result of `assess` for several classes, labels or horizons."""

    command: Literal["assess"] = "assess"
    input: Input
    context: Context
    gates: list[Gate]
    checklist: list[ChecklistItem]
    characteristics: Characteristics | None = None
