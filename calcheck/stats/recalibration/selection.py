"""Choosing the simplest update that the data support."""

from dataclasses import dataclass, replace

from calcheck.stats.numerics import softplus
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.recalibration.beta import BetaUpdate
from calcheck.stats.recalibration.line import InterceptUpdate, LogisticUpdate
from calcheck.stats.recalibration.regression import RegressionUpdate
from calcheck.stats.recalibration.spline import SplineUpdate
from calcheck.stats.recalibration.types import FittedMethod
from calcheck.stats.recalibration.update import NO_UPDATE, Update
from calcheck.stats.undefined import UndefinedError, UndefinedReason

PARAMETER_PENALTY = 3.84
"""The deviance gain required of each parameter: the 5% point of chi-squared on 1 df."""

CANDIDATE_METHODS: list[type[RegressionUpdate]] = [
    InterceptUpdate,
    LogisticUpdate,
    BetaUpdate,
    SplineUpdate,
]
"""The steps of the usual workflow, simplest first, so that a tie goes to the simpler."""


@dataclass(frozen=True)
class CandidateFit:
    """A candidate update with its deviance gain over no update, or the reason it has no fit."""

    method: FittedMethod
    parameter_count: int
    update: Update = NO_UPDATE
    deviance_gain: float = 0
    failure_reason: UndefinedReason | None = None

    @property
    def criterion(self) -> float:
        """The penalised deviance, relative to no update."""
        return PARAMETER_PENALTY * self.parameter_count - self.deviance_gain


def fit_candidates(
    table: PredictionTable, *, knot_count: int, design_effect: float
) -> list[CandidateFit]:
    """Return no update and each candidate method's fit to `table`, given `knot_count`.

    Dividing the likelihood ratio by `design_effect` is Rao and Scott's (1984) first-order
    correction for weights and repeated rows. It assumes that all coefficients share that effect.
    """
    fits, baseline = [CandidateFit(NO_UPDATE.method, 0)], _compute_deviance(table, NO_UPDATE)
    for candidate in CANDIDATE_METHODS:
        fit = CandidateFit(candidate.method, candidate.count_parameters(knot_count=knot_count))
        try:
            update = candidate.fit(table, knot_count=knot_count)
        except UndefinedError as error:
            fits.append(replace(fit, failure_reason=error.reason))
        else:
            gain = (baseline - _compute_deviance(table, update)) / design_effect
            fits.append(replace(fit, update=update, deviance_gain=gain))
    return fits


def select_best_update(fits: list[CandidateFit]) -> Update:
    """Return the best of `fits` by Akaike's (1974) criterion, with `PARAMETER_PENALTY` for 2."""
    return min(fits, key=lambda fit: fit.criterion).update


def _compute_deviance(table: PredictionTable, update: Update) -> float:
    log_odds = update(table.log_odds)
    return 2 * float(table.total @ softplus(log_odds) - table.events @ log_odds)
