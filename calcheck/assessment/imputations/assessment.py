"""Pooling of one model's assessments over imputations."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from math import ceil
from statistics import fmean, mode
from typing import Any, NamedTuple

import numpy as np

from calcheck.assessment.decisions import pool_evpi
from calcheck.assessment.disclosure.minimum_sizes import MIN_PATIENT_COUNT
from calcheck.assessment.groups import split_rows_by_category
from calcheck.assessment.imputations.values import pool_fields, pool_values
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.prediction import Prediction
from calcheck.messages.imputations import (
    build_absent_category_note,
    build_no_common_groups_note,
    pool_imputation_notes,
)
from calcheck.results.assessment import Assessment, DecisionCurve, NetBenefit, Subgroup
from calcheck.settings.fields import EstimationSettings
from calcheck.stats.arrays import Ints
from calcheck.stats.curves.imputed import ImputedCurves
from calcheck.stats.distribution import compute_distribution
from calcheck.stats.estimate import Estimate, to_finite_or_none
from calcheck.stats.measures.registry import Metrics
from calcheck.stats.risk_groups import GroupedRates, RiskGroup
from calcheck.stats.rubin import RubinRules
from calcheck.stats.sample import Sample

# Fewer draws would bias each imputation's tail percentiles, which averaging does not correct.
_MIN_DRAW_COUNT = 300


class ScoredCohort(NamedTuple):
    """One model's predictions and sample for a cohort, or for one imputation of it."""

    cohort: Cohort
    prediction: Prediction
    sample: Sample

    @classmethod
    def from_prediction(cls, cohort: Cohort, prediction: Prediction) -> ScoredCohort:
        """Return `cohort` and `prediction` with the sample of all rows."""
        return cls(cohort, prediction, cohort.to_sample(prediction))


def divide_draws_among_imputations(
    settings: EstimationSettings, imputation_count: int
) -> list[EstimationSettings]:
    """Return `settings` for each of `imputation_count` imputations, with part of the draws each.

    Pooling averages their simulation errors, so the precision is that of all the draws.
    """
    draw_count = max(ceil(settings.draws / imputation_count), _MIN_DRAW_COUNT)
    if draw_count >= settings.draws:
        return [settings] * imputation_count
    return [
        replace(settings, draws=draw_count, seed=settings.seed + i) for i in range(imputation_count)
    ]


def pool_models(
    models: Sequence[Assessment], imputations: Sequence[ScoredCohort], confidence_level: float
) -> Assessment:
    """Return `models`, which assess one model in each of `imputations`, pooled into one."""
    if len(models) == 1:
        return models[0]
    samples = [imputation.sample for imputation in imputations]
    pooled = _pool_assessments(models, samples, confidence_level)
    return replace(pooled, subgroups=list(_pool_subgroups(models, imputations, confidence_level)))


def pool_decision_curves(curves: Sequence[DecisionCurve], rubin: RubinRules) -> DecisionCurve:
    """Return `curves`, which have the same thresholds, pooled with `rubin`."""
    if len(curves) == 1:
        return curves[0]
    if not all(curve.lower for curve in curves):
        return pool_fields(curves, rubin)
    lines = np.array([[curve.model, curve.lower, curve.upper] for curve in curves])
    model, lower, upper = rubin.pool_limits(lines)
    return pool_fields(
        curves, rubin, model=model.tolist(), lower=lower.tolist(), upper=upper.tolist()
    )


def _pool_assessments[T: Assessment](
    results: Sequence[T], samples: Sequence[Sample], confidence_level: float
) -> T:
    rubin = RubinRules.from_designs([sample.design for sample in samples], confidence_level)
    groups = _pool_risk_groups(results, samples, rubin)
    notes = pool_imputation_notes([result.notes for result in results])
    if not groups and all(result.risk_groups for result in results):
        notes.append(build_no_common_groups_note())
    # A subgroup that is too small in some imputation may lack the survival measures there.
    metrics = sorted((result.metrics for result in results), key=lambda values: len(fields(values)))
    pooled = pool_fields(
        results,
        rubin,
        metrics=_balance_brier_split(pool_fields(metrics, rubin)),
        risk_groups=groups,
        subgroups=[],
        notes=notes,
        **_pool_standard_errors(results, rubin),
        **_pool_curve_fields(results, samples, rubin),
    )
    benefits = pool_evpi(pooled.net_benefit, samples, confidence_level)
    return replace(pooled, net_benefit=list(map(update_best_default, benefits)))


def _balance_brier_split(metrics: Metrics) -> Metrics:
    """Make the parts add up to the Brier score, which alone is pooled on the logit scale."""
    score, discrimination = metrics.brier.estimate, metrics.brier_discrimination.estimate
    uncertainty = metrics.brier_uncertainty.estimate
    if score is None or discrimination is None or uncertainty is None:
        return metrics
    remainder = max(score + discrimination - uncertainty, 0.0)
    return replace(metrics, brier_miscalibration=Estimate(remainder))


def _pool_standard_errors(results: Sequence[Assessment], rubin: RubinRules) -> dict[str, Any]:
    """Return the fields `standard_errors` and `missing_information`."""
    errors, fractions = {}, {}
    for field in fields(results[0].metrics):
        key = field.name
        if not all(key in result.standard_errors for result in results):
            continue
        values = [
            (getattr(result.metrics, key).estimate, result.standard_errors[key])
            for result in results
        ]
        estimates, within_errors = np.array(values, float).T
        scale = field.metadata["measure"].scale
        error, fraction = rubin.pool_standard_errors(estimates, within_errors, scale)
        errors[key], fractions[key] = to_finite_or_none(error), to_finite_or_none(fraction)
    return {"standard_errors": errors, "missing_information": fractions}


def _pool_curve_fields(
    results: Sequence[Assessment], samples: Sequence[Sample], rubin: RubinRules
) -> dict[str, Any]:
    """Return the curve and its derived fields, which are empty if any imputation has no curve."""
    curves = [result.curve for result in results if result.curve]
    if len(curves) < len(results):
        return {"curve": None, "departures": [], "largest_error": None, "distribution": None}
    pooled = ImputedCurves(curves, [sample.table for sample in samples], rubin)
    edges = mode(tuple(result.distribution.edges) for result in results if result.distribution)
    histograms = [compute_distribution(sample, np.array(edges)) for sample in samples]
    has_largest_error = all(result.largest_error for result in results)
    row_count = round(fmean(result.n for result in results))
    mean_noise_floor = fmean(result.ici_noise_floor or 0 for result in results)
    return {
        "curve": pooled.pool_curve(),
        "departures": pooled.find_departures() if has_largest_error else [],
        "largest_error": pooled.locate_largest_error(row_count) if has_largest_error else None,
        "ici_noise_floor": pooled.estimate_noise_floor(mean_noise_floor),
        "distribution": pool_fields(histograms, rubin),
    }


def _pool_risk_groups(
    results: Sequence[Assessment], samples: Sequence[Sample], rubin: RubinRules
) -> list[RiskGroup]:
    """Pool by rank. If ties make the numbers of groups differ, first regroup at common cuts."""
    tables = [result.risk_groups for result in results]
    if all(tables) and len(set(map(len, tables))) > 1:
        mean_risks = np.array([group.predicted for group in min(tables, key=len)])
        cuts = (mean_risks[1:] + mean_risks[:-1]) / 2
        tables = [
            tabulate_risk_groups(
                sample, sample.table.risk.searchsorted(cuts), rubin.confidence_level
            )
            for sample in samples
        ]
    groups: list[RiskGroup] = pool_values(tables, rubin)
    return groups


def tabulate_risk_groups(sample: Sample, starts: Ints, confidence_level: float) -> list[RiskGroup]:
    """Return the risk groups of `sample` that begin at 0 and at the prediction indices `starts`."""
    starts = np.unique(np.r_[0, starts])
    rates = GroupedRates.from_sample(sample, starts[starts < len(sample.table)])
    return rates.to_risk_groups(sample.design.compute_critical_value(confidence_level))


def update_best_default[T: NetBenefit](benefit: T) -> T:
    """Return the pooled `benefit` with `best_default` derived from its pooled `treat_all`."""
    treats_all = (benefit.treat_all.estimate or 0) > 0
    return replace(benefit, best_default="treat_all" if treats_all else "treat_none")


def _pool_subgroups(
    models: Sequence[Assessment], imputations: Sequence[ScoredCohort], confidence_level: float
) -> Iterator[Subgroup]:
    """Pool each category, whose rows can differ between imputations."""
    members: dict[tuple[int, str], list[tuple[Subgroup, Sample]]] = {}
    for model, (cohort, prediction, _) in zip(models, imputations, strict=True):
        row_sets = [
            (grouping_index, rows)
            for grouping_index, grouping in enumerate(cohort.groupings)
            for _, rows in split_rows_by_category(grouping)
        ]
        for group, (grouping_index, rows) in zip(model.subgroups, row_sets, strict=True):
            sample = cohort.to_sample(prediction, rows)
            members.setdefault((grouping_index, group.level), []).append((group, sample))
    for key in sorted(members, key=lambda key: key[0]):
        groups, samples = zip(*members[key], strict=True)
        if len(groups) == len(models):
            yield _pool_assessments(groups, samples, confidence_level)
        else:
            yield _pool_subgroup_counts(groups, len(models))


def _pool_subgroup_counts(groups: Sequence[Subgroup], imputation_count: int) -> Subgroup:
    """Return only the mean counts of a category that is absent from some imputations."""
    n, events, patients = (
        round(sum(getattr(group, key) or 0 for group in groups) / imputation_count)
        for key in ("n", "events", "patients")
    )
    is_withheld = patients < MIN_PATIENT_COUNT or any(group.events is None for group in groups)
    return Subgroup(
        name=groups[0].name,
        column=groups[0].column,
        level=groups[0].level,
        n=n,
        events=None if is_withheld else events,
        patients=patients,
        notes=[build_absent_category_note(imputation_count - len(groups), imputation_count)],
    )
