"""The filter stage: keep the rows that meet `where`, before anything else inspects them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from calcheck.cohort.columns.missing_codes import read_columns
from calcheck.cohort.columns.numbers import MAX_NUMERIC_CATEGORIES, read_numbers
from calcheck.cohort.conditions import ConditionEvaluator, NamedRequest, iter_requests
from calcheck.cohort.detectors.id_names import classify_id_name
from calcheck.errors import CalcheckError
from calcheck.formula.conditions import join_conditions, parse_condition, withhold_literals
from calcheck.formula.tree import CategoryTest, Node, iter_column_uses
from calcheck.readers.column_spec import ColumnSpec, is_identifying_name
from calcheck.readers.table import Column, ColumnData, ColumnKind, ColumnRequest, Table, TimeFormat
from calcheck.readers.table_view import TableView
from calcheck.results.notes import Note
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import format_setting, format_setting_name
from calcheck.stats.arrays import Mask
from calcheck.text import format_count, format_list, quote_value, suggest_closest

_SAMPLE_ROW_COUNT = 1_000
_EXAMPLE_ROW_COUNT = 50_000  # Below `limits.TEXT_VALUES`, so that any column can be read as text.


@dataclass(frozen=True)
class FilteredRows:
    """The `view` of the kept rows, and masks of the rows where the filter is false or undefined."""

    view: TableView
    is_excluded: Mask
    is_undefined: Mask

    def build_note(self, conditions: Sequence[str]) -> Note:
        """Return the note that counts the rows that `conditions` kept and omitted."""
        message = (
            f"Kept {len(self.view.rows):,} of {format_count(len(self.is_excluded), 'row')}, where "
            f"{join_conditions(conditions)}: {np.count_nonzero(self.is_excluded):,} filtered out"
        )
        if undefined_count := np.count_nonzero(self.is_undefined):
            message += f", and {undefined_count:,} left out for lack of a value that it tests"
        return Note("rows_filtered", f"{message}.")


def filter_rows(
    table: Table, settings: DataSettings, source_name: str, prefetches: Sequence[ColumnRequest] = ()
) -> FilteredRows:
    """Return the rows of `table`, called `source_name`, that meet every one of `settings.where`.

    The columns `prefetches` are read in the same pass, for the view's next reader.
    """
    conditions = [_parse_setting(text) for text in settings.where]
    requests = {
        (name, kind): (ColumnSpec("where", name).find_index(table.names, source_name), kind)
        for condition in conditions
        for name, kind in iter_requests(condition, settings)
    }
    requests = {
        key: _adapt_date_request(table, request, settings) for key, request in requests.items()
    }
    unique_requests = list(dict.fromkeys([*requests.values(), *prefetches]))
    cache = dict(zip(unique_requests, table.read_columns(unique_requests), strict=True))
    whole = TableView(table, table.names, np.arange(len(cache[unique_requests[0]].keys)), cache)
    columns: dict[NamedRequest, Column] = {
        key: read_columns(whole, [request], settings.missing)[0]
        for key, request in requests.items()
    }
    evaluator = ConditionEvaluator(columns, _read_value_labels(table, conditions), settings)
    values = evaluator.evaluate_all(conditions)
    is_undefined = np.isnan(values)
    for name, is_text in evaluator.non_numeric_rows.items():
        _reject_text(table, name, is_text & is_undefined, settings)
    if not len(rows := np.flatnonzero(values == 1)):
        raise _build_empty_error(table, settings, source_name, list(columns.values()))
    prefetched = {request: cache[request] for request in prefetches}
    view = TableView(table, table.names, rows, prefetched, retains_columns=False)
    return FilteredRows(view, values == 0, is_undefined)


def list_public_conditions(settings: DataSettings, id_name: str | None = None) -> list[str]:
    """Return `settings.where`, without the values of conditions on `id_name` or any identifier."""
    return [
        withhold_literals(text)
        if any(
            _is_identifier(use.column, settings, id_name)
            for use in iter_column_uses(_parse_setting(text))
        )
        else text
        for text in settings.where
    ]


def _adapt_date_request(
    table: Table, request: ColumnRequest, settings: DataSettings
) -> ColumnRequest:
    """Return `request` or, for ISO dates in `table`, a request for them as instants."""
    index, kind = request
    if kind is not ColumnKind.DATES or settings.time_format:
        return request
    # ISO dates without a zone give the same days as instants, which parse three times as fast.
    (cells,) = table.read_columns([(index, ColumnKind.INSTANTS)], _SAMPLE_ROW_COUNT)
    assert cells.number_formats is not None
    formats = set(cells.number_formats[~cells.is_missing].tolist())
    is_iso = formats in ({TimeFormat.DATE}, {TimeFormat.NAIVE})
    return index, ColumnKind.INSTANTS if is_iso else kind


def _read_value_labels(table: Table, conditions: list[Node]) -> dict[str, ColumnData]:
    """Return, by name, the labels of each labelled column that `conditions` compare with text."""
    requests = [
        (ColumnSpec("where", name).find_candidates(table.names)[0], ColumnKind.TEXT)
        for name in dict.fromkeys(test.column for test in _list_text_tests(conditions))
    ]
    first_rows = table.read_columns(requests, 1) if requests else []
    return {
        table.names[request[0]]: table.read_columns([request])[0]
        for request, cells in zip(requests, first_rows, strict=True)
        if cells.codes
    }


def _list_text_tests(conditions: Iterable[Node]) -> list[CategoryTest]:
    uses = (use for condition in conditions for use in iter_column_uses(condition))
    return [use for use in uses if isinstance(use, CategoryTest) and isinstance(use.category, str)]


def _parse_setting(text: str) -> Node:
    condition = parse_condition(text, f"{format_setting_name('where')}: the condition")
    if not any(iter_column_uses(condition)):
        raise CalcheckError(
            f"{format_setting_name('where')}: the condition {quote_value(text)} names no column."
        )
    return condition


def _is_identifier(name: str, settings: DataSettings, id_name: str | None = None) -> bool:
    declared = list(filter(None, [id_name, settings.id, settings.encounter, *settings.join]))
    is_declared = bool(ColumnSpec("where", name).find_candidates(declared))
    return is_declared or is_identifying_name(name) or classify_id_name(name) is not None


def _reject_text(table: Table, name: str, is_text: Mask, settings: DataSettings) -> None:
    """Reject the text in the rows `is_text` of column `name`, where numbers are needed."""
    if is_text.any():
        view = TableView(table, table.names, np.flatnonzero(is_text))
        (column,) = read_columns(view, [(list(table.names).index(name), ColumnKind.NUMBERS)], ())
        read_numbers(column, settings.decimal)


def _build_empty_error(
    table: Table, settings: DataSettings, source_name: str, columns: list[Column]
) -> CalcheckError:
    descriptions = [
        _describe_values(table, name, settings)
        for name in dict.fromkeys(column.name for column in columns)
        if not _is_identifier(name, settings)
    ]
    condition = join_conditions(list_public_conditions(settings))
    problem = f"No row of {source_name} meets {format_setting('where')}: {condition}."
    return CalcheckError(" ".join([problem, *descriptions]))


def _describe_values(table: Table, name: str, settings: DataSettings) -> str:
    """Return a sentence on the values of column `name`: a list, or the range of a measurement."""
    subject, index = f"Column {quote_value(name)}", list(table.names).index(name)
    (cells,) = table.read_columns([(index, ColumnKind.PROFILE)])
    if cells.is_missing.all():
        return f"{subject} is empty."
    distinct_count = cells.count_distinct()
    if distinct_count > MAX_NUMERIC_CATEGORIES and not cells.keys.any():
        low, high = np.nanmin(cells.numbers), np.nanmax(cells.numbers)
        return f"{subject} ranges from {low:.12g} to {high:.12g}."
    max_rows = None if distinct_count <= _EXAMPLE_ROW_COUNT else _EXAMPLE_ROW_COUNT
    (cells,) = table.read_columns([(index, ColumnKind.TEXT)], max_rows)
    texts = sorted(set(cells.text_by_key.values()))
    if distinct_count > MAX_NUMERIC_CATEGORIES and texts:
        return (
            f"{subject} has {distinct_count:,} values, such as {quote_value(texts[0])} and "
            f"{quote_value(texts[-1])}."
        )
    tested = [
        str(test.category)
        for test in _list_text_tests(map(_parse_setting, settings.where))
        if test.column.casefold() == name.casefold() and test.category not in texts
    ]
    suggestion = suggest_closest(tested[0], texts) if tested else ""
    values = format_list(map(quote_value, texts), max_count=MAX_NUMERIC_CATEGORIES)
    return f"{subject} has {values}.{suggestion}"
