"""The limits on alert measures, whose cells are sets of patients with an event."""

from collections.abc import Collection, Mapping
from itertools import pairwise

import numpy as np

from calcheck.assessment.alert_analysis import AlertGroup
from calcheck.assessment.disclosure.minimum_sizes import MIN_PATIENT_COUNT
from calcheck.results.alerts import LeadTimeBin
from calcheck.stats.arrays import Floats, Ints

_LEAD_TIME_BIN_COUNT = 12


def is_too_few(patient: Ints) -> bool:
    """Return whether the codes `patient` name some patients, but fewer than the minimum."""
    return 0 < int(np.count_nonzero(np.bincount(patient))) < MIN_PATIENT_COUNT


def select_withheld_groups(groups: Mapping[int, AlertGroup], published: set[int]) -> set[int]:
    """Return the keys of the disjoint `groups` whose events are withheld.

    These are the groups outside `published`, those with too few events, and if subtraction from
    the total would still describe too few patients, the smallest other group with events.
    """
    counts = {key: len(np.unique(group.event_patient)) for key, group in groups.items()}
    withheld = {
        key for key in groups if key not in published or 0 < counts[key] < MIN_PATIENT_COUNT
    }
    others = [key for key in groups if key not in withheld and counts[key]]
    if others and 0 < sum(counts[key] for key in withheld) < MIN_PATIENT_COUNT:
        withheld.add(min(others, key=counts.__getitem__))
    return withheld


def select_curve_thresholds(
    grid: Collection[float], requested: Collection[float], peaks: Floats, patient: Ints
) -> list[float]:
    """Return the thresholds of `requested` and `grid` between which no step is too small.

    `peaks` and `patient` hold each event's highest risk in its window, and its patient's code.
    """
    kept: list[float] = []
    for threshold in [*requested, *sorted(set(grid) - set(requested))]:
        published = [-np.inf, np.inf, *kept, *requested]
        below = max(other for other in published if other < threshold)
        above = min(other for other in published if other > threshold)
        steps = pairwise([below, threshold, above])
        if not any(is_too_few(patient[(peaks >= low) & (peaks < high)]) for low, high in steps):
            kept.append(threshold)
    return sorted(kept)


def bin_lead_times(group: AlertGroup, threshold: float) -> list[LeadTimeBin]:
    """Return the histogram of the lead times of `group` at `threshold`, merging small bins."""
    hours, patient = group.select_lead_hours(threshold), group.event_patient
    within_hours, edges = group.analysis.within_hours, [0.0]
    for edge in np.linspace(0, within_hours, _LEAD_TIME_BIN_COUNT + 1)[1:-1].tolist():
        sides = (hours > edges[-1]) & (hours <= edge), hours > edge
        if not any(is_too_few(patient[side]) for side in sides):
            edges.append(edge)
    counts = np.bincount(np.searchsorted(edges[1:], hours[~np.isnan(hours)]), minlength=len(edges))
    return [
        LeadTimeBin(low_hours=low, high_hours=high, count=count)
        for (low, high), count in zip(
            pairwise([*edges, within_hours]), counts.tolist(), strict=True
        )
    ]
