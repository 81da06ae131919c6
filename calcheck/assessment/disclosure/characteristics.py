"""Keeping the table of characteristics from restoring the events of a withheld subgroup."""

from collections.abc import Iterable
from dataclasses import replace

from calcheck.results.assessment import Assessment
from calcheck.results.characteristics import Characteristic, Characteristics, CharacteristicSummary
from calcheck.text import format_list, quote_value


def protect_characteristics(
    table: Characteristics, models: Iterable[Assessment]
) -> Characteristics:
    """Return `table` without counts by outcome in columns where `models` withhold a subgroup."""
    withheld_names = {
        name.casefold()
        for model in models
        for subgroup in model.subgroups
        if subgroup.events is None
        for name in (subgroup.column, *subgroup.column.split("+"))
    }
    affected = [c for c in table.columns if c.column.casefold() in withheld_names]
    if not affected or len(table.groups) == 1:
        return table
    names = format_list(quote_value(column.column) for column in affected)
    return replace(
        table,
        columns=[_withhold_counts(c) if c in affected else c for c in table.columns],
        notes=[*table.notes, f"Counts by outcome of {names} would reveal a withheld subgroup."],
    )


def _withhold_counts(column: Characteristic) -> Characteristic:
    overall, *by_outcome = column.summaries
    summaries = [
        CharacteristicSummary(
            missing=None,
            quartiles=summary.quartiles,
            counts=[None] * len(summary.counts),
            proportions=[None] * len(summary.proportions),
        )
        for summary in by_outcome
    ]
    return replace(column, summaries=[overall, *summaries])
