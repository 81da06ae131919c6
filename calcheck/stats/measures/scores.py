"""Overall accuracy: the Brier score and log loss, which mix discrimination and calibration."""

import numpy as np

from calcheck.stats.arrays import maximum, minimum
from calcheck.stats.estimate import Estimate
from calcheck.stats.influence import ByOutcome, Linearised
from calcheck.stats.intervals import Scale, compute_cornish_fisher_multipliers
from calcheck.stats.measures.declaration import EstimationContext, Measure, MeasureResult
from calcheck.stats.measures.event_rate import estimate_event_rate
from calcheck.stats.measures.variance_floor import Spread, estimate_spread, iter_outcome_influences
from calcheck.stats.numerics import softplus
from calcheck.stats.prediction_table import PredictionTable


def estimate_brier(context: EstimationContext) -> Linearised:
    """Return the mean squared difference of outcome and risk in `context` (Brier 1950)."""
    return context.compute_once(_compute_brier)


def _compute_brier(context: EstimationContext) -> Linearised:
    sample = context.sample
    return sample.estimate_mean(lambda block: ByOutcome((1 - block.risk) ** 2, block.risk**2))


def estimate_null_brier(context: EstimationContext) -> Linearised:
    """Return the Brier score of predicting the event rate of `context`: rate * (1 - rate)."""
    sample, rate = context.sample, context.sample.event_rate
    return sample.estimate_mean_by_outcome((1 - rate) ** 2, rate**2)


def estimate_scaled_brier(context: EstimationContext) -> Linearised:
    """Return 1 - Brier score / null Brier score for `context` (Kattan and Gerds 2018)."""
    context.sample.require_both_outcomes()
    rate, null_score = context.sample.event_rate, estimate_null_brier(context).value
    ratio = estimate_brier(context).value / null_score

    def compute_influence(block: PredictionTable) -> ByOutcome:
        excesses = (ratio * (y - rate) ** 2 - (y - block.risk) ** 2 for y in (1, 0))
        return ByOutcome(*(excess / null_score for excess in excesses))

    return context.sample.linearise(1 - ratio, compute_influence)


def estimate_log_loss(context: EstimationContext) -> Linearised:
    """Return the mean negative log likelihood of the outcomes of `context` (Good 1952)."""
    return context.sample.estimate_mean(_compute_log_losses)


def _compute_log_losses(block: PredictionTable) -> ByOutcome:
    """Return -log(p) and -log(1 - p), computed from the log odds to preserve precision."""
    min_loss = softplus(-np.abs(block.log_odds))
    return ByOutcome(min_loss - minimum(block.log_odds, 0), min_loss + maximum(block.log_odds, 0))


def _estimate_null_interval(context: EstimationContext) -> MeasureResult:
    """Return the range of the null score over Wilson's interval for the event rate."""
    rate = estimate_event_rate(context.sample, confidence_level=context.confidence_level)
    rates = np.array([rate.estimate, rate.lower, rate.upper])
    scores = rates * (1 - rates)
    max_score = scores.max() if rate.compare_to(0.5) else 0.25
    return MeasureResult(Estimate.from_values(scores[0], scores.min(), max_score))


def _estimate_scaled_interval(context: EstimationContext) -> MeasureResult:
    """Return skewness-adjusted limits, computed for the log of the ratio of the two scores."""
    statistic = estimate_scaled_brier(context)
    if (ratio := 1 - statistic.value) == 0:
        return MeasureResult(Estimate.from_values(1))
    observed_spread = Spread(*context.sample.compute_error_and_skewness(statistic))
    influences = iter_outcome_influences(context.sample, statistic)
    error, skewness = max(observed_spread, estimate_spread(context, influences))
    margins = compute_cornish_fisher_multipliers(skewness, context.critical_value) * error
    with np.errstate(over="ignore"):
        limits = 1 - ratio * np.exp(-margins / ratio) if margins.any() else ()
    return MeasureResult(Estimate.from_values(statistic.value, *limits), error)


BRIER = Measure(
    label="Brier",
    name="Brier score",
    group="Overall accuracy",
    estimator=estimate_brier,
    ideal=0,
    better=-1,
    scale=Scale.LOGIT,
    uses_variance_floor=True,
    min_minority_count=1,
    is_paired=True,
    is_proportion=True,
)
BRIER_NULL = Measure(
    label="Brier, null model",
    name="null Brier score",
    group="Overall accuracy",
    estimator=estimate_null_brier,
    ideal=None,
    interval=_estimate_null_interval,
    is_proportion=True,
)
BRIER_SCALED = Measure(
    label="Brier, scaled",
    name="scaled Brier score",
    group="Overall accuracy",
    estimator=estimate_scaled_brier,
    ideal=1,
    better=1,
    interval=_estimate_scaled_interval,
    min_minority_count=5,
)
LOG_LOSS = Measure(
    label="Log loss",
    name="log loss",
    group="Overall accuracy",
    estimator=estimate_log_loss,
    ideal=0,
    better=-1,
    scale=Scale.LOG,
    min_minority_count=1,
    is_paired=True,
)
