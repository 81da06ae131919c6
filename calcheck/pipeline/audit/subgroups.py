"""The counts, calibration curve and changed decisions of a subgroup that the search found."""

from collections.abc import Sequence
from dataclasses import replace

from calcheck.assessment.disclosure.audit import count_publishable_rows
from calcheck.assessment.imputations.assessment import ScoredCohort, pool_models
from calcheck.assessment.single_sample import assess_sample
from calcheck.results.assessment import Assessment
from calcheck.results.audit import DecisionChange
from calcheck.settings.fields import EstimationSettings
from calcheck.stats.arrays import Floats, Mask
from calcheck.stats.sample import Sample

# Draws only give the intervals of distances such as the ICI, which an audit does not report.
_DRAW_COUNT = 100


def select_rows(imputations: Sequence[ScoredCohort], masks: Sequence[Mask]) -> list[ScoredCohort]:
    """Return each of `imputations` restricted to the rows of its mask in `masks`."""
    cohorts = (
        imputation.cohort.select_rows(mask)
        for imputation, mask in zip(imputations, masks, strict=True)
        if mask.any()
    )
    return [ScoredCohort.from_prediction(cohort, cohort.predictions[0]) for cohort in cohorts]


def assess_selection(
    imputations: Sequence[ScoredCohort], settings: EstimationSettings
) -> Assessment:
    """Return the assessment of the rows of `imputations` under `settings`, pooled over them."""
    settings = replace(settings, threshold=(), draws=_DRAW_COUNT)
    assessments = [
        assess_sample(prediction.name, sample, settings)[0] for _, prediction, sample in imputations
    ]
    return pool_models(assessments, imputations, settings.level)


def count_decision_changes(
    sample: Sample, corrected_risk: Floats, thresholds: Sequence[float]
) -> list[DecisionChange]:
    """Return the rows of `sample` that `corrected_risk` moves across each of `thresholds`.

    A count of too few patients to publish is None.
    """
    changes = []
    for threshold in thresholds:
        was_treated, is_treated = sample.risk >= threshold, corrected_risk >= threshold
        change = DecisionChange(
            threshold=threshold,
            newly_treated=count_publishable_rows(sample.sampling, is_treated & ~was_treated),
            no_longer_treated=count_publishable_rows(sample.sampling, was_treated & ~is_treated),
        )
        changes.append(change)
    return changes
