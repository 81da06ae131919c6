"""Labels of the accuracy measures of a binary decision, and notes on undefined ones."""

from collections.abc import Sequence

from calcheck.messages.disclosure import RULE_WITHHELD
from calcheck.messages.labels import format_thresholds
from calcheck.results.assessment import NetBenefit
from calcheck.results.notes import Note
from calcheck.results.rules import Rule
from calcheck.text import quote_value

ACCURACY_LABELS = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
    "treated_share": "Share treated",
}
_UNDEFINED_REASONS = {
    "sensitivity": "nobody had the event",
    "specificity": "nobody is known to be free of the event",
    "ppv": "nobody with a known outcome is treated",
    "npv": "everybody with a known outcome is treated",
}


def build_rule_notes(rules: Sequence[Rule]) -> list[Note]:
    """Return a note for each accuracy measure of `rules` that is undefined or withheld."""
    notes = []
    for rule in rules:
        keys = [key for key in _UNDEFINED_REASONS if getattr(rule, key).estimate is None]
        causes = map(_build_note, keys) if rule.decision_curve.threshold else [RULE_WITHHELD]
        notes += [note.prefix_subject(f"Rule {quote_value(rule.name)}") for note in causes]
    return notes


def build_undefined_accuracy_notes(benefits: Sequence[NetBenefit]) -> list[Note]:
    """Return one note per accuracy measure that is undefined at any threshold of `benefits`."""
    return [
        _build_note(key, f" at {format_thresholds(undefined, 'or')}")
        for key in _UNDEFINED_REASONS
        if (undefined := [item for item in benefits if getattr(item, key).estimate is None])
    ]


def _build_note(key: str, location: str = "") -> Note:
    label = ACCURACY_LABELS[key].lower()
    return Note(f"no_{key}", f"No {label}{location}: {_UNDEFINED_REASONS[key]}.")
