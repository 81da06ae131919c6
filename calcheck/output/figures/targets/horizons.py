"""The O:E ratio, slope and AUC at each horizon."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from calcheck.messages.numbers import format_exact_percent
from calcheck.output.figures import layout, style
from calcheck.output.figures.intervals import compute_limits_for_estimates, stack_estimates
from calcheck.output.figures.layout import LEFT_MARGIN, LINE_HEIGHT, PADDING, PANEL_WIDTH
from calcheck.output.targets import TargetedResult, list_targets
from calcheck.results.targets import TargetResult
from calcheck.stats.arrays import Floats

_PANELS = {"oe_ratio": ("O:E ratio", 1), "slope": ("Slope", 1), "auc": ("AUC", None)}
_PANEL_HEIGHT, _PANEL_GAP = 1.25, 0.2  # Inches.
_DODGE_RATIO = 0.025  # The offset between two models, as a proportion of the last horizon.
_MARGIN_FACTOR = 1.08
_MIN_TICK_GAP_RATIO = 0.1  # Of the last horizon. Closer labels would overlap.


def draw_figure(result: TargetedResult, axes: Axes | None = None) -> Axes:
    """Draw a panel per measure of `result` over its horizons, within any `axes`.

    Return the first panel.
    """
    targets = sorted(list_targets(result), key=_get_horizon)
    times = np.array([_get_horizon(target) for target in targets])
    names = [style.format_label(model.name) for model in targets[0].models]
    top = 2 * PADDING + layout.compute_legend_height(len(names) if names[1:] else 0)
    bottom = top + len(_PANELS) * (_PANEL_HEIGHT + _PANEL_GAP) + layout.TICK_HEIGHT + PADDING
    canvas, panels = layout.Canvas(layout.FIGURE_WIDTH, bottom + LINE_HEIGHT + PADDING, axes), []
    for index, measure in enumerate(_PANELS):
        panel_top = top + index * (_PANEL_HEIGHT + _PANEL_GAP)
        panels.append(canvas.add_panel(LEFT_MARGIN, panel_top, PANEL_WIDTH, _PANEL_HEIGHT))
        handles = _draw_panel(panels[-1], targets, times, measure)
        panels[-1].tick_params(labelbottom=index == len(_PANELS) - 1)
    panels[-1].set_xlabel("Horizon")
    caption = f"Bars: {format_exact_percent(result.settings['level'])} CI. Dashed: ideal."
    canvas.add_text(PADDING, bottom, caption, color=style.GREY)
    if names[1:]:
        layout.add_legend_above(panels[0], list(zip(handles, names, strict=True)))
    return panels[0]


def _get_horizon(target: TargetResult) -> float:
    follow_up = next(model.follow_up for model in target.models if model.follow_up)
    return follow_up.horizon


def _draw_panel(
    axes: Axes, targets: Sequence[TargetResult], times: Floats, measure: str
) -> list[Artist]:
    """Draw `measure` of `targets` at `times`, and return each model's legend handle."""
    label, ideal = _PANELS[measure]
    models = zip(*(target.models for target in targets), strict=True)
    series = [[getattr(model.metrics, measure) for model in horizons] for horizons in models]
    handles: list[Artist] = []
    for index, values in enumerate(series):
        x = times + _DODGE_RATIO * times[-1] * (index - (len(series) - 1) / 2)
        estimate, lower, upper = stack_estimates(values)
        axes.vlines(x, lower, upper, color=style.COLOURS[index], lw=1)
        line_style = style.get_line_style(index)
        line_style.update(lw=1, marker=style.MARKERS[index])
        handles += axes.plot(x, estimate, ms=4.5, **line_style)
    if ideal is not None:
        axes.axhline(ideal, **style.REFERENCE_LINE_STYLE)
    limits = compute_limits_for_estimates(series, ideal)
    axes.set(ylabel=label, xlim=(0, _MARGIN_FACTOR * times[-1]), ylim=limits)
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.set_xticks(times, _list_tick_labels(targets, times))
    return handles


def _list_tick_labels(targets: Sequence[TargetResult], times: Floats) -> list[str]:
    """Return the names of `targets`, with "" for any that is too close to the previous label."""
    labels, previous_time = [], -np.inf
    for target, time in zip(targets, times, strict=True):
        has_room = time - previous_time >= _MIN_TICK_GAP_RATIO * times[-1]
        labels.append(target.name if has_room else "")
        previous_time = time if has_room else previous_time
    return labels
