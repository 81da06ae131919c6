"""Stacked time-series panels and episode bars, shared by the monitoring figures."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from calcheck.messages.labels import get_episode_label
from calcheck.output.figures import layout, style
from calcheck.output.figures.intervals import stack_estimates
from calcheck.output.figures.layout import LEFT_MARGIN, PADDING, PANEL_WIDTH
from calcheck.output.figures.time_axis import compute_midpoints, label_periods, parse_period_start
from calcheck.results.monitor import Alarm, MonitorResult, Period
from calcheck.stats.estimate import Estimate

_PANEL_HEIGHT, _PANEL_GAP = 1.0, 0.18  # Inches: three ticks, and a gap between panels' labels.
_Y_LABEL_OFFSET = -0.16  # In panel widths: the labels line up, clear of the longest ticks.
_EPISODE_HEIGHT = 0.3  # Inches: a bar under its name.
_MAX_EPISODE_COUNT = 6  # More would displace the measures; the table lists all episodes.
_EPISODE_COLOUR = style.COLOURS[3]


def create_time_panels(
    result: MonitorResult, titles: Sequence[str], legend_entry_count: int, axes: Axes | None
) -> list[Axes]:
    """Return a panel for each of `titles`, below the episode bars of `result`, within any `axes`.

    The space above the first panel fits a legend of `legend_entry_count` entries.
    """
    episodes = result.select_priority_alarms(_MAX_EPISODE_COUNT)
    bars_top = PADDING + (layout.LINE_HEIGHT if episodes else 0)
    bars_height = len(episodes) * _EPISODE_HEIGHT
    first_top = bars_top + bars_height + PADDING + layout.compute_legend_height(legend_entry_count)
    tops = [first_top + row * (_PANEL_HEIGHT + _PANEL_GAP) for row in range(len(titles))]
    canvas = layout.Canvas(layout.FIGURE_WIDTH, tops[-1] + _PANEL_HEIGHT + layout.TICK_HEIGHT, axes)
    if episodes:
        partial_heading = f"{len(episodes)} of {len(result.alarms)} episodes"
        heading = partial_heading if len(episodes) < len(result.alarms) else "Episodes"
        canvas.add_text(LEFT_MARGIN, PADDING, f"{heading}; \u25bc signalled")
        episode_panel = canvas.add_panel(LEFT_MARGIN, bars_top, PANEL_WIDTH, bars_height)
        _draw_episodes(episode_panel, episodes, result.periods)
    panels = [canvas.add_panel(LEFT_MARGIN, top, PANEL_WIDTH, _PANEL_HEIGHT) for top in tops]
    for panel, title in zip(panels, titles, strict=True):
        label_periods(panel, result.periods, show_labels=panel is panels[-1])
        panel.set_ylabel(title)
        panel.yaxis.set_label_coords(_Y_LABEL_OFFSET, 0.5)
        shade_episodes(panel, result.alarms, result.periods)
    return panels


def shade_episodes(
    axes: Axes,
    alarms: Sequence[Alarm],
    periods: Sequence[Period],
    subgroup: tuple[str | None, str | None] = (None, None),
) -> None:
    """Shade the span of each of `alarms` in `subgroup` on `axes`, up to the end of `periods`.

    `subgroup` is a column and a category. The default is all patients.
    """
    for alarm in alarms:
        if (alarm.column, alarm.level) == subgroup:
            start, end = _compute_episode_span(alarm, periods)
            axes.axvspan(start, end, color=_EPISODE_COLOUR, alpha=0.15, lw=0)


def _compute_episode_span(alarm: Alarm, periods: Sequence[Period]) -> tuple[float, float]:
    start, end = alarm.onset or alarm.time, alarm.ended or periods[-1].end
    last = parse_period_start(periods[-1].end)  # A stale file's episode starts after its last row.
    return min(parse_period_start(start), last), min(parse_period_start(end), last)


def _draw_episodes(axes: Axes, alarms: Sequence[Alarm], periods: Sequence[Period]) -> None:
    label_periods(axes, periods, show_labels=False)
    axes.set_axis_off()
    axes.set_ylim(len(alarms), 0)
    axis_midpoint = np.mean(axes.get_xlim())
    for row, alarm in enumerate(sorted(alarms, key=lambda alarm: alarm.onset or alarm.time)):
        start, end = _compute_episode_span(alarm, periods)
        y = row + 0.8  # Leaves a line of text above the bar.
        axes.axhline(y, color=style.PALE_GREY, lw=0.4)
        axes.plot([start, end], [y, y], color=_EPISODE_COLOUR, lw=5, solid_capstyle="butt")
        signal = min(parse_period_start(alarm.time), axes.get_xlim()[1])
        axes.plot(signal, y, "v", color="black", ms=4, clip_on=False)
        name = get_episode_label(alarm.kind, alarm.direction)
        if alarm.column:
            name += f", {style.format_subgroup_label(alarm.column, alarm.level or '')}"
        x, alignment = (start, "left") if start + end < 2 * axis_midpoint else (end, "right")
        axes.text(x, y - 0.2, name, ha=alignment, size=style.SMALL_FONT_SIZE)


def draw_series(
    axes: Axes, periods: Sequence[Period], values: Sequence[Estimate], style_index: int = 0
) -> Artist:
    """Draw `values` and their intervals on `axes` at the midpoints of `periods`; return the line.

    `style_index` selects the colour and marker. An incomplete period has a hollow marker.
    """
    x, (estimate, lower, upper) = compute_midpoints(periods), stack_estimates(values)
    colour, marker_size = style.COLOURS[style_index], float(np.clip(150 / len(x), 1.2, 3.5))
    marker = style.MARKERS[style_index]
    axes.vlines(x, lower, upper, color=colour, lw=marker_size / 3.5, alpha=0.6)
    (line,) = axes.plot(x, estimate, color=colour, marker=marker, ms=marker_size, lw=0.8)
    is_incomplete = [period.complete is False for period in periods]
    points = x[is_incomplete], estimate[is_incomplete]
    axes.plot(*points, marker, color=colour, mfc="white", ms=marker_size + 1, mew=0.7)
    return line
