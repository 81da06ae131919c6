"""The calibration curve of each subgroup that alarmed, during its episode."""

from math import ceil

from matplotlib.axes import Axes

from calcheck.messages.numbers import format_event_fraction, format_exact_percent
from calcheck.output.episodes import iter_monitored_parts
from calcheck.output.figures import layout, style
from calcheck.output.figures.layout import LEFT_MARGIN, LINE_HEIGHT, PADDING, TICK_HEIGHT
from calcheck.output.figures.risk_axes import choose_risk_scale
from calcheck.output.figures.subgroup_curves import draw_small_curves
from calcheck.results.episodes import EpisodeCurve
from calcheck.results.monitor import MonitorResult
from calcheck.results.monitor_targets import MultiTargetMonitorResult

_COLUMN_GAP = 0.55  # Inches, for each panel's own tick labels.
_MAX_PANEL_SIZE = 2.4  # Inches, for a single curve.
_MAX_CURVE_COUNT = 4
_MAX_TITLE_LENGTH = 24  # The characters that fit above a panel and its gap.
_CAPTION_LINES = 2


def draw_figure(result: MonitorResult | MultiTargetMonitorResult, axes: Axes | None = None) -> Axes:
    """Draw a panel for each episode curve of `result`, within any `axes`. Return the first."""
    curves = [
        (curve, _format_title(curve, label))
        for label, part in iter_monitored_parts(result)
        for curve in part.episode_curves
    ][:_MAX_CURVE_COUNT]
    column_count = min(len(curves), 2)
    size = (layout.PANEL_WIDTH - _COLUMN_GAP) / 2 if column_count > 1 else _MAX_PANEL_SIZE
    heading_height = max(title.count("\n") + 1 for _, title in curves) * LINE_HEIGHT
    row_height = PADDING + heading_height + size + TICK_HEIGHT
    bottom = row_height * ceil(len(curves) / column_count)
    height = bottom + (1 + _CAPTION_LINES) * LINE_HEIGHT + 2 * PADDING
    canvas, panels = layout.Canvas(layout.FIGURE_WIDTH, height, axes), []
    for index, (curve, title) in enumerate(curves):
        row, column = divmod(index, column_count)
        left, top = LEFT_MARGIN + (size + _COLUMN_GAP) * column, PADDING + row_height * row
        canvas.add_text(left, top, title)
        panel = canvas.add_panel(left, top + heading_height, size, size)
        # Each has its own scale: an episode's predictions can be a hundredth of another's.
        scale = choose_risk_scale(
            [curve] if curve.curve else [], result.settings | _get_range(curve)
        )
        draw_small_curves(panel, [curve], scale)
        if column == 0:
            panel.set_ylabel("Observed risk")
        panels.append(panel)
    centre = LEFT_MARGIN + (column_count * (size + _COLUMN_GAP) - _COLUMN_GAP) / 2
    canvas.add_text(centre, bottom, "Predicted risk", ha="center", size=style.FONT_SIZE)
    caption = (
        f"Shaded: {format_exact_percent(result.settings['level'])} pointwise band. "
        "Dotted: sparse data.\nThe alarm chose these rows, so a weak fault looks too large."
    )
    canvas.add_text(PADDING, bottom + LINE_HEIGHT + PADDING, caption, color=style.GREY)
    return panels[0]


def _get_range(curve: EpisodeCurve) -> dict[str, object]:
    """Return the settings that give a panel without a curve a fixed range."""
    return {} if curve.curve else {"axis_range": (0, 1), "log_axes": False}


def _format_title(curve: EpisodeCurve, target_label: str | None) -> str:
    lines = [
        style.format_label(target_label or "", _MAX_TITLE_LENGTH),
        style.format_stream_label(curve.column, curve.level, _MAX_TITLE_LENGTH),
        f"{curve.onset} to {curve.ended}" if curve.ended else f"From {curve.onset}",
        f"Events/n: {format_event_fraction(curve.events, curve.n)}",
    ]
    return "\n".join(filter(None, lines))
