"""Detecting an encounter's outcome that is repeated on each of its many timed scores."""

import re
from typing import NamedTuple

import numpy as np

from calcheck.cohort.detectors.base import Ask, Decision, Detector, Evidence, Pass
from calcheck.cohort.detectors.id_names import IdUnit, classify_id_name
from calcheck.readers.joined import format_key_name
from calcheck.readers.table import Column, ColumnKind
from calcheck.settings.names import Metavar, format_setting, format_settings
from calcheck.stats.arrays import Ints, Mask
from calcheck.text import quote_value, strip_control_characters

_MIN_SCORES_PER_ENCOUNTER = 4  # Two eyes, or two or three visits, are ordinary repeated rows.
_MIN_EVENT_ENCOUNTERS = 3  # In fewer, a constant outcome may be chance.
_SAMPLE_ROW_COUNT = 20
_MAX_TIME_CANDIDATES = 8  # Each is read in full.


class _TimePatterns(NamedTuple):
    """The patterns of a time column's cells, and of the name of an elapsed time."""

    cell: re.Pattern[str]
    name: re.Pattern[str]


_CLOCK_CELL = r"\d:\d\d|^1\d{9}(000)*$"
_CLOCK_NAME = r"hour|minute|time|offset|elapsed|iculos|(^|[\W_])(t|h|hrs?|mins?|ts)($|[\W_])"
# Daily rows in one file are the usual layout of a model that predicts the whole stay's outcome.
_SINGLE_FILE_PATTERNS = _TimePatterns(re.compile(_CLOCK_CELL), re.compile(f"(?i){_CLOCK_NAME}"))
_JOIN_PATTERNS = _TimePatterns(
    re.compile(rf"{_CLOCK_CELL}|\d+[-/. ]\w+[-/. ]\d\d"), re.compile(f"(?i){_CLOCK_NAME}|day")
)


def _match_names(evidence: Evidence) -> list[int]:
    """Return the columns that may identify an encounter: the join key, encounters, the id."""
    settings = evidence.settings
    is_settled = settings.event_time or settings.encounter_outcome or settings.follow_up
    if is_settled or settings.count or settings.total or not evidence.outcome:
        return []
    id_columns = evidence.columns.get("id", [])
    if not settings.outcomes and not any(_has_repeated_events(c, evidence) for c in id_columns):
        return []
    names = evidence.list_candidate_names()
    key_names = [
        format_key_name(settings),
        *(name for name in names if classify_id_name(name) is IdUnit.ENCOUNTER),
        *(column.name for column in id_columns),
    ]
    return [names.index(name) for name in dict.fromkeys(key_names) if name in names]


def _decide(indices: list[int], evidence: Evidence) -> Decision:
    loaded = {column.name: column for column in evidence.columns.get("id", [])}
    for index in indices:
        key = loaded.get(evidence.table.names[index])
        key = key or evidence.read_columns([index], ColumnKind.KEYS)[0]
        if not (_has_repeated_events(key, evidence) and _has_constant_outcome(key, evidence)):
            continue
        is_event = _select_events(key, evidence)
        for time in evidence.read_columns(_find_time_candidates(evidence), ColumnKind.KEYS):
            if _has_many_values(key.cells.keys[is_event], time.cells.keys[is_event]):
                return Ask(_describe_layout(key, time, evidence))
    return Pass()


def _select_events(key: Column, evidence: Evidence) -> Mask:
    assert evidence.outcome
    assert evidence.is_used is not None
    return evidence.outcome.is_event & evidence.is_used & (key.cells.keys != 0)


def _has_repeated_events(key: Column, evidence: Evidence) -> bool:
    """Return whether the values of `key` that have an event have many rows with one."""
    event_keys = key.cells.keys[_select_events(key, evidence)]
    encounter_count = len(np.unique(event_keys))
    return _MIN_EVENT_ENCOUNTERS <= encounter_count <= len(event_keys) / _MIN_SCORES_PER_ENCOUNTER


def _has_constant_outcome(key: Column, evidence: Evidence) -> bool:
    assert evidence.is_used is not None
    keys, is_event = key.cells.keys, _select_events(key, evidence)
    return not np.isin(keys[evidence.is_used & ~is_event], np.unique(keys[is_event])).any()


def _find_time_candidates(evidence: Evidence) -> list[int]:
    """Return the columns whose first cells are dates or times, then those named like a time."""
    names = evidence.list_candidate_names(lambda role: role not in {"time", "by", "covariate"})
    indices = [index for index, name in enumerate(names) if name]
    requests = [(index, ColumnKind.TEXT) for index in indices]
    samples = evidence.table.read_columns(requests, _SAMPLE_ROW_COUNT) if requests else []
    patterns = _JOIN_PATTERNS if evidence.settings.outcomes else _SINGLE_FILE_PATTERNS
    dated = [
        index
        for index, cells in zip(indices, samples, strict=True)
        if cells.match_text(patterns.cell.search).mean() > 0.5
    ]
    named = [index for index in indices if patterns.name.search(names[index])]
    return list(dict.fromkeys(dated + named))[:_MAX_TIME_CANDIDATES]


def _has_many_values(keys: Ints, values: Ints) -> bool:
    """Return whether each of `keys` has many distinct `values`, on average."""
    order = np.lexsort((values, keys))
    is_new_key, is_new_value = np.diff(keys[order]) != 0, np.diff(values[order]) != 0
    pair_count = 1 + np.count_nonzero(is_new_key | is_new_value)
    return bool(pair_count >= _MIN_SCORES_PER_ENCOUNTER * (1 + np.count_nonzero(is_new_key)))


def _describe_layout(key: Column, time: Column, evidence: Evidence) -> str:
    settings = evidence.settings
    is_join_key = key.name == format_key_name(settings)
    key_name = "+".join(settings.join) if is_join_key else key.name
    remedy = format_settings(
        time=strip_control_characters(time.name),
        **({} if is_join_key else {"encounter": strip_control_characters(key.name)}),
        event_time=Metavar("COLUMN"),
        within=Metavar("DURATION"),
    )
    return (
        f"Each value of {quote_value(key_name)} has many scores, at the times in "
        f"{quote_value(time.name)}, and all have the same outcome. Scores long before the event, "
        "and after it, would count as events. If a score predicts an event in the next hours, "
        f"give {remedy} in place of the outcome, with the time of the event and a window such as "
        "12h. If every score predicts the outcome of the whole encounter, add "
        f"{format_setting('encounter_outcome')}."
    )


ENCOUNTER_OUTCOME: Detector = Detector("rows", _match_names, _decide)
