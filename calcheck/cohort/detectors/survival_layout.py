"""Detecting a declared follow-up that runs past the event, or that starts after the prediction."""

import re

import numpy as np

from calcheck.cohort.columns.follow_up import correlate_ranks
from calcheck.cohort.detectors.follow_up_candidates import (
    Candidate,
    is_stopped_by_event,
    list_numeric_candidates,
)
from calcheck.cohort.detectors.sample import RowSample, split_words
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats
from calcheck.text import quote_value, strip_control_characters

# An unrelated column that is expected to exceed this many times has probability exp(-8) not to.
_MIN_EXPECTED_VIOLATIONS = 8
_MAX_ENTRY_CORRELATION = 0.75  # Above this, the column accumulates during follow-up, as visits do.
_ENTRY_NAME = re.compile(r"\b(?:entry|t?start)\b")


def describe_follow_up_problem(sample: RowSample) -> str | None:
    """Return why another column of `sample` contradicts the declared follow-up, if one does."""
    evidence = sample.evidence
    assert evidence.outcome
    (column,) = evidence.columns["follow_up"]
    times, declared = column.cells.numbers[: sample.row_count], quote_value(column.name)
    is_censored = ~sample.is_event & ~evidence.outcome.is_competing[: sample.row_count]
    for candidate in list_numeric_candidates(sample):
        name, argument = quote_value(candidate.name), strip_control_characters(candidate.name)
        override = f"If {name} is something else, add {format_setting('ignore', argument)}."
        if is_stopped_by_event(candidate.times, times, sample.is_event, is_censored):
            return (
                f"Column {declared} does not stop at the event: {name} equals it in patients "
                "without the event, and is shorter in those with it. Events would count as later "
                f"than they were. Use {format_setting('follow_up', argument)}. {override}"
            )
        if _is_entry_time(candidate, times):
            return (
                f"Column {name} is never later than {declared}, so it looks like the start of "
                "each row's time at risk: delayed entry (left truncation), or start-stop "
                "intervals. Neither is supported, and counting the time before entry would "
                "understate the risk. Give one row per patient, followed from the prediction, "
                f"with the last time and status. {override}"
            )
    return None


def _is_entry_time(candidate: Candidate, times: Floats) -> bool:
    """Return whether `candidate` precedes `times` in every row, which chance does not explain."""
    is_known = ~np.isnan(candidate.times + times)
    entry, times = candidate.times[is_known], times[is_known]
    # The time of another endpoint equals the follow-up in all who did not reach it.
    if len(np.unique(entry)) < 3 or (entry > times).any() or np.mean(entry == times) > 0.02:
        return False
    expected_violations = np.searchsorted(np.sort(times), entry).sum() / len(times)
    if _ENTRY_NAME.search(split_words(candidate.name)):
        return bool(expected_violations >= 1)
    return bool(
        expected_violations >= _MIN_EXPECTED_VIOLATIONS
        and (np.mean(entry == 0) > 0.2 or correlate_ranks(entry, times) < _MAX_ENTRY_CORRELATION)
    )
