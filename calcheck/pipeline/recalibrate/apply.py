"""The `apply` job: new risks from a stored update or a published model."""

import numpy as np

from calcheck.cohort.class_inputs import ClassInputs
from calcheck.cohort.columns.prediction import Prediction
from calcheck.cohort.update_inputs import ApplyInputs, ModelInputs, list_output_columns
from calcheck.messages.model_file import build_missing_predictor_notes
from calcheck.messages.updates import build_missing_input_note, build_unseen_extremes_note
from calcheck.pipeline.recalibrate.cox_horizons import split_recalibrator_by_horizon
from calcheck.readers.table import Table
from calcheck.results.notes import Note
from calcheck.results.recalibrate import UPDATED_SUFFIX, Recalibrator
from calcheck.stats.arrays import Floats, minimum
from calcheck.stats.numerics import apply_blockwise, iter_block_slices, logit
from calcheck.stats.recalibration.risks import to_distinct_risks
from calcheck.stats.recalibration.terms import TermMatrix

# The relative error of converting a risk to log odds and back is below this.
_ROUND_TRIP_TOLERANCE = 1e-14
# Above a risk of 0.999 the tolerance shrinks, so that it cannot undo a real change near 1.
_COMPLEMENT_FACTOR = 1e3


def apply_to_table(
    inputs: ApplyInputs, table: Table, source: str
) -> tuple[dict[str, Floats], list[Note]]:
    """Return the risks that `inputs` give `table`, named `source`, by output column; and notes."""
    if isinstance(inputs, ModelInputs):
        risks = inputs.read_risks(table, source)
        columns = {
            item.name: item.risk if item.log_odds is None else to_distinct_risks(item.log_odds)
            for item in risks.predictions
        }
        return columns, [*risks.notes, *build_missing_predictor_notes(risks)]
    if isinstance(inputs, ClassInputs):
        return _apply_class_update(inputs, table, source)
    prediction, covariates, is_extrapolated, notes = inputs.read_rows(table, source)
    horizons = split_recalibrator_by_horizon(inputs.recalibrator)
    results = [apply_recalibrator(horizon, prediction, covariates) for horizon in horizons]
    updated, update_notes = results[-1]
    if missing_count := int(np.count_nonzero(np.isnan(updated.risk) & ~is_extrapolated)):
        notes.append(build_missing_input_note(missing_count))
    notes = [*list_rejection_notes(inputs.recalibrator), *notes, *update_notes]
    names = list_output_columns(inputs.recalibrator, prediction.name)
    return {name: item.risk for name, (item, _) in zip(names, results, strict=True)}, notes


def _apply_class_update(
    inputs: ClassInputs, table: Table, source: str
) -> tuple[dict[str, Floats], list[Note]]:
    columns = inputs.read_columns(table, source)
    probabilities, notes = inputs.parse_probabilities(columns)
    updated = inputs.recalibrator.class_update(probabilities)
    if missing_count := int(np.count_nonzero(np.isnan(updated[0]))):
        notes.append(build_missing_input_note(missing_count))
    risks = dict(zip((column.name + UPDATED_SUFFIX for column in columns), updated, strict=True))
    return risks, [*list_rejection_notes(inputs.recalibrator), *notes]


def list_rejection_notes(recalibrator: Recalibrator) -> list[Note]:
    """Return a warning if `recalibrate` rejected `recalibrator`, and otherwise no note."""
    if reason := recalibrator.rejection_reason:
        return [Note("update_rejected", f"This update was rejected, because {reason}.", "warning")]
    return []


def apply_recalibrator(
    recalibrator: Recalibrator, prediction: Prediction, covariates: TermMatrix | None
) -> tuple[Prediction, list[Note]]:
    """Return `prediction` updated by `recalibrator`: NaN where it or `covariates` are missing."""
    log_odds = prediction.log_odds
    if log_odds is None:
        log_odds = apply_blockwise(logit, prediction.risk)
    log_odds = np.clip(log_odds, recalibrator.floor, recalibrator.ceiling)
    updated = build_updated_prediction(prediction, recalibrator.update(log_odds, covariates))
    infinite_count = int(np.count_nonzero(np.isinf(log_odds)))
    return updated, [build_unseen_extremes_note(infinite_count)] if infinite_count else []


def build_updated_prediction(original: Prediction, log_odds: Floats) -> Prediction:
    """Return the prediction with the updated `log_odds`, named after `original`."""
    risk = to_distinct_risks(log_odds)
    # Where nothing changed, rounding must not move a risk that lies on a threshold.
    for block in iter_block_slices(len(risk)):
        new, old = risk[block], original.risk[block]
        tolerance = _ROUND_TRIP_TOLERANCE * minimum(new, _COMPLEMENT_FACTOR * (1 - new))
        np.copyto(new, old, where=np.abs(new - old) < tolerance)
    return Prediction(f"{original.name}{UPDATED_SUFFIX}", risk, log_odds)
