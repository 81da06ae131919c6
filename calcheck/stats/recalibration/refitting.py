"""Refitting an update procedure in resamples, to evaluate it on rows that did not fit it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np

from calcheck.progress import track_progress
from calcheck.stats.arrays import Floats, Ints, Mask, as_array
from calcheck.stats.curves.design_effects import scale_to_effective_counts
from calcheck.stats.estimate import Estimate
from calcheck.stats.numerics import MIN_PARALLEL_SIZE, expit
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.recalibration.procedure import UpdateProcedure
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.stats.recalibration.update import NO_UPDATE, Update, build_row_table
from calcheck.stats.resampling import ResamplingBlocks
from calcheck.stats.sample import Sample
from calcheck.stats.undefined import UndefinedError

type _ResampleWeights = Callable[[Ints], Floats]
"""Maps each block's count in a resample to two rows: the weights of non-events and of events."""

# Refitting on about this many narrow bins makes a resample's cost independent of the rows.
_BIN_COUNT = 512
# Bins of 0.02 in log odds move no risk by more than half a percentage point.
_BINS_PER_LOG_ODDS = 50
# Summing more rows than this takes longer than summing a table of every bin in every block.
_MIN_TABULATED_ROWS = 100_000
# Each thread holds a resample in memory.
_THREAD_COUNT = 2
# The standard deviation of fewer values is itself uncertain by a quarter or more.
_MIN_REFIT_COUNT = 10


class Refitter(ABC):
    """Refits an update of `sample` in folds and in bootstrap samples of `blocks`, drawn by `rng`.

    Bootstrap refits are assessed on `table`. Where a fold has no fit the model is left as it is,
    as a user would have to leave it.
    """

    def __init__(
        self,
        sample: Sample,
        table: PredictionTable,
        blocks: ResamplingBlocks,
        rng: np.random.Generator,
    ) -> None:
        self._sample, self._table, self._blocks, self._rng = sample, table, blocks, rng
        self.failed_fold_count = 0

    @property
    def updates_own_risks(self) -> bool:
        """Whether the update's input is the sample's own risks, and not another horizon's."""
        return True

    @abstractmethod
    def predict_out_of_fold(self, fold_count: int) -> Floats:
        """Return each row's log odds under the update fitted without its fold, of `fold_count`."""

    def compute_within_fold_changes(
        self, fold_count: int, log_odds: Floats, measure: Callable[[Sample], Floats]
    ) -> Floats | None:
        """Return the mean change in `measure` under `log_odds` within `fold_count` folds."""
        pairs = (
            (before, Sample.from_arrays(before.outcome, expit(new), before.sampling, new))
            for _, rows in self._blocks.iter_folds(fold_count)
            for before, new in [(self._sample.select_rows(rows), log_odds[rows])]
        )
        return compute_within_fold_changes(pairs, measure)

    def iter_bootstrap_refits(self, resample_count: int) -> Iterator[Sample]:
        """Yield the original rows under the update from each of `resample_count` resamples."""
        draws = self._blocks.iter_bootstrap_counts(resample_count, self._rng)
        indices = range(resample_count)
        if len(self._table) < MIN_PARALLEL_SIZE:
            return filter(None, map(self._apply_refit, draws, indices, strict=True))
        with ThreadPoolExecutor(_THREAD_COUNT) as executor:
            # `map` takes all the draws at once, so its results are what shows the progress.
            refits = executor.map(self._apply_refit, draws, indices)
            return filter(None, [next(refits) for _ in track_progress(indices, "Resamples")])

    def _apply_refit(self, counts: Ints, resample_index: int) -> Sample | None:
        if (log_odds := self._predict_resample(counts, resample_index)) is None:
            return None
        bins = bin_by_log_odds(self._table, log_odds)
        kish_effect = self._sample.design.total_weight / self._sample.design.effective_patient_count
        return Sample.from_table(scale_to_effective_counts(bins, kish_effect))

    @abstractmethod
    def _predict_resample(self, counts: Ints, resample_index: int) -> Floats | None:
        """Return the log odds of the table after a refit with block `counts`; None without one."""

    def _compute_event_factor(self, non_events: Floats, events: Floats) -> float:
        """Return the factor on `events` that gives a resample the known prevalence, if any."""
        if (rate := self._sample.design.known_rate) and events.any():
            return float(rate / (1 - rate) * non_events.sum() / events.sum())
        return 1


class ProcedureRefitter(Refitter):
    """Refits the `fitted` procedure and its update to `sample` and `covariates`."""

    def __init__(
        self,
        sample: Sample,
        covariates: TermMatrix | None,
        fitted: tuple[UpdateProcedure, Update],
        rng: np.random.Generator,
        blocks: ResamplingBlocks | None = None,
    ) -> None:
        self._covariates, (self._procedure, self._update) = covariates, fitted
        blocks = blocks or ResamplingBlocks.assign_patients(
            sample.design, build_row_sort_keys(sample, covariates), rng
        )
        table, self._compute_weights = (
            _prepare_binned_resampling(sample, blocks)
            if covariates is None
            else _prepare_row_resampling(build_row_table(sample, covariates), blocks)
        )
        super().__init__(sample, table, blocks, rng)

    def predict_out_of_fold(self, fold_count: int) -> Floats:
        """Return each row's log odds under the update fitted without its fold, of `fold_count`."""
        return self._blocks.predict_out_of_fold(fold_count, self._predict_fold)

    def _predict_resample(self, counts: Ints, resample_index: int) -> Floats | None:
        update = self._refit(counts)
        return None if update is None else update(self._table.log_odds, self._covariates)

    def _predict_fold(self, counts: Ints, rows: Ints) -> Floats:
        update = self._refit(counts)
        if update is None:
            self.failed_fold_count += 1
            update = NO_UPDATE
        log_odds = self._sample.table.log_odds[self._sample.prediction_index[rows]]
        return update(log_odds, None if self._covariates is None else self._covariates[rows])

    def _refit(self, counts: Ints) -> Update | None:
        non_events, events = self._compute_weights(counts)
        events *= self._compute_event_factor(non_events, events)
        total = events + non_events
        with suppress(UndefinedError):
            resample = replace(self._table, events=events, total=total)[total > 0]
            return self._procedure.refit(resample, self._update)
        return None


def _prepare_binned_resampling(
    sample: Sample, blocks: ResamplingBlocks
) -> tuple[PredictionTable, _ResampleWeights]:
    starts, design = sample.table.compute_bin_starts(_BIN_COUNT), sample.design
    cell, cell_count = sample.assign_cells(sample.assign_bins(starts)).astype(int), 2 * len(starts)

    def sum_rows(counts: Ints) -> Floats:
        weight = design.apply_weights(counts.astype(float)[blocks.block_index])
        return np.asarray(np.bincount(cell, weight, cell_count), float)

    sum_cells: Callable[[Ints], Floats] = sum_rows
    if design.row_count > _MIN_TABULATED_ROWS:
        pairs = cell * blocks.block_count + blocks.block_index
        table = np.bincount(pairs, design.weight, cell_count * blocks.block_count)
        sum_cells = table.reshape(cell_count, blocks.block_count).astype(float).dot
    return sample.table.merge_bins(starts), lambda counts: sum_cells(counts).reshape(-1, 2).T


def _prepare_row_resampling(
    rows: PredictionTable, blocks: ResamplingBlocks
) -> tuple[PredictionTable, _ResampleWeights]:
    weights = np.array([rows.non_events, rows.events])
    return rows, lambda counts: weights * counts.astype(float).take(blocks.block_index)


def build_row_sort_keys(
    sample: Sample, covariates: TermMatrix | None
) -> list[Floats | Ints | Mask]:
    """Return the columns of `sample` and `covariates` that order patients for block assignment."""
    terms = () if covariates is None else covariates.iter_dense_terms()
    return [sample.prediction_index, sample.get_outcome_values(), *terms]


def compute_within_fold_changes(
    folds: Iterable[tuple[Sample, Sample]], measure: Callable[[Sample], Floats]
) -> Floats | None:
    """Return the mean change in `measure` over `folds`, each a sample before and after.

    Pooling the folds would also rank rows by the differences between their updates
    (Forman and Scholz 2010). Each fold counts by its pairs of an event and a non-event.
    """
    changes, pair_counts = [], []
    for before, after in folds:
        if before.has_both_outcomes:
            changes.append(measure(after) - measure(before))
            non_event_count = before.design.expanded_row_count - before.event_count
            pair_counts.append(before.event_count * float(non_event_count))
    if not changes:
        return None
    # A measure that some folds lack is averaged over the others.
    mean = np.ma.average(np.ma.masked_invalid(changes), axis=0, weights=pair_counts)
    return as_array(np.ma.filled(mean, np.nan))


def extend_limits_to_refits(value: Estimate, refits: Floats, critical_value: float) -> Estimate:
    """Return the cross-validated `value`, with limits that also cover its bootstrap `refits`.

    Pooled out-of-fold predictions look calibrated however poorly the update is estimated. The
    refits, assessed on the original rows, show that error. Their normal interval at
    `critical_value` (Efron and Tibshirani 1993) is clipped to their range and joined to the
    measure's own, by calcheck's own unpublished method. With too few refits there are no limits.
    """
    if value.lower is None or value.upper is None:
        return value
    refits = refits[np.isfinite(refits)]
    if len(refits) < _MIN_REFIT_COUNT:
        return Estimate(value.estimate)
    margin = critical_value * refits.std(ddof=1)
    low = max(float(refits.mean() - margin), float(refits.min()))
    high = min(float(refits.mean() + margin), float(refits.max()))
    return Estimate(value.estimate, min(value.lower, low), max(value.upper, high))


def add_refit_variance(
    change: Estimate, refit_scores: Floats, critical_value: float, fold_count: int
) -> Estimate:
    """Widen the cross-validated `change` in a proper score by the variance of fitting the update.

    Each row is scored in its own fold and trains the others, so the change has a second-order
    term in pairs of rows. The sandwich variance counts each pair in one order only, and so holds
    half of that term's variance (Hoeffding 1948). For a likelihood fit, the other half is twice
    the variance of `refit_scores`: the score of the original rows under each bootstrap refit.
    It dominates where the update is near the identity, and is scaled up because a fit omits one
    of `fold_count` folds. `critical_value` is the interval's. Too few refits give no limits.
    """
    if change.estimate is None or change.lower is None or change.upper is None:
        return change
    refit_scores = refit_scores[np.isfinite(refit_scores)]
    if len(refit_scores) < _MIN_REFIT_COUNT:
        return Estimate(change.estimate)
    margin = critical_value * np.sqrt(2 * refit_scores.var(ddof=1) * fold_count / (fold_count - 1))
    below, above = np.hypot(
        [change.estimate - change.lower, change.upper - change.estimate], margin
    )
    return Estimate.from_values(change.estimate, change.estimate - below, change.estimate + above)


def bin_by_log_odds(table: PredictionTable, log_odds: Floats) -> PredictionTable:
    """Return `table` under the new `log_odds`, in narrow ascending bins."""
    bin_index = np.rint((log_odds - log_odds.min()) * _BINS_PER_LOG_ODDS).astype(int)
    columns = table.total, table.total * log_odds, table.events
    sums = np.array([np.bincount(bin_index, column) for column in columns], float)
    total, log_odds_total, events = sums.compress(sums[0] > 0, axis=1)
    return PredictionTable(expit(log_odds_total / total), log_odds_total / total, events, total)
