"""The error in the ICI, E50 and E90 that comes from sampling the predictions.

Drawn curves vary the outcomes at fixed predictions. A new sample also has new predictions, which
changes the distribution of the absolute errors even if the curve is known. The two sources are
uncorrelated for independent rows, but not if the weights depend on the outcome.
"""

from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats, Ints, as_array, maximum
from calcheck.stats.design import Design
from calcheck.stats.numerics import MIN_DIVISOR
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.sample import Sample

QUANTILE_PROBABILITIES = np.array([0.5, 0.9])


class SamplingError(NamedTuple):
    """Standard errors with the curve held fixed.

    `ici` is that of the mean absolute error, and `correlation` is its correlation with the error
    from the outcomes. `probabilities` are those of the proportions of rows below E50 and below E90
    (Woodruff 1952).
    """

    ici: float
    correlation: float
    probabilities: Floats


def estimate_sampling_error(
    sample: Sample, span: slice, bin_starts: Ints, bins: PredictionTable, errors: Floats
) -> SamplingError:
    """Return the standard errors over the distinct predictions `span` of `sample`.

    Those are merged into `bins`, which begin at `bin_starts` within `span`. `errors` holds the
    curve minus the prediction in each bin.
    """
    total, absolute = bins.total.sum(), np.abs(errors)
    deviation = absolute - bins.total @ absolute / total
    binomial_variance = QUANTILE_PROBABILITIES * (1 - QUANTILE_PROBABILITIES)
    if sample.design.is_simple:
        ici_error = float(np.sqrt(bins.total @ deviation**2) / total)
        return SamplingError(ici_error, 0, np.sqrt(binomial_variance / total))
    bin_indices = _get_bin_indices(sample, span, bin_starts)

    def expand_to_rows(values: Floats) -> Floats:
        return as_array(np.append(values * sample.design.total_weight / total, 0)[bin_indices])

    residual = sample.get_outcome_values() - np.append(bins.risk + errors, 0)[bin_indices]
    ici_error, correlation = estimate_error_and_correlation(
        sample.design, expand_to_rows(deviation), expand_to_rows(np.sign(errors)) * residual
    )
    indicators = _compute_rank_indicators(absolute, bins.total / total)
    sandwich = [sample.design.compute_standard_error(expand_to_rows(x)) for x in indicators]
    # The sandwich is too small if one bin holds the quantile and most of the rows on one side.
    minimum_errors = np.sqrt(binomial_variance / sample.count_table.total[span].sum())
    return SamplingError(ici_error, correlation, maximum(sandwich, minimum_errors))


def estimate_error_and_correlation(
    design: Design, prediction_influence: Floats, outcome_influence: Floats
) -> tuple[float, float]:
    """Return the standard error of `prediction_influence` under `design`, and a correlation.

    The correlation is with `outcome_influence`, and at least 0 so that it never narrows limits.
    """
    covariance = design.compute_covariance(prediction_influence, outcome_influence)
    errors = np.sqrt(maximum(np.diag(covariance), 0))
    correlation = covariance[0, 1] / max(errors.prod(), MIN_DIVISOR)
    return float(errors[0]), float(np.clip(correlation, 0, 1))


def combine_margins(first: Floats, second: float, correlation: float) -> Floats:
    """Return the margin of a sum from `first`, `second` and `correlation` (Zou and Donner 2008)."""
    return as_array(np.sqrt(first**2 + second**2 + 2 * correlation * first * second))


def _get_bin_indices(sample: Sample, span: slice, bin_starts: Ints) -> Ints:
    """Return each row's bin index, which is `len(bin_starts)` for a row outside `span`."""
    indices = np.full(len(sample.table), len(bin_starts), np.int16)
    bin_sizes = np.diff(bin_starts, append=len(indices[span]))
    indices[span] = np.repeat(np.arange(len(bin_starts), dtype=np.int16), bin_sizes)
    return indices[sample.prediction_index]


def _compute_rank_indicators(values: Floats, proportions: Floats) -> Floats:
    """Return the fraction of each bin below each quantile of `values`, minus its probability."""
    order, cumulative = values.argsort(), np.empty(len(values))
    cumulative[order] = proportions[order].cumsum() - proportions[order]
    probabilities = QUANTILE_PROBABILITIES[:, None]
    fractions = np.clip((probabilities - cumulative) / maximum(proportions, MIN_DIVISOR), 0, 1)
    return as_array(fractions - probabilities)
