"""Pool-adjacent-violators in NumPy alone, as importing SciPy would slow every `assess`."""

import numpy as np

from calcheck.stats.arrays import Floats, Ints
from calcheck.stats.prediction_table import PredictionTable

# Below this many steps, one sequential pass is faster than several vectorised ones.
_MIN_VECTORISED_COUNT = 48
# A vectorised pass must keep at most this fraction of the steps, which keeps the total cost linear.
_MAX_KEPT_FRACTION = 0.9

type _Steps = tuple[Ints, Floats, Floats]
"""The start index, the weight of events and the total weight of each step."""


def fit_isotonic_steps(table: PredictionTable) -> PredictionTable:
    """Return one entry for each step of the isotonic fit to `table`, at the step's lowest risk.

    The order of pooling does not change the fit, so each block is first reduced on its own.
    """
    parts, offset = [], 0
    for block in table.iter_blocks():
        starts, events, total = _merge_runs(np.arange(len(block)), block.events, block.total)
        parts.append((starts + offset, events, total))
        offset += len(block)
    steps = _merge_runs(*map(np.concatenate, zip(*parts, strict=True)))
    starts, events, total = _pool_sequentially(*steps)
    return PredictionTable(table.risk[starts], table.log_odds[starts], events, total)


def _merge_runs(starts: Ints, events: Floats, total: Floats) -> _Steps:
    """Merge each run of non-increasing event rates, and repeat while that removes many steps."""
    while (step_count := len(starts)) >= _MIN_VECTORISED_COUNT:
        rates, is_start = events / total, np.ones(step_count, bool)
        np.greater(rates[1:], rates[:-1], out=is_start[1:])
        kept = is_start.nonzero()[0]
        starts = starts[kept]
        events, total = np.add.reduceat(events, kept), np.add.reduceat(total, kept)
        if len(kept) > _MAX_KEPT_FRACTION * step_count:
            break
    return starts, events, total


def _pool_sequentially(starts: Ints, events: Floats, total: Floats) -> _Steps:
    stack: list[tuple[int, float, float]] = []
    for step in zip(starts.tolist(), events.tolist(), total.tolist(), strict=True):
        start, event_weight, weight = step
        while stack and stack[-1][1] * weight >= event_weight * stack[-1][2]:
            start, previous_events, previous_weight = stack.pop()
            event_weight, weight = event_weight + previous_events, weight + previous_weight
        stack.append((start, event_weight, weight))
    start_column, event_column, total_column = np.array(stack).T
    return start_column.astype(np.int64), event_column, total_column
