"""The design effects and effective counts of bins of rows (Rao and Scott 1992).

The curve's likelihood uses these counts, so both its smoothing and its band allow for the design.
"""

from dataclasses import replace

import numpy as np

from calcheck.stats.arrays import Floats, Ints, maximum
from calcheck.stats.curves.local_weights import estimate_local_weights
from calcheck.stats.influence import ByOutcome
from calcheck.stats.numerics import MIN_DIVISOR
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.sample import Sample


def estimate_bin_design_effects(sample: Sample, bin_starts: Ints, risk: Floats) -> Floats:
    """Return the design effect of each bin of `sample` from `bin_starts`, at the true `risk`."""
    event_weight, non_event_weight = estimate_local_weights(sample, bin_starts)
    weight_effect = (1 - risk) * event_weight + risk * non_event_weight
    return weight_effect * _estimate_cluster_effect(sample, bin_starts, risk, weight_effect)


def scale_to_effective_counts(
    bins: PredictionTable, design_effect: Floats | float
) -> PredictionTable:
    """Return `bins` with the same event rates, and counts divided by `design_effect`."""
    return replace(bins, events=bins.events / design_effect, total=bins.total / design_effect)


def _estimate_cluster_effect(
    sample: Sample, bin_starts: Ints, risk: Floats, weight_effect: Floats
) -> float:
    """Return the sandwich variance over clusters relative to that over rows, and at least 1.

    One ratio serves the whole curve, because a range with few patients has too few residuals to
    estimate its own. It is the larger of the ratios for the intercept and the slope.
    """
    design = sample.design.unstratified
    if design.cluster is None:
        return 1
    bins, bin_index = sample.table.merge_bins(bin_starts), sample.assign_bins(bin_starts)
    information = maximum(bins.total * risk * (1 - risk) / weight_effect, MIN_DIVISOR)
    effect = 1.0
    for direction in (1, bins.log_odds - np.average(bins.log_odds, weights=information)):
        scores = ByOutcome(
            direction * (1 - risk) / weight_effect, -direction * risk / weight_effect
        )
        row_scores = sample.expand_to_rows(scores, bin_index)
        row_error = float(np.linalg.norm(design.apply_weights(row_scores))) / design.total_weight
        if row_error:
            effect = max(effect, (design.compute_standard_error(row_scores) / row_error) ** 2)
    return effect
