"""The alarms for a material fall in the AUC, overall and in each subgroup."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from calcheck.assessment.groups import split_rows_by_category
from calcheck.cohort.columns.groups import Grouping
from calcheck.cohort.timeline import UnfilteredRows
from calcheck.pipeline.monitor.chart_input import ChartInput, TimeSteps, build_time_steps
from calcheck.pipeline.monitor.drift_alarms import sort_and_mark_past
from calcheck.pipeline.monitor.periods import format_date, parse_date_range, parse_date_setting
from calcheck.pipeline.monitor.treated_auc import ExpectedOutcomes
from calcheck.results.monitor import Alarm
from calcheck.settings.fields import MonitoringSettings
from calcheck.stats.arrays import Ints, as_array
from calcheck.stats.monitoring.auc_charts import (
    AucEpisode,
    RankedRows,
    compute_material_drop,
    compute_variance_increments,
    estimate_block_aucs,
    find_block_edges,
    iter_auc_episodes,
)
from calcheck.stats.numerics import MIN_DIVISOR

_FALSE_ALARM_PROPORTION = 0.1
# The first subgroups of a column to appear, up to this many, get half of its probability.
_MEDIAN_SUBGROUP_INDEX = 10


class _Stream(NamedTuple):
    """Ascending indices of the ranked rows, and their proportion of the false-alarm probability."""

    column: str | None
    level: str | None
    rows: Ints
    weight: float


class _Signal(NamedTuple):
    stream: _Stream
    episode: AucEpisode


class _Drop(NamedTuple):
    """The fall of the AUC at a signal, its standard error, and whether it is material."""

    size: float
    error: float
    is_material: bool


def add_auc_alarms(
    alarms: Sequence[Alarm],
    chart_input: ChartInput,
    unfiltered: UnfilteredRows,
    settings: MonitoringSettings,
) -> list[Alarm]:
    """Return `alarms` and those for a fall in the AUC of `chart_input` under `settings`.

    An alarm that has already signalled the same fault gets the AUCs, and no second one is added.
    A fall that is explained by leaving out the treated rows of `unfiltered` raises no alarm.
    """
    reference = parse_date_setting("reference_until", settings.reference_until)
    steps = build_time_steps(chart_input.days, reference.stop if reference else None)
    order = np.argsort(chart_input.sample.risk)
    rows = _rank_rows(chart_input, steps, order)
    groupings = [grouping.select_rows(order) for grouping in chart_input.groupings]
    streams = list(_iter_streams(rows, groupings))
    alpha = _FALSE_ALARM_PROPORTION * settings.false_alarm
    expected = ExpectedOutcomes.from_rows(unfiltered, steps.last)
    signals = [
        signal
        for stream in streams
        for signal in _iter_signals(rows, stream, steps, expected, alpha)
    ]
    signals = [
        signal
        for signal in signals
        if not _is_due_to_subgroups(signal, alarms, rows, streams, steps)
    ]
    merged = list(alarms)
    for signal in _select_distinct_signals(signals, rows, streams):
        _merge_alarm(merged, _build_alarm(signal, rows, steps, chart_input.unit))
    return sort_and_mark_past(merged, settings.since)


def _rank_rows(chart_input: ChartInput, steps: TimeSteps, order: Ints) -> RankedRows:
    sample, design = chart_input.sample, chart_input.sample.design
    is_event, step = sample.outcome.is_event[order], steps.step_index[order]
    weight = count = variance = as_array(np.ones(len(order)))
    if design.weight is not None or design.count is not None:
        weight, count = design.apply_weights(weight)[order], design.apply_counts()[order]
        variance = weight**2 / count
    if design.patient is not None:
        variance = compute_variance_increments(step, weight, 2 * design.patient[order] + is_event)
    events = weight * is_event
    return RankedRows(sample.risk[order], step, events, weight - events, count, variance)


def _iter_streams(rows: RankedRows, groupings: Sequence[Grouping]) -> Iterator[_Stream]:
    """Yield all `rows`, then the subgroups, weighted by order of appearance and not by number."""
    yield _Stream(None, None, np.arange(len(rows.risk)), 0.5 if groupings else 1)
    for grouping in groupings:
        subgroups = split_rows_by_category(grouping)
        subgroups.sort(key=lambda subgroup: (rows.step[subgroup[1]].min(), subgroup[0]))
        for index, (category, indices) in enumerate(subgroups, _MEDIAN_SUBGROUP_INDEX):
            weight = _MEDIAN_SUBGROUP_INDEX / (index * (index + 1)) / (2 * len(groupings))
            yield _Stream(grouping.column, category, indices, weight)


def _iter_signals(
    rows: RankedRows,
    stream: _Stream,
    steps: TimeSteps,
    expected: ExpectedOutcomes | None,
    alpha: float,
) -> Iterator[_Signal]:
    rows = rows if stream.column is None else rows.select_rows(stream.rows)
    edges = find_block_edges(rows, len(steps.first), steps.reference_count)
    if len(edges) < 3:
        return
    estimates = estimate_block_aucs(rows, edges)
    if expected:
        loss = expected.compute_auc_loss(stream.column, stream.level, edges)
        estimates = estimates._replace(auc=estimates.auc + loss)
    episodes = iter_auc_episodes(
        estimates,
        edges,
        steps.last.astype(np.int64),
        has_reference=bool(edges[1] == steps.reference_count),
        alpha=alpha * stream.weight,
    )
    yield from (_Signal(stream, episode) for episode in episodes)


def _is_due_to_subgroups(
    signal: _Signal,
    alarms: Sequence[Alarm],
    rows: RankedRows,
    streams: list[_Stream],
    steps: TimeSteps,
) -> bool:
    """Return whether `signal` vanishes without the other subgroups that `alarms` had just named.

    Wrong scores in one subgroup misrank its rows against all others.
    """
    stream, episode = signal
    onset, time = steps.first[episode.onset_at_signal], steps.last[episode.signal]
    names = {
        (alarm.column, alarm.level)
        for alarm in alarms
        if alarm.column not in {None, stream.column}
        and (alarm.kind != "feed" or alarm.direction == "score_shift")
        and onset - (time - onset) <= _get_start(alarm.time) <= time
    }
    alarmed = [other for other in streams if (other.column, other.level) in names]
    return _is_explained(signal, alarmed, rows)


def _is_explained(signal: _Signal, others: list[_Stream], rows: RankedRows) -> bool:
    """Return whether the fall of `signal` is immaterial without the rows of `others`."""
    if not others:
        return False
    is_excluded = np.zeros(len(rows.risk), bool)
    for other in others:
        is_excluded[other.rows] = True
    remaining = signal.stream.rows[~is_excluded[signal.stream.rows]]
    return not _estimate_drop(rows, remaining, signal.episode).is_material


def _select_distinct_signals(
    signals: list[_Signal], rows: RankedRows, streams: list[_Stream]
) -> list[_Signal]:
    """Return the `signals` that no earlier one explains, judged on the rows up to each signal."""
    selected: list[_Signal] = []
    for stream, episode in sorted(signals, key=lambda signal: signal.episode.signal):
        alarmed = [
            earlier.stream
            for earlier in selected
            if earlier.episode.recovery_signal >= episode.onset_at_signal
        ]
        if _is_explained(_Signal(stream, episode), alarmed, rows):
            continue
        if stream.column is None and not alarmed:
            stream = _locate_drop(rows, streams, episode)
        selected.append(_Signal(stream, episode))
    return selected


def _locate_drop(rows: RankedRows, streams: list[_Stream], episode: AucEpisode) -> _Stream:
    """Return the subgroup that clearly explains an overall `episode`, or else the first stream."""
    overall, *subgroups = streams
    if not subgroups:
        return overall
    drops = [_estimate_drop(rows, subgroup.rows, episode) for subgroup in subgroups]
    subgroup, drop = max(
        zip(subgroups, drops, strict=True), key=lambda pair: pair[1].size / pair[1].error
    )
    others = _estimate_drop(rows, np.delete(overall.rows, subgroup.rows), episode)
    is_clear = drop.size - others.size > 3 * np.hypot(drop.error, others.error)
    return subgroup if is_clear and not others.is_material else overall


def _estimate_drop(rows: RankedRows, indices: Ints, episode: AucEpisode) -> _Drop:
    edges = np.array([0, episode.onset_at_signal, episode.signal + 1])
    (before, after), information = estimate_block_aucs(rows.select_rows(indices), edges)
    error = float(np.sqrt((1 / np.maximum(information, MIN_DIVISOR)).sum()))
    size = float(before - after)
    return _Drop(size, error, bool(size > max(float(compute_material_drop(before)), 2 * error)))


def _build_alarm(signal: _Signal, rows: RankedRows, steps: TimeSteps, unit: str) -> Alarm:
    stream, episode = signal
    edges = np.array([0, episode.baseline_stop, episode.onset, episode.stop])
    before, _, after = estimate_block_aucs(rows.select_rows(stream.rows), edges).auc.tolist()
    has_ended = episode.stop < len(steps.first)
    return Alarm(
        time=format_date(steps.last[episode.signal], unit),
        direction="auc_drop",
        kind="discrimination",
        onset=format_date(steps.first[episode.onset], unit),
        ended=format_date(steps.first[episode.stop], unit) if has_ended else None,
        column=stream.column,
        level=stream.level,
        size=before - after,
        auc_before=before,
        auc_after=after,
    )


def _merge_alarm(alarms: list[Alarm], drop: Alarm) -> None:
    """Give the AUCs of `drop` to the one of `alarms` that describes its fault, or append it."""
    for index, alarm in enumerate(alarms):
        if not _describes_drop(alarm, drop):
            continue
        is_same_stream = (alarm.column, alarm.level) == (drop.column, drop.level)
        if _get_start(alarm.time) <= _get_start(drop.time):
            if is_same_stream:
                alarms[index] = replace(alarm, auc_before=drop.auc_before, auc_after=drop.auc_after)
            return
        if is_same_stream and alarm.kind == "discrimination":
            alarms[index] = drop  # The earlier signal must stay.
            return
    alarms.append(drop)


def _describes_drop(alarm: Alarm, drop: Alarm) -> bool:
    """Return whether `alarm` is for risks that became too extreme with `drop`, in its rows."""
    is_same_stream = (alarm.column, alarm.level) == (drop.column, drop.level)
    if alarm.direction != "too_extreme" or not (is_same_stream or alarm.column is None):
        return False
    onset, signal = _get_start(drop.onset), _get_start(drop.time)
    if alarm.ended and _get_start(alarm.ended) <= onset:
        return False
    if drop.ended and _get_start(drop.ended) <= _get_start(alarm.onset):
        return False
    # A slope that was signalled long before the onset is another fault.
    latest = max(_get_start(alarm.time), _get_start(alarm.changed or alarm.time))
    return alarm.kind == "discrimination" or bool(latest >= onset - (signal - onset))


def _get_start(date: str | None) -> np.datetime64:
    date_range = parse_date_range(date)
    assert date_range
    return date_range.start
