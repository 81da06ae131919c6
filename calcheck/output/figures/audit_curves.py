"""The calibration curves of an audit's subgroups, beside that of all rows."""

from collections.abc import Sequence
from textwrap import fill

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from calcheck.messages.numbers import format_exact_percent
from calcheck.output.figures import layout, style
from calcheck.output.figures.curves import draw_curve
from calcheck.output.figures.intervals import stack_estimates
from calcheck.output.figures.layout import LEFT_MARGIN, LINE_HEIGHT, PADDING, PANEL_WIDTH
from calcheck.output.figures.risk_axes import RiskScale, configure_square_axes
from calcheck.results.audit import AuditResult, AuditSubgroup
from calcheck.stats.numerics import round_risk_up
from calcheck.text import strip_control_characters

_LEGEND_LINE_LENGTH = 48  # The characters that fit beside a legend handle.
_OVERALL_STYLE_INDEX = 6  # Black.
_SUBGROUP_STYLE_INDICES = (0, 1, 2, 3, 4, 5, 8, 9, 7)  # More than a search has steps.

type _Group = AuditResult | AuditSubgroup


def draw_figure(result: AuditResult, axes: Axes | None = None) -> Axes:
    """Draw the curves of `result` and of its subgroups within any `axes`, and return the panel."""
    groups: dict[int, _Group] = dict(zip(_SUBGROUP_STYLE_INDICES, result.subgroups, strict=False))
    labels = [
        fill(f"{number}: {strip_control_characters(subgroup.where)}", _LEGEND_LINE_LENGTH)
        for number, subgroup in enumerate(result.subgroups[: len(groups)], 1)
    ]
    groups[_OVERALL_STYLE_INDEX] = result
    labels.append("All rows")
    line_count = sum(label.count("\n") + 1 for label in labels)
    top = PADDING + layout.compute_legend_height(line_count, 1)
    caption_top = top + PANEL_WIDTH + layout.TICK_HEIGHT + LINE_HEIGHT + PADDING
    canvas = layout.Canvas(layout.FIGURE_WIDTH, caption_top + 2 * LINE_HEIGHT + PADDING, axes)
    panel = canvas.add_panel(LEFT_MARGIN, top, PANEL_WIDTH, PANEL_WIDTH)
    configure_square_axes(panel, _choose_scale(list(groups.values())))
    panel.set(xlabel="Predicted risk", ylabel="Observed risk")
    handles = [_draw_group(panel, group, index, len(groups)) for index, group in groups.items()]
    anchor = ((PADDING - LEFT_MARGIN) / PANEL_WIDTH, 1)
    entries = list(zip(handles, labels, strict=True))
    layout.add_legend_above(panel, entries, column_count=1, anchor=anchor)
    caption = (
        f"Points: mean risks. Shaded: {format_exact_percent(result.settings['level'])} pointwise "
        "band, which ignores\nthe search. Dotted: sparse data. Diagonal: ideal."
    )
    canvas.add_text(PADDING, caption_top, caption, color=style.GREY)
    return panel


def _choose_scale(groups: Sequence[_Group]) -> RiskScale:
    """Return a range that holds the mean risks of `groups` and the dense part of their curves."""
    risks = []
    for group in groups:
        risks += [group.predicted, group.observed.upper or group.observed.estimate or 0]
        if curve := group.curve:
            points = zip(curve.predicted, curve.observed, curve.sparse, strict=True)
            risks += [max(x, y) for x, y, is_sparse in points if not is_sparse]
    return RiskScale(0, round_risk_up(max(risks)))


def _draw_group(axes: Axes, group: _Group, style_index: int, group_count: int) -> Line2D:
    """Draw the curve and mean risks of `group` in `style_index`, and return its legend handle."""
    if group.curve:
        draw_curve(axes, group.curve, style_index, group_count)
    line_style, marker = style.get_line_style(style_index), style.MARKERS[style_index]
    observed, lower, upper = stack_estimates([group.observed])[:, 0]
    axes.plot([group.predicted] * 2, [lower, upper], color=line_style["color"], lw=1)
    axes.plot(group.predicted, observed, marker, color=line_style["color"], mec="white", ms=8)
    return Line2D([], [], marker=marker, **line_style)
