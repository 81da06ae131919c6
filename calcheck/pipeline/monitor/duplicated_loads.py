"""The feed alarm for a load that repeats rows, and the rows that are its copies."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from calcheck.cohort.cohort import Cohort
from calcheck.cohort.timeline import Timeline, UnfilteredRows
from calcheck.pipeline.monitor.feed_attribution import (
    ChartedStream,
    attribute_anomalies,
    build_feed_alarm,
)
from calcheck.pipeline.monitor.feed_streams import FeedStream, share_patient_days
from calcheck.results.monitor import Alarm
from calcheck.stats.arrays import Floats, Ints, Mask
from calcheck.stats.monitoring.duplicates import (
    RepeatSeries,
    compute_common_divisors,
    find_repeated_dates,
    find_repeated_new_rows,
    find_repeated_sequences,
    hash_columns,
    index_occurrences,
)

_MAX_COARSE_DECIMALS = 6  # Scores with more decimals are rarely equal by chance.


class DuplicatedLoads(NamedTuple):
    """The `duplicated` alarms, and a mask of the unfiltered rows that are their copies."""

    alarms: list[Alarm]
    is_copy: Mask


class _RowEvidence(NamedTuple):
    """Arrays over the unfiltered rows. `weight` and `multiplicity` are 0 without a prediction."""

    weight: Floats
    is_copy: Mask
    is_repeat: Mask
    is_reload: Mask
    rank: Ints
    multiplicity: Ints


def find_duplicated_loads(timeline: Timeline, streams: list[FeedStream]) -> DuplicatedLoads:
    """Return the duplicated loads of `timeline` in `streams`. A first occurrence is no copy."""
    unfiltered = timeline.unfiltered_rows
    loads = DuplicatedLoads([], np.zeros(len(unfiltered.days), bool))
    # Equal rows are routine in a table of counts.
    if unfiltered.count is not None or not (evidence := _collect_evidence(unfiltered, streams)):
        return loads
    all_series = [_build_series(stream, evidence) for stream in streams]
    charted = []
    for stream, series in zip(streams, all_series, strict=True):
        run = series.run_chart()
        charted.append(ChartedStream(stream, run.log_ratios, run.chart_by_anomaly))
    for index, anomaly in attribute_anomalies(charted):
        stream = streams[index]
        is_inside = (stream.step >= anomaly.onset) & (stream.step < (anomaly.end or np.inf))
        rows, divisors = stream.rows[is_inside], all_series[index].divisors[stream.step[is_inside]]
        multiplicity = evidence.multiplicity[rows]
        is_surplus = (multiplicity > 0) & (evidence.rank[rows] >= multiplicity // divisors)
        is_copy = np.where(divisors > 1, is_surplus, evidence.is_copy[rows])
        loads.is_copy[rows[is_copy]] = True
        size = float(is_copy.mean())
        loads.alarms.append(
            build_feed_alarm("duplicated", stream, anomaly, timeline.resolution, size)
        )
    return loads


def drop_copies(cohort: Cohort, is_copy: Mask) -> Cohort:
    """Return `cohort` without the unfiltered rows `is_copy`, which it no longer marks as used."""
    assert cohort.timeline
    unfiltered = cohort.timeline.unfiltered_rows
    cohort = cohort.drop_rows("duplicated", is_copy[unfiltered.is_used])
    assert cohort.timeline
    unfiltered = replace(unfiltered, is_used=unfiltered.is_used & ~is_copy)
    return replace(cohort, timeline=replace(cohort.timeline, unfiltered_rows=unfiltered))


def _collect_evidence(unfiltered: UnfilteredRows, streams: list[FeedStream]) -> _RowEvidence | None:
    """Return how each row repeats earlier ones in `streams`, or None if all rows differ."""
    risk, keys = unfiltered.prediction.risk.astype(float, copy=False), unfiltered.patient_keys
    is_scored = ~np.isnan(risk)
    columns: list[Ints | Mask] = [risk.view(np.uint64), unfiltered.is_event]
    columns += [grouping.codes for grouping in unfiltered.groupings]
    hashes = hash_columns(columns if keys is None else [*columns, keys])
    scored = [(s.rows[is_scored[s.rows]], s.step[is_scored[s.rows]]) for s in streams]
    rows, step = scored[0]
    if not (occurrences := index_occurrences(hashes[rows], step)):
        return None
    source_step, rank, multiplicity = values = np.zeros((3, len(risk)), np.int32)
    values[:, rows] = occurrences.source_step, occurrences.rank, occurrences.multiplicity
    weight = np.zeros(len(risk))
    weight[rows] = 1 if keys is None else share_patient_days(keys[rows], step, 1)
    has_id = np.zeros(len(risk), bool) if keys is None else keys != 0
    is_specific = has_id | (risk != risk.round(_MAX_COARSE_DECIMALS))
    is_copy = has_id & (rank > 0)
    is_copy[rows] |= is_specific[rows] & find_repeated_new_rows(occurrences, step)
    is_in_sequence = np.zeros(len(risk), bool)
    for rows, step in scored:
        is_in_sequence[rows[find_repeated_sequences(hashes[rows], risk[rows])]] = True
        is_copy[rows[find_repeated_dates(source_step[rows], step, is_specific[rows])]] = True
    is_copy |= is_in_sequence
    # With an id, the same patients may be listed several times a day, and count once anyway.
    is_reload = is_in_sequence & (rank > 0) & ~has_id
    is_repeat = is_copy | (is_specific & (source_step >= 0))
    return _RowEvidence(weight, is_copy, is_repeat, is_reload, rank, multiplicity)


def _build_series(stream: FeedStream, evidence: _RowEvidence) -> RepeatSeries:
    rows, step_count = stream.rows, len(stream.dates)
    weight, multiplicity = evidence.weight[rows], evidence.multiplicity[rows]
    is_distinct = (multiplicity > 0) & (evidence.rank[rows] == 0)
    total = np.bincount(stream.step, weight, step_count).astype(float)
    distinct = np.bincount(stream.step[is_distinct], minlength=step_count).astype(float)
    copies, repeats, reloads = (
        np.bincount(stream.step[mask], weight[mask], step_count).astype(float)
        for mask in (evidence.is_copy[rows], evidence.is_repeat[rows], evidence.is_reload[rows])
    )
    divisors = compute_common_divisors(
        multiplicity[is_distinct], stream.step[is_distinct], step_count
    )
    return RepeatSeries(total, copies, repeats, reloads, distinct, divisors)
