"""Comparing the original and the updated predictions of several targets."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calcheck.assessment.targets import assess_targets
from calcheck.cohort.classes import ClassPrediction
from calcheck.cohort.cohort import Cohort, Imputations, Target
from calcheck.cohort.columns.class_probabilities import sum_upper_classes
from calcheck.cohort.columns.prediction import Prediction
from calcheck.cohort.imputed import list_imputation_rows, list_imputations
from calcheck.pipeline.recalibrate.evaluation import list_threshold_crossings
from calcheck.results.recalibrate import Evaluation, EvaluationVerdict
from calcheck.results.recalibrate_targets import TargetEvaluation
from calcheck.results.targets import JointAssessment, JointComparison, JointMetrics, TargetResult
from calcheck.settings.fields import Settings
from calcheck.stats.arrays import Floats, as_array
from calcheck.stats.recalibration.effects import classify_score_changes


def combine_evaluations(
    targets: Sequence[Target],
    evaluations: Sequence[Evaluation],
    joint: list[JointAssessment],
    joint_comparisons: list[JointComparison],
    verdict: EvaluationVerdict,
) -> TargetEvaluation:
    """Return the `evaluations` of `targets`, with the `joint` results and their `verdict`."""
    results = [
        TargetResult(
            name=target.name or "",
            kind=target.kind,
            models=[evaluation.before, evaluation.after],
            comparisons=[evaluation.difference],
        )
        for target, evaluation in zip(targets, evaluations, strict=True)
    ]
    return TargetEvaluation(
        targets=results,
        joint=joint,
        joint_comparisons=joint_comparisons,
        design=evaluations[0].design,
        input=evaluations[0].input,
        verdict=verdict,
        crossings={r.name: e.crossings for r, e in zip(results, evaluations, strict=True)},
    )


def build_updated_cohort(stacked: Cohort, updated: Floats) -> Cohort:
    """Return `stacked` with the models `after`, whose probabilities are `updated`, and `before`.

    `after` comes first, so that differences are after minus before.
    """
    assert stacked.classes is not None
    (original,) = stacked.classes.predictions
    models = [
        ClassPrediction("after", original.columns, updated),
        replace(original, name="before"),
    ]
    targets = [
        replace(
            target,
            predictions=[
                Prediction(model.name, compute_target_risk(index, model.probabilities))
                for model in models
            ],
        )
        for index, target in enumerate(stacked.targets)
    ]
    classes = replace(stacked.classes, predictions=models)
    cohort = replace(stacked, targets=targets, classes=classes, rules=[])
    if stacked.imputed is None:
        return cohort
    parts = (updated[:, rows] for rows in list_imputation_rows(stacked))
    cohorts = list(map(build_updated_cohort, list_imputations(stacked), parts, strict=True))
    return replace(cohort, imputed=Imputations(cohorts, lambda: cohort))


def compute_target_risk(target_index: int, probabilities: Floats) -> Floats:
    """Return the risks of the target `target_index`: each class, and then each grade or higher."""
    if target_index < len(probabilities):
        return as_array(probabilities[target_index])
    return as_array(sum_upper_classes(probabilities[target_index - len(probabilities) + 1 :])[0])


def evaluate_class_update(cohort: Cohort, settings: Settings) -> TargetEvaluation:
    """Return the evaluation of `cohort`, from `build_updated_cohort`, as if it were test data."""
    first = replace(list_imputations(cohort)[0], imputed=cohort.imputed, input=cohort.input)
    assessed = assess_targets(first, settings)
    (comparison,) = assessed.joint_comparisons
    if cohort.imputed:  # An imputation's own input omits the rows lost to filters and joins.
        assessed = replace(assessed, targets=[replace(t, input=None) for t in assessed.targets])
    return TargetEvaluation(
        targets=[replace(target, models=target.models[::-1]) for target in assessed.targets],
        joint=assessed.joint[::-1],
        joint_comparisons=[comparison],
        design="test_data",
        input=cohort.input,
        verdict=classify_joint_changes(comparison.metrics),
        crossings={
            target.name or "": list_threshold_crossings(
                cohort, target.predictions[1].risk, target.predictions[0].risk, settings
            )
            for target in cohort.targets
        },
    )


def classify_joint_changes(changes: JointMetrics) -> EvaluationVerdict:
    """Return the verdict from `changes`; from the Brier score alone if a log loss is infinite."""
    has_log_loss = changes.log_loss.estimate is not None and np.isfinite(changes.log_loss.estimate)
    return classify_score_changes(
        changes.brier, changes.log_loss if has_log_loss else changes.brier
    )
