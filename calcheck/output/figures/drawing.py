"""Drawing a new figure with its horizon, at a requested width."""

from types import ModuleType
from typing import cast

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from calcheck.output.figures.horizon_label import add_heading, format_horizon_label
from calcheck.output.figures.layout import TARGET_WIDTH
from calcheck.output.figures.sizing import resize_figure
from calcheck.results.base import Result


def draw_new_figure(module: ModuleType, result: Result, width: float | None) -> Axes:
    """Draw the figure of `module` for `result`, at any `width` in mm; return its main axes."""
    with TARGET_WIDTH.set(width):
        axes: Axes = module.draw_figure(result)
    figure = cast(Figure, axes.figure)
    if label := format_horizon_label(result):
        add_heading(figure, label)
    if width is not None:
        resize_figure(figure, module.__name__.rpartition(".")[2], width)
    return axes
