"""The exclude stage: omit the incomplete and the ineligible rows, and total the ledger."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from calcheck.cohort.columns.dates import (
    ROWS_LEFT_OUT,
    build_stray_date_notes,
    find_stray_rows,
)
from calcheck.cohort.detectors.base import Evidence, run_detectors
from calcheck.cohort.detectors.confidence import CONFIDENCE
from calcheck.cohort.detectors.hidden_censoring import HIDDEN_CENSORING
from calcheck.cohort.detectors.registry import select_detectors
from calcheck.cohort.ledger import (
    MasksByReason,
    RowLedger,
    build_ledger_notes,
    require_used_rows,
    select_usable_rows,
)
from calcheck.cohort.missing_predictions import (
    build_missing_prediction_notes,
    count_missing_predictions,
)
from calcheck.cohort.stages.label import LabelledRows
from calcheck.cohort.target_columns import TargetColumns
from calcheck.results.input import MissingPredictions
from calcheck.results.notes import Note
from calcheck.settings.fields import DataSettings
from calcheck.stats.arrays import Mask
from calcheck.text import quote_value


@dataclass(frozen=True)
class RowSelection:
    """The mask of the rows that are used, the reasons to omit the others, and the ledger of all."""

    is_used: Mask
    masks_by_reason: MasksByReason
    ledger: RowLedger
    missing_predictions: MissingPredictions | None


@dataclass(frozen=True)
class SelectedRows:
    """The labelled rows, those that any target uses, and each target's own selection."""

    labelled: LabelledRows
    overall: RowSelection
    by_target: list[RowSelection]
    notes: list[Note]


def exclude_rows(
    labelled: LabelledRows, settings: DataSettings, *, runs_detectors: bool = True
) -> SelectedRows:
    """Return the selection of the `labelled` rows that are complete and eligible by `settings`.

    Unless `runs_detectors`, the layout of the rows is taken as already checked.
    """
    labelled, date_notes = _remove_stray_dates(labelled)
    loaded, targets = labelled.loaded, labelled.targets
    by_target = _select_target_rows(labelled, settings)
    has_labels = labelled.layout is not None and labelled.layout.kind == "outcome"
    # The most balanced target tells the detectors most.
    index = int(np.argmax([min(s.ledger.used.events, _count_non_events(s)) for s in by_target]))
    overall = _unite_selections(labelled, by_target) if has_labels else by_target[index]
    require_used_rows(overall.ledger, loaded.source_name)
    notes = [*build_ledger_notes(overall.ledger), *date_notes]
    if has_labels:
        notes += _build_label_notes(labelled, by_target, overall)
    else:
        notes += build_missing_prediction_notes(overall.missing_predictions)
    if runs_detectors:
        notes += _inspect_rows(labelled, targets[index], by_target[index].is_used, settings)
    return SelectedRows(labelled, overall, by_target, notes)


def _remove_stray_dates(labelled: LabelledRows) -> tuple[LabelledRows, list[Note]]:
    """Return `labelled` with its stray dates as NaT, and a note on them."""
    dates, loaded = labelled.dates, labelled.loaded
    if dates is None or not loaded.columns["time"]:  # `label_windows` checks its own times.
        return labelled, []
    is_stray = find_stray_rows(dates, loaded.count)
    notes = build_stray_date_notes(loaded.columns["time"][0], dates, is_stray, ROWS_LEFT_OUT)
    days = np.where(is_stray, np.datetime64("NaT", "D"), dates.days)
    return replace(labelled, dates=replace(dates, days=days, is_stray=is_stray)), notes


def _count_non_events(selection: RowSelection) -> int:
    return selection.ledger.used.rows - selection.ledger.used.events


def _inspect_rows(
    labelled: LabelledRows, target: TargetColumns, is_used: Mask, settings: DataSettings
) -> list[Note]:
    """Return the notes of the detectors, which see the rows `is_used` of one `target`."""
    loaded, detectors = labelled.loaded, select_detectors("rows")
    evidence = Evidence(
        loaded.table,
        settings,
        loaded.source_name,
        loaded.columns,
        predictions=target.column_predictions,
        outcome=target.status,
        is_used=is_used,
    )
    if labelled.classes:  # These look for the misreading of a single event.
        detectors = [d for d in detectors if d not in (CONFIDENCE, HIDDEN_CENSORING)]
    return run_detectors(detectors, evidence)[1]


def _select_target_rows(labelled: LabelledRows, settings: DataSettings) -> list[RowSelection]:
    """Return each target's rows. Only labels differ, as joint measures need common rows."""
    targets, layout = labelled.targets, labelled.layout
    if layout and layout.kind == "outcome":
        masks = [_find_omitted_rows(labelled, [target], settings) for target in targets]
    else:  # A row has all class probabilities or none.
        sources = targets[:1] if labelled.classes else targets
        masks = [_find_omitted_rows(labelled, sources, settings)] * len(targets)
    return [_select_rows(labelled, *pair) for pair in zip(targets, masks, strict=True)]


def _select_rows(
    labelled: LabelledRows, target: TargetColumns, masks: MasksByReason
) -> RowSelection:
    loaded, layout = labelled.loaded, labelled.layout
    is_used, ledger = select_usable_rows(masks, target.is_event, loaded.count, labelled.weight)
    predictions = target.name_by_model(target.predictions, layout)
    missing = count_missing_predictions(
        masks, predictions, target.is_event, loaded.count, loaded.patient_keys
    )
    return RowSelection(is_used, masks, ledger, missing)


def _unite_selections(labelled: LabelledRows, selections: list[RowSelection]) -> RowSelection:
    """Return the selection of the rows that any of `selections` uses."""
    is_used = np.logical_or.reduce([selection.is_used for selection in selections])
    masks = {
        reason: [mask & ~is_used for s in selections for mask in s.masks_by_reason[reason]]
        for reason in selections[0].masks_by_reason
    }
    _, ledger = select_usable_rows(masks, None, labelled.loaded.count, labelled.weight)
    return RowSelection(is_used, masks, ledger, None)


def _build_label_notes(
    labelled: LabelledRows, selections: list[RowSelection], overall: RowSelection
) -> list[Note]:
    """Return the notes of the labels whose `selections` omit more rows than `overall` does."""
    notes = []
    for target, selection in zip(labelled.targets, selections, strict=True):
        name = quote_value(target.name)
        require_used_rows(selection.ledger, f"The outcome {name} of {labelled.loaded.source_name}")
        own_notes = build_missing_prediction_notes(selection.missing_predictions)
        if selection.ledger.dropped.rows != overall.ledger.dropped.rows:
            own_notes.insert(0, build_ledger_notes(selection.ledger)[0])
        notes += [replace(note, message=f"For {name}: {note.message}") for note in own_notes]
    return notes


def _find_omitted_rows(
    labelled: LabelledRows, targets: list[TargetColumns], settings: DataSettings
) -> MasksByReason:
    columns, dates = labelled.loaded.columns, labelled.dates
    weights = [] if labelled.weight is None else [labelled.weight]
    status, follow_up = targets[0].status, targets[0].follow_up
    label_masks: MasksByReason = {
        "missing_outcome": [status.is_missing] if status else [],
        "missing_follow_up": [] if follow_up is None else [np.isnan(follow_up)],
    }
    masks = {
        "missing_prediction": [np.isnan(p.risk) for t in targets for p in t.column_predictions],
        **_merge_masks(risks.exclusion_masks for t in targets for risks in t.model_risks),
        "missing_rule": [rule.is_missing for rule in labelled.rules],
        "missing_weight": [np.isnan(weight) for weight in weights],
        "zero_weight": [weight == 0 for weight in weights],
        "missing_id": [column.cells.keys == 0 for column in columns["id"] if settings.id],
        "missing_time": [np.isnat(dates.days)] if dates else [],
        "missing_covariate": [covariate.is_missing for covariate in labelled.covariates],
    }
    if dates and dates.is_stray is not None and dates.is_stray.any():
        masks["missing_time"] = [np.isnat(dates.days) & ~dates.is_stray]
        masks["stray_date"] = [dates.is_stray]
    if dates and settings.outcome_delay:
        masks["outcome_not_due"] = [
            dates.is_within_last_days(settings.outcome_delay, settings.as_of)
        ]
    return _merge_masks([labelled.masks_by_reason or label_masks, masks, labelled.treatment_masks])


def _merge_masks(parts: Iterable[MasksByReason]) -> MasksByReason:
    merged: MasksByReason = {}
    for reason, masks in (item for part in parts for item in part.items()):
        merged[reason] = [*merged.get(reason, []), *masks]
    return merged
