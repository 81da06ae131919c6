"""Pooling the joint measures of classes over imputations, by Rubin's rules."""

from collections.abc import Sequence
from dataclasses import replace

from calcheck.assessment.imputations.values import pool_fields
from calcheck.results.notes import Note
from calcheck.results.targets import JointAssessment, JointComparison, JointMetrics, JointSubgroup
from calcheck.stats.multiclass.measures import CLASS_MEASURES
from calcheck.stats.rubin import RubinRules

_ABSENT_SUBGROUP_NOTE = Note(
    "absent_subgroup", "No joint measures are given: some imputations have no rows in the subgroup."
)


def pool_joint_models(models: Sequence[JointAssessment], rubin: RubinRules) -> JointAssessment:
    """Return one model's results in each imputation, `models`, pooled with `rubin`."""
    subgroups: dict[tuple[str, str], list[JointSubgroup]] = {}
    for subgroup in (subgroup for model in models for subgroup in model.subgroups):
        subgroups.setdefault((subgroup.column, subgroup.level), []).append(subgroup)
    return pool_fields(
        models,
        rubin,
        metrics=_pool_metrics(models, rubin),
        subgroups=[_pool_subgroup(entries, len(models), rubin) for entries in subgroups.values()],
        notes=_merge_notes(models),
    )


def pool_joint_comparisons(
    comparisons: Sequence[JointComparison], rubin: RubinRules
) -> JointComparison:
    """Return one pair's `comparisons` in each imputation, pooled with `rubin`."""
    differences = {
        key: rubin.pool_estimates([getattr(entry.metrics, key) for entry in comparisons]).shift(
            0, -measure.upper_bound, measure.upper_bound
        )
        for key, measure in CLASS_MEASURES.items()
    }
    return replace(comparisons[0], metrics=JointMetrics(**differences))


def _pool_subgroup(
    subgroups: Sequence[JointSubgroup], imputation_count: int, rubin: RubinRules
) -> JointSubgroup:
    row_count = round(sum(subgroup.n for subgroup in subgroups) / imputation_count)
    first = replace(subgroups[0], n=row_count)
    if len(subgroups) < imputation_count:
        return replace(first, metrics=JointMetrics(), notes=[_ABSENT_SUBGROUP_NOTE])
    return replace(first, metrics=_pool_metrics(subgroups, rubin), notes=_merge_notes(subgroups))


def _pool_metrics(
    results: Sequence[JointAssessment | JointSubgroup], rubin: RubinRules
) -> JointMetrics:
    pooled = {}
    for key, measure in CLASS_MEASURES.items():
        estimates = [getattr(result.metrics, key) for result in results]
        pooled[key] = rubin.pool_estimates(estimates, measure.scale).shift(
            0, 0, measure.upper_bound
        )
    return JointMetrics(**pooled)


def _merge_notes(results: Sequence[JointAssessment | JointSubgroup]) -> list[Note]:
    return list(dict.fromkeys(note for result in results for note in result.notes))
