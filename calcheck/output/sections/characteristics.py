"""The table of the participants' characteristics."""

from collections.abc import Iterator

from calcheck.output.document import Section, TextTable
from calcheck.results.characteristics import Characteristic, Characteristics, CharacteristicSummary
from calcheck.results.reportable import ReportableResult

_WITHHELD = "withheld"


def list_characteristics(result: ReportableResult) -> list[tuple[str, Characteristics]]:
    """Return a caption and the characteristics for each data set that `result` describes."""
    main = getattr(result, "characteristics", None)
    test = getattr(result, "test_characteristics", None)
    tables = [(" in the updating data" if test else "", main), (" in the test data", test)]
    return [(f"Characteristics of the {t.unit}{suffix}", t) for suffix, t in tables if t]


def iter_characteristics_sections(result: ReportableResult) -> Iterator[Section]:
    """Yield a section with a table and its footnotes for each data set that `result` describes."""
    for caption, characteristics in list_characteristics(result):
        table = build_characteristics_table(characteristics, caption)
        yield Section(caption, [table, " ".join(characteristics.notes)])


def build_characteristics_table(characteristics: Characteristics, caption: str = "") -> TextTable:
    """Return `characteristics` as a table with `caption`, and a column for each group."""
    rows = [[f"{characteristics.unit.capitalize()}, n", *map(_format_count, characteristics.n)]]
    for characteristic in characteristics.columns:
        rows += _iter_rows(characteristic)
    return TextTable(["Characteristic", *characteristics.groups], rows, caption, wraps_labels=True)


def _iter_rows(characteristic: Characteristic) -> Iterator[list[str]]:
    name, summaries = characteristic.column, characteristic.summaries
    if characteristic.categories is None:
        yield [f"{name}, median [Q1, Q3]", *map(_format_quartiles, summaries)]
    elif not characteristic.categories:
        yield [name, *[_WITHHELD] * len(summaries)]
    for index, label in enumerate(characteristic.categories or []):
        yield [f"{name}: {label}, n (%)", *(_format_category(s, index) for s in summaries)]
    if any(summary.missing != 0 for summary in summaries):
        yield [f"{name}: missing, n", *(_format_count(s.missing) for s in summaries)]


def _format_count(count: int | None) -> str:
    return _WITHHELD if count is None else f"{count:,}"


def _format_quartiles(summary: CharacteristicSummary) -> str:
    if summary.quartiles is None:
        return _WITHHELD
    lower, median, upper = (f"{value:.12g}" for value in summary.quartiles)
    return f"{median} [{lower}, {upper}]"


def _format_category(summary: CharacteristicSummary, index: int) -> str:
    count, proportion = _format_count(summary.counts[index]), summary.proportions[index]
    return count if proportion is None else f"{count} ({100 * proportion:.1f})"
