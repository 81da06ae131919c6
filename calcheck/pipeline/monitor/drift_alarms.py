"""The alarms for level, slope and discrimination, with their dates and subgroups."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from calcheck.assessment.disclosure.charts import protect_charts
from calcheck.assessment.disclosure.minimum_sizes import MIN_CURVE_PATIENT_COUNT, MIN_PATIENT_COUNT
from calcheck.assessment.groups import split_rows_by_code
from calcheck.errors import CalcheckError
from calcheck.messages.monitoring import build_unmonitored_subgroups_note
from calcheck.pipeline.monitor.chart_input import (
    ChartInput,
    TimeSteps,
    build_time_steps,
    drop_stuck_rows,
    select_chart_rows,
)
from calcheck.pipeline.monitor.periods import format_date, parse_date_range, parse_date_setting
from calcheck.results.monitor import (
    Alarm,
    CusumChart,
    InterceptDirection,
    MonitoredInterval,
    SlopeDirection,
)
from calcheck.results.notes import Note
from calcheck.settings.fields import MonitoringSettings
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Ints, maximum
from calcheck.stats.monitoring.control_charts import run_control_charts
from calcheck.stats.monitoring.episodes import Episode
from calcheck.stats.monitoring.runs import StreamCharts
from calcheck.stats.sample import Sample

# The rest of `false_alarm` is for the discrimination and feed alarms.
_FALSE_ALARM_SHARE = 0.8
# In the order of each stream's charts.
_DIRECTIONS: tuple[InterceptDirection | SlopeDirection, ...] = (
    *("underprediction", "overprediction"),
    *("too_moderate", "too_extreme"),
)
# Ten of each outcome for each of the two coefficients, so that their errors are about normal.
_MIN_REFERENCE_COUNT = 20
# More points than this are indistinguishable in a figure, and only enlarge the result.
_MAX_POINT_COUNT = 300
# A point for every date could disclose one patient's outcome.
_MIN_ROWS_PER_POINT = 10


class DriftReport(NamedTuple):
    """The fields of a monitoring result that come from the control charts."""

    alarms: list[Alarm]
    cusum: list[CusumChart]
    slope_cusum: list[CusumChart]
    subgroup_charts: list[CusumChart]
    monitored: MonitoredInterval
    notes: list[Note]


class _Subgroup(NamedTuple):
    column: str
    category: str
    family: int
    rows: Ints


def find_drift_alarms(
    chart_input: ChartInput, settings: MonitoringSettings, feed_alarms: Sequence[Alarm] = ()
) -> DriftReport:
    """Return the charts and alarms of `chart_input` under `settings`, merged with `feed_alarms`."""
    report = _run_charts(drop_stuck_rows(chart_input, feed_alarms), settings)
    alarms = list(report.alarms)
    for alarm in feed_alarms:
        if alarm.direction == "stuck":
            earlier = _find_earlier_signal_times(alarm, chart_input, settings, feed_alarms)
            withdrawn = set(earlier) - {other.time for other in alarms}
            alarms.append(replace(alarm, time=min(withdrawn, default=alarm.time)))
        else:
            alarms.append(alarm)
    return report._replace(alarms=sort_and_mark_past(alarms, settings.since))


def _find_earlier_signal_times(
    stuck: Alarm,
    chart_input: ChartInput,
    settings: MonitoringSettings,
    feed_alarms: Sequence[Alarm],
) -> list[str]:
    """Return the times at which the charts signalled between the onset and signal of `stuck`.

    Those runs still charted the stuck rows. Dropping the rows later must not remove their signal,
    so `stuck` takes its time.
    """
    signal = parse_date_range(stuck.time)
    reference = parse_date_setting("reference_until", settings.reference_until)
    assert signal
    rows = np.flatnonzero(chart_input.days < signal.start)
    if not len(rows):
        return []
    known = [alarm for alarm in feed_alarms if alarm.time < stuck.time]
    truncated = drop_stuck_rows(select_chart_rows(chart_input, rows), known)
    if reference and truncated.days.max() < reference.stop:
        return []
    alarms = _run_charts(truncated, settings).alarms
    return [alarm.time for alarm in alarms if alarm.time >= (stuck.onset or stuck.time)]


def _run_charts(chart_input: ChartInput, settings: MonitoringSettings) -> DriftReport:
    sample, unit = chart_input.sample, chart_input.unit
    reference = parse_date_setting("reference_until", settings.reference_until)
    steps = build_time_steps(chart_input.days, reference.stop if reference else None)
    if reference:
        _require_usable_reference(sample, steps, settings.reference_until)
    subgroups, skipped = [], []
    for subgroup in _iter_subgroups(chart_input):
        has_baseline = (
            not reference or _count_minority(sample, subgroup.rows, steps) >= _MIN_REFERENCE_COUNT
        )
        if has_baseline:
            subgroups.append(subgroup)
        if not has_baseline or _count_patients(sample, subgroup.rows) < MIN_PATIENT_COUNT:
            skipped.append((subgroup.column, subgroup.category))
    result = run_control_charts(
        sample,
        steps.step_index,
        [(subgroup.family, subgroup.rows) for subgroup in subgroups],
        day_numbers=steps.last.astype(np.int64),
        reference_step_count=steps.reference_count,
        odds_ratio=settings.drift_odds,
        false_alarm=_FALSE_ALARM_SHARE * settings.false_alarm,
    )
    alarms = [_build_alarm(episode, subgroups, steps, unit) for episode in result.episodes]
    charts = list(_iter_downsampled_charts(result.charts[0], steps, sample))
    subgroup_charts = [
        chart
        for index in sorted({episode.stream_index for episode in result.episodes} - {0})
        for chart in _build_subgroup_charts(
            result.charts[index], subgroups[index - 1], steps, sample
        )
    ]
    interval = MonitoredInterval(
        start=format_date(steps.first[steps.reference_count], unit),
        end=format_date(steps.last[-1], unit),
        detectable_odds=result.detectable_odds_ratio,
        detectable_from=format_date(steps.first[result.last_quarter_step], unit),
    )
    notes = []
    if skipped:
        notes.append(build_unmonitored_subgroups_note(skipped, has_reference=bool(reference)))
    return DriftReport(alarms, charts[:2], charts[2:], subgroup_charts, interval, notes)


def sort_and_mark_past(alarms: Sequence[Alarm], since: str | None) -> list[Alarm]:
    """Sort `alarms` by signal time, and mark those that ended before `since` as past."""
    cutoff, marked = parse_date_setting("since", since), []
    for alarm in alarms:
        ended = parse_date_range(alarm.ended)
        marked.append(replace(alarm, past=bool(cutoff and ended and ended.stop <= cutoff.start)))
    return sorted(marked, key=lambda alarm: parse_date_range(alarm.time) or ())


def _iter_subgroups(chart_input: ChartInput) -> Iterator[_Subgroup]:
    for family, grouping in enumerate(chart_input.groupings, 1):
        rows_by_category = split_rows_by_code(grouping.codes, len(grouping.categories))
        for category, rows in zip(grouping.categories, rows_by_category, strict=True):
            if len(rows):
                yield _Subgroup(grouping.column, category, family, rows)


def _count_patients(sample: Sample, rows: Ints) -> int:
    return sample.sampling.select_rows(rows).patient_count


def _count_minority(sample: Sample, rows: Ints, steps: TimeSteps) -> int:
    """Count the rarer outcome among the `rows` in the reference period."""
    rows = rows[steps.step_index[rows] < steps.reference_count]
    counts = sample.sampling.apply_counts()[rows]
    return int(np.bincount(sample.outcome.is_event[rows], counts, 2).min())


def _require_usable_reference(sample: Sample, steps: TimeSteps, until: str | None) -> None:
    setting = format_setting("reference_until", until)
    date_range = f"The rows with outcomes run from {steps.first[0]} to {steps.last[-1]}."
    if steps.reference_count == len(steps.first):
        raise CalcheckError(f"{setting} leaves no later rows to monitor. {date_range}")
    count = _count_minority(sample, np.arange(len(steps.step_index)), steps)
    if count < _MIN_REFERENCE_COUNT:
        raise CalcheckError(
            f"{setting} is too early: the reference needs {_MIN_REFERENCE_COUNT} rows with the "
            f"event and {_MIN_REFERENCE_COUNT} without, and has {count} of the rarer. {date_range}"
        )


def _build_alarm(
    episode: Episode, subgroups: list[_Subgroup], steps: TimeSteps, unit: str
) -> Alarm:
    subgroup = subgroups[episode.stream_index - 1] if episode.stream_index else None
    increase, decrease = _DIRECTIONS[:2] if episode.kind == "level" else _DIRECTIONS[2:]
    starts = [format_date(steps.first[start], unit) for start, _ in episode.segments]
    stop = episode.segments[-1][1]
    return Alarm(
        time=format_date(steps.last[episode.signal_step], unit),
        direction=increase if episode.size > 1 else decrease,
        kind=episode.kind,
        onset=starts[0],
        ended=format_date(steps.first[stop], unit) if stop < len(steps.first) else None,
        column=subgroup.column if subgroup else None,
        level=subgroup.category if subgroup else None,
        size=episode.size,
        odds_ratio=episode.odds_ratio,
        changed=starts[-1] if starts[1:] else None,
    )


def _build_subgroup_charts(
    charts: StreamCharts, subgroup: _Subgroup, steps: TimeSteps, sample: Sample
) -> list[CusumChart]:
    """Return the `charts` of `subgroup` within the disclosure limits; none if it is too small."""
    design = sample.design.select_rows(subgroup.rows)
    if design.patient_count < MIN_CURVE_PATIENT_COUNT:
        return []
    labelled = [
        replace(chart, column=subgroup.column, level=subgroup.category)
        for chart in _iter_downsampled_charts(charts, steps, sample)
    ]
    return protect_charts(labelled, steps.last[steps.step_index[subgroup.rows]], design)


def _iter_downsampled_charts(
    charts: StreamCharts, steps: TimeSteps, sample: Sample
) -> Iterator[CusumChart]:
    """Yield each chart as its maxima over runs of whole steps with about equal row counts."""
    rows, count = charts.stream.rows, sample.sampling.count
    row_counts = np.bincount(steps.step_index[rows], None if count is None else count[rows])
    used_steps = np.flatnonzero(row_counts)
    row_counts = row_counts[used_steps].astype(np.int64)
    rows_per_point = max(_MIN_ROWS_PER_POINT, int(row_counts.sum()) / _MAX_POINT_COUNT)
    starts = np.unique((row_counts.cumsum() - row_counts) // rows_per_point, return_index=True)[1]
    times = [str(day) for day in steps.last[used_steps[np.r_[starts[1:], len(used_steps)] - 1]]]
    evidence = maximum(charts.log_evidence[:, : used_steps[-1] + 1], 0)
    for direction, chart, limit in zip(_DIRECTIONS, evidence, charts.limits, strict=True):
        values = np.maximum.reduceat(chart, used_steps[starts]).tolist()
        yield CusumChart(
            direction=direction, limit=float(limit), times=times, values=values, method="e_process"
        )
