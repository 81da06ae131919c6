"""The load stage: assign columns to roles, and read them in one pass."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import product

from calcheck.cohort.columns.counts import expand_counts
from calcheck.cohort.columns.groups import parse_crossed_specs
from calcheck.cohort.columns.missing_codes import (
    list_stored_codes,
    read_columns,
    require_code_columns,
)
from calcheck.cohort.detectors.base import Evidence, run_detectors
from calcheck.cohort.detectors.registry import select_detectors
from calcheck.errors import CalcheckError
from calcheck.readers.column_spec import ColumnSpec, is_identifying_name
from calcheck.readers.table import Column, ColumnKind, ColumnRequest, Table
from calcheck.results.notes import Note
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats, Ints
from calcheck.text import quote_value
lazy from calcheck.cohort.model.risks import load_model
lazy from calcheck.cohort.windows import replace_outcome_specs

_SINGLE_COLUMN_ROLES = {
    "weight": ColumnKind.NUMBERS,
    **dict.fromkeys(["id", "strata", "psu"], ColumnKind.KEYS),
    "time": ColumnKind.DATES,
    "centre": ColumnKind.TEXT,
    **dict.fromkeys(["count", "total", "predicted_class", "treated"], ColumnKind.NUMBERS),
}
_PUBLISHED_ROLES = {"by", "centre", "covariate"}  # Their values appear in results.
# The pairs of roles, in order of assignment, that one column cannot have.
_CONFLICTING_ROLES = {
    *product(["outcome"], ["follow_up", "rule", "predicted_class", "treated"]),
    *product(["outcome", "follow_up"], ["prediction", "model", "covariate"]),
    *product(["outcome", "prediction", "weight"], ["count", "total"]),
    *product(["prediction"], ["prediction", "predicted_class"]),
    *product(["outcome", "prediction", "weight"], ["strata", "psu"]),
    ("strata", "psu"),
    ("rule", "rule"),
    ("outcome", "outcome"),
    ("follow_up", "origin"),
}


@dataclass(frozen=True)
class LoadedRows:
    """The columns of each role, unparsed. `count` is the number of patients in each row."""

    table: Table
    source_name: str
    columns: dict[str, list[Column]]  # An unused role maps to an empty list.
    count: Floats | None
    missing_codes: list[str]
    notes: list[Note]

    @property
    def patient_id(self) -> Column | None:
        """The declared or detected identifier."""
        return next(iter(self.columns["id"]), None)

    @property
    def patient_keys(self) -> Ints | None:
        """The identifier's keys, unless each row stands for a count of patients."""
        return self.patient_id.cells.keys if self.patient_id and self.count is None else None


def list_prediction_specs(settings: DataSettings) -> list[ColumnSpec]:
    """Return the prediction and predictor columns that `settings` name, or else the default."""
    specs = [ColumnSpec("prediction", name, ColumnKind.RISKS) for name in settings.prediction]
    specs += [spec for path in settings.model for spec in load_model(path).column_specs]
    return specs or [ColumnSpec("prediction", kind=ColumnKind.RISKS)]


def has_outcome_column(evidence: Evidence) -> bool:
    """Return whether the table in `evidence`, whose outcome is optional, has one.

    A `status` column of text, such as `discharged`, is an outcome only with the `event` setting.
    """
    settings, names = evidence.settings, evidence.list_candidate_names()
    if settings.outcome or settings.follow_up:
        return True
    indices = ColumnSpec("outcome").find_candidates(names)
    if indices and names[indices[0]].casefold() == "status" and settings.event is None:
        return not evidence.read_columns(indices[:1], ColumnKind.PROFILE)[0].cells.keys.any()
    return bool(indices)


def load_rows(evidence: Evidence, *, has_outcome: bool) -> LoadedRows:
    """Return the declared and detected columns in `evidence`, and the outcome if `has_outcome`."""
    evidence = _read_declared_columns(evidence, has_outcome=has_outcome)
    detected, notes = run_detectors(select_detectors("columns"), evidence)
    columns = defaultdict(list, {**evidence.columns, **detected})
    codes = list_stored_codes(evidence.settings.missing, columns, evidence.settings.scale)
    table, expanded_columns, count = expand_counts(evidence.table, columns, evidence.settings)
    return LoadedRows(table, evidence.source_name, expanded_columns, count, codes, notes)


def list_load_requests(evidence: Evidence, *, has_outcome: bool) -> list[ColumnRequest]:
    """Return what `load_rows` first reads from `evidence`, with the outcome if `has_outcome`."""
    _, requests = _find_declared_columns(evidence, has_outcome=has_outcome)
    return [*requests, *_list_prefetches(evidence)]


def _find_declared_columns(
    evidence: Evidence, *, has_outcome: bool
) -> tuple[list[str], list[ColumnRequest]]:
    """Return the role and the request of each column that the settings name."""
    table, source_name = evidence.table, evidence.source_name
    specs = _list_column_specs(table, evidence.settings, has_outcome=has_outcome)
    candidate_names = evidence.list_candidate_names()
    requests = [
        (spec.find_index(table.names if spec.name else candidate_names, source_name), spec.kind)
        for spec in specs
    ]
    return [spec.setting for spec in specs], requests


def _list_prefetches(evidence: Evidence) -> list[ColumnRequest]:
    return [
        (index, detector.prefetch_kind)
        for detector in select_detectors("columns")
        if detector.prefetch_kind
        for index in detector.match_names(evidence)
    ]


def _read_declared_columns(evidence: Evidence, *, has_outcome: bool) -> Evidence:
    """Return `evidence` with the columns that the settings name, and the detectors' prefetches."""
    table, settings, source_name = evidence.table, evidence.settings, evidence.source_name
    roles, requests = _find_declared_columns(evidence, has_outcome=has_outcome)
    _require_valid_roles(table, roles, [index for index, _ in requests], settings)
    if has_outcome:  # A pilot may lack columns that the config mentions.
        require_code_columns(settings.missing, table.names, source_name)
    prefetches = _list_prefetches(evidence)
    columns = read_columns(table, [*requests, *prefetches], settings.missing)
    columns_by_role = defaultdict(list)
    for role, column in zip(roles, columns, strict=False):
        columns_by_role[role].append(column)
    prefetched = dict(zip(prefetches, columns[len(requests) :], strict=True))
    return replace(evidence, columns=columns_by_role, prefetched=prefetched)


def _list_column_specs(
    table: Table, settings: DataSettings, *, has_outcome: bool
) -> list[ColumnSpec]:
    specs = (
        [ColumnSpec("outcome", name) for name in settings.outcome or [None]] if has_outcome else []
    )
    if has_outcome and settings.follow_up and settings.origin:
        specs.append(ColumnSpec("follow_up", settings.follow_up, ColumnKind.DATES))
        specs.append(ColumnSpec("origin", settings.origin, ColumnKind.DATES))
    elif has_outcome and settings.follow_up:
        specs.append(ColumnSpec("follow_up", settings.follow_up))
    specs += list_prediction_specs(settings)
    for role, kind in _SINGLE_COLUMN_ROLES.items():
        if name := getattr(settings, role):
            specs.append(ColumnSpec(role, name, kind))
    for text in settings.by:
        crossed = parse_crossed_specs(text, table.names)
        specs += [ColumnSpec("by", spec.column, spec.kind) for spec in crossed]
    for text in settings.covariate:
        crossed = parse_crossed_specs(text, table.names, "covariate")
        specs += [ColumnSpec("covariate", spec.column) for spec in crossed]
    specs += [ColumnSpec("rule", name) for name in settings.rule]
    return replace_outcome_specs(specs, settings) if settings.event_time else specs


def _require_valid_roles(
    table: Table, roles: list[str], indices: list[int], settings: DataSettings
) -> None:
    """Reject a column with conflicting `roles`, or an identifier that would be published."""
    # One of several join keys may be a site, but a sole key identifies the patient.
    key_specs = [ColumnSpec("join", name) for name in settings.join if len(settings.join) == 1]
    key_indices = [index for spec in key_specs for index in spec.find_candidates(table.names)]
    first_roles: dict[int, str] = {}
    for role, index in zip(roles, indices, strict=True):
        subject, setting = f"Column {quote_value(table.names[index])}", format_setting(role)
        if role in _PUBLISHED_ROLES and is_identifying_name(table.names[index]):
            raise CalcheckError(
                f"{subject} ({setting}) identifies patients, and results never hold identifiers. "
                f"For repeated rows, use {format_setting('id')}."
            )
        if role in _PUBLISHED_ROLES and index in key_indices:
            raise CalcheckError(
                f"{subject} ({setting}) is the key of {format_setting('join')}, and results never "
                "hold identifiers."
            )
        if (first_roles.get(index), role) in _CONFLICTING_ROLES:
            raise CalcheckError(
                f"{subject} is given for both {format_setting(first_roles[index])} and {setting}."
            )
        first_roles.setdefault(index, role)
