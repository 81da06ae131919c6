"""Keeping single patients out of the steps of the published CUSUM charts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calcheck.assessment.disclosure.cells import build_cell_table
from calcheck.assessment.disclosure.minimum_sizes import MIN_PATIENT_COUNT
from calcheck.cohort.columns.dates import Days
from calcheck.results.monitor import CusumChart
from calcheck.stats.design import Design

# Control limits are about 4 to 7, so this resolution is invisible in a figure.
_VALUE_STEP = 0.25


def protect_charts(charts: Sequence[CusumChart], days: Days, design: Design) -> list[CusumChart]:
    """Return `charts`, which share their times, with enough patients behind every point.

    `days` and `design` describe the charted rows. A point is the maximum over several dates, so
    two points can still differ by the increment of one date. If any date has too few patients,
    the values are therefore rounded: an exact increment gives an outcome and a prediction.
    """
    table = build_cell_table(design, [(days - days.min()).astype(np.int64)], [])
    times = np.array(charts[0].times, "M8[D]")
    point_indices = times.searchsorted(days[table.row_indices])
    starts, patient_ids = [0], set[int]()
    for index in range(len(times)):
        patient_ids.update(table.patient_ids[point_indices == index].tolist())
        if len(patient_ids) >= MIN_PATIENT_COUNT:
            starts.append(index + 1)
            patient_ids.clear()
    # Dropping the last start merges any remaining patients into the previous point.
    starts = starts[:-1] or [0]
    ends = [charts[0].times[stop - 1] for stop in (*starts[1:], len(times))]
    protected = []
    for chart in charts:
        values = np.maximum.reduceat(chart.values, starts)
        # A subgroup's exact increment could be subtracted from the overall one.
        if chart.column or table.is_in_small_cell.any():
            # Rounding away from the limit keeps each value on its side of it.
            steps = values / _VALUE_STEP
            values = np.where(values >= chart.limit, np.ceil(steps), np.floor(steps)) * _VALUE_STEP
        protected.append(replace(chart, times=ends, values=values.tolist()))
    return protected
