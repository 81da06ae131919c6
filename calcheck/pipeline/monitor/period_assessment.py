"""Each period's measures, and the summary of its predictions, which needs no outcomes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from calcheck.assessment.disclosure.minimum_sizes import MIN_PATIENT_COUNT
from calcheck.assessment.groups import assess_groups
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.timeline import UnfilteredRows
from calcheck.messages.monitoring import build_empty_period_note
from calcheck.pipeline.monitor.periods import Calendar
from calcheck.results.assessment import Assessment
from calcheck.results.monitor import FlaggedProportion, Period, PredictionSummary
from calcheck.settings.fields import EstimationSettings
from calcheck.stats.arrays import Floats, Ints, Mask
from calcheck.stats.design import count_selected_rows
from calcheck.stats.measures.registry import get_metrics_type
from calcheck.stats.prediction_table import compute_finite_log_odds

_BASELINE_ROW_COUNT = 400  # Their mean has a standard error of 0.05 standard deviations.
_MAX_INCOMPLETE_PROPORTION = 0.1  # A few incomplete dates leave a period complete.


def assess_periods(
    cohort: Cohort, calendar: Calendar, is_incomplete: Mask, settings: EstimationSettings
) -> Iterator[Period]:
    """Yield the assessment of `cohort` in each period of `calendar`.

    `is_incomplete` marks the unfiltered rows on dates with many missing outcomes.
    """
    (prediction,), labels, timeline = cohort.predictions, calendar.labels, cohort.timeline
    assert timeline
    unfiltered, codes = timeline.unfiltered_rows, calendar.find_period_indices(timeline.days)
    assessments = assess_groups(cohort, prediction, codes, len(labels), settings)
    rows_by_period = calendar.group_rows_by_period(unfiltered)
    summaries = _summarise_predictions(unfiltered, rows_by_period, settings.threshold)
    lacks_outcome = unfiltered.get_omitted_mask("missing_outcome")
    is_pending = unfiltered.is_pending
    lacks_prediction = np.isnan(unfiltered.prediction.risk)
    ended_count = calendar.count_ended_periods(timeline)
    periods = zip(assessments, rows_by_period, summaries, strict=True)
    for index, (assessment, rows, summary) in enumerate(periods):
        counts = unfiltered.row_counts[rows]
        volume, pending_count = round(counts.sum()), count_selected_rows(is_pending[rows], counts)
        incomplete_count = count_selected_rows(is_incomplete[rows] & ~is_pending[rows], counts)
        has_outcomes = not pending_count and incomplete_count <= _MAX_INCOMPLETE_PROPORTION * volume
        fields = assessment or replace(build_empty_assessment(cohort), mean_prediction=summary.mean)
        yield Period(
            **vars(fields),
            period=labels[index],
            start=str(calendar.edges[index]),
            end=str(calendar.edges[index + 1]),
            missing_outcomes=count_selected_rows(lacks_outcome[rows], counts),
            missing_predictions=count_selected_rows(lacks_prediction[rows], counts),
            volume=volume,
            outcomes_not_due=pending_count,
            set_aside=incomplete_count,
            complete=index < ended_count and has_outcomes,
            predictions=summary,
        )


def build_empty_assessment(cohort: Cohort) -> Assessment:
    """Return an assessment of zero rows, for the model and outcome type of `cohort`."""
    return Assessment(
        name=cohort.predictions[0].name,
        n=0,
        events=0,
        patients=0,
        metrics=get_metrics_type(cohort.outcome)(),
        notes=[build_empty_period_note()],
    )


def _summarise_predictions(
    unfiltered: UnfilteredRows, rows_by_period: list[Ints], thresholds: tuple[float, ...]
) -> Iterator[PredictionSummary]:
    risk, counts = unfiltered.prediction.risk, unfiltered.row_counts
    weight = counts if unfiltered.weight is None else counts * unfiltered.weight
    is_scored = ~np.isnan(risk) & (weight > 0)
    log_odds = np.zeros(len(risk))
    log_odds[is_scored] = compute_finite_log_odds(risk[is_scored])
    selections = [
        select_disclosable_rows(unfiltered, rows[is_scored[rows]]) for rows in rows_by_period
    ]
    running_count = np.cumsum([counts[rows].sum() for rows in selections])
    baseline = np.concatenate(selections[: np.searchsorted(running_count, _BASELINE_ROW_COUNT) + 1])
    mean, sd = _compute_mean_and_sd(log_odds[baseline], weight[baseline])
    for rows in selections:
        if not len(rows):
            yield PredictionSummary()
            continue
        proportion = weight[rows] / weight[rows].sum()
        yield PredictionSummary(
            mean=float(proportion @ risk[rows]),
            flagged=[
                FlaggedProportion(threshold, min(float(proportion @ (risk[rows] >= threshold)), 1))
                for threshold in thresholds
            ],
            shift=(float(proportion @ log_odds[rows]) - mean) / sd if sd else None,
        )


def _compute_mean_and_sd(values: Floats, weight: Floats) -> tuple[float, float]:
    if not len(values) or np.ptp(values) == 0:
        return 0, 0
    mean = float(np.average(values, weights=weight))
    return mean, float(np.sqrt(np.average((values - mean) ** 2, weights=weight)))


def select_disclosable_rows(unfiltered: UnfilteredRows, rows: Ints) -> Ints:
    """Select rows whose mean, even minus that of the assessed rows, exposes no small group."""
    if count_patients(unfiltered, rows[~unfiltered.is_used[rows]]) < MIN_PATIENT_COUNT:
        rows = rows[unfiltered.is_used[rows]]
    return rows if count_patients(unfiltered, rows) >= MIN_PATIENT_COUNT else rows[:0]


def count_patients(unfiltered: UnfilteredRows, rows: Ints) -> float:
    """Return the number of patients in `rows` of `unfiltered`."""
    if unfiltered.patient_keys is None:
        return float(unfiltered.row_counts[rows].sum())
    keys = unfiltered.patient_keys[rows]
    return len(np.unique(keys[keys != 0])) + int(np.count_nonzero(keys == 0))
