"""The instability of individual risks and classifications over bootstrap refits."""

from matplotlib.axes import Axes

from calcheck.messages.numbers import format_exact_percent
from calcheck.output.figures import layout, style
from calcheck.output.figures.risk_axes import (
    RiskScale,
    configure_risk_x_axis,
    configure_square_axes,
)
from calcheck.stats.instability import Instability
from calcheck.stats.numerics import round_risk_up

_X_LABEL = "Risk from the original model"


def draw_risk_range(instability: Instability, axes: Axes | None = None) -> Axes:
    """Draw the refitted risks of `instability` on `axes` or a new figure; return the axes."""
    axes = axes or layout.create_single_panel(layout.compute_legend_height(4), layout.PANEL_WIDTH)
    risk, colour = instability.risk, style.COLOURS[0]
    band = style.draw_band(axes, risk, (instability.lower, instability.upper), colour)
    for limits in (instability.lower, instability.upper):
        axes.plot(risk, limits, color=colour, lw=0.8, marker="o", ms=2)
    (error,) = axes.plot(risk, instability.mape_by_risk, color=style.COLOURS[1], lw=1.5)
    thresholds = [item.threshold for item in instability.classification]
    max_risk = max(*risk, *instability.upper, *thresholds)
    diagonal = configure_square_axes(axes, RiskScale(0, round_risk_up(max_risk)))
    axes.set(xlabel=_X_LABEL, ylabel="Risk from a refitted model")
    entries: list[style.LegendEntry] = [
        (band, f"{format_exact_percent(instability.level)} of refits"),
        (error, "Mean absolute error"),
        (diagonal, "No change"),
    ]
    layout.add_legend_above(axes, [*entries, *style.mark_thresholds(axes, thresholds)])
    return axes


def draw_classification(instability: Instability, axes: Axes | None = None) -> Axes:
    """Draw each threshold's curve of `instability` on `axes` or a new figure; return the axes."""
    curves = instability.classification
    axes = axes or layout.create_single_panel(layout.compute_legend_height(len(curves)))
    entries: list[style.LegendEntry] = []
    for index, curve in enumerate(curves):
        line_style = style.get_line_style(index % len(style.COLOURS))
        (line,) = axes.plot(instability.risk, curve.by_risk, marker="o", ms=3, **line_style)
        entries.append((line, f"Threshold {format_exact_percent(curve.threshold)}"))
    thresholds = [curve.threshold for curve in curves]
    style.mark_thresholds(axes, thresholds)
    configure_risk_x_axis(axes, RiskScale(0, round_risk_up(max(*instability.risk, *thresholds))))
    scale = RiskScale(0, round_risk_up(max(0.5, *(max(curve.by_risk) for curve in curves))))
    style.set_percent_ticks(axes.yaxis, scale.low, scale.high)
    axes.set_ylim(scale.compute_padded_limits())
    axes.set(xlabel=_X_LABEL, ylabel="Refits that change the class")
    layout.add_legend_above(axes, entries)
    return axes
