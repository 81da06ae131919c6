"""Converting the confidence in a predicted class, as PyCaret and Weka write it, to a risk."""

from contextlib import suppress

import numpy as np

from calcheck.cohort.columns.outcome import parse_boolean_outcome, read_one_vs_rest, read_outcome
from calcheck.cohort.columns.prediction import COMPLEMENT_DECIMALS, Prediction
from calcheck.errors import CalcheckError
from calcheck.readers.table import Column
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Mask
from calcheck.text import quote_value


def convert_confidence_to_risk(
    confidence: Prediction, classes: Column, event: str | None
) -> Prediction:
    """Return `confidence` where `classes` predicts `event`, and its complement elsewhere."""
    if (is_low := confidence.risk < 0.5).any():
        raise CalcheckError(
            f"Column {quote_value(confidence.name)} is below 0.5 at "
            f"{classes.locate_row(int(is_low.argmax()))}, so it is not the confidence in the "
            "likelier of two classes. If it is the risk of the event, drop "
            f"{format_setting('predicted_class')}; otherwise export that risk."
        )
    is_event, is_missing = _match_event_class(classes, event), classes.cells.is_missing
    risk = np.where(is_event, confidence.risk, (1 - confidence.risk).round(COMPLEMENT_DECIMALS))
    if (log_odds := confidence.log_odds) is not None:
        log_odds = np.where(is_missing, np.nan, np.where(is_event, log_odds, -log_odds))
    return Prediction(confidence.name, np.where(is_missing, np.nan, risk), log_odds)


def _match_event_class(classes: Column, event: str | None) -> Mask:
    if event is None or classes.cells.count_distinct() != 1:
        return read_outcome(classes, event).is_event
    # A small batch may hold a single class, and spell it differently, such as yes for 1.
    with suppress(CalcheckError):
        return read_one_vs_rest(classes, event).is_event
    if (event_value := parse_boolean_outcome(event)) is not None:
        with suppress(CalcheckError):
            return np.equal(read_outcome(classes, None).is_event, event_value)
    return np.zeros(len(classes.cells.keys), bool)
