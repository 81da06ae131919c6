"""The dates of the rows, including the rows that were omitted."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from calcheck.cohort.columns.dates import Days, Resolution
from calcheck.cohort.columns.groups import Grouping
from calcheck.cohort.columns.prediction import Prediction
from calcheck.cohort.ledger import MasksByReason
from calcheck.stats.arrays import Floats, Ints, Mask


@dataclass(frozen=True, kw_only=True)
class UnfilteredRows:
    """Every row that was read, whether or not it `is_used`. A missing date is NaT."""

    days: Days
    prediction: Prediction
    is_event: Mask
    is_used: Mask
    masks_by_reason: MasksByReason
    groupings: list[Grouping]
    count: Floats | None
    weight: Floats | None
    patient_keys: Ints | None

    def select_rows(self, rows: Mask) -> UnfilteredRows:
        """Return the values of `rows` alone."""
        return UnfilteredRows(
            days=self.days[rows],
            prediction=self.prediction.select_rows(rows),
            is_event=self.is_event[rows],
            is_used=self.is_used[rows],
            masks_by_reason={
                reason: [mask[rows] for mask in masks]
                for reason, masks in self.masks_by_reason.items()
            },
            groupings=[grouping.select_rows(rows) for grouping in self.groupings],
            count=None if self.count is None else self.count[rows],
            weight=None if self.weight is None else self.weight[rows],
            patient_keys=None if self.patient_keys is None else self.patient_keys[rows],
        )

    def get_omitted_mask(self, *reasons: str) -> Mask:
        """Return the mask of the rows that are omitted for any of `reasons`."""
        masks = [mask for reason in reasons for mask in self.masks_by_reason.get(reason, [])]
        return np.logical_or.reduce(masks) if masks else np.zeros(len(self.days), bool)

    @property
    def is_pending(self) -> Mask:
        """The mask of the rows whose outcome is not due yet."""
        return self.get_omitted_mask("outcome_not_due", "window_incomplete")

    @cached_property
    def dated_indices(self) -> Ints:
        """The indices of the rows that have a date."""
        return np.flatnonzero(~np.isnat(self.days))

    @cached_property
    def row_counts(self) -> Floats:
        """The number of patients in each row, which is 1 except in a table of counts."""
        return np.ones(len(self.days)) if self.count is None else self.count


@dataclass(frozen=True)
class Timeline:
    """The day of each used row, and all the rows from which those were selected."""

    days: Days
    resolution: Resolution
    unfiltered_rows: UnfilteredRows
    versions: Grouping | None = None  # The model version of each unfiltered row.
    # For each later outcome without a score, the days since the last outcome that has one; sorted.
    unscored_lags: Ints | None = None

    def select_rows(self, rows: Ints | Mask) -> Timeline:
        """Return the timeline with `days` restricted to `rows`."""
        return replace(self, days=self.days[rows])
