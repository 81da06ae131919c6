"""Finding follow-up by its structure: it starts at 0, and the event or the study's end stops it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

import numpy as np

from calcheck.cohort.columns.follow_up import correlate_ranks, read_day_numbers
from calcheck.cohort.detectors.sample import RowSample
from calcheck.errors import CalcheckError
from calcheck.readers.table import Column, ColumnKind
from calcheck.stats.arrays import Floats, Mask

_MIN_LEVEL_COUNT = 20
_MIN_ROW_COUNT, _MIN_CLASS_SIZE = 80, 10  # Smaller samples do not show a distribution's shape.
_MAX_DATE_COLUMNS, _MAX_DATE_ROWS = 12, 2000  # Dates are parsed in Python.
_MIN_Z, _MIN_Z_IF_UNIFORM = 2.3, 3.3  # Identifiers and calendar fields are uniform too.
_MIN_CORRELATION = 0.1
_MAX_COVARIATE_AUC = 0.66  # One measurement seldom separates the outcomes more.
_MAX_RISK_CORRELATION = 0.75  # Above this, the column is another form of the prediction.
_DATE_START = re.compile(r"\d{1,4}[-/. ]?\w{1,9}[-/. ]?\d{2}|[A-Za-z]{3,9} \d")


class Candidate(NamedTuple):
    """The `times` in the column `name`, or the days to it from the dates in `origin`."""

    name: str
    times: Floats
    origin: str | None = None


def list_numeric_candidates(sample: RowSample) -> list[Candidate]:
    """Return the columns of `sample` that hold non-negative numbers in nearly every row."""
    return [
        Candidate(factor.name, np.where(is_duration, factor.cells.numbers, np.nan))
        for factor in sample.factors
        if (is_duration := np.isfinite(factor.cells.numbers) & (factor.cells.numbers >= 0)).mean()
        >= 0.9
    ]


def find_follow_up(sample: RowSample) -> Candidate | None:
    """Return the column or pair of dates in `sample` that is most clearly follow-up, if any."""
    is_event, risk = sample.is_event, sample.risk
    if min(is_event.sum(), (~is_event).sum()) < _MIN_CLASS_SIZE:
        return None
    candidates = [
        candidate
        for candidate in list_numeric_candidates(sample)
        if starts_near_zero(candidate.times) and not _is_counter(candidate.times)
    ]
    for window, candidate in _generate_agreeing_pairs(candidates, ~is_event):
        if is_stopped_by_event(candidate.times, window.times, is_event, ~is_event):
            return candidate if _varies(candidate.times[~is_event]) else None
    if best := _select_best(candidates, is_event, risk):
        return best
    rows = slice(None, None, -(-sample.row_count // _MAX_DATE_ROWS))
    intervals = list(_generate_date_intervals(sample, rows))
    return _select_best(intervals, is_event[rows], None if risk is None else risk[rows])


def _generate_agreeing_pairs(
    candidates: Sequence[Candidate], is_censored: Mask
) -> Iterator[tuple[Candidate, Candidate]]:
    """Yield the ordered pairs of `candidates` that may agree in 99% of the `is_censored` rows."""
    rows = np.flatnonzero(is_censored)
    # Unrelated columns exceed the allowed differences within the leading rows.
    leading = np.array([candidate.times[rows[: len(rows) // 30]] for candidate in candidates])
    for index, first in enumerate(candidates):
        difference_counts = (np.abs(leading - leading[index]) > 0).sum(axis=1)
        for other in np.flatnonzero(difference_counts <= 0.01 * len(rows)).tolist():
            if other != index:
                yield first, candidates[other]


def starts_near_zero(times: Floats) -> bool:
    """Return whether `times` extend towards 0, unlike a temperature, an age or a year."""
    low, high = np.nanquantile(times, [0.02, 0.98])
    return bool(low < high / 3)


def _is_counter(values: Floats) -> bool:
    """Return whether `values` number the rows, or equal blocks of rows, in file order.

    In a file that is sorted by outcome, such a column is lower in the events, as follow-up is.
    """
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 2 or not (np.diff(values) >= 0).all():
        return False
    return bool(np.median(np.diff(distinct)) == 1 and (counts[:-1] == counts[0]).all())


def is_stopped_by_event(times: Floats, window: Floats, is_event: Mask, is_censored: Mask) -> bool:
    """Return whether `times` equal `window` where `is_censored`, but end sooner at events."""
    is_known = ~np.isnan(times + window)
    is_event, is_censored = is_event & is_known, is_censored & is_known
    if min(is_event.sum(), is_censored.sum()) < _MIN_CLASS_SIZE:
        return False
    return bool(
        np.mean(times[is_censored] == window[is_censored]) >= 0.99
        and np.mean(times[is_event] <= window[is_event]) >= 0.99
        and np.mean((times[is_event] < window[is_event]) & (times[is_event] > 0)) >= 0.5
    )


def _varies(times: Floats) -> bool:
    """Return whether over 2% of `times` end before the longest."""
    return bool(np.mean(times < np.nanmax(times)) > 0.02)


def _select_best(
    candidates: Sequence[Candidate], is_event: Mask, risk: Floats | None
) -> Candidate | None:
    scored = [(_score_times(c.times, is_event, risk), c) for c in candidates]
    score, best = max(scored, key=lambda pair: pair[0], default=(0, None))
    return best if score > 0 else None


def _score_times(times: Floats, is_event: Mask, risk: Floats | None) -> float:
    """Return the z statistic for events stopping `times`, or 0 if they are unlike follow-up."""
    is_known = ~np.isnan(times if risk is None else times + risk)
    times, is_event = times[is_known], is_event[is_known]
    if len(times) < _MIN_ROW_COUNT or min(is_event.sum(), (~is_event).sum()) < _MIN_CLASS_SIZE:
        return 0
    if not _varies(times[~is_event]) or not _has_follow_up_shape(times, is_event):
        return 0
    correlation = -correlate_ranks(times, is_event.astype(float))
    if correlation <= 0:
        return 0
    z = correlation * np.sqrt(len(times))
    lowest_auc = 0.5 + (correlation - 2 / np.sqrt(len(times))) / np.sqrt(12 * is_event.var())
    if lowest_auc < _MAX_COVARIATE_AUC and not _is_dense_near_zero(times[is_event]):
        return 0
    if risk is not None:
        # High risks rarely last long, so time also falls with risk within each outcome.
        risk = risk[is_known]
        if abs(correlate_ranks(times, risk)) > _MAX_RISK_CORRELATION:
            return 0
        risk_z = -sum(
            correlate_ranks(times[rows], risk[rows]) * rows.sum() for rows in (is_event, ~is_event)
        ) / np.sqrt(len(times))
        z = np.float64(max(z - 0.3, (z + risk_z) / np.sqrt(2)) if z > 0 else 0)
    is_uniform = (
        abs(times.mean() / times.max() - 0.5) < 0.07 and np.mean(times == times.max()) < 0.1
    )
    min_z = _MIN_Z_IF_UNIFORM if is_uniform else _MIN_Z
    return float(z) if z > max(min_z, _MIN_CORRELATION * np.sqrt(len(times))) else 0


def _is_dense_near_zero(times: Floats) -> bool:
    """Return whether the density of `times` does not rise from 0, as that of a measurement does.

    Under a flat density, the values below a quantile average half of it.
    """
    limit = np.quantile(times, 0.6)
    early_times = times[times <= limit]
    standard_error = limit / np.sqrt(12 * len(early_times))
    return bool(early_times.mean() < limit / 2 + standard_error)


def _has_follow_up_shape(times: Floats, is_event: Mask) -> bool:
    """Return whether `times` are dense down to 0 and bounded above.

    Lengths of stay and laboratory values have the opposite shape: few are near 0, and the upper
    tail is long. On a log scale they are symmetric, whereas follow-up is skewed to the left.
    """
    levels = np.unique(times)
    if len(levels) < _MIN_LEVEL_COUNT or levels[-1] <= 1 or np.mean(times == 0) > 0.1:
        return False
    resolution = np.diff(levels).min()
    if len(levels) == len(times) and np.ptp(levels) < 1.2 * resolution * len(levels):
        return False  # Row numbers, which follow the outcome in a sorted file.
    times = times + resolution / 2
    q05, q50, q75, q95, q98 = np.quantile(times, [0.05, 0.5, 0.75, 0.95, 0.98])
    return bool(
        np.quantile(times[is_event], 0.1) < 0.15 * q95
        and np.log(q50 / q05) > 1.5 * np.log(q95 / q50)
        and q98 < 2.5 * q75
    )


def _generate_date_intervals(sample: RowSample, rows: slice) -> Iterator[Candidate]:
    """Yield the days between each ordered pair of date columns, in the `rows` of `sample`."""
    factors = [
        factor
        for factor in sample.factors
        if factor.level_count >= _MIN_LEVEL_COUNT and np.mean(factor.cells.keys != 0) >= 0.9
    ]
    if len(factors) < 2:
        return
    table = sample.evidence.table
    requests = [(factor.index, ColumnKind.DATES) for factor in factors]
    days_by_name: dict[str, Floats] = {}
    with suppress(CalcheckError):
        for factor, cells in zip(
            factors, table.read_columns(requests, sample.row_count), strict=True
        ):
            cells = cells.select_rows(np.arange(sample.row_count)[rows])
            texts = {key: cells.text_by_key.get(key, "") for key in cells.keys.tolist() if key}
            if len(days_by_name) == _MAX_DATE_COLUMNS or not all(
                map(_DATE_START.match, texts.values())
            ):
                continue
            with suppress(CalcheckError):
                column = Column(factor.name, replace(cells, text_by_key=texts), table.locate_row)
                days_by_name[factor.name] = read_day_numbers(
                    column, sample.evidence.settings.time_format
                )
    for (origin, start), (name, end) in permutations(days_by_name.items(), 2):
        if (is_ordered := end >= start).mean() >= 0.9 and np.mean(end < start) <= 0.01:
            yield Candidate(name, np.where(is_ordered, end - start, np.nan), origin)
