"""Deriving each target's outcome and predictions in all loaded rows."""

from dataclasses import dataclass, field, replace

import numpy as np

from calcheck.cohort.censoring import build_censored_outcome, split_settings_by_horizon
from calcheck.cohort.classes import Classes, ClassPrediction
from calcheck.cohort.cohort import Target
from calcheck.cohort.columns.class_labels import MISSING_CLASS, read_class_indices
from calcheck.cohort.columns.class_order import reject_permuted_columns
from calcheck.cohort.columns.class_probabilities import read_class_probabilities, sum_upper_classes
from calcheck.cohort.columns.follow_up import read_follow_up_columns
from calcheck.cohort.columns.outcome import (
    OutcomeColumn,
    find_events,
    read_one_vs_rest,
    read_outcome,
    require_both_outcomes,
)
from calcheck.cohort.columns.predicted_class import convert_confidence_to_risk
from calcheck.cohort.columns.prediction import Prediction, read_prediction
from calcheck.cohort.stages.load import LoadedRows
from calcheck.cohort.target_layout import TargetLayout
from calcheck.readers.table import Column
from calcheck.results.notes import Note
from calcheck.results.targets import TargetKind
from calcheck.settings.fields import DataSettings
from calcheck.stats.arrays import Floats, Mask
from calcheck.stats.outcomes.binary import Outcome
lazy from calcheck.cohort.model.risks import ModelRisks, compute_all_model_risks


@dataclass(frozen=True, kw_only=True)
class TargetColumns:
    """A target's values in all rows. `is_event` is by the horizon; `status` is at any time.

    `predictions` are named for their columns, and are followed by those of `model_risks`.
    """

    name: str | None
    kind: TargetKind
    outcome_column: str | None
    predictions: list[Prediction] = field(default_factory=list)
    model_risks: list[ModelRisks] = field(default_factory=list)
    status: OutcomeColumn | None = None
    is_event: Mask | None = None
    follow_up: Floats | None = None
    horizon_settings: DataSettings | None = None  # These have only this target's horizon.

    @property
    def column_predictions(self) -> list[Prediction]:
        """The predictions that were read from columns, and not computed."""
        return self.predictions[: len(self.predictions) - len(self.model_risks)]

    def to_target(self, is_used: Mask, layout: TargetLayout | None) -> Target:
        """Return the target in the `is_used` rows, under any censoring.

        As one of the several in `layout`, it may lack events, and names predictions by model.
        """
        predictions, status = self.predictions, self.status
        if not is_used.all():
            predictions = [prediction.select_rows(is_used) for prediction in predictions]
        if status is None:
            outcome = Outcome(np.zeros(np.count_nonzero(is_used), bool))
        elif self.follow_up is not None and (settings := self.horizon_settings):
            outcome = build_censored_outcome(self.follow_up, status, is_used, predictions, settings)
        else:
            outcome = Outcome(status.is_event if is_used.all() else status.is_event[is_used])
            if layout is None:
                require_both_outcomes(self.name or "", outcome.is_event, status.event)
        return Target(self.name, self.kind, outcome, self.name_by_model(predictions, layout))

    @staticmethod
    def name_by_model(
        predictions: list[Prediction], layout: TargetLayout | None
    ) -> list[Prediction]:
        """Return `predictions`, with those from columns named for the models of any `layout`."""
        pairs = zip(predictions, layout.models if layout else [], strict=False)
        renamed = [replace(prediction, name=model.name) for prediction, model in pairs]
        return [*renamed, *predictions[len(renamed) :]]


@dataclass(frozen=True)
class ParsedTargets:
    """Every target, the `classes` from which any derive, and the notes from parsing them."""

    targets: list[TargetColumns]
    notes: list[Note]
    classes: Classes | None = None


def parse_targets(
    loaded: LoadedRows, settings: DataSettings, layout: TargetLayout | None
) -> ParsedTargets:
    """Return the targets in `layout`, or else the only one, from `loaded` and `settings`."""
    if layout and layout.kind == "class":
        return _parse_classes(loaded, settings, layout)
    targets = _read_labels(loaded, settings, layout)
    parsed = [_read_prediction(c, loaded, settings) for c in loaded.columns["prediction"]]
    notes = [note for _, column_notes in parsed for note in column_notes]
    risks = compute_all_model_risks(loaded.columns["model"], settings) if settings.model else []
    notes += [note for model in risks for note in model.notes]
    for index, target in enumerate(targets):
        predictions = [prediction for prediction, _ in parsed[index :: len(targets)]]
        predictions += [model.predictions[index] for model in risks]
        targets[index] = replace(target, predictions=predictions, model_risks=risks)
    return ParsedTargets(targets, list(dict.fromkeys(notes)))


def _read_prediction(
    column: Column, loaded: LoadedRows, settings: DataSettings
) -> tuple[Prediction, list[Note]]:
    prediction, notes = read_prediction(column, settings)
    for classes in loaded.columns["predicted_class"]:
        prediction = convert_confidence_to_risk(prediction, classes, settings.event)
    return prediction, notes


def _read_labels(
    loaded: LoadedRows, settings: DataSettings, layout: TargetLayout | None
) -> list[TargetColumns]:
    """Return the targets without their predictions."""
    if not loaded.columns["outcome"]:
        names = layout.names if layout else [None]
        return [TargetColumns(name=name, kind="outcome", outcome_column=None) for name in names]
    targets = _read_binary_targets(loaded.columns["outcome"], settings)
    if not settings.at or not settings.follow_up:
        return targets
    (target,), follow_up = targets, read_follow_up_columns(loaded.columns, settings)
    assert target.status
    horizon_names = layout.names if layout else [target.name]
    return [
        replace(
            target,
            name=name,
            kind="horizon",
            is_event=target.status.is_event & (follow_up <= own_settings.at[0]),
            follow_up=follow_up,
            horizon_settings=own_settings,
        )
        for name, own_settings in zip(
            horizon_names, split_settings_by_horizon(settings), strict=True
        )
    ]


def _read_binary_targets(columns: list[Column], settings: DataSettings) -> list[TargetColumns]:
    """Return a target for each of `columns`. One may lack the event, if another has it."""
    event = settings.event or ""
    lacks_event = [len(columns) > 1 and _lacks_event(column, event) for column in columns]
    targets = []
    for column, is_eventless in zip(columns, lacks_event, strict=True):
        if is_eventless and not all(lacks_event):
            is_event = np.zeros(len(column.cells.keys), bool)
            status = OutcomeColumn(is_event, column.cells.is_missing, event, is_event)
        elif settings.one_vs_rest:
            status = read_one_vs_rest(column, event)
        else:
            status = read_outcome(column, settings.event, settings.competing)
        target = TargetColumns(
            name=column.name,
            kind="class" if settings.one_vs_rest and len(columns) == 1 else "outcome",
            outcome_column=column.name,
            status=status,
            is_event=status.is_event,
        )
        targets.append(target)
    return targets


def _lacks_event(column: Column, event: str) -> bool:
    """Return whether `column` has only one value, which is not the declared `event`."""
    is_constant = bool(event) and column.cells.count_distinct() == 1
    return is_constant and not find_events(column.cells, event).any()


def _parse_classes(
    loaded: LoadedRows, settings: DataSettings, layout: TargetLayout
) -> ParsedTargets:
    (outcome,), names = loaded.columns["outcome"], layout.names
    class_index, predictions, notes = read_class_indices(outcome, names), [], []
    for index, model in enumerate(layout.models):
        columns = loaded.columns["prediction"][index * len(names) : (index + 1) * len(names)]
        probabilities, model_notes = read_class_probabilities(columns, settings)
        predictions.append(ClassPrediction(model.name, model.columns, probabilities))
        notes += model_notes
    classes = Classes(names, class_index, predictions, settings.ordinal)
    reject_permuted_columns(classes)
    return ParsedTargets(_derive_class_targets(classes, outcome.name), notes, classes)


def _derive_class_targets(classes: Classes, outcome_column: str) -> list[TargetColumns]:
    """Return a target for each of `classes` and, if ordinal, for each grade or a higher one."""
    names, class_index = classes.names, classes.class_index
    is_missing, is_competing = class_index == MISSING_CLASS, np.zeros(len(class_index), bool)

    def build_target(kind: TargetKind, index: int, risks: list[Floats]) -> TargetColumns:
        is_single = kind == "class"
        is_event = class_index == index if is_single else class_index >= index
        event = names[index] if is_single else "/".join(names[index:])
        return TargetColumns(
            name=names[index] if is_single else f">={names[index]}",
            kind=kind,
            outcome_column=outcome_column,
            predictions=[
                Prediction(model.columns[index] if is_single else model.name, risk[index])
                for model, risk in zip(classes.predictions, risks, strict=True)
            ],
            status=OutcomeColumn(is_event, is_missing, event, is_competing),
            is_event=is_event,
        )

    risks = [model.probabilities for model in classes.predictions]
    targets = [build_target("class", index, risks) for index in range(len(names))]
    if classes.is_ordinal:
        risks = list(map(sum_upper_classes, risks))
        targets += [build_target("at_least", index, risks) for index in range(1, len(names))]
    return targets
