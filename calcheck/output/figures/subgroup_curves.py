"""Small multiples: one calibration curve for each subgroup."""

from collections.abc import Sequence
from itertools import chain
from math import ceil, sqrt

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from calcheck.messages.numbers import format_event_fraction, format_exact_percent
from calcheck.output.figures import layout, style
from calcheck.output.figures.curves import draw_curve, draw_smooth_curves
from calcheck.output.figures.histograms import draw_marginal_histograms
from calcheck.output.figures.layout import LEFT_MARGIN, LINE_HEIGHT, PADDING, RIGHT_MARGIN
from calcheck.output.figures.risk_axes import RiskScale, choose_risk_scale, configure_square_axes
from calcheck.results.assess import AssessResult
from calcheck.results.assessment import Assessment, Subgroup
from calcheck.results.recalibrate import RecalibrateResult

_COLUMN_GAP = 0.4  # Inches, which separate the tick labels of adjacent panels.
_PANEL_SIZE = (layout.PANEL_WIDTH - _COLUMN_GAP) / 2  # Two panels fill the usual width.
_MIN_HISTOGRAM_HEIGHT, _HISTOGRAM_ROW_HEIGHT = 0.25, 0.14  # Inches: in total, and per model.
_CAPTION = "Dotted: sparse data.\nDiagonal: ideal. Bars: the distribution of predicted risks."
_TITLE_LINES, _CAPTION_LINES = 2, 2
_MAX_TITLE_LENGTH = 25  # The characters that fit above a panel and its gap.
_MAX_TICK_INTERVALS = 3
_GRID_COLOUR = "#E4E4E4"
_ROWS_PER_COLUMN = 3  # A tall grid keeps its text larger on a narrow screen.


def draw_figure(result: AssessResult | RecalibrateResult, axes: Axes | None = None) -> Axes:
    """Draw a panel per subgroup of `result`, within any `axes`, and return the first panel.

    All panels have the same limits, and each has a histogram of predictions above it.
    """
    models = result.models
    subgroups = list(zip(*(model.subgroups for model in models), strict=True))
    scale = choose_risk_scale([*models, *chain.from_iterable(subgroups)], result.settings)
    column_count = max(2, round(sqrt(len(subgroups) / _ROWS_PER_COLUMN)))
    column_count = layout.limit_column_count(column_count, _PANEL_SIZE + _COLUMN_GAP)
    histogram_height = compute_histogram_height(len(models))
    heading_height = _TITLE_LINES * LINE_HEIGHT + histogram_height
    row_height = heading_height + _PANEL_SIZE + 2 * PADDING
    top = PADDING + layout.compute_legend_height(len(models) if len(models) > 1 else 0)
    row_count = ceil(len(subgroups) / column_count)
    bottom = top + row_height * row_count - 2 * PADDING + layout.TICK_HEIGHT
    width = LEFT_MARGIN + column_count * (_PANEL_SIZE + _COLUMN_GAP) - _COLUMN_GAP + RIGHT_MARGIN
    canvas = layout.Canvas(width, bottom + (1 + _CAPTION_LINES) * LINE_HEIGHT + 2 * PADDING, axes)
    panels, handles = [], dict[int, Artist]()
    for index, groups in enumerate(subgroups):
        row, column = divmod(index, column_count)
        left, row_top = LEFT_MARGIN + (_PANEL_SIZE + _COLUMN_GAP) * column, top + row_height * row
        canvas.add_text(left, row_top, _format_title(groups[0]))
        panel = canvas.add_panel(left, row_top + heading_height, _PANEL_SIZE, _PANEL_SIZE)
        # Ticks dominate the drawing time, so inner panels have only a grid.
        panel.xaxis.set_visible(index >= len(subgroups) - column_count)
        panel.yaxis.set_visible(column == 0)
        handles |= draw_small_curves(panel, groups, scale)
        draw_marginal_histograms(panel, groups, scale, histogram_height / len(models) / _PANEL_SIZE)
        if column == 0:
            panel.set_ylabel("Observed risk")
        panels.append(panel)
        _draw_grid(panel, list(panels[0].get_yticks()), scale)
    if len(models) > 1 and handles:
        entries = [
            (handles[index], style.format_label(models[index].name)) for index in sorted(handles)
        ]
        layout.add_legend_above(panels[0], entries, anchor=(0, 1 + heading_height / _PANEL_SIZE))
    x_label = "Predicted risk (log scales)" if scale.is_log else "Predicted risk"
    centre = (LEFT_MARGIN + width - RIGHT_MARGIN) / 2
    canvas.add_text(centre, bottom, x_label, ha="center", size=style.FONT_SIZE)
    band = f"Shaded: {format_exact_percent(result.settings['level'])} pointwise band. "
    has_band = any(group.curve and group.curve.lower for group in chain.from_iterable(subgroups))
    caption = band + _CAPTION if has_band else _CAPTION
    canvas.add_text(PADDING, bottom + LINE_HEIGHT + PADDING, caption, color=style.GREY)
    return panels[0]


def compute_histogram_height(model_count: int) -> float:
    """Return the inches above a panel for the histograms of `model_count` models."""
    return max(_MIN_HISTOGRAM_HEIGHT, _HISTOGRAM_ROW_HEIGHT * model_count)


def _format_title(group: Subgroup) -> str:
    name = style.format_subgroup_label(group.column, group.level, _MAX_TITLE_LENGTH)
    return f"{name}\nEvents/n: {format_event_fraction(group.events, group.n)}"


def _draw_grid(axes: Axes, ticks: Sequence[float], scale: RiskScale) -> None:
    horizontal = [[(limit, tick) for limit in scale.compute_padded_limits()] for tick in ticks]
    vertical = [[(tick, limit) for limit in scale.compute_padded_limits()] for tick in ticks]
    grid = LineCollection(horizontal + vertical, colors=_GRID_COLOUR, linewidths=0.5, zorder=0)
    axes.add_collection(grid, autolim=False)


def draw_small_curves(
    axes: Axes, groups: Sequence[Assessment], scale: RiskScale
) -> dict[int, Artist]:
    """Draw the curves of `groups`, one per model, over `scale` on the small `axes`.

    Return the legend handles by model index.
    """
    axes.tick_params(labelsize=style.SMALL_FONT_SIZE)
    diagonal = configure_square_axes(axes, scale, _MAX_TICK_INTERVALS)
    curves = {index: group.curve for index, group in enumerate(groups) if group.curve}
    smooth = {index: curve for index, curve in curves.items() if curve.method != "observed_rates"}
    if smooth:
        draw_smooth_curves(axes, smooth, len(groups))
    handles = {
        index: Line2D([], [], **style.get_line_style(index))
        if index in smooth
        else draw_curve(axes, curve, index, len(groups))
        for index, curve in curves.items()
    }
    if not handles:
        diagonal.remove()
        cause = "withheld" if groups[0].events is None else "too few data"
        style.write_panel_message(axes, f"No curve:\n{cause}")
    return handles
