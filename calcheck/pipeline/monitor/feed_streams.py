"""The dated rows of the whole file and of each subgroup, as daily time series."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calcheck.assessment.groups import split_rows_by_code
from calcheck.cohort.columns.dates import Days
from calcheck.cohort.timeline import UnfilteredRows
from calcheck.stats.arrays import Floats, Ints, Mask, as_array

# A patient's rows count once in this many days, as they tend to share a fault.
_PATIENT_WINDOW_DAYS = 28


@dataclass(frozen=True)
class FeedStream:
    """Row indices in date order. `step` is each row's index in `dates`, which all streams share.

    `patient_counts` is the number of independent patients that each row counts for.
    """

    dates: Days
    rows: Ints
    step: Ints
    patient_counts: Floats
    column: str | None = None
    category: str | None = None

    def count_by_date(self, mask: Mask) -> Floats:
        """Return the patient count on each date, over the stream's rows that `mask` selects."""
        counts = np.bincount(self.step[mask], self.patient_counts[mask], len(self.dates))
        return counts.astype(float)

    @cached_property
    def total(self) -> Floats:
        """The patient count on each date."""
        return self.count_by_date(np.ones(len(self.rows), bool))

    @property
    def days(self) -> Ints:
        """The days from 1970-01-01 to each of `dates`."""
        return self.dates.view(np.int64)

    @cached_property
    def weekday(self) -> Ints:
        """The weekday of each of `dates` from 0 to 6, or 7 after a gap of a week or more."""
        return np.where(np.diff(self.days, prepend=self.days[0] - 7) < 7, self.days % 7, 7)


def build_feed_streams(unfiltered: UnfilteredRows) -> list[FeedStream]:
    """Return a stream of all dated rows in `unfiltered`, then one for each non-empty subgroup."""
    dated = unfiltered.dated_indices
    rows = dated[np.argsort(unfiltered.days[dated].view(np.int64), kind="stable")]
    days = unfiltered.days[rows]
    is_new_date = np.r_[True, days[1:] != days[:-1]]
    dates, step = days[is_new_date], is_new_date.cumsum() - 1
    counts = _count_independent_patients(unfiltered, rows)
    streams = [FeedStream(dates, rows, step, counts)]
    for grouping in unfiltered.groupings:
        subgroups = split_rows_by_code(grouping.codes[rows], len(grouping.categories))
        streams += [
            FeedStream(dates, rows[group], step[group], counts[group], grouping.column, category)
            for category, group in zip(grouping.categories, subgroups, strict=True)
            if len(group)
        ]
    return streams


def _count_independent_patients(unfiltered: UnfilteredRows, rows: Ints) -> Floats:
    if unfiltered.patient_keys is None:
        return unfiltered.row_counts[rows]
    days = unfiltered.days[rows].view(np.int64)
    return share_patient_days(unfiltered.patient_keys[rows], days, _PATIENT_WINDOW_DAYS)


def share_patient_days(keys: Ints, days: Ints, window_days: int) -> Floats:
    """Return a weight for each row of the patients `keys` (0 if unknown) on the sorted `days`.

    A patient's rows of one day share the part of `window_days` that has passed since the previous.
    """
    order = np.argsort(keys, kind="stable")
    is_first = np.r_[True, np.diff(keys[order]) != 0] | (keys[order] == 0)
    gaps = np.where(is_first, window_days, np.diff(days[order], prepend=0))
    starts = np.flatnonzero(gaps)
    sizes = np.diff(starts, append=len(keys))
    weights = np.empty(len(keys))
    weights[order] = np.repeat(gaps[starts].clip(max=window_days) / window_days / sizes, sizes)
    return as_array(weights)
