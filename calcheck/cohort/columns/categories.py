"""Reading the columns of `by`, `centre` and `covariate`, which may be cut or crossed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from calcheck.cohort.columns.covariates import (
    Covariate,
    cross_covariates,
    read_covariate,
    read_cut_covariate,
)
from calcheck.cohort.columns.groups import (
    Grouping,
    GroupSpec,
    cross_groupings,
    parse_crossed_specs,
    read_grouping,
)
from calcheck.cohort.columns.na_category import resolve_na_category
from calcheck.cohort.columns.numbers import MAX_NUMERIC_CATEGORIES
from calcheck.readers.table import Column
from calcheck.results.notes import Note
from calcheck.settings.fields import DataSettings


def read_groupings(
    by_columns: Sequence[Column], centre_columns: Sequence[Column], settings: DataSettings
) -> tuple[list[Grouping], list[Note]]:
    """Return the groupings of `by_columns` by `settings`, then of `centre_columns`, and notes."""
    crosses, notes = _pair_with_specs(by_columns, settings.by, "by")
    centre_names = {column.name for column in centre_columns}
    groupings = [
        reduce(cross_groupings, (read_grouping(*part, settings.decimal) for part in parts))
        for parts in crosses
        if len(parts) > 1 or parts[0][0].name not in centre_names
    ]
    for column in centre_columns:
        resolved, na_notes = resolve_na_category(column, "centre", is_categorical=False)
        grouping = read_grouping(resolved, GroupSpec(column.name, is_categorical=True), None)
        groupings.append(replace(grouping, is_centre=True))
        notes += na_notes
    return groupings, notes


def read_covariates(
    columns: Sequence[Column], texts: Sequence[str], decimal: str | None
) -> tuple[list[Covariate], list[Note]]:
    """Return a covariate for each of `texts`, from the `columns` that they name, and notes."""
    crosses, notes = _pair_with_specs(columns, texts, "covariate")
    covariates = [
        cross_covariates([_read_part(*part, decimal, is_crossed=len(parts) > 1) for part in parts])
        for parts in crosses
    ]
    return covariates, notes


def _pair_with_specs(
    columns: Sequence[Column], texts: Sequence[str], setting: str
) -> tuple[list[list[tuple[Column, GroupSpec]]], list[Note]]:
    """Return the columns and specs that each of `texts` crosses, with `NA` resolved, and notes."""
    names, remaining = [column.name for column in columns], iter(columns)
    crosses, notes = [], []
    for text in texts:
        parts = []
        for spec in parse_crossed_specs(text, names, setting):
            column, na_notes = resolve_na_category(
                next(remaining), setting, is_categorical=spec.is_categorical
            )
            parts.append((column, spec))
            notes += na_notes
        crosses.append(parts)
    return crosses, notes


def _read_part(
    column: Column, spec: GroupSpec, decimal: str | None, *, is_crossed: bool
) -> Covariate:
    if spec.cuts:
        return read_cut_covariate(column, spec.cuts, decimal)
    covariate = read_covariate(column, decimal, is_categorical=spec.is_categorical)
    if not is_crossed or covariate.categories is not None:
        return covariate
    if (value_count := column.cells.count_distinct()) > MAX_NUMERIC_CATEGORIES:
        raise column.build_error(
            f"is numeric with {value_count:,} different values, and only categories can be "
            f"crossed. Give cut points, as in age:60,75, or {column.name}:each if they are codes."
        )
    return read_covariate(column, decimal, is_categorical=True)
