"""Internal validation by pooled out-of-fold predictions."""

from dataclasses import replace

import numpy as np

from calcheck.assessment.single_sample import build_estimation_context
from calcheck.errors import CalcheckError
from calcheck.messages.findings import build_findings
from calcheck.pipeline.internal_validation.procedure import ModellingProcedure, assess_predictions
from calcheck.pipeline.internal_validation.result import (
    InternalValidation,
    select_corrected_measures,
)
from calcheck.results.assessment import Assessment
from calcheck.stats.arrays import Floats
from calcheck.stats.estimate import to_finite_or_none
from calcheck.stats.measures.inference import compute_point_estimates
from calcheck.stats.measures.registry import Metrics, get_measures
from calcheck.stats.optimism import compute_fold_weights
from calcheck.stats.prediction_table import compute_finite_log_odds
from calcheck.stats.resampling import ResamplingBlocks

# Each fold's model also predicts at most this many common rows, for the variance of its log odds.
_MAX_REFERENCE_ROW_COUNT = 1000
_REGRESSION_KEYS = ("slope", "joint_intercept", "cox_slope")


def cross_validate(
    procedure: ModellingProcedure,
    apparent: Assessment,
    folds: ResamplingBlocks,
    rng: np.random.Generator,
) -> InternalValidation:
    """Return the performance of `procedure` in `folds`, and the optimism of `apparent`."""
    risk, weight = _predict_out_of_fold(procedure, folds, rng)
    held_out = assess_predictions("cross_validated", procedure, risk)
    held_out = replace(held_out, metrics=_reweight_slope(held_out.metrics, procedure, risk, weight))
    held_out = replace(held_out, findings=build_findings(held_out, procedure.settings.level))
    keys = list(select_corrected_measures(apparent.metrics))
    optimism = _get_estimates(apparent.metrics, keys) - _get_estimates(held_out.metrics, keys)
    return InternalValidation(
        design="cross_validation",
        apparent=apparent,
        metrics=held_out.metrics,
        optimism=dict(zip(keys, map(to_finite_or_none, optimism), strict=True)),
        cross_validated=held_out,
        notes=held_out.notes,
    )


def assign_folds(procedure: ModellingProcedure, rng: np.random.Generator) -> ResamplingBlocks:
    """Assign whole patients to folds, stratified by their event counts.

    Otherwise a fold with many events is predicted by a model that saw few, which lowers the AUC
    and the slope of the pooled predictions.
    """
    design = procedure.design
    patient = np.arange(design.row_count) if design.patient is None else design.patient
    order = np.lexsort(
        (rng.random(design.patient_count), np.bincount(patient, procedure.outcome.is_event))
    )
    fold_count = min(procedure.settings.folds, design.patient_count)
    folds = ResamplingBlocks((np.argsort(order) % fold_count)[patient], fold_count)
    training_sets = (folds.select_row_indices(counts) for counts, _ in folds.iter_folds(fold_count))
    if not all(map(procedure.has_both_outcomes, training_sets)):
        raise CalcheckError(
            "Too few patients have one of the outcomes: without one fold, a model would be "
            "trained on a single outcome. Collect more data."
        )
    return folds


def _predict_out_of_fold(
    procedure: ModellingProcedure, folds: ResamplingBlocks, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return each row's out-of-fold risk, and the weight of its fold in the slope."""
    row_count = procedure.design.row_count
    reference_rows = np.linspace(
        0, row_count - 1, min(row_count, _MAX_REFERENCE_ROW_COUNT), dtype=int
    )
    risk, variances = np.empty(row_count), []
    for counts, held_out_rows in folds.iter_folds(folds.block_count):
        predict = procedure.train(folds.select_row_indices(counts), rng)
        risk[held_out_rows] = predict(held_out_rows)
        variances.append(compute_finite_log_odds(predict(reference_rows)).var())
    return risk, compute_fold_weights(np.array(variances))[folds.block_index]


def _reweight_slope(
    metrics: Metrics, procedure: ModellingProcedure, risk: Floats, weight: Floats
) -> Metrics:
    """Return `metrics` with the slopes and joint intercept of the regressions under `weight`."""
    sample = procedure.build_full_sample(risk, weight)
    measures = {key: item for key, item in get_measures(metrics).items() if key in _REGRESSION_KEYS}
    values = compute_point_estimates(
        measures.values(), build_estimation_context(sample, procedure.settings)
    )
    corrected = {
        key: pooled.shift(value - pooled.estimate)
        for key, value in zip(measures, values.tolist(), strict=True)
        if (pooled := getattr(metrics, key)).estimate is not None and np.isfinite(value)
    }
    return replace(metrics, **corrected)


def _get_estimates(metrics: Metrics, keys: list[str]) -> Floats:
    return np.array([getattr(metrics, name).estimate for name in keys], float)
