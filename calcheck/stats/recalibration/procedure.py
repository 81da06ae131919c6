"""The whole updating procedure, which resampling repeats: one method, or a choice of several."""

from collections.abc import Sequence

from calcheck.stats.measures.weak_calibration import compute_design_effect
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.recalibration.registry import UPDATE_METHODS
from calcheck.stats.recalibration.selection import (
    CANDIDATE_METHODS,
    CandidateFit,
    fit_candidates,
    select_best_update,
)
from calcheck.stats.recalibration.update import Update
from calcheck.stats.sample import Sample

AUTO_METHOD = "auto"


def get_candidate_methods(method: str) -> Sequence[type[Update]]:
    """Return the update classes that a procedure for `method` fits to a single target."""
    if method == AUTO_METHOD:
        return CANDIDATE_METHODS
    return [UPDATE_METHODS[method]] if method in UPDATE_METHODS else []


class UpdateProcedure:
    """Fits an update to a sample, or to any resample of it, with the sample's design effect."""

    def __init__(
        self, method: str, sample: Sample, *, knot_count: int, design_effect: float | None = None
    ) -> None:
        self._method, self._knot_count = method, knot_count
        is_auto = method == AUTO_METHOD
        self._design_effect = design_effect or (compute_design_effect(sample) if is_auto else 1)

    def __call__(self, table: PredictionTable) -> Update:
        """Return the update fitted to `table`."""
        return self.fit(table)[0]

    def refit(self, table: PredictionTable, fitted: Update) -> Update:
        """Return the update for the resample `table`, given the one `fitted` to all rows."""
        if self._method == AUTO_METHOD:
            return self(table)
        return fitted.refit(table, knot_count=self._knot_count)

    def fit(self, table: PredictionTable) -> tuple[Update, list[CandidateFit]]:
        """Return the update for `table`, and the candidates if it was selected automatically."""
        if self._method != AUTO_METHOD:
            return UPDATE_METHODS[self._method].fit(table, knot_count=self._knot_count), []
        fits = fit_candidates(table, knot_count=self._knot_count, design_effect=self._design_effect)
        return select_best_update(fits), fits
