"""A left join of a table of predictions to a table of outcomes, on key columns."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
lazy import duckdb

from calcheck.errors import CalcheckError
from calcheck.readers.column_spec import ColumnSpec
from calcheck.readers.database import open_database, quote_sql_string
from calcheck.readers.delimited import DelimitedTable
from calcheck.readers.memory import MemoryTable
from calcheck.readers.table import MISSING_TOKENS, ColumnData, ColumnKind, ColumnRequest, FileTable
from calcheck.results.input import Join
from calcheck.results.notes import Note
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import Metavar, format_setting
from calcheck.stats.arrays import Floats, Ints, as_array
from calcheck.stats.encounters import find_run_starts
from calcheck.text import format_count, format_list, quote_value

_UNMATCHED = -1
# Programs write one key in several ways: 12 and 12.0; a time with T or a space, Z or +00.
_KEY_NORMALISATIONS = {
    r"^(-?\d+)[.]0+$": r"\1",
    r"^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:[.]0*|([.]\d*[1-9])0*)?(?:Z|[+]00(?::?00)?)?$": (
        r"\1 \2\3"
    ),
    r"^(\d{4}-\d\d-\d\d) 00:00:00$": r"\1",
}


@dataclass(frozen=True)
class JoinSide:
    """One table of a join, with the `name` that messages cite."""

    table: FileTable | MemoryTable
    name: str
    sha256: str | None = None

    def find_key_indices(self, key_names: Sequence[str]) -> list[int]:
        """Return the index of each column in `key_names`."""
        return [
            ColumnSpec("join", key).find_index(self.table.names, self.name) for key in key_names
        ]

    def hash_keys(self, key_names: Sequence[str]) -> Ints:
        """Return a format-independent hash of each row's `key_names`; 0 where one is missing."""
        indices = self.find_key_indices(key_names)
        if isinstance(self.table, MemoryTable):
            return self._hash_runs(self.table, indices)
        if isinstance(self.table, DelimitedTable):  # Each pass is slow, and a later one checks it.
            with suppress(duckdb.InvalidInputException):
                return self._query_hashes(indices)
        self.table.read_columns([(indices[0], ColumnKind.KEYS)])  # Reports a malformed table.
        return self._query_hashes(indices)

    def _hash_runs(self, table: MemoryTable, indices: list[int]) -> Ints:
        """Hash one row of each run of equal keys, as formatting a cell in Python is slow."""
        columns = table.read_columns([(index, ColumnKind.KEYS) for index in indices])
        starts = reduce(np.union1d, (find_run_starts(cells.keys) for cells in columns))
        run_lengths = np.diff(starts, append=len(columns[0].keys))
        return np.repeat(self._query_hashes(indices, starts), run_lengths)

    def _query_hashes(self, indices: list[int], rows: Ints | slice = slice(None)) -> Ints:
        with open_database() as database:
            if isinstance(self.table, MemoryTable):
                cells = {f"k{i}": self.table.format_column(i, rows) for i in indices}
                database.register("keys", cells)
                relation = "keys"
            else:
                names, query = self.table.build_text_query(database)
                start = len(self.table.names) - len(names)  # R's row names come before column 0.
                aliases = ", ".join(f'"k{i}"' for i in range(start, len(self.table.names)))
                relation = f"({query}) AS keys({aliases})"
            texts = {f"t{n}": _normalise_key(f"k{index}") for n, index in enumerate(indices)}
            select_list = ", ".join(f"{sql} AS {alias}" for alias, sql in texts.items())
            missing_tokens = ", ".join(map(quote_sql_string, MISSING_TOKENS))
            # DuckDB turns a long IN list into a hash join, which does not keep the row order.
            is_complete = " AND ".join(
                f"CASE WHEN strlen({text}) > {max(map(len, MISSING_TOKENS))} THEN true "
                f"ELSE NOT list_contains([{missing_tokens}], lower({text})) END"
                for text in texts
            )
            key = f"hash(concat_ws(chr(31), {', '.join(texts)})) | 1::UBIGINT"
            hashes = database.sql(
                f"SELECT if({is_complete}, {key}, 0::UBIGINT) AS key "
                f"FROM (SELECT {select_list} FROM {relation})"
            )
            return as_array(hashes.fetchnumpy()["key"])


def _normalise_key(column: str) -> str:
    normalised = f"trim({column}::VARCHAR)"
    for pattern, replacement in _KEY_NORMALISATIONS.items():
        normalised = f"regexp_replace({normalised}, '{pattern}', '{replacement}')"
    # Every pattern needs a point or a colon, so most keys skip the trim and the replacements.
    may_change = " OR ".join(f"contains({column}::VARCHAR, '{mark}')" for mark in ".: ")
    return f"CASE WHEN {may_change} THEN {normalised} ELSE {column}::VARCHAR END"


def format_key_name(settings: DataSettings) -> str:
    """Return the name of the key column of a join by `settings`. Results store it as `input.id`."""
    return f"{'+'.join(settings.join)} (--join)"


def format_event_time_name(settings: DataSettings) -> str:
    """Return the name of `settings.event_time` in a join, which no column of the scores shadows."""
    return f"{settings.event_time} (--event-time)"


def build_join_note(data_name: str, summary: Join) -> Note:
    """Return the note that counts the unmatched rows in `summary`, for the table `data_name`."""
    message = (
        f"Joined {data_name} to {summary.name}: "
        f"{format_count(summary.unmatched_predictions, 'row')} had no matching outcome, and "
        f"{format_count(summary.unmatched_outcomes, 'outcome row')} of {summary.rows_read:,} had "
        "no matching prediction."
    )
    if summary.unmatched_predictions or summary.unmatched_outcomes:
        return Note("unmatched_rows", f"{message} Unmatched rows are left out.", "warning")
    return Note("joined", message)


class JoinedTable:
    """Every row of `data`, with the columns of `outcomes`, which are missing where no key matches.

    The last column is the key, for use as an identifier.
    """

    def __init__(self, data: JoinSide, outcomes: JoinSide, settings: DataSettings) -> None:
        self._data, self._outcomes = data, outcomes
        self._keys, outcome_keys = data.hash_keys(settings.join), outcomes.hash_keys(settings.join)
        if not len(outcome_keys):
            raise CalcheckError(f"{outcomes.name} has no rows.")
        order = self._sort_outcomes(outcome_keys, settings)
        self._outcome_rows = _match_keys(self._keys, outcome_keys, order)
        matched_rows = self._outcome_rows[self._outcome_rows != _UNMATCHED]
        if not len(matched_rows):
            raise CalcheckError(
                f"No row of {data.name} matches one of {outcomes.name} on "
                f"{format_list(map(quote_value, settings.join))}. "
                f"Check {format_setting('join')}, and that "
                "both write the keys alike: leading zeros and letter case count."
            )
        match_counts = np.bincount(matched_rows, minlength=len(outcome_keys))
        self.unmatched_outcome_rows: Ints = np.flatnonzero(match_counts == 0)
        self.has_shared_outcomes = bool(match_counts.max() > 1)
        self.key_name = format_key_name(settings)
        self.names = [*self._list_names(settings), self.key_name]
        self.summary = Join(
            name=outcomes.name,
            sha256=outcomes.sha256,
            rows_read=len(outcome_keys),
            unmatched_predictions=len(self._keys) - len(matched_rows),
            unmatched_outcomes=len(self.unmatched_outcome_rows),
        )

    def _sort_outcomes(self, keys: Ints, settings: DataSettings) -> Ints:
        """Return the indices that sort the outcomes' `keys`. Of equal keys, the first matches."""
        order = np.argsort(keys, kind="stable")
        _reject_duplicate_keys(keys, order, self._outcomes, settings)
        return order

    def _list_names(self, settings: DataSettings) -> list[str]:
        return _merge_names(self._data, self._outcomes, settings)

    @property
    def outcome_names(self) -> list[str]:
        """The names of the columns that come from the table of outcomes."""
        return self.names[len(self._data.table.names) : -1]

    @property
    def note(self) -> Note:
        """The note that counts the unmatched rows of both tables."""
        return build_join_note(self._data.name, self.summary)

    def read_columns(
        self, requests: Sequence[ColumnRequest], max_rows: int | None = None
    ) -> list[ColumnData]:
        """Return the columns in `requests`, each from the table that has it, up to `max_rows`."""
        offset, key_index = len(self._data.table.names), len(self.names) - 1
        left_requests = [(i, kind) for i, kind in requests if i < offset]
        right_requests = [(i - offset, kind) for i, kind in requests if offset <= i < key_index]
        rows, keys = self._outcome_rows[:max_rows], self._keys[:max_rows]
        left = iter(self._data.table.read_columns(left_requests, max_rows) if left_requests else [])
        limit = None if max_rows is None else int(rows.max(initial=0)) + 1
        read_outcomes = self._outcomes.table.read_columns
        unaligned = read_outcomes(right_requests, limit) if right_requests else []
        right = (_align_rows(cells, rows) for cells in unaligned)
        return [
            _build_key_cells(keys, kind) if i == key_index else next(left if i < offset else right)
            for i, kind in requests
        ]

    def restrict_summary(self, rows: Ints) -> None:
        """Count unmatched predictions and shared outcomes in `rows` only, which a filter kept."""
        matches = self._outcome_rows[rows]
        matches = matches[matches != _UNMATCHED]
        self.has_shared_outcomes = bool(np.bincount(matches).max(initial=0) > 1)
        self.summary = replace(self.summary, unmatched_predictions=len(rows) - len(matches))

    def read_unmatched_outcomes(self, name: str) -> ColumnData:
        """Return the cells of the outcomes' column `name` in the rows without a prediction."""
        index = self.names.index(name) - len(self._data.table.names)
        (cells,) = self._outcomes.table.read_columns([(index, ColumnKind.NUMBERS)])
        return cells.select_rows(self.unmatched_outcome_rows)

    @property
    def outcome_table(self) -> FileTable | MemoryTable:
        """The table of outcomes, with its unmatched rows."""
        return self._outcomes.table

    def locate_row(self, row: int) -> str:
        """Return the location of `row` in the data, and that of its match in the outcomes."""
        location = f"{self._data.table.locate_row(row)} of {self._data.name}"
        if (match := int(self._outcome_rows[row])) == _UNMATCHED:
            return location
        return f"{location}, {self._outcomes.table.locate_row(match)} of {self._outcomes.name}"


class EventJoinedTable(JoinedTable):
    """Every score in `data`, with the row of `events` that has the least of `event_seconds`.

    A score without a match has no event, so it is not counted as unmatched.
    """

    def __init__(
        self, data: JoinSide, events: JoinSide, event_seconds: Floats, settings: DataSettings
    ) -> None:
        self._event_seconds = event_seconds
        super().__init__(data, events, settings)
        indices = data.find_key_indices(settings.join)
        self._key_request = (indices[0], ColumnKind.KEYS) if len(indices) == 1 else None
        self.has_shared_outcomes = False  # Each score gets an outcome of its own.
        unmatched_rows = self.unmatched_outcome_rows
        self.unscored_rows = unmatched_rows[self._is_first_event[unmatched_rows]]
        self.summary = replace(
            self.summary, unmatched_predictions=0, unmatched_outcomes=len(self.unscored_rows)
        )

    def read_columns(
        self, requests: Sequence[ColumnRequest], max_rows: int | None = None
    ) -> list[ColumnData]:
        """Return the columns in `requests`, up to `max_rows`. A sole key is not hashed again."""
        hashed = (len(self.names) - 1, ColumnKind.KEYS)
        requests = [hashed if request == self._key_request else request for request in requests]
        return super().read_columns(requests, max_rows)

    def _sort_outcomes(self, keys: Ints, settings: DataSettings) -> Ints:
        order = np.lexsort((self._event_seconds, keys))  # NaN sorts last.
        ordered = keys[order]
        self._is_first_event = ~np.isnan(self._event_seconds)
        self._is_first_event[order[1:][(ordered[1:] == ordered[:-1]) & (ordered[1:] != 0)]] = False
        return order

    def _list_names(self, settings: DataSettings) -> list[str]:
        left, right = list(self._data.table.names), list(self._outcomes.table.names)
        index = ColumnSpec("event_time", settings.event_time).find_index(right, self._outcomes.name)
        # Unless the table lists every encounter, its other columns would reveal the outcome.
        is_complete = not ((self._outcome_rows == _UNMATCHED) & (self._keys != 0)).any()
        left_names = {name.casefold() for name in left}
        right = [n if is_complete and n.casefold() not in left_names else "" for n in right]
        right[index] = format_event_time_name(settings)
        return left + right

    def restrict_summary(self, rows: Ints) -> None:
        """Keep the summary, whose counts of events do not depend on the filtered `rows`."""

    @property
    def note(self) -> Note:
        """The note that counts the encounters with an event."""
        summary, event_count = self.summary, int(np.count_nonzero(self._is_first_event))
        message = f"{summary.name} has {format_count(event_count, 'encounter')} with an event."
        if untimed_count := int(np.count_nonzero(np.isnan(self._event_seconds))):
            message += f" It has {format_count(untimed_count, 'row')} with no time, so no event."
        return Note("joined", message)


def _build_key_cells(keys: Ints, kind: ColumnKind) -> ColumnData:
    """Return the hashed `keys` as cells of `kind`: all missing, if that kind needs their text."""
    if kind not in {ColumnKind.KEYS, ColumnKind.PROFILE}:
        keys = np.broadcast_to(np.uint64(0), len(keys))
    return ColumnData(np.broadcast_to(np.nan, len(keys)), keys)


def _align_rows(cells: ColumnData, rows: Ints) -> ColumnData:
    """Return the `cells` of an outcome column at `rows`, missing where a row is `_UNMATCHED`."""

    def align(values: Any, fill_value: float) -> Any:
        return np.append(values, np.array(fill_value, values.dtype))[rows]  # Index -1 is the fill.

    has_keys = cells.keys.any()
    keys = align(cells.keys, 0) if has_keys else np.broadcast_to(np.uint64(0), len(rows))
    used_keys = set(np.unique(keys).tolist()) if cells.text_by_key else set()
    return replace(
        cells,
        numbers=align(cells.numbers, np.nan),
        keys=keys,
        codes=_align_rows(cells.codes, rows) if cells.codes else None,
        text_by_key={key: text for key, text in cells.text_by_key.items() if key in used_keys},
        number_formats=None if cells.number_formats is None else align(cells.number_formats, 0),
    )


def _reject_duplicate_keys(
    keys: Ints, order: Ints, outcomes: JoinSide, settings: DataSettings
) -> None:
    """Reject `outcomes` if its `keys`, which `order` sorts, are not unique."""
    ordered = keys[order]
    if len(duplicates := np.flatnonzero((ordered[1:] == ordered[:-1]) & (ordered[1:] != 0))):
        first = duplicates[order[duplicates + 1].argmin()]
        locations = format_list(
            outcomes.table.locate_row(int(row)) for row in order[first : first + 2]
        )
        raise CalcheckError(
            f"{outcomes.name} has {format_count(len(duplicates), 'duplicate key')} in "
            f"{format_list(map(quote_value, settings.join))}, first at {locations}. "
            f"Keep one outcome for each key, "
            f"or add {format_setting('join', Metavar('COLUMN'))} for what tells the rows apart."
        )


def _match_keys(keys: Ints, outcome_keys: Ints, order: Ints) -> Ints:
    """Return the index of each of `keys` in `outcome_keys`: of several, the first in `order`."""
    ordered, starts = outcome_keys[order], find_run_starts(keys)
    run_keys = keys[starts]
    indices, key_order = np.empty(len(run_keys), np.intp), np.argsort(run_keys)
    # Searching in ascending order is several times faster, because of cache locality.
    indices[key_order] = np.searchsorted(ordered, run_keys[key_order]).clip(max=len(ordered) - 1)
    is_matched = (ordered[indices] == run_keys) & (run_keys != 0)
    run_rows = np.where(is_matched, order[indices], _UNMATCHED).astype(np.int32)
    return np.repeat(run_rows, np.diff(starts, append=len(keys)))


def _merge_names(data: JoinSide, outcomes: JoinSide, settings: DataSettings) -> list[str]:
    """Return both tables' column names, with "" for each column that is shadowed.

    The outcome and the follow-up come from `outcomes`, and any other shared name from `data`.
    """
    left, right = list(data.table.names), list(outcomes.table.names)
    for index in outcomes.find_key_indices(settings.join):
        right[index] = ""
    outcome_spec = ColumnSpec("outcome", next(iter(settings.outcome), None))
    outcome_name = right[outcome_spec.find_index(right, outcomes.name)]
    right_specs = [ColumnSpec("outcome", outcome_name)]
    for spec in (ColumnSpec("outcome", name) for name in settings.outcome[1:]):
        right_specs.append(ColumnSpec("outcome", right[spec.find_index(right, outcomes.name)]))
    if settings.follow_up and ColumnSpec("follow_up", settings.follow_up).find_candidates(right):
        right_specs.append(ColumnSpec("follow_up", settings.follow_up))
    left = ["" if any(s.find_candidates([name]) for s in right_specs) else name for name in left]
    while (index := outcome_spec.find_candidates([*left, outcome_name])[0]) < len(left):
        left[index] = ""
    left_names = {name.casefold() for name in left}
    return left + ["" if name.casefold() in left_names else name for name in right]
