"""A grid with a panel for each target. Each panel has its own axis limits."""

from collections.abc import Mapping, Sequence
from math import ceil
from textwrap import wrap
from typing import Any

from matplotlib.axes import Axes
from rich.cells import cell_len

from calcheck.messages.numbers import format_event_fraction
from calcheck.messages.targets import format_target_label
from calcheck.output.figures import layout, style
from calcheck.output.figures.layout import LEFT_MARGIN, LINE_HEIGHT, PADDING, TICK_HEIGHT
from calcheck.output.targets import select_shown_targets
from calcheck.results.targets import TargetResult

_COLUMN_GAP = 0.65  # Inches, for the tick labels of the next panel.
PANEL_SIZE = (layout.PANEL_WIDTH - _COLUMN_GAP) / 2  # Two panels fill the usual width.
_MAX_TWO_COLUMN_PANELS = 6
_TITLE_WIDTH, _MAX_TITLE_LENGTH = 20, 64  # Bold characters: on a line, and in total.


class TargetGrid:
    """The `panels` of the `targets` that are shown, in a new figure or within a caller's axes."""

    def __init__(
        self,
        targets: Sequence[TargetResult],
        settings: Mapping[str, Any],
        axes: Axes | None,
        *,
        legend_entry_count: int,
        caption: Sequence[str] = (),
        histogram_height: float = 0,
    ) -> None:
        self.targets, omission = select_shown_targets(targets, settings)
        caption = [line for line in [omission, *caption] if line]
        column_count = 2 if len(self.targets) <= _MAX_TWO_COLUMN_PANELS else 3
        self._column_count = layout.limit_column_count(column_count, PANEL_SIZE + _COLUMN_GAP)
        titles = [_wrap_title(target) for target in self.targets]
        self._title_line_count = max(map(len, titles))
        title_height = LINE_HEIGHT * (1 + self._title_line_count)
        self._heading_height = title_height + histogram_height + PADDING / 2
        row_height = self._heading_height + PANEL_SIZE + TICK_HEIGHT + PADDING
        top = PADDING + layout.compute_legend_height(legend_entry_count)
        self._bottom = top + row_height * ceil(len(titles) / self._column_count) - PADDING
        width = layout.FIGURE_WIDTH + (self._column_count - 2) * (PANEL_SIZE + _COLUMN_GAP)
        self._centre = (LEFT_MARGIN + width - layout.RIGHT_MARGIN) / 2
        caption_top = self._bottom + LINE_HEIGHT + PADDING
        self._canvas = layout.Canvas(width, caption_top + LINE_HEIGHT * len(caption), axes)
        self._canvas.add_text(PADDING, caption_top, "\n".join(caption), color=style.GREY)
        self.panels: list[Axes] = []
        for index, (target, title) in enumerate(zip(self.targets, titles, strict=True)):
            row, column = divmod(index, self._column_count)
            left = LEFT_MARGIN + (PANEL_SIZE + _COLUMN_GAP) * column
            self._add_panel(target, title, left, top + row_height * row)

    def label_axes(self, x_label: str, y_label: str) -> None:
        """Write `x_label` under the grid, and `y_label` beside each row."""
        self._canvas.add_text(
            self._centre, self._bottom, x_label, ha="center", size=style.FONT_SIZE
        )
        for panel in self.panels[:: self._column_count]:
            panel.set_ylabel(y_label)

    def add_legend(self, entries: Sequence[style.LegendEntry]) -> None:
        """Add a legend of `entries`, if there are any, above the first row."""
        if entries:
            anchor = 0, 1 + (self._heading_height + PADDING / 2) / PANEL_SIZE
            layout.add_legend_above(self.panels[0], entries, anchor=anchor)

    def _add_panel(self, target: TargetResult, title: list[str], left: float, top: float) -> None:
        model = target.models[0]
        counts_top = top + LINE_HEIGHT * self._title_line_count
        self._canvas.add_text(
            left, counts_top - PADDING / 2, "\n".join(title), weight="bold", va="bottom"
        )
        counts = f"Events/n: {format_event_fraction(model.events, model.n)}"
        self._canvas.add_text(left, counts_top, counts)
        panel = self._canvas.add_panel(left, top + self._heading_height, PANEL_SIZE, PANEL_SIZE)
        panel.tick_params(labelsize=style.SMALL_FONT_SIZE)
        self.panels.append(panel)


def draw_empty_panel(axes: Axes) -> None:
    """Remove the ticks of `axes`, and state that its target has no curve."""
    axes.set(xticks=[], yticks=[])
    style.write_panel_message(axes, "No curve:\ntoo few data")


def _wrap_title(target: TargetResult) -> list[str]:
    label = style.format_label(format_target_label(target), _MAX_TITLE_LENGTH)
    # An East Asian character is twice as wide as a Latin one.
    return wrap(label, _TITLE_WIDTH * len(label) // max(cell_len(label), 1) or 1) or [""]
