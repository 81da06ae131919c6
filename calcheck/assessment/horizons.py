"""What several horizons show together: the integrated Brier score, and risks that fall."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, pairwise
from statistics import fmean

import numpy as np

from calcheck.assessment.disclosure.minimum_sizes import MIN_PATIENT_COUNT
from calcheck.assessment.groups import split_rows_by_category
from calcheck.cohort.cohort import Cohort, Target
from calcheck.cohort.imputed import list_imputations
from calcheck.results.notes import Note
from calcheck.results.targets import JointAssessment, JointComparison, JointMetrics, JointSubgroup
from calcheck.settings.fields import EstimationSettings
from calcheck.stats.arrays import Ints
from calcheck.stats.design import count_selected_rows
from calcheck.stats.estimate import Estimate
from calcheck.stats.intervals import Scale
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.rubin import RubinRules
from calcheck.stats.survival.integrated_brier import IntegratedBrier
from calcheck.text import format_count, format_list, quote_value

# Risks that were stored in single precision can fall by this much.
_ROUNDING_TOLERANCE = 1e-6


def assess_horizons(
    cohort: Cohort, settings: EstimationSettings
) -> tuple[list[JointAssessment], list[JointComparison]]:
    """Return each model's joint assessment over the horizons of `cohort`, and their differences.

    Intervals are at the level in `settings`, and are pooled over any imputations.
    """
    imputations, level = list_imputations(cohort), settings.level
    scores = [_build_scores(imputation) for imputation in imputations]
    subgroups = list(_iter_subgroup_scores(imputations))
    names = [prediction.name for prediction in cohort.targets[0].predictions]
    assessments = [
        JointAssessment(
            name=name,
            metrics=_pool_metrics(scores, level, index),
            subgroups=[
                replace(subgroup, metrics=_pool_metrics(subgroup_scores, level, index))
                for subgroup, subgroup_scores in subgroups
            ],
            notes=_build_falling_risk_notes(imputations, index),
        )
        for index, name in enumerate(names)
    ]
    comparisons = [
        JointComparison(
            first=names[first],
            second=names[second],
            metrics=_pool_metrics(scores, level, first, second),
        )
        for first, second in combinations(range(len(names)), 2)
    ]
    return assessments, comparisons


def get_censored_outcome(target: Target) -> CensoredOutcome:
    """Return the outcome of `target`, which must be a horizon."""
    assert isinstance(target.outcome, CensoredOutcome)
    return target.outcome


def _sort_by_horizon(targets: Sequence[Target]) -> list[Target]:
    return sorted(targets, key=lambda target: get_censored_outcome(target).horizon)


def _build_scores(cohort: Cohort, rows: Ints | None = None) -> IntegratedBrier | None:
    """Return the scores in `rows`, or None if they are too few or do not reach every horizon."""
    targets, design = _sort_by_horizon(cohort.targets), cohort.design
    if rows is not None:
        targets, design = [t.select_rows(rows) for t in targets], design.select_rows(rows)
        if design.patient_count < MIN_PATIENT_COUNT:
            return None
    outcomes = list(map(get_censored_outcome, targets))
    if not all(outcome.is_estimable for outcome in outcomes):
        return None
    risks = [[prediction.risk for prediction in target.predictions] for target in targets]
    return IntegratedBrier(outcomes, risks, design)


def _iter_subgroup_scores(
    imputations: Sequence[Cohort],
) -> Iterator[tuple[JointSubgroup, list[IntegratedBrier | None]]]:
    """Yield each subgroup without metrics, and its scores in each of `imputations`."""
    for index, grouping in enumerate(imputations[0].groupings):
        members: dict[str, dict[int, Ints]] = defaultdict(dict)
        for number, cohort in enumerate(imputations):
            for category, rows in split_rows_by_category(cohort.groupings[index]):
                members[category][number] = rows
        for category, row_sets in members.items():
            total = sum(imputations[i].design.apply_counts()[r].sum() for i, r in row_sets.items())
            scores = [
                _build_scores(cohort, row_sets[number]) if number in row_sets else None
                for number, cohort in enumerate(imputations)
            ]
            n = round(float(total) / len(imputations))
            yield JointSubgroup(column=grouping.column, level=category, n=n), scores


def _pool_metrics(
    scores: Sequence[IntegratedBrier | None], level: float, first: int, second: int | None = None
) -> JointMetrics:
    """Return the score of the model at index `first`, minus that of `second` if it is given."""
    defined = [score for score in scores if score]
    if len(defined) < len(scores):
        return JointMetrics()
    estimates: list[Estimate] = [
        score.estimate(first, level)
        if second is None
        else score.estimate_difference(first, second, level)
        for score in defined
    ]
    if len(estimates) == 1:
        return JointMetrics(integrated_brier=estimates[0])
    rubin = RubinRules.from_designs([score.design for score in defined], level)
    scale = Scale.LOGIT if second is None else Scale.IDENTITY
    return JointMetrics(integrated_brier=rubin.pool_estimates(estimates, scale))


def _build_falling_risk_notes(imputations: Sequence[Cohort], model_index: int) -> list[Note]:
    """Return a warning if the model at `model_index` gives a row less risk at a later horizon."""
    counts: dict[str, list[int]] = defaultdict(list)
    largest_fall = 0.0
    for cohort in imputations:
        for earlier, later in pairwise(_sort_by_horizon(cohort.targets)):
            fall = earlier.predictions[model_index].risk - later.predictions[model_index].risk
            row_count = count_selected_rows(fall > _ROUNDING_TOLERANCE, cohort.design.count)
            counts[f"from {earlier.name} to {later.name}"].append(row_count)
            largest_fall = max(largest_fall, float(fall.max()))
    steps = [
        f"{format_count(int(np.ceil(fmean(values))), 'row')} {step}"
        for step, values in counts.items()
        if any(values)
    ]
    name = imputations[0].targets[0].predictions[model_index].name
    message = (
        f"The risk of {quote_value(name)} falls as the horizon grows, in {format_list(steps)}, by "
        f"up to {100 * largest_fall:.2g} percentage points. The risk of an event by a later time "
        "cannot be lower. Check that each column is the cumulative risk by its own horizon."
    )
    return [Note("risk_falls_with_horizon", message, "warning")] if steps else []
