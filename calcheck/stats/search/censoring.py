"""Censoring in a search, where it may depend on the very covariate that is being tested."""

import numpy as np

from calcheck.stats.arrays import Floats, Ints, maximum
from calcheck.stats.numerics import MIN_DIVISOR
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.search.baseline import Baseline

_RISK_GROUP_COUNT = 10


def estimate_weights_by_level(baseline: Baseline, level: Ints) -> Floats:
    """Return the rows' weights, with censoring estimated separately in each `level`.

    A level whose follow-up does not identify the risk at the horizon has no weight.
    """
    outcome, sampling = baseline.sample.outcome, baseline.sample.sampling
    if not isinstance(outcome, CensoredOutcome):
        return baseline.weight
    sampling_weight, weight = _scale_sampling_weight(baseline), np.zeros(len(level))
    for value in np.flatnonzero(np.bincount(level)):
        rows = np.flatnonzero(level == value)
        if (selected := outcome.select_rows(rows)).is_estimable:
            design = selected.build_design(sampling.select_rows(rows))
            scale = sampling_weight[rows].sum() / design.total_weight
            weight[rows] = design.apply_weights(np.full(len(rows), scale))
    return weight


def compute_search_terms(baseline: Baseline, risk: Floats) -> tuple[Floats, Floats]:
    """Return each row's weighted residual from `risk`, and its weighted variance.

    A censored row takes the mean residual of the rows of similar risk that were followed longer,
    so that heavier censoring in a subgroup does not resemble an error.
    """
    outcome, weight = baseline.sample.outcome, baseline.weight
    residual = outcome.is_event - risk
    if isinstance(outcome, CensoredOutcome):
        group = baseline.stratum * _RISK_GROUP_COUNT // (baseline.stratum.max() + 1)
        order = np.lexsort((~outcome.is_censored, -outcome.time))
        for value in range(_RISK_GROUP_COUNT):
            rows = order[group[order] == value]
            totals = maximum(np.cumsum(weight[rows]), MIN_DIVISOR)
            later_mean = np.cumsum(weight[rows] * residual[rows]) / totals
            residual[rows] = np.where(outcome.is_censored[rows], later_mean, residual[rows])
        weight = _scale_sampling_weight(baseline)
    residual, variance = weight * residual, weight * risk * (1 - risk)
    if baseline.sample.design.is_simple:
        return residual, variance
    # On this scale, residual^2 / variance is about chi-squared, as the ranking of rules assumes.
    scale = variance.sum() / np.sum(residual**2 / baseline.sample.sampling.apply_counts())
    return scale * residual, scale * variance


def _scale_sampling_weight(baseline: Baseline) -> Floats:
    sampling = baseline.sample.sampling
    scale = sampling.expanded_row_count / sampling.total_weight
    return sampling.apply_weights(np.full(sampling.row_count, scale))
