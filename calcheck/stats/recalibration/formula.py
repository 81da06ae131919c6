"""An update's equation as data, which can be written out in words or in any language.

Throughout, p is the old risk and x its log odds.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class LogOdds:
    """The term x."""


@dataclass(frozen=True)
class LogRisk:
    """The term ln(p)."""


@dataclass(frozen=True)
class LogComplement:
    """The term ln(1 - p)."""


@dataclass(frozen=True)
class TruncatedSquare:
    """The term max(x - knot, 0)^2."""

    knot: float


@dataclass(frozen=True)
class CovariateTerm:
    """The covariate term at `index`, counted from 0 in the stored order."""

    index: int


type FormulaTerm = LogOdds | LogRisk | LogComplement | TruncatedSquare | CovariateTerm


@dataclass(frozen=True)
class LinearPredictor:
    """The new log odds are the constant plus each term times its weight."""

    constant: float
    terms: list[tuple[float, FormulaTerm]]


@dataclass(frozen=True)
class StepFunction:
    """The new risk is that of the first cut above x, or else the last of the `risks`."""

    cuts: list[float]
    risks: list[float]


@dataclass(frozen=True)
class Identity:
    """The new risk is the old one."""


@dataclass(frozen=True)
class CoxModel:
    """The new risk is 1 - baseline_survival ^ exp(slope * (ln(-ln(1 - p)) - mean_score))."""

    slope: float
    mean_score: float
    baseline_survival: float


type Formula = LinearPredictor | StepFunction | Identity | CoxModel
