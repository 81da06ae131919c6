"""Detecting a column that marks both the rows that fitted the model and those held out."""

import re

import numpy as np

from calcheck.cohort.columns.outcome import IS_EVENT_BY_VALUE
from calcheck.cohort.detectors.overfitting import has_training_optimism
from calcheck.cohort.detectors.sample import Factor, RowSample, split_words
from calcheck.formula.conditions import format_equality
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Ints
from calcheck.text import format_list, quote_value, strip_control_characters

_MAX_LEVEL_COUNT = 6
_MAX_PART_COUNT = 3  # Training, validation and test.
# The numbers show training rows only if the model is overfitted, so labels are evidence too.
_TRAINING = (
    "train(ing|ed)?|trn|tr|fit(ting|ted)?|dev(elopment)?|deriv(ation)?|learn(ing)?|analysis|"
    "in ?(sample|bag)|apparent|build|discovery|estimation|"
    r"entrena\w+|entra[iî]nement|apprentissage|trein\w+"
)
_HELD_OUT = (
    "test(ing)?|tst|te|val(id|idate|idation)?|eval(uation)?|h[oe]ld ?out|assessment|external|"
    r"out of (sample|bag|fold|time)|oo[sbft]|unseen|replication|prueba|teste|valid\w+"
)
_FILLER = (
    r"(?:(?:is|in|for|used|set|data|cohort|split|sample|rows?|flag|internal|temporal|model) ?)*"
)
_TRAINING_LABEL = re.compile(f"{_FILLER}({_TRAINING}) ?{_FILLER}")
_HELD_OUT_LABEL = re.compile(f"{_FILLER}(({_HELD_OUT}) ?)+{_FILLER}")
# A flag called `test` or `training` alone may be clinical.
_TRAINING_FLAG = re.compile(
    r"train|(is|in|for|used (in|for)) train(ing)?( set)?|train(ing)? (set|flag)"
)
_HELD_OUT_FLAG = re.compile(r"(is |in )?h[oe]ld ?out|(is|in) (test|valid(ation)?)( set)?|test set")


def describe_split(sample: RowSample) -> str | None:
    """Return why the rows of `sample` cannot be pooled, if some of them fitted the model."""
    grouped_names = {column.name for column in sample.evidence.columns.get("by", ())}
    min_level_count = 2 if sample.is_complete else 1  # Another label may follow the sample.
    factors = [
        factor
        for factor in sample.factors
        if min_level_count <= factor.level_count <= _MAX_LEVEL_COUNT
        and factor.name not in grouped_names
        and (factor.cells.keys.any() or _is_flag_name(factor.name))
    ]
    for factor, labels in zip(factors, sample.read_labels(factors), strict=True):
        if held_out := _select_held_out_labels(factor.name, labels):
            return _describe_labels(factor, labels, held_out)
        if sample.is_complete or not _may_have_later_labels(factor.name, labels):
            continue
        if message := describe_split(RowSample.read(sample.evidence, [factor.index], None)):
            return message
    return _describe_optimism(sample, grouped_names)


def _describe_optimism(sample: RowSample, grouped_names: set[str]) -> str | None:
    """Return the refusal for a column whose largest level behaves like training rows."""
    settings, risk = sample.evidence.settings, sample.risk
    if risk is None or settings.count or settings.total or settings.event_time:
        return None
    rows = _select_independent_rows(sample)
    for factor in sample.factors:
        if not 1 < factor.level_count <= _MAX_PART_COUNT or factor.name in grouped_names:
            continue
        is_largest = factor.codes == factor.sizes.argmax()
        if factor.cells.is_missing.any() or not has_training_optimism(
            is_largest[rows], sample.is_event[rows], risk[rows]
        ):
            continue
        (labels,) = sample.read_labels([factor])
        largest = labels[int(factor.sizes[np.argsort(factor.first_rows)].argmax())]
        evidence = f" The model discriminates far better where it is {quote_value(largest)}."
        return _describe_labels(factor, labels, [x for x in labels if x != largest], evidence)
    return None


def _select_independent_rows(sample: RowSample) -> Ints:
    """Return the first sampled row of each patient."""
    for column in sample.evidence.columns.get("id", ()):
        return np.unique(column.cells.keys[: sample.row_count], return_index=True)[1]
    return np.arange(sample.row_count)


def _is_flag_name(name: str) -> bool:
    words = split_words(name)
    return bool(_TRAINING_FLAG.fullmatch(words) or _HELD_OUT_FLAG.fullmatch(words))


def _select_labels(pattern: re.Pattern[str], labels: list[str]) -> list[str]:
    return [label for label in labels if pattern.fullmatch(split_words(label))]


def _select_held_out_labels(name: str, labels: list[str]) -> list[str]:
    """Return those `labels` of the column `name` that are held out, if another is for training."""
    if _select_labels(_TRAINING_LABEL, labels):
        return _select_labels(_HELD_OUT_LABEL, labels)
    truth_values = [
        IS_EVENT_BY_VALUE.get(
            float(label) if re.fullmatch(r"[01](\.0*)?", label) else label.lower()
        )
        for label in labels
    ]
    if not _is_flag_name(name) or set(truth_values) != {True, False}:
        return []
    return [labels[truth_values.index(not _TRAINING_FLAG.fullmatch(split_words(name)))]]


def _may_have_later_labels(name: str, labels: list[str]) -> bool:
    patterns = _TRAINING_LABEL, _HELD_OUT_LABEL
    return _is_flag_name(name) or any(_select_labels(pattern, labels) for pattern in patterns)


def _describe_labels(
    factor: Factor, labels: list[str], held_out: list[str], evidence: str = ""
) -> str:
    name = strip_control_characters(factor.name)
    # A validation set often tuned the model, so a test set comes first.
    held_out = sorted(held_out, key=lambda label: "val" in label.casefold())
    options = (format_setting("where", format_equality(name, label)) for label in held_out)
    return (
        f"Column {quote_value(name)} ({format_list(map(quote_value, labels))}) seems to mix the "
        f"rows that fitted the model with held-out rows.{evidence} A model looks better on the "
        f"rows that fitted it, so keep the others: add {format_list(options, conjunction='or')}. "
        f"If no row fitted this model, add {format_setting('ignore', name)}."
    )
