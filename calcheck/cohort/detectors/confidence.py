"""Detecting scores that are the confidence in a predicted class, and not the risk of the event."""

import re
from functools import partial

import numpy as np

from calcheck.cohort.columns.prediction import Prediction
from calcheck.cohort.detectors.base import Ask, Decision, Detector, Evidence, Pass
from calcheck.readers.table import Column, ColumnData, ColumnKind
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats
from calcheck.text import quote_value, strip_control_characters

_CLASS_NAME = re.compile("pred|label|class|hat$|decision|winner", re.IGNORECASE)
_MAX_CANDIDATES = 10  # Each candidate column is read in full.
_MIN_ACCURACY_DEFICIT = 0.05  # A classifier is seldom that much worse than a constant guess.


def _match_names(evidence: Evidence) -> list[int]:
    if evidence.settings.predicted_class:
        return []
    names = evidence.list_candidate_names(lambda role: role in {"outcome", "prediction"})
    return [index for index, name in enumerate(names) if _CLASS_NAME.search(name)][:_MAX_CANDIDATES]


def _decide(indices: list[int], evidence: Evidence, *, remedy: str = "add") -> Decision:
    """Ask if no score is below 0.5, and no threshold on the scores gives the predicted classes."""
    for prediction in evidence.predictions:
        if (prediction.risk < 0.5).any():
            continue
        for column in evidence.read_columns(indices, ColumnKind.PROFILE):
            if column.cells.count_distinct() != 2 or _is_covariate(column, prediction, evidence):
                continue
            if _has_overlap(column.cells, prediction.risk):
                setting = format_setting("predicted_class", strip_control_characters(column.name))
                return Ask(
                    f"No value in {quote_value(prediction.name)} is below 0.5, yet "
                    f"{quote_value(column.name)} holds both classes. So it looks like the "
                    f"confidence in the predicted class, not the risk of the event: {remedy} "
                    f"{setting}. If it is the risk of the event, add "
                    f"{format_setting('ignore', strip_control_characters(column.name))}."
                )
    return Pass()


def _is_covariate(column: Column, prediction: Prediction, evidence: Evidence) -> bool:
    """Return whether `prediction` fits the event rate, and not the accuracy of `column`.

    A classifier's mean confidence estimates its accuracy, whichever label is the event.
    """
    if not evidence.outcome or len(column.cells.keys) != len(prediction.risk):
        return False
    is_event, cells = evidence.outcome.is_event, column.cells
    labels = cells.keys if cells.keys.any() else cells.numbers
    agreement = float(np.mean((labels == np.nanmax(labels)) == is_event))
    accuracy, event_rate = max(agreement, 1 - agreement), float(is_event.mean())
    mean_score = float(np.nanmean(prediction.risk))
    is_nearer = abs(mean_score - event_rate) < abs(mean_score - accuracy)
    return is_nearer and accuracy < event_rate - _MIN_ACCURACY_DEFICIT


def _has_overlap(classes: ColumnData, risk: Floats) -> bool:
    """Return whether the ranges of `risk` in the two `classes` overlap."""
    is_known = ~np.isnan(risk) & ~classes.is_missing
    labels = (classes.keys if classes.keys.any() else classes.numbers)[is_known]
    first, second = risk[is_known][labels == labels[:1]], risk[is_known][labels != labels[:1]]
    return bool(len(second) and first.max() > second.min() and second.max() > first.min())


CONFIDENCE: Detector = Detector("rows", _match_names, _decide)
CONFIDENCE_FOR_APPLY: Detector = Detector(
    "rows", _match_names, partial(_decide, remedy="export that risk, or fit the update with")
)
