"""Brier score = miscalibration - discrimination + uncertainty (CORP; Dimitriadis et al. 2021).

The isotonic fit follows noise, which inflates the first two parts by about a standard error or
more. They therefore have no limits.
"""

from dataclasses import replace

from calcheck.stats.arrays import Floats, as_array
from calcheck.stats.influence import ByOutcome, Linearised
from calcheck.stats.isotonic_pooling import fit_isotonic_steps
from calcheck.stats.measures.declaration import EstimationContext, Measure
from calcheck.stats.measures.scores import BRIER_NULL, estimate_brier
from calcheck.stats.prediction_table import PredictionTable


def estimate_discrimination(context: EstimationContext) -> Linearised:
    """Return the null Brier score of `context` minus the Brier score of its isotonic fit."""
    steps, rate = context.compute_once(_fit_steps), context.sample.event_rate
    value = float(steps.total @ (steps.events / steps.total - rate) ** 2 / steps.total.sum())

    def compute_influence(block: PredictionTable) -> ByOutcome:
        fitted = _predict_rates(steps, block)
        return ByOutcome(*((y - rate) ** 2 - (y - fitted) ** 2 - value for y in (1, 0)))

    return context.sample.linearise(value, compute_influence)


def estimate_miscalibration(context: EstimationContext) -> Linearised:
    """Return the Brier score of `context` minus the Brier score of its isotonic fit."""
    steps = context.compute_once(_fit_steps)
    fitted_score = float(steps.events @ (steps.non_events / steps.total) / steps.total.sum())
    value = max(estimate_brier(context).value - fitted_score, 0.0)

    def compute_influence(block: PredictionTable) -> ByOutcome:
        fitted = _predict_rates(steps, block)
        return ByOutcome(*((y - block.risk) ** 2 - (y - fitted) ** 2 - value for y in (1, 0)))

    return context.sample.linearise(value, compute_influence)


def _fit_steps(context: EstimationContext) -> PredictionTable:
    return fit_isotonic_steps(context.sample.table)


def _predict_rates(steps: PredictionTable, block: PredictionTable) -> Floats:
    index = steps.log_odds.searchsorted(block.log_odds, "right") - 1
    return as_array(steps.events[index] / steps.total[index])


MISCALIBRATION = Measure(
    label="Brier, miscalibration",
    name="Brier score's miscalibration",
    group="Overall accuracy",
    estimator=estimate_miscalibration,
    ideal=0,
    better=-1,
    has_interval=False,
    is_proportion=True,
    is_distance=True,
    decimals=4,
)
DISCRIMINATION = replace(
    MISCALIBRATION,
    label="Brier, discrimination",
    name="Brier score's discrimination",
    estimator=estimate_discrimination,
    ideal=None,
    better=1,
)
UNCERTAINTY = replace(BRIER_NULL, label="Brier, uncertainty", name="Brier score's uncertainty")
