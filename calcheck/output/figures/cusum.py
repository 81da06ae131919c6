"""The control charts of all patients, and of each subgroup that alarmed."""

from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from calcheck.messages.alarm_priority import select_plotted_alarms
from calcheck.output.figures import layout, style
from calcheck.output.figures.layout import LEFT_MARGIN, LINE_HEIGHT, PADDING, PANEL_WIDTH
from calcheck.output.figures.time_axis import (
    compute_midpoints,
    label_periods,
    merge_periods,
    to_day_numbers,
)
from calcheck.output.figures.time_panels import shade_episodes
from calcheck.results.monitor import CusumChart, MonitorResult
from calcheck.stats.arrays import minimum

_MAX_RATIO = 4  # In control limits. A taller axis would compress the crossing.
_LEGEND_HEIGHT = layout.compute_legend_height(5, 1)  # Four directions, and the limit.
_MAX_MARKER_COUNT = 30  # More markers would overlap.
_PANEL_HEIGHT, _PANEL_GAP = 1.15, 0.15  # Inches.
_MAX_TITLE_LENGTH = 40
_DIRECTION_LABELS = {
    "underprediction": "More events than predicted (up)",
    "overprediction": "Fewer events than predicted (down)",
    "too_moderate": "Risks too moderate (up)",
    "too_extreme": "Risks too extreme (down)",
}


class ChartPanel(NamedTuple):
    """One subgroup's `charts` of `result`, under `title`. It is empty if nothing was charted."""

    title: str
    charts: list[CusumChart]
    result: MonitorResult


def draw_figure(result: MonitorResult, axes: Axes | None = None) -> Axes:
    """Draw the charts of `result` on `axes` or a new figure, and return the first panel.

    Each chart is divided by its control limit, so that an alarm is a crossing of 1.
    """
    overall, *subgroups = list_chart_panels(result)
    if subgroups or not overall.charts:
        return draw_chart_panels([overall, *subgroups], axes)
    axes = axes or layout.create_single_panel(_LEGEND_HEIGHT)
    entries = _draw_charts(axes, overall.charts, result)
    label_periods(axes, result.periods)
    layout.add_legend_above(axes, entries, column_count=1)
    return axes


def list_chart_panels(result: MonitorResult, target_label: str | None = None) -> list[ChartPanel]:
    """Return the panel of all patients in `result`, then those of the subgroups that alarmed.

    Any `target_label` starts each title.
    """
    prefix = f"{style.format_label(target_label)}, " if target_label else ""
    title = style.format_label(target_label or "All patients", _MAX_TITLE_LENGTH)
    panels = [ChartPanel(title, [*result.cusum, *result.slope_cusum], result)]
    for alarm in select_plotted_alarms([alarm for alarm in result.alarms if alarm.kind != "feed"]):
        subgroup = alarm.column, alarm.level
        charts = [item for item in result.subgroup_charts if (item.column, item.level) == subgroup]
        if charts:
            name = style.format_stream_label(*subgroup, _MAX_TITLE_LENGTH - len(prefix))
            panels.append(ChartPanel(prefix + name, charts, result))
    return panels


def draw_chart_panels(specs: Sequence[ChartPanel], axes: Axes | None, caption: str = "") -> Axes:
    """Stack `specs` above any `caption`, within any `axes`, and return the first panel."""
    step, first_top = LINE_HEIGHT + _PANEL_HEIGHT + _PANEL_GAP, PADDING + _LEGEND_HEIGHT
    bottom = first_top + len(specs) * step - _PANEL_GAP + layout.TICK_HEIGHT
    canvas = layout.Canvas(layout.FIGURE_WIDTH, bottom + (LINE_HEIGHT if caption else 0), axes)
    if caption:
        canvas.add_text(LEFT_MARGIN, bottom, caption)
    panels, entries = [], []
    periods = merge_periods(spec.result.periods for spec in specs)
    for index, spec in enumerate(specs):
        top = first_top + index * step
        canvas.add_text(LEFT_MARGIN, top, spec.title, weight="bold")
        panel = canvas.add_panel(LEFT_MARGIN, top + LINE_HEIGHT, PANEL_WIDTH, _PANEL_HEIGHT)
        if spec.charts:
            entries = _draw_charts(panel, spec.charts, spec.result)
        else:
            style.write_panel_message(panel, "Not charted")
            panel.set_yticks([])
        label_periods(panel, periods, show_labels=spec is specs[-1])
        panels.append(panel)
    if entries:
        anchor = 0, 1 + (LINE_HEIGHT + PADDING / 2) / _PANEL_HEIGHT
        layout.add_legend_above(panels[0], entries, column_count=1, anchor=anchor)
    return panels[0]


def _draw_charts(
    axes: Axes, charts: Sequence[CusumChart], result: MonitorResult
) -> list[style.LegendEntry]:
    """Draw one subgroup's `charts` of `result` on `axes`, and return their legend entries."""
    starts = [period.start for period in result.periods]
    midpoints = dict(zip(starts, compute_midpoints(result.periods), strict=True))
    entries, max_ratio = [], 1.0
    colours = [*style.COLOURS[1::-1], *style.COLOURS[2:]]
    for chart, sign, colour in zip(charts, cycle((1, -1)), colours, strict=False):
        x = to_day_numbers(chart.times)
        if all(time in midpoints for time in chart.times):  # The dates are the periods themselves.
            x = np.array([midpoints[time] for time in chart.times])
        y = minimum(np.array(chart.values) / (chart.limit or 1), _MAX_RATIO)
        marker = "o" if len(x) < _MAX_MARKER_COUNT else ""
        (line,) = axes.plot(x, sign * y, color=colour, lw=1.3, marker=marker, ms=3)
        limit_line = axes.axhline(sign if chart.limit else 0, **style.REFERENCE_LINE_STYLE)
        entries.append((line, _DIRECTION_LABELS[chart.direction]))
        max_ratio = max(max_ratio, y.max())
    axes.axhline(0, color="black", lw=0.5)
    alarms = [alarm for alarm in result.alarms if alarm.direction in _DIRECTION_LABELS]
    shade_episodes(axes, alarms, result.periods, (charts[0].column, charts[0].level))
    ticks = [-3, -1, 1, 3] if max_ratio >= 3 else [-1, 0, 1]
    axes.set_yticks(ticks, [str(abs(tick)) for tick in ticks])
    axes.set(ylabel="Evidence / limit", ylim=(-1.15 * max_ratio, 1.15 * max_ratio))
    return [*entries, (limit_line, f"Limit; charts stop at {_MAX_RATIO} times it")]
