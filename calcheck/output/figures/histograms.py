"""The distribution of the predictions, as histograms."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Polygon

from calcheck.output.figures import style
from calcheck.output.figures.risk_axes import RiskScale
from calcheck.results.assessment import Assessment
from calcheck.stats.arrays import Floats, maximum
from calcheck.stats.distribution import Distribution

_MIN_BAR_HEIGHT = 0.05  # Relative to the tallest bar, so that a bin with few rows is visible.
_MAX_BAR_HEIGHT = 0.45  # Relative to a model's row, which leaves a gap between rows.
_NAME_INSET = 0.01  # The gap between a model's name and the row's end, relative to the width.


def count_rows_by_outcome(
    assessment: Assessment, distribution: Distribution
) -> tuple[Floats, Floats]:
    """Return the event and non-event counts of `assessment` in each bin of `distribution`."""
    event_count = assessment.n * (assessment.event_rate.estimate or 0)
    return (
        event_count * np.array(distribution.events),
        (assessment.n - event_count) * np.array(distribution.non_events),
    )


def draw_outcome_histograms(axes: Axes, models: Sequence[Assessment], scale: RiskScale) -> None:
    """Draw a row on `axes` for each of `models`, over the risks in `scale`.

    Events point up and non-events down, and each is normalised to its own tallest bar.
    """
    for index, model in enumerate(models):
        if not model.distribution:
            continue
        events, non_events = count_rows_by_outcome(model, model.distribution)
        for row_counts, sign, colour in [
            (events, 1, style.COLOURS[index]),
            (non_events, -1, style.PALE_GREY),
        ]:
            x, y = _compute_bar_outline(model.distribution, row_counts, scale)
            vertices = np.c_[x, sign * _MAX_BAR_HEIGHT * y - index]
            # `Axes.fill` would spend 4 ms updating data limits that are already set.
            axes.add_artist(Polygon(vertices, lw=0, color=colour))
        if len(models) > 1:
            _label_model_row(axes, model.name, index, on_left=scale.low > 0 and scale.high == 1)
    axes.set_ylim(0.5 - len(models), 0.5)
    if len(models) == 1:
        axes.set_yticks([_MAX_BAR_HEIGHT / 2, -_MAX_BAR_HEIGHT / 2], ["Events", "Non-events"])
    else:
        axes.set_yticks([])
        axes.set_ylabel("Events up,\nnon-events\ndown", size=style.SMALL_FONT_SIZE)
    axes.tick_params(axis="y", length=0, labelsize=style.SMALL_FONT_SIZE)
    axes.spines["left"].set_visible(False)


def draw_marginal_histograms(
    axes: Axes, assessments: Sequence[Assessment], scale: RiskScale, height: float
) -> None:
    """Stack a histogram of each of `assessments` above `axes`, over the risks in `scale`.

    `height` is the height of one histogram as a proportion of the axes.
    """
    outlines, colours = [], []
    for index, assessment in enumerate(assessments):
        if assessment.distribution:
            row_counts = np.add(*count_rows_by_outcome(assessment, assessment.distribution))
            x, y = _compute_bar_outline(assessment.distribution, row_counts, scale)
            top = 1 + height * (len(assessments) - 1 - index + 2 * _MAX_BAR_HEIGHT * y)
            outlines.append(np.array([x, top]).T)
            colours.append(style.COLOURS[index])
    bars = PolyCollection(outlines, facecolors=colours, linewidths=0, clip_on=False)
    bars.set_transform(axes.get_xaxis_transform())
    axes.add_collection(bars, autolim=False)


def _compute_bar_outline(
    distribution: Distribution, row_counts: Floats, scale: RiskScale
) -> tuple[Floats, Floats]:
    """Return the x and y vertices of the bars within `scale`. The tallest has height 1."""
    edges = np.clip(distribution.edges, scale.low, scale.high)
    visible_counts = np.where(np.diff(edges) > 0, row_counts, 0)
    heights = visible_counts / (visible_counts.max() or 1)
    heights = np.where(heights > 0, maximum(heights, _MIN_BAR_HEIGHT), 0)
    return np.repeat(edges, 2), np.r_[0, np.repeat(heights, 2), 0]


def _label_model_row(axes: Axes, name: str, index: int, *, on_left: bool) -> None:
    """Write `name` below the baseline of row `index`, at the end that has few non-events."""
    axes.text(
        _NAME_INSET if on_left else 1 - _NAME_INSET,
        -index - _MAX_BAR_HEIGHT / 2,
        style.format_label(name),
        transform=axes.get_yaxis_transform(),
        ha="left" if on_left else "right",
        va="center_baseline",
        size=style.SMALL_FONT_SIZE,
    )
