"""The distribution of the predictions, and their range on a plot."""

from dataclasses import dataclass

import numpy as np

from calcheck.stats.arrays import Floats, Ints, Mask, as_array, maximum
from calcheck.stats.numerics import MIN_DIVISOR, round_risk_up
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.risk_groups import merge_small_bins
from calcheck.stats.sample import Sample

_BIN_COUNT = 50  # Two percentage points each over the full range.
_MAX_TAIL_PROPORTION = 0.005  # The proportion of rows that a plot may omit at each end.
_MAX_AXIS_RATIO = 1e4  # On a log scale, or risks of almost 0 would take the whole axis.


@dataclass(frozen=True, kw_only=True)
class Distribution:
    """The weighted proportion of events, and of non-events, in each bin of predicted risk.

    The bins span the plot range; `beyond` rows lie in a thin tail outside it. Unless
    `by_outcome`, the split is withheld and both lists hold the proportion of all rows.
    """

    edges: list[float]
    events: list[float]
    non_events: list[float]
    beyond: int
    by_outcome: bool = True


def compute_bin_edges(table: PredictionTable, *, logarithmic: bool = False) -> Floats:
    """Return even bin edges over the plot range of `table`.

    If `logarithmic`, they are even on the log scale, and the first bin holds the lower tail.
    """
    low, high = compute_plot_range(table)
    # Rounding puts a risk such as 0.06 in the bin that starts there.
    if not logarithmic or low > 0:
        return np.linspace(low, high, _BIN_COUNT + 1).round(15)
    (tail_risk,) = table.compute_quantiles(np.array([_MAX_TAIL_PROPORTION]))
    first_edge = np.clip(tail_risk, high / _MAX_AXIS_RATIO, high / 10)
    unit = 10 ** np.floor(np.log10(first_edge))  # Rounding avoids disclosing a patient's risk.
    edges = np.geomspace(first_edge // unit * unit or unit, high, _BIN_COUNT)
    return as_array(np.r_[0, edges.round(15)])


def compute_distribution(sample: Sample, edges: Floats, is_cut: Mask | None = None) -> Distribution:
    """Return the histograms of `sample` between `edges`, for events and for non-events.

    The event rate changes only at the edges in the mask `is_cut` (by default, all). Bins and tails
    with too few patients share one event rate with a neighbour.
    """
    table = sample.table
    cuts = np.r_[table.risk.searchsorted(edges[:-1]), table.risk.searchsorted(edges[-1], "right")]
    # The first and last segments are the tails, whose events the bins would give by subtraction.
    bounds = np.r_[0, cuts, len(table)]
    is_filled, (weight, event_weight) = bounds[1:] > bounds[:-1], np.zeros((2, _BIN_COUNT + 2))
    starts: Ints = bounds[:-1][is_filled]
    for sums, weights in [(weight, table.total), (event_weight, table.events)]:
        sums[is_filled] = np.add.reduceat(weights, starts)
    events = table.events.sum()
    starts = np.arange(_BIN_COUNT + 2) if is_cut is None else np.flatnonzero(np.r_[True, is_cut])
    starts = starts[merge_small_bins(sample, np.r_[bounds[starts], len(table)])]
    group_weight = maximum(np.add.reduceat(weight, starts), MIN_DIVISOR)
    rates = np.add.reduceat(event_weight, starts) / group_weight
    rate = np.repeat(np.clip(rates, 0, 1), np.diff(starts, append=_BIN_COUNT + 2))[1:-1]
    weight = weight[1:-1]
    plotted_count = sample.rows_before[cuts[-1]] - sample.rows_before[cuts[0]]
    return Distribution(
        edges=edges.tolist(),
        events=(weight * rate / events).tolist(),
        non_events=(weight * (1 - rate) / (table.total.sum() - events)).tolist(),
        beyond=int(sample.design.expanded_row_count - plotted_count),
    )


def compute_plot_range(table: PredictionTable) -> tuple[float, float]:
    """Return the axis limits for `table`: from 0 or up to 1, omitting a long, sparse tail."""
    probabilities = np.array([0, _MAX_TAIL_PROPORTION, 0.5, 1 - _MAX_TAIL_PROPORTION, 1])
    first, low, median, high, last = table.compute_quantiles(probabilities)
    if low > 0.5 or median > 0.75:
        return 1 - _compute_axis_limit(1 - low, 1 - first), 1.0
    return 0.0, _compute_axis_limit(high, last)


def _compute_axis_limit(bulk: float, extreme: float) -> float:
    """Return a round limit that covers `extreme`, or only `bulk` if that is under half of it."""
    return round_risk_up(extreme if extreme < 2 * bulk or bulk == 0 else bulk)
