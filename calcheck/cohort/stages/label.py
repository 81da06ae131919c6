"""The label stage: derive each row's target, and parse its other columns. No row is removed."""

from dataclasses import dataclass, replace

from calcheck.cohort.classes import Classes
from calcheck.cohort.columns.categories import read_covariates, read_groupings
from calcheck.cohort.columns.covariates import Covariate
from calcheck.cohort.columns.dates import Dates, read_dates
from calcheck.cohort.columns.groups import Grouping
from calcheck.cohort.columns.rules import RuleColumn, read_rule
from calcheck.cohort.columns.sampling import read_weights
from calcheck.cohort.columns.treatment import read_treatment_masks
from calcheck.cohort.ledger import MasksByReason
from calcheck.cohort.stages.load import LoadedRows
from calcheck.cohort.target_columns import TargetColumns, parse_targets
from calcheck.cohort.target_layout import TargetLayout
from calcheck.cohort.windows import choose_cluster_column, label_windows, require_window_events
from calcheck.results.notes import Note
from calcheck.settings.fields import DataSettings
from calcheck.stats.arrays import Floats
from calcheck.stats.encounters import EncounterTimes


@dataclass(frozen=True, kw_only=True)
class LabelledRows:
    """The parsed values of all loaded rows. `masks_by_reason` marks unlabelled windows."""

    loaded: LoadedRows
    targets: list[TargetColumns]
    layout: TargetLayout | None
    classes: Classes | None
    rules: list[RuleColumn]
    weight: Floats | None
    dates: Dates | None
    covariates: list[Covariate]
    groupings: list[Grouping]
    masks_by_reason: MasksByReason
    treatment_masks: MasksByReason
    notes: list[Note]
    encounters: EncounterTimes | None = None


def label_rows(
    loaded: LoadedRows, settings: DataSettings, layout: TargetLayout | None
) -> LabelledRows:
    """Return the columns of `loaded`, each parsed by its role, `settings` and `layout`."""
    if not settings.event_time:
        return _parse_columns(loaded, settings, layout)
    windows = label_windows(loaded.table, loaded.columns, settings)
    columns = loaded.columns.copy()
    columns.update(id=[choose_cluster_column(columns, settings)], time=[])
    labelled = _parse_columns(replace(loaded, columns=columns), settings, layout)
    status = windows.status
    require_window_events(status.is_event, settings)
    (target,), name = labelled.targets, settings.event_time
    target = replace(
        target, name=name, outcome_column=name, status=status, is_event=status.is_event
    )
    return replace(
        labelled,
        targets=[target],
        dates=windows.dates,
        encounters=windows.encounters,
        masks_by_reason=windows.masks_by_reason,
        notes=[*windows.notes, *labelled.notes],
    )


def _parse_columns(
    loaded: LoadedRows, settings: DataSettings, layout: TargetLayout | None
) -> LabelledRows:
    columns, decimal = loaded.columns, settings.decimal
    parsed = parse_targets(loaded, settings, layout)
    # A search clears the setting, and reads the columns as features.
    covariate_columns = columns["covariate"] if settings.covariate else []
    covariates, covariate_notes = read_covariates(covariate_columns, settings.covariate, decimal)
    subgroups, subgroup_notes = read_groupings(columns["by"], columns["centre"], settings)
    return LabelledRows(
        loaded=loaded,
        targets=parsed.targets,
        layout=layout,
        classes=parsed.classes,
        rules=list(map(read_rule, columns["rule"])),
        weight=read_weights(columns["weight"][0], decimal) if columns["weight"] else None,
        dates=read_dates(columns["time"][0], settings.time_format) if columns["time"] else None,
        covariates=[replace(covariate, count=loaded.count) for covariate in covariates],
        groupings=subgroups,
        masks_by_reason={},
        treatment_masks=read_treatment_masks(columns["treated"]),
        notes=[*parsed.notes, *dict.fromkeys([*subgroup_notes, *covariate_notes])],
    )
