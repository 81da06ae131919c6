"""The `validate_internally` job."""

from dataclasses import replace

import numpy as np

from calcheck.errors import CalcheckError
from calcheck.pipeline.internal_validation.bootstrap import (
    estimate_instability,
    validate_by_bootstrap,
)
from calcheck.pipeline.internal_validation.cross_validation import assign_folds, cross_validate
from calcheck.pipeline.internal_validation.procedure import (
    ModellingProcedure,
    assess_predictions,
    assign_blocks,
)
from calcheck.pipeline.internal_validation.result import InternalValidation
from calcheck.settings.names import format_setting
from calcheck.stats.outcomes.censored import CensoredOutcome


def validate_procedure(
    procedure: ModellingProcedure, design: str, *, with_instability: bool
) -> InternalValidation:
    """Return the performance of `procedure` by `design`: cross-validation or the bootstrap.

    The bootstrap always gives the instability. `with_instability` adds it to cross-validation.
    """
    all_rows = np.arange(procedure.design.row_count)
    rng = np.random.default_rng(procedure.settings.seed)
    is_bootstrap = design == "bootstrap"
    blocks = assign_blocks(procedure.design, rng) if is_bootstrap else assign_folds(procedure, rng)
    risk = procedure.train(all_rows, rng)(all_rows)
    if np.isin(risk, [0, 1]).all():
        raise CalcheckError("The fitted model predicts only 0 and 1: class labels, not risks.")
    apparent = assess_predictions("apparent", procedure, risk)
    if isinstance(procedure.outcome, CensoredOutcome) and (apparent.metrics.auc.upper or 1) < 0.5:
        raise CalcheckError(
            "The fitted model predicts lower values for its own training rows with the event, so "
            "they seem to be survival probabilities. Return 1 minus the survival probability, and "
            f"check that {format_setting('event')} is the event and not censoring."
        )
    if is_bootstrap:
        return validate_by_bootstrap(procedure, apparent, risk, blocks, rng)
    result = cross_validate(procedure, apparent, blocks, rng)
    if not with_instability:
        return result
    return replace(result, instability=estimate_instability(procedure, risk, rng))
