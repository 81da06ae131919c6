"""Drawing a calibration curve or its risk groups on existing axes."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection

from calcheck.output.figures import style
from calcheck.output.figures.intervals import stack_estimates
from calcheck.stats.arrays import Floats
from calcheck.stats.curves.summary import Curve
from calcheck.stats.risk_groups import RiskGroup

SPARSE_STYLE, _SPARSE_WIDTH = (0, (1, 1.5)), 1.2


def draw_curve(axes: Axes, curve: Curve, model_index: int, model_count: int) -> Artist:
    """Draw `curve` and its band on `axes`, dotted where sparse, and return its legend handle.

    `model_index` selects the style, and `model_count` the band's opacity. Only observed rates have
    markers.
    """
    colour, marker = style.COLOURS[model_index], style.MARKERS[model_index]
    x, y, is_sparse = np.array(curve.predicted), np.array(curve.observed), np.array(curve.sparse)
    if curve.method == "observed_rates":
        if curve.lower and curve.upper:
            axes.vlines(x, curve.lower, curve.upper, color=colour, lw=1)
        axes.plot(x[is_sparse], y[is_sparse], marker, color=colour, mfc="white", ms=5)
        return axes.plot(x[~is_sparse], y[~is_sparse], marker, color=colour, ms=5)[0]
    if curve.lower and curve.upper:
        style.draw_band(axes, x, (curve.lower, curve.upper), colour, model_count)
    dense, dotted = _split_by_sparsity(curve)
    axes.plot(*dotted.T, color=colour, lw=_SPARSE_WIDTH, ls=SPARSE_STYLE)
    return axes.plot(*dense.T, **style.get_line_style(model_index))[0]


def draw_smooth_curves(axes: Axes, curves: Mapping[int, Curve], model_count: int) -> None:
    """Draw `curves`, keyed by model index, on `axes` as three artists, since each costs 1 ms.

    `model_count` sets the opacity of the bands.
    """
    line_styles = [style.get_line_style(model_index) for model_index in curves]
    colours, dashes, widths = (
        [line_style[key] for line_style in line_styles] for key in ("color", "ls", "lw")
    )
    bands = [
        np.array([curve.predicted + curve.predicted[::-1], curve.lower + curve.upper[::-1]]).T
        if curve.lower and curve.upper
        else np.empty((0, 2))
        for curve in curves.values()
    ]
    dense, dotted = zip(*map(_split_by_sparsity, curves.values()), strict=True)
    for collection in [
        PolyCollection(
            bands, facecolors=colours, alpha=style.compute_band_alpha(model_count), linewidths=0
        ),
        LineCollection(dotted, colors=colours, linestyles=[SPARSE_STYLE], linewidths=_SPARSE_WIDTH),
        LineCollection(dense, colors=colours, linestyles=dashes, linewidths=widths),
    ]:
        axes.add_collection(collection, autolim=False)


def _split_by_sparsity(curve: Curve) -> tuple[Floats, Floats]:
    """Return the (x, y) rows of the dense and the dotted line, with NaN where the other applies."""
    is_sparse = np.array(curve.sparse)
    # The dotted line extends one point further, to meet the dense line without filling its dashes.
    is_dotted = np.convolve(is_sparse, np.ones(3))[1:-1] > 0
    return (
        np.c_[curve.predicted, np.where(is_sparse, np.nan, curve.observed)],
        np.c_[curve.predicted, np.where(is_dotted, curve.observed, np.nan)],
    )


def draw_risk_groups(axes: Axes, groups: Sequence[RiskGroup], model_index: int) -> None:
    """Draw the observed rates and intervals of `groups` on `axes`, styled for `model_index`."""
    if not groups:
        return
    x, colour = [group.predicted for group in groups], style.COLOURS[model_index]
    observed, lower, upper = stack_estimates([group.observed for group in groups])
    axes.vlines(x, lower, upper, color=colour, lw=0.8)
    axes.plot(x, observed, style.MARKERS[model_index], color=colour, mec="black", mew=0.6, ms=4.5)
