"""The assemble stage: build the cohort from the selected rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from calcheck.cohort.cohort import Cohort, Target, TargetRecord
from calcheck.cohort.columns.identifying import reject_identifying_categories
from calcheck.cohort.columns.prediction import build_exact_bounds_notes
from calcheck.cohort.columns.sampling import apply_population_prevalence, build_design
from calcheck.cohort.columns.treatment import build_assumption_note, iter_coverage_notes
from calcheck.cohort.stages.exclude import RowSelection, SelectedRows
from calcheck.cohort.stages.label import LabelledRows
from calcheck.cohort.target_columns import TargetColumns
from calcheck.cohort.timeline import Timeline, UnfilteredRows
from calcheck.readers.table import Column
from calcheck.results.input import Input
from calcheck.results.notes import Note
from calcheck.settings.fields import DataSettings
from calcheck.stats.arrays import Mask
from calcheck.stats.design import Design
lazy from calcheck.cohort.columns.survey import add_survey_design

_MAX_BOUNDS_NOTES = 5


def assemble_cohort(
    selected: SelectedRows,
    settings: DataSettings,
    sha256: str | None,
    filter_factors: Mapping[int, float],
) -> Cohort:
    """Return the cohort of the `selected` rows under `settings`, from a source with `sha256`.

    `filter_factors` are as in `add_survey_design`.
    """
    labelled, is_used = selected.labelled, selected.overall.is_used
    loaded, status = labelled.loaded, labelled.targets[0].status
    design, id_column, design_notes = build_design(
        is_used,
        labelled.weight,
        loaded.count,
        loaded.patient_id,
        is_declared=bool(settings.id or settings.event_time),
    )
    if settings.strata or settings.psu:
        design, survey_notes = add_survey_design(design, loaded.columns, is_used, filter_factors)
        design_notes += survey_notes
    targets = _build_targets(selected, id_column)
    notes = [*selected.notes, *loaded.notes, *design_notes, *labelled.notes]
    notes += _build_bounds_notes(labelled, targets, design) if status else []
    notes += _build_treatment_notes(labelled, is_used)
    is_event = status.is_event[is_used] if status else targets[0].outcome.is_event
    design, prevalence_notes = apply_population_prevalence(
        design, is_event if status else None, settings
    )
    groupings = [grouping.select_rows(is_used) for grouping in labelled.groupings]
    covariates = [covariate.select_rows(is_used) for covariate in labelled.covariates]
    reject_identifying_categories(groupings, covariates, is_event, design)
    dates, classes = labelled.dates, labelled.classes
    rows = _build_unfiltered_rows(labelled, labelled.targets[0], selected.overall, id_column)
    return Cohort(
        targets=targets,
        layout=labelled.layout,
        classes=classes.select_rows(is_used) if classes and not is_used.all() else classes,
        design=design,
        groupings=groupings,
        covariates=covariates,
        rules=[rule.select_rows(is_used) for rule in labelled.rules],
        timeline=Timeline(dates.days[is_used], dates.resolution, rows) if dates and rows else None,
        encounters=labelled.encounters.select_rows(is_used) if labelled.encounters else None,
        input=_summarise_input(selected, design, id_column, settings, sha256),
        ledger=selected.overall.ledger,
        notes=[*notes, *prevalence_notes],
        missing_codes=loaded.missing_codes,
        id_keys=id_column.cells.keys[is_used] if id_column else None,
        patient_keys=None if loaded.patient_keys is None else loaded.patient_keys[is_used],
    )


def _build_targets(selected: SelectedRows, id_column: Column | None) -> list[Target]:
    labelled, is_used = selected.labelled, selected.overall.is_used
    targets = [columns.to_target(is_used, labelled.layout) for columns in labelled.targets]
    if labelled.layout is None:
        return targets
    for index, columns in enumerate(labelled.targets):
        selection = selected.by_target[index]
        record = TargetRecord(
            ledger=selection.ledger,
            input_fields=_describe_target(columns, selection),
            unfiltered_rows=_build_unfiltered_rows(labelled, columns, selection, id_column),
        )
        is_known = (
            None if np.array_equal(selection.is_used, is_used) else selection.is_used[is_used]
        )
        targets[index] = replace(targets[index], is_known=is_known, record=record)
    return targets


def _build_bounds_notes(
    labelled: LabelledRows, targets: list[Target], design: Design
) -> list[Note]:
    """Return the notes on risks of exactly 0 or 1, by column, for the first few columns."""
    notes: list[Note] = []
    for columns, target in zip(labelled.targets, targets, strict=True):
        if target.kind == "at_least" or len(notes) >= _MAX_BOUNDS_NOTES:
            break
        count = design.count
        if (rows := target.is_known) is not None:
            target, count = target.select_rows(rows), None if count is None else count[rows]
        for source, prediction in zip(columns.predictions, target.predictions, strict=True):
            named = replace(prediction, name=source.name)
            notes += build_exact_bounds_notes(named, target.outcome, count)
    return notes


def _build_treatment_notes(labelled: LabelledRows, is_used: Mask) -> list[Note]:
    """Return the assumption of `treated`, and the risks that the `is_used` rows do not cover."""
    if not labelled.treatment_masks:
        return []
    (is_treated,) = labelled.treatment_masks["treated"]
    predictions = [p for target in labelled.targets for p in target.column_predictions]
    notes = [build_assumption_note(labelled.loaded.columns["treated"][0].name)]
    for prediction in predictions[:_MAX_BOUNDS_NOTES]:
        notes += iter_coverage_notes(prediction, is_used, is_treated, labelled.loaded.count)
    return notes


def _describe_target(target: TargetColumns, selection: RowSelection) -> dict[str, Any]:
    """Return the fields of `Input` that differ between targets, apart from the ledger's."""
    return {
        "outcome": target.outcome_column,
        "event": target.status.event if target.status else None,
        "without_prediction": selection.missing_predictions,
    }


def _summarise_input(
    selected: SelectedRows,
    design: Design,
    id_column: Column | None,
    settings: DataSettings,
    sha256: str | None,
) -> Input:
    labelled, loaded = selected.labelled, selected.labelled.loaded
    fields = _describe_target(labelled.targets[0], selected.overall)
    fields |= selected.overall.ledger.to_input_fields()
    fields["has_material_loss"] = any(s.ledger.has_material_loss for s in selected.by_target)
    if (layout := labelled.layout) and layout.kind != "horizon":
        fields |= {"outcome": ", ".join(layout.outcomes), "event": None}
    names = {role: columns[0].name for role, columns in loaded.columns.items() if columns}
    models = [risks.model for risks in labelled.targets[0].model_risks]
    return Input(
        name=loaded.source_name,
        sha256=sha256,
        **fields,
        predictions=[column.name for column in loaded.columns["prediction"]],
        model=models[-1] if models else None,
        models=models if len(models) > 1 else [],
        scale=settings.scale,
        id=id_column.name if id_column else None,
        total=names.get("total"),
        population_prevalence=design.known_rate,
        weight=names.get("weight"),
        strata=names.get("strata"),
        psu=names.get("psu"),
        treated=names.get("treated"),
        follow_up=names.get("follow_up"),
    )


def _build_unfiltered_rows(
    labelled: LabelledRows, target: TargetColumns, selection: RowSelection, id_column: Column | None
) -> UnfilteredRows | None:
    if (dates := labelled.dates) is None:
        return None
    return UnfilteredRows(
        days=dates.days,
        prediction=target.name_by_model(target.predictions, labelled.layout)[0],
        is_event=np.zeros_like(selection.is_used) if target.is_event is None else target.is_event,
        is_used=selection.is_used,
        masks_by_reason=selection.masks_by_reason,
        groupings=labelled.groupings,
        count=labelled.loaded.count,
        weight=labelled.weight,
        patient_keys=id_column.cells.keys if id_column else None,
    )
