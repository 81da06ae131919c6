"""Assembling the table of characteristics and its footnotes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from calcheck.assessment.characteristics import summaries
from calcheck.assessment.characteristics.rows import GroupedRows, find_longest_follow_up, group_rows
from calcheck.assessment.disclosure.characteristics import protect_characteristics
from calcheck.assessment.disclosure.minimum_sizes import MIN_CURVE_PATIENT_COUNT, MIN_PATIENT_COUNT
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.features import encoding
from calcheck.cohort.features.described import DescribedColumn
from calcheck.cohort.features.source import concatenate_cells
from calcheck.cohort.imputed import list_imputations
from calcheck.results.assessment import Assessment
from calcheck.results.characteristics import Characteristic, Characteristics
from calcheck.stats.search.features import Feature
from calcheck.text import format_list, quote_value


def describe_participants(cohort: Cohort, models: Iterable[Assessment]) -> Characteristics | None:
    """Return the characteristics of `cohort` by outcome, or None if it has no described columns.

    They reveal no subgroup that `models` withhold.
    """
    if (described := cohort.described) is None:
        return None
    rows = group_rows(cohort)
    level = np.zeros_like(rows.group)
    is_large = rows.count_patients(level, 1)[0, 0] >= MIN_PATIENT_COUNT
    groups = ["All", *rows.group_names] if len(rows.group_names) > 1 else ["All"]
    sizes = rows.tabulate(level, 1, rows.count)[0, : len(groups)].tolist()
    columns = [_describe_column(name, c, cohort, rows) for name, c in described.columns.items()]
    table = Characteristics(
        groups=groups,
        n=[round(size) if is_large else None for size in sizes],
        columns=[replace(c, summaries=c.summaries[: len(groups)]) for c in columns],
        unit="participants" if rows.patient is None else "rows",
        excluded_by_predictor={
            name: count
            for reason, count in cohort.input.dropped.items()
            if (name := reason.partition("missing_predictor:")[2])
        },
    )
    notes = [*_iter_design_notes(cohort, rows), *described.notes, *_iter_table_notes(table)]
    return protect_characteristics(replace(table, notes=notes), models)


def _describe_column(
    name: str, column: DescribedColumn, cohort: Cohort, rows: GroupedRows
) -> Characteristic:
    parts = [part.described for part in list_imputations(cohort) if part.described]
    cells = concatenate_cells([part.columns.get(name, column).cells for part in parts])
    feature: Feature | None = None
    if column.is_categorical:
        feature = encoding.encode_categories(name, cells)
    if feature is None:
        feature = encoding.encode_measurement(name, cells)
        result = summaries.summarise_numbers(feature, rows)
    else:
        result = summaries.summarise_categories(feature, rows)
    if cohort.imputed is None or np.isnan(feature.values).any():
        return result
    missing: list[int | None] = [None] * len(result.summaries)
    if column.is_imputed is not None:
        missing = summaries.count_marked_rows(
            column.is_imputed, rows.select_first(len(column.is_imputed))
        )
    pairs = zip(result.summaries, missing, strict=True)
    return replace(result, summaries=[replace(summary, missing=count) for summary, count in pairs])


def _iter_design_notes(cohort: Cohort, rows: GroupedRows) -> Iterator[str]:
    if outcome := find_longest_follow_up(cohort):
        horizon = "longest horizon" if len(cohort.targets) > 1 else "horizon"
        yield f"Groups are the status at the {horizon}."
        if outcome.is_censored.any():
            yield "No summary is adjusted for censoring."
    if rows.patient is not None:
        yield "Participants have several rows, and each row is counted."
    if rows.is_weighted:
        weight = cohort.input.weight
        source = f"by {quote_value(weight)}" if weight else "to the population's prevalence"
        yield f"Quartiles and percentages are weighted {source}; counts are not."
    if rows.imputation_count > 1:
        yield (
            f"Summaries include imputed values: quartiles are those of all {rows.imputation_count} "
            "imputations together, and counts are rounded means."
        )


def _iter_table_notes(table: Characteristics) -> Iterator[str]:
    cells = [(column, summary) for column in table.columns for summary in column.summaries]
    if any(column.categories for column in table.columns):
        yield "Percentages are of the whole group, including any missing values."
    if excluded := [
        f"{n:,} without {quote_value(k)}" for k, n in table.excluded_by_predictor.items() if n
    ]:
        reasons = format_list(excluded, max_count=len(excluded))
        yield f"Rows that lack a predictor were left out, and are not in the table: {reasons}."
    if any(summaries.POOLED_LABEL in (column.categories or []) for column in table.columns):
        yield (
            f"Categories of fewer than {MIN_PATIENT_COUNT} participants are pooled, with the next "
            "smallest if they are still too few."
        )
    if any(None in (s.missing, *s.counts) or column.categories == [] for column, s in cells):
        yield (
            f"Counts of 1 to {MIN_PATIENT_COUNT - 1} participants are withheld, with the counts "
            "that would reveal them by subtraction."
        )
    if any(column.categories is None and not summary.quartiles for column, summary in cells):
        yield f"Quartiles of fewer than {MIN_CURVE_PATIENT_COUNT} participants are withheld."
