"""The resolve stage: find the targets of a run, and the columns of each."""

from collections.abc import Sequence
from dataclasses import replace

from calcheck.cohort.censoring import list_horizon_names
from calcheck.cohort.class_columns import ClassMatcher, find_listed_template, group_columns_by_class
from calcheck.cohort.class_layout import resolve_classes
from calcheck.cohort.detectors.base import Evidence
from calcheck.cohort.target_layout import (
    ModelColumns,
    TargetLayout,
    build_listed_model,
    build_vector_models,
    build_width_error,
    find_vector_columns,
    list_templates,
    name_models,
    require_model_limit,
)
from calcheck.errors import CalcheckError
from calcheck.readers.column_spec import PLACEHOLDER, ColumnSpec, match_template
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import format_setting
from calcheck.text import quote_value


def resolve_targets(evidence: Evidence) -> tuple[TargetLayout | None, DataSettings]:
    """Return the layout of the targets that the settings in `evidence` declare, and the settings.

    A single target has no layout, and replaces any `{}` in the settings.
    """
    settings, templates = evidence.settings, list_templates(evidence.settings)
    require_model_limit(len(templates) + len(settings.model))
    if settings.at:
        names = list_horizon_names(settings)
    elif len(settings.outcome) > 1:
        names = [_find_name(evidence, "outcome", name) for name in settings.outcome]
    elif settings.category or settings.ordinal or not _names_single_target(evidence, templates):
        return resolve_classes(evidence), settings
    else:
        names = [settings.event or ""] if settings.one_vs_rest else list(settings.outcome)
    if len(names) > 1:
        return _resolve_named_targets(evidence, names), settings
    columns = tuple(name.replace(PLACEHOLDER, names[0]) for name in templates)
    return None, replace(settings, prediction=columns) if templates else settings


def has_plain_prediction(evidence: Evidence) -> bool:
    """Return whether the settings or a usual name in `evidence` give the predictions' columns."""
    settings = evidence.settings
    if settings.prediction or settings.model:
        return not list_templates(settings)
    return len(ColumnSpec("prediction").find_candidates(evidence.list_candidate_names())) == 1


def _names_single_target(evidence: Evidence, templates: Sequence[str]) -> bool:
    """Return whether `templates` stand for one event's column, and not for several classes."""
    settings = evidence.settings
    if not templates or settings.one_vs_rest:
        return True
    columns = [templates[0].replace(PLACEHOLDER, name) for name in settings.outcome]
    return any(
        column != settings.outcome[0]
        and ColumnSpec("prediction", column).find_candidates(evidence.table.names)
        for column in columns
    )


def _resolve_named_targets(evidence: Evidence, names: list[str]) -> TargetLayout:
    """Return the layout of the horizons or labels `names`."""
    settings = evidence.settings
    noun = "horizon" if settings.at else "outcome"
    if repeated := [name for index, name in enumerate(names) if name in names[:index]]:
        raise CalcheckError(f"The {noun} {quote_value(repeated[0])} is given twice. Give it once.")
    for name in ("model", "total"):
        if getattr(settings, name) and not settings.at:
            raise CalcheckError(
                f"{format_setting(name)} describes one outcome. Assess each in its own run."
            )
    layout = TargetLayout(
        kind="horizon" if settings.at else "outcome",
        names=names,
        outcomes=list(settings.outcome) if settings.at else names,
        models=[],
        prediction=settings.prediction,
    )
    if settings.model and not settings.prediction:
        return layout
    if templates := list_templates(settings):
        models = [
            ModelColumns(model_name, _match_columns(evidence, template, names))
            for model_name, template in zip(name_models(templates), templates, strict=True)
        ]
        return replace(layout, models=models)
    vectors, width = find_vector_columns(evidence)
    if vectors and width != len(names):
        raise build_width_error(vectors[0], width, names, f"Give one for each {noun}, in order.")
    if vectors:
        models = build_vector_models(vectors, names)
        return replace(layout, models=models, prediction=tuple(vectors), has_vectors=True)
    columns = [_find_name(evidence, "prediction", name) for name in settings.prediction]
    if len(columns) == len(names) and (template := find_listed_template(columns, names)):
        columns = _match_columns(evidence, template, names)
    return replace(layout, models=[build_listed_model(columns, names, noun)])


def _match_columns(evidence: Evidence, template: str, names: list[str]) -> list[str]:
    """Return the column that `template` gives for each of `names`, spelt exactly or nearly."""
    texts = match_template(template, evidence.table.names)
    groups = group_columns_by_class(texts, ClassMatcher.from_names(names))
    return [
        groups[index][0]
        if len(groups.get(index, ())) == 1
        else _find_name(evidence, "prediction", template.replace(PLACEHOLDER, name))
        for index, name in enumerate(names)
    ]


def _find_name(evidence: Evidence, role: str, name: str) -> str:
    names = evidence.table.names
    return names[ColumnSpec(role, name).find_index(names, evidence.source_name)]
