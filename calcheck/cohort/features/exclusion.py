"""Classifying the columns that a search must not read, by name and by content."""

import re

import numpy as np

from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.identifying import describe_identifying_categories
from calcheck.cohort.detectors.follow_up_names import FollowUpHint, classify_follow_up_name
from calcheck.cohort.detectors.id_names import IdUnit, classify_id_name, is_visit_number_name
from calcheck.cohort.detectors.sample import split_words
from calcheck.readers.column_spec import is_identifying_name
from calcheck.readers.table import ColumnData
from calcheck.results.audit import ExclusionReason
from calcheck.stats.arrays import Floats
from calcheck.stats.search.features import Feature

_ROW_NUMBER_NAME = re.compile(r"unnamed|index( level)?|idx|row ?(names?|num(ber)?|n[or])")
_PERSONAL_NAME = re.compile(
    r"^name$|\b(tele)?phone( number)?$|\b(address|e ?mail|passport|initials)$"
)
_DATE_NAME = re.compile(
    r"\b(date|datetime|timestamp|dttm|dt|dod)\b|(ed at|(chart|admit|disch)time)$"
)
_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    "|nov(ember)?|dec(ember)?)"
)
_TIME_TEXT = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|(19|20)\d\d[-/]([01]\d|[QW]\d+)$"
    rf"|\d\d?:\d\d|(\d\d?[-/ ]?)?{_MONTH}[-/ .]*\d{{1,4}})",
    re.IGNORECASE,
)
_IDENTIFYING_TEXT = re.compile(r"\S@\S+\.\w|\d{7}|\d{3}[- ]\d{2,3}[- ]\d{4}")
_UNIX_SECONDS, _COMPACT_DATES = (6e8, 2.5e9), (19000101, 21001231)
_CLOSING_QUOTES = set("'\"\u201d\u2019")
_MAX_LABEL_LENGTH = 100
_MIN_SENTENCE_WORDS = 3
_MIN_DISTINCT_COUNT = 20  # Fewer distinct values are no evidence of an identifier.
_MIN_EXPECTED_TIES = 10
_MIN_LONG_ID = 1e6
_SAMPLE_SIZE = 1_000


def has_identifier_name(name: str) -> bool:
    """Return whether `name` denotes personal data, or an identifier of patients or of rows."""
    words = split_words(name)
    if is_identifying_name(name) or _ROW_NUMBER_NAME.fullmatch(words):
        return True
    is_id = classify_id_name(name) not in {None, IdUnit.OTHER} and not is_visit_number_name(name)
    return is_id or bool(_PERSONAL_NAME.search(words))


def classify_duration_name(name: str, outcome_name: str) -> ExclusionReason | None:
    """Return why a column is excluded if its `name` suggests the follow-up of `outcome_name`."""
    if (hint := classify_follow_up_name(name, outcome_name)) is None:
        return None
    return "time" if hint in {FollowUpHint.TIME, FollowUpHint.DURATION} else "reveals_outcome"


def is_constant(cells: ColumnData) -> bool:
    """Return whether all `cells` are equal. A missing cell differs from a known one."""
    numbers = cells.numbers
    is_equal = np.isnan(numbers) if np.isnan(numbers[0]) else numbers == numbers[0]
    return bool(is_equal.all() and (cells.keys == cells.keys[0]).all())


def has_time_text(cells: ColumnData) -> bool:
    """Return whether most of the distinct values in `cells` are dates or times of day."""
    texts = cells.text_by_key.values()
    if 2 * sum(bool(_TIME_TEXT.match(text)) for text in texts) <= len(texts):
        return False
    return bool(np.count_nonzero(cells.keys) > np.count_nonzero(~np.isnan(cells.numbers)))


def has_time_numbers(name: str, values: Floats) -> bool:
    """Return whether the `values` of the column `name` encode dates or timestamps."""
    sampled = values[:: len(values) // _SAMPLE_SIZE + 1]
    distinct = np.unique(sampled[~np.isnan(sampled)])
    if len(distinct) <= 2:
        return False
    low, high = distinct[0], distinct[-1]
    if _DATE_NAME.search(split_words(name)) and high > 1_000:
        return True
    if _COMPACT_DATES[0] <= low and high <= _COMPACT_DATES[1]:
        return bool((distinct % 100 <= 31).all() and (distinct // 100 % 100 <= 12).all())
    return any(
        _UNIX_SECONDS[0] <= low / unit and high / unit <= _UNIX_SECONDS[1]
        for unit in (1, 1e3, 1e6, 1e9)
    )


def has_identifier_numbers(values: Floats, cohort: Cohort) -> bool:
    """Return whether `values` are integers that number the rows or the patients of `cohort`."""
    values = values[: cohort.design.row_count]
    sampled = values[:: len(values) // _SAMPLE_SIZE + 1]
    sampled = sampled[~np.isnan(sampled)]
    if (sampled % 1).any() or len(np.unique(sampled)) < max(len(sampled) / 4, _MIN_DISTINCT_COUNT):
        return False
    known = values[~np.isnan(values)]
    distinct, steps = np.unique(known), np.diff(known)
    low, first_quartile, third_quartile, high = np.quantile(distinct, [0, 0.25, 0.75, 1])
    # A cell count may have seven digits too, but it has tails.
    is_uniform = third_quartile - first_quartile > 0.35 * (high - low)
    is_long = low >= (_MIN_LONG_ID if is_uniform else 100 * _MIN_LONG_ID) and high < 10 * low
    unit_count = min(len(known), cohort.design.patient_count)
    if cohort.design.count is not None:  # A row of events out of a total was split in two.
        unit_count = len(known) // 2
    if len(distinct) < 0.99 * unit_count:
        return bool(is_long and np.gcd.reduce(distinct.clip(max=2**62).astype(np.int64)) == 1)
    # A measurement that is this dense would have tied values.
    expected_ties = len(distinct) ** 2 / (4 * (third_quartile - first_quartile))
    is_untied = expected_ties >= _MIN_EXPECTED_TIES + 0.05 * len(distinct)
    is_untied |= len(distinct) == unit_count and expected_ties >= _MIN_EXPECTED_TIES
    return bool(is_long or is_untied or (steps > 0).all())


def classify_many_values(cells: ColumnData, cohort: Cohort) -> ExclusionReason:
    """Return why `cells`, with too many values to be categories in `cohort`, are excluded."""
    known_count = min(int(np.count_nonzero(~cells.is_missing)), cohort.design.patient_count)
    word_counts = [len(text.split()) for text in cells.text_by_key.values()]
    if word_counts and np.mean(word_counts) >= _MIN_SENTENCE_WORDS:
        return "free_text"
    return "identifier" if 2 * cells.count_distinct() > known_count else "too_many_categories"


def classify_labels(feature: Feature, cohort: Cohort) -> ExclusionReason | None:
    """Return why the categories of `feature` in `cohort` must not be published, if so."""
    labels, values = feature.categories or [], feature.values[: cohort.design.row_count]
    is_known = ~np.isnan(values)
    codes = values[is_known].astype(np.intp)
    sizes = np.bincount(codes, None if (n := cohort.design.count) is None else n[is_known])
    singleton_count = np.count_nonzero(sizes == 1)
    is_sparse = 2 * singleton_count > len(labels) and (
        singleton_count >= _MIN_DISTINCT_COUNT or 2 * singleton_count > sizes.sum()
    )
    is_event = cohort.outcome.is_event[is_known]
    # A condition cannot quote a label that has every kind of closing quotation mark.
    if any(len(label) > _MAX_LABEL_LENGTH or set(label) >= _CLOSING_QUOTES for label in labels):
        return "free_text"
    if is_sparse or describe_identifying_categories(feature.name, codes, is_event, cohort.design):
        word_count = np.mean([len(label.split()) for label in labels])
        return "free_text" if word_count >= _MIN_SENTENCE_WORDS else "identifier"
    # A long code that many patients share, as in SNOMED CT, identifies nobody.
    is_rare = sizes < _MIN_DISTINCT_COUNT
    has_identifier = any(_IDENTIFYING_TEXT.search(labels[i]) for i in np.flatnonzero(is_rare))
    return "identifier" if has_identifier else None
