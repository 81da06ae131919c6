"""Reading the columns of the table of characteristics. A missing value in one drops no row."""

from dataclasses import replace

import numpy as np

from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.groups import parse_crossed_specs
from calcheck.cohort.columns.na_category import resolve_na_category
from calcheck.cohort.features import encoding, exclusion
from calcheck.cohort.features.described import DescribedColumn, DescribedColumns
from calcheck.cohort.features.selection import EXCLUSION_PROBLEMS
from calcheck.cohort.features.source import FeatureSource
from calcheck.cohort.model.risks import load_model
from calcheck.cohort.stages.exclude import SelectedRows
from calcheck.errors import CalcheckError
from calcheck.formula.tree import ColumnReference
from calcheck.readers.column_spec import ColumnSpec
from calcheck.readers.table import Column, ColumnData
from calcheck.results.audit import ExclusionReason
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import format_setting, format_setting_name
from calcheck.stats.arrays import Ints
from calcheck.text import quote_value

_MAX_CODE_COUNT = 5  # So few distinct integers are a Boolean, a grade or codes.


def add_described_columns(cohort: Cohort, selected: SelectedRows, settings: DataSettings) -> Cohort:
    """Return `cohort` with the columns of `settings.describe`, or else its models' predictors.

    Their cells are read in the `selected` rows.
    """
    loaded, is_used = selected.labelled.loaded, selected.overall.is_used
    names = loaded.table.names
    is_declared = _find_columns(selected, settings)
    if not is_declared:
        return cohort
    source = FeatureSource(loaded.table, is_used, {})
    cells_by_index = source.read_cells(list(is_declared), settings.missing)
    columns, notes = {}, []
    for index, is_declared_categorical in is_declared.items():
        name, cells = names[index], cells_by_index.get(index)
        problem = "holds neither numbers nor text"
        if cells is not None:
            column = _build_column(name, cells, is_declared=is_declared_categorical)
            if (reason := _classify_column(name, column, cohort)) is None:
                columns[name] = column
                notes += _describe_stray_text(name, column)
                continue
            problem = EXCLUSION_PROBLEMS[reason]
        if settings.describe:
            raise CalcheckError(
                f"Column {quote_value(name)} ({format_setting('describe')}) {problem}. "
                "Give a column of numbers or of a few categories."
            )
        notes.append(f"The predictor {quote_value(name)} is not described: it {problem}.")
    patient = _encode_patients(cohort.id_keys)
    described = DescribedColumns(columns, np.flatnonzero(is_used), patient, notes)
    return replace(cohort, described=described)


def _find_columns(selected: SelectedRows, settings: DataSettings) -> dict[int, bool]:
    """Return, by index, whether each column to describe is declared categorical."""
    loaded = selected.labelled.loaded
    names, source_name = loaded.table.names, loaded.source_name
    models = list(map(load_model, settings.model))
    # A predictor is categorical if no term uses it as a number.
    predictors = {
        ColumnSpec("model", name).find_index(names, source_name): ColumnReference(name) not in uses
        for model in models
        for name, uses in model.uses.items()
    }
    is_declared = {}
    for text in settings.describe:
        spec, *others = parse_crossed_specs(text, names, "describe")
        if others or spec.cuts:
            columns = format_setting("describe", [part.column for part in (spec, *others)])
            raise CalcheckError(
                f"{format_setting_name('describe')} {quote_value(text)}: the table of "
                f"characteristics takes no cut points or combinations. Give {columns}."
            )
        index = ColumnSpec("describe", spec.column).find_index(names, source_name)
        is_declared[index] = spec.is_categorical or predictors.get(index, False)
    return is_declared or predictors


def _build_column(name: str, cells: ColumnData, *, is_declared: bool) -> DescribedColumn:
    """Return the column `name`, reading NA in `cells` as subgroups do."""
    column, _ = resolve_na_category(
        Column(name, cells, str), "describe", is_categorical=is_declared
    )
    return DescribedColumn(column.cells, is_declared or _is_categorical(name, cells))


def _is_categorical(name: str, cells: ColumnData) -> bool:
    if not encoding.is_measurement(name, cells):
        return True
    distinct = np.unique(cells.numbers[~np.isnan(cells.numbers)])
    return 0 < len(distinct) <= _MAX_CODE_COUNT and bool((distinct == distinct.round()).all())


def _classify_column(name: str, column: DescribedColumn, cohort: Cohort) -> ExclusionReason | None:
    """Return why the `column` called `name` must not be published, if so."""
    cells, cohort = column.cells, replace(cohort, targets=cohort.targets[:1])
    if name == cohort.input.id or exclusion.has_identifier_name(name):
        return "identifier"
    numbers = encoding.encode_measurement(name, cells).values
    if exclusion.has_time_text(cells) or exclusion.has_time_numbers(name, numbers):
        return "time"
    if not column.is_categorical:
        return "identifier" if exclusion.has_identifier_numbers(numbers, cohort) else None
    if (feature := encoding.encode_categories(name, cells)) is None:
        return exclusion.classify_many_values(cells, cohort)
    return exclusion.classify_labels(feature, cohort)


def _describe_stray_text(name: str, column: DescribedColumn) -> list[str]:
    if column.is_categorical or not column.cells.keys.any():
        return []
    return [f"Text among the numbers of {quote_value(name)} counts as missing."]


def _encode_patients(keys: Ints | None) -> Ints | None:
    """Return a code for each row's patient, or None if none of the non-zero `keys` repeats."""
    if keys is None:
        return None
    codes: Ints = np.unique(keys, return_inverse=True)[1]
    codes[keys == 0] = len(keys) + np.arange(np.count_nonzero(keys == 0))
    return codes if np.bincount(codes).max() > 1 else None
