"""Stating the horizon on the figures of a censored outcome."""

from matplotlib.figure import Figure

from calcheck.output.figures.layout import LINE_HEIGHT, PADDING
from calcheck.output.figures.style import SMALL_FONT_SIZE, format_label
from calcheck.results.base import Result

_MAX_LABEL_LENGTH = 52  # The bold characters that fit on a line.


def format_horizon_label(result: Result) -> str:
    """Return the horizon of `result`, or "" unless it has a censored outcome and one horizon."""
    at = result.settings.get("at") or []
    times = at if isinstance(at, list | tuple) else [at]
    if not result.settings.get("follow_up") or len(times) != 1:
        return ""
    time = f"{times[0]:g} days" if result.settings.get("origin") else f"follow-up time {times[0]:g}"
    stated_horizon = getattr(getattr(result, "context", None), "horizon", None)
    return format_label(f"Horizon: {stated_horizon or time}", _MAX_LABEL_LENGTH)


def add_heading(figure: Figure, text: str) -> None:
    """Extend `figure` upwards by one line, and write `text` there."""
    height = figure.get_figheight() + LINE_HEIGHT + PADDING / 2
    ratio = figure.get_figheight() / height
    figure.set_figheight(height)
    for axes in figure.axes:
        box = axes.get_position(original=True)
        axes.set_position((box.x0, box.y0 * ratio, box.width, box.height * ratio))
    for label in figure.texts:
        label.set_y(label.get_position()[1] * ratio)
    left, top = PADDING / figure.get_figwidth(), 1 - PADDING / height
    figure.text(left, top, text, va="top", size=SMALL_FONT_SIZE, weight="bold")
