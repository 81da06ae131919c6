"""Every measure of a model, in the order of the tables. Each module declares its own."""

from dataclasses import dataclass, fields

from calcheck.stats.estimate import Estimate
from calcheck.stats.measures import (
    auc,
    average_precision,
    brier_decomposition,
    curve_errors,
    ece,
    oe_ratio,
    scores,
    survival,
    weak_calibration,
)
from calcheck.stats.measures.declaration import Measure, declare_measure
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.sample import Sample


@dataclass(frozen=True, kw_only=True)
class Metrics:
    """`intercept` is calibration-in-the-large; `joint_intercept` is fitted with the slope."""

    auc: Estimate = declare_measure(auc.AUC)
    average_precision: Estimate = declare_measure(average_precision.AVERAGE_PRECISION)
    intercept: Estimate = declare_measure(weak_calibration.INTERCEPT)
    oe_ratio: Estimate = declare_measure(oe_ratio.OE_RATIO)
    slope: Estimate = declare_measure(weak_calibration.SLOPE)
    joint_intercept: Estimate = declare_measure(weak_calibration.JOINT_INTERCEPT)
    ici: Estimate = declare_measure(curve_errors.ICI)
    e50: Estimate = declare_measure(curve_errors.E50)
    e90: Estimate = declare_measure(curve_errors.E90)
    emax: Estimate = declare_measure(curve_errors.EMAX)
    eci: Estimate = declare_measure(curve_errors.ECI)
    ece: Estimate = declare_measure(ece.ECE)
    brier: Estimate = declare_measure(scores.BRIER)
    brier_null: Estimate = declare_measure(scores.BRIER_NULL)
    brier_scaled: Estimate = declare_measure(scores.BRIER_SCALED)
    brier_miscalibration: Estimate = declare_measure(brier_decomposition.MISCALIBRATION)
    brier_discrimination: Estimate = declare_measure(brier_decomposition.DISCRIMINATION)
    brier_uncertainty: Estimate = declare_measure(brier_decomposition.UNCERTAINTY)
    log_loss: Estimate = declare_measure(scores.LOG_LOSS)


@dataclass(frozen=True, kw_only=True)
class CensoredMetrics(Metrics):
    """The measures of a censored outcome, which include three that use the follow-up times."""

    harrell_c: Estimate = declare_measure(survival.HARRELL_C)
    uno_c: Estimate = declare_measure(survival.UNO_C)
    cox_slope: Estimate = declare_measure(survival.COX_SLOPE)


def get_metrics_type(outcome: Outcome) -> type[Metrics]:
    """Return the `Metrics` class for the type of `outcome`."""
    return CensoredMetrics if isinstance(outcome, CensoredOutcome) else Metrics


def get_measures(source: object, group: str | None = None) -> dict[str, Measure]:
    """Return the measures of `source` by key, in table order, optionally only those in `group`.

    `source` is a sample, or whatever has a field for each measure: metrics, their class, or a
    comparison.
    """
    container = get_metrics_type(source.outcome) if isinstance(source, Sample) else source
    declarations = {field.name: field.metadata["measure"] for field in fields(CensoredMetrics)}
    groups = [group] if group else dict.fromkeys(measure.group for measure in declarations.values())
    return {
        key: measure
        for heading in groups
        for key, measure in declarations.items()
        if measure.group == heading and hasattr(container, key)
    }


def get_paired_measures(source: object) -> dict[str, Measure]:
    """Return the measures of `source` whose differences comparisons report."""
    return {key: measure for key, measure in get_measures(source).items() if measure.is_paired}


# The measures that every outcome type has.
MEASURES = get_measures(Metrics)
