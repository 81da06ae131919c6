"""The volume and scores over time of each subgroup with a feed alarm."""

from collections.abc import Sequence
from math import ceil

import numpy as np

from calcheck.assessment.disclosure.minimum_sizes import MIN_CURVE_PATIENT_COUNT
from calcheck.cohort.columns.dates import Days
from calcheck.cohort.timeline import UnfilteredRows
from calcheck.messages.alarm_priority import select_plotted_alarms
from calcheck.pipeline.monitor.feed_streams import FeedStream
from calcheck.pipeline.monitor.periods import Calendar, parse_date_range
from calcheck.results.episodes import FeedSeries
from calcheck.results.monitor import Alarm
from calcheck.stats.arrays import Floats, as_array, maximum
from calcheck.stats.prediction_table import compute_finite_log_odds

# More points than this are indistinguishable in a figure, and only enlarge the result.
_MAX_POINT_COUNT = 400
_WEEK_DAYS = 7


def build_feed_series(
    alarms: Sequence[Alarm],
    unfiltered: UnfilteredRows,
    streams: Sequence[FeedStream],
    calendar: Calendar,
) -> list[FeedSeries]:
    """Return a series over `calendar` for each of the `streams` that the main feed `alarms` name.

    The series describe the `unfiltered` rows, and hold no outcomes.
    """
    by_subgroup = {(stream.column, stream.category): stream for stream in streams}
    selected = select_plotted_alarms([alarm for alarm in alarms if _is_plotted(alarm, calendar)])
    keys = [(alarm.column, alarm.level) for alarm in selected]
    return [
        _build_series(by_subgroup[key], unfiltered, calendar) for key in keys if key in by_subgroup
    ]


def _is_plotted(alarm: Alarm, calendar: Calendar) -> bool:
    # Pending outcomes show in the event rate by period, and a stale file after its last date.
    if alarm.kind != "feed" or alarm.direction in {"outcomes_pending", "stale"}:
        return False
    onset = parse_date_range(alarm.onset)
    return bool(onset and onset.start < calendar.edges[-1])


def _build_series(stream: FeedStream, unfiltered: UnfilteredRows, calendar: Calendar) -> FeedSeries:
    dates = stream.dates[(stream.dates >= calendar.edges[0]) & (stream.dates < calendar.edges[-1])]
    edges = _choose_edges(dates, float(stream.patient_counts.sum()))
    point_index = np.searchsorted(edges, stream.dates, "right")[stream.step]
    counts, risk = unfiltered.row_counts[stream.rows], unfiltered.prediction.risk[stream.rows]
    is_scored = ~np.isnan(risk)

    def sum_by_point(values: Floats) -> Floats:
        return np.bincount(point_index, values, len(edges) + 1)[1:-1].astype(float)

    volume, scored = sum_by_point(counts), sum_by_point(counts * is_scored)
    patients = sum_by_point(stream.patient_counts)
    scored_patients = sum_by_point(stream.patient_counts * is_scored)
    lacks_outcome = unfiltered.get_omitted_mask("missing_outcome")[stream.rows]
    log_odds = np.zeros(len(risk))
    log_odds[is_scored] = compute_finite_log_odds(risk[is_scored])
    squared_sum = sum_by_point(counts * log_odds) ** 2
    scaled_variance = maximum(scored * sum_by_point(counts * log_odds**2) - squared_sum, 0)
    return FeedSeries(
        column=stream.column,
        level=stream.category,
        edges=[str(edge) for edge in edges],
        rows_per_day=(volume / np.diff(edges).astype(float)).round(2).tolist(),
        mean_prediction=_divide(
            sum_by_point(counts * np.nan_to_num(risk)), scored, scored_patients
        ),
        log_odds_sd=_divide(as_array(np.sqrt(scaled_variance)), scored, scored_patients),
        share_without_prediction=_divide(volume - scored, volume, patients),
        share_without_outcome=_divide(sum_by_point(counts * lacks_outcome), volume, patients),
    )


def _choose_edges(dates: Days, patient_count: float) -> Days:
    """Return edges a day or whole weeks apart, so that a usual point has enough patients."""
    day_count = int((dates[-1] - dates[0]).astype(int)) + 1
    usual_gap = float(np.median(np.diff(dates).astype(int))) if len(dates) > 1 else 1
    # Twice the minimum, so that ordinary variation leaves few points without a mean.
    width = ceil(
        max(
            usual_gap,
            day_count / _MAX_POINT_COUNT,
            2 * MIN_CURVE_PATIENT_COUNT * day_count / max(patient_count, 1),
        )
    )
    if width > 1:
        width = _WEEK_DAYS * ceil(width / _WEEK_DAYS)
    # The last point takes the remaining days, so that none is short.
    starts = np.arange(max(day_count // width, 1)) * width
    edges: Days = dates[0] + np.r_[starts, day_count].astype("m8[D]")
    return edges


def _divide(totals: Floats, counts: Floats, patient_counts: Floats) -> list[float | None]:
    """Return the means to two significant digits, so that subtraction reveals no patient."""
    return [
        float(f"{total / count:.2g}") if patient_count >= MIN_CURVE_PATIENT_COUNT else None
        for total, count, patient_count in zip(totals, counts, patient_counts, strict=True)
    ]
