"""Alerts, detected events and patient time, from the repeated scores of encounters."""

from dataclasses import dataclass

import numpy as np

from calcheck.stats.arrays import Floats, Ints, Mask
from calcheck.stats.encounters import EncounterTimes, find_run_starts

# Integer ticks make the comparison with the snooze duration exact.
_TICKS_PER_SECOND = 1000


@dataclass(frozen=True, kw_only=True)
class ScoreSeries:
    """Scores sorted by encounter and time. `order` holds their indices in the cohort.

    `clock` increases by the ticks between scores, capped at `snooze_ticks`, and by the cap between
    encounters. `event_rows` holds the last row of each encounter with an event. `window_rows` are
    the rows with outcome 1, and `window_events` their indices in `event_rows`.
    """

    order: Ints | slice
    times: EncounterTimes
    risk: Floats
    is_event: Mask
    exposure_seconds: Floats
    clock: Ints
    snooze_ticks: int
    event_rows: Ints
    window_rows: Ints
    window_events: Ints

    def find_alert_rows(self, threshold: float) -> Ints:
        """Return the rows at or above `threshold` that are not snoozed."""
        rows = np.flatnonzero(self.risk >= threshold)
        if not (self.snooze_ticks and len(rows)):
            return rows
        return rows[_apply_snooze(self.clock[rows], self.snooze_ticks)]

    def compute_lead_hours(self, threshold: float) -> Floats:
        """Return each event's lead time at `threshold`, which is NaN if it was not detected."""
        is_flagged = self.risk[self.window_rows] >= threshold
        rows = self.window_rows[is_flagged]
        lead_hours = np.full(len(self.event_rows), np.nan)
        seconds = self.times.event_seconds[rows] - self.times.seconds[rows]
        np.fmax.at(lead_hours, self.window_events[is_flagged], seconds / 3600)
        return lead_hours

    def compute_peak_risks(self) -> Floats:
        """Return the highest risk in each event's window, which is -1 if that has no row."""
        peaks = np.full(len(self.event_rows), -1.0)
        np.maximum.at(peaks, self.window_events, self.risk[self.window_rows])
        return peaks


def build_score_series(
    times: EncounterTimes, risk: Floats, is_event: Mask, snooze_seconds: float, *, is_cut_off: bool
) -> ScoreSeries:
    """Return the series of the rows with `times`, `risk` and the outcome `is_event`.

    `is_cut_off` says that the latest scores were excluded. Events after the remaining scores are
    then omitted, since their windows are incomplete.
    """
    order = _sort_rows(times)
    if not isinstance(order, slice):
        times, risk, is_event = times.select_rows(order), risk[order], is_event[order]
    last_rows = np.r_[find_run_starts(times.codes)[1:], len(risk)] - 1
    gaps = np.diff(times.seconds, append=0)
    gaps[last_rows] = 0
    interval = float(np.median(gaps[gaps > 0], overwrite_input=True)) if gaps.any() else 0
    snooze_ticks = round(snooze_seconds * _TICKS_PER_SECOND)
    clock = _build_clock(gaps, last_rows, snooze_ticks)
    event_seconds = times.event_seconds[last_rows]
    gaps[last_rows] = np.fmin(interval, event_seconds - times.seconds[last_rows])
    cutoff = times.seconds.max() + interval if is_cut_off else np.inf
    event_rows = last_rows[event_seconds <= cutoff]
    window_rows = np.flatnonzero(is_event)
    window_rows = window_rows[times.event_seconds[window_rows] <= cutoff]
    return ScoreSeries(
        order=order,
        times=times,
        risk=risk,
        is_event=is_event,
        exposure_seconds=gaps,
        clock=clock,
        snooze_ticks=snooze_ticks,
        event_rows=event_rows,
        window_rows=window_rows,
        window_events=event_rows.searchsorted(window_rows),
    )


def _sort_rows(times: EncounterTimes) -> Ints | slice:
    """Return an order in which each encounter's rows are adjacent and chronological."""
    codes, seconds = times.codes, times.seconds
    is_chronological = not ((codes[1:] == codes[:-1]) & (seconds[1:] < seconds[:-1])).any()
    if is_chronological and np.bincount(codes[find_run_starts(codes)]).max() == 1:
        return slice(None)
    # Two sorts of plain arrays are several times faster than `lexsort`.
    by_time = np.argsort(seconds)
    keys = codes[by_time].astype(np.int64) * len(codes) + np.arange(len(codes))
    keys.sort()
    return by_time[keys % len(codes)]


def _build_clock(gaps: Floats, last_rows: Ints, snooze_ticks: int) -> Ints:
    if not snooze_ticks:
        return np.zeros(0, np.int64)
    steps = np.zeros(len(gaps) + 1, np.int64)
    steps[1:] = np.rint(gaps * _TICKS_PER_SECOND).clip(max=snooze_ticks)
    steps[last_rows + 1] = snooze_ticks
    return steps.cumsum(out=steps)[:-1]


def _apply_snooze(clock: Ints, snooze_ticks: int) -> Mask:
    """Return which values of the sorted `clock` are at least `snooze_ticks` after the last alert.

    A row after a gap that long is always an alert. Each iteration advances all of the chains of
    alerts that start at such rows.
    """
    is_alert = np.r_[True, np.diff(clock) >= snooze_ticks, True]  # The last is a sentinel.
    frontier = np.flatnonzero(is_alert[:-1] & ~is_alert[1:])
    while len(frontier):
        frontier = clock.searchsorted(clock[frontier] + snooze_ticks)
        frontier = frontier[~is_alert[frontier]]
        is_alert[frontier] = True
    return is_alert[:-1]
