"""Inspecting a file's columns, for `calcheck init`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from calcheck.cohort.assembly import build_cohort
from calcheck.cohort.class_layout import detect_classes
from calcheck.cohort.detectors.base import Evidence
from calcheck.cohort.detectors.follow_up_names import FollowUpHint
from calcheck.cohort.detectors.hidden_censoring import rank_follow_up_columns
from calcheck.cohort.model.risks import load_model
from calcheck.cohort.stages.filter import filter_rows
from calcheck.cohort.stages.join import open_joined_table
from calcheck.errors import CalcheckError
from calcheck.readers.column_spec import ColumnSpec
from calcheck.readers.source import open_source
from calcheck.readers.table import Column, ColumnKind
from calcheck.settings.fields import DataSettings
from calcheck.text import strip_control_characters

_MAX_CANDIDATES = 200  # Each candidate column is read in full, so a wide file would fill memory.
_MIN_IN_RANGE_PROPORTION = 0.9  # Tolerates missing-value codes and errors among the risks.
_RISK_NAME = re.compile("ris[ikq]|prob|pred|pct|percent|%", re.IGNORECASE)


@dataclass(frozen=True)
class FileInspection:
    """The candidate columns for each role, and the `problem` that `assess` would report."""

    outcomes: list[str]
    predictions: list[str]
    id: str | None = None
    problem: str | None = None
    follow_ups: Sequence[str] = ()


def inspect_file(path: str, settings: DataSettings) -> FileInspection:
    """Return the candidate columns of the file at `path`, and test them with `settings`."""
    source = open_source(path)
    specs = [ColumnSpec("outcome", name) for name in settings.outcome]
    specs += [ColumnSpec("prediction", name) for name in settings.prediction]
    specs += [spec for file in settings.model for spec in load_model(file).column_specs]
    with open_joined_table(source, specs, settings) as table:
        kept = filter_rows(table, settings, source.name).view if settings.where else table
        evidence = Evidence(kept, settings, source.name)
        outcomes, predictions = _find_candidates(evidence)
        if outcomes and not (settings.prediction or settings.model):
            predictions = _find_class_predictions(evidence, outcomes) or predictions
        names = evidence.list_candidate_names()
        hints = rank_follow_up_columns(names, outcomes[0] if outcomes else "").items()
        follow_ups = [names[i] for i, hint in hints if hint is not FollowUpHint.CENSORING_FLAG]
        inspection = FileInspection(outcomes, predictions, follow_ups=follow_ups)
        if len(outcomes) != 1 and not settings.outcome:
            return replace(inspection, problem="choose the outcome column.")
        if len(predictions) != 1 and not (settings.prediction or settings.model):
            return replace(inspection, problem="choose the prediction column.")
        settings = replace(settings, outcome=tuple(outcomes), prediction=tuple(predictions))
        try:
            return replace(inspection, id=build_cohort(table, settings, name=source.name).input.id)
        except CalcheckError as error:
            return replace(inspection, problem=strip_control_characters(str(error)))


def _find_candidates(evidence: Evidence) -> tuple[list[str], list[str]]:
    """Return the outcome and the prediction candidates: declared, else by name, else by content."""
    settings, names = evidence.settings, evidence.list_candidate_names()

    def match_names(role: str) -> list[str]:
        return [names[index] for index in ColumnSpec(role).find_candidates(names)]

    outcomes = list(settings.outcome) or match_names("outcome")
    predictions = list(settings.prediction) or ([] if settings.model else match_names("prediction"))
    if outcomes and (predictions or settings.model):
        return outcomes, predictions
    indices = [index for index, name in enumerate(names[:_MAX_CANDIDATES]) if name]
    columns = evidence.read_columns(indices, ColumnKind.PROFILE)
    outcomes = outcomes or [column.name for column in columns if column.cells.count_distinct() == 2]
    if predictions or settings.model:
        return outcomes, predictions
    risk_named = (column for column in columns if _RISK_NAME.search(column.name))
    predictions = [column.name for column in columns if _has_risks(column, max_risk=1)]
    return outcomes, predictions or [c.name for c in risk_named if _has_risks(c, max_risk=100)]


def _find_class_predictions(evidence: Evidence, outcomes: list[str]) -> list[str]:
    """Return the `prediction` setting of the classes of the only one of `outcomes`, if any."""
    if len(outcomes) > 1:
        return []
    settings = replace(evidence.settings, outcome=tuple(outcomes))
    try:
        layout = detect_classes(replace(evidence, settings=settings))
    except CalcheckError:  # Such as several sets of columns, among which the user chooses.
        return []
    return list(layout.prediction) if layout else []


def _has_risks(column: Column, *, max_risk: float) -> bool:
    numbers = column.cells.numbers[~np.isnan(column.cells.numbers)]
    is_interior = (numbers > 0) & (numbers < max_risk) & (numbers != 1)
    is_in_range = (numbers >= 0) & (numbers <= max_risk)
    return bool(is_interior.any() and is_in_range.mean() > _MIN_IN_RANGE_PROPORTION)
