"""The order in which alarms are reported and plotted."""

import math
from collections.abc import Sequence

from calcheck.results.monitor import Alarm

_MAX_PLOTTED_COUNT = 4  # More would not fit a page; the table lists all episodes.


def compute_alarm_severity(alarm: Alarm) -> tuple[bool, bool, bool, bool, float]:
    """Return a sort key that is highest for an `alarm` that is open, overall and large.

    A feed fault or a loss of discrimination precedes a change of level or slope. Those are
    compared by the error in the log odds, one unit from the mean for a slope.
    """
    size = alarm.size or 1
    error = abs(math.log(size)) if alarm.kind == "level" else abs(size - 1)
    if alarm.direction == "auc_drop":
        error = size
    error += abs(math.log(alarm.odds_ratio or 1))
    is_open, is_overall = alarm.ended is None and not alarm.past, alarm.column is None
    return is_open, is_overall, alarm.kind == "feed", alarm.kind == "discrimination", error


def select_plotted_alarms(alarms: Sequence[Alarm]) -> list[Alarm]:
    """Return the most severe of `alarms` in each of up to four subgroups, most severe first."""
    by_subgroup: dict[tuple[str | None, str | None], Alarm] = {}
    for alarm in sorted(alarms, key=compute_alarm_severity, reverse=True):
        by_subgroup.setdefault((alarm.column, alarm.level), alarm)
    return list(by_subgroup.values())[:_MAX_PLOTTED_COUNT]
