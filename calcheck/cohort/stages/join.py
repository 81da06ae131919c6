"""The join stage: attach the table of outcomes, and count its unmatched rows in the ledger."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.dates import read_dates
from calcheck.cohort.columns.instants import read_instants
from calcheck.cohort.columns.missing_codes import read_columns
from calcheck.cohort.columns.outcome import find_events
from calcheck.cohort.ledger import RowTotals
from calcheck.errors import CalcheckError
from calcheck.readers.column_spec import ColumnSpec
from calcheck.readers.formats import open_table
from calcheck.readers.joined import EventJoinedTable, JoinedTable, JoinSide, build_join_note
from calcheck.readers.memory import MemoryTable
from calcheck.readers.source import Source, open_source
from calcheck.readers.table import ColumnKind, FileTable, Table
from calcheck.results.notes import Note
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Ints
from calcheck.text import format_count
lazy from calcheck.readers.database_files import DatabaseTable


@contextmanager
def open_joined_table(
    source: Source,
    specs: Sequence[ColumnSpec],
    settings: DataSettings,
    outcomes: MemoryTable | None = None,
) -> Iterator[Table]:
    """Yield the table in `source` that has the columns `specs`, joined as by `join_outcomes`."""
    if settings.outcomes or settings.event_time:
        specs = [*(spec for spec in specs if spec.setting != "outcome"), *_list_key_specs(settings)]
    with (
        open_table(source, specs, settings) as table,
        join_outcomes(table, source.name, settings, outcomes) as joined,
    ):
        yield joined


@contextmanager
def join_outcomes(
    table: FileTable | MemoryTable, name: str, settings: DataSettings, outcomes: MemoryTable | None
) -> Iterator[Table]:
    """Yield `table`, called `name`, joined to `outcomes` or to any file `settings.outcomes`."""
    if not settings.outcomes:
        yield table
    elif outcomes:
        yield _join_tables(JoinSide(table, name), JoinSide(outcomes, settings.outcomes), settings)
    elif settings.outcomes == "-" and name == "standard input":
        raise CalcheckError(
            f"The data and {format_setting('outcomes')} cannot both come from standard input."
        )
    else:
        source = open_source(settings.outcomes)
        specs = [_build_outcome_spec(settings), *_list_key_specs(settings)]
        # `table` names a table of the data or, if those are no database, of the outcomes.
        table_name = None if isinstance(table, DatabaseTable) else settings.table
        read_settings = replace(settings, sheet=None, table=table_name)
        with open_table(source, specs, read_settings) as outcome_table:
            outcome_side = JoinSide(outcome_table, source.name, source.sha256)
            yield _join_tables(JoinSide(table, name), outcome_side, settings)


def _join_tables(data: JoinSide, outcomes: JoinSide, settings: DataSettings) -> JoinedTable:
    if not settings.event_time:
        return JoinedTable(data, outcomes, settings)
    index = _build_outcome_spec(settings).find_index(outcomes.table.names, outcomes.name)
    (column,) = read_columns(outcomes.table, [(index, ColumnKind.INSTANTS)], settings.missing)
    column = replace(
        column, locate_row=lambda row: f"{outcomes.table.locate_row(row)} of {outcomes.name}"
    )
    event_seconds = read_instants(column, settings.time_format).seconds
    return EventJoinedTable(data, outcomes, event_seconds, settings)


def add_unmatched_outcomes(cohort: Cohort, table: JoinedTable) -> Cohort:
    """Return `cohort` with the outcome rows of `table` that lack a prediction counted as dropped.

    This follows the label stage, which determines the value of the event.
    """
    summary, notes = replace(cohort.input, join=table.summary), [table.note, *cohort.notes]
    cohort = replace(cohort, input=summary, notes=notes)
    if isinstance(table, EventJoinedTable):
        return _set_unscored_events(cohort, table.unscored_rows)
    rows = table.unmatched_outcome_rows
    event_rows = rows[:0]
    if len(rows) and summary.outcome and summary.event and not summary.total:
        event_rows = rows[
            find_events(table.read_unmatched_outcomes(summary.outcome), summary.event)
        ]
    return _set_unmatched(cohort, rows, event_rows, RowTotals(len(rows), len(event_rows)))


def add_unscored_lags(cohort: Cohort, table: JoinedTable, settings: DataSettings) -> Cohort:
    """Return `cohort` with the outcomes of `table` that are dated after every scored one.

    This needs the column `settings.time` in the table of outcomes too.
    """
    outcomes, rows = table.outcome_table, table.unmatched_outcome_rows
    if not (cohort.timeline and len(rows) and settings.time in outcomes.names):
        return cohort
    request = (outcomes.names.index(settings.time), ColumnKind.DATES)
    try:
        (column,) = read_columns(outcomes, [request], settings.missing)
        days = read_dates(column, settings.time_format).days
    except CalcheckError:  # No measure uses this column, so its format is no cause for a refusal.
        return cohort
    lags = days[rows] - np.fmax.reduce(np.delete(days, rows))
    lag_days = np.sort(lags[lags > np.timedelta64(0, "D")]).astype(np.int64)
    return replace(cohort, timeline=replace(cohort.timeline, unscored_lags=lag_days))


def share_unmatched_outcomes(cohort: Cohort, test: Cohort) -> tuple[Cohort, Cohort]:
    """Return `cohort` and `test`, joined to one table of outcomes, losing only what both lack."""
    if cohort.unmatched_rows is None or test.unmatched_rows is None:
        return cohort, test
    rows, event_rows = map(np.intersect1d, cohort.unmatched_rows, test.unmatched_rows, strict=True)
    if cohort.encounters:
        return _set_unscored_events(cohort, rows), _set_unscored_events(test, rows)
    views = cohort.list_ledger_views(), test.list_ledger_views()
    parts = list(map(share_unmatched_outcomes, *views, strict=True))
    return (
        _set_shared_outcomes(cohort, rows, event_rows).merge_ledgers([p for p, _ in parts]),
        _set_shared_outcomes(test, rows, event_rows).merge_ledgers([p for _, p in parts]),
    )


def _set_shared_outcomes(cohort: Cohort, rows: Ints, event_rows: Ints) -> Cohort:
    """Return `cohort` with only `rows` of the outcomes unmatched, and a note that says so."""
    cohort = _set_unmatched(cohort, rows, event_rows, RowTotals(len(rows), len(event_rows)))
    assert cohort.input.join
    notes = [note for note in cohort.notes if note.code not in {"joined", "unmatched_rows"}]
    return replace(cohort, notes=[build_join_note(cohort.input.name, cohort.input.join), *notes])


def _set_unmatched(cohort: Cohort, rows: Ints, event_rows: Ints, totals: RowTotals) -> Cohort:
    """Return `cohort` with `rows` of the joined table as its loss, in place of any earlier."""
    assert cohort.input.join
    ledger = cohort.ledger.add_dropped("unmatched_outcome", totals - cohort.unmatched_outcomes)
    join = replace(cohort.input.join, unmatched_outcomes=len(rows))
    return replace(
        cohort,
        ledger=ledger,
        unmatched_outcomes=totals,
        unmatched_rows=(rows, event_rows),
        input=replace(ledger.update_input(cohort.input), join=join),
    )


def _set_unscored_events(cohort: Cohort, rows: Ints) -> Cohort:
    """Return `cohort` with `rows` of the table of events as its loss, in place of any earlier."""
    encounters, join = cohort.encounters, cohort.input.join
    assert encounters
    assert join
    # The ledger counts scores, so a lost event weighs as much as an average scored one.
    scored_count = len(np.unique(encounters.codes[~np.isnan(encounters.event_seconds)]))
    lost = RowTotals(len(rows), round(len(rows) * cohort.ledger.used.events / max(scored_count, 1)))
    notes = [note for note in cohort.notes if note.code != "unmatched_rows"]
    if lost.rows:
        message = (
            f"Left out {format_count(lost.rows, 'event')} of {join.name}, in encounters that have "
            "no score. They do not count as missed."
        )
        notes.insert(0, Note("unmatched_rows", message, "warning"))
    return _set_unmatched(replace(cohort, notes=notes), rows, rows, lost)


def _build_outcome_spec(settings: DataSettings) -> ColumnSpec:
    if settings.event_time:
        return ColumnSpec("event_time", settings.event_time)
    return ColumnSpec("outcome", next(iter(settings.outcome), None))


def _list_key_specs(settings: DataSettings) -> list[ColumnSpec]:
    return [ColumnSpec("join", name) for name in settings.join]
