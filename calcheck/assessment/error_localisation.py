"""Localisation of miscalibration: at which percentiles of risk, and in which subgroups."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from calcheck.results.assessment import Assessment, MiscalibrationDirection, Subgroup
from calcheck.stats.design import Design
from calcheck.stats.hierarchy import compute_test_statistic, find_contradicted_levels
from calcheck.stats.outliers import SubgroupDeviation, find_outlying_errors
from calcheck.stats.percentile_risks import (
    MIN_HEADLINE_PATIENT_COUNT,
    PERCENTILES,
    PercentileRisk,
    compute_shrinkage,
    estimate_percentile_risks,
)
from calcheck.stats.sample import Sample

# A subgroup with fewer patients is part of the comparison group, but is neither tested nor named.
_MIN_TESTED_PATIENT_COUNT = 30
_MEASURE_COUNT = 2  # The intercept and the slope.


def localise_errors(
    model: Assessment, samples: Sequence[Sample], confidence_level: float, *, model_count: int = 1
) -> Assessment:
    """Return `model` with `percentile_risks`, and with `stands_out` set for its subgroups.

    `samples` has one sample per imputation. If no subgroups differ, the probability of marking one
    in any of the run's `model_count` models is at most 1 - `confidence_level`.
    """
    columns = [list(groups) for _, groups in groupby(model.subgroups, lambda group: group.column)]
    family_count, design = _MEASURE_COUNT * model_count * len(columns), samples[0].design
    subgroups = [
        group
        for groups in columns
        for group in _mark_outliers(groups, design, family_count, confidence_level)
    ]
    risks = _estimate_percentile_risks(model, samples, confidence_level)
    return replace(model, percentile_risks=risks, subgroups=subgroups)


def _estimate_percentile_risks(
    model: Assessment, samples: Sequence[Sample], confidence_level: float
) -> list[PercentileRisk]:
    """Return no values unless the data contradict calibration, which the shrinkage assumes."""
    if (
        model.curve is None
        or model.patients < MIN_HEADLINE_PATIENT_COUNT
        or not find_contradicted_levels(model.metrics, confidence_level)
    ):
        return []
    probabilities = np.array(PERCENTILES) / 100
    quantiles = np.mean(
        [sample.table.compute_quantiles(probabilities) for sample in samples], axis=0
    )
    shrinkage = compute_shrinkage(*compute_test_statistic(model.metrics, confidence_level))
    return estimate_percentile_risks(model.curve, quantiles, shrinkage)


def _mark_outliers(
    groups: Sequence[Subgroup], design: Design, family_count: int, confidence_level: float
) -> Iterator[Subgroup]:
    candidates = [
        i for i, group in enumerate(groups) if group.patients >= _MIN_TESTED_PATIENT_COUNT
    ]
    intercepts = [_get_intercept_deviation(group, design, confidence_level) for group in groups]
    slopes = [
        SubgroupDeviation.from_estimate(group.metrics.slope, 1, confidence_level)
        for group in groups
    ]
    intercept_errors, slope_errors = (
        find_outlying_errors(
            deviations, candidates, family_count=family_count, confidence_level=confidence_level
        )
        for deviations in (intercepts, slopes)
    )
    for index, group in enumerate(groups):
        direction = _get_direction(
            group, intercept_errors.get(index, 0), slope_errors.get(index, 0)
        )
        yield replace(group, stands_out=direction)


def _get_direction(
    group: Subgroup, intercept_error: float, slope_error: float
) -> MiscalibrationDirection | None:
    """Classify the error. An intercept counts only if the event rate agrees in direction."""
    excess_rate = (group.event_rate.estimate or 0) - (group.mean_prediction or 0)
    if intercept_error * excess_rate > 0:
        return "too_low" if excess_rate > 0 else "too_high"
    if slope_error:
        return "too_moderate" if slope_error > 0 else "too_extreme"
    return None


def _get_intercept_deviation(
    group: Subgroup, design: Design, confidence_level: float
) -> SubgroupDeviation | None:
    rate, predicted = group.event_rate, group.mean_prediction
    if rate.estimate is None or predicted is None or not 0 < predicted < 1:
        return None
    if 0 < rate.estimate < 1:
        deviation = SubgroupDeviation.from_estimate(
            group.metrics.intercept, 0, confidence_level, rate.estimate
        )
        # A known prevalence removes a variance component that all subgroups share. It cancels in
        # their differences, which therefore vary as if it had not been removed.
        return deviation and deviation._replace(
            variance=deviation.variance + design.intercept_shift_variance
        )
    if rate.compare_to(predicted):  # Unlike a count, this interval accounts for weights.
        return SubgroupDeviation.from_constant_outcome(rate.estimate, predicted, group.patients)
    return None
