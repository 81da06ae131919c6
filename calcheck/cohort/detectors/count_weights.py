"""Detecting patient counts that were given as sampling weights."""

import re

from calcheck.cohort.detectors.base import Ask, Decision, Detector, Evidence, Pass
from calcheck.settings.names import format_setting
from calcheck.text import quote_value

# Matches the words of `n`, `Freq`, `_FREQ_`, `n_patients` or `patientCount`.
_COUNT_WORDS = re.compile(
    r"\b(n|nn|num|number|counts?|cnt|freq|frequency|frequencies|total|patients|people|persons|"
    r"subjects|cases|npatients|nobs|anzahl)\b"
)
_FREQUENCY_WEIGHT = re.compile(r"\b(f|freq|frequency) ?(w|wt|wgt|weights?)\b")
_WEIGHT_WORDS = re.compile(r"weight|\b(w|wt|wgt|ipw|inv|inverse|per|represented)\b")


def _match_names(evidence: Evidence) -> list[int]:
    settings = evidence.settings
    if settings.sampling_weights or settings.count or settings.total:
        return []
    weight_names = {column.name for column in evidence.columns.get("weight", ())}
    names = enumerate(evidence.list_candidate_names())
    return [index for index, name in names if name in weight_names and is_count_name(name)]


def is_count_name(name: str) -> bool:
    """Return whether `name` is that of a count of patients, and not of a weight."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_\d]+", " ", name).casefold()
    is_count = _COUNT_WORDS.search(words) and not _WEIGHT_WORDS.search(words)
    return bool(is_count or _FREQUENCY_WEIGHT.search(words))


def _decide(_indices: list[int], evidence: Evidence) -> Decision:
    (column,) = evidence.columns["weight"]
    weight = column.cells.numbers
    if not (weight > 1).any() or (weight != weight.round())[weight >= 0].any():
        return Pass()
    return Ask(
        f"Column {quote_value(column.name)} looks like counts of patients, not sampling weights: "
        "it is named so, and holds whole numbers. As weights they would make n too small and the "
        f"intervals too wide. Use {format_setting('count', column.name)} in place of "
        f"{format_setting('weight')} or, if each row is one sampled patient, add "
        f"{format_setting('sampling_weights')}."
    )


COUNT_WEIGHTS: Detector = Detector("columns", _match_names, _decide)
