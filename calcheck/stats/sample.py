"""One model's rows, sorted once into distinct predictions."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce

import numpy as np

from calcheck.stats.arrays import Floats, Ints, Mask, as_array
from calcheck.stats.design import Design
from calcheck.stats.influence import ByOutcome, Linearised
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.outcomes.counted import CountedDesign
from calcheck.stats.prediction_table import (
    PredictionTable,
    compute_dense_ranks,
    compute_finite_log_odds,
    tabulate_unweighted,
)
from calcheck.stats.undefined import UndefinedError, UndefinedReason


@dataclass(frozen=True)
class Sample:
    """Rows in their original order, with the `table` of their distinct predictions.

    Measures work on `table`, and the sample maps their influences back to the rows. `sampling` is
    how the rows were drawn, and `design` adds what the outcome type implies, such as censoring.
    """

    outcome: Outcome
    risk: Floats
    sampling: Design
    design: Design
    table: PredictionTable
    get_prediction_index: Callable[[], Ints]

    @classmethod
    def from_arrays(
        cls, outcome: Outcome, risk: Floats, sampling: Design, log_odds: Floats | None = None
    ) -> Sample:
        """Return the sample of `outcome` and `risk` under the `sampling` design.

        If `log_odds` are given, they distinguish predictions that round to a risk of 1.
        """
        design = outcome.build_design(sampling)
        if design.is_simple and design.weight is None and log_odds is None:
            # The index is rarely needed here, and costs three times as much as the sort.
            get_prediction_index = cache(lambda: compute_dense_ranks(risk)[1])
            table = tabulate_unweighted(risk, outcome.is_event)
            return cls(outcome, risk, sampling, design, table, get_prediction_index)
        first_rows, prediction_index = compute_dense_ranks(risk if log_odds is None else log_odds)
        risks = risk[first_rows]
        log_odds = compute_finite_log_odds(risks) if log_odds is None else log_odds[first_rows]
        weights = _sum_weights(prediction_index, outcome, design)
        table = PredictionTable(risks, log_odds, *weights)
        return cls(outcome, risk, sampling, design, table, lambda: prediction_index)

    @classmethod
    def from_table(cls, table: PredictionTable) -> Sample:
        """Return the sample in which the weights of `table` are patient counts."""
        weight = np.r_[table.events, table.non_events]
        rows = np.flatnonzero(weight > 0)
        prediction_index, design = rows % len(table), CountedDesign.from_counts(weight[rows])
        outcome, risk = Outcome(rows < len(table)), table.risk[prediction_index]
        return cls(outcome, risk, design, design, table, lambda: prediction_index)

    def with_outcome(self, outcome: Outcome) -> Sample:
        """Return the same predictions with another `outcome`, without sorting them again."""
        design = outcome.build_design(self.sampling)
        events, total = _sum_weights(self.prediction_index, outcome, design)
        table = replace(self.table, events=events, total=total)
        return replace(self, outcome=outcome, design=design, table=table)

    def select_rows(self, rows: Ints | Mask) -> Sample:
        """Return the sample of `rows` (indices or a mask), keeping their log odds."""
        log_odds = self.table.log_odds[self.prediction_index[rows]]
        outcome, sampling = self.outcome.select_rows(rows), self.sampling.select_rows(rows)
        return Sample.from_arrays(outcome, self.risk[rows], sampling, log_odds)

    @property
    def prediction_index(self) -> Ints:
        """The index of each row's prediction in `table`."""
        return self.get_prediction_index()

    @cached_property
    def count_table(self) -> PredictionTable:
        """`table` with unweighted counts of events and of rows."""
        if self.design.patient_weight is None:
            return self.table
        events, total = _sum_weights(self.prediction_index, self.outcome, self.sampling.unweighted)
        return replace(self.table, events=events, total=total)

    @cached_property
    def event_rate(self) -> float:
        """The weighted proportion of rows with the event."""
        return float(self.table.events.sum()) / self.design.total_weight

    @cached_property
    def mean_risk(self) -> float:
        """The weighted mean of the predictions."""
        return self.design.compute_baseline_mean(self.risk)

    @cached_property
    def event_count(self) -> int:
        """The number of rows with the event."""
        return int(self.count_table.events.sum())

    @property
    def has_both_outcomes(self) -> bool:
        """Whether there are events and non-events."""
        return bool(0 < self.table.events.sum() < self.table.total.sum())

    def require_both_outcomes(self) -> None:
        """Raise `UndefinedError` unless there are events and non-events."""
        if not self.has_both_outcomes:
            raise UndefinedError(UndefinedReason.ONE_OUTCOME)

    @property
    def rows_before(self) -> Floats:
        """The number of rows below each distinct prediction, then the total."""
        return self.count_table.rows_before

    def has_min_patients(self, min_count: int, start: int, stop: int) -> bool:
        """Return whether at least `min_count` patients have a row in `table[start:stop]`."""
        row_count, patient = self.rows_before[stop] - self.rows_before[start], self.sampling.patient
        max_ambiguous_count = (min_count - 1) * self._max_cluster_size
        if patient is None or not min_count <= row_count <= max_ambiguous_count:
            return bool(row_count >= min_count)
        return len(np.unique(patient[self.build_row_mask(slice(start, stop))])) >= min_count

    @cached_property
    def _max_cluster_size(self) -> int:
        patient = self.sampling.patient
        return 1 if patient is None else int(np.bincount(patient).max())

    def assign_bins(self, starts: Ints) -> Ints:
        """Return each row's bin index, for bins of `table` that begin at `starts` (first 0)."""
        sizes = np.diff(starts, append=len(self.table))
        return np.repeat(np.arange(len(starts), dtype=np.int16), sizes)[self.prediction_index]

    def assign_cells(self, bin_index: Ints) -> Ints:
        """Return each row's cell: 2 * `bin_index` for a non-event, and one more for an event."""
        return 2 * bin_index + self.outcome.is_event

    def build_row_mask(self, selection: slice) -> Mask:
        """Return the mask of the rows whose prediction lies in `table[selection]`."""
        index = self.prediction_index
        return as_array((index >= selection.start) & (index < selection.stop))

    def get_outcome_values(self) -> Floats:
        """Return each row's outcome as 1.0 or 0.0."""
        return self.outcome.is_event.astype(float)

    def expand_to_rows(self, values: ByOutcome, index: Ints | None = None) -> Floats:
        """Return each row's element of `values`, at `index` (by default, `prediction_index`)."""
        index = self.prediction_index if index is None else index
        is_event, result = self.outcome.is_event, values.non_event[index]
        result[is_event] = values.event[index[is_event]]
        return result

    def linearise(
        self, value: float, influence: Callable[[PredictionTable], ByOutcome]
    ) -> Linearised:
        """Return the statistic `value`, with an `influence` function that is applied by block."""
        return Linearised(value, lambda: map(influence, self.table.iter_blocks()))

    def estimate_mean(self, quantity: Callable[[PredictionTable], ByOutcome]) -> Linearised:
        """Return the weighted mean of `quantity`, a function of the prediction and outcome."""
        (total,) = self._sum_powers(map(quantity, self.table.iter_blocks()), 1)
        mean = total / self.design.total_weight
        return self.linearise(mean, lambda block: ByOutcome(*(y - mean for y in quantity(block))))

    def estimate_mean_by_outcome(self, event: float, non_event: float) -> Linearised:
        """Return the weighted mean of a quantity that equals `event` or `non_event` by outcome."""
        mean = self.event_rate * event + (1 - self.event_rate) * non_event
        centred = np.array([[event], [non_event]]) - mean
        return self.linearise(mean, lambda block: ByOutcome(*centred.repeat(len(block), axis=1)))

    def compute_standard_error(self, statistic: Linearised) -> float:
        """Return the sandwich standard error of `statistic`."""
        if not self.design.is_simple:
            influence = self.expand_to_rows(statistic.compute_influence())
            return self.design.compute_standard_error(influence)
        (sum_of_squares,) = self._sum_powers(statistic.iter_influence_blocks(), 2)
        return float(np.sqrt(sum_of_squares)) / self.design.total_weight

    def compute_error_and_skewness(self, statistic: Linearised) -> tuple[float, float]:
        """Return the sandwich standard error of `statistic`, and its skewness."""
        if not self.design.is_simple:
            influence = self.expand_to_rows(statistic.compute_influence())
            error = self.design.compute_standard_error(influence)
            return error, self.design.compute_skewness(influence)
        squares, cubes = self._sum_powers(statistic.iter_influence_blocks(), 2, 3)
        return (squares**0.5 / self.design.total_weight, cubes / squares**1.5 if squares else 0)

    def compute_bin_products(self, starts: Ints, values: ByOutcome) -> Floats:
        """Return the sandwich covariance of the totals of `values` in the bins at `starts`."""
        if self.design.is_simple:
            bins = self.table.sum_bins(starts)
            return np.diag(bins.events * values.event**2 + bins.non_events * values.non_event**2)
        bin_index = self.assign_bins(starts)
        row_values = self.expand_to_rows(values, bin_index)
        return self.design.compute_cell_products(bin_index, row_values, len(starts))

    def _sum_powers(self, value_blocks: Iterable[ByOutcome], *powers: int) -> list[float]:
        """Return the weighted sum over the rows of the values raised to each of `powers`."""
        sums = [0.0] * len(powers)
        for block, values in zip(self.table.iter_blocks(), value_blocks, strict=True):
            for weight, value in zip((block.events, block.non_events), values, strict=True):
                for index, power in enumerate(powers):
                    sums[index] += float(reduce(np.multiply, [value] * (power - 1), weight) @ value)
        return sums


def _sum_weights(index: Ints, outcome: Outcome, design: Design) -> tuple[Floats, Floats]:
    """Return the weight of the events, and of all rows, at each distinct prediction."""
    events = np.bincount(index, design.apply_weights(outcome.is_event))
    return np.asarray(events, float), np.asarray(np.bincount(index, design.weight), float)
