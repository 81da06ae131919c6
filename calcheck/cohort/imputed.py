"""Reading each imputation as a cohort, and checking that all hold the same patients."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from calcheck.cohort.cohort import Cohort, Imputations
from calcheck.cohort.columns.imputations import ImputationStack
from calcheck.errors import CalcheckError
from calcheck.readers.table import Table
from calcheck.readers.table_view import TableView
from calcheck.results.notes import Note
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Ints
from calcheck.stats.design import count_selected_rows
from calcheck.text import quote_value


class CohortBuilder(Protocol):
    """A function that runs the stages on one table."""

    def __call__(
        self, table: Table, settings: DataSettings, *, runs_detectors: bool = True
    ) -> Cohort:
        """Return the cohort that `settings` select from `table`."""


def build_imputed_cohort(
    table: Table,
    stack: ImputationStack,
    settings: DataSettings,
    build_cohort: CohortBuilder,
) -> Cohort:
    """Apply `build_cohort` with `settings` to each imputation that `stack` locates in `table`.

    Returns the first one's cohort, which holds them all. Its `input` counts one imputation's rows.
    """
    # The program's row number must not mask a column that shows repeated patients.
    names = _hide_columns(table, stack.index, None if settings.id else stack.row_number_index)
    view = TableView(table, names, stack.rows[0])
    first = build_cohort(view, settings)
    # Hidden censoring was checked in the first imputation.
    settings = replace(settings, complete_follow_up=not settings.follow_up)
    if not (settings.count or settings.total):
        _require_equal_sizes(stack, list(map(len, stack.rows)), "rows")
        if first.id_keys is None and stack.id_name:
            view = replace(view, names=_hide_columns(table, stack.index))
            settings = replace(settings, id=stack.id_name)
    # The layout was checked in the first imputation.
    build_checked = partial(build_cohort, settings=settings, runs_detectors=False)
    cohorts = [build_checked(replace(view, rows=rows)) for rows in stack.rows]
    _require_same_patients(stack, cohorts)
    stacked_view = replace(view, rows=np.concatenate(stack.rows))
    return replace(
        cohorts[0],
        input=replace(first.input, imputation=stack.column.name, imputations=len(cohorts)),
        notes=[*first.notes, *_build_imputation_notes(stack, cohorts)],
        imputed=Imputations(cohorts, _build_stack(partial(build_checked, stacked_view))),
    )


def list_imputations(cohort: Cohort) -> list[Cohort]:
    """Return a cohort for each imputation of `cohort`, or only `cohort` if it has none."""
    return cohort.imputed.cohorts if cohort.imputed else [cohort]


def list_imputation_rows(cohort: Cohort) -> list[Ints]:
    """Return each imputation's row indices in `stack_imputations(cohort)`."""
    ends = np.cumsum([imputation.design.row_count for imputation in list_imputations(cohort)])
    return np.split(np.arange(ends[-1]), ends[:-1])


def stack_imputations(cohort: Cohort) -> Cohort:
    """Return the concatenated imputations of `cohort`, or `cohort` itself if it has none."""
    if cohort.imputed is None:
        return cohort
    stacked = cohort.imputed.read_stacked()
    return replace(
        stacked,
        input=cohort.input,
        notes=cohort.notes,
        missing_codes=cohort.missing_codes,
        imputed=cohort.imputed,
    )


def cluster_imputations_by_patient(stacked: Cohort) -> Cohort:
    """Return `stacked` with each patient's imputations in one cluster, by id or by row order."""
    if stacked.imputed is None or (stacked.id_keys is not None and stacked.id_keys.all()):
        return stacked
    cohorts = stacked.imputed.cohorts
    events = [[target.outcome.is_event for target in cohort.targets] for cohort in cohorts]
    is_aligned = all(np.array_equal(is_event, events[0]) for is_event in events)
    if not (is_aligned and stacked.design.count is None and cohorts[0].design.patient is None):
        raise CalcheckError(
            "Cross-validation must keep a patient's imputations together, but no column "
            "identifies every patient, and the rows do not match by position. Give one row for "
            f"each patient in each imputation, and name the identifier with {format_setting('id')}."
        )
    patient_indices = np.tile(np.arange(cohorts[0].design.row_count), len(cohorts))
    return replace(stacked, design=stacked.design.cluster_by(patient_indices))


def _build_stack(build: Callable[[], Cohort]) -> Callable[[], Cohort]:
    """Call `build` while the file is open. Any refusal is deferred, as few jobs need the stack."""
    result: Cohort | CalcheckError
    try:
        result = build()
    except CalcheckError as error:
        result = error

    def get_stack() -> Cohort:
        if isinstance(result, CalcheckError):
            raise result
        return result

    return get_stack


def _hide_columns(table: Table, *indices: int | None) -> list[str]:
    return ["" if index in indices else name for index, name in enumerate(table.names)]


def _require_equal_sizes(stack: ImputationStack, sizes: list[int], unit: str) -> None:
    for label, size in zip(stack.labels, sizes, strict=True):
        if size != sizes[0]:
            raise stack.column.build_error(
                f"has {sizes[0]:,} {unit} in imputation {stack.labels[0]} but {size:,} in "
                f"imputation {label}. Each must hold the same patients: export all of them, with "
                "every value filled in. To select on an imputed variable, use "
                f"{format_setting('by')}."
            )


def _require_same_patients(stack: ImputationStack, cohorts: list[Cohort]) -> None:
    patient_counts = [cohort.design.patient_count for cohort in cohorts]
    _require_equal_sizes(stack, patient_counts, "usable patients")
    sorted_keys = [np.sort(cohort.id_keys) for cohort in cohorts if cohort.id_keys is not None]
    for label, keys in zip(stack.labels, sorted_keys, strict=False):
        if not np.array_equal(keys, sorted_keys[0]):
            raise stack.column.build_error(
                f"has different patients in imputations {stack.labels[0]} and {label}, going by "
                f"{quote_value(cohorts[0].input.id or '')}. Each must hold the same patients."
            )


def _build_imputation_notes(stack: ImputationStack, cohorts: list[Cohort]) -> list[Note]:
    original = ", not counting the original data in copy 0" if stack.has_original_data else ""
    message = (
        f"{quote_value(stack.column.name)} shows {len(cohorts):,} imputations{original}. Each was "
        "assessed, and the results are pooled by Rubin's rules. Counts are those of one "
        "imputation, or their mean where they differ."
    )
    notes = [Note("imputations", message)]
    event_counts = {
        tuple(count_selected_rows(t.outcome.is_event, c.design.count) for t in c.targets)
        for c in cohorts
    }
    if len(event_counts) > 1:
        message = (
            "The outcome differs between imputations, so some outcomes were imputed. For those "
            "patients the model is compared with the imputation model, not with what happened."
        )
        notes.append(Note("imputed_outcomes", message, "warning"))
    return notes
