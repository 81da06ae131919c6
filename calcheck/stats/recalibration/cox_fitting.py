"""Fitting the Cox update, and refitting it in folds and in bootstrap samples."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from calcheck.stats.arrays import Floats, Ints, minimum
from calcheck.stats.estimate import Estimate
from calcheck.stats.intervals import compute_wald_interval
from calcheck.stats.measures.survival import compute_log_hazard
from calcheck.stats.numerics import expit
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.recalibration.cox import CoxUpdate
from calcheck.stats.recalibration.refitting import Refitter, build_row_sort_keys
from calcheck.stats.recalibration.update import BOUNDARY_LOG_ODDS, build_row_table
from calcheck.stats.resampling import ResamplingBlocks
from calcheck.stats.sample import Sample
from calcheck.stats.survival.breslow import BreslowModel
from calcheck.stats.undefined import UndefinedError, UndefinedReason

# With more rows, a bootstrap slope is one Newton step from the fit to all of them.
_MAX_ITERATED_ROWS = 20_000
# Narrow bins that make the cost of scoring a bootstrap refit independent of the rows.
_BIN_COUNT = 512


class CoxProcedure:
    """The Cox update of `sample`, which holds the last of `horizons`.

    With competing events the hazard is that of the subdistribution (Fine and Gray 1999).
    Constructing it fits it, and raises `UndefinedError` without a finite and positive slope.
    """

    def __init__(self, sample: Sample, horizons: Sequence[float]) -> None:
        assert isinstance(sample.outcome, CensoredOutcome)
        self.sample, self._outcome, self.horizons = sample, sample.outcome, sorted(horizons)
        self.log_odds = sample.table.log_odds[sample.prediction_index]
        score = compute_log_hazard(self.log_odds)
        self._mean_score = sample.sampling.compute_mean(score)
        self._covariate = score - self._mean_score
        self._weight = sample.sampling.apply_weights(np.ones(len(score)))
        self._model = BreslowModel(self._outcome, self._covariate, self._weight)
        self._fit = self._model.fit()
        self.update = self._build_update(self._model, self._fit.coefficient)
        self._refits: dict[bytes, CoxUpdate | None] = {}

    def estimate_slope(self, confidence_level: float) -> Estimate:
        """Return the slope with Wald limits at `confidence_level`.

        The variance is robust under weights, repeated rows or competing events.
        """
        fit, sampling = self._fit, self.sample.sampling
        if sampling.has_dominant_row:
            return Estimate.from_values(fit.coefficient)
        error = fit.information**-0.5
        if not sampling.is_simple or self._outcome.is_competing.any():
            influence = fit.scores * (sampling.total_weight / fit.information)
            error = sampling.compute_standard_error(influence)
        design = sampling.bind_outcome(self._outcome.is_event)
        margin = design.compute_critical_value(confidence_level) * error
        return compute_wald_interval(fit.coefficient, margin)

    def assign_blocks(self, rng: np.random.Generator) -> ResamplingBlocks:
        """Return the patients in resampling blocks, which `rng` draws."""
        keys = [*build_row_sort_keys(self.sample, None), self._outcome.time]
        return ResamplingBlocks.assign_patients(self.sample.sampling, keys, rng)

    def refit(self, blocks: ResamplingBlocks, counts: Ints, *, is_fold: bool) -> CoxUpdate | None:
        """Return the update from `counts` of each of `blocks`, or None if there is none.

        The horizons share each refit, so `blocks` must be the same in every call. Unless
        `is_fold`, the slope of a large sample is approximated.
        """
        if (key := counts.tobytes()) not in self._refits:
            self._refits[key], weight = None, self._weight * counts[blocks.block_index]
            is_exact = is_fold or len(weight) <= _MAX_ITERATED_ROWS
            with suppress(UndefinedError):
                self._refits[key] = (
                    self._fit_exactly(weight) if is_exact else self._take_newton_step(weight)
                )
        return self._refits[key]

    def _fit_exactly(self, weight: Floats) -> CoxUpdate:
        rows = np.flatnonzero(weight)
        model = BreslowModel(self._outcome.select_rows(rows), self._covariate[rows], weight[rows])
        return self._build_update(model, model.fit(self._fit.coefficient).coefficient)

    def _take_newton_step(self, weight: Floats) -> CoxUpdate:
        self._model.set_weights(weight)
        step = float(weight @ self._fit.scores) / self._fit.information
        return self._build_update(self._model, self._fit.coefficient + step)

    def _build_update(self, model: BreslowModel, slope: float) -> CoxUpdate:
        if slope <= 0:
            raise UndefinedError(UndefinedReason.REVERSED)
        survival = np.exp(-model.estimate_baseline_hazard(slope, np.array(self.horizons)))
        if not 0 < survival[-1] < 1:
            raise UndefinedError(UndefinedReason.NO_CONVERGENCE)
        return CoxUpdate(
            {
                "b": slope,
                "mean_score": self._mean_score,
                "at": list(self.horizons),
                "baseline_survival": survival.tolist(),
            }
        )


class CoxRefitter(Refitter):
    """Refits `procedure` in resamples of `blocks` drawn by `rng`, for the horizon at `index`.

    `sample` holds the original risks and the outcome at that horizon. `brier_scores` collects the
    score of the original rows under each bootstrap refit, or NaN where there is none.
    """

    def __init__(
        self,
        procedure: CoxProcedure,
        index: int,
        sample: Sample,
        blocks: ResamplingBlocks,
        rng: np.random.Generator,
    ) -> None:
        self._procedure, self._index = procedure, index
        self.brier_scores: list[float] = []
        # The update's input is the risk at the last horizon, with this horizon's outcome weights.
        inputs, rows = procedure.sample, build_row_table(sample, None)
        events, total = (
            np.asarray(np.bincount(inputs.prediction_index, weight), float)
            for weight in (rows.events, rows.total)
        )
        table = replace(inputs.table, events=events, total=total)
        super().__init__(
            sample, table.merge_bins(table.compute_bin_starts(_BIN_COUNT)), blocks, rng
        )

    @property
    def updates_own_risks(self) -> bool:
        """Whether this is the last horizon."""
        return self._index == len(self._procedure.horizons) - 1

    def predict_out_of_fold(self, fold_count: int) -> Floats:
        """Return each row's log odds under the update fitted without its fold, of `fold_count`."""
        return self._blocks.predict_out_of_fold(fold_count, self._predict_fold)

    def _predict_fold(self, counts: Ints, rows: Ints) -> Floats:
        if (update := self._refit(counts, is_fold=True)) is None:
            self.failed_fold_count += 1
            return self._sample.table.log_odds[self._sample.prediction_index[rows]]
        return update(self._procedure.log_odds[rows])

    def _predict_resample(self, counts: Ints, resample_index: int) -> Floats | None:
        if (update := self._refit(counts, is_fold=False)) is None:
            self.brier_scores.append(np.nan)
            return None
        table, log_odds = self._table, update(self._table.log_odds)
        losses = table.events @ expit(-log_odds) ** 2 + table.non_events @ expit(log_odds) ** 2
        self.brier_scores.append(float(losses / table.total.sum()))
        # The log odds grow exponentially with the score, which would need too many bins.
        return minimum(log_odds, BOUNDARY_LOG_ODDS)

    def _refit(self, counts: Ints, *, is_fold: bool) -> CoxUpdate | None:
        """Return the refit at this horizon, or None if it fails or has no event by then."""
        if (refit := self._procedure.refit(self._blocks, counts, is_fold=is_fold)) is None:
            return None
        update = refit.split_by_horizon()[self._index]
        return update if update.formula.baseline_survival < 1 else None
