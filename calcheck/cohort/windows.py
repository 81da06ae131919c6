"""Labelling repeated scores by whether their encounter's first event follows within a window."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np

from calcheck.cohort.columns.dates import (
    ROWS_LEFT_OUT,
    Dates,
    build_stray_date_notes,
    find_stray_rows,
)
from calcheck.cohort.columns.instants import (
    Instants,
    convert_to_seconds,
    describe_clock,
    read_instants,
)
from calcheck.cohort.columns.missing_codes import read_columns
from calcheck.cohort.columns.outcome import OutcomeColumn
from calcheck.cohort.ledger import MasksByReason
from calcheck.cohort.stages.unstack import UnstackedTable
from calcheck.errors import CalcheckError
from calcheck.readers.column_spec import ColumnSpec
from calcheck.readers.joined import format_event_time_name, format_key_name
from calcheck.readers.table import Column, ColumnKind, Table, TimeFormat
from calcheck.readers.table_view import TableView
from calcheck.results.input import MAX_DROPPED_PROPORTION
from calcheck.results.notes import Note
from calcheck.settings.durations import SECONDS_PER_DAY, parse_seconds
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats, Ints, Mask, as_array
from calcheck.stats.encounters import EncounterTimes, encode_keys
from calcheck.text import format_count, quote_value


@dataclass(frozen=True, kw_only=True)
class WindowLabels:
    """The label of every score, and the rows that have none, by reason."""

    status: OutcomeColumn
    encounters: EncounterTimes
    dates: Dates | None
    masks_by_reason: MasksByReason
    notes: list[Note]


def replace_outcome_specs(specs: list[ColumnSpec], settings: DataSettings) -> list[ColumnSpec]:
    """Return `specs` with the time, event time and encounter of `settings` for the outcome."""
    others = [spec for spec in specs if spec.setting not in {"outcome", "time"}]
    time_spec = ColumnSpec("time", settings.time, ColumnKind.INSTANTS)
    return [*others, time_spec, *_list_event_specs(settings)]


def _list_event_specs(settings: DataSettings) -> list[ColumnSpec]:
    event_name = format_event_time_name(settings) if settings.outcomes else settings.event_time
    return [
        ColumnSpec("event_time", event_name, ColumnKind.INSTANTS),
        ColumnSpec("encounter", settings.encounter or format_key_name(settings), ColumnKind.KEYS),
    ]


def label_windows(
    table: Table, columns: dict[str, list[Column]], settings: DataSettings
) -> WindowLabels:
    """Return the labels of the scores in `columns` of `table`, by role, for `settings.within`.

    A label is 1 if the encounter's first event is in (time, time + within].
    """
    window = parse_seconds(settings.within or "")
    assert window is not None
    times = read_instants(columns["time"][0], settings.time_format)
    events = read_instants(columns["event_time"][0], settings.time_format)
    events = replace(events, name=settings.event_time or "")
    _require_comparable_times(times, events, window)
    times, is_stray, stray_notes = _remove_stray_times(times, columns["time"][0])
    keys = columns["encounter"][0].cells.keys
    codes = encode_keys(keys)
    event_seconds = _find_first_events(codes, events.seconds)
    if settings.where and (np.isnan(events.seconds) & ~np.isnan(event_seconds)).any():
        # Only some rows of an encounter hold its event, so the filter may have removed those.
        event_seconds = _read_unfiltered_events(table, keys, settings)
    event_seconds[keys == 0] = np.nan
    is_after_event = times.seconds >= event_seconds
    is_event = (event_seconds <= times.seconds + window) & ~is_after_event
    if not settings.as_of:
        events, event_notes = _remove_stray_events(events, times, columns["event_time"][0])
        stray_notes += event_notes
    is_incomplete, notes = _find_incomplete_windows(
        times, events, window, ~is_after_event, settings.as_of
    )
    no_rows = np.broadcast_to(False, len(keys))
    return WindowLabels(
        status=OutcomeColumn(is_event, no_rows, f"within {settings.within}", no_rows),
        encounters=EncounterTimes(codes=codes, seconds=times.seconds, event_seconds=event_seconds),
        dates=times.to_dates(),
        masks_by_reason={
            "after_event": [is_after_event],
            "window_incomplete": [is_incomplete & ~is_after_event],
            "missing_time": [np.isnan(times.seconds) & ~is_stray],
            "stray_date": [is_stray] if is_stray.any() else [],
            "missing_encounter": [keys == 0],
        },
        notes=[*stray_notes, *notes, *_build_late_score_notes(codes, is_after_event, is_event)],
    )


def choose_cluster_column(columns: dict[str, list[Column]], settings: DataSettings) -> Column:
    """Return the patient identifier in `columns`, or else the encounter.

    A detected identifier with gaps is not used, as each gap would be an independent patient.
    """
    usable = (column for column in columns["id"] if settings.id or column.cells.keys.all())
    return next(usable, columns["encounter"][0])


def require_window_events(is_event: Mask, settings: DataSettings) -> None:
    """Reject the labels `is_event` if no score has an event in the window of `settings`."""
    if not is_event.any():
        raise CalcheckError(
            f"No score is followed by an event within {settings.within}, so calibration cannot be "
            f"assessed. Check {format_setting('time')}, {format_setting('event_time')} and "
            f"{format_setting('within')}."
        )


def _remove_stray_times(times: Instants, column: Column) -> tuple[Instants, Mask, list[Note]]:
    """Return `times` with NaN on stray dates, the mask of those rows of `column`, and a note."""
    if (dates := times.to_dates()) is None:
        return times, np.zeros(len(times.seconds), bool), []
    is_stray = find_stray_rows(dates)
    notes = build_stray_date_notes(column, dates, is_stray, ROWS_LEFT_OUT)
    return replace(times, seconds=np.where(is_stray, np.nan, times.seconds)), is_stray, notes


def _remove_stray_events(
    events: Instants, times: Instants, column: Column
) -> tuple[Instants, list[Note]]:
    """Return `events` without those of `column` that are far after all `times` and other events."""
    dates, last_time = events.to_dates(), np.fmax.reduce(times.seconds)
    if dates is None or not (is_late := events.seconds > last_time).any():
        return events, []
    # An event is repeated in each row of its encounter, and counts once.
    late_seconds, inverse = np.unique(events.seconds[is_late], return_inverse=True)
    combined = replace(events, seconds=np.r_[late_seconds, times.seconds]).to_dates()
    assert combined
    is_stray = np.zeros(len(is_late), bool)
    is_stray[is_late] = find_stray_rows(combined)[inverse]
    effect = "Such a date is not taken as the end of follow-up."
    notes = build_stray_date_notes(column, dates, is_stray, effect)
    return replace(events, seconds=np.where(is_stray, np.nan, events.seconds)), notes


def _find_first_events(codes: Ints, event_seconds: Floats) -> Floats:
    """Return, for each row, the earliest of `event_seconds` among the rows with its code."""
    first_seconds = np.full(int(codes.max()) + 1, np.nan)
    has_event = ~np.isnan(event_seconds)
    np.fmin.at(first_seconds, codes[has_event], event_seconds[has_event])
    return as_array(first_seconds[codes])


def _read_unfiltered_events(table: Table, keys: Ints, settings: DataSettings) -> Floats:
    """Return the first event of each of the encounter `keys`, in the whole table behind `table`."""
    while isinstance(table, TableView | UnstackedTable):
        table = table.table
    specs = _list_event_specs(settings)
    requests = [(spec.find_index(table.names, "the data"), spec.kind) for spec in specs]
    events, encounters = read_columns(table, requests, settings.missing)
    codes = encode_keys(np.concatenate([keys, encounters.cells.keys]))
    seconds = read_instants(events, settings.time_format).seconds
    return _find_first_events(codes, np.r_[np.full(len(keys), np.nan), seconds])[: len(keys)]


def _find_incomplete_windows(
    times: Instants, events: Instants, window: float, is_eligible: Mask, as_of: str | None
) -> tuple[Mask, list[Note]]:
    """Return the mask of the windows that end after `as_of`, or after the last time in the data.

    A window with an event is marked too: keeping only those would inflate the event rate. Without
    `as_of`, none is marked unless they are a material part of the `is_eligible` rows.
    """
    if times.is_elapsed:  # Each encounter has its own origin, so the data have no common end.
        return np.zeros(len(times.seconds), bool), []
    if as_of:
        return times.seconds > convert_to_seconds(datetime.fromisoformat(as_of)) - window, []
    end = np.fmax(np.fmax.reduce(times.seconds), np.fmax.reduce(events.seconds))
    is_incomplete = (times.seconds > end - window) & is_eligible
    if is_incomplete.sum() <= MAX_DROPPED_PROPORTION * is_eligible.sum():
        return np.zeros_like(is_incomplete), []
    message = (
        "Follow-up is taken to end at the latest score or event, on "
        f"{datetime.fromtimestamp(float(end), UTC):%Y-%m-%d}. If events were recorded for longer, "
        "give "
        f"the date of the extract with {format_setting('as_of')}."
    )
    return is_incomplete, [Note("follow_up_end", message)]


def _build_late_score_notes(codes: Ints, is_after_event: Mask, is_event: Mask) -> list[Note]:
    """Return a note on the encounters that were scored after their event but not in its window."""
    is_late = np.zeros(int(codes.max()) + 1, bool)
    is_late[codes[is_after_event]] = True
    is_late[codes[is_event]] = False
    if not (late_count := int(np.count_nonzero(is_late))):
        return []
    message = (
        f"{format_count(late_count, 'encounter')} had scores after the event but none in the "
        "window before it, so no threshold could have given a warning."
    )
    return [Note("events_before_scores", message)]


def _require_comparable_times(times: Instants, events: Instants, window: float) -> None:
    clocks = [set(map(describe_clock, instants.formats)) for instants in (times, events)]
    if all(clocks) and clocks[0] != clocks[1]:
        raise CalcheckError(
            f"Column {quote_value(times.name)} has {clocks[0].pop()}, and column "
            f"{quote_value(events.name)} has {clocks[1].pop()}, so they cannot be compared. "
            "Write both alike."
        )
    for instants in (times, events):
        if instants.formats == {TimeFormat.DATE} and window < SECONDS_PER_DAY:
            raise CalcheckError(
                f"Column {quote_value(instants.name)} has dates without a time of day, and "
                f"{format_setting('within')} is shorter than a day. Give timestamps, or a window "
                "of whole days."
            )
