"""Events caught against alert burden, and the distribution of lead times."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from calcheck.messages.numbers import format_exact_percent
from calcheck.output.figures import layout, style
from calcheck.results.alerts import Alerts, LeadTimeBin
from calcheck.results.assess import AssessResult
from calcheck.results.assessment import Assessment
lazy from calcheck.results.recalibrate import RecalibrateResult

_CURVE_HEIGHT, _LEAD_TIME_HEIGHT = 2.5, 1.2
_AXIS_HEIGHT = layout.TICK_HEIGHT + layout.LINE_HEIGHT
_TITLE_HEIGHT = layout.LINE_HEIGHT + 2 * layout.PADDING
_MAX_MARKED_THRESHOLDS = 4  # More markers hide the curves; the tables list all thresholds.


def draw_figure(result: AssessResult | RecalibrateResult, axes: Axes | None = None) -> Axes:
    """Draw the alerts of the models of `result` within any `axes`; return the curves' panel.

    A second panel shows the lead times at the first threshold, if any are published.
    """
    models = result.models
    thresholds = [entry.threshold for entry in models[0].alerts[:_MAX_MARKED_THRESHOLDS]]
    has_lead_times = any(map(_get_lead_times, models))
    top = layout.PADDING + layout.compute_legend_height(len(models) + len(thresholds))
    bottom = top + _CURVE_HEIGHT + _AXIS_HEIGHT
    extra_height = _TITLE_HEIGHT + _LEAD_TIME_HEIGHT + _AXIS_HEIGHT if has_lead_times else 0
    canvas = layout.Canvas(layout.FIGURE_WIDTH, bottom + extra_height, axes)
    panel = canvas.add_panel(layout.LEFT_MARGIN, top, layout.PANEL_WIDTH, _CURVE_HEIGHT)
    layout.add_legend_above(panel, _draw_curves(panel, models) + _build_marker_entries(thresholds))
    if has_lead_times:
        title = f"Lead times of the events caught at {format_exact_percent(thresholds[0])}"
        canvas.add_text(layout.LEFT_MARGIN, bottom + layout.PADDING, title)
        box = layout.LEFT_MARGIN, bottom + _TITLE_HEIGHT, layout.PANEL_WIDTH, _LEAD_TIME_HEIGHT
        _draw_lead_times(canvas.add_panel(*box), models)
    return panel


def _draw_curves(panel: Axes, models: Sequence[Assessment]) -> list[style.LegendEntry]:
    entries = list[style.LegendEntry]()
    for index, model in enumerate(models):
        (line,) = panel.plot(*_list_curve_coordinates(model), **style.get_line_style(index))
        entries.append((line, style.format_label(model.name) if len(models) > 1 else "Model"))
        for entry, marker in zip(
            model.alerts, style.MARKERS[:_MAX_MARKED_THRESHOLDS], strict=False
        ):
            _mark_threshold(panel, entry, style.COLOURS[index], marker)
    style.set_percent_ticks(panel.yaxis, 0, 1)
    panel.set(xlabel="Alerts per 100 patient-days", ylabel="Events caught", ylim=(0, 1.03))
    panel.set_xlim(left=0)
    return entries


def _list_curve_coordinates(model: Assessment) -> tuple[list[float], list[float]]:
    """Return the alert rates and sensitivities of `model`'s curve and its chosen thresholds."""
    points = set[tuple[float, float, float]]()
    if curve := model.alert_curve:
        points.update(
            zip(curve.threshold, curve.alerts_per_100_days, curve.sensitivity, strict=True)
        )
    for entry in model.alerts:
        rate, sensitivity = entry.alerts_per_100_days.estimate, entry.sensitivity.estimate
        if rate is not None and sensitivity is not None:
            points.add((entry.threshold, rate, sensitivity))
    ordered = sorted(points)
    return [point[1] for point in ordered], [point[2] for point in ordered]


def _mark_threshold(panel: Axes, entry: Alerts, colour: str, marker: str) -> None:
    """Draw `entry` as a `marker` with both its intervals, unless a coordinate is null."""
    x, y = entry.alerts_per_100_days, entry.sensitivity
    if x.estimate is None or y.estimate is None:
        return
    if x.lower is not None and x.upper is not None:
        panel.hlines(y.estimate, x.lower, x.upper, color=colour, lw=0.9)
    if y.lower is not None and y.upper is not None:
        panel.vlines(x.estimate, y.lower, y.upper, color=colour, lw=0.9)
    panel.plot(x.estimate, y.estimate, marker, color=colour, mec="white", ms=7, zorder=3)


def _build_marker_entries(thresholds: Sequence[float]) -> list[style.LegendEntry]:
    return [
        (
            Line2D([], [], color=style.GREY, marker=marker, ls=""),
            f"Threshold {format_exact_percent(threshold)}",
        )
        for threshold, marker in zip(thresholds, style.MARKERS, strict=False)
    ]


def _draw_lead_times(panel: Axes, models: Sequence[Assessment]) -> None:
    """Draw each model's lead times as a density, since merged bins have unequal widths."""
    for index, model in enumerate(models):
        if not (bins := _get_lead_times(model)):
            continue
        total = sum(item.count for item in bins)
        densities = [item.count / total / (item.high_hours - item.low_hours) for item in bins]
        edges = [bins[0].low_hours, *(item.high_hours for item in bins)]
        alpha = style.compute_band_alpha(len(models))
        panel.stairs(densities, edges, fill=True, color=style.COLOURS[index], alpha=alpha)
        panel.stairs(densities, edges, **style.get_line_style(index))
    panel.set(xlabel="Hours before the event", ylabel="Share per hour", xlim=(0, None))
    style.set_percent_ticks(panel.yaxis, *panel.get_ylim(), 4)


def _get_lead_times(model: Assessment) -> list[LeadTimeBin]:
    """Return the bins of `model`'s first threshold, or none if they are withheld or all empty."""
    bins = model.alerts[0].lead_times if model.alerts else []
    return bins if any(item.count for item in bins) else []
