"""Each target's control charts, and those of its subgroups that alarmed."""

from matplotlib.axes import Axes

from calcheck.output.episodes import iter_monitored_parts
from calcheck.output.figures.cusum import draw_chart_panels, list_chart_panels
from calcheck.results.monitor_targets import MultiTargetMonitorResult

_MAX_PANEL_COUNT = 8  # More would not fit a page; the tables list all episodes.


def draw_figure(result: MultiTargetMonitorResult, axes: Axes | None = None) -> Axes:
    """Draw the charts of `result`'s targets, worst first, within any `axes`. Return the first."""
    specs = [
        spec
        for label, part in iter_monitored_parts(result)
        for spec in list_chart_panels(part, label)
    ]
    caption = f"{_MAX_PANEL_COUNT} of {len(specs)} charts, those with alarms first"
    is_truncated = len(specs) > _MAX_PANEL_COUNT
    return draw_chart_panels(specs[:_MAX_PANEL_COUNT], axes, caption if is_truncated else "")
