"""The distance between the calibration curve and the diagonal (Austin and Steyerberg 2019)."""

from dataclasses import replace
from functools import partial

import numpy as np

from calcheck.stats.arrays import Floats
from calcheck.stats.curves.difference import estimate_ici_difference
from calcheck.stats.curves.errors import (
    CurveErrors,
    estimate_curve_errors,
    estimate_smoothing_bias,
    summarise_errors,
)
from calcheck.stats.curves.fitted import FittedCurve
from calcheck.stats.estimate import Estimate
from calcheck.stats.influence import ByOutcome, Linearised
from calcheck.stats.measures.declaration import EstimationContext, Measure, MeasureResult
from calcheck.stats.numerics import iter_block_slices
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.undefined import UndefinedError, UndefinedReason


def estimate_errors_in_range(context: EstimationContext, selection: slice) -> CurveErrors:
    """Return ICI, E50, E90 and Emax over the `selection` of the predictions of `context`.

    They have limits only if enough patients have the rarer outcome.
    """
    curve, confidence_level = _require_curve(context), context.confidence_level
    if not ICI.has_limits(context.sample.design):
        errors = summarise_errors(curve.sample.table[selection], curve.at_predictions[selection])
        return CurveErrors(*map(Estimate.from_values, errors))
    deviates = curve.draw_deviates(context.draw_count, confidence_level, context.create_rng())
    return estimate_curve_errors(curve, selection, deviates, confidence_level=confidence_level)


def compute_smoothing_allowance(context: EstimationContext) -> float:
    """Return the addition to the ICI's upper limit for risks updated on the rows of `context`."""
    curve, confidence_level = _require_curve(context), context.confidence_level
    deviates = curve.draw_deviates(context.draw_count, confidence_level, context.create_rng())
    return estimate_smoothing_bias(curve, deviates, confidence_level=confidence_level)


def estimate_eci(context: EstimationContext) -> Linearised:
    """Return 100 times the mean squared error of the curve of `context` (Van Hoorde et al. 2015).

    The influence is that of a prediction for a fixed curve.
    """
    curve, table = _require_curve(context), context.sample.table
    sum_of_squares = sum(
        float(table.total[block] @ (curve.at_predictions[block] - table.risk[block]) ** 2)
        for block in iter_block_slices(len(table))
    )
    value = 100 * sum_of_squares / context.sample.design.total_weight

    def compute_influence(block: PredictionTable) -> ByOutcome:
        centred_errors = 100 * (curve.predict(block) - block.risk) ** 2 - value
        return ByOutcome(centred_errors, centred_errors)

    return context.sample.linearise(value, compute_influence)


def _estimate_errors(context: EstimationContext) -> CurveErrors:
    return estimate_errors_in_range(context, slice(None))


def _require_curve(context: EstimationContext) -> FittedCurve:
    if context.curve is None:
        raise UndefinedError(UndefinedReason.ONE_OUTCOME)
    return context.curve


def _compute_values(context: EstimationContext) -> Floats:
    curve = _require_curve(context)
    return summarise_errors(curve.sample.table, curve.at_predictions)


def _linearise_error(index: int, context: EstimationContext) -> Linearised:
    """Return error `index`, with the influence of a prediction on the ICI for a fixed curve."""
    values = context.compute_once(_compute_values)

    def compute_influence(block: PredictionTable) -> ByOutcome:
        centred_errors = np.abs(_require_curve(context).predict(block) - block.risk) - values[0]
        return ByOutcome(centred_errors, centred_errors)

    return context.sample.linearise(values[index], compute_influence)


def _estimate_ici_difference(first: EstimationContext, second: EstimationContext) -> Estimate:
    return estimate_ici_difference(
        _require_curve(first),
        _require_curve(second),
        confidence_level=first.confidence_level,
        draw_count=first.draw_count,
        rng=first.create_rng(),
    )


def _declare_error_measure(index: int, label: str) -> Measure:
    return Measure(
        label=label,
        name=label,
        group="Calibration",
        estimator=partial(_linearise_error, index),
        ideal=0,
        better=-1,
        interval=lambda context: MeasureResult(context.compute_once(_estimate_errors)[index]),
        is_proportion=True,
        is_distance=True,
        min_minority_count=5,
    )


ICI = replace(_declare_error_measure(0, "ICI"), is_paired=True, difference=_estimate_ici_difference)
E50, E90, EMAX = map(_declare_error_measure, (1, 2, 3), ("E50", "E90", "Emax"), strict=True)
ECI = Measure(
    label="ECI",
    name="ECI",
    group="Calibration",
    estimator=estimate_eci,
    ideal=0,
    better=-1,
    has_interval=False,
    is_distance=True,
)
