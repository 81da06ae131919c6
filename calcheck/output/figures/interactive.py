"""Drawing a figure for a Python caller, who will show or save it."""

from typing import Any

from matplotlib.axes import Axes
lazy from matplotlib import pyplot

from calcheck.output.figures.catalogue import load_figure_module
from calcheck.output.figures.drawing import draw_new_figure
from calcheck.output.figures.horizon_label import format_horizon_label
from calcheck.output.figures.style import use_figure_style
from calcheck.results.base import Result


def draw_interactive_figure(
    name: str, result: Result, axes: Axes | None, width: float | None = None
) -> Axes:
    """Draw the figure `name` of `result`, and return its main axes.

    It is drawn on `axes`, or else on a new pyplot figure of any `width` in millimetres.
    """
    module = load_figure_module(name, result)
    with use_figure_style():
        if axes is not None:
            main_axes: Axes = module.draw_figure(result, axes)
            if label := format_horizon_label(result):
                main_axes.set_ylabel(f"{label}\n{main_axes.get_ylabel()}".strip())
            return main_axes
        main_axes = draw_new_figure(module, result, width)
    return register_with_pyplot(main_axes)


def register_with_pyplot(main_axes: Axes) -> Axes:
    """Make the new figure of `main_axes` pyplot's current figure, and return `main_axes`."""
    figure: Any = main_axes.figure
    figure.set_dpi(pyplot.rcParams["figure.dpi"])
    # The layout sizes its own figure, and this is how pyplot adopts one.
    pyplot.figure(FigureClass=lambda **_: figure)  # type: ignore[arg-type]
    return main_axes
