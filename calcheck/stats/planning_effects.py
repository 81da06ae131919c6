"""The factors by which censoring, weights and clustering multiply a planned study's variances.

Each design effect (Kish 1965) is the variance of the estimator that `assess` uses, divided by its
variance in a simple random sample of as many patients, each with one known outcome.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from calcheck.stats.arrays import Floats, Ints, as_array
from calcheck.stats.influence import ByOutcome, Linearised
from calcheck.stats.measures.auc import AUC
from calcheck.stats.measures.declaration import EstimationContext
from calcheck.stats.measures.oe_ratio import OE_RATIO, estimate_oe_interval
from calcheck.stats.measures.weak_calibration import INTERCEPT, SLOPE
from calcheck.stats.numerics import softplus
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.outcomes.censoring_weights import divide_or_zero
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.sample import Sample
from calcheck.stats.undefined import UndefinedError

type CriterionKey = str | float
"""A measure's key, or the threshold of a net benefit."""
type DesignEffects = dict[CriterionKey, float]

_MEASURES = {"oe_ratio": OE_RATIO, "intercept": INTERCEPT, "slope": SLOPE, "auc": AUC}
# Simulated outcomes for this many rows give a design effect to about 2%.
_SIMULATED_ROW_COUNT, _MAX_DRAW_COUNT = 300_000, 300
# The integrand over time is smooth, so Gauss-Legendre quadrature needs few nodes.
_TIME_NODE_COUNT = 16
# The cumulative hazard of censoring is found to within the step, up to a weight of exp(50).
_HAZARD_STEP, _HAZARD_STEP_COUNT = 1e-7, 500_000_000
# A smaller variance is rounding error, as for a threshold that treats no patient.
_MIN_VARIANCE = 1e-20


def estimate_design_effects(
    contexts: Iterable[EstimationContext], thresholds: Sequence[float], patient_count: int
) -> DesignEffects:
    """Return the effects of the design that `contexts` share, which has `patient_count` patients.

    There is one for each measure, and for net benefit at each of `thresholds`. The variances are
    summed over the contexts in which all are defined, and the result is empty if there is none.
    """
    variances = []
    for context in contexts:
        with suppress(UndefinedError):
            pairs = np.array(list(_iter_variance_pairs(context, thresholds)))
            if np.isfinite(pairs).all():
                variances.append(pairs)
    if not variances:
        return {}
    keys: list[CriterionKey] = [*_MEASURES, *thresholds]
    return {
        key: _divide_variances(patient_count * actual, simple)
        for key, (actual, simple) in zip(keys, np.sum(variances, axis=0), strict=True)
    }


def iter_simulated_contexts(context: EstimationContext) -> Iterator[EstimationContext]:
    """Yield copies of `context` with outcomes drawn from its predictions.

    The rows of a patient share one uniform draw, so their outcomes are maximally correlated.
    """
    sample, rng = context.sample, np.random.default_rng(context.seed)
    design = sample.sampling
    for _ in range(min(_SIMULATED_ROW_COUNT // design.row_count + 1, _MAX_DRAW_COUNT)):
        draws = rng.random(design.row_count)
        is_event = (draws if design.patient is None else draws[design.patient]) < sample.risk
        yield replace(context, sample=sample.with_outcome(Outcome(is_event)))


def compute_censoring_effects(
    context: EstimationContext, thresholds: Sequence[float], censoring_rate: float, group_count: int
) -> DesignEffects:
    """Return the effects of censoring a proportion `censoring_rate` of patients before the horizon.

    The table of `context` is the calibrated population, and `thresholds` are those of net benefit.
    Times to the event and to censoring are exponential and independent, and censoring is estimated
    in `group_count` groups of risk. Inverse probability weights then add to a variance the integral
    of S(t) Var(influence | at risk at t) d(1 / G(t)), where S and G are the survival functions of
    the event and of censoring (Robins and Rotnitzky 1992).
    """
    table = context.sample.table
    proportion, event_hazard = table.total / table.total.sum(), softplus(table.log_odds)
    hazard = _solve_censoring_hazard(proportion, event_hazard, censoring_rate)
    cuts = np.arange(group_count) / group_count
    starts = np.unique(np.searchsorted(proportion.cumsum(), cuts))
    influences = {
        key: statistic.compute_influence() for key, statistic in _linearise(context, thresholds)
    }
    complete = {key: _compute_mean_square(table, values) for key, values in influences.items()}
    # The expected events need no follow-up, so censoring acts only on the observed events.
    influences["oe_ratio"] = ByOutcome(
        np.full(len(table), 1 / context.sample.mean_risk), np.zeros(len(table))
    )
    totals, non_events = dict(complete), proportion * np.exp(-event_hazard)
    for node, weight in zip(*np.polynomial.legendre.leggauss(_TIME_NODE_COUNT), strict=True):
        time = (node + 1) / 2
        at_risk = ByOutcome(proportion * np.exp(-event_hazard * time) - non_events, non_events)
        increment = float(weight / 2 * hazard * np.exp(hazard * time))
        for key, values in influences.items():
            totals[key] += increment * _sum_squares_within_groups(at_risk, values, starts)
    return {key: _divide_variances(totals[key], complete[key]) for key in totals}


def compute_oe_sandwich_effect(sample: Sample) -> float:
    """Return the sandwich variance of the O:E ratio in `sample`, divided by the binomial variance.

    `assess` changes from the binomial variance to the sandwich as soon as any row is censored.
    """
    rate, table = sample.event_rate, sample.table
    expected = rate / sample.mean_risk * table.risk
    return _compute_mean_square(table, ByOutcome(1 - expected, -expected)) / (rate * (1 - rate))


def compute_observed_event_fraction(table: PredictionTable, censoring_rate: float) -> float:
    """Return the fraction of the events of `table` that precede censoring at `censoring_rate`."""
    proportion, event_hazard = table.total / table.total.sum(), softplus(table.log_odds)
    total = event_hazard + _solve_censoring_hazard(proportion, event_hazard, censoring_rate)
    observed = event_hazard * -np.expm1(-total) / total
    return float(proportion @ observed / (proportion @ table.risk))


def _solve_censoring_hazard(proportion: Floats, event_hazard: Floats, rate: float) -> float:
    """Return the constant hazard that censors a proportion `rate` before the event or horizon.

    The horizon is the unit of time, and `proportion` of the patients have each `event_hazard`.
    """

    def compute_rate(step_index: int) -> float:
        hazard = step_index * _HAZARD_STEP
        total = hazard + event_hazard
        return hazard * float(proportion @ (-np.expm1(-total) / total))

    return _HAZARD_STEP * (1 + bisect_left(range(1, _HAZARD_STEP_COUNT), rate, key=compute_rate))


def _linearise(
    context: EstimationContext, thresholds: Sequence[float]
) -> Iterator[tuple[CriterionKey, Linearised]]:
    for key, measure in _MEASURES.items():
        statistic = measure.estimator(context)
        assert isinstance(statistic, Linearised)
        yield key, statistic
    for threshold in thresholds:
        yield threshold, _linearise_standardised_benefit(context.sample, threshold)


def _linearise_standardised_benefit(sample: Sample, threshold: float) -> Linearised:
    def compute_benefit(block: PredictionTable) -> ByOutcome:
        treated = (block.risk >= threshold).astype(float)
        return ByOutcome(treated, -treated * threshold / (1 - threshold))

    def compute_influence(block: PredictionTable) -> ByOutcome:
        event, non_event = compute_benefit(block)
        return ByOutcome((event - ratio) / sample.event_rate, non_event / sample.event_rate)

    ratio = sample.estimate_mean(compute_benefit).value / sample.event_rate
    return sample.linearise(ratio, compute_influence)


def _iter_variance_pairs(
    context: EstimationContext, thresholds: Sequence[float]
) -> Iterator[tuple[float, float]]:
    """Yield each statistic's variance, and its variance for one randomly sampled row."""
    sample = context.sample
    sample.require_both_outcomes()
    for key, statistic in _linearise(context, thresholds):
        if key == "oe_ratio":
            error = estimate_oe_interval(context).standard_error or 0
            yield error**2, sample.event_rate * (1 - sample.event_rate) / sample.mean_risk**2
        else:
            simple = _compute_mean_square(sample.table, statistic.compute_influence())
            yield sample.compute_standard_error(statistic) ** 2, simple


def _compute_mean_square(table: PredictionTable, values: ByOutcome) -> float:
    squares = table.events @ values.event**2 + table.non_events @ values.non_event**2
    return float(squares / table.total.sum())


def _sum_squares_within_groups(weight: ByOutcome, values: ByOutcome, starts: Ints) -> float:
    def sum_groups(power: int) -> Floats:
        terms = weight.event * values.event**power + weight.non_event * values.non_event**power
        return as_array(np.add.reduceat(terms, starts))

    return float((sum_groups(2) - divide_or_zero(sum_groups(1) ** 2, sum_groups(0))).sum())


def _divide_variances(actual: float, simple: float) -> float:
    return float(actual / simple) if actual > _MIN_VARIANCE and simple > _MIN_VARIANCE else 1
