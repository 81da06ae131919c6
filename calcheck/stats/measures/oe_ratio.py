"""Mean calibration as the ratio of observed to expected events."""

from calcheck.stats.estimate import to_finite_or_none
from calcheck.stats.influence import ByOutcome, Linearised
from calcheck.stats.intervals import Scale, compute_wald_interval
from calcheck.stats.measures.declaration import EstimationContext, Measure, MeasureResult
from calcheck.stats.measures.event_rate import estimate_event_rate
from calcheck.stats.undefined import UndefinedError, UndefinedReason


def estimate_oe_ratio(context: EstimationContext) -> Linearised:
    """Return the event rate of `context` divided by its mean prediction, which must not be 0."""
    sample = context.sample
    if (mean_risk := sample.mean_risk) == 0:
        raise UndefinedError(UndefinedReason.NONE_EXPECTED)
    ratio = sample.event_rate / mean_risk
    return sample.linearise(
        ratio, lambda block: ByOutcome(*((y - ratio * block.risk) / mean_risk for y in (1, 0)))
    )


def estimate_oe_interval(context: EstimationContext) -> MeasureResult:
    """Return the O:E ratio of `context`, with Wald limits on the log scale.

    Independent rows take the expected events as known, so the standard error of the log is
    sqrt((1 - rate) / events) (Debray et al. 2017). Weights and repeated rows make the expected
    events uncertain too, and take the ratio's sandwich error. Where every row has the same
    outcome, the limits are Wilson's for the rate.
    """
    sample, ratio = context.sample, estimate_oe_ratio(context).value
    rate, mean_risk = sample.event_rate, sample.mean_risk
    if not sample.has_both_outcomes:
        interval = estimate_event_rate(sample, confidence_level=context.confidence_level)
        return MeasureResult(interval.scale(1 / mean_risk))
    if sample.design.is_simple:
        error = sample.compute_standard_error(sample.estimate_mean_by_outcome(1, 0)) / mean_risk
    else:
        influences = sample.get_outcome_values() - rate, rate - ratio * sample.risk
        error = sample.design.compute_error_with_baseline(*influences) / mean_risk
    interval = compute_wald_interval(ratio, context.critical_value * error, Scale.LOG)
    return MeasureResult(interval, to_finite_or_none(error))


OE_RATIO = Measure(
    label="O:E ratio",
    name="O:E ratio",
    group="Calibration",
    estimator=estimate_oe_ratio,
    ideal=1,
    scale=Scale.LOG,
    interval=estimate_oe_interval,
    decimals=2,
)
