"""The ledger of rows: each row that was read is used, dropped, or excluded on purpose."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from calcheck.errors import CalcheckError
from calcheck.results.input import MAX_DROPPED_PROPORTION, Input
from calcheck.results.notes import Note
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats, Mask
from calcheck.stats.design import count_selected_rows
from calcheck.text import format_count, format_list, quote_value

type MasksByReason = dict[str, list[Mask]]
"""For each reason to omit rows, the affected rows of each column."""

EXCLUSION_REASONS = (
    "after_event",
    "window_incomplete",
    "outcome_not_due",
    "zero_weight",
    "treated",
)
"""The settings omit these rows deliberately, so they do not count as dropped."""

_REASON_PHRASES = {
    "missing_outcome": "without the outcome",
    "missing_follow_up": "without a follow-up time",
    "missing_prediction": "without a prediction",
    "missing_rule": "without a rule's result",
    "missing_weight": "without a weight",
    "zero_weight": "with a weight of 0",
    "missing_id": "without an id",
    "missing_time": "without a date",
    "missing_covariate": "without a covariate",
    "missing_encounter": "without an encounter",
    "missing_treatment": "without a treatment status",
    "duplicated": "that repeat an earlier row",
    "stray_date": "with a date far from all others",
    "treated": "marked as treated",
    "after_event": "at or after the event",
    "window_incomplete": "whose window runs past the end of follow-up",
}


@dataclass(frozen=True)
class RowTotals:
    """A row count, with the number of known events and the sum of known weights in those rows."""

    rows: int = 0
    events: int = 0
    weight: float = 0

    @classmethod
    def from_mask(
        cls, mask: Mask, is_event: Mask | None, count: Floats | None, weight: Floats | None = None
    ) -> Self:
        """Return the totals of `is_event` and `weight` in `mask`, with `count` patients per row."""
        events = 0 if is_event is None else count_selected_rows(mask & is_event, count)
        if weight is None:
            return cls(count_selected_rows(mask, count), events)
        total_weight = np.nansum(weight if count is None else weight * count, where=mask)
        return cls(count_selected_rows(mask, count), events, float(total_weight))

    def __add__(self, other: RowTotals) -> RowTotals:
        return RowTotals(
            self.rows + other.rows, self.events + other.events, self.weight + other.weight
        )

    def __sub__(self, other: RowTotals) -> RowTotals:
        return self + RowTotals(-other.rows, -other.events, -other.weight)


@dataclass(frozen=True, kw_only=True)
class RowLedger:
    """Totals of the used and the dropped rows, and the counts of omitted rows by reason.

    A row that lacks two values counts under both reasons, and under `several_reasons`. An excluded
    row counts once, and is never also dropped.
    """

    used: RowTotals
    dropped: RowTotals = RowTotals()
    dropped_by_reason: Mapping[str, int] = field(default_factory=dict)
    excluded_by_reason: Mapping[str, int] = field(default_factory=dict)

    @property
    def has_material_loss(self) -> bool:
        """Whether over `MAX_DROPPED_PROPORTION` of the rows, events or weight were dropped."""
        totals = vars(self.used + self.dropped)
        return any(
            dropped > MAX_DROPPED_PROPORTION * totals[key]
            for key, dropped in vars(self.dropped).items()
        )

    def add_dropped(self, reason: str, totals: RowTotals) -> Self:
        """Return a ledger that also counts the new rows `totals` as dropped for `reason`."""
        count = self.dropped_by_reason.get(reason, 0) + totals.rows
        by_reason = {**self.dropped_by_reason, reason: count}
        return replace(self, dropped=self.dropped + totals, dropped_by_reason=by_reason)

    def add_excluded(self, reason: str, row_count: int) -> Self:
        """Return a ledger that also counts `row_count` new rows as excluded for `reason`."""
        return replace(self, excluded_by_reason={reason: row_count, **self.excluded_by_reason})

    def drop_used(self, reason: str, totals: RowTotals) -> Self:
        """Return a ledger in which the used rows `totals` are dropped for `reason`."""
        return replace(self, used=self.used - totals).add_dropped(reason, totals)

    def to_input_fields(self) -> dict[str, Any]:
        """Return the ledger as keyword arguments of `Input`."""
        excluded_count = sum(self.excluded_by_reason.values())
        return {
            "rows_read": self.used.rows + self.dropped.rows + excluded_count,
            "rows_used": self.used.rows,
            "rows_dropped": self.dropped.rows,
            "rows_excluded": excluded_count,
            "dropped": dict(self.dropped_by_reason),
            "excluded": dict(self.excluded_by_reason),
            "has_material_loss": self.has_material_loss,
        }

    def update_input(self, summary: Input) -> Input:
        """Return `summary` with this ledger's counts."""
        return replace(summary, **self.to_input_fields())


def select_usable_rows(
    masks_by_reason: MasksByReason,
    is_event: Mask | None,
    count: Floats | None,
    weight: Floats | None,
) -> tuple[Mask, RowLedger]:
    """Return the mask of rows that are not in `masks_by_reason`, and the ledger of all rows.

    `is_event`, `count` and `weight` are the values per row that the ledger totals.
    """
    masks = {name: reduce(np.logical_or, parts) for name, parts in masks_by_reason.items() if parts}
    is_eligible = np.ones(len(next(iter(masks.values()))), bool)
    excluded_by_reason, dropped_by_reason = {}, {}
    for reason in filter(masks.__contains__, EXCLUSION_REASONS):
        excluded_by_reason[reason] = count_selected_rows(masks[reason] & is_eligible, count)
        is_eligible &= ~masks.pop(reason)
    is_dropped, has_several_reasons = np.zeros((2, len(is_eligible)), bool)
    for reason, mask in masks.items():
        is_affected = mask & is_eligible
        dropped_by_reason[reason] = count_selected_rows(is_affected, count)
        has_several_reasons |= is_dropped & is_affected
        is_dropped |= is_affected
    is_used = is_eligible & ~is_dropped
    return is_used, RowLedger(
        used=RowTotals.from_mask(is_used, is_event, count, weight),
        dropped=RowTotals.from_mask(is_dropped, is_event, count, weight),
        dropped_by_reason=dropped_by_reason
        | {"several_reasons": count_selected_rows(has_several_reasons, count)},
        excluded_by_reason=excluded_by_reason,
    )


def require_used_rows(ledger: RowLedger, source_name: str) -> None:
    """Reject the data named `source_name` if `ledger` has no used row."""
    if not ledger.used.rows:
        reasons = _format_reasons({**ledger.dropped_by_reason, **ledger.excluded_by_reason})
        raise CalcheckError(f"{source_name} has no usable rows: {reasons or 'only a header'}.")


def build_ledger_notes(ledger: RowLedger) -> list[Note]:
    """Return a note on any dropped rows in `ledger`, and one on any excluded rows."""
    notes = []
    if ledger.dropped.rows:
        several_count = ledger.dropped_by_reason["several_reasons"]
        overlap = f" ({several_count:,} for more than one reason)" if several_count else ""
        reasons = _format_reasons(ledger.dropped_by_reason)
        message = f"Left out {format_count(ledger.dropped.rows, 'row')}: {reasons}{overlap}."
        notes.append(Note("rows_dropped", message))
    if excluded_count := sum(ledger.excluded_by_reason.values()):
        reasons = _format_reasons(ledger.excluded_by_reason)
        notes.append(
            Note("rows_excluded", f"Excluded {format_count(excluded_count, 'row')}: {reasons}.")
        )
    return notes


def _format_reasons(counts: Mapping[str, int]) -> str:
    return format_list(
        f"{count:,} {format_omission_reason(reason)}"
        for reason, count in counts.items()
        if count and reason != "several_reasons"
    )


def format_omission_reason(reason: str) -> str:
    """Return the phrase that follows a count of rows omitted for `reason`."""
    if reason == "outcome_not_due":
        return f"within the {format_setting('outcome_delay')}"
    _, _, predictor = reason.partition("missing_predictor:")
    return f"without {quote_value(predictor)}" if predictor else _REASON_PHRASES[reason]
