"""Detecting tables of counts that were not declared, and rows that total the other rows."""

import numpy as np

from calcheck.cohort.detectors.base import Ask, Decision, Detector, Evidence, Pass
from calcheck.cohort.detectors.count_weights import is_count_name
from calcheck.cohort.detectors.sample import Factor, RowSample
from calcheck.formula.conditions import format_equality
from calcheck.readers.table import ColumnKind
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats, Ints, Mask
from calcheck.text import format_list, quote_value, strip_control_characters

_MIN_PAIRED_PROPORTION = 0.6  # A GROUP BY omits the combinations that never occur.
_MIN_NAMED_PAIR_COUNT = 3
_MIN_UNNAMED_PAIR_COUNT = 5
_MIN_CORRELATION = 0.7  # Between the predictions and the event rates that the counts imply.
_MAX_TOTALLED_ROWS = 100_000  # Totals are a feature of tables made for reading.


def describe_undeclared_counts(sample: RowSample) -> str | None:
    """Return a request for the `count` setting, if `sample` has a row per risk and outcome."""
    settings, risk, is_event = sample.evidence.settings, sample.risk, sample.is_event
    if settings.count or settings.total or settings.weight or risk is None:
        return None
    risks, codes = np.unique(risk, return_inverse=True)
    is_paired = (np.bincount(codes) == 2 * np.bincount(codes, is_event)) & ~np.isnan(risks)
    if np.mean(is_paired[codes]) < _MIN_PAIRED_PROPORTION:
        return None
    for factor in sorted(filter(_holds_counts, sample.factors), key=_rank_count_name):
        if is_count_name(factor.name):
            is_count = int(is_paired.sum()) >= _MIN_NAMED_PAIR_COUNT
        else:
            rates = _compute_event_rates(codes, factor.cells.numbers, is_event)[is_paired]
            is_count = _tracks_risks(rates, risks[is_paired])
        if is_count:
            name = strip_control_characters(factor.name)
            return (
                f"The predictions occur once with each outcome, so column {quote_value(name)} "
                "seems to count the patients in each row. Without it, each row would count as one "
                f"patient. Add {format_setting('count', name)} or, if each row is one patient, "
                f"{format_setting('ignore', name)}."
            )
    return None


def _holds_counts(factor: Factor) -> bool:
    numbers = factor.cells.numbers
    is_whole = factor.is_numeric and not factor.is_fractional
    return bool(is_whole and numbers.min() >= 0 and 1 < numbers.max() < np.inf)


def _rank_count_name(factor: Factor) -> bool:
    return not is_count_name(factor.name)


def _compute_event_rates(codes: Ints, counts: Floats, is_event: Mask) -> Floats:
    return np.bincount(codes, counts * is_event) / np.bincount(codes, counts).clip(1)


def _tracks_risks(rates: Floats, risks: Floats) -> bool:
    """Return whether the event `rates` rise with `risks`, and are nearer to them than 0.5 is."""
    if len(rates) < _MIN_UNNAMED_PAIR_COUNT or np.ptp(rates) == 0:
        return False
    is_nearer = np.mean((rates - risks) ** 2) < np.mean((0.5 - risks) ** 2) / 2
    return bool(is_nearer or np.corrcoef(rates, risks)[0, 1] > _MIN_CORRELATION)


def _match_count_column(evidence: Evidence) -> list[int]:
    names = {c.name for role in ("count", "total") for c in evidence.columns.get(role, ())}
    if not evidence.columns.get("outcome") or not evidence.columns.get("prediction"):
        return []
    return [index for index, name in enumerate(evidence.list_candidate_names()) if name in names]


def _decide_totals(indices: list[int], evidence: Evidence) -> Decision:
    (column,) = evidence.columns.get("total") or evidence.columns["count"]
    counts, outcome = column.cells.numbers, evidence.columns["outcome"][0].cells
    if len(counts) > _MAX_TOTALLED_ROWS or not np.isfinite(counts).all():
        return Pass()
    risk = evidence.columns["prediction"][0].cells.numbers
    if evidence.settings.total:
        rows = [_find_total_row(np.arange(len(counts)), risk, counts, outcome.numbers)]
    else:  # Each outcome has its own total.
        codes = Factor.from_cells(indices[0], column.name, outcome).codes
        rows = [_find_total_row(np.flatnonzero(codes == c), risk, counts) for c in np.unique(codes)]
    total_rows = [row for row in rows if row is not None]
    if not total_rows or len(total_rows) < len(rows) or np.ptp(risk[total_rows]) != 0:
        return Pass()
    locations = format_list(map(column.locate_row, sorted(total_rows)))
    return Ask(
        f"Column {quote_value(column.name)} has a total of the other rows at {locations}, which "
        f"would count each patient again. {_suggest_removal(total_rows, evidence)}. If those are "
        f"other patients, add {format_setting('ignore', strip_control_characters(column.name))}."
    )


def _find_total_row(rows: Ints, risk: Floats, counts: Floats, *addends: Floats) -> int | None:
    """Return the one of `rows` that sums the others in `counts` and `addends`, at a mean `risk`."""
    if len(rows) < 3:
        return None
    total_row = int(rows[counts[rows].argmax()])
    others = rows[rows != total_row]
    has_mean_risk = risk[others].min() < risk[total_row] < risk[others].max()
    if counts[others].max() == counts[total_row] or not has_mean_risk:
        return None
    # With subtotals, the other rows hold each patient twice.
    is_total = any(
        all(values[others].sum() == multiple * values[total_row] for values in (counts, *addends))
        for multiple in (1, 2)
    )
    return total_row if is_total else None


def _suggest_removal(total_rows: list[int], evidence: Evidence) -> str:
    """Return a filter on a label that only `total_rows` have, if it leaves no subtotal."""
    (column,) = evidence.columns.get("total") or evidence.columns["count"]
    counts = column.cells.numbers
    names = evidence.list_candidate_names(lambda role: role != "by")
    indices = [index for index, name in enumerate(names) if name]
    has_subtotals = counts.sum() != 2 * counts[total_rows].sum()
    for labels in [] if has_subtotals else evidence.read_columns(indices, ColumnKind.TEXT):
        key = labels.cells.keys[total_rows[0]]
        if key and np.flatnonzero(labels.cells.keys == key).tolist() == sorted(total_rows):
            condition = f"not {format_equality(labels.name, labels.format_value(total_rows[0]))}"
            return f"Add {format_setting('where', condition)}"
    return "Remove every total and subtotal"


TOTAL_ROWS: Detector = Detector("columns", _match_count_column, _decide_totals)
