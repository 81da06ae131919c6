"""The result of `recalibrate`, and the stored update."""

from dataclasses import dataclass, field
from typing import Literal

from calcheck import __version__
from calcheck.results.assessment import Assessment, CensoredComparison, Comparison
from calcheck.results.base import ChecklistItem, Context, GatedResult
from calcheck.results.characteristics import Characteristics
from calcheck.results.covariates import CovariateTerms, list_covariate_terms
from calcheck.results.gates import Gate, Verdict
from calcheck.results.input import Input
from calcheck.results.notes import Note
from calcheck.results.published import PublishedModel
from calcheck.results.replay import Replay
from calcheck.stats.estimate import Estimate
from calcheck.stats.recalibration.classes.update import CLASS_UPDATE_METHODS, ClassUpdate
from calcheck.stats.recalibration.registry import UPDATE_METHODS
from calcheck.stats.recalibration.types import FittedMethod, Parameters
from calcheck.stats.recalibration.update import Update

RECALIBRATOR_VERSION = 4
UPDATED_SUFFIX = "_recalibrated"

EvaluationDesign = Literal["cross_validation", "leave_centre_out", "test_data"]
EvaluationVerdict = Literal["better", "unclear", "worse", "unchanged"]


@dataclass(frozen=True, kw_only=True)
class UpdatingSample:
    """The data that fitted an update. `events` is null if it was fixed without their outcomes."""

    name: str
    sha256: str | None
    n: int
    events: int | None


@dataclass(frozen=True, kw_only=True)
class Recalibrator:
    """A fitted update: all that `apply` needs, and no patient rows.

    Where the updating sample held exact 0s or 1s, log odds below `floor` or above `ceiling`
    are taken as those values. `model` is the published model whose risks were updated, if any.
    With `predicted_class`, the prediction is the confidence in that column's class. `event` is
    the outcome value that was declared to be the event, if any. `verdict` is that of the gates,
    and `evaluation` says whether the update improved the predictions for other patients.
    Under multicalibration, `terms` holds the expression for each of `parameters["terms"]`, and
    `covariates` describes the columns that they read.

    An update of several targets names its `classes`, the reference first, or its `horizons`.
    With classes, `columns` holds the prediction's column for each, `floor` is the lowest log
    probability, and `sample.events` is null. Horizons all read `prediction`, the risk at the last.
    """

    __pydantic_config__ = {"extra": "forbid", "allow_inf_nan": False}  # noqa: RUF012

    schema_version: int = RECALIBRATOR_VERSION
    calcheck_version: str = __version__
    method: FittedMethod
    parameters: Parameters
    covariates: list[CovariateTerms]
    terms: list[str] = field(default_factory=list)
    prediction: str
    scale: Literal["probability", "percent", "logit", "survival"]
    missing: list[str]
    floor: float | None
    ceiling: float | None
    equation: str
    sample: UpdatingSample
    model: PublishedModel | None = None
    predicted_class: str | None = None
    event: str | None = None
    verdict: Verdict | None = None
    evaluation: EvaluationVerdict | None = None
    classes: list[str] = field(default_factory=list)
    horizons: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)

    @property
    def rejection_reason(self) -> str | None:
        """Why the update must not replace the one in use, as a clause; None if it may."""
        if self.verdict == "fail":
            return "it failed a gate"
        if self.evaluation == "worse":
            return "it made the predictions clearly worse"
        return "a gate was inconclusive" if self.verdict == "inconclusive" else None

    @property
    def term_names(self) -> list[str]:
        """The name of each term after the intercept and the slope, in coefficient order."""
        return self.terms or list_covariate_terms(self.covariates)

    @property
    def update(self) -> Update:
        """The fitted map from old log odds to new ones, for a single target."""
        return UPDATE_METHODS[self.method](self.parameters)

    @property
    def class_update(self) -> ClassUpdate:
        """The fitted map from the old probabilities of `classes` to new ones."""
        method = CLASS_UPDATE_METHODS[self.method]
        return method(self.parameters, len(self.classes), self.floor or 0)

    @property
    def changes_risks(self) -> bool:
        """Whether the update is anything but the identity."""
        return self.method != "none"


@dataclass(frozen=True)
class Term:
    """A coefficient of the update."""

    term: str
    value: Estimate


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """An update that `auto` evaluated. The lowest `criterion` is chosen; no update has 0."""

    method: FittedMethod
    parameters: int
    deviance_gain: float | None = None
    criterion: float | None = None
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class ThresholdCrossing:
    """The rows that the update moves across a threshold."""

    threshold: float
    newly_treated: int
    no_longer_treated: int


@dataclass(frozen=True, kw_only=True)
class RiskMapping:
    """The new risk for each old one. Under revision: its median, 10th and 90th percentiles."""

    predicted: list[float]
    updated: list[float]
    lower: list[float] = field(default_factory=list)
    upper: list[float] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """The model before and after, on rows that did not fit the update applied to them."""

    design: EvaluationDesign
    input: Input
    before: Assessment
    after: Assessment
    difference: Comparison | CensoredComparison
    crossings: list[ThresholdCrossing]
    verdict: EvaluationVerdict


@dataclass(frozen=True, kw_only=True)
class UpdateResult(GatedResult):
    """What every result of `recalibrate` holds. For `auto`, `method` is the one chosen."""

    command: Literal["recalibrate"] = "recalibrate"
    input: Input
    context: Context
    method: FittedMethod
    parameters: Parameters
    equation: str
    coefficients: list[Term]
    candidates: list[Candidate]
    findings: list[Note]
    gates: list[Gate]
    checklist: list[ChecklistItem]
    recalibrator: Recalibrator
    characteristics: Characteristics | None = None
    test_characteristics: Characteristics | None = None

    @property
    def is_rejected(self) -> bool:
        """Whether a gate did not pass, or the update made the predictions clearly worse."""
        return self.recalibrator.rejection_reason is not None


@dataclass(frozen=True, kw_only=True)
class RecalibrateResult(UpdateResult):
    """The result of `recalibrate` for one target.

    `evaluation` is null only for a prior correction without outcomes. `replay` compares update
    policies, and is null without the setting `every`.
    """

    mapping: RiskMapping
    evaluation: Evaluation | None
    replay: Replay | None = None

    @property
    def models(self) -> list[Assessment]:
        """Before and after, for outputs that show several models."""
        return [self.evaluation.before, self.evaluation.after] if self.evaluation else []
