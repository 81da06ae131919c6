"""Placing panels, text and legends, in inches. A layout engine would double the drawing time."""

from collections.abc import Sequence
from contextvars import ContextVar
from math import ceil, floor
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from calcheck.output.figures.specification import DEFAULT_DPI, MM_PER_INCH
from calcheck.output.figures.style import SMALL_FONT_SIZE, LegendEntry

FIGURE_WIDTH = 4.8  # Narrow, so that text stays legible when a phone shows the whole figure.
LEFT_MARGIN = 0.95  # Tick labels as long as "0.001%", and the axis label.
RIGHT_MARGIN = 0.3  # Half of the last tick label.
PANEL_WIDTH = FIGURE_WIDTH - LEFT_MARGIN - RIGHT_MARGIN
PADDING = 0.08  # Between any text and the figure's edge.
LINE_HEIGHT = 0.19  # One line of text.
TICK_HEIGHT = 0.33  # Tick marks and their labels under a panel.
_LEGEND_ROW_HEIGHT = 0.2
_LEGEND_COLUMNS = 2
_MIN_GRID_FONT_SIZE = 6.5  # Points. A grid drops columns before its text gets smaller.
_MAX_PIXEL_COUNT = 4000**2  # 64 MB while drawing, however many subgroups there are.

TARGET_WIDTH: ContextVar[float | None] = ContextVar("target_width", default=None)
"""The millimetres to which the figure being drawn will be resized, if it will be."""


class Canvas:
    """A new figure, or the bounds of a caller's axes, in inches from the top left corner.

    In a caller's axes the layout is stretched to fit, and the text keeps its size.
    """

    def __init__(self, width: float, height: float, axes: Axes | None = None) -> None:
        self._width, self._height = width, height
        dpi = min(DEFAULT_DPI, round((_MAX_PIXEL_COUNT / (width * height)) ** 0.5))
        self._parent = axes or Figure((width, height), dpi=dpi)
        if axes:
            axes.set_axis_off()

    def add_panel(self, left: float, top: float, width: float, height: float) -> Axes:
        """Return new axes of `width` by `height`, whose top left corner is at `left`, `top`."""
        box = (
            *self._to_relative(left, top + height),
            width / self._width,
            height / self._height,
        )
        parent = self._parent
        axes = parent.inset_axes(box) if isinstance(parent, Axes) else parent.add_axes(box)
        axes.set_title("", y=1)  # A fixed position avoids measuring every tick label.
        return axes

    def add_text(self, left: float, top: float, text: str, **properties: Any) -> None:
        """Write `text` at `left`, `top`: small and top-aligned, unless `properties` override."""
        parent = self._parent
        properties = {"va": "top", "size": SMALL_FONT_SIZE, **properties}
        transform = parent.transAxes if isinstance(parent, Axes) else parent.transFigure
        parent.text(*self._to_relative(left, top), text, transform=transform, **properties)

    def _to_relative(self, left: float, top: float) -> tuple[float, float]:
        return left / self._width, 1 - top / self._height


def compute_text_scale(layout_width: float, target_width: float | None) -> float:
    """Return the factor on text when `layout_width` inches become `target_width` millimetres."""
    return 1 if target_width is None else min(1, target_width / MM_PER_INCH / layout_width)


def limit_column_count(column_count: int, column_width: float) -> int:
    """Return how many of `column_count` columns of `column_width` inches stay legible.

    Two columns fill `FIGURE_WIDTH`, and are the minimum.
    """
    if (width := TARGET_WIDTH.get()) is None:
        return column_count
    spare_width = width / MM_PER_INCH * SMALL_FONT_SIZE / _MIN_GRID_FONT_SIZE - FIGURE_WIDTH
    return min(column_count, 2 + max(0, floor(spare_width / column_width)))


def create_single_panel(legend_height: float, height: float = 0.75 * PANEL_WIDTH) -> Axes:
    """Return the axes, `height` inches tall, of a new figure with `legend_height` free above."""
    top = PADDING + legend_height
    canvas = Canvas(FIGURE_WIDTH, top + height + TICK_HEIGHT + LINE_HEIGHT)
    return canvas.add_panel(LEFT_MARGIN, top, PANEL_WIDTH, height)


def compute_legend_height(entry_count: int, column_count: int = _LEGEND_COLUMNS) -> float:
    """Return the inches for a legend of `entry_count` in `column_count`, and the gap below it."""
    return ceil(entry_count / column_count) * _LEGEND_ROW_HEIGHT + PADDING if entry_count else 0


def add_legend_above(
    axes: Axes,
    entries: Sequence[LegendEntry],
    *,
    column_count: int = _LEGEND_COLUMNS,
    anchor: tuple[float, float] = (0, 1),
) -> None:
    """Add a legend of `entries` in `column_count` columns above `axes`, so that it hides no data.

    `anchor` is its lower left corner, in axes coordinates.
    """
    handles, labels = zip(*entries, strict=True)
    scale = compute_text_scale(axes.figure.bbox.width / axes.figure.dpi, TARGET_WIDTH.get())
    axes.legend(
        handles,
        labels,
        loc="lower left",
        bbox_to_anchor=anchor,
        ncols=column_count,
        fontsize=SMALL_FONT_SIZE * scale,
        borderpad=0.4,  # These gaps are in font sizes, and tight enough for two long names.
        borderaxespad=0,
        columnspacing=1,
        handletextpad=0.5,
    )
