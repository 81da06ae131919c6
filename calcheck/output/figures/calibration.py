"""The calibration plot."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from calcheck.messages.labels import MAIN_MEASURE_LABELS
from calcheck.messages.numbers import format_estimate, format_exact_percent
from calcheck.output.figures import layout, risk_axes, style
from calcheck.output.figures.curves import SPARSE_STYLE, draw_curve, draw_risk_groups
from calcheck.output.figures.histograms import draw_outcome_histograms
from calcheck.output.figures.layout import LEFT_MARGIN, LINE_HEIGHT, PADDING, PANEL_WIDTH
from calcheck.output.figures.risk_axes import RiskScale, choose_risk_scale, configure_square_axes
from calcheck.results.assess import AssessResult
from calcheck.results.assessment import Assessment
from calcheck.stats.measures.registry import MEASURES
from calcheck.text import format_count
lazy from calcheck.results.recalibrate import RecalibrateResult

_MIN_HISTOGRAM_HEIGHT, _HISTOGRAM_ROW_HEIGHT = 0.7, 0.48  # Inches: in total, and per model.
_INSET_HEIGHT, _MAX_INSET_HEIGHT = 0.16, 0.35  # Proportions of the axes: per model, and in total.
_PANEL_GAP = 0.12  # Inches between the panels, for the upper one's tick marks.
_SECOND_COLUMN_LEFT = 2.5  # Inches, past the longest intercept with its interval.
_MAX_NAME_LENGTH = 45  # The number of bold characters that fit on a line.
_CURVE_LABELS = {
    "adaptive": "Adaptive curve",
    "loess": "Loess curve",
    "spline": "Spline curve",
    "observed_rates": "Observed rate",
}


def draw_figure(result: AssessResult | RecalibrateResult, axes: Axes | None = None) -> Axes:
    """Draw the calibration curves of `result` on `axes` or a new figure; return the main axes.

    A new figure has the legend above the curves, and the histograms and statistics below.
    """
    models, settings = result.models, result.settings
    scale = choose_risk_scale(models, settings)
    if axes is not None:
        return _draw_on_axes(axes, models, settings, scale)
    legend_keys = _build_legend_keys(models, settings, scale)
    entry_count = len(models) + len(legend_keys) + (2 if settings["threshold"] else 1)
    top = PADDING + layout.compute_legend_height(entry_count)
    histogram_top = top + PANEL_WIDTH + _PANEL_GAP
    histogram_height = max(_MIN_HISTOGRAM_HEIGHT, _HISTOGRAM_ROW_HEIGHT * len(models))
    bottom = histogram_top + histogram_height + layout.TICK_HEIGHT + LINE_HEIGHT + PADDING
    lines = _format_statistics(models, settings) if settings.get("plot_statistics", True) else []
    canvas = layout.Canvas(layout.FIGURE_WIDTH, bottom + LINE_HEIGHT * len(lines) + PADDING)
    panel = canvas.add_panel(LEFT_MARGIN, top, PANEL_WIDTH, PANEL_WIDTH)
    layout.add_legend_above(panel, _draw_curves(panel, models, settings, scale))
    panel.tick_params(labelbottom=False)
    histograms = canvas.add_panel(LEFT_MARGIN, histogram_top, PANEL_WIDTH, histogram_height)
    risk_axes.configure_risk_x_axis(histograms, scale)
    draw_outcome_histograms(histograms, models, scale)
    histograms.set_xlabel(f"Predicted risk{_format_hidden_rows(models, scale)}")
    for row, (cells, text_style) in enumerate(lines):
        for left, cell in zip((PADDING, _SECOND_COLUMN_LEFT), cells, strict=False):
            canvas.add_text(left, bottom + LINE_HEIGHT * row, cell, **text_style)
    return panel


def _draw_on_axes(
    axes: Axes, models: Sequence[Assessment], settings: Mapping[str, Any], scale: RiskScale
) -> Axes:
    """Draw the curves on the caller's `axes`, with the legend and the histograms inside them."""
    handles, labels = zip(*_draw_curves(axes, models, settings, scale), strict=True)
    height = min(_INSET_HEIGHT * len(models), _MAX_INSET_HEIGHT)
    # Extend the y axis downwards, so that the histograms cover no part of a curve.
    transform = axes.yaxis.get_transform()
    low, high = transform.transform(np.array(scale.compute_padded_limits()))
    bottom = low - (high - low) * height / (1 - height)
    axes.set_ylim(transform.inverted().transform(np.array([bottom, high])).tolist())
    histograms = axes.inset_axes((0, 0, 1, height), sharex=axes)
    draw_outcome_histograms(histograms, models, scale)
    histograms.xaxis.set_visible(False)
    histograms.spines[:].set_visible(False)
    histograms.patch.set_visible(False)
    axes.legend(handles, labels, loc="best", bbox_to_anchor=(0, height, 1, 1 - height))
    axes.set_xlabel(f"Predicted risk{_format_hidden_rows(models, scale)}")
    return axes


def _draw_curves(
    axes: Axes, models: Sequence[Assessment], settings: Mapping[str, Any], scale: RiskScale
) -> list[style.LegendEntry]:
    """Draw the diagonal, the curves and the thresholds, and return all legend entries."""
    diagonal, entries = configure_square_axes(axes, scale), list[style.LegendEntry]()
    for index, model in enumerate(models):
        if curve := model.curve:
            name = model.name if len(models) > 1 else _CURVE_LABELS[curve.method]
            line = draw_curve(axes, curve, index, len(models))
            entries.append((line, style.format_label(name)))
        if settings.get("plot_groups"):
            draw_risk_groups(axes, model.risk_groups, index)
    threshold_entries = style.mark_thresholds(axes, settings["threshold"])
    axes.set_ylabel("Observed risk (log scales)" if scale.is_log else "Observed risk")
    entries += _build_legend_keys(models, settings, scale)
    return [*entries, (diagonal, "Ideal"), *threshold_entries]


def _build_legend_keys(
    models: Sequence[Assessment], settings: Mapping[str, Any], scale: RiskScale
) -> list[style.LegendEntry]:
    """Return legend entries for the bands, sparse segments and risk groups that are drawn."""
    curves = [model.curve for model in models if model.curve]
    colour = style.COLOURS[0] if len(curves) == 1 else style.GREY
    confidence = format_exact_percent(settings["level"])
    band_entry = style.build_band_entry(colour, settings["level"])
    sparse_handle = Line2D([], [], color=colour, lw=1.2, ls=SPARSE_STYLE)
    if all(curve.method == "observed_rates" for curve in curves):
        band_entry = Line2D([], [], color=colour, marker="|", ms=9, ls=""), f"{confidence} CI"
        sparse_handle = Line2D([], [], color=colour, marker="o", mfc="white", ms=5, ls="")
    entries = [band_entry] if any(curve.lower for curve in curves) else []
    sparse_risks = (risk for curve in curves for risk in compress(curve.predicted, curve.sparse))
    if any(scale.low <= risk <= scale.high for risk in sparse_risks):
        entries.append((sparse_handle, "Sparse data"))
    if settings.get("plot_groups"):
        group_handle = Line2D([], [], color=colour, marker="o", mec="black", mew=0.6, ms=4.5, ls="")
        entries.append((group_handle, f"Risk group, {confidence} CI"))
    return entries


def _format_hidden_rows(models: Sequence[Assessment], scale: RiskScale) -> str:
    """Return the x label's suffix for rows outside `scale`; a clipped bin cannot be counted."""
    distributions = [model.distribution for model in models if model.distribution]
    for distribution in distributions:
        edges = np.array(distribution.edges)
        is_clipped = (edges[:-1] < scale.low) | (edges[1:] > scale.high)
        if np.logical_or(distribution.events, distribution.non_events)[is_clipped].any():
            return " (some rows not shown)"
    hidden_count = max(distribution.beyond for distribution in distributions)
    return f" ({format_count(hidden_count, 'row')} not shown)" if hidden_count else ""


def _format_statistics(
    models: Sequence[Assessment], settings: Mapping[str, Any]
) -> list[tuple[list[str], dict[str, str]]]:
    """Return the cells and the text style of each line of the statistics block."""
    events = "" if models[0].events is None else f", events = {models[0].events:,}"
    weighting = "; weighted" if settings["weight"] or settings.get("population_prevalence") else ""
    counts = f"n = {models[0].n:,}{events}{weighting}"
    counts += f"; {format_exact_percent(settings['level'])} CI in brackets"
    lines = [([counts], dict[str, str]())]
    for model, colour in zip(models, style.COLOURS, strict=False):
        if len(models) > 1:
            heading = style.format_label(model.name, _MAX_NAME_LENGTH)
            lines.append(([heading], {"color": colour, "weight": "bold"}))
        cells = [
            f"{name} {format_estimate(getattr(model.metrics, key), MEASURES[key].decimals)}"
            for key, name in MAIN_MEASURE_LABELS.items()
        ]
        lines += [(cells[::2], {}), (cells[1::2], {})]
    return lines
