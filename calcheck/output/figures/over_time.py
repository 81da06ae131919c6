"""The main measures, by period."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from calcheck.messages.numbers import format_exact_percent
from calcheck.output.figures import layout, style
from calcheck.output.figures.intervals import MEASURE_PANELS, compute_limits_for_estimates
from calcheck.output.figures.time_panels import create_time_panels, draw_series
from calcheck.results.monitor import MonitorResult
from calcheck.stats.estimate import Estimate


def draw_figure(result: MonitorResult, axes: Axes | None = None) -> Axes:
    """Draw the episodes, event rate and main measures of `result`, within any `axes`.

    Return the panel of the event rate.
    """
    periods = result.periods
    titles = ["Event rate", *(title for title, _ in MEASURE_PANELS.values())]
    rate_panel, *measure_panels = create_time_panels(result, titles, 3, axes)
    rates = [period.event_rate for period in periods]
    mean_predictions = [Estimate(period.mean_prediction) for period in periods]
    confidence = format_exact_percent(result.settings["level"])
    entries = [
        (draw_series(rate_panel, periods, rates), f"Observed, with {confidence} CI"),
        (draw_series(rate_panel, periods, mean_predictions, 1), "Mean prediction"),
    ]
    low, high = compute_limits_for_estimates([rates, mean_predictions], None)
    style.set_percent_ticks(rate_panel.yaxis, max(low, 0), high, 4)
    rate_panel.set_ylim(low, high)
    for panel, (measure, (_, ideal)) in zip(measure_panels, MEASURE_PANELS.items(), strict=True):
        values = [getattr(period.metrics, measure) for period in periods]
        draw_series(panel, periods, values)
        if ideal is not None:
            ideal_line = panel.axhline(ideal, **style.REFERENCE_LINE_STYLE)
        panel.set_ylim(compute_limits_for_estimates([values], ideal))
        panel.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    layout.add_legend_above(rate_panel, [*entries, (ideal_line, "Ideal")])
    return rate_panel
