"""Reading a survey's strata and primary sampling units."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from calcheck.cohort.columns.missing_codes import read_columns
from calcheck.cohort.detectors.base import Evidence
from calcheck.readers.column_spec import ColumnSpec
from calcheck.readers.table import Column, ColumnKind
from calcheck.results.notes import Note
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Ints, Mask
from calcheck.stats.design import Design
from calcheck.stats.survey import SurveyDesign
from calcheck.text import format_count, quote_value

type _Columns = Mapping[str, Sequence[Column]]

_DESIGN_ROLES = ("strata", "psu")


def compute_filter_factors(evidence: Evidence, kept_rows: Ints) -> dict[int, float]:
    """Return, by stratum key, its units in `evidence.table` over its units in `kept_rows`."""
    table, settings = evidence.table, evidence.settings
    names = {role: name for role in (*_DESIGN_ROLES, "id") if (name := getattr(settings, role))}
    requests = [
        (ColumnSpec(role, name).find_index(table.names, evidence.source_name), ColumnKind.KEYS)
        for role, name in names.items()
    ]
    columns = read_columns(table, requests, settings.missing)
    by_role = {role: [column] for role, column in zip(names, columns, strict=True)}
    survey, stratum_keys, is_known = _build_survey(by_role)
    is_kept = np.zeros(len(is_known), bool)
    is_kept[kept_rows] = True
    is_kept = is_kept[is_known]
    if not is_kept.any():
        return {}
    kept = SurveyDesign.from_keys(survey.stratum[is_kept], survey.unit[is_kept], has_psu=True)
    strata = np.unique(survey.stratum[is_kept])
    factors = survey.stratum_sizes[strata] / kept.stratum_sizes
    keys = _list_stratum_keys(survey, stratum_keys)
    return {keys[index]: float(factor) for index, factor in zip(strata, factors, strict=True)}


def add_survey_design(
    design: Design, columns: _Columns, is_used: Mask, filter_factors: Mapping[int, float]
) -> tuple[Design, list[Note]]:
    """Return `design` of the `is_used` rows with the strata and units in `columns`, and notes.

    `filter_factors` come from `compute_filter_factors`, and restore the units that `where` removed.
    """
    declared = [(role, column) for role in _DESIGN_ROLES for column in columns[role]]
    for role, column in declared:
        if len(rows := np.flatnonzero(is_used & (column.cells.keys == 0))):
            raise column.build_error(
                f"({format_setting(role)}) is missing in {format_count(len(rows), 'row')}, first "
                f"at {column.locate_row(int(rows[0]))}. Fill in the values, or remove those rows."
            )
    has_repeats = design.patient is not None
    survey, stratum_keys, is_known = _build_survey(
        columns if has_repeats else {**columns, "id": []}
    )
    factors = [filter_factors.get(key, 1.0) for key in _list_stratum_keys(survey, stratum_keys)]
    survey = survey.scale_sizes(np.array(factors)).select_rows(is_used[is_known])
    role, column = declared[-1]
    if survey.unit_count < 2:
        raise column.build_error(
            f"({format_setting(role)}) has one sampling unit in the rows used, so no interval "
            "can be estimated. At least two are needed."
        )
    if design.patient is not None:
        pairs = SurveyDesign.from_keys(design.patient, survey.unit, has_psu=True)
        if spanning_count := int(np.count_nonzero(pairs.stratum_sizes > 1)):
            raise columns["id"][0].build_error(
                f"has {format_count(spanning_count, 'patient')} in several strata or sampling "
                f"units. Give {format_setting('id')} an identifier that is unique in the survey "
                f"or, if each row is another person, use {format_setting('detect_id', False)}."
            )
    return replace(design, survey=survey), _build_notes(survey, [c.name for _, c in declared])


def _build_survey(columns: _Columns) -> tuple[SurveyDesign, Ints, Mask]:
    """Return the design and stratum keys of the rows with known design values, and their mask."""
    keys = {
        role: column.cells.keys
        for role in (*_DESIGN_ROLES, "id")
        for column in columns.get(role, ())
    }
    is_known = np.logical_and.reduce([keys[role] != 0 for role in _DESIGN_ROLES if role in keys])
    unit_keys = keys.get("psu", keys.get("id", np.zeros(len(is_known), np.int64)))[is_known]
    codes = np.unique(unit_keys, return_inverse=True)[1]
    # A row without an identifier is a unit of its own.
    codes = np.where(unit_keys == 0, len(codes) + np.arange(len(codes)), codes)
    stratum_keys = keys.get("strata", np.ones(len(is_known), np.int64))[is_known]
    survey = SurveyDesign.from_keys(stratum_keys, codes, has_psu="psu" in keys)
    return survey, stratum_keys, is_known


def _list_stratum_keys(survey: SurveyDesign, stratum_keys: Ints) -> list[int]:
    return [int(key) for key in stratum_keys[np.unique(survey.stratum, return_index=True)[1]]]


def _build_notes(survey: SurveyDesign, names: list[str]) -> list[Note]:
    sizes = survey.stratum_sizes[np.unique(survey.stratum)]
    strata = f" in {len(sizes):,} strata" if len(sizes) > 1 else ""
    message = (
        f"Intervals and bands follow the survey's design in {' and '.join(map(quote_value, names))}"
        f": {int(sizes.sum()):,} sampling units{strata}, with "
        f"{format_count(survey.degrees_of_freedom, 'degree')} of freedom."
    )
    notes = [Note("survey_design", message)]
    if count := int(np.count_nonzero(sizes == 1)):
        message = (
            f"{count:,} of the strata {'has' if count == 1 else 'have'} one sampling unit, whose "
            "variance was taken about the overall mean, which tends to widen the intervals. If "
            f"the data are part of a survey, give all of it and select with "
            f"{format_setting('where')}."
        )
        notes.append(Note("singleton_strata", message))
    return notes
