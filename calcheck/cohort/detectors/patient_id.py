"""Detecting the column that identifies the patient."""

import re
from dataclasses import dataclass

import numpy as np

from calcheck.cohort.detectors.base import Ask, Decision, Detector, Evidence, Pass, Use
from calcheck.cohort.detectors.id_names import (
    IdUnit,
    classify_id_name,
    is_group_name,
    is_visit_number_name,
    rank_id_columns,
)
from calcheck.cohort.detectors.intraclass import compute_column_icc
from calcheck.cohort.detectors.site_numbering import find_numbering_site, qualify_by_site
from calcheck.readers.table import Column, ColumnKind
from calcheck.results.notes import Note
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Ints
from calcheck.stats.encounters import encode_keys
from calcheck.text import quote_value

_MAX_FOLD_COUNT = 10
_MIN_PATIENT_COUNT = 30  # More than the usual folds, bootstrap samples (25) or study visits.
_SMALL_CLUSTER_SIZE = 5  # No fold or site has so few rows on average.
_MIN_SITE_SIZE = 20  # Mean rows per value, where there are at least `_MIN_PATIENT_COUNT` values.
_MIN_PATIENT_ICC = 0.5  # The intraclass correlation of sites is seldom above 0.2.
_MAX_GROUP_COUNT = 5000  # The text of a column with more distinct values is never read.
_GROUP_LABEL = re.compile(
    r"(fold|resample|bootstrap|boot|repeat|rep|split|slice|cv|site|cent(re|er)|hospital|clinic)"
    r"[\W_]*(\d+|[a-z]\b).*|apparent|validation",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A column named like an identifier. `codes` numbers its values, with -1 where missing."""

    column: Column
    unit: IdUnit | None
    codes: Ints
    value_count: int
    row_count: int

    @classmethod
    def from_column(cls, column: Column) -> _Candidate:
        codes, row_count = encode_keys(column.cells.keys), int(np.count_nonzero(column.cells.keys))
        offset = int(row_count < len(codes))
        unit = classify_id_name(column.name)
        return cls(column, unit, codes - offset, int(codes.max(initial=-1)) + 1 - offset, row_count)

    @property
    def has_repeats(self) -> bool:
        return 1 < self.value_count < self.row_count

    @property
    def is_conclusive(self) -> bool:
        """Whether the name suffices. `visit_id` may number visits, and `subject` be a category."""
        if self.unit in {IdUnit.UNSPECIFIED, IdUnit.OTHER}:
            return False
        return self.unit is IdUnit.PATIENT or self.value_count >= _MIN_PATIENT_COUNT

    def contains(self, other: _Candidate) -> bool:
        """Return whether each value of `other` is nested in one value of this column."""
        is_known = (self.codes >= 0) & (other.codes >= 0)
        outer_codes = np.zeros(other.value_count, self.codes.dtype)
        outer_codes[other.codes[is_known]] = self.codes[is_known]
        return bool(np.array_equal(outer_codes[other.codes[is_known]], self.codes[is_known]))

    def has_patient_icc(self, column: Column) -> bool:
        """Return whether the intraclass correlation of `column` is as high as within patients."""
        return compute_column_icc(column.cells, self.codes) >= _MIN_PATIENT_ICC


def _match_names(evidence: Evidence) -> list[int]:
    if evidence.settings.id or not evidence.settings.detect_id:
        return []
    unassigned_names = evidence.list_candidate_names(lambda _role: True)
    ranked_indices = rank_id_columns(evidence.list_candidate_names())
    return [index for index in ranked_indices if unassigned_names[index]]


def _decide(indices: list[int], evidence: Evidence) -> Decision:
    decision = _choose_column(indices, evidence)
    return _separate_sites(decision, evidence) if isinstance(decision, Use) else decision


def _match_declared_id(evidence: Evidence) -> list[int]:
    names = {column.name for column in evidence.columns.get("id", ())}
    return [index for index, name in enumerate(evidence.list_candidate_names()) if name in names]


def _decide_declared_id(_indices: list[int], evidence: Evidence) -> Decision:
    decision = _separate_sites(Use("id", evidence.columns["id"][0]), evidence)
    return decision if decision.notes else Pass()


def _separate_sites(decision: Use, evidence: Evidence) -> Use:
    """Return `decision`, with its identifier qualified by any site that restarts it."""
    if not (site := find_numbering_site(decision.column, evidence)):
        return decision
    message = (
        f"{quote_value(decision.column.name)} starts again at each {quote_value(site.name)}, so a "
        "patient is identified by both. If one number is one patient everywhere, add "
        f"{format_setting('ignore', site.name)}."
    )
    notes = [*decision.notes, Note("id_within_site", message)]
    return Use("id", qualify_by_site(decision.column, site), notes)


def _choose_column(indices: list[int], evidence: Evidence) -> Decision:
    candidates = list(map(_Candidate.from_column, evidence.read_columns(indices, ColumnKind.KEYS)))
    groups = [c for c in candidates if c.has_repeats and _is_group_column(c, evidence)]
    candidates = [c for c in candidates if c.value_count > 1 and c not in groups]
    candidates = _remove_visit_counters(candidates, evidence)
    repeated = [candidate for candidate in candidates if candidate.has_repeats]
    best = next((candidate for candidate in repeated if candidate.is_conclusive), None)
    if best and best.unit in {IdUnit.PATIENT, IdUnit.PERSON}:
        return Use("id", best.column)
    for candidate in candidates:
        if candidate.unit is IdUnit.PATIENT and candidate.row_count == len(candidate.codes):
            return Use("id", candidate.column)  # Every row is a different patient.
    for candidate in repeated:
        # A patient's identifier never splits an encounter.
        is_coarser = not best or (
            candidate.contains(best) and candidate.value_count != best.value_count
        )
        if not candidate.is_conclusive and is_coarser:
            if not isinstance(decision := _decide_by_content(candidate, evidence), Pass):
                return decision
            groups += [] if candidate.unit is IdUnit.OTHER else [candidate]
    if best:
        return Use("id", best.column)
    notes = list(map(_build_group_note, groups))
    for candidate in candidates:
        if not candidate.has_repeats and candidate.unit not in {IdUnit.SOURCE_ROW, IdUnit.OTHER}:
            return Use("id", candidate.column, notes)
    return Pass(notes)


def _remove_visit_counters(candidates: list[_Candidate], evidence: Evidence) -> list[_Candidate]:
    """Return `candidates` without repeated visit numbers, if the rows have a unique identifier."""
    if any(c.unit is not IdUnit.SOURCE_ROW and c.value_count == len(c.codes) for c in candidates):
        return [c for c in candidates if not (c.has_repeats and _counts_visits(c, evidence))]
    return candidates


def _counts_visits(candidate: _Candidate, evidence: Evidence) -> bool:
    """Return whether `candidate` is named like a visit number, and its rows are unrelated."""
    columns = (c for role in ("outcome", "prediction") for c in evidence.columns.get(role, ()))
    is_named = is_visit_number_name(candidate.column.name)
    return is_named and not any(map(candidate.has_patient_icc, columns))


def _decide_by_content(candidate: _Candidate, evidence: Evidence) -> Decision:
    """Decide from cluster size and correlation whether `candidate`'s repeats are patients."""

    def is_correlated(*roles: str) -> bool:
        columns = (column for role in roles for column in evidence.columns.get(role, ()))
        return any(map(candidate.has_patient_icc, columns))

    cluster_size = candidate.row_count / candidate.value_count
    is_small = cluster_size <= _SMALL_CLUSTER_SIZE
    has_many_values = candidate.value_count >= _MIN_PATIENT_COUNT
    if candidate.unit is IdUnit.OTHER:
        is_ambiguous = has_many_values and (is_small or is_correlated("outcome"))
    else:
        has_patient_icc = is_correlated("outcome", "prediction")
        if is_small or (has_many_values and (has_patient_icc or cluster_size <= _MIN_SITE_SIZE)):
            return Use("id", candidate.column)
        is_counter = is_visit_number_name(candidate.column.name) and not has_many_values
        is_ambiguous = has_patient_icc or (
            candidate.value_count > _MAX_FOLD_COUNT and not is_counter
        )
    return Ask(_describe_ambiguity(candidate)) if is_ambiguous else Pass()


def _is_group_column(candidate: _Candidate, evidence: Evidence) -> bool:
    """Return whether `candidate` has labels like `Fold3`, or recodes a column of sites or folds."""
    is_unspecified = candidate.unit in {IdUnit.UNSPECIFIED, IdUnit.OTHER}
    if not is_unspecified or candidate.value_count > _MAX_GROUP_COUNT:
        return False
    names = evidence.list_candidate_names()
    (labels,) = evidence.read_columns([names.index(candidate.column.name)], ColumnKind.TEXT)
    if all(map(_GROUP_LABEL.fullmatch, labels.cells.text_by_key.values())):
        return True
    indices = [
        i for i, name in enumerate(names) if is_group_name(name) and not classify_id_name(name)
    ]
    return any(
        group.value_count == candidate.value_count and group.contains(candidate)
        for group in map(_Candidate.from_column, evidence.read_columns(indices, ColumnKind.KEYS))
    )


def _describe_ambiguity(candidate: _Candidate) -> str:
    return (
        f"Column {quote_value(candidate.column.name)} has {candidate.value_count:,} different "
        f"values in {candidate.row_count:,} rows, and they could be patients or something else, "
        "such as sites or folds. The intervals depend on which. If they are patients, add "
        f"{format_setting('id', candidate.column.name)}. If another column identifies patients, "
        f"give that to {format_setting('id')}. If the rows are independent, add "
        f"{format_setting('detect_id', False)}."
    )


def _build_group_note(candidate: _Candidate) -> Note:
    return Note(
        "id_not_patient",
        f"{quote_value(candidate.column.name)} has {candidate.value_count:,} values that look like "
        "folds, resamples or sites, not patients, so each row counts as an independent patient. "
        f"If patients have several rows, name their identifier with {format_setting('id')}.",
    )


DECLARED_ID: Detector = Detector("columns", _match_declared_id, _decide_declared_id)
PATIENT_ID: Detector = Detector("columns", _match_names, _decide, prefetch_kind=ColumnKind.KEYS)
