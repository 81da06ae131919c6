"""Fitting updates on the outcomes known at each date, and the risks that each policy then gives."""

from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

import numpy as np

from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.dates import Days
from calcheck.cohort.columns.prediction import Prediction
from calcheck.pipeline.monitor.chart_input import ChartInput, reweight_chart_input
from calcheck.pipeline.monitor.drift_alarms import find_drift_alarms
from calcheck.pipeline.monitor.periods import build_calendar, parse_date_range
from calcheck.pipeline.recalibrate.apply import build_updated_prediction
from calcheck.pipeline.recalibrate.fitting import build_procedure
from calcheck.pipeline.recalibrate.replay_checks import compute_delay_days
from calcheck.progress import track_progress
from calcheck.results.replay import MIN_OUTCOME_COUNT, TARGET_OUTCOME_COUNT, PolicyUpdate
from calcheck.settings.fields import Settings
from calcheck.stats.arrays import Floats, Ints
from calcheck.stats.numerics import logit
from calcheck.stats.recalibration.cox_fitting import CoxProcedure
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.stats.recalibration.update import Update, build_training_table, get_boundary_log_odds
from calcheck.stats.sample import Sample
from calcheck.stats.undefined import UndefinedError

# Geometric growth keeps the search for a window linear in its rows.
_WINDOW_GROWTH = 1.2
# Likewise, the charts are run on 4, 16, 64, ... periods until they signal.
_CHART_GROWTH = 4
_ONE_DAY = np.timedelta64(1, "D")


class DatedUpdate(NamedTuple):
    """An `update` for the rows from `period_index` on, with the log odds `bounds` of its fit."""

    period_index: int
    update: Update
    bounds: tuple[float | None, float | None]
    record: PolicyUpdate


class History:
    """The rows of a cohort in date order, with the number known at the start of each period."""

    def __init__(self, cohort: Cohort, covariates: TermMatrix | None, settings: Settings) -> None:
        assert cohort.timeline
        self._cohort, self._covariates, self._settings = cohort, covariates, settings
        self._timeline, (self._original,) = cohort.timeline, cohort.predictions
        self.calendar = build_calendar(cohort.timeline, settings.every)
        self.period_index = self.calendar.find_period_indices(cohort.timeline.days)
        self.period_count = int(self.period_index.max()) + 1
        self._order = np.argsort(cohort.timeline.days, kind="stable")
        days, edges = cohort.timeline.days[self._order], self.calendar.edges
        self._days, self._starts = days, np.searchsorted(days, edges)
        self._cutoffs = self._round_down(edges - compute_delay_days(settings) * _ONE_DAY)
        self._known_counts = np.searchsorted(days, self._cutoffs)
        log_odds = self._original.log_odds
        self._log_odds = logit(self._original.risk) if log_odds is None else log_odds
        self.failed_count = 0

    def fit_scheduled_updates(self) -> list[DatedUpdate]:
        """Return the update at the start of each period that has rows, where one can be fitted."""
        indices = np.flatnonzero(np.diff(self._starts)).tolist()
        return list(filter(None, map(self._fit_update, track_progress(indices, "Updates"))))

    def iter_alarm_updates(self, scheduled: list[DatedUpdate]) -> Iterator[DatedUpdate]:
        """Yield those of `scheduled` that first follow an alarm on the risks then in use."""
        current = None
        while (index := self._find_alarm_period(current)) is not None:
            current = next((item for item in scheduled if item.period_index >= index), None)
            if current is None:
                return
            yield current

    def predict(self, updates: list[DatedUpdate]) -> Prediction:
        """Return each row's risk under the latest of `updates` at its date."""
        if not updates:
            return self._original
        risk, log_odds = self._original.risk.copy(), self._log_odds.copy()
        bounds = [*(self._starts[item.period_index] for item in updates), len(risk)]
        for item, start, stop in zip(updates, bounds, bounds[1:], strict=False):
            rows = self._order[start:stop]
            updated = self._apply_update(item, rows)
            risk[rows], log_odds[rows] = updated.risk, updated.log_odds
        return Prediction(self._original.name, risk, self._replace_infinite(log_odds))

    def _replace_infinite(self, log_odds: Floats) -> Floats:
        """Give risks of 0 and 1 the finite log odds that they have without any update."""
        if (is_infinite := np.isinf(log_odds)).any():
            sample = self._cohort.to_sample(self._original)
            log_odds[is_infinite] = sample.table.log_odds[sample.prediction_index[is_infinite]]
        return log_odds

    def _round_down(self, days: Days) -> Days:
        """Return the start of the unit of the dates that contains each of `days`.

        A row dated only by its month could be from that month's last day.
        """
        if self._timeline.resolution == "day":
            return days
        edges = build_calendar(self._timeline, self._timeline.resolution).edges
        return edges[np.maximum(np.searchsorted(edges, days, "right") - 1, 0)]

    def _find_window_start(self, period_index: int) -> int | None:
        """Return the first period of the training window, or None if too few outcomes are known."""
        stop = self._known_counts[period_index]
        whole_count = int(self.calendar.find_period_indices(self._cutoffs[[period_index]])[0])
        length = 1
        while True:
            first = max(whole_count - length, 0)
            rows, count = self._order[self._starts[first] : stop], 0.0
            if len(rows):
                design = self._cohort.design.select_rows(rows)
                count = min(design.count_effective_by_outcome(self._cohort.outcome.is_event[rows]))
            if count >= TARGET_OUTCOME_COUNT or first == 0:
                return first if count >= MIN_OUTCOME_COUNT else None
            length = ceil(length * _WINDOW_GROWTH)

    def _fit_update(self, period_index: int) -> DatedUpdate | None:
        if (first := self._find_window_start(period_index)) is None:
            return None
        rows = self._order[self._starts[first] : self._known_counts[period_index]]
        sample = self._cohort.to_sample(self._original, rows)
        try:
            update = self._fit_sample(sample, rows) if sample.outcome.is_estimable else None
        except UndefinedError:
            update = None
        if update is None:
            self.failed_count += 1
            return None
        record = PolicyUpdate(
            date=str(self.calendar.edges[period_index]),
            fitted_from=str(self.calendar.edges[first]),
            fitted_until=str(self._cutoffs[period_index] - _ONE_DAY),
            n=sample.design.expanded_row_count,
        )
        return DatedUpdate(period_index, update, get_boundary_log_odds(sample.table), record)

    def _fit_sample(self, sample: Sample, rows: Ints) -> Update:
        if self._settings.method == "cox":
            return CoxProcedure(sample, self._settings.at).update
        procedure = build_procedure(self._cohort, sample, self._settings)
        return procedure(build_training_table(sample, self._select_covariates(rows)))

    def _select_covariates(self, rows: Ints) -> TermMatrix | None:
        return None if self._covariates is None else self._covariates[rows]

    def _apply_update(self, item: DatedUpdate | None, rows: Ints) -> Prediction:
        original = self._original.select_rows(rows)
        if item is None:
            return original
        log_odds = np.clip(self._log_odds[rows], *item.bounds)
        updated = item.update(log_odds, self._select_covariates(rows))
        return build_updated_prediction(original, updated)

    def _find_alarm_period(self, current: DatedUpdate | None) -> int | None:
        """Return the first period by whose start the risks of `current` are known to have alarmed.

        A signal depends only on the rows up to its date, so one run covers many periods.
        """
        first, length = current.period_index if current else 0, 1
        while first + length < self.period_count:
            length *= _CHART_GROWTH
            last = min(first + length, self.period_count - 1)
            rows = slice(self._starts[first], self._known_counts[last])
            if (day := self._find_signal_day(current, rows)) is not None:
                return int(np.searchsorted(self._cutoffs, day, "right"))
        return None

    def _find_signal_day(self, current: DatedUpdate | None, span: slice) -> np.datetime64 | None:
        if not len(rows := self._order[span]):
            return None
        cohort, prediction = self._cohort, self._apply_update(current, rows)
        outcome, design = cohort.outcome.select_rows(rows), cohort.design.select_rows(rows)
        sample = Sample.from_arrays(outcome, prediction.risk, design, prediction.log_odds)
        chart_input = reweight_chart_input(
            ChartInput(sample, self._days[span], self._timeline.resolution)
        )
        alarms = find_drift_alarms(chart_input, self._settings, []).alarms
        ranges = filter(None, (parse_date_range(alarm.time) for alarm in alarms))
        return min((date_range.start for date_range in ranges), default=None)
