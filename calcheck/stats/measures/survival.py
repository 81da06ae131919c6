"""The measures of a censored outcome that use its times: two C statistics and the Cox slope."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from calcheck.stats.arrays import Floats, maximum
from calcheck.stats.estimate import to_finite_or_none
from calcheck.stats.influence import LinearisedByRow
from calcheck.stats.intervals import compute_wald_interval
from calcheck.stats.measures.auc import AUC
from calcheck.stats.measures.declaration import EstimationContext, Measure, MeasureResult
from calcheck.stats.numerics import apply_blockwise, softplus
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.survival.concordance import estimate_concordances
from calcheck.stats.survival.cox import CoxFit, fit_cox
from calcheck.stats.survival.risk_sets import RiskSets
from calcheck.stats.undefined import UndefinedError, UndefinedReason

# Below these log odds, the cumulative hazard equals the odds to the last digit.
_RARE_LOG_ODDS = -40


def estimate_harrell_c(context: EstimationContext) -> LinearisedByRow:
    """Return the probability in `context` that an event outranks a row with longer survival.

    Only events by the horizon count, and ties in prediction count half (Harrell et al. 1982). Its
    value depends on the censoring. Competing events stay at risk until the horizon (Wolbers et al.
    2009).
    """
    return context.compute_once(_estimate_concordances)[0]


def estimate_uno_c(context: EstimationContext) -> LinearisedByRow:
    """Return Harrell's C in `context`, with each pair weighted by 1 / G(t-)^2 (Uno et al. 2011).

    G is the chance of being uncensored, from one reverse Kaplan-Meier curve. It assumes that
    censoring is unrelated to risk, and that no event competes.
    """
    _reject_competing_events(context)
    return context.compute_once(_estimate_concordances)[1]


def estimate_cox_slope(context: EstimationContext) -> LinearisedByRow:
    """Return the Cox coefficient of log(-log(1 - risk)) in `context`, up to the horizon.

    It is 1 for a calibrated model with proportional hazards (van Houwelingen 2000), and assumes
    that no event competes.
    """
    fit, total = context.compute_once(_fit_cox_model), context.sample.sampling.total_weight
    return LinearisedByRow(fit.coefficient, lambda: fit.scores * (total / fit.information))


def _estimate_cox_interval(context: EstimationContext) -> MeasureResult:
    """Return Wald limits from the information, or robust ones under weights or repeated rows."""
    fit, sampling = context.compute_once(_fit_cox_model), context.sample.sampling
    error = fit.information**-0.5
    if not sampling.is_simple:
        error = sampling.compute_standard_error(estimate_cox_slope(context).compute_influence())
    interval = compute_wald_interval(fit.coefficient, context.sampling_critical_value * error)
    return MeasureResult(interval, to_finite_or_none(error))


def _require_censored_outcome(context: EstimationContext) -> CensoredOutcome:
    if not isinstance(outcome := context.sample.outcome, CensoredOutcome):
        raise TypeError("This measure needs follow-up times.")
    return outcome


def _reject_competing_events(context: EstimationContext) -> None:
    if _require_censored_outcome(context).is_competing.any():
        raise UndefinedError(UndefinedReason.COMPETING_EVENTS)


def _build_risk_sets(context: EstimationContext) -> RiskSets:
    return RiskSets.from_outcome(_require_censored_outcome(context), context.sample.sampling.weight)


def _estimate_concordances(context: EstimationContext) -> list[LinearisedByRow]:
    risk_sets = context.compute_once(_build_risk_sets)
    time_weights: list[Floats] = [np.ones(risk_sets.time_count)]
    if not _require_censored_outcome(context).is_competing.any():
        time_weights.append(risk_sets.estimate_censoring_survival() ** -2)
    return estimate_concordances(risk_sets, context.sample.prediction_index, time_weights)


def _fit_cox_model(context: EstimationContext) -> CoxFit:
    _reject_competing_events(context)
    sample = context.sample
    covariate = apply_blockwise(compute_log_hazard, sample.table.log_odds)[sample.prediction_index]
    return fit_cox(context.compute_once(_build_risk_sets), covariate, count=sample.sampling.count)


def compute_log_hazard(log_odds: Floats) -> Floats:
    """Return log(-log(1 - risk)) from `log_odds`, which are finite even for risks of 0 and 1."""
    hazard = softplus(maximum(log_odds, _RARE_LOG_ODDS))
    return np.where(log_odds < _RARE_LOG_ODDS, log_odds, np.log(hazard))


def _declare_concordance(
    name: str, estimator: Callable[[EstimationContext], LinearisedByRow]
) -> Measure:
    return replace(AUC, label=name, name=name, estimator=estimator)


HARRELL_C = _declare_concordance("Harrell's C", estimate_harrell_c)
UNO_C = _declare_concordance("Uno's C", estimate_uno_c)
COX_SLOPE = Measure(
    label="Cox slope",
    name="Cox slope",
    group="Calibration",
    estimator=estimate_cox_slope,
    ideal=1,
    interval=_estimate_cox_interval,
    min_sandwich_minority_count=5,
    decimals=2,
)
