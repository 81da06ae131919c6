"""A forest plot of the main measures by subgroup."""

from collections.abc import Sequence
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator

from calcheck.messages.numbers import format_event_fraction, format_exact_percent
from calcheck.output.figures import intervals, layout, style
from calcheck.output.figures.intervals import MEASURE_PANELS, stack_estimates
from calcheck.output.figures.layout import FIGURE_WIDTH, LINE_HEIGHT, PADDING, TICK_HEIGHT, Canvas
from calcheck.results.assess import AssessResult
from calcheck.results.assessment import Assessment
from calcheck.results.recalibrate import RecalibrateResult
from calcheck.stats.arrays import Floats
from calcheck.stats.estimate import Estimate

_COLUMN_COUNT = 2  # Four columns of panels would halve the text size on a narrow screen.
_MIN_PANEL_WIDTH, _PANEL_GAP = 1.2, 0.22  # Inches: a panel with three ticks, and the gap before it.
_HEIGHT_PER_MODEL = 0.09  # Inches that each additional model adds to a row: one marker.
_DODGE_RATIO = 0.75  # The proportion of a row's height over which the models are offset.
MAX_LABEL_LENGTH = 28  # Characters. Longer labels would widen the figure too far.
_POINTS_PER_INCH = 72


class ForestRow(NamedTuple):
    """A line of the plot, with each model's values by measure."""

    label: str
    kind: Literal["heading", "subheading", "estimate", "mean", "new_centre"]
    values: Sequence[dict[str, Estimate]] = ()

    @property
    def font_weight(self) -> Literal["bold", "normal"]:
        """The weight of the label's font."""
        return "bold" if self.kind == "heading" else "normal"


def draw_figure(result: AssessResult | RecalibrateResult, axes: Axes | None = None) -> Axes:
    """Draw a panel per main measure of `result`, within any `axes`; return the first panel."""
    return draw_forest(
        build_forest_rows(result.models), result.models, result.settings["level"], axes
    )


def draw_forest(
    rows: Sequence[ForestRow],
    models: Sequence[Assessment],
    confidence_level: float,
    axes: Axes | None,
    *,
    footnote: str = "",
) -> Axes:
    """Draw `rows` of `models` at `confidence_level` within any `axes`; return the first panel.

    Any `footnote` ends the caption.
    """
    left = PADDING + max(_measure_label_width(row) for row in rows)
    column_width = (FIGURE_WIDTH - left - 2 * PADDING) / _COLUMN_COUNT
    panel_width = max(_MIN_PANEL_WIDTH, column_width - _PANEL_GAP)
    row_height = LINE_HEIGHT + _HEIGHT_PER_MODEL * (len(models) - 1)
    panel_height, title_height = len(rows) * row_height, LINE_HEIGHT + PADDING
    top = PADDING + layout.compute_legend_height(len(models) if len(models) > 1 else 0)
    block_height = title_height + panel_height + TICK_HEIGHT
    bottom = top + len(MEASURE_PANELS) // _COLUMN_COUNT * block_height
    caption = _format_caption(confidence_level, is_pooled=bool(models[0].pooled))
    caption += [footnote] if footnote else []
    width = left + _COLUMN_COUNT * (_PANEL_GAP + panel_width) + 2 * PADDING
    canvas, panels = Canvas(width, bottom + LINE_HEIGHT * len(caption) + PADDING, axes), []
    for index, measure in enumerate(MEASURE_PANELS):
        panel_row, column = divmod(index, _COLUMN_COUNT)
        panel_top = top + panel_row * block_height + title_height
        panel_left = left + _PANEL_GAP + column * (_PANEL_GAP + panel_width)
        panels.append(canvas.add_panel(panel_left, panel_top, panel_width, panel_height))
        handles = _draw_panel(panels[-1], rows, measure, len(models))
        if column == 0:
            _write_labels(canvas, rows, panel_top, row_height)
    canvas.add_text(PADDING, bottom, "\n".join(caption), color=style.GREY)
    if len(models) > 1:
        names = [style.format_label(model.name) for model in models]
        anchor = (PADDING - left - _PANEL_GAP) / panel_width, 1 + title_height / panel_height
        layout.add_legend_above(panels[0], list(zip(handles, names, strict=True)), anchor=anchor)
    return panels[0]


def build_forest_rows(models: Sequence[Assessment]) -> list[ForestRow]:
    """Return `models`' overall row, then each column's heading, subgroups and any pooled rows."""
    rows = [_build_estimate_row("All rows", models)]
    subgroups = zip(*(model.subgroups for model in models), strict=True)
    for column, categories in groupby(subgroups, lambda groups: groups[0].column):
        rows.append(ForestRow(style.format_label(column, MAX_LABEL_LENGTH), "heading"))
        rows += [
            _build_estimate_row(style.format_label(groups[0].level, MAX_LABEL_LENGTH), groups)
            for groups in categories
        ]
        pooled = [[entry for entry in model.pooled if entry.column == column] for model in models]
        if any(pooled):
            means = [{entry.measure: entry.mean for entry in entries} for entries in pooled]
            ranges = [{entry.measure: entry.new_centre for entry in entries} for entries in pooled]
            rows += [
                ForestRow("Pooled mean", "mean", means),
                ForestRow("A new centre", "new_centre", ranges),
            ]
    return rows


def _build_estimate_row(name: str, models: Sequence[Assessment]) -> ForestRow:
    values = [{key: getattr(model.metrics, key) for key in MEASURE_PANELS} for model in models]
    counts = format_event_fraction(models[0].events, models[0].n)
    return ForestRow(f"{name} ({counts})", "estimate", values)


def _measure_label_width(row: ForestRow) -> float:
    font = FontProperties(size=style.SMALL_FONT_SIZE, weight=row.font_weight)
    width, _, _ = text_to_path.get_text_width_height_descent(row.label, font, ismath=False)
    return width / _POINTS_PER_INCH


def _write_labels(canvas: Canvas, rows: Sequence[ForestRow], top: float, row_height: float) -> None:
    for index, row in enumerate(rows):
        centre = top + (index + 0.5) * row_height
        canvas.add_text(PADDING, centre, row.label, va="center", weight=row.font_weight)


def _format_caption(confidence_level: float, *, is_pooled: bool) -> list[str]:
    lines = [
        f"Events/n in brackets. Lines: {format_exact_percent(confidence_level)} CI. Dashed: ideal.",
        "Arrow: the interval goes on. Hollow symbol: no interval.",
    ]
    pooled_line = "Diamond: pooled mean and its CI. Bar: range for a new centre."
    return [*lines, pooled_line] if is_pooled else lines


def _draw_panel(
    axes: Axes, rows: Sequence[ForestRow], measure: str, model_count: int
) -> list[Artist]:
    """Draw `measure` for all `rows`, and return each model's legend handle."""
    title, ideal = MEASURE_PANELS[measure]
    series = [
        [row.values[index].get(measure, Estimate()) if row.values else Estimate() for row in rows]
        for index in range(model_count)
    ]
    axes.set(ylim=(len(rows) - 0.5, -0.5), yticks=[])
    axes.set_xlim(intervals.compute_limits_for_intervals(series, ideal))
    if ideal is not None:
        axes.axvline(ideal, **style.REFERENCE_LINE_STYLE)
    axes.set_title(title, size=style.FONT_SIZE, y=1)
    axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 3, 4, 5, 10]))
    axes.tick_params(labelsize=style.SMALL_FONT_SIZE)
    axes.spines["left"].set_visible(False)
    kinds, step, handles = np.array([row.kind for row in rows]), _DODGE_RATIO / model_count, []
    for model_index, values in enumerate(series):
        y = np.arange(len(rows)) + step * (model_index - (model_count - 1) / 2)
        points, colour = np.vstack([y, stack_estimates(values)]), style.COLOURS[model_index]
        handles.append(_draw_estimates(axes, points[:, kinds == "estimate"], model_index))
        for row_y, mean, lower, upper in points[:, kinds == "mean"].T:
            diamond_y = row_y + step * np.array([0, 0.5, 0, -0.5])
            axes.fill([lower, mean, upper, mean], diamond_y, color=colour, lw=0)
        for row_y, _, lower, upper in points[:, kinds == "new_centre"].T:
            axes.hlines(row_y, lower, upper, color=colour, lw=4, alpha=0.5)
        _draw_arrows(axes, points, colour)
    return handles


def _draw_estimates(axes: Axes, points: Floats, model_index: int) -> Artist:
    y, estimate, lower, upper = points
    colour, marker = style.COLOURS[model_index], style.MARKERS[model_index]
    axes.hlines(y, lower, upper, color=colour, lw=1)
    # A filled marker without an interval would be mistaken for a very precise estimate.
    is_hollow = np.isnan(upper - lower)
    axes.plot(estimate[is_hollow], y[is_hollow], marker, color=colour, mfc="white", ms=4)
    return axes.plot(estimate[~is_hollow], y[~is_hollow], marker, color=colour, ms=4)[0]


def _draw_arrows(axes: Axes, points: Floats, colour: str) -> None:
    """Draw an arrowhead wherever the x limits of `axes` clip an interval."""
    (y, _, lower, upper), (low, high) = points, axes.get_xlim()
    for edge, clipped_y, marker in [(low, y[lower < low], "<"), (high, y[upper > high], ">")]:
        if len(clipped_y):
            x = np.full(len(clipped_y), edge)
            axes.plot(x, clipped_y, marker, color=colour, mfc="white", ms=4.5, clip_on=False)
