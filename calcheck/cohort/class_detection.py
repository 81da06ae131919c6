"""Telling the columns of class probabilities from other columns, by their leading rows."""

from collections.abc import Sequence

import numpy as np

from calcheck.cohort.class_columns import (
    ClassMatcher,
    find_templates,
    group_columns_by_class,
    match_class_columns,
)
from calcheck.cohort.columns.class_labels import (
    parse_class_key,
)
from calcheck.cohort.detectors.base import Evidence
from calcheck.errors import CalcheckError
from calcheck.readers.column_spec import (
    PLACEHOLDER,
    ColumnSpec,
    is_class_probability_name,
    match_template,
)
from calcheck.readers.table import Column, ColumnKind
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats
from calcheck.text import format_list

MIN_DETECTED_CLASSES = 3
_SAMPLE_ROW_COUNT = 1_000
_SAMPLE_SUM_TOLERANCE = 0.03  # On average. This identifies columns; each row is checked later.


def detect_templates(evidence: Evidence, header: list[str], classes: list[str]) -> list[str]:
    """Return the template of each set of probability columns that `header` has for `classes`."""
    matcher, ranks = ClassMatcher.from_names(classes), dict[tuple[str, ...], tuple[int, str]]()
    counts = find_templates(header, classes)
    has_numbers = any(isinstance(parse_class_key(name), float) for name in classes)
    min_count = max(2, len(classes) // 2 + 1)
    for template in sorted((t for t, count in counts.items() if count >= min_count), key=len):
        groups = group_columns_by_class(match_template(template, header), matcher)
        columns = sorted(c for index, found in groups.items() if index is not None for c in found)
        # Beside a status of 0, 1 and 2, two numbered columns are more often models or horizons.
        is_doubtful = counts[template] < MIN_DETECTED_CLASSES <= len(classes) and has_numbers
        rank = 0 if is_doubtful else _rank_probabilities(evidence, columns)
        ranks.setdefault(tuple(columns), (rank, template))
    best = max((rank for rank, _ in ranks.values()), default=0)
    templates = [template for rank, template in ranks.values() if rank == best > 0]
    if len(templates) > 1:
        options = (format_setting("prediction", template) for template in templates)
        raise CalcheckError(
            f"{evidence.source_name} has several sets of class probabilities. Choose with "
            f"{format_list(options, conjunction='or', max_count=5)}, or give several to compare "
            "them."
        )
    return templates


def _read_sample(evidence: Evidence, columns: Sequence[str]) -> Floats:
    """Return the leading numbers of `columns`, as proportions: a row for each column."""
    header = evidence.table.names
    indices = [
        ColumnSpec("prediction", c).find_index(header, evidence.source_name) for c in columns
    ]
    requests = [(index, ColumnKind.PROFILE) for index in indices]
    cells = evidence.table.read_columns(requests, _SAMPLE_ROW_COUNT)
    return np.stack([column.numbers for column in cells])


def _rank_probabilities(evidence: Evidence, columns: Sequence[str]) -> int:
    """Return how much `columns` look like class probabilities: 0 for indicators or predictors."""
    sample = _read_sample(evidence, columns)
    known = sample[np.isfinite(sample)]
    if np.isin(known, [0, 1]).all() and len(known):
        return 0
    if _measure_sum_error(sample) <= _SAMPLE_SUM_TOLERANCE and known.min() >= 0:
        return 3
    if all(map(is_class_probability_name, columns)):
        return 2
    is_in_range = evidence.settings.scale != "probability" or ((known >= 0) & (known <= 1)).all()
    return int(is_in_range and len(known) > 0)


def sums_to_one(evidence: Evidence, columns: Sequence[str]) -> bool:
    """Return whether `columns` sum to about 1, or 100%, in the leading rows of `evidence`."""
    return _measure_sum_error(_read_sample(evidence, columns)) <= _SAMPLE_SUM_TOLERANCE


def _measure_sum_error(sample: Floats) -> float:
    """Return the mean distance of the totals of `sample` from 1, or from 100%."""
    totals = sample.sum(axis=0)
    if not len(totals := totals[np.isfinite(totals)]):
        return np.inf
    return float(min(np.abs(totals / whole - 1).mean() for whole in (1, 100)))


def find_absent_classes(
    evidence: Evidence, template: str, header: list[str], outcome: Column, classes: list[str]
) -> list[str]:
    """Return the classes that have a column under `template`, but that `outcome` never has."""
    texts = match_template(template, header)
    others = group_columns_by_class(texts, ClassMatcher.from_names(classes)).get(None, [])
    if not others:
        return []
    present = match_class_columns(template, header, outcome, classes)
    sample = _read_sample(evidence, [*present, *others])
    if evidence.settings.scale == "logit":  # No sum tells logits from other columns.
        is_numeric = np.isfinite(sample[len(present) :]).any(axis=1) & (template != PLACEHOLDER)
        return [texts[column] for column, keep in zip(others, is_numeric, strict=True) if keep]
    # Such a column, unlike `p_max`, fits into what the other classes leave of each row.
    whole = 100 if np.nansum(sample[: len(present)], axis=0).max(initial=0) > 2 else 1
    remainder, absent = whole - sample[: len(present)].sum(axis=0), []
    for column, values in zip(others, sample[len(present) :], strict=True):
        is_outside = (values < 0) | (values > remainder + _SAMPLE_SUM_TOLERANCE * whole)
        is_closer = np.nansum(np.abs(remainder - values)) < np.nansum(np.abs(remainder))
        is_empty = template != PLACEHOLDER and (values == 0).all()
        if np.isfinite(values).any() and is_outside.mean() < 0.05 and (is_closer or is_empty):
            remainder = remainder - values
            absent.append(texts[column])
    return absent
