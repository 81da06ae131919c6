"""An audit's residual, as an odds ratio, against each covariate in its findings."""

from collections.abc import Sequence
from math import ceil, exp
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from calcheck.messages.audit import format_covariate_value
from calcheck.messages.numbers import format_exact_percent
from calcheck.output.figures import layout, style
from calcheck.output.figures.intervals import compute_limits_for_estimates, stack_estimates
from calcheck.output.figures.layout import LEFT_MARGIN, LINE_HEIGHT, PADDING, PANEL_WIDTH
from calcheck.results.audit import AuditResult, ResidualPoint, ResidualProfile
from calcheck.stats.estimate import Estimate
from calcheck.text import strip_control_characters

_PANEL_HEIGHT = 1.3
_TITLE_LINE_LENGTH = 36
_AXIS_CHARACTER_COUNT = 42  # The characters of tick labels that fit under a panel.
_ROTATED_LABEL_LENGTH = 40  # The report's table has longer labels in full.
_CHARACTER_WIDTH = 0.085  # Inches.
_MAX_TICK_COUNT = 5
_TICK_MARGIN_RATIO = 0.02  # Of a numeric range: keeps the ticks at its ends despite rounding.
_MISSING_GAP_RATIO = 0.25  # Of a numeric range: the offset of the point for missing values.


def draw_figure(result: AuditResult, axes: Axes | None = None) -> Axes:
    """Draw a panel for each profile of `result`, within any `axes`, and return the first."""
    titles = [
        fill(strip_control_characters(profile.column), _TITLE_LINE_LENGTH)
        for profile in result.profiles
    ]
    heights = [
        (title.count("\n") + 1) * LINE_HEIGHT + _compute_plot_height(profile)
        for title, profile in zip(titles, result.profiles, strict=True)
    ]
    height = sum(heights) + 3 * LINE_HEIGHT + 2 * PADDING
    canvas, top, panels = layout.Canvas(layout.FIGURE_WIDTH, height, axes), PADDING, []
    series = [list(map(_compute_log_odds_ratio, profile.points)) for profile in result.profiles]
    limits = compute_limits_for_estimates(series, 0)
    for index, profile in enumerate(result.profiles):
        canvas.add_text(LEFT_MARGIN, top, titles[index], size=style.FONT_SIZE)
        top += heights[index]
        panel_top = top - _compute_plot_height(profile)
        panels.append(canvas.add_panel(LEFT_MARGIN, panel_top, PANEL_WIDTH, _PANEL_HEIGHT))
        _draw_profile(panels[-1], profile.points, series[index])
        _configure_y_axis(panels[-1], limits)
    caption = (
        "Odds against the overall curve. Above 1, there are more events\nthan in all rows at the "
        f"same predicted risk.\nBars: {format_exact_percent(result.settings['level'])} intervals, "
        "which ignore the search."
    )
    canvas.add_text(PADDING, top, caption, color=style.GREY)
    return panels[0]


def _compute_log_odds_ratio(point: ResidualPoint) -> Estimate:
    values = point.odds_ratio.to_tuple()
    return Estimate(*(float(np.log(value)) if value else None for value in values))


def _compute_plot_height(profile: ResidualProfile) -> float:
    height = _PANEL_HEIGHT + layout.TICK_HEIGHT + PADDING
    if _is_numeric(profile.points):
        return height
    if labels := _wrap_labels(profile.points):
        return height + LINE_HEIGHT * max(label.count("\n") for label in labels)
    label_length = max(len(point.label) for point in profile.points)
    return height + _CHARACTER_WIDTH * min(label_length, _ROTATED_LABEL_LENGTH)


def _is_numeric(points: Sequence[ResidualPoint]) -> bool:
    return sum(point.value is not None for point in points) > 2


def _wrap_labels(points: Sequence[ResidualPoint]) -> list[str] | None:
    """Return the wrapped labels of `points`, or None if a word is too wide for its position."""
    width = _AXIS_CHARACTER_COUNT // len(points) - 1
    labels = [strip_control_characters(point.label) for point in points]
    if width < 1 or any(len(word) > width for label in labels for word in label.split()):
        return None
    return [fill(label, width) for label in labels]


def _draw_profile(axes: Axes, points: Sequence[ResidualPoint], values: list[Estimate]) -> None:
    x = _set_numeric_ticks(axes, points) if _is_numeric(points) else _set_labels(axes, points)
    estimate, lower, upper = stack_estimates(values)
    colour = style.COLOURS[0]
    axes.axhline(0, **style.REFERENCE_LINE_STYLE)
    axes.vlines(x, lower, upper, color=colour, lw=1)
    axes.plot(x, estimate, "o", color=colour, ms=4.5)
    axes.tick_params(labelsize=style.SMALL_FONT_SIZE)


def _set_numeric_ticks(axes: Axes, points: Sequence[ResidualPoint]) -> list[float]:
    """Set the x ticks of `axes`, and return the positions of `points`, with missing values last."""
    values = [point.value for point in points if point.value is not None]
    low, high = min(values), max(values)
    ticks = MaxNLocator(_MAX_TICK_COUNT, steps=[1, 2, 5, 10], min_n_ticks=3).tick_values(low, high)
    margin = _TICK_MARGIN_RATIO * (high - low)
    labels = {x: format_covariate_value(x) for x in ticks if low - margin <= x <= high + margin}
    missing_position = high + _MISSING_GAP_RATIO * (high - low)
    if len(values) < len(points):
        labels[missing_position] = "missing"
    axes.set_xticks(list(labels), list(labels.values()))
    return [missing_position if point.value is None else point.value for point in points]


def _set_labels(axes: Axes, points: Sequence[ResidualPoint]) -> list[float]:
    """Label the x axis of `axes` with the categories of `points`, and return their positions."""
    positions = list(map(float, range(len(points))))
    if labels := _wrap_labels(points):
        axes.set_xticks(positions, labels)
    else:
        labels = [style.format_label(point.label, _ROTATED_LABEL_LENGTH) for point in points]
        axes.set_xticks(positions, labels, rotation=90)
    axes.set_xlim(-0.5, len(points) - 0.5)
    return positions


def _configure_y_axis(axes: Axes, limits: tuple[float, float]) -> None:
    """Label the log odds ratios between `limits` on `axes` as round odds ratios."""
    low, high = map(exp, limits)
    if high / low < 1.8:
        ticks = [0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.4, 1.6]
    elif high / low < 6:
        ticks = [0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 5]
    else:
        step = ceil(np.log2(high / low) / _MAX_TICK_COUNT)
        ticks = [2.0 ** (step * power) for power in range(-_MAX_TICK_COUNT, _MAX_TICK_COUNT + 1)]
    ticks = [tick for tick in ticks if low <= tick <= high]
    axes.set_yticks(np.log(ticks), [f"{tick:.3g}" for tick in ticks])
    axes.set(ylim=limits, ylabel="Odds ratio")
