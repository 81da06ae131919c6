"""A row of time-series panels for each monitored target."""

from matplotlib.axes import Axes

from calcheck.messages.headline.monitor_targets import rank_targets
from calcheck.messages.targets import format_target_label
from calcheck.output.figures import layout, style
from calcheck.output.figures.layout import LEFT_MARGIN, LINE_HEIGHT, PADDING, PANEL_WIDTH
from calcheck.results.monitor_targets import MonitoredTarget, MultiTargetMonitorResult

_PANEL_HEIGHT, _PANEL_GAP = 0.85, 0.15  # Inches: three ticks, and a gap between panels' labels.
_MAX_TARGET_COUNT = 8  # More would not fit a page; the tables list all targets.


def create_target_panels(
    result: MultiTargetMonitorResult, panel_count: int, axes: Axes | None
) -> list[tuple[MonitoredTarget, list[Axes]]]:
    """Return the worst targets of `result`, each with `panel_count` stacked panels under its name.

    The panels lie within any `axes`.
    """
    names = {target.name for target in rank_targets(result)[:_MAX_TARGET_COUNT]}
    targets = [target for target in result.targets if target.name in names]
    step = _PANEL_HEIGHT + _PANEL_GAP
    block_height, first_top = LINE_HEIGHT + panel_count * step, PADDING
    height = first_top + len(targets) * block_height + layout.TICK_HEIGHT
    canvas = layout.Canvas(layout.FIGURE_WIDTH, height, axes)
    if len(targets) < len(result.targets):
        text = f"{len(targets)} of {len(result.targets)} targets, those with alarms first"
        canvas.add_text(LEFT_MARGIN, height - LINE_HEIGHT, text)
    blocks = []
    for index, target in enumerate(targets):
        top = first_top + index * block_height
        canvas.add_text(
            LEFT_MARGIN, top, style.format_label(format_target_label(target)), weight="bold"
        )
        tops = (top + LINE_HEIGHT + row * step for row in range(panel_count))
        panels = [canvas.add_panel(LEFT_MARGIN, y, PANEL_WIDTH, _PANEL_HEIGHT) for y in tops]
        blocks.append((target, panels))
    return blocks
