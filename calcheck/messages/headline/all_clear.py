"""The sentences of a `monitor` run without alarms: what was checked, and what could not be."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from calcheck.results.monitor import MonitoredInterval, Period
from calcheck.results.notes import Note
from calcheck.settings.names import format_setting
from calcheck.text import format_list

_MIN_AUC_OUTCOME_COUNT = 20  # The AUC chart needs two blocks with ten of each outcome.


def describe_checks(
    monitored: MonitoredInterval,
    settings: Mapping[str, Any],
    periods: Sequence[Period],
    notes: Sequence[Note],
    scope: str = "",
    uncharted: Sequence[str] = (),
) -> str:
    """Return what was checked in `monitored` under `settings`, and what was not.

    `periods` and `notes` show the rows that were not charted. `scope` names any targets,
    and `uncharted` those without charts.
    """
    subject = "change from the reference period" if settings["reference_until"] else "drift"
    columns = format_list(settings["by"], max_count=2) if settings["by"] else ""
    event_count = sum(period.events or 0 for period in periods)
    non_event_count = sum(period.n for period in periods) - event_count
    has_auc_chart = min(event_count, non_event_count) >= _MIN_AUC_OUTCOME_COUNT
    sentences = [
        f"No {subject} detected from {monitored.start} to {monitored.end}{scope}.",
        f"Calibration, {'discrimination, ' if has_auc_chart else ''}scores, volume and the supply "
        f"of outcomes were checked{f', overall and by {columns}' if columns else ''}.",
    ]
    unchecked = [f"calibration of {format_list(uncharted, max_count=2)}"] if uncharted else []
    unchecked += [] if has_auc_chart else ["discrimination, for lack of outcomes"]
    unchecked += _iter_unchecked(monitored, settings, periods, notes)
    if unchecked:
        sentences.append(f"Not checked: {'; '.join(unchecked)}.")
    return " ".join(sentences)


def describe_power(monitored: MonitoredInterval) -> str:
    """Return a clause on the shift in the odds that `monitored` could have shown."""
    if not (odds := monitored.detectable_odds):
        return "the data are too few to have shown even a tenfold shift in the odds"
    return (
        f"a shift in the odds of {math.ceil(odds * 10) / 10:g} or more would have been seen, "
        f"9 times in 10, had it begun by {monitored.detectable_from}"
    )


def _iter_unchecked(
    monitored: MonitoredInterval,
    settings: Mapping[str, Any],
    periods: Sequence[Period],
    notes: Sequence[Note],
) -> Iterator[str]:
    if any(period.set_aside for period in periods):
        yield "calibration on dates with incomplete outcomes"
    elif any(period.outcomes_not_due for period in periods):
        yield f"calibration after {monitored.end}"
    if settings.get("treated"):
        yield "treated patients"
    if any(note.code == "subgroups_unwatched" for note in notes):
        yield "the smallest subgroups"
    if not settings.get("as_of") and not settings.get("fail_on_alarm"):
        yield f"the file's age (give {format_setting('as_of')})"
