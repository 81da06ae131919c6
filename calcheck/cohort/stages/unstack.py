"""The unstack stage: turn models that are stacked in rows into one prediction column each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from calcheck import limits
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.missing_codes import read_columns, rename_qualified_codes
from calcheck.cohort.detectors.base import Evidence
from calcheck.cohort.detectors.id_names import rank_id_columns
from calcheck.cohort.target_layout import ModelColumns, TargetLayout
from calcheck.errors import CalcheckError
from calcheck.formula.conditions import format_equality
from calcheck.readers.column_spec import ColumnSpec, is_identifying_name
from calcheck.readers.table import Column, ColumnData, ColumnKind, ColumnRequest, Table
from calcheck.readers.table_view import select_cells
from calcheck.results.notes import Note
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Ints, Mask, as_array
from calcheck.text import format_list, quote_value

_ABSENT = -1
_MAX_KEY_CANDIDATES = 30  # Each is read in full.
# The columns of these settings describe the patient, so every model's row must agree on them.
_SHARED_SETTINGS = (
    "follow_up",
    "origin",
    "time",
    "count",
    "total",
    "weight",
    "strata",
    "psu",
    "imputation",
    "treated",
)


@dataclass(frozen=True)
class UnstackedTable:
    """One row of `table` for each patient, followed by each model's columns of risks.

    `rows[m, i]` is the row in which model m predicts for patient i, or -1 if there is none.
    """

    table: Table
    names: Sequence[str]
    prediction_indices: Sequence[int]
    rows: Ints

    def read_columns(
        self, requests: Sequence[ColumnRequest], max_rows: int | None = None
    ) -> list[ColumnData]:
        """Return each column in `requests`, or its first `max_rows`."""
        offset, rows = len(self.table.names), self.rows[:, :max_rows]
        width = len(indices := self.prediction_indices)
        sources = [(i if i < offset else indices[(i - offset) % width], k) for i, k in requests]
        unique = list(dict.fromkeys(sources))
        row_limit = None if max_rows is None else int(rows.max()) + 1
        cells = dict(zip(unique, self.table.read_columns(unique, row_limit), strict=True))
        first_rows = _find_first_rows(rows)
        return [
            _select_or_missing(
                cells[source], first_rows if i < offset else rows[(i - offset) // width]
            )
            for (i, _), source in zip(requests, sources, strict=True)
        ]

    def locate_row(self, row: int) -> str:
        """Return the locations of the patient `row` in the underlying table."""
        rows = [int(index) for index in self.rows[:, row] if index != _ABSENT]
        return format_list(map(self.table.locate_row, rows), conjunction="or", max_count=10)


@dataclass(frozen=True)
class UnstackedModels:
    """The `table` and `settings` that have a column for each model, and the stacked columns."""

    table: Table
    settings: DataSettings
    model_column: str
    prediction_columns: list[str]
    layout: TargetLayout | None
    notes: Sequence[Note] = ()

    def update_cohort(self, cohort: Cohort) -> Cohort:
        """Return `cohort`, which was read from `table`, described by the stacked columns."""
        summary = replace(
            cohort.input, model_column=self.model_column, predictions=self.prediction_columns
        )
        return replace(cohort, input=summary, notes=[*self.notes, *cohort.notes])


def unstack_models(
    evidence: Evidence, layout: TargetLayout | None, *, has_outcome: bool
) -> UnstackedModels:
    """Return the models that `model_column` names in `evidence`, in order of first appearance.

    The rows of a patient must agree on the outcome, if the table `has_outcome`. `layout` names
    the stacked columns of several targets.
    """
    table, settings = evidence.table, evidence.settings
    if len(layout.models if layout else settings.prediction) > 1:
        raise CalcheckError(
            f"{format_setting('model_column')} names the models of one prediction. Give "
            f"{format_setting('prediction')} only its columns."
        )
    indices = [_find_index(evidence, "prediction", name) for name in settings.prediction or [None]]
    model_index = _find_index(evidence, "model_column", settings.model_column)
    shared = [(role, name) for role in _SHARED_SETTINGS if (name := getattr(settings, role))]
    if has_outcome and not settings.event_time:
        shared += [("outcome", name) for name in settings.outcome or [None]]
    requests = [(_find_index(evidence, *pair), ColumnKind.PROFILE) for pair in shared]
    requests.append((model_index, ColumnKind.TEXT))
    *shared_columns, column = read_columns(table, requests, ())
    labels, model_rows = _split_models(column, settings)
    stacked = [table.names[index] for index in indices]
    if len(labels) == 1:
        return UnstackedModels(table, settings, column.name, stacked, layout)
    hidden = {*indices, model_index}
    skipped = hidden | {index for index, _ in requests}
    rows, key_name = _match_patients(evidence, skipped, model_rows, shared_columns, column)
    names = ["" if index in hidden else name for index, name in enumerate(table.names)]
    taken = set(map(str.casefold, names))
    labels = [f"{x} ({column.name})" if x.casefold() in taken else x for x in labels]
    models = [ModelColumns(x, [f"{c} ({x})" for c in stacked] if layout else [x]) for x in labels]
    renamed = [pair for model in models for pair in zip(stacked, model.columns, strict=True)]
    columns = tuple(new for _, new in renamed)
    codes = [c for old, new in renamed for c in rename_qualified_codes(settings.missing, old, new)]
    other_codes = [
        c for c in settings.missing if not any(rename_qualified_codes([c], x, "") for x in stacked)
    ]
    message = (
        f"{quote_value(column.name)} stacks {len(labels)} models, whose rows were matched by "
        f"{quote_value(key_name) if key_name else 'position'}. Counts are those of one model."
    )
    return UnstackedModels(
        UnstackedTable(table, [*names, *columns], indices, rows),
        replace(settings, prediction=columns, missing=(*other_codes, *codes)),
        column.name,
        stacked,
        replace(layout, models=models) if layout else None,
        [Note("models_unstacked", message)],
    )


def _find_index(evidence: Evidence, role: str, name: str | None) -> int:
    names = evidence.table.names if name else evidence.list_candidate_names()
    return ColumnSpec(role, name).find_index(names, evidence.source_name)


def _split_models(column: Column, settings: DataSettings) -> tuple[list[str], list[Ints]]:
    """Return the label and the row indices of each model in `column`."""
    keys, setting = column.cells.keys, format_setting("model_column")
    if is_identifying_name(column.name):
        raise column.build_error(
            f"({setting}) identifies patients, and results never hold identifiers."
        )
    if not keys.all():
        raise column.build_error(
            f"({setting}) is empty at {column.locate_row(int((keys == 0).argmax()))}. Name the "
            "model of every row."
        )
    first_rows = np.sort(np.unique(keys, return_index=True)[1])
    if len(first_rows) > limits.MODELS:
        raise column.build_error(
            f"({setting}) has {len(first_rows):,} values, and the limit is {limits.MODELS} models. "
            f"Keep some of them with {format_setting('where')}."
        )
    if len(first_rows) > 1 and settings.predicted_class:
        raise column.build_error(
            f"stacks several models, but {format_setting('predicted_class')} describes one. Keep "
            f"one with {_format_where_hint(column)}."
        )
    labels = [column.format_value(row) for row in first_rows.tolist()]
    return labels, [np.flatnonzero(keys == keys[row]) for row in first_rows]


def _match_patients(
    evidence: Evidence,
    skipped: set[int],
    model_rows: list[Ints],
    shared_columns: list[Column],
    model_column: Column,
) -> tuple[Ints, str | None]:
    """Return the first alignment under which `shared_columns` agree, and its key's name."""
    conflicts = []
    for rows, key_name in _iter_alignments(evidence, skipped, model_rows):
        if not (conflict := _describe_conflict(rows, shared_columns)):
            return rows, key_name
        conflicts.append(f"by {quote_value(key_name) if key_name else 'position'}, {conflict}")
    counts = format_list(f"{len(rows):,}" for rows in model_rows)
    problem = (
        conflicts[0] if conflicts else f"they have {counts} rows, and no identifier pairs them"
    )
    advice = "" if evidence.settings.id else f"Name the identifier with {format_setting('id')}. "
    raise model_column.build_error(
        f"stacks models whose patients cannot be matched: {problem}. {advice}To take one model at "
        f"a time, add {_format_where_hint(model_column)}."
    )


def _iter_alignments(
    evidence: Evidence, skipped: set[int], model_rows: list[Ints]
) -> Iterator[tuple[Ints, str | None]]:
    """Yield each plausible matrix of rows by model and patient, best first, with its key's name."""
    settings, names = evidence.settings, evidence.list_candidate_names()
    named = rank_id_columns(names) if settings.detect_id else []
    named = [_find_index(evidence, "id", settings.id)] if settings.id else named
    id_columns = evidence.read_columns(named, ColumnKind.KEYS)
    # The finest identifier leaves the fewest rows to be paired by order.
    for column in sorted(id_columns, key=lambda item: -item.cells.count_distinct()):
        if (rows := _align_by_key(column.cells.keys, model_rows)) is not None:
            yield rows, column.name
    if len(set(map(len, model_rows))) > 1:
        return
    # An identifier of any name is unique within each model, and has the same values in all.
    others = [i for i, name in enumerate(names) if name and i not in {*skipped, *named}]
    others = others[:_MAX_KEY_CANDIDATES] if settings.detect_id else []
    for column in evidence.read_columns(others, ColumnKind.PROFILE):
        keys = _build_row_keys(column.cells)
        distinct = np.unique(keys[model_rows[0]])
        is_key = all(np.array_equal(np.sort(keys[rows]), distinct) for rows in model_rows)
        if is_key and (rows := _align_by_key(keys, model_rows)) is not None:
            yield rows, column.name
    if not settings.id:
        yield np.stack(model_rows), None


def _build_row_keys(cells: ColumnData) -> Ints:
    """Return a key for each number or text in `cells`, and 0 where one is missing."""
    number_keys = ~np.ascontiguousarray(cells.numbers).view(np.uint64)
    return as_array(np.where(np.isnan(cells.numbers), cells.keys, number_keys))


def _align_by_key(keys: Ints, model_rows: list[Ints]) -> Ints | None:
    """Return the rows by model and patient, or None if `keys` cannot pair them.

    The repeated rows of a key are paired in order, so each model with the key needs equally many.
    """
    distinct, codes = np.unique(keys, return_inverse=True)
    counts = np.stack([np.bincount(codes[rows], minlength=len(distinct)) for rows in model_rows])
    max_counts = counts.max(axis=0)
    if ((counts != 0) & (counts != max_counts)).any() or not counts.all(axis=0).any():
        return None
    starts = np.cumsum(max_counts) - max_counts
    aligned = np.full((len(model_rows), int(max_counts.sum())), _ABSENT)
    for model, rows in enumerate(model_rows):
        ordered = rows[np.argsort(codes[rows], kind="stable")]
        model_starts = np.cumsum(counts[model]) - counts[model]
        aligned[model, np.arange(len(rows)) + (starts - model_starts)[codes[ordered]]] = ordered
    return aligned[:, np.argsort(_find_first_rows(aligned))]


def _describe_conflict(rows: Ints, columns: list[Column]) -> str | None:
    """Return a clause on the first two `rows` of one patient that differ in one of `columns`."""
    first_rows = _find_first_rows(rows)
    for column in columns:
        keys = _build_row_keys(column.cells)
        differs: Mask = (keys[rows] != keys[first_rows]) & (rows != _ABSENT)
        if differs.any():
            model, patient = np.unravel_index(differs.argmax(), differs.shape)
            locations = map(
                column.locate_row, [int(first_rows[patient]), int(rows[model, patient])]
            )
            return f"{quote_value(column.name)} differs between {' and '.join(locations)}"
    return None


def _find_first_rows(rows: Ints) -> Ints:
    """Return each patient's row under the first model that has one."""
    return as_array(rows[(rows != _ABSENT).argmax(axis=0), np.arange(rows.shape[1])])


def _select_or_missing(cells: ColumnData, rows: Ints) -> ColumnData:
    if not (is_absent := rows == _ABSENT).any():
        return select_cells(cells, rows)
    selected = select_cells(cells, np.where(is_absent, rows.max(), rows))
    numbers = np.where(is_absent, np.nan, selected.numbers)
    return replace(selected, numbers=numbers, keys=np.where(is_absent, 0, selected.keys))


def _format_where_hint(column: Column) -> str:
    return format_setting("where", format_equality(column.name, column.format_value(0)))


def require_one_stacked_model(cohort: Cohort, job: str) -> None:
    """Refuse a `cohort` of several models. `job` begins the error: `monitor follows`."""
    predictions = cohort.targets[0].predictions
    if len(predictions) < 2:
        return
    if not (name := cohort.input.model_column):
        raise CalcheckError(f"{job} one model. Choose it with {format_setting('prediction')}.")
    labels = [prediction.name.removesuffix(f" ({name})") for prediction in predictions]
    raise CalcheckError(
        f"{job} one model, but {quote_value(name)} names {format_list(map(quote_value, labels))}. "
        f"Keep one, as with {format_setting('where', format_equality(name, labels[0]))}."
    )
