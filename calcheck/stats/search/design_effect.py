"""The factor by which weights and repeated rows inflate the variance of a score."""

import numpy as np

from calcheck.stats.arrays import Floats, Ints, as_array
from calcheck.stats.numerics import MIN_DIVISOR
from calcheck.stats.sample import Sample


def estimate_design_effect(
    sample: Sample, weight: Floats, contrast: Floats, null_risk: Floats, fitted_risk: Floats
) -> float:
    """Return the design effect of the sum of `weight` x `contrast` x residual in `sample`.

    It is the larger of two estimates. The sandwich at `fitted_risk` is too small in a subgroup that
    happens to lack heavy events, and a search selects such subgroups. The working model at
    `null_risk` does not depend on which rows had events, but assumes one correlation for all.
    """
    sampling, is_event = sample.sampling, sample.outcome.is_event
    patient_weight = weight / sampling.apply_counts()
    scores = np.sqrt(weight * patient_weight) * contrast * (is_event - fitted_risk)
    if sampling.cluster is not None:
        scores = as_array(np.bincount(sampling.cluster, scores))
    deviation = _compute_working_deviation(sample, weight, null_risk)
    working_variance = float(np.sum((contrast * deviation) ** 2))
    if (cluster := sampling.cluster) is not None:
        products = _sum_pair_products(weight * (is_event - null_risk), cluster)
        correlation = products / max(_sum_pair_products(deviation, cluster), MIN_DIVISOR)
        pair_sum = _sum_pair_products(contrast * deviation, cluster)
        working_variance += float(np.clip(correlation, 0, 1)) * pair_sum
    null_information, information = (
        max(float((weight * contrast**2) @ (risk * (1 - risk))), MIN_DIVISOR)
        for risk in (null_risk, fitted_risk)
    )
    return max(working_variance / null_information, float(scores @ scores) / information)


def _compute_working_deviation(sample: Sample, weight: Floats, risk: Floats) -> Floats:
    """Return the standard deviation of each row's weighted residual from `risk`.

    An event's weight is taken to be a fixed multiple of that of a non-event with the same
    covariates, as in a case-control sample.
    """
    is_event, squares = sample.outcome.is_event, weight**2 / sample.sampling.apply_counts()
    event_sum, non_event_sum = squares @ (is_event * (1 - risk)), squares @ (~is_event * risk)
    ratio = event_sum / non_event_sum if min(event_sum, non_event_sum) > 0 else 1
    factor = ((1 - risk) * ratio + risk) / np.where(is_event, ratio, 1)
    return as_array(np.sqrt(squares * factor * risk * (1 - risk)))


def _sum_pair_products(values: Floats, cluster: Ints) -> float:
    """Return the sum of the products of `values` over ordered pairs of one cluster's rows."""
    totals = np.bincount(cluster, values)
    return float(totals @ totals - values @ values)
