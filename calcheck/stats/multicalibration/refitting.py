"""Repeating the whole multicalibration search in folds."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from calcheck.progress import track_progress
from calcheck.stats.arrays import Floats, Ints, as_array
from calcheck.stats.multicalibration.regression import OffsetRegression
from calcheck.stats.multicalibration.selection import SelectedModel, TermSelector
from calcheck.stats.numerics import MIN_PARALLEL_SIZE
from calcheck.stats.recalibration.refitting import Refitter
from calcheck.stats.recalibration.update import build_row_table
from calcheck.stats.resampling import ResamplingBlocks
from calcheck.stats.sample import Sample
from calcheck.stats.undefined import UndefinedError


class SearchRefitter(Refitter):
    """Runs `selector` in each fold of `sample`, and refits the folds' terms in bootstrap samples.

    A search of a bootstrap sample would take its duplicated rows for evidence. So each resample
    takes the terms of one fold in turn, and the refits vary in both terms and coefficients.
    """

    def __init__(
        self,
        sample: Sample,
        selector: TermSelector,
        rng: np.random.Generator,
        blocks: ResamplingBlocks | None = None,
    ) -> None:
        keys = [feature.values for feature in selector.features]
        blocks = blocks or ResamplingBlocks.assign_patients(
            sample.design, [sample.get_outcome_values(), *keys], rng
        )
        super().__init__(sample, build_row_table(sample, None), blocks, rng)
        self._selector = selector
        self._fold_models: list[SelectedModel] = []

    def predict_out_of_fold(self, fold_count: int) -> Floats:
        """Return each row's log odds under the model selected without its fold, of `fold_count`."""
        counts, held_out = zip(*self._blocks.iter_folds(fold_count), strict=True)
        log_odds = self._table.log_odds.copy()
        with ThreadPoolExecutor(2 if len(log_odds) >= MIN_PARALLEL_SIZE else 1) as executor:
            models = executor.map(self._select_model, counts)
            for rows in track_progress(held_out, "Searches"):
                if (model := next(models)) is None:
                    self.failed_fold_count += 1
                    continue
                self._fold_models.append(model)
                log_odds[rows] += model.coefficients @ self._selector.build_columns(model)[:, rows]
        return log_odds

    def _select_model(self, counts: Ints) -> SelectedModel | None:
        try:
            return self._selector.select_model(self._compute_multiplier(counts))
        except UndefinedError:
            return None

    def _predict_resample(self, counts: Ints, resample_index: int) -> Floats | None:
        if not self._fold_models:
            return None
        model = self._fold_models[resample_index % len(self._fold_models)]
        if not len(model.coefficients):
            return self._table.log_odds
        rows = self._selector.rows.scale_weights(self._compute_multiplier(counts))
        columns = self._selector.build_columns(model)
        try:
            return OffsetRegression.fit(rows, columns, model.coefficients).log_odds
        except UndefinedError:
            return None

    def _compute_multiplier(self, counts: Ints) -> Floats:
        """Return each row's multiple of its weight, where each block is drawn `counts` times."""
        multiplier, table = counts.astype(float).take(self._blocks.block_index), self._table
        if self._sample.design.known_rate:
            multiplier[self._sample.outcome.is_event] *= self._compute_event_factor(
                multiplier * table.non_events, multiplier * table.events
            )
        return as_array(multiplier)
