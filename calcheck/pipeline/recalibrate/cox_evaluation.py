"""Evaluating a Cox update at each of several horizons, and by the integrated Brier score."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from calcheck.assessment.horizons import assess_horizons
from calcheck.cohort.cohort import Cohort, Imputations
from calcheck.cohort.columns.prediction import Prediction
from calcheck.cohort.imputed import list_imputation_rows, list_imputations
from calcheck.pipeline.recalibrate.apply import apply_recalibrator, build_updated_prediction
from calcheck.pipeline.recalibrate.cox_horizons import split_recalibrator_by_horizon
from calcheck.pipeline.recalibrate.cross_validation import evaluate_refits, split_counted_rows
from calcheck.pipeline.recalibrate.evaluation import assess_updates, compare_update
from calcheck.results.notes import Note
from calcheck.results.recalibrate import Evaluation, Recalibrator
from calcheck.results.targets import JointAssessment, JointComparison, JointMetrics
from calcheck.settings.fields import UpdateSettings
from calcheck.stats.arrays import Floats, as_array
from calcheck.stats.recalibration.cox_fitting import CoxProcedure, CoxRefitter
from calcheck.stats.recalibration.refitting import add_refit_variance
from calcheck.stats.survival.integrated_brier import compute_trapezoid_weights


class HorizonEvaluation(NamedTuple):
    """One horizon's rows, their `updated` risks, and the Brier score of any bootstrap refits."""

    cohort: Cohort
    updated: Prediction
    evaluation: Evaluation
    notes: list[Note]
    refit_scores: Sequence[float] = ()


def cross_validate_horizons(
    cohorts: Sequence[Cohort], procedure: CoxProcedure, settings: UpdateSettings
) -> list[HorizonEvaluation]:
    """Return the out-of-fold evaluation of `procedure` on `cohorts`, one for each horizon.

    Each horizon restarts from the seed in `settings`, so that all have the same resamples.
    """
    original, targets, refitters = procedure, [], []
    if cohorts[-1].design.count is not None:
        rng = np.random.default_rng(settings.seed)
        last, _, _ = split_counted_rows(cohorts[-1], original.sample, None, rng)
        procedure = CoxProcedure(last.to_sample(last.predictions[0]), original.horizons)
    for index, cohort in enumerate(cohorts):
        rng = np.random.default_rng(settings.seed)
        if cohort.design.count is None:
            blocks = procedure.assign_blocks(rng)
        else:
            cohort, _, blocks = split_counted_rows(cohort, original.sample, None, rng)
        sample = cohort.to_sample(cohort.predictions[0])
        refitter = CoxRefitter(procedure, index, sample, blocks, rng)
        log_odds = refitter.predict_out_of_fold(settings.folds)
        targets.append((cohort, sample, build_updated_prediction(cohort.predictions[0], log_odds)))
        refitters.append(refitter)
    return [
        HorizonEvaluation(
            cohort,
            updated,
            *evaluate_refits(assessed, sample, (refitter, procedure.update), settings),
            refitter.brier_scores,
        )
        for (cohort, sample, updated), assessed, refitter in zip(
            targets, assess_updates(targets, settings), refitters, strict=True
        )
    ]


def evaluate_horizons_on_test_data(
    tests: Sequence[Cohort], recalibrator: Recalibrator, settings: UpdateSettings
) -> list[HorizonEvaluation]:
    """Return the evaluation of `recalibrator` under `settings` on `tests`, one for each horizon."""
    targets = []
    for test, stored in zip(tests, split_recalibrator_by_horizon(recalibrator), strict=True):
        updated, notes = apply_recalibrator(stored, tests[-1].predictions[0], None)
        targets.append((test, test.to_sample(test.predictions[0]), updated))
    return [
        HorizonEvaluation(
            assessed.cohort,
            assessed.updated,
            compare_update(assessed, settings),
            [*notes, *(note.prefix_subject("Test data") for note in assessed.cohort.notes)],
        )
        for assessed in assess_updates(targets, settings)
    ]


def evaluate_jointly(
    results: Sequence[HorizonEvaluation], horizons: Sequence[float], settings: UpdateSettings
) -> tuple[list[JointAssessment], JointComparison]:
    """Return the joint measures of `results` before and after, and after minus before.

    Any bootstrap refits at `horizons` widen the difference, at the level in `settings`.
    """
    (after, before), (comparison,) = assess_horizons(_combine_cohorts(results), settings)
    last = results[-1]
    if last.evaluation.design == "cross_validation":
        design = last.cohort.outcome.build_design(last.cohort.design)
        change = add_refit_variance(
            comparison.metrics.integrated_brier,
            _integrate_refit_scores(results, horizons),
            design.compute_critical_value(settings.level),
            settings.folds,
        )
        comparison = replace(comparison, metrics=JointMetrics(integrated_brier=change))
        # Only the stored update is sure to rise with the horizon: a failed fold mixes two models.
        after = replace(after, notes=[])
    return [before, after], comparison


def _integrate_refit_scores(
    results: Sequence[HorizonEvaluation], horizons: Sequence[float]
) -> Floats:
    scores = np.array([result.refit_scores for result in results])
    return as_array(compute_trapezoid_weights(horizons) @ scores)


def _combine_cohorts(results: Sequence[HorizonEvaluation]) -> Cohort:
    """Return one cohort with every horizon of `results`, and the models `after` and `before`."""
    targets_by_horizon = []
    for cohort, updated, *_ in results:
        parts = zip(list_imputations(cohort), list_imputation_rows(cohort), strict=True)
        targets_by_horizon.append(
            [
                replace(
                    part.targets[0],
                    predictions=[
                        replace(updated.select_rows(rows), name="after"),
                        replace(part.predictions[0], name="before"),
                    ],
                )
                for part, rows in parts
            ]
        )
    last = results[-1].cohort
    cohorts: list[Cohort] = [
        replace(part, targets=list(targets))
        for part, *targets in zip(list_imputations(last), *targets_by_horizon, strict=True)
    ]
    imputed = last.imputed and Imputations(cohorts, last.imputed.read_stacked)
    return replace(cohorts[0], imputed=imputed)
