"""The replayed history under each update policy."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from calcheck.messages.replay import format_policy_label
from calcheck.output.figures import layout, style
from calcheck.output.figures.time_axis import to_day_numbers
from calcheck.results.recalibrate import RecalibrateResult
from calcheck.results.replay import Replay
from calcheck.stats.arrays import Floats

_PANEL_HEIGHTS = (1.7, 1.3, 0.6)
_PANEL_GAP = 0.15
_Y_LABEL_OFFSET = -0.2  # In panel widths, clear of tick labels with four decimals.


def draw_figure(result: RecalibrateResult, axes: Axes | None = None) -> Axes:
    """Draw the mean risks, log losses and updates of the replay in `result`, within any `axes`.

    Return the panel of the mean risks.
    """
    replay = result.replay
    assert replay
    edges = to_day_numbers([*(span.start for span in replay.spans), replay.spans[-1].end])
    risk_panel, loss_panel, update_panel = _create_panels(edges, axes)
    midpoints = (edges[:-1] + edges[1:]) / 2
    rates = _to_floats([span.event_rate for span in replay.spans])
    (points,) = risk_panel.plot(midpoints, rates, "o", color=style.GREY, ms=2.5, zorder=3)
    entries: list[style.LegendEntry] = [(points, "Observed rate")]
    for index, policy in enumerate(replay.policies):
        line_style = style.get_line_style(index)
        line_style.update(lw=1.3)
        means, changes = map(_to_floats, (policy.mean_predictions, policy.log_loss_changes))
        line = risk_panel.stairs(means, edges, baseline=None, **line_style)
        loss_panel.stairs(changes, edges, baseline=None, **line_style)
        entries.append((line, format_policy_label(policy.name, replay.every)))
    low, high = risk_panel.get_ylim()
    style.set_percent_ticks(risk_panel.yaxis, max(low, 0), high, 4)
    risk_panel.set(ylim=(low, high), ylabel="Mean risk")
    loss_panel.set_ylabel("Log loss change")
    loss_panel.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    _draw_updates(update_panel, replay)
    layout.add_legend_above(risk_panel, entries)
    return risk_panel


def _to_floats(values: Sequence[float | None]) -> Floats:
    return np.array(values, float)


def _create_panels(edges: Floats, axes: Axes | None) -> list[Axes]:
    top = layout.PADDING + layout.compute_legend_height(4)
    height = top + sum(_PANEL_HEIGHTS) + 2 * _PANEL_GAP + layout.TICK_HEIGHT
    canvas = layout.Canvas(layout.FIGURE_WIDTH, height, axes)
    panels: list[Axes] = []
    for panel_height in _PANEL_HEIGHTS:
        panel = canvas.add_panel(layout.LEFT_MARGIN, top, layout.PANEL_WIDTH, panel_height)
        locator = AutoDateLocator(minticks=2, maxticks=7)  # type: ignore[no-untyped-call]
        panel.xaxis.set_major_locator(locator)
        formatter = ConciseDateFormatter(locator, show_offset=False)  # type: ignore[no-untyped-call]
        panel.xaxis.set_major_formatter(formatter)
        panel.yaxis.set_label_coords(_Y_LABEL_OFFSET, 0.5)
        panel.set_xlim(edges[0], edges[-1])
        panel.tick_params(labelbottom=len(panels) == len(_PANEL_HEIGHTS) - 1)
        panels.append(panel)
        top += panel_height + _PANEL_GAP
    return panels


def _draw_updates(panel: Axes, replay: Replay) -> None:
    for index, policy in enumerate(replay.policies):
        days = to_day_numbers([update.date for update in policy.updates])
        panel.vlines(days, index - 0.35, index + 0.35, color=style.COLOURS[index], lw=1)
    panel.set(ylim=(len(replay.policies) - 0.5, 0.5), yticks=[], ylabel="Updates")
