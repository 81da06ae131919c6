"""The entry points of the disclosure pass, one for each structure of result."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from math import isclose
from typing import cast

import numpy as np

from calcheck.assessment.disclosure import redaction
from calcheck.assessment.disclosure.assessments import protect_assessments
from calcheck.assessment.disclosure.cuts import CutObserver
from calcheck.assessment.disclosure.layout import Layout, index_subgroups
from calcheck.assessment.imputations.assessment import ScoredCohort
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.prediction import Prediction
from calcheck.messages.disclosure import build_period_withheld_note
from calcheck.results.assessment import Assessment, Subgroup
from calcheck.results.monitor import Period
from calcheck.results.rules import Rule
from calcheck.settings.fields import EstimationSettings
from calcheck.stats.arrays import Ints, Mask
from calcheck.stats.sample import Sample


def protect_targets(
    targets: Sequence[tuple[list[Assessment], list[Rule]]],
    imputations: Sequence[Sequence[ScoredCohort]],
    settings: EstimationSettings,
    observer: CutObserver | None = None,
) -> list[tuple[list[Assessment], list[Rule]]]:
    """Return the models and rules of `targets`, on the same rows, as they can be published.

    `imputations` holds, for each model of each target in turn, its rows in each imputation. The
    pass treats them all as models of one outcome, so no target's sums complete another's.
    `observer` is shown its cuts.
    """
    layouts = _build_layouts(imputations, has_rules=bool(targets[0][1]))
    parts = [[model, *model.subgroups] for models, _ in targets for model in models]
    parts, is_rule_published = protect_assessments(parts, layouts, settings, observer=observer)
    protected = (
        replace(
            model, subgroups=redaction.redact_subgroup_differences(cast(list[Subgroup], groups))
        )
        for model, *groups in parts
    )
    results = []
    for original_models, original_rules in targets:
        models = list(islice(protected, len(original_models)))
        rules = [
            redaction.redact_rule(rule, models, is_published=is_published)
            for rule, is_published in zip(original_rules, is_rule_published, strict=True)
        ]
        results.append((models, rules))
    return results


def _build_layouts(
    imputations: Sequence[Sequence[ScoredCohort]], *, has_rules: bool
) -> list[Layout]:
    cohorts = [imputation.cohort for imputation in imputations[0]]
    partitions, group_count = index_subgroups(cohorts)
    return [
        Layout(
            [model.cohort.outcome for model in models],
            cohort.design,
            [model.prediction for model in models],
            [model.sample for model in models],
            cohort_partitions,
            group_count,
            rules=cohort.rules if has_rules else (),
        )
        for cohort, cohort_partitions, *models in zip(
            cohorts, partitions, *imputations, strict=True
        )
    ]


def protect_sample(
    assessment: Assessment, sample: Sample, settings: EstimationSettings
) -> Assessment:
    """Return the `assessment` of `sample`, which has no subgroups, as it can be published."""
    prediction = Prediction(assessment.name, sample.risk)
    layout = Layout([sample.outcome], sample.sampling, [prediction], [sample], [], 1)
    return protect_assessments([[assessment]], [layout], settings)[0][0][0]


def protect_periods(
    overall: Assessment,
    periods: Sequence[Period],
    cohort: Cohort,
    *,
    period_indices: Ints,
    overall_sample: Sample,
    is_overall: Mask,
    settings: EstimationSettings,
) -> tuple[Assessment, list[Period]]:
    """Return `overall` and `periods` as they can be published together.

    `period_indices` gives the period of each row of `cohort`. `is_overall` marks the rows of
    `overall_sample`. The latest complete period is kept if possible, because gates judge it.
    """
    partition = (period_indices + 1).astype(np.int16)
    layout = Layout(
        [cohort.outcome],
        cohort.design,
        cohort.predictions,
        [overall_sample],
        [partition],
        len(periods) + 1,
        None if is_overall.all() else is_overall,
    )
    latest = max((i for i, period in enumerate(periods, 1) if period.complete), default=None)
    ((overall, *parts),), _ = protect_assessments([[overall, *periods]], [layout], settings, latest)
    return overall, list(map(_redact_predictions, periods, cast(list[Period], parts), strict=True))


def protect_period_subgroups(
    period: Period, subgroups: list[Subgroup], cohort: Cohort, settings: EstimationSettings
) -> list[Subgroup]:
    """Return the `subgroups` of the protected `period`, whose rows are `cohort`, for gates.

    Whatever the period withholds, its subgroups withhold too, as their sums would give it.
    """
    imputations = [[ScoredCohort.from_prediction(cohort, cohort.predictions[0])]]
    published = {
        benefit.threshold for benefit in period.net_benefit if benefit.model.estimate is not None
    }
    model = Assessment(name=period.name, n=period.n, events=0, patients=period.patients)
    target: tuple[list[Assessment], list[Rule]] = [replace(model, subgroups=subgroups)], []
    (model,), _ = protect_targets([target], imputations, settings)[0]
    if period.events is None:
        return [
            redaction.redact_totals(group, build_period_withheld_note(), keep_non_additive=True)
            for group in model.subgroups
        ]
    return [
        replace(
            group,
            net_benefit=[
                benefit for benefit in group.net_benefit if benefit.threshold in published
            ],
        )
        for group in model.subgroups
    ]


def _redact_predictions(original: Period, protected: Period) -> Period:
    """Withhold the summary of a period's predictions if it repeats a withheld mean."""
    mean, withheld_mean = original.predictions.mean, original.mean_prediction
    if protected.mean_prediction is not None or mean is None or withheld_mean is None:
        return protected
    if not isclose(mean, withheld_mean):
        return protected
    return replace(protected, predictions=replace(protected.predictions, mean=None, shift=None))
