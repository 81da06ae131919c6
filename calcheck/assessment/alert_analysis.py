"""One model's alert measures on any subset of a cohort's rows, before the disclosure pass."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.prediction import Prediction
from calcheck.results.alerts import AlertMeasures
from calcheck.settings.durations import SECONDS_PER_DAY, parse_seconds
from calcheck.settings.fields import EstimationSettings, Settings
from calcheck.stats.alerts import ScoreSeries, build_score_series
from calcheck.stats.alerts_inference import (
    ClusteredEstimate,
    estimate_difference,
    estimate_median,
    estimate_proportion,
    estimate_rate,
)
from calcheck.stats.arrays import Floats, Ints
from calcheck.stats.encounters import encode_keys, find_run_starts


@dataclass(frozen=True, kw_only=True)
class ThresholdAlerts:
    """The alerts' rows and the events' lead times at one threshold, in the whole cohort."""

    rows: Ints
    lead_hours: Floats


@dataclass(frozen=True, kw_only=True)
class AlertAnalysis:
    """A `series` with each row's patient code and weight, and its alerts at each threshold."""

    series: ScoreSeries
    patient: Ints
    weight: Floats
    within_hours: float
    level: float
    by_threshold: dict[float, ThresholdAlerts]

    @cached_property
    def overall(self) -> AlertGroup:
        """The group of all rows."""
        return AlertGroup(self, None)


def analyse_alerts(
    cohort: Cohort, prediction: Prediction, settings: EstimationSettings
) -> AlertAnalysis | None:
    """Return the alerts of `prediction` under `settings`; None if `cohort` has no encounters."""
    if cohort.encounters is None:
        return None
    assert isinstance(settings, Settings)
    series = build_score_series(
        cohort.encounters,
        prediction.risk,
        cohort.outcome.is_event,
        parse_seconds(settings.snooze or "") or 0,
        is_cut_off=bool(cohort.ledger.excluded_by_reason.get("window_incomplete")),
    )
    patient, weight = cohort.design.patient, cohort.design.weight
    return AlertAnalysis(
        series=series,
        patient=encode_keys(series.times.codes if patient is None else patient[series.order]),
        weight=np.broadcast_to(1.0, len(series.risk)) if weight is None else weight[series.order],
        within_hours=(parse_seconds(settings.within or "") or 0) / 3600,
        level=settings.level,
        by_threshold={
            threshold: ThresholdAlerts(
                rows=series.find_alert_rows(threshold),
                lead_hours=series.compute_lead_hours(threshold),
            )
            for threshold in settings.threshold
        },
    )


class AlertGroup:
    """The sorted `rows` of a series, or all for None. An event is in its last score's group."""

    def __init__(self, analysis: AlertAnalysis, rows: Ints | None) -> None:
        self.analysis, self._rows = analysis, rows
        series, selection = analysis.series, slice(None) if rows is None else rows
        self._patient = analysis.patient if rows is None else encode_keys(analysis.patient[rows])
        self._weight, self._is_event = analysis.weight[selection], series.is_event[selection]
        self._patient_count = int(self._patient.max()) + 1
        self.encounter_count = len(find_run_starts(series.times.codes[selection]))
        exposure = self._weight * series.exposure_seconds[selection]
        self.exposure = np.bincount(self._patient, exposure) / (100 * SECONDS_PER_DAY)
        self._event_indices = self._select_members(series.event_rows)
        self.event_patient = self._patient[self._event_indices]
        self.event_weight = self._weight[self._event_indices]

    def select_alerts(self, threshold: float) -> Ints:
        """Return the indices in the group of its alerts at `threshold`."""
        return self._select_members(self.analysis.by_threshold[threshold].rows)

    def count_patients(self, indices: Ints) -> int:
        """Return the number of patients with a row among `indices`."""
        return int(np.count_nonzero(np.bincount(self._patient[indices])))

    def select_lead_hours(self, threshold: float) -> Floats:
        """Return the lead time of each of the group's events at `threshold`, NaN if undetected."""
        lead_hours = self.analysis.by_threshold[threshold].lead_hours
        if self._rows is None:
            return lead_hours
        event_rows = self.analysis.series.event_rows
        return lead_hours[event_rows.searchsorted(self._rows[self._event_indices])]

    def estimate_measures(self, threshold: float) -> dict[str, ClusteredEstimate]:
        """Return each alert measure at `threshold`, by its field name."""
        alerts, lead_hours = self.select_alerts(threshold), self.select_lead_hours(threshold)
        is_detected, level = ~np.isnan(lead_hours), self.analysis.level
        events, alert_totals = self._event_indices, self._sum_weights(alerts)
        true_totals = self._sum_weights(alerts[self._is_event[alerts]])
        detected_totals = self._sum_weights(events[is_detected])
        return {
            "sensitivity": estimate_proportion(detected_totals, self._sum_weights(events), level),
            "ppv": estimate_proportion(true_totals, alert_totals, level),
            "alerts_per_100_days": estimate_rate(alert_totals, self.exposure, level),
            "median_lead_hours": estimate_median(
                lead_hours[is_detected],
                self.event_weight[is_detected],
                self.event_patient[is_detected],
                patient_count=self._patient_count,
                bound=self.analysis.within_hours,
                level=level,
            ),
        }

    def _select_members(self, series_rows: Ints) -> Ints:
        if self._rows is None:
            return series_rows
        return np.flatnonzero(np.isin(self._rows, series_rows, kind="table"))

    def _sum_weights(self, indices: Ints) -> Floats:
        totals = np.bincount(self._patient[indices], self._weight[indices], self._patient_count)
        return totals.astype(float)


def compare_alerts(first: AlertAnalysis, second: AlertAnalysis) -> list[AlertMeasures]:
    """Return the measures of `first` minus those of `second`, on the same rows, by threshold."""
    differences = []
    for threshold in first.by_threshold:
        left, right = (side.overall.estimate_measures(threshold) for side in (first, second))
        values = {key: estimate_difference(left[key], right[key]) for key in left}
        differences.append(AlertMeasures(threshold=threshold, **values))
    return differences
