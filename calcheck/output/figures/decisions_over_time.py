"""The decision measures at each threshold, by period."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from calcheck.messages.numbers import format_exact_percent
from calcheck.output.figures import layout, style
from calcheck.output.figures.intervals import compute_limits_for_estimates
from calcheck.output.figures.time_panels import create_time_panels, draw_series
from calcheck.results.monitor import MonitorResult, Period
from calcheck.stats.estimate import Estimate

_PANEL_TITLES = {"alert_rate": "Alert rate", "sensitivity": "Sensitivity", "ppv": "PPV"}
_PANEL_TITLES["model"] = "Net benefit"
_MAX_THRESHOLD_COUNT = 4  # More lines are indistinguishable; the tables list all thresholds.


def draw_figure(result: MonitorResult, axes: Axes | None = None) -> Axes:
    """Draw a panel per decision measure of `result`, within any `axes`; return the first panel.

    The alert rate needs no outcomes, so it includes the periods whose outcomes are pending.
    """
    periods, thresholds = result.periods, result.settings["threshold"][:_MAX_THRESHOLD_COUNT]
    panels = create_time_panels(result, list(_PANEL_TITLES.values()), len(thresholds), axes)
    for panel, key in zip(panels, _PANEL_TITLES, strict=True):
        series = [
            [_get_decision_measure(period, key, threshold) for period in periods]
            for threshold in thresholds
        ]
        lines = [draw_series(panel, periods, values, index) for index, values in enumerate(series)]
        low, high = compute_limits_for_estimates(series, None)
        if key == "model":
            panel.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        else:
            style.set_percent_ticks(panel.yaxis, max(low, 0), min(high, 1), 4)
        panel.set_ylim(low, high)
    names = [f"Threshold {format_exact_percent(threshold)}" for threshold in thresholds]
    layout.add_legend_above(panels[0], list(zip(lines, names, strict=True)))
    return panels[0]


def _get_decision_measure(period: Period, key: str, threshold: float) -> Estimate:
    if key == "alert_rate":
        return Estimate(period.get_alert_rate(threshold))
    return getattr(period.get_net_benefit(threshold), key, Estimate())
