"""Refitting in bootstrap samples, for the optimism and the instability."""

from collections.abc import Iterator

import numpy as np

from calcheck.assessment.disclosure.minimum_sizes import MIN_CURVE_PATIENT_COUNT, MIN_PATIENT_COUNT
from calcheck.assessment.single_sample import build_estimation_context
from calcheck.errors import CalcheckError
from calcheck.messages.updates import OPTIMISM_LIMITS
from calcheck.pipeline.internal_validation.procedure import ModellingProcedure, assign_blocks
from calcheck.pipeline.internal_validation.result import (
    InternalValidation,
    select_corrected_measures,
)
from calcheck.results.assessment import Assessment
from calcheck.stats.arrays import Floats, Ints
from calcheck.stats.estimate import Estimate, to_finite_or_none
from calcheck.stats.instability import Instability, InstabilityAccumulator
from calcheck.stats.measures.declaration import Measure
from calcheck.stats.measures.inference import compute_point_estimates
from calcheck.stats.measures.registry import get_measures
from calcheck.stats.optimism import estimate_optimism
from calcheck.stats.resampling import ResamplingBlocks

# No clinical model has a higher AUC: above it, a model has memorised its training rows.
_MAX_APPARENT_AUC = 0.99


def validate_by_bootstrap(
    procedure: ModellingProcedure,
    apparent: Assessment,
    risk: Floats,
    blocks: ResamplingBlocks,
    rng: np.random.Generator,
) -> InternalValidation:
    """Subtract the optimism from `apparent`, the assessment of `risk` (Harrell's correction)."""
    if (apparent.metrics.auc.estimate or 0) > _MAX_APPARENT_AUC:
        raise CalcheckError(
            "The model separates its own training rows almost perfectly, so the bootstrap would "
            "leave most of the optimism. Use design='cross_validation'."
        )
    measures = select_corrected_measures(apparent.metrics)
    accumulator = _create_accumulator(procedure, risk)

    def refit(rows: Ints) -> Floats:
        refitted_risk = procedure.train(rows, rng)(np.arange(len(risk)))
        accumulator.add_refit(refitted_risk)
        return refitted_risk

    def compute_measures(rows: Ints, row_risk: Floats) -> Floats:
        sample = procedure.build_sample(rows, row_risk)
        if not sample.outcome.is_estimable:
            return np.full(len(measures), np.nan)
        context = build_estimation_context(sample, procedure.settings)
        return compute_point_estimates(measures.values(), context)

    means = estimate_optimism(
        _iter_resamples(procedure, blocks, rng),
        refit,
        compute_measures,
        measure_count=len(measures),
    )
    optimism = dict(zip(measures, map(to_finite_or_none, means), strict=True))
    corrected = {
        key: _subtract_optimism(getattr(apparent.metrics, key), optimism[key], measure)
        for key, measure in measures.items()
    }
    null_model = {
        key: getattr(apparent.metrics, key)
        for key, measure in get_measures(apparent.metrics).items()
        if measure.ideal is None and not measure.is_distance
    }
    return InternalValidation(
        design="bootstrap",
        apparent=apparent,
        metrics=type(apparent.metrics)(**corrected, **null_model),
        optimism=optimism,
        cross_validated=None,
        notes=[*apparent.notes, OPTIMISM_LIMITS],
        instability=accumulator.summarise(procedure.settings.level),
    )


def estimate_instability(
    procedure: ModellingProcedure, risk: Floats, rng: np.random.Generator
) -> Instability | None:
    """Return the instability of `risk` when `procedure` is repeated in resamples from `rng`."""
    accumulator = _create_accumulator(procedure, risk)
    for rows in _iter_resamples(procedure, assign_blocks(procedure.design, rng), rng):
        accumulator.add_refit(procedure.train(rows, rng)(np.arange(len(risk))))
    return accumulator.summarise(procedure.settings.level)


def _create_accumulator(procedure: ModellingProcedure, risk: Floats) -> InstabilityAccumulator:
    design = procedure.design
    return InstabilityAccumulator(
        risk,
        np.arange(design.row_count) if design.patient is None else design.patient,
        procedure.settings.threshold,
        min_group_size=MIN_PATIENT_COUNT,
        has_grid=design.patient_count >= MIN_CURVE_PATIENT_COUNT,
    )


def _iter_resamples(
    procedure: ModellingProcedure, blocks: ResamplingBlocks, rng: np.random.Generator
) -> Iterator[Ints]:
    counts = blocks.iter_bootstrap_counts(procedure.settings.resamples, rng)
    return filter(procedure.has_both_outcomes, map(blocks.select_row_indices, counts))


def _subtract_optimism(value: Estimate, optimism: float | None, measure: Measure) -> Estimate:
    if optimism is None:
        return Estimate()
    return value.shift(-optimism, 0, 1) if measure.is_proportion else value.shift(-optimism)
