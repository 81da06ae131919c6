"""Adding alert measures to assessments that the disclosure pass has already protected."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calcheck.assessment.alert_analysis import AlertAnalysis, AlertGroup
from calcheck.assessment.disclosure.alerts import (
    bin_lead_times,
    is_too_few,
    select_curve_thresholds,
    select_withheld_groups,
)
from calcheck.assessment.disclosure.minimum_sizes import MIN_PATIENT_COUNT
from calcheck.assessment.disclosure.redaction import add_note
from calcheck.assessment.groups import split_rows_by_code
from calcheck.cohort.columns.groups import Grouping
from calcheck.messages.numbers import format_exact_percent
from calcheck.results.alerts import AlertCurve, Alerts
from calcheck.results.assessment import Assessment, Subgroup
from calcheck.results.notes import Note
from calcheck.stats.arrays import Ints, Mask
from calcheck.stats.estimate import Estimate
from calcheck.text import format_list

# The proportions of rows at or above the curve's thresholds. The cost is proportional to their sum.
_CURVE_PROPORTIONS = np.geomspace(0.7, 0.0005, 26)
_MAX_QUANTILE_ROW_COUNT = 200_000
_FEW_PATIENTS = f"fewer than {MIN_PATIENT_COUNT} patients"
_NULL_REASONS = {
    "sensitivity": f"No sensitivity per encounter{{}}: it would describe {_FEW_PATIENTS} with an "
    "event, directly or by subtraction.",
    "ppv": f"No PPV per alert{{}}: it would describe {_FEW_PATIENTS} with an alert, directly or by "
    "subtraction.",
    "alerts_per_100_days": "No alert rate{}: no encounter has scores at two times.",
    "median_lead_hours": f"No lead time{{}}: it would describe {_FEW_PATIENTS} with a detected "
    "event, directly or by subtraction.",
}


def add_overall_alerts[T: Assessment](model: T, analysis: AlertAnalysis | None) -> T:
    """Return the protected `model` with the alerts, lead times and curve of `analysis`, if any."""
    if analysis is None or not _is_published(model):
        return model
    group = analysis.overall
    model = _add_group_alerts(model, group, hides_events=is_too_few(group.event_patient))
    alerts = [
        entry
        if entry.median_lead_hours.estimate is None
        else replace(entry, lead_times=bin_lead_times(group, entry.threshold))
        for entry in model.alerts
    ]
    return replace(model, alerts=alerts, alert_curve=_build_curve(analysis))


def add_partition_alerts[T: Assessment](
    parts: Sequence[T], analysis: AlertAnalysis | None, codes: Ints
) -> list[T]:
    """Return the protected `parts` with the alerts of `analysis`, if any.

    `codes` holds each cohort row's index in `parts`, or `len(parts)` for a row in none of them.
    """
    if analysis is None or not analysis.by_threshold:
        return list(parts)
    row_sets = split_rows_by_code(codes[analysis.series.order], len(parts) + 1)
    groups = {i: AlertGroup(analysis, row_sets[i]) for i in range(len(parts)) if len(row_sets[i])}
    published = {index for index in groups if _is_published(parts[index])}
    withheld = select_withheld_groups(groups, published)
    return [
        _add_group_alerts(part, groups[index], hides_events=index in withheld)
        if index in published
        else part
        for index, part in enumerate(parts)
    ]


def add_subgroup_alerts(
    subgroups: Sequence[Subgroup],
    analysis: AlertAnalysis | None,
    groupings: Sequence[Grouping],
    is_included: Mask | None = None,
) -> list[Subgroup]:
    """Return the protected `subgroups` of `groupings` with the alerts of `analysis`, if any.

    `is_included` marks the cohort rows that the subgroups cover, if not all.
    """
    if analysis is None:
        return list(subgroups)
    updated = {}
    for grouping in groupings:
        parts = [group for group in subgroups if group.column == grouping.column]
        indices = {group.level: index for index, group in enumerate(parts)}
        mapping = np.array([indices.get(name, len(parts)) for name in grouping.categories])
        codes = mapping.astype(np.int16)[grouping.codes]
        if is_included is not None:
            codes[~is_included] = len(parts)
        for group in add_partition_alerts(parts, analysis, codes):
            updated[group.column, group.level] = group
    return [updated[group.column, group.level] for group in subgroups]


def _is_published(part: Assessment) -> bool:
    return part.events is not None and part.mean_prediction is not None


def _add_group_alerts[T: Assessment](part: T, group: AlertGroup, *, hides_events: bool) -> T:
    alerts = [
        _estimate_alerts(part, group, threshold, hides_events=hides_events)
        for threshold in group.analysis.by_threshold
    ]
    for key, template in _NULL_REASONS.items():
        if nulls := [entry.threshold for entry in alerts if getattr(entry, key).estimate is None]:
            labels = format_list(map(format_exact_percent, nulls), conjunction="or")
            message = template.format(f" at {labels}")
            part = add_note(part, Note(f"no_alerts_{key}", message))
    return replace(part, alerts=alerts)


def _estimate_alerts(
    part: Assessment, group: AlertGroup, threshold: float, *, hides_events: bool
) -> Alerts:
    values = {key: entry.value for key, entry in group.estimate_measures(threshold).items()}
    alerts = group.select_alerts(threshold)
    # The disclosure pass has decided whether outcomes can be published at this threshold.
    is_cut_withheld = part.get_estimate("net_benefit", threshold).estimate is None
    if is_cut_withheld or group.count_patients(alerts) < MIN_PATIENT_COUNT:
        values["ppv"] = Estimate()
    if is_cut_withheld or hides_events:
        values["sensitivity"] = values["median_lead_hours"] = Estimate()
    if is_too_few(group.event_patient[~np.isnan(group.select_lead_hours(threshold))]):
        values["median_lead_hours"] = Estimate()
    return Alerts(
        threshold=threshold,
        encounters=group.encounter_count,
        event_encounters=None if hides_events else len(group.event_patient),
        alert_count=len(alerts),
        sensitivity=values["sensitivity"],
        ppv=values["ppv"],
        alerts_per_100_days=values["alerts_per_100_days"],
        median_lead_hours=values["median_lead_hours"],
    )


def _build_curve(analysis: AlertAnalysis) -> AlertCurve | None:
    series, group = analysis.series, analysis.overall
    exposure = float(group.exposure.sum())
    if not (exposure and len(group.event_patient)) or is_too_few(group.event_patient):
        return None
    step = len(series.risk) // _MAX_QUANTILE_ROW_COUNT + 1
    quantiles = np.quantile(np.sort(series.risk)[::step], 1 - _CURVE_PROPORTIONS)
    grid = {float(f"{value:.2g}") for value in quantiles}  # Unrounded, it is a patient's risk.
    peaks = series.compute_peak_risks()
    thresholds = select_curve_thresholds(grid, analysis.by_threshold, peaks, group.event_patient)
    return AlertCurve(
        threshold=thresholds,
        sensitivity=[float(np.average(peaks >= t, weights=group.event_weight)) for t in thresholds],
        alerts_per_100_days=[
            float(analysis.weight[series.find_alert_rows(t)].sum()) / exposure for t in thresholds
        ],
    )
