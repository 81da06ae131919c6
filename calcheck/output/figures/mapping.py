"""The updated risk as a function of the original risk."""

from matplotlib.axes import Axes

from calcheck.output.figures import layout, style
from calcheck.output.figures.risk_axes import RiskScale, configure_square_axes
from calcheck.results.recalibrate import RecalibrateResult
from calcheck.stats.numerics import round_risk_up


def draw_figure(result: RecalibrateResult, axes: Axes | None = None) -> Axes:
    """Draw the update of `result` over its fitted range on `axes` or a new figure; return them."""
    mapping, colour = result.mapping, style.COLOURS[1]
    axes = axes or layout.create_single_panel(layout.compute_legend_height(4), layout.PANEL_WIDTH)
    draw_style = "steps-mid" if result.recalibrator.update.has_steps else "default"
    (line,) = axes.plot(mapping.predicted, mapping.updated, color=colour, lw=1.8, ds=draw_style)
    label = "Revised median" if mapping.lower else f"Update: {result.method}"
    entries: list[style.LegendEntry] = [(line, label)]
    if mapping.lower:
        band = style.draw_band(axes, mapping.predicted, (mapping.lower, mapping.upper), colour)
        entries.append((band, "Middle 80% of risks"))
    max_risk = max(*mapping.predicted, *mapping.updated, *mapping.upper)
    diagonal = configure_square_axes(axes, RiskScale(0, round_risk_up(max_risk)))
    for threshold in result.settings["threshold"]:
        axes.axhline(threshold, color=style.PALE_GREY, lw=0.7, zorder=1)
    threshold_entries = style.mark_thresholds(axes, result.settings["threshold"])
    axes.set(xlabel="Original risk", ylabel="Updated risk")
    layout.add_legend_above(axes, [*entries, (diagonal, "No change"), *threshold_entries])
    return axes
