"""A decision curve for each target."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from calcheck.output.figures import style
from calcheck.output.figures.decision_curve import FIXED_LEGEND_ENTRY_COUNT, draw_net_benefit
from calcheck.output.figures.targets.grid import TargetGrid, draw_empty_panel
from calcheck.output.targets import TargetedResult, list_targets

_MAX_TICK_INTERVALS = 3


def draw_figure(result: TargetedResult, axes: Axes | None = None) -> Axes:
    """Draw a panel per target of `result`, within any `axes`, and return the first panel.

    The top class has none, as it is not an outcome that a patient is treated for.
    """
    targets = [target for target in list_targets(result) if target.kind != "top_class"]
    entry_count = len(targets[0].models) + len(targets[0].rules) + FIXED_LEGEND_ENTRY_COUNT
    grid = TargetGrid(targets, result.settings, axes, legend_entry_count=entry_count)
    legends: list[list[style.LegendEntry]] = [[]]
    for panel, target in zip(grid.panels, grid.targets, strict=True):
        if not all(model.decision_curve and model.events for model in target.models):
            draw_empty_panel(panel)
            continue
        legends.append(draw_net_benefit(panel, target.models, target.rules, result.settings))
        style.set_percent_ticks(panel.xaxis, *panel.get_xlim(), _MAX_TICK_INTERVALS)
        panel.yaxis.set_major_locator(MaxNLocator(_MAX_TICK_INTERVALS + 1, steps=[1, 2, 5, 10]))
    grid.label_axes("Risk threshold", "Net benefit")
    grid.add_legend(max(legends, key=len))
    return grid.panels[0]
