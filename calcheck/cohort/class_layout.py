"""Determining the classes of an outcome, their order, and each model's columns for them."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from calcheck.cohort.class_columns import (
    ClassMatcher,
    find_listed_template,
    group_columns_by_class,
    match_class_columns,
)
from calcheck.cohort.class_detection import (
    MIN_DETECTED_CLASSES,
    detect_templates,
    find_absent_classes,
    sums_to_one,
)
from calcheck.cohort.class_ordering import (
    format_classes,
    order_classes,
    order_unnamed_classes,
    reject_contradicted_order,
    reject_misplaced_names,
    reject_repeated_classes,
)
from calcheck.cohort.columns.class_labels import (
    list_class_values,
    read_class_indices,
)
from calcheck.cohort.columns.missing_codes import read_columns
from calcheck.cohort.columns.outcome import parse_boolean_outcome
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
from calcheck.readers.column_spec import (
    PLACEHOLDER,
    ColumnSpec,
    match_template,
)
from calcheck.readers.table import Column, ColumnKind
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import format_setting

_SINGLE_EVENT_SETTINGS = (
    *("event", "one_vs_rest", "follow_up", "total", "event_time", "predicted_class"),
    *("population_prevalence", "model"),
)


def resolve_classes(evidence: Evidence) -> TargetLayout:
    """Return the layout of the classes that the settings in `evidence` declare."""
    settings = evidence.settings
    for name in filter(lambda name: getattr(settings, name), _SINGLE_EVENT_SETTINGS):
        raise CalcheckError(
            f"{format_setting(name)} describes one event, and not several classes. Remove it, or "
            f"give {format_setting('prediction')} that event's column, without {PLACEHOLDER}."
        )
    outcome = _read_outcome_column(evidence)
    classes = list(settings.category) or list_class_values(outcome)
    if settings.category:
        reject_repeated_classes(classes)
        reject_contradicted_order(outcome, classes, settings)
        read_class_indices(outcome, classes)
    if layout := _build_layout(evidence, outcome, classes):
        return layout
    raise CalcheckError(
        f"{evidence.source_name} has no probability columns named for the classes "
        f"{format_classes(classes)}. Name them with {format_setting('prediction', 'p_{}')}, where "
        f"{PLACEHOLDER} stands for the class, or give one for each class, in that order."
    )


def detect_classes(evidence: Evidence) -> TargetLayout | None:
    """Return the layout of an outcome that has three or more classes and their probabilities."""
    settings = evidence.settings
    spec = ColumnSpec("outcome", next(iter(settings.outcome), None))
    if (
        any(getattr(settings, name) for name in _SINGLE_EVENT_SETTINGS)
        or len(spec.find_candidates(evidence.list_candidate_names())) != 1
    ):
        return None
    outcome = _read_outcome_column(evidence)
    numbers = outcome.cells.numbers
    if (numbers[np.isfinite(numbers)] % 1 != 0).any():
        return None
    try:
        classes = list_class_values(outcome)
    except CalcheckError:
        return None
    if len(classes) >= MIN_DETECTED_CLASSES:
        return _detect_layout(evidence, outcome, classes)
    # Two values may be those of three classes that occur, unless they flag one event.
    if not all(parse_boolean_outcome(name) is not None for name in classes):
        with suppress(CalcheckError):
            layout = _detect_layout(evidence, outcome, classes)
            return layout if layout and len(layout.names) >= MIN_DETECTED_CLASSES else None
    return None


def _detect_layout(evidence: Evidence, outcome: Column, classes: list[str]) -> TargetLayout | None:
    listed = evidence.settings.prediction
    # Without matching names, several columns may be several models of one event.
    if listed and not find_vector_columns(evidence)[0]:
        is_complete = find_listed_template(listed, classes) or sums_to_one(evidence, listed)
        if len(listed) < MIN_DETECTED_CLASSES or not is_complete:
            return None
    return _build_layout(evidence, outcome, classes)


def _read_outcome_column(evidence: Evidence) -> Column:
    settings = evidence.settings
    spec = ColumnSpec("outcome", next(iter(settings.outcome), None))
    names = evidence.table.names if spec.name else evidence.list_candidate_names()
    index = spec.find_index(names, evidence.source_name)
    return read_columns(evidence.table, [(index, ColumnKind.NUMBERS)], settings.missing)[0]


def _build_layout(evidence: Evidence, outcome: Column, classes: list[str]) -> TargetLayout | None:
    settings, templates = evidence.settings, list_templates(evidence.settings)
    header = ["" if name == outcome.name else name for name in evidence.list_candidate_names()]
    vectors, width = ([], 0) if templates else find_vector_columns(evidence)
    if vectors and (settings.category or width >= MIN_DETECTED_CLASSES):
        return _build_vector_layout(vectors, width, outcome, classes, settings)
    if vectors and not settings.ordinal:
        return None
    if settings.prediction and not templates:
        return _build_listed_layout(evidence, outcome, classes)
    if not (templates := templates or detect_templates(evidence, header, classes)):
        return None
    require_model_limit(len(templates))
    if not settings.category:
        classes = classes + find_absent_classes(evidence, templates[0], header, outcome, classes)
        columns = match_class_columns(templates[0], header, outcome, classes)
        classes = order_classes(outcome, classes, list(map(header.index, columns)), settings)
    models = [
        ModelColumns(name, match_class_columns(template, header, outcome, classes))
        for name, template in zip(name_models(templates), templates, strict=True)
    ]
    return _assemble_layout(outcome, classes, models, tuple(templates))


def _build_listed_layout(evidence: Evidence, outcome: Column, classes: list[str]) -> TargetLayout:
    """Return the layout of one model's listed columns: by their names, or else in order."""
    settings, header = evidence.settings, evidence.table.names
    listed = [
        header[ColumnSpec("prediction", name).find_index(header, evidence.source_name)]
        for name in settings.prediction
    ]
    if template := find_listed_template(listed, classes):
        texts = match_template(template, listed)
        if not settings.category:
            absent = group_columns_by_class(texts, ClassMatcher.from_names(classes)).get(None, [])
            classes = classes + [texts[column] for column in absent]
            positions = map(listed.index, match_class_columns(template, listed, outcome, classes))
            classes = order_classes(outcome, classes, list(positions), settings)
        listed = match_class_columns(template, listed, outcome, classes)
    else:
        if not settings.category:
            classes = order_unnamed_classes(outcome, classes, len(listed), settings)
        reject_misplaced_names(listed, classes)
    model = build_listed_model(listed, classes, "class")
    if len(listed) != len(settings.prediction):
        build_listed_model(settings.prediction, classes, "class")
    return _assemble_layout(outcome, classes, [model], tuple(listed))


def _build_vector_layout(
    vectors: list[str], width: int, outcome: Column, classes: list[str], settings: DataSettings
) -> TargetLayout:
    if not settings.category:
        classes = order_unnamed_classes(outcome, classes, width, settings)
    if len(classes) != width:
        advice = f"List every class, in that order, with {format_setting('category')}."
        raise build_width_error(vectors[0], width, classes, advice)
    models = build_vector_models(vectors, classes)
    return replace(_assemble_layout(outcome, classes, models, tuple(vectors)), has_vectors=True)


def _assemble_layout(
    outcome: Column, classes: list[str], models: list[ModelColumns], prediction: tuple[str, ...]
) -> TargetLayout:
    if len(classes) < 2:
        raise outcome.build_error(
            f"has fewer than two classes. Check {format_setting('outcome')}, or list every class "
            f"with {format_setting('category')}."
        )
    return TargetLayout(
        kind="class", names=classes, outcomes=[outcome.name], models=models, prediction=prediction
    )
